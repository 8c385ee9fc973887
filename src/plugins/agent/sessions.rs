//! Starts, resumes and forks sessions, in whichever store is mounted.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;

use super::fork;
use crate::core::session::{
    Damaged, Flow, Fork, Reopened, Session, SessionStore, Sessions, Start, Unstored, now,
};
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::log::{Aborter, AssistantMessage, EndReason, Header, History, Resumed, SessionId};
use crate::seams::launch::{Launch, Notices};
use crate::seams::machine::RemoteMachine;
use crate::seams::task_worktrees::{WantedWorktree, WorktreeEntered};
use crate::support::task;

pub struct SessionsPlugin {
    launch: Arc<Launch>,
    notices: Arc<Notices>,
}

impl Plugin for SessionsPlugin {
    const NAME: &str = "session";
    const ABOUT: &str = "Starts and resumes sessions";
    const PROVIDES: &[&str] = &[<dyn Sessions>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn Sessions>(Arc::new(Self { launch, notices }))?)
    }
}

#[async_trait]
impl Sessions for SessionsPlugin {
    async fn open(&self, ctx: &Context, start: Start) -> anyhow::Result<Session> {
        match start {
            Start::New => return self.create(ctx, Header::new(self.launch.cwd.clone(), now())),
            Start::NewIn(cwd) => return self.create(ctx, Header::new(cwd, now())),
            Start::As(header) if header.seed_length.is_none() => return self.create(ctx, *header),
            _ => {}
        }
        let store = ctx.get::<dyn SessionStore>().with_context(|| {
            format!("cannot resume: {}", ctx.why_missing(<dyn SessionStore>::NAME))
        })?;
        let cwd = self.launch.cwd.clone();
        let notices = self.notices.clone();
        let worktree = self.launch.flags.worktree.clone();
        let (reopened, origin) = task::spawn_blocking(move || match start {
            Start::Fork(fork) => Ok((fork::copy(&*store, fork)?, HistoryOrigin::Fork)),
            Start::As(header) => Ok((fork::seed(&*store, *header)?, HistoryOrigin::Fork)),
            Start::Resume(id) => resume(&*store, store.find(&id)?.header.id),
            Start::ResumeExactly(id) => {
                ensure!(
                    store.has(&id),
                    "there is no session {id}; leave out --session-id to start one"
                );
                resume(&*store, id)
            }
            _ => resume(&*store, latest(&*store, &cwd, worktree.as_ref(), &notices)?),
        })
        .await??;

        let Header { id, cwd, .. } = &reopened.header;
        let workspace = cwd.display();
        let is_fork = matches!(origin, HistoryOrigin::Fork);
        // A fork may be for a worktree on the machine that the tools run on.
        let is_remote = is_fork && ctx.get::<RemoteMachine>().is_some();
        ensure!(
            is_remote || cwd.is_dir(),
            "the session's workspace, {workspace}, is gone; put the folder back, \
             or go on in another with `dsh session fork ID --here`"
        );
        if let HistoryOrigin::Salvage(damage) = &origin {
            self.notices.post(format!(
                "{damage}; it is left as it is, and session {id} goes on from just before there"
            ));
        }
        if *cwd != self.launch.cwd && !is_fork {
            self.notices.post(format!("this session works in {workspace}"));
        }
        let session = Session::new(ctx, reopened);
        session.end_turn(match origin {
            HistoryOrigin::Fork => EndReason::Aborted { reason: Aborter::User },
            HistoryOrigin::Own | HistoryOrigin::Salvage(_) => EndReason::Interrupted,
        });
        let inherited = !matches!(origin, HistoryOrigin::Own);
        session.append(&Resumed { inherited });
        if inherited {
            session.sync().await?;
        }
        Ok(session)
    }
}

/// Where an opened session's past comes from.
enum HistoryOrigin {
    Own,
    Fork,
    /// A fork of what comes before the damage, so that what follows it is not destroyed.
    Salvage(Damaged),
}

/// Blocks.
fn resume(store: &dyn SessionStore, id: SessionId) -> anyhow::Result<(Reopened, HistoryOrigin)> {
    let damage: Damaged = match store.reopen(&id) {
        Ok(reopened) => return Ok((reopened, HistoryOrigin::Own)),
        Err(error) => error.downcast()?,
    };
    let Some(last) = damage.sound.checked_sub(1) else {
        anyhow::bail!("{damage}; no event comes before it, so start a new session")
    };
    let copy = fork::copy(store, Fork { id, through: Some(last), cwd: None })?;
    Ok((copy, HistoryOrigin::Salvage(damage)))
}

/// Blocks. Finds the most recently used session. One with no reply is not passed over, because it
/// may hold a first turn that was killed.
fn latest(
    store: &dyn SessionStore,
    cwd: &Path,
    worktree: Option<&WantedWorktree>,
    notices: &Notices,
) -> anyhow::Result<SessionId> {
    let mut ids = store
        .list(Some(cwd))?
        .into_iter()
        .filter(|stored| !stored.header.is_subagent())
        .map(|stored| stored.header.id)
        .filter(|id| worktree.is_none_or(|wanted| began_in(store, id, wanted)));
    let latest = ids.next().with_context(|| {
        let kind = if worktree.is_some() { " in such a worktree" } else { "" };
        format!("{} has no session{kind} to continue; leave out --continue", cwd.display())
    })?;
    let has_reply = |id: &SessionId| {
        let mut found = false;
        let read = store.read(id, &mut |event| {
            found = event.is::<AssistantMessage>();
            if found { Flow::Break(()) } else { Flow::Continue(()) }
        });
        read.is_ok() && found
    };
    if !has_reply(&latest)
        && let Some(older) = ids.find(has_reply)
    {
        notices.post(format!(
            "continuing session {latest}, which never got a reply; for the last one that did: \
            dsh --resume {older}"
        ));
    }
    Ok(latest)
}

/// Blocks. Entering its worktree is the first thing that a session logs.
fn began_in(store: &dyn SessionStore, id: &SessionId, wanted: &WantedWorktree) -> bool {
    let mut entered = None;
    let _ = store.read(id, &mut |event| {
        entered = event.read::<WorktreeEntered>();
        Flow::Break(())
    });
    entered.is_some_and(|entered| match wanted {
        WantedWorktree::New => true,
        WantedWorktree::Named(name) => entered.name == *name,
    })
}

impl SessionsPlugin {
    fn create(&self, ctx: &Context, header: Header) -> anyhow::Result<Session> {
        ensure!(
            header.cwd.to_str().is_some(),
            "the path {} is not UTF-8, so no model could name its files; rename the folder",
            header.cwd.display()
        );
        let sink = match ctx.get::<dyn SessionStore>() {
            Some(store) => store.create(&header),
            None => Box::new(Unstored),
        };
        Ok(Session::new(ctx, Reopened { header, history: History::default(), sink }))
    }
}
