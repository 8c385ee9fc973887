//! Tells the host what this task is doing, what it has changed and what it has cost.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::question::OpenQuestions;
use crate::apps::tui::state::ui::Ui;
use crate::core::agent::{Agent, HandOver};
use crate::core::llm::{RetryScheduled, RetryStarted};
use crate::core::session::Logged;
use crate::kernel::Context;
use crate::log::{History, StepStart, Titled, ToolCalled, TurnEnd, TurnStart};
use crate::seams::changes::{ChangeReportUpdated, ChangeScope, Changes, LineCounts};
use crate::seams::cost::{Cost, Total};
use crate::seams::task_worktrees::WorktreeEntered;
use crate::seams::tasks::{ChangeCount, DescribeTask, Progress, Tasks};
use crate::support::text::{one_line, shortened};

/// The least time between two counts of the changes, since each compares files.
const PAUSE: Duration = Duration::from_secs(1);
const MOST_ACTION_BYTES: usize = 300;

struct Reporter {
    ui: Arc<Ui>,
    tasks: Arc<dyn Tasks>,
    questions: Arc<OpenQuestions>,
    changes: Mutex<Option<ChangeCount>>,
    files_changed: Notify,
}

pub fn mount(ctx: &Context, ui: Arc<Ui>, tasks: Arc<dyn Tasks>, questions: Arc<OpenQuestions>) {
    let this = Arc::new(Reporter {
        ui,
        tasks,
        questions,
        changes: Mutex::default(),
        files_changed: Notify::new(),
    });
    let listener = this.clone();
    ctx.on(move |asked: &DescribeTask| *asked.progress.lock() = listener.progress());
    let listener = this.clone();
    ctx.on(move |logged: &Logged| listener.on_event(logged));
    let listener = this.clone();
    ctx.on(move |ChangeReportUpdated { agent }: &ChangeReportUpdated| {
        if listener.agent().is_some_and(|own| Arc::ptr_eq(&own, agent)) {
            listener.files_changed.notify_one();
        }
    });
    let listener = this.clone();
    ctx.on(move |_: &HandOver| {
        listener.set_changes(None);
        listener.files_changed.notify_one();
    });
    ctx.spawn(this.follow_changes());
}

impl Reporter {
    fn agent(&self) -> Option<Arc<Agent>> {
        self.ui.screen().map(|screen| screen.agent())
    }

    fn progress(&self) -> Progress {
        let Some(agent) = self.agent() else { return Progress::default() };
        let action = agent.session().history(action);
        let total = agent.session().history(Total::of);
        Progress {
            action: action.map(|text| one_line(&shortened(&text, MOST_ACTION_BYTES))),
            changes: *self.changes.lock(),
            cost: total.map(|total| total.usd.0),
            question: self.questions.first(),
            worktree: WorktreeEntered::of(agent.session()).map(|entered| entered.name),
        }
    }

    fn on_event(&self, Logged { session, event }: &Logged) {
        let is_news = event.is::<StepStart>()
            || event.is::<ToolCalled>()
            || event.is::<RetryScheduled>()
            || event.is::<RetryStarted>()
            || event.is::<Cost>()
            || event.is::<Titled>()
            || event.is::<TurnEnd>();
        if is_news && self.agent().is_some_and(|agent| agent.session().id() == session) {
            self.tasks.changed();
        }
    }

    async fn follow_changes(self: Arc<Self>) {
        let screen = self.ui.opened().await;
        if screen.agent().session().latest::<TurnStart>().is_some() {
            // A session that is resumed has changes already. Counting them must not slow its start.
            tokio::time::sleep(PAUSE).await;
            self.files_changed.notify_one();
        }
        loop {
            self.files_changed.notified().await;
            self.set_changes(count_changes(&screen.agent()).await);
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn set_changes(&self, changes: Option<ChangeCount>) {
        *self.changes.lock() = changes;
        self.tasks.changed();
    }
}

/// What the turn is doing, or why the last one did not complete.
fn action(history: &History) -> Option<String> {
    if !history.is_in_turn() {
        return history.latest::<TurnEnd>()?.reason.trouble();
    }
    let step = history.latest_seq::<StepStart>().max(history.latest_seq::<TurnStart>());
    if history.latest_seq::<ToolCalled>() > step {
        let ToolCalled { name, title, .. } = history.latest()?;
        return Some(format!("{name} {title}"));
    }
    let is_waiting =
        history.latest_seq::<RetryScheduled>() > step.max(history.latest_seq::<RetryStarted>());
    Some(if is_waiting { "waiting to retry" } else { "thinking" }.to_owned())
}

async fn count_changes(agent: &Arc<Agent>) -> Option<ChangeCount> {
    agent.session().latest::<TurnStart>()?;
    let files =
        agent.ctx().get::<dyn Changes>()?.report(agent, ChangeScope::Session).await.ok()?.files;
    let lines: LineCounts = files.iter().filter_map(|file| file.lines).sum();
    let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
    Some(ChangeCount { files: files.len(), added: size(lines.added), removed: size(lines.removed) })
}
