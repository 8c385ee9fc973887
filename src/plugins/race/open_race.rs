//! A race that has started: stopping a lane, adopting one, and cleaning up.

use std::sync::{Arc, Weak};

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};

use super::lane::{Lane, LaneReporter};
use crate::core::agent::{Agent, Agents};
use crate::log::History;
use crate::seams::checkpoints::{Checkpoints, Goal, Move};
use crate::seams::fork::open_fork;
use crate::seams::race::{Race, RaceStatus};
use crate::seams::worktrees::Removal;
use crate::support::task;

/// The races that still have worktrees.
#[derive(Default)]
pub struct OpenRaces(Mutex<Vec<Arc<OpenRace>>>);

impl OpenRaces {
    pub fn add(
        self: &Arc<Self>,
        agents: Arc<dyn Agents>,
        checkpoints: Arc<dyn Checkpoints>,
        earlier_moves: Vec<Move>,
        lanes: Vec<Lane>,
    ) -> Arc<OpenRace> {
        let status =
            RaceStatus { lanes: lanes.iter().map(Lane::first_status).collect(), is_over: false };
        let race = Arc::new(OpenRace {
            agents,
            checkpoints,
            earlier_moves,
            lanes,
            status: watch::Sender::new(status),
            cleaned_up: OnceCell::new(),
            list: Arc::downgrade(self),
        });
        self.0.lock().push(race.clone());
        race
    }

    /// Whether there is a race that has not been closed.
    pub fn any(&self) -> bool {
        self.0.lock().iter().any(|race| !race.status.borrow().is_over)
    }

    pub async fn close_all(&self) {
        let races = self.0.lock().clone();
        task::join_all(races.iter().map(|race| race.close(Removal::IfSpent))).await;
    }
}

pub struct OpenRace {
    agents: Arc<dyn Agents>,
    checkpoints: Arc<dyn Checkpoints>,
    /// What the session had done to the files by the point at which the race starts.
    earlier_moves: Vec<Move>,
    lanes: Vec<Lane>,
    status: watch::Sender<RaceStatus>,
    /// Makes a second `close` wait for the first, so that quitting leaves no worktree behind.
    cleaned_up: OnceCell<()>,
    list: Weak<OpenRaces>,
}

impl OpenRace {
    /// Returns once every lane has its prompt.
    pub async fn run(&self) {
        for (index, lane) in self.lanes.iter().enumerate() {
            lane.agent.set_label(format!("Way {} of the race", index + 1));
            lane.run(self.reporter(index)).await;
        }
    }

    fn reporter(&self, index: usize) -> LaneReporter {
        LaneReporter { status: self.status.clone(), index }
    }

    fn lane(&self, index: usize) -> anyhow::Result<&Lane> {
        ensure!(!self.status.borrow().is_over, "the race is over");
        let count = self.lanes.len();
        self.lanes.get(index).with_context(|| format!("the race has only {count} ways"))
    }

    async fn change_files(&self, onto: &Arc<Agent>, files: Option<Move>) -> anyhow::Result<()> {
        ensure!(onto.is_idle(), "a turn is running; let it end, or stop it first");
        if let Some(change) = files {
            // The lane's own log accounts for the change, so it is not logged in this one.
            self.checkpoints.restore(onto, change).await?;
        }
        Ok(())
    }

    async fn clean_up(&self, removal: Removal) {
        self.status.send_modify(|status| status.is_over = true);
        task::join_all(self.lanes.iter().map(|lane| lane.close(removal))).await;
        if let Some(list) = self.list.upgrade() {
            list.0.lock().retain(|race| !std::ptr::eq(&**race, self));
        }
    }
}

#[async_trait]
impl Race for OpenRace {
    fn status(&self) -> watch::Receiver<RaceStatus> {
        self.status.subscribe()
    }

    async fn stop(&self, index: usize) -> anyhow::Result<()> {
        let lane = self.lane(index)?;
        let agent = lane.agent.clone();
        task::spawn_blocking(move || agent.cancel()).await?;
        lane.agent.idle().await;
        // A lane that is stopped before its turn begins logs no end of a turn.
        self.reporter(index).mark_stopped();
        Ok(())
    }

    async fn goal(&self, index: usize, onto: &Arc<Agent>) -> anyhow::Result<Goal> {
        let lane = self.lane(index)?;
        let present_moves = self.checkpoints.timeline(onto).await?.moves_from(0);
        let mut moves = Move::between(&present_moves, &self.earlier_moves);
        moves.push(lane.worktree.changes().await?.change);
        Ok(Goal::of(moves))
    }

    async fn adopt(
        &self,
        index: usize,
        onto: &Arc<Agent>,
        files: Option<Move>,
    ) -> anyhow::Result<Arc<Agent>> {
        let lane = self.lane(index)?;
        let is_running = self.status.borrow().lanes[index].is_running();
        ensure!(!is_running, "way {} is still running; stop it first", index + 1);
        let length = lane.agent.session().history(History::next_seq);
        let adopted =
            open_fork(&*self.agents, &lane.agent, length, onto.session_folder(), Vec::new())
                .await?;
        if let Err(error) = self.change_files(onto, files).await {
            adopted.close().await;
            return Err(error);
        }
        Ok(adopted)
    }

    async fn close(&self, removal: Removal) {
        self.cleaned_up.get_or_init(|| self.clean_up(removal)).await;
    }
}
