//! The handle through which the screen's own task changes what is on it.

use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use super::attention::Attention;
use super::contents::{ScreenRequest, State};
use super::mailbox::Mailbox;
use crate::apps::tui::input::KeyNames;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Dialog, Pager, PendingAnswer, Waiting};
use crate::core::agent::Agent;
use crate::kernel::Context;
use crate::support::on_drop::OnDrop;
use crate::support::task;

/// The task that runs the loop owns the state. It lends this handle to the flows that it polls.
/// Every other task and thread gets a [`ScreenSender`](super::sender::ScreenSender).
#[derive(Clone)]
pub struct Screen(Arc<ScreenShared>);

struct ScreenShared {
    ctx: Context,
    owner: Option<tokio::task::Id>,
    /// Only the owner takes this lock, so it never waits. The flows share the state through it.
    state: Mutex<State>,
    mailbox: Arc<Mailbox>,
    /// A copy of the state's own, which any thread may read.
    agent: Mutex<Arc<Agent>>,
    /// The id of the pane that was last painted, which any thread may read.
    front_pane: Mutex<Option<String>>,
    /// Keeps what is asked of the agent in the order that the user asked it.
    action_lock: tokio::sync::Mutex<()>,
    /// How many calls of [`Screen::run_to_completion`] are under way.
    unfinished: watch::Sender<usize>,
}

impl Screen {
    /// The task that calls this becomes the owner.
    pub fn new(ctx: &Context, state: State, mailbox: Arc<Mailbox>) -> Self {
        Self(Arc::new(ScreenShared {
            ctx: ctx.clone(),
            owner: tokio::task::try_id(),
            agent: Mutex::new(state.agent.clone()),
            front_pane: Mutex::default(),
            state: Mutex::new(state),
            mailbox,
            action_lock: tokio::sync::Mutex::default(),
            unfinished: watch::Sender::new(0),
        }))
    }

    pub fn ctx(&self) -> &Context {
        &self.0.ctx
    }

    pub fn mailbox(&self) -> &Mailbox {
        &self.0.mailbox
    }

    /// Changes the state and repaints. `change` must not use the screen itself.
    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.repaint();
        result
    }

    pub fn repaint(&self) {
        self.0.mailbox.repaint();
    }

    /// The state, with every change that was sent before now.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        debug_assert_eq!(tokio::task::try_id(), self.0.owner, "other tasks must use a sender");
        let mut state = self.0.state.lock();
        self.0.mailbox.deliver(&mut state);
        state
    }

    pub fn agent(&self) -> Arc<Agent> {
        self.0.agent.lock().clone()
    }

    /// Returns the agent that was there.
    pub(super) fn replace_agent(&self, agent: Arc<Agent>) -> Arc<Agent> {
        *self.0.agent.lock() = agent.clone();
        std::mem::replace(&mut self.lock().agent, agent)
    }

    pub fn publish_front_pane(&self, id: Option<&str>) {
        *self.0.front_pane.lock() = id.map(str::to_owned);
    }

    pub(super) fn is_pane_in_front(&self, id: &str) -> bool {
        self.0.front_pane.lock().as_deref() == Some(id)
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
        keys: Arc<KeyNames>,
        view: impl FnOnce(&Canvas) -> Lines + Send + 'static,
    ) -> anyhow::Result<Lines> {
        let mut kit = self.lock().canvas_resources(keys);
        kit.highlighter = kit.highlighter.waiting();
        Ok(task::spawn_blocking(move || view(&kit.canvas(usize::MAX))).await?)
    }

    /// Lays `view` out, unless the user gives up first, and shows it in the pager.
    pub async fn page(
        &self,
        keys: Arc<KeyNames>,
        title: &'static str,
        view: impl FnOnce(&Canvas) -> Lines + Send + 'static,
    ) -> anyhow::Result<()> {
        if let Some(lines) = self.wait("Laying it out", self.lay_out(keys, view)).await {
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
        Ok(task::spawn_blocking(move || action(&agent)).await?)
    }

    /// Whether something that the user asked of the agent has yet to reach it.
    pub fn has_pending_action(&self) -> bool {
        self.0.action_lock.try_lock().is_err()
    }

    /// Waits for `work` under a heading, unless the user gives up first.
    pub async fn wait<T>(&self, heading: &str, work: impl Future<Output = T>) -> Option<T> {
        // The heading opens first, so that it cannot cover a dialog which the work opens.
        let given_up = self.with(|state| state.layers.open(Waiting::new(heading)));
        tokio::select! {
            biased;
            value = work => Some(value),
            _ = self.answer(given_up) => None,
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
        self.answer(answer).await.map(task::unbox)
    }

    /// Like [`Self::ask`], for a dialog that the user did not call up. It waits behind any other,
    /// and keys that were meant for the draft go there.
    pub async fn ask_unprompted<D: Dialog>(&self, dialog: D) -> Option<D::Answer> {
        let answer = self.with(|state| state.layers.ask_unprompted(dialog));
        self.ctx().emit(&Attention::Wanted);
        let _release = OnDrop(|| self.ctx().emit(&Attention::Released));
        self.answer(answer).await.map(task::unbox)
    }

    async fn answer(&self, answer: PendingAnswer) -> Option<task::Boxed> {
        // A layer whose receiver is gone is swept away by the next paint.
        let _repaint = OnDrop(|| self.repaint());
        answer.await.ok()?
    }
}
