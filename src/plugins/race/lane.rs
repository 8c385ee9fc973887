//! One lane of a race: a variant, its agent and its worktree, and the reports on how it is doing.

use std::sync::Arc;

use tokio::sync::{Notify, watch};

use crate::core::agent::{Agent, Agents, Queue};
use crate::core::llm::ModelSelected;
use crate::core::session::{Logged, now};
use crate::log::{
    Aborter, AssistantMessage, EndReason, Event, Message, Seq, ToolCalled, TurnEnd, TurnStart,
};
use crate::seams::changes::ChangeReportUpdated;
use crate::seams::checkpoints::{Cause, Timeline};
use crate::seams::cost::Tally;
use crate::seams::fork::open_fork;
use crate::seams::launch::Notices;
use crate::seams::presets::PresetSelected;
use crate::seams::race::{LaneChanges, LaneStatus, RaceEntered, RaceStatus, Variant};
use crate::seams::worktrees::{Refs, Removal, Worktree, WorktreePaths, Worktrees};
use crate::support::task;

/// The plugin that the log names as the source of what a lane is told.
const SOURCE: &str = "race";
const MOST_TITLE_BYTES: usize = 200;

pub struct Lane {
    variant: Arc<Variant>,
    pub agent: Arc<Agent>,
    pub worktree: Arc<dyn Worktree>,
}

impl Lane {
    /// Makes a worktree and a fork of `parent`, both as they were just before the event `from`.
    pub async fn open(
        agents: &dyn Agents,
        worktrees: &dyn Worktrees,
        parent: &Arc<Agent>,
        from: Seq,
        timeline: &Timeline,
        variant: Variant,
    ) -> anyhow::Result<Self> {
        let files = timeline.state_at(from).cloned();
        let worktree = worktrees.create(parent, parent.cwd(), files, Refs::Shared).await?;
        // The fork may lack the end of the last change before it, and must log that. The worktree
        // has none of the parent's later changes, so those are left out.
        let moves = timeline.left_out(from).filter(|moved| moved.cause != Cause::Parent).collect();
        match open_fork(agents, parent, from, &worktree.place().cwd, moves).await {
            Ok(agent) => {
                worktree.place().hold(&agent, parent.project());
                Ok(Self { variant: Arc::new(variant), agent, worktree })
            }
            Err(error) => {
                worktree.remove(Removal::EvenWithWork).await;
                Err(error)
            }
        }
    }

    pub fn first_status(&self) -> LaneStatus {
        LaneStatus {
            variant: self.variant.clone(),
            began: now(),
            ended: None,
            tally: Tally::default(),
            newest_call: String::new(),
            answer: Arc::default(),
            changes: Arc::default(),
        }
    }

    /// Gives the agent its prompt, and reports on it until it closes.
    pub async fn run(&self, reporter: LaneReporter) {
        self.report_to(reporter.clone());
        let agent = self.agent.clone();
        let variant = self.variant.clone();
        let place = self.worktree.place().clone();
        if task::spawn_blocking(move || send_prompt(&agent, &variant, &place)).await.is_err() {
            // A listener panicked, so no turn may ever come to end the lane.
            reporter.mark_stopped();
        }
    }

    fn report_to(&self, reporter: LaneReporter) {
        let ctx = self.agent.ctx();
        let files_changed = Arc::new(Notify::new());
        ctx.on({
            let reporter = reporter.clone();
            let files_changed = files_changed.clone();
            move |Logged { event, .. }: &Logged| {
                reporter.update(|status| apply_event(status, event));
                if event.is::<TurnEnd>() {
                    files_changed.notify_one();
                }
            }
        });
        ctx.on({
            let files_changed = files_changed.clone();
            move |_: &ChangeReportUpdated| files_changed.notify_one()
        });
        let worktree = self.worktree.clone();
        ctx.spawn(async move {
            loop {
                files_changed.notified().await;
                let changes = Arc::new(read_changes(&*worktree).await);
                reporter.update(|status| status.changes = changes);
            }
        });
    }

    pub async fn close(&self, removal: Removal) {
        let notices = self.agent.ctx().get::<Notices>();
        self.agent.close().await;
        if !self.worktree.remove(removal).await
            && let Some(notices) = notices
        {
            let folder = &self.worktree.place().top;
            let header = self.agent.session().header();
            let id = header.parent_session.as_ref().unwrap_or(&header.id).short();
            notices.post(format!(
                "a way of the race left work in {folder}; to apply it, `dsh --resume {id}` and choose it in /branches"
            ));
        }
    }
}

/// Writes one lane's part of the race's status.
#[derive(Clone)]
pub struct LaneReporter {
    pub status: watch::Sender<RaceStatus>,
    pub index: usize,
}

impl LaneReporter {
    /// A lane that has ended already keeps its reason.
    pub fn mark_stopped(&self) {
        self.update(|status| {
            status.ended.get_or_insert((now(), EndReason::Aborted { reason: Aborter::User }));
        });
    }

    fn update(&self, change: impl FnOnce(&mut LaneStatus)) {
        self.status.send_modify(|status| change(&mut status.lanes[self.index]));
    }
}

/// This writes to the log, so it blocks.
fn send_prompt(agent: &Agent, variant: &Variant, place: &WorktreePaths) {
    agent.session().append(&RaceEntered { variant: variant.to_string() });
    agent.session().append(&ModelSelected(variant.model.clone()));
    agent.session().append(&PresetSelected { agent_preset: variant.mode.clone() });
    let WorktreePaths { original, top, .. } = place;
    let moved = format!(
        "You now work in {top}, a copy of {original} without the files that git ignores. \
        Use the new path wherever you used the old one."
    );
    match &variant.prompt {
        Some(prompt) => {
            agent.send(Queue::NextStep, Message::context(SOURCE, moved));
            agent.send(Queue::NextTurn, Message::user(prompt));
        }
        None => agent.wake(Message::context(SOURCE, moved + " Go on with the task.")),
    }
}

fn apply_event(status: &mut LaneStatus, event: &Event) {
    status.tally.add(event);
    if let Some(ToolCalled { name, title, .. }) = event.read() {
        let title = &title[..title.floor_char_boundary(MOST_TITLE_BYTES)];
        status.newest_call = format!("{name} {title}");
    } else if let Some(AssistantMessage { message, .. }) = event.read() {
        let text = message.text();
        if !text.trim().is_empty() {
            status.answer = text.into();
        }
    } else if let Some(TurnEnd { reason, .. }) = event.read() {
        status.ended = Some((event.time, reason));
    } else if event.is::<TurnStart>() {
        status.ended = None;
    }
}

async fn read_changes(worktree: &dyn Worktree) -> LaneChanges {
    match worktree.changes().await {
        Ok(outcome) => {
            let lines = outcome.files.iter().filter_map(|file| file.lines).sum();
            LaneChanges { files: outcome.files, lines, error: None }
        }
        Err(error) => LaneChanges { error: Some(format!("{error:#}")), ..LaneChanges::default() },
    }
}
