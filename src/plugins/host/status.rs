//! What a host says of the task that it holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::call_back::News;
use super::{LiveHost, folder, wire};
use crate::core::agent::{Agent, Created, HandOver};
use crate::core::session::{Logged, SessionStore, now};
use crate::log::{EndReason, Titled, TurnEnd, TurnStart};
use crate::seams::host::{Busy, Host as _};
use crate::seams::launch::Opening;
use crate::seams::tasks::{DescribeTask, HostStatus, TaskState, Tasks as _};
use crate::support::repository::Repository;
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
        } else if event.is::<Titled>() {
            self.changed();
        }
    }

    /// Tells the watchers of what the host knows by itself. The app tells them of the rest.
    pub(super) async fn note_changes(self: Arc<Self>) {
        let mut seat = self.seat.subscribe();
        let mut session = self.session.subscribe();
        let mut questions = self.questions.subscribe();
        let mut state = TaskState::Idle;
        loop {
            let agent = self.agent();
            let mut activity = agent.as_ref().map(|agent| agent.status());
            let is_working = agent.as_ref().is_some_and(|it| !it.is_idle() || it.is_held());
            let current = agent.as_ref().map_or(TaskState::Idle, |agent| self.state_of(agent));
            if std::mem::replace(&mut state, current) != current {
                self.since.store(now(), Relaxed);
            }
            self.changed();
            let starts_or_stops = async {
                match (&agent, &mut activity) {
                    (Some(agent), _) if is_working => agent.settled().await,
                    (_, Some(activity)) => drop(activity.changed().await),
                    _ => std::future::pending().await,
                }
            };
            tokio::select! {
                _ = seat.changed() => {}
                _ = questions.changed() => {}
                _ = session.changed() => self.remember_session(),
                () = starts_or_stops => {}
            }
        }
    }

    fn remember_session(&self) {
        let Some(session) = self.session.borrow().clone() else { return };
        let address = &self.host_socket.address;
        // A script knows a task by its host's id, and may ask about it after the host has gone.
        let is_for_script = self.launch.flags.opening == Opening::Detached;
        // Not on another thread, which could write after the host has cleared its files away.
        let mut noted = address.note_session(&session);
        if is_for_script {
            noted = noted.and(address.remember(&session));
        }
        if let Err(error) = noted {
            tracing::warn!("cannot note which session this host has: {error}");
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
        let cwd = agent.as_ref().map_or(self.launch.cwd.as_path(), |agent| agent.local_cwd());
        let described = DescribeTask::default();
        self.ctx.emit(&described);
        HostStatus {
            id: self.host_socket.address.id.clone(),
            pid: std::process::id(),
            version: wire::VERSION.to_owned(),
            cwd: as_text(cwd),
            attached: self.is_attached(),
            busy: Busy::ask(&self.ctx),
            title: store.zip(session.as_ref()).and_then(|(store, id)| store.title(id)),
            branch: local.and_then(|agent| folder_summary::repository(agent.cwd())?.branch),
            machine: Some(folder::host_name()),
            state: Some(agent.as_ref().map_or(TaskState::Idle, |agent| self.state_of(agent))),
            since: Some(self.since.load(Relaxed)),
            repository: original_repository(cwd).as_deref().map(as_text),
            progress: described.progress.into_inner(),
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

/// JSON cannot hold a path that is not UTF-8.
fn as_text(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

fn original_repository(folder: &Path) -> Option<PathBuf> {
    let repository = Repository::holding(folder)?;
    match repository.common.parent() {
        Some(original) if repository.common.ends_with(".git") => Some(original.to_owned()),
        _ => Some(repository.top),
    }
}
