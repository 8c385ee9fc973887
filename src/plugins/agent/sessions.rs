//! Starts and resumes sessions, in whichever store is mounted.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;

use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::seams::launch::{Launch, Notices};
use crate::seams::sessions::{
    Flow, Reopened, Session, SessionStore, Sessions, Start, Unstored, now,
};
use crate::session::{AssistantMessage, EndReason, Header, History, Resumed, SessionId};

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
        let wanted = match start {
            Start::New => return self.create(ctx),
            Start::Latest => None,
            Start::Resume(id) => Some(id),
        };
        let store = ctx.get::<dyn SessionStore>().with_context(|| {
            format!("cannot resume: {}", ctx.why_missing(<dyn SessionStore>::NAME))
        })?;
        let (cwd, notices) = (self.launch.cwd.clone(), self.notices.clone());
        let reopened = tokio::task::spawn_blocking(move || {
            let id = match wanted {
                Some(id) => id,
                None => latest(&*store, &cwd, &notices)?.0,
            };
            store.reopen(&id)
        })
        .await??;

        let workspace = reopened.header.cwd.display();
        ensure!(
            reopened.header.cwd.is_dir(),
            "the session's workspace, {workspace}, is gone; put the folder back to resume it"
        );
        if reopened.header.cwd != self.launch.cwd {
            self.notices.post(format!("this session works in {workspace}"));
        }
        let session = Session::new(ctx, reopened);
        session.end_turn(EndReason::Interrupted);
        session.append(&Resumed {});
        Ok(session)
    }
}

/// Blocks. One with no reply is not passed over: it may be a first turn that was killed.
fn latest(store: &dyn SessionStore, cwd: &Path, notices: &Notices) -> anyhow::Result<SessionId> {
    let mut ids = store.list(cwd)?.into_iter().map(|stored| stored.id);
    let latest = ids.next().with_context(|| {
        format!("{} has no session to continue; leave out --continue", cwd.display())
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

impl SessionsPlugin {
    fn create(&self, ctx: &Context) -> anyhow::Result<Session> {
        let cwd = self.launch.cwd.clone();
        ensure!(
            cwd.to_str().is_some(),
            "the path {} is not UTF-8, so no model could name its files; rename the folder",
            cwd.display()
        );
        let header = Header::new(cwd, now());
        let sink = match ctx.get::<dyn SessionStore>() {
            Some(store) => store.create(&header),
            None => Box::new(Unstored),
        };
        Ok(Session::new(ctx, Reopened { header, history: History::default(), sink }))
    }
}
