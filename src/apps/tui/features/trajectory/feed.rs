//! Keeps a fold up with a session: first what is stored, then each event as it is logged.

use std::sync::Arc;

use anyhow::Context as _;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::fold::Trajectory;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::sender::ScreenSender;
use crate::core::agent::Agent;
use crate::core::session::{Flow, Logged, SessionStore};
use crate::kernel::Context;
use crate::log::{Event, SessionId, TurnStart};
use crate::support::task;

/// Blocks. Before its first turn a session is not stored, and its fold is empty.
pub fn read(agent: &Agent) -> anyhow::Result<Trajectory> {
    let (ctx, session, mut trajectory) = (agent.ctx(), agent.session(), Trajectory::default());
    if session.latest::<TurnStart>().is_some() {
        let store = ctx.need::<dyn SessionStore>().context("the session is not stored")?;
        session.checkpoint()?;
        store.read(session.id(), &mut |event| {
            trajectory.apply(Arc::new(event));
            Flow::Continue(())
        })?;
    }
    Ok(trajectory)
}

/// Where the events of the session on show go. With the pane closed it costs a lock.
#[derive(Clone, Default)]
pub struct EventTap(Arc<Mutex<Option<Outlet>>>);

type Outlet = (SessionId, mpsc::UnboundedSender<Arc<Event>>);

impl EventTap {
    pub fn new(ctx: &Context) -> Self {
        let tap = Self::default();
        let outlet = tap.0.clone();
        ctx.on(move |Logged { session, event }: &Logged| {
            if let Some((_, sender)) = outlet.lock().as_ref().filter(|(id, _)| id == session) {
                drop(sender.send(event.clone()));
            }
        });
        tap
    }
}

/// `None` while it is being read.
pub type Fed = Option<Result<Trajectory, String>>;

pub struct Feed {
    pub agent: Arc<Agent>,
    pub fed: Arc<Mutex<Fed>>,
    task: tokio::task::AbortHandle,
}

impl Feed {
    pub fn start(tap: &EventTap, agent: &Arc<Agent>, screen: &Screen) -> Self {
        // Listening starts before reading, so that no event falls between the two.
        let (sender, events) = mpsc::unbounded_channel();
        *tap.0.lock() = Some((agent.session().id().clone(), sender));
        let fed = Arc::<Mutex<Fed>>::default();
        let task = task::spawn(follow(agent.clone(), events, fed.clone(), screen.sender()));
        Self { agent: agent.clone(), fed, task: task.abort_handle() }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
        // Even freeing a large one takes time.
        let fed = self.fed.lock().take();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(move || drop(fed));
        }
    }
}

async fn follow(
    agent: Arc<Agent>,
    mut events: mpsc::UnboundedReceiver<Arc<Event>>,
    fed: Arc<Mutex<Fed>>,
    screen: ScreenSender,
) {
    let mut is_read = false;
    loop {
        if !is_read {
            let agent = agent.clone();
            let read = task::spawn_blocking(move || read(&agent)).await;
            let read = read.unwrap_or_else(|panic| Err(panic.into()));
            is_read = !read.as_ref().is_ok_and(|trajectory| trajectory.events.is_empty());
            *fed.lock() = Some(read.map_err(|error| format!("{error:#}")));
        }
        screen.repaint();
        let Some(event) = events.recv().await else { return };
        if let Some(Ok(trajectory)) = fed.lock().as_mut().filter(|_| is_read) {
            trajectory.apply(event);
        }
    }
}
