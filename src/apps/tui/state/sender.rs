//! The handle through which every other task and thread reaches the screen. It never waits for it.

use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::oneshot;

use super::contents::{ScreenRequest, State};
use super::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::core::agent::Agent;

#[derive(Clone)]
pub struct ScreenSender(Screen);

impl Screen {
    pub fn sender(&self) -> ScreenSender {
        ScreenSender(self.clone())
    }
}

impl ScreenSender {
    /// The owner applies `change` before it next looks at the state, and repaints.
    pub fn post(&self, change: impl FnOnce(&mut State) + Send + 'static) {
        self.0.mailbox().post(Box::new(change));
    }

    /// Like [`Self::post`], for changes that come in floods.
    pub fn stream(&self, change: impl FnOnce(&mut State) + Send + 'static) {
        self.0.mailbox().post_gradual(Box::new(change));
    }

    pub fn repaint(&self) {
        self.0.repaint();
    }

    pub fn tell(&self, tone: Tone, text: impl Into<String>) {
        let text = text.into();
        self.post(move |state| state.tell(tone, text));
    }

    pub fn request(&self, request: ScreenRequest) {
        self.post(move |state| state.requests.push(request));
    }

    /// The agent that is on the screen.
    pub fn agent(&self) -> Arc<Agent> {
        self.0.agent()
    }

    pub fn is_pane_in_front(&self, id: &str) -> bool {
        self.0.is_pane_in_front(id)
    }

    /// Starts a flow on the owner's task.
    pub fn spawn<F>(&self, flow: impl FnOnce(Screen) -> F + Send + 'static)
    where
        F: Future<Output = anyhow::Result<()>> + Send,
    {
        let screen = self.0.clone();
        self.request(ScreenRequest::Run(async move { flow(screen).await }.boxed()));
    }

    /// Has the owner put one or more dialogs to the user. Dropping this closes them.
    pub async fn run_dialogs<T, F>(
        &self,
        dialogs: impl FnOnce(Screen) -> F + Send + 'static,
    ) -> Option<T>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send,
    {
        let (mut sender, result) = oneshot::channel();
        self.spawn(|screen| async move {
            tokio::select! {
                value = dialogs(screen) => {
                    // The task that asked may have gone, and then nobody needs the value.
                    let _ = sender.send(value);
                }
                () = sender.closed() => {}
            }
            Ok(())
        });
        result.await.ok()
    }
}
