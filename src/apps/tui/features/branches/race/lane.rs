//! One way in a race: its agent, its worktree, and how it is doing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::super::preview::{Diffs, fetch};
use super::Races;
use super::variants::RaceVariant;
use crate::apps::tui::state::screen::Screen;
use crate::core::agent::{Agent, Queue};
use crate::core::llm::ModelSelected;
use crate::core::session::{Logged, now};
use crate::kernel::Plugin;
use crate::log::{
    AssistantMessage, EndReason, Event, Message, Millis, Record, ToolCalled, TurnEnd, TurnStart,
};
use crate::seams::changes::{self, ChangeReportUpdated};
use crate::seams::cost::Tally;
use crate::seams::presets::PresetSelected;
use crate::seams::worktrees::{Worktree, WorktreePaths};

/// Marks a session as one variant in a race.
#[derive(Serialize, Deserialize)]
pub struct Entered {
    #[serde(rename = "way")]
    pub variant: String,
}

impl Record for Entered {
    const TYPE: &str = "race/entered";
}

pub struct Lane {
    pub variant: RaceVariant,
    pub agent: Arc<Agent>,
    pub worktree: Arc<dyn Worktree>,
    pub progress: Mutex<LaneProgress>,
    /// Its files may have changed.
    stale: Notify,
}

#[derive(Default)]
pub struct LaneProgress {
    pub began: Millis,
    pub ended: Option<(Millis, EndReason)>,
    pub tally: Tally,
    /// Its newest call.
    pub doing: String,
    pub work: Arc<Work>,
    /// Counts the versions of `work`.
    pub edition: u64,
}

/// What there is to compare.
#[derive(Clone, Default)]
pub struct Work {
    pub answer: String,
    pub files: usize,
    pub lines: changes::LineCounts,
    pub diffs: Diffs,
}

impl LaneProgress {
    fn hear(&mut self, event: &Event) {
        self.tally.add(event);
        if let Some(ToolCalled { name, title, .. }) = event.read() {
            self.doing = format!("{name} {}", &title[..title.floor_char_boundary(200)]);
        } else if let Some(AssistantMessage { message, .. }) = event.read() {
            let text = message.text();
            if !text.trim().is_empty() {
                self.revise(|work| work.answer = text);
            }
        } else if let Some(TurnEnd { reason, .. }) = event.read() {
            self.ended = Some((event.time, reason));
        } else if event.is::<TurnStart>() {
            self.ended = None;
        }
    }

    fn revise(&mut self, change: impl FnOnce(&mut Work)) {
        change(Arc::make_mut(&mut self.work));
        self.edition += 1;
    }
}

impl Lane {
    pub fn new(variant: RaceVariant, agent: Arc<Agent>, worktree: Arc<dyn Worktree>) -> Arc<Self> {
        let progress = LaneProgress { began: now(), ..LaneProgress::default() }.into();
        Arc::new(Self { variant, agent, worktree, progress, stale: Notify::new() })
    }

    pub fn is_running(&self) -> bool {
        self.progress.lock().ended.is_none()
    }

    pub fn run(self: &Arc<Self>, screen: &Screen) {
        let ctx = self.agent.ctx();
        let (lane, shown) = (self.clone(), screen.clone());
        ctx.on(move |Logged { event, .. }: &Logged| {
            lane.progress.lock().hear(event);
            if event.is::<TurnEnd>() {
                lane.stale.notify_one();
            }
            shown.repaint();
        });
        let lane = self.clone();
        ctx.on(move |_: &ChangeReportUpdated| lane.stale.notify_one());
        ctx.spawn(self.clone().follow(screen.clone()));
        let lane = self.clone();
        tokio::task::spawn_blocking(move || lane.start());
    }

    fn start(&self) {
        let (agent, RaceVariant { model, mode, prompt, .. }) = (&self.agent, &self.variant);
        self.progress.lock().began = now();
        agent.session().append(&Entered { variant: self.variant.to_string() });
        agent.session().append(&ModelSelected(model.clone()));
        agent.session().append(&PresetSelected { agent_preset: mode.clone() });
        let WorktreePaths { original, top, .. } = self.worktree.place();
        let moved = format!(
            "You now work in {top}, a copy of {original} without the files that git ignores. \
            Use the new path wherever you used the old one."
        );
        let Some(prompt) = prompt else {
            return agent.wake(Message::context(Races::NAME, moved + " Go on with the task."));
        };
        agent.send(Queue::NextStep, Message::context(Races::NAME, moved));
        agent.send(Queue::NextTurn, Message::user(prompt));
    }

    /// Keeps its diff up to date, and its clock going.
    async fn follow(self: Arc<Self>, screen: Screen) {
        loop {
            tokio::select! {
                () = self.stale.notified() => self.compare().await,
                () = tokio::time::sleep(Duration::from_secs(1)), if self.is_running() => {}
            }
            screen.repaint();
        }
    }

    async fn compare(&self) {
        let (files, diffs) = match self.worktree.changes().await {
            Ok(outcome) => (outcome.files.clone(), fetch(&outcome.files).await),
            Err(error) => (Vec::new(), vec![("No diff".to_owned(), format!("\\ {error:#}\n"))]),
        };
        let lines = files.iter().filter_map(|file| file.lines).sum();
        let set =
            |work: &mut Work| (work.files, work.lines, work.diffs) = (files.len(), lines, diffs);
        self.progress.lock().revise(set);
    }

    pub async fn close(&self) {
        self.agent.close().await;
        self.worktree.remove().await;
    }
}
