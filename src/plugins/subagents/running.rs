//! One subagent at work: what it is told, how it is doing, and what it comes back with.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::manager::SubagentManager;
use super::outside::OutsideActed;
use crate::core::agent::{Agent, Queue};
use crate::core::answer_schema::Form;
use crate::core::session::{Logged, now};
use crate::kernel::{Context, Plugin};
use crate::log::{
    Aborter, AssistantMessage, EndReason, Event, InnerCalled, Message, ToolCalled, TurnEnd,
    TurnStart,
};
use crate::seams::cost::Tally;
use crate::seams::subagents::{
    Child, ChildActed, ChildFinished, ChildStarted, Progressed, SubagentState,
};
use crate::seams::tools::{Filter, ToolError};
use crate::seams::worktrees::Worktree;
use crate::support::text::shortened;

const KEPT_ACTS: usize = 20;
const REPORT_BYTES: usize = 50_000;
const MOST_FILES_NAMED: usize = 30;

pub struct RunningSubagent {
    pub child: Arc<Child>,
    pub parent: Arc<Agent>,
    /// In the parent's scope. Closing it closes the child.
    pub ctx: Context,
    pub provider: String,
    pub is_outside: bool,
    pub filters: Vec<Filter>,
    pub form: Option<Arc<Form>>,
    pub worktree: Option<Arc<dyn Worktree>>,
    /// Somebody is waiting for its report.
    pub watched: Mutex<bool>,
}

impl RunningSubagent {
    pub fn is_working(&self) -> bool {
        *self.watched.lock()
    }

    /// Keeps its progress up to date, and its calls in the parent's log.
    pub fn follow(&self) {
        let (child, parent) = (self.child.clone(), self.parent.clone());
        self.child.agent.ctx().on(move |Logged { event, .. }: &Logged| {
            let own = act_in(event).map(|act| ChildActed { agent: child.id.clone(), act });
            hear(&child, event, own.as_ref().map(|it| it.act.clone()));
            own.or_else(|| event.read()).inspect(|acted| parent.session().append(acted));
            parent.ctx().emit(&Progressed);
        });
    }

    /// Says whether that began a task, which the caller must then see through.
    pub fn tell(&self, text: &str) -> bool {
        let (Child { id, title, agent, progress, .. }, mut watched) =
            (&*self.child, self.watched.lock());
        let begins = !std::mem::replace(&mut *watched, true);
        if begins {
            let mut progress = progress.lock();
            (progress.began, progress.ended, progress.answer) = (now(), None, String::new());
            drop(progress);
            let (child_session_id, provider) =
                (agent.session().id().clone(), self.provider.clone());
            self.parent.session().append(&ChildStarted {
                agent: id.clone(),
                child_session_id,
                provider,
                title: title.clone(),
            });
        }
        agent.send(Queue::NextStep, Message::user(text));
        begins
    }

    /// Waits for its report, and stops it first if `cancel` fires.
    pub async fn report(&self, cancel: &CancellationToken) -> Result<Value, ToolError> {
        let Child { id, agent, progress, .. } = &*self.child;
        if cancel.run_until_cancelled(agent.settled()).await.is_none() {
            agent.cancel();
        }
        while !self.let_go() {
            agent.settled().await;
        }
        // One that was stopped before its turn began has logged no end.
        progress.lock().ended.get_or_insert((now(), EndReason::Aborted { reason: Aborter::User }));
        let progress = progress.lock().clone();
        let (outcome, Tally { steps, usd, .. }) = (progress.state(), progress.tally);
        let child_session_id = agent.session().id().clone();
        self.parent.session().append(&ChildFinished {
            agent: id.clone(),
            child_session_id,
            outcome,
            steps,
            usd,
        });
        self.parent.ctx().emit(&Progressed);

        let answer = shortened(progress.answer.trim(), REPORT_BYTES);
        let failed = |why: &str| {
            let words = if answer.is_empty() {
                String::new()
            } else {
                format!("\nIt had last said: {answer}")
            };
            ToolError::new(
                if outcome == SubagentState::Stopped { "ABORTED" } else { "SUBAGENT_FAILED" },
                format!("{id} did not finish: {why}{words}"),
            )
        };
        match (progress.ended.and_then(|(_, reason)| reason.trouble()), &self.form) {
            (Some(trouble), _) => Err(failed(&trouble)),
            (None, Some(form)) => form.value(&progress.answer).map_err(|why| failed(&why)),
            (None, None) => Ok(answer.clone().into()),
        }
    }

    /// `false` if a message got in first.
    fn let_go(&self) -> bool {
        let (agent, mut watched) = (&self.child.agent, self.watched.lock());
        *watched = agent.is_held() || !agent.is_idle();
        !*watched
    }

    /// The report as the parent's model reads it.
    pub async fn spoken_report(&self, cancel: &CancellationToken) -> Result<String, ToolError> {
        let report = self.report(cancel).await?;
        let text = report.as_str().map_or_else(|| report.to_string(), str::to_owned);
        let Some(worktree) = &self.worktree else { return Ok(text) };
        let (id, top) = (&self.child.id, &worktree.place().top);
        let changed = match worktree.changes().await {
            Ok(outcome) if outcome.files.is_empty() => "It changed no file.".to_owned(),
            Ok(outcome) => {
                let names =
                    Vec::from_iter(outcome.files.iter().take(MOST_FILES_NAMED).map(|it| &*it.path))
                        .join(", ");
                format!(
                    "It changed {names} in its worktree, {top}. To take that over, call apply_agent with agent_id {id}."
                )
            }
            Err(error) => format!("Its worktree, {top}, cannot be compared: {error:#}"),
        };
        Ok(format!("{text}\n\n[{changed}]"))
    }

    /// The report goes to the parent as a message, and starts a turn if need be.
    pub fn report_later(self: &Arc<Self>) {
        let (this, hold) = (self.clone(), self.parent.hold());
        self.ctx.spawn(async move {
            let Child { id, title, progress, .. } = &*this.child;
            let text = match this.spoken_report(&CancellationToken::new()).await {
                Ok(report) => format!("{id} ({title}) has finished:\n{report}"),
                Err(error) => error.message,
            };
            let (message, state) = (
                Message::context(<SubagentManager as Plugin>::NAME, text),
                progress.lock().state(),
            );
            match state {
                SubagentState::Stopped => this.parent.send(Queue::NextStep, message),
                _ => this.parent.prompt(message),
            }
            drop(hold);
        });
    }
}

fn act_in(event: &Event) -> Option<String> {
    let call = event.read().map(|ToolCalled { name, title, .. }| (name, title));
    let call = call.or_else(|| event.read().map(|InnerCalled { name, title, .. }| (name, title)));
    let (name, title) =
        call.or_else(|| event.read().map(|OutsideActed { name, title }| (name, title)))?;
    Some(shortened(format!("{name} {}", title.lines().next().unwrap_or_default()).trim(), 200))
}

fn hear(child: &Child, event: &Event, act: Option<String>) {
    let mut progress = child.progress.lock();
    progress.tally.add(event);
    progress.acts.extend(act);
    let excess = progress.acts.len().saturating_sub(KEPT_ACTS);
    progress.acts.drain(..excess);
    if let Some(reply) = event.read::<AssistantMessage>().filter(|_| !event.replaces()) {
        let text = progress.whole_text.add(&reply);
        if !text.trim().is_empty() {
            progress.answer = text;
        }
    } else if let Some(TurnEnd { reason, .. }) = event.read() {
        progress.ended = Some((event.time, reason));
    } else if event.is::<TurnStart>() {
        progress.ended = None;
    }
}
