//! `!command`: the user's own command, outside the sandbox. The model hears of it with the next
//! message.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::Submitted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::{ToolCard, TranscriptEntry};
use crate::core::agent::{Queue, Step};
use crate::core::session::now;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{Message, StepId};
use crate::seams::host::Busy;
use crate::seams::sandbox::SandboxMode;
use crate::seams::shell::{self, Ran, Shell};
use crate::seams::tools::{CallScope, Execution};

/// The shell's own ceiling applies.
const TIMEOUT: Duration = Duration::from_hours(24);

pub struct Bang {
    shell: Arc<dyn Shell>,
    running: Mutex<Vec<CancellationToken>>,
}

impl Plugin for Bang {
    const NAME: &str = "tui-bang";
    const ABOUT: &str = "Runs !command";
    type Inject = (Arc<Ui>, Arc<dyn Shell>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, shell): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { shell, running: Mutex::default() });
        ctx.on_serial(this.clone(), |this: Arc<Self>, submitted: Arc<Submitted>| async move {
            let script = submitted.text.strip_prefix('!')?.trim().to_owned();
            if !script.is_empty() {
                submitted.screen.spawn(this.run(submitted.screen.clone(), script));
            }
            Some(())
        });
        ui.show(ctx, "bang", WidgetSlot::Dock(40), |state, canvas| {
            let note =
                "  Your own command: it runs outside the sandbox, and the model sees its output";
            state.draft.editor.starts_with('!').then(|| canvas.clip(canvas.styled("muted", note)))
        })?;
        let asked = this.clone();
        ctx.on(move |busy: &Busy| {
            if !asked.running.lock().is_empty() {
                busy.with("your !command");
            }
        });
        let stopper = this.clone();
        let stop = Command::instant("chat.stop-command", "Stop your !command", move |_| {
            for token in stopper.running.lock().iter() {
                token.cancel();
            }
        });
        let stop = stop.keys(&["esc", "ctrl+c"]).hint(29, "stop");
        ui.add(ctx, [stop.when(move |_| !this.running.lock().is_empty())])
    }
}

impl Bang {
    async fn run(self: Arc<Self>, screen: Screen, script: String) -> anyhow::Result<()> {
        let cancel = CancellationToken::new();
        let step = Step { agent: screen.agent(), at: StepId::default(), cancel: cancel.clone() };
        let scope = Arc::new(CallScope::with_grant(Some(SandboxMode::DangerFullAccess)));
        let call = Execution { scope, ..Execution::of_command(step, "!", &script) };
        let id = call.call_id.clone();
        let mut card = ToolCard::new(id.clone(), "shell".to_owned(), script.clone(), now());
        card.generous = true;
        screen.with(|state| state.transcript.push(TranscriptEntry::Tool(Box::new(card))));

        self.running.lock().push(cancel.clone());
        let command = shell::Command {
            script: script.clone(),
            workdir: call.agent().users_workdir(),
            timeout: Some(TIMEOUT),
            place: shell::Place::Foreground,
            streams: shell::Streams::Interleaved,
        };
        let outcome = self.shell.run(&call, command).await.map(Ran::report);
        cancel.cancel();
        self.running.lock().retain(|other| !other.is_cancelled());

        let shown =
            outcome.clone().map(|output| (output.text, output.card)).map_err(|it| it.message);
        screen.with(|state| state.transcript.card(&id).map(|card| card.finish(shown, now())));
        let Ok(output) = outcome else { return Ok(()) };
        let text = format!("The user ran this in the shell:\n$ {script}\n{}", output.text);
        let agent = call.step.agent;
        screen
            .with_agent(move |_| agent.send(Queue::NextStep, Message::context(Self::NAME, text)))
            .await
    }
}
