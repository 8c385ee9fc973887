//! Titles written by a model. A session is known by its first prompt for free, and a request would
//! cost money or push the session out of a local server's cache. So one is sent only on demand, or
//! when the settings name a model for titles; and then not before the turn is over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::core::agent::{Agent, PerAgent, TurnStopping};
use crate::core::llm::{DefaultModel, Llm, Purpose, SideRequest};
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::log::{Effort, Message, Role, Source, Titled};
use crate::seams::launch::Notices;
use crate::seams::session_search::Titles;

const PATIENCE: Duration = Duration::from_secs(60);
/// Leaves room for a model that cannot be kept from thinking.
const MAX_TOKENS: u64 = 1024;
/// How many messages the model is shown, and how many bytes of each.
const MESSAGES: usize = 4;
const BYTES: usize = 1000;
const TASK: &str = "Above is the start of a conversation with a coding agent. Give it a title of \
    at most eight words, in the user's language, that says what the work is. Reply with the title \
    and nothing else.";

pub struct ModelTitles {
    llm: Arc<Llm>,
    model: Arc<dyn DefaultModel>,
    notices: Arc<Notices>,
    tried: PerAgent<AtomicBool>,
    unloading: CancellationToken,
}

impl Plugin for ModelTitles {
    const NAME: &str = "session-title-first-prompt-llm";
    const ABOUT: &str = "Has a model write a session's title";
    const PROVIDES: &[&str] = &[<dyn Titles>::NAME];
    type Inject = (Arc<Llm>, Arc<dyn DefaultModel>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (llm, model, notices): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let (tried, unloading) = (PerAgent::new(ctx), CancellationToken::new());
        let this = Arc::new(Self { llm, model, notices, tried, unloading: unloading.clone() });
        ctx.defer(async move { unloading.cancel() });
        ctx.on_serial(this.clone(), Self::after_turn);
        Ok(ctx.provide::<dyn Titles>(this)?)
    }
}

impl ModelTitles {
    async fn after_turn(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let agent = &stopping.0.agent;
        let is_wanted = !agent.session().header().is_subagent()
            && agent.session().latest::<Titled>().is_none()
            && !matches!(self.model.set_for(Purpose::Title), Ok(None));
        if is_wanted && !self.tried.of(agent).swap(true, Ordering::Relaxed) {
            let (titled, unloading) = (agent.clone(), self.unloading.clone());
            agent.ctx().spawn(async move {
                unloading.run_until_cancelled(self.name(&titled)).await;
            });
        }
        None
    }

    async fn name(&self, agent: &Arc<Agent>) {
        agent.idle().await;
        match self.suggest(agent).await {
            Ok(_) if agent.session().latest::<Titled>().is_some() => {}
            Ok(title) => agent.session().append(&title),
            Err(error) => self.notices.post(format!("the session got no title: {error:#}")),
        }
    }
}

#[async_trait]
impl Titles for ModelTitles {
    async fn suggest(&self, agent: &Arc<Agent>) -> anyhow::Result<Titled> {
        let opening = opening(agent);
        ensure!(!opening.is_empty(), "nothing has been said yet");
        let mut choice = self.model.for_purpose(agent, Purpose::Title)?;
        let least = self.llm.adapter(agent.ctx(), &choice.provider)?.least_effort(&choice.model);
        choice.reasoning_effort = least.filter(|it| *it <= Effort::Low);
        let messages = vec![Arc::new(Message::user(opening + TASK))];
        let aside =
            SideRequest { choice, messages, tools: Vec::new(), max_tokens: Some(MAX_TOKENS) };
        let asking = tokio::time::timeout(PATIENCE, self.llm.ask(agent, Purpose::Title, aside));
        let answer = asking.await.ok().context("the model took too long")??;
        title_in(&answer.text).context("the model's answer was empty")
    }
}

fn opening(agent: &Agent) -> String {
    let quote = |message: &Arc<Message>| {
        let speaker = match message.role {
            Role::Assistant => "Agent",
            _ if message.source == Source::User => "User",
            _ => return None,
        };
        let text = message.text();
        let start = text[..text.floor_char_boundary(BYTES)].trim();
        (!start.is_empty()).then(|| format!("{speaker}: {start}\n\n"))
    };
    agent.session().history(|it| it.messages().filter_map(quote).take(MESSAGES).collect())
}

/// Models dress a title up however they are asked.
fn title_in(answer: &str) -> Option<Titled> {
    let is_dressing = |c: char| c.is_whitespace() || "\"'`*#“”「」.。".contains(c);
    let said = answer.rsplit("</think>").next()?;
    let line = said.lines().find(|line| line.contains(char::is_alphanumeric))?;
    let line = line.trim_matches(is_dressing);
    Titled::new(line.strip_prefix("Title:").unwrap_or(line).trim_matches(is_dressing))
}
