//! What a host says of the task that it holds.

use std::sync::Arc;

use super::call_back::News;
use super::wire::{self, HostStatus, TaskState};
use super::{LiveHost, folder};
use crate::core::agent::{Agent, Created, HandOver};
use crate::core::session::{Logged, SessionStore};
use crate::log::{EndReason, TurnEnd, TurnStart};
use crate::seams::host::{Busy, Host as _};
use crate::support::{folder_summary, task};

impl LiveHost {
    /// The user's agent is the first that opens, and then each that it hands over to.
    pub(super) fn follow_agent(self: &Arc<Self>) {
        self.ctx.on_parallel(self.clone(), |this: Arc<Self>, created: Arc<Created>| async move {
            if this.agent().is_none() {
                this.hold(&created.agent);
            }
            Ok(())
        });
        let this = self.clone();
        self.ctx.on(move |hand_over: &HandOver| this.hold(&hand_over.to));
        let this = self.clone();
        self.ctx.on(move |logged: &Logged| this.on_event(logged));
    }

    fn agent(&self) -> Option<Arc<Agent>> {
        self.agent.lock().upgrade()
    }

    fn hold(&self, agent: &Arc<Agent>) {
        *self.agent.lock() = Arc::downgrade(agent);
        let session = agent.session();
        self.session.send_replace(session.latest::<TurnStart>().map(|_| session.id().clone()));
    }

    fn on_event(&self, Logged { session, event }: &Logged) {
        let is_own = || self.agent().is_some_and(|agent| agent.session().id() == session);
        if event.is::<TurnStart>() && is_own() {
            self.session.send_replace(Some(session.clone()));
        } else if let Some(TurnEnd { reason, .. }) = event.read()
            && is_own()
            && !self.is_attached()
        {
            self.call_back(News::TurnEnded { trouble: reason.trouble() });
        }
    }

    pub(super) async fn status(self: &Arc<Self>) -> anyhow::Result<HostStatus> {
        let this = self.clone();
        Ok(task::spawn_blocking(move || this.read_status()).await?)
    }

    /// Blocks, since the title and the branch are in files.
    fn read_status(&self) -> HostStatus {
        let agent = self.agent();
        let session = self.session.borrow().clone();
        let store = self.ctx.get::<dyn SessionStore>();
        let local = agent.as_ref().filter(|agent| agent.machine().is_none());
        HostStatus {
            id: self.host_socket.address.id.clone(),
            pid: std::process::id(),
            version: wire::VERSION.to_owned(),
            cwd: self.launch.cwd.to_string_lossy().into_owned().into(),
            attached: self.is_attached(),
            busy: Busy::ask(&self.ctx),
            title: store.zip(session.as_ref()).and_then(|(store, id)| store.title(id)),
            branch: local.and_then(|agent| folder_summary::repository(agent.cwd())?.branch),
            machine: Some(folder::host_name()),
            state: Some(agent.map_or(TaskState::Idle, |agent| self.state_of(&agent))),
            session,
        }
    }

    fn state_of(&self, agent: &Agent) -> TaskState {
        if self.questions.borrow().open > 0 {
            return TaskState::Waiting;
        }
        if !agent.is_idle() || agent.is_held() {
            return TaskState::Working;
        }
        match agent.session().latest::<TurnEnd>().map(|end| end.reason) {
            Some(EndReason::Completed) => TaskState::Done,
            None | Some(EndReason::Aborted { .. } | EndReason::Interrupted) => TaskState::Idle,
            Some(_) => TaskState::Failed,
        }
    }
}
