//! Masks secrets in whatever goes to the model, the log or a saved output.
//!
//! The session masks every event as it is logged. This teaches the redactor, masks results before
//! they are saved or given to a program, and takes back the marks of what turns out to be no secret.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::core::agent::{Agent, Created, PreStep};
use crate::kernel::{Context, Definition, Next, NoConfig, Plugin, Service};
use crate::log::{Block, Body, Message, Source};
use crate::seams::credentials::Credentials;
use crate::seams::launch::Launch;
use crate::seams::secrets::{
    AreTracked, FilesNamed, KeyVariables, OwnSecrets, secrets_of_workspace,
};
use crate::seams::tools::{Access, Execution, Guard, Outcome, PostExecute, Revise, ToolError};
use crate::support::secrets::{
    Redactor, each_string, first_mark, is_env_file, secrets_in_shown_env,
};
use crate::support::{saved_output, task};

pub static PLUGINS: &[Definition] = &[Definition::of::<Secrets>()];

struct Secrets {
    ctx: Context,
    launch: Arc<Launch>,
    redactor: Arc<Redactor>,
    key_variables: Mutex<Vec<String>>,
}

impl Plugin for Secrets {
    const NAME: &str = "secrets";
    const ABOUT: &str = "Masks secrets in what goes to the model and the log";
    const PROVIDES: &[&str] = &[Redactor::NAME];
    type Inject = Arc<Launch>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, launch: Arc<Launch>, _: NoConfig) -> anyhow::Result<()> {
        let redactor = Arc::new(Redactor::default());
        ctx.provide(redactor.clone())?;
        let this =
            Arc::new(Self { ctx: ctx.clone(), launch, redactor, key_variables: Mutex::default() });
        ctx.on_parallel(this.clone(), Self::created);
        ctx.intercept(this.clone(), Self::mask_messages);
        ctx.intercept(this.clone(), Self::note_call);
        ctx.intercept(this.clone(), Self::mask_result);
        ctx.on_bail(|Guard(call): &Guard| refuse_marks(call));
        ctx.on_bail(move |_: &KeyVariables| Some(this.key_variables.lock().clone()));
        Ok(())
    }
}

impl Secrets {
    fn learn_own(&self) {
        let own = OwnSecrets::gather(&self.ctx, &self.launch.env);
        self.redactor.learn(own.secrets);
        *self.key_variables.lock() = own.key_variables;
    }

    async fn created(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        if created.agent.parent().is_none() {
            self.learn_own();
        }
        let folder = created.agent.local_cwd().to_owned();
        let is_known = created.agent.parent().is_some() && folder == self.launch.cwd;
        if !is_known {
            self.redactor.learn(task::spawn_blocking(move || secrets_of_workspace(&folder)).await?);
        }
        Ok(())
    }

    async fn mask_messages(
        self: Arc<Self>,
        event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let step = event.step.clone();
        if step.at.step == 1 && step.at.turn > 1 {
            self.learn_own();
        }
        for prompt in event.messages.iter().filter(|message| message.source == Source::User) {
            let text = prompt.text();
            self.redactor.note_given_by_user(&text);
            let naming = step.agent.ctx().parallel(FilesNamed { agent: step.agent.clone(), text });
            // If the file cannot be read, the prompt is still masked for all else that is known.
            let _ = step.cancel.run_until_cancelled(naming).await;
        }
        let mut messages = next.run(event).await?;
        let blocks = messages.iter_mut().flat_map(|message| &mut message.content);
        let mut texts = Vec::new();
        for block in blocks {
            if let Block::Text { text } = block {
                self.redactor.mask_in_place(text);
                texts.push(text);
            }
        }
        step.cancel.run_until_cancelled(self.settle_doubts(&step.agent)).await;
        for text in texts {
            self.redactor.unmask_public(text);
        }
        Some(messages)
    }

    async fn note_call(self: Arc<Self>, event: Revise, next: Next<Revise>) -> Revise {
        // A key may have been saved, or fetched by a command, since the turn began.
        if let Some(keys) = self.ctx.get::<dyn Credentials>() {
            self.redactor.learn(keys.saved());
        }
        let mut arguments = event.call.arguments.clone();
        each_string("", &mut arguments, &mut |_, text| self.redactor.note_written_by_model(text));
        next.run(event).await
    }

    async fn mask_result(
        self: Arc<Self>,
        mut event: PostExecute,
        next: Next<PostExecute>,
    ) -> Outcome {
        if event.call.script().is_some_and(|script| shows_old_env_file(&script.text)) {
            each_text(&mut event.outcome, &mut |text| {
                self.redactor.learn(secrets_in_shown_env(text))
            });
        }
        each_text(&mut event.outcome, &mut |text| _ = self.redactor.mask_in_place(text));
        let step = &event.call.step;
        step.cancel.run_until_cancelled(self.settle_doubts(&step.agent)).await;
        each_text(&mut event.outcome, &mut |text| self.redactor.unmask_public(text));
        self.blot_saved_output().await;
        next.run(event).await
    }

    /// A command may make a `.env` and print it, and its output is saved before the file is found.
    async fn blot_saved_output(&self) {
        if !self.redactor.take_has_learnt() {
            return;
        }
        let redactor = self.redactor.clone();
        let blotting = task::spawn_blocking(move || saved_output::blot_out_secrets(&redactor));
        if let Ok(Err(error)) = blotting.await {
            tracing::warn!("saved output cannot be searched for secrets: {error}");
        }
    }

    /// What only looks like a key is no secret if the repository tracks it, as a test's is.
    async fn settle_doubts(&self, agent: &Arc<Agent>) {
        /// Any more are taken for secrets without asking.
        const MOST_ASKED: usize = 2000;

        let doubts = self.redactor.doubts();
        if doubts.is_empty() {
            return;
        }
        let values = doubts.iter().take(MOST_ASKED).cloned().collect();
        let tracked = agent.ctx().serial(AreTracked { agent: agent.clone(), values }).await;
        self.redactor.settle(&doubts, &tracked.unwrap_or_default());
    }
}

/// As `git show HEAD~:.env` does. Its values may be in no file any more, and so not be known.
fn shows_old_env_file(script: &str) -> bool {
    let words: Vec<_> = script.split([' ', '\n', '"', '\'', ';', '|', '&', '(', ')']).collect();
    let mut paths = words.iter().filter_map(|word| Some(word.split_once(':')?.1));
    words.contains(&"git") && paths.any(|path| path.rsplit('/').next().is_some_and(is_env_file))
}

/// The file tools put a value back where it came from. Anything else would store the mark.
fn refuse_marks(call: &Execution) -> Option<ToolError> {
    let passes_text_on = matches!(call.access, Access::Attached | Access::Outsourced);
    if !passes_text_on && call.script().is_none() {
        return None;
    }
    let arguments = call.arguments.to_string();
    let mark = first_mark(&arguments)?;
    let message = format!(
        "not run: {mark} only stands for a secret that you are not shown. Have the command \
            read the value from its variable or its file, and change that file with `edit`"
    );
    Some(ToolError::new("SECRET_MARK", message))
}

fn each_text(outcome: &mut Outcome, visit: &mut dyn FnMut(&mut String)) {
    let output = match outcome {
        Ok(output) => output,
        Err(error) => return visit(&mut error.message),
    };
    visit(&mut output.text);
    if let Some(value) = &mut output.value {
        each_string("", value, &mut |_, text| visit(text));
    }
    match &mut output.card.body {
        Some(Body::Output { text } | Body::Code { text, .. }) => visit(text),
        Some(Body::Diff { unified, .. }) => visit(unified),
        Some(Body::Checklist { .. }) | None => {}
    }
}
