//! The other tasks, as a host knows them: through its client.

use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use async_trait::async_trait;
use tokio::sync::watch;

use super::LiveHost;
use super::wire::{ClientCall, HostMessage};
use crate::seams::tasks::{Board, Limits, NewTask, Order, Ordered, TaskId, Tasks};

#[async_trait]
impl Tasks for LiveHost {
    fn board(&self) -> watch::Receiver<Arc<Board>> {
        self.board.subscribe()
    }

    fn changed(&self) {
        self.status_changes.send_replace(());
    }

    async fn start(&self, task: NewTask) -> anyhow::Result<TaskId> {
        let inherited = self.launch.flags.inherited.clone();
        let started = self.call(ClientCall::Start { task: task.into(), inherited }).await?;
        started.context("the client did not say which task it started")
    }

    async fn open(&self, task: &TaskId, arrival: Option<Order>) -> anyhow::Result<()> {
        self.call(ClientCall::Open { task: task.clone(), arrival }).await.map(drop)
    }

    fn pass_on_typing(&self, sent: Vec<String>, draft: String) {
        if let Some(client) = &*self.seat.borrow() {
            client.tell(HostMessage::TypedOnTheWay { sent, draft });
        }
    }

    async fn order(&self, task: &TaskId, order: Order) -> anyhow::Result<()> {
        self.call(ClientCall::Order { task: task.clone(), order }).await.map(drop)
    }

    async fn end(&self, task: &TaskId) -> anyhow::Result<()> {
        self.call(ClientCall::End(task.clone())).await.map(drop)
    }

    async fn leave_for_board(&self, limits: Limits) -> anyhow::Result<()> {
        self.call(ClientCall::LeaveForBoard(limits)).await.map(drop)
    }
}

impl LiveHost {
    async fn call(&self, call: ClientCall) -> anyhow::Result<Option<TaskId>> {
        let answered = self.seat.borrow().as_ref().map(|client| client.call(self, call));
        let answered = answered.context("no terminal is attached")?;
        let answer = answered.await.map_err(|_| anyhow!("the terminal went away meanwhile"))?;
        answer.map_err(|refusal| anyhow!(refusal))
    }

    pub(super) fn show_board(&self, board: Board) {
        self.board.send_if_modified(|known| {
            let is_new = **known != board;
            if is_new {
                *known = Arc::new(board);
            }
            is_new
        });
    }

    pub(super) async fn carry_out(&self, order: Order) -> Result<(), String> {
        let answer = self.ctx.serial(Ordered { order }).await;
        answer.unwrap_or_else(|| Err("that task has no row that can do this".to_owned()))
    }
}
