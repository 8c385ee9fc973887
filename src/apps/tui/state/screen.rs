//! What is on the screen, and the handle through which features change it.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot, watch};

use super::command::Keymap;
use super::composer::ComposerState;
use super::config::Layout;
use super::ui::{Attention, Quitting, Submitted};
use crate::apps::tui::render::highlight::Highlighter;
use crate::apps::tui::render::theme::{DrawingSupport, Theme};
use crate::apps::tui::transcript::{Tone, Transcript, TranscriptEntry};
use crate::apps::tui::widgets::canvas::{Canvas, CanvasResources, Lines};
use crate::apps::tui::widgets::dialog::{Dialog, Layers, Pager, Waiting};
use crate::apps::tui::widgets::pane::{Panes, Side};
use crate::core::agent::{Agent, Queue};
use crate::kernel::Context;
use crate::log::Message;
use crate::seams::terminal::Size;

/// Work that the interface's own loop polls after every key, so that a dialog which a key opens is
/// there for the next key. It must not block; its error is shown to the user.
pub type Flow = BoxFuture<'static, anyhow::Result<()>>;

const FLASH: Duration = Duration::from_secs(3);

pub struct State {
    pub agent: Arc<Agent>,
    pub transcript: Transcript,
    pub draft: ComposerState,
    pub layers: Layers,
    pub panes: Panes,
    pub size: Size,
    pub layout: Layout,
    pub look: DrawingSupport,
    pub theme: Theme,
    pub highlighter: Highlighter,
    /// On the full screen, how many rows the view is held back from the end.
    pub scroll: usize,
    /// A few words that stand in for the hints until the given time.
    pub flash: Option<(String, Instant)>,
    pub requests: Vec<ScreenRequest>,
}

/// What only the loop can do.
pub enum ScreenRequest {
    Run(Flow),
    Copy(String),
    Title(String),
    Bell,
    /// Open the text in the user's editor.
    Edit(String, oneshot::Sender<Result<String, String>>),
    Suspend,
    Redraw,
    /// Hand the terminal back and keep running.
    Detach,
    Quit,
}

impl State {
    /// Adds a line to the transcript. The model does not see it.
    pub fn tell(&mut self, tone: Tone, text: impl Into<String>) {
        self.transcript.push(TranscriptEntry::Notice { tone, text: text.into() });
    }

    pub fn flash(&mut self, text: impl Into<String>) {
        self.flash = Some((text.into(), Instant::now() + FLASH));
    }

    /// The side that keys go to. A dialog that opened by itself does not take them from a pane.
    pub fn keyboard(&self) -> Side {
        if self.layers.has_keys() { Side::Chat } else { self.panes.focus() }
    }

    /// Whether a turn runs, or is about to.
    pub fn is_busy(&self) -> bool {
        self.transcript.turn().is_some() || self.transcript.waiting().next().is_some()
    }
}

#[derive(Clone)]
pub struct Screen(Arc<ScreenShared>);

struct ScreenShared {
    ctx: Context,
    state: Mutex<State>,
    changes: Arc<Changes>,
    /// Keeps what is asked of the agent in the order that the user asked it.
    action_lock: tokio::sync::Mutex<()>,
    /// How many calls of [`Screen::run_to_completion`] are under way.
    unfinished: watch::Sender<usize>,
}

/// Tells the loop that there is something to paint.
#[derive(Default)]
pub struct Changes {
    pub prompt: Notify,
    /// Streamed text, of which a burst should cost one frame.
    pub gradual: Notify,
}

impl Screen {
    pub fn new(ctx: &Context, state: State, changes: Arc<Changes>) -> Self {
        let state = Mutex::new(state);
        let action_lock = tokio::sync::Mutex::default();
        let unfinished = watch::Sender::new(0);
        Self(Arc::new(ScreenShared { ctx: ctx.clone(), state, changes, action_lock, unfinished }))
    }

    pub fn ctx(&self) -> &Context {
        &self.0.ctx
    }

    /// Changes the state and repaints. `change` must not use the screen itself.
    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.repaint();
        result
    }

    /// Like [`Self::with`], for changes that come in floods.
    pub fn stream(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.0.changes.gradual.notify_one();
    }

    pub fn repaint(&self) {
        self.0.changes.prompt.notify_one();
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    pub fn agent(&self) -> Arc<Agent> {
        self.lock().agent.clone()
    }

    pub fn tell(&self, tone: Tone, text: impl Into<String>) {
        self.with(|state| state.tell(tone, text));
    }

    pub fn request(&self, request: ScreenRequest) {
        self.with(|state| state.requests.push(request));
    }

    pub fn spawn(&self, flow: impl Future<Output = anyhow::Result<()>> + Send + 'static) {
        self.request(ScreenRequest::Run(flow.boxed()));
    }

    /// Runs `view` once, at the screen's width, on a thread where it may take its time.
    pub async fn lay_out(
        &self,
        keymap: Keymap,
        view: impl FnOnce(&Canvas) -> Lines + Send + 'static,
    ) -> anyhow::Result<Lines> {
        let mut kit = CanvasResources::of(&self.lock(), keymap);
        kit.highlighter = kit.highlighter.waiting();
        Ok(tokio::task::spawn_blocking(move || view(&kit.canvas(usize::MAX))).await?)
    }

    /// Lays `view` out, unless the user gives up first, and shows it in the pager.
    pub async fn page(
        &self,
        keymap: Keymap,
        title: &'static str,
        view: impl FnOnce(&Canvas) -> Lines + Send + 'static,
    ) -> anyhow::Result<()> {
        if let Some(lines) = self.wait("Laying it out", self.lay_out(keymap, view)).await {
            self.ask(Pager::new(title, lines?)).await;
        }
        Ok(())
    }

    /// Does something to the agent. That writes to its log, so it happens on another thread.
    pub async fn with_agent<T: Send + 'static>(
        &self,
        action: impl FnOnce(&Agent) -> T + Send + 'static,
    ) -> anyhow::Result<T> {
        let agent = self.agent();
        let _repaint = OnDrop(|| self.repaint());
        let _turn = self.0.action_lock.lock().await;
        Ok(tokio::task::spawn_blocking(move || action(&agent)).await?)
    }

    /// Whether something that the user asked of the agent has yet to reach it.
    pub fn has_pending_action(&self) -> bool {
        self.0.action_lock.try_lock().is_err()
    }

    /// Quits, unless a feature has a better idea.
    pub async fn quit(&self) {
        if self.ctx().serial(Quitting { screen: self.clone() }).await.is_none() {
            self.request(ScreenRequest::Quit);
        }
    }

    /// Sends `text` as the user's, unless a feature claims it. With no turn running, it starts one.
    pub async fn submit(&self, text: String, queue: Queue) -> anyhow::Result<()> {
        self.with(|state| state.scroll = 0);
        let submitted = Submitted { screen: self.clone(), text: text.clone() };
        let is_claimed = self.ctx().serial(submitted).await.is_some();
        if is_claimed {
            return Ok(());
        }
        self.with_agent(move |agent| {
            let queue = if agent.is_idle() { Queue::NextTurn } else { queue };
            agent.send(queue, Message::user(text));
        })
        .await
    }

    /// Waits for `work` under a heading, unless the user gives up first.
    pub async fn wait<T>(&self, heading: &str, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            value = work => Some(value),
            _ = self.ask(Waiting::new(heading)) => None,
        }
    }

    /// Like [`Self::wait`], for work that must not be left half done. Giving up only frees the keys.
    pub async fn run_to_completion<T>(&self, heading: &str, work: impl Future<Output = T>) -> T {
        self.0.unfinished.send_modify(|count| *count += 1);
        let _finished = OnDrop(|| self.0.unfinished.send_modify(|count| *count -= 1));
        let mut work = pin!(work);
        match self.wait(heading, &mut work).await {
            Some(value) => value,
            None => work.await,
        }
    }

    /// Returns once no call of [`Self::run_to_completion`] is under way.
    pub async fn all_completed(&self) {
        // The sender is ours, so it cannot have gone.
        let _ = self.0.unfinished.subscribe().wait_for(|count| *count == 0).await;
    }

    /// Opens `dialog`, and gives its answer unless the user closes it. Dropping this closes it.
    pub async fn ask<D: Dialog>(&self, dialog: D) -> Option<D::Answer> {
        let answer = self.with(|state| state.layers.open(dialog));
        self.answer(answer).await
    }

    /// Like [`Self::ask`], for a dialog that the user did not call up. It waits behind any other,
    /// and keys that were meant for the draft go there.
    pub async fn ask_unprompted<D: Dialog>(&self, dialog: D) -> Option<D::Answer> {
        let answer = self.with(|state| state.layers.ask_unprompted(dialog));
        self.ctx().emit(&Attention::Wanted);
        let _release = OnDrop(|| self.ctx().emit(&Attention::Released));
        self.answer(answer).await
    }

    /// Runs a conversation of several dialogs as a flow, on behalf of some other task.
    pub async fn run_dialogs<T: Send + 'static>(
        &self,
        dialogs: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (mut sender, result) = oneshot::channel();
        self.spawn(async move {
            tokio::select! {
                value = dialogs => {
                    // The task that asked may have gone, and then nobody needs the value.
                    let _ = sender.send(value);
                }
                () = sender.closed() => {}
            }
            Ok(())
        });
        result.await.ok()
    }

    async fn answer<T>(&self, answer: oneshot::Receiver<Option<T>>) -> Option<T> {
        // A layer whose receiver is gone is swept away by the next paint.
        let _repaint = OnDrop(|| self.repaint());
        answer.await.ok()?
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
