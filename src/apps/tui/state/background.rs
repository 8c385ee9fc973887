//! A value that a view needs, and that is too slow to work out in a frame.

use tokio::sync::oneshot;
use tokio::sync::oneshot::error::TryRecvError;

use super::screen::Screen;
use super::sender::ScreenSender;
use crate::support::task;

/// A value, or the reason that there is none, and what it was made for.
type KeyedResult<K, T> = (K, Result<T, String>);

/// One piece of work runs at a time, so a burst of keys or resizes costs two at most.
pub struct Background<K, T> {
    screen: ScreenSender,
    latest: Option<KeyedResult<K, T>>,
    running: Option<(K, oneshot::Receiver<Result<T, String>>)>,
}

impl<K: PartialEq, T: Send + 'static> Background<K, T> {
    pub fn new(screen: &Screen) -> Self {
        Self { screen: screen.sender(), latest: None, running: None }
    }

    /// The last to be finished, which may be for an older key.
    pub fn latest(&self) -> Option<&KeyedResult<K, T>> {
        self.latest.as_ref()
    }

    /// Call it for every frame. `work` is run if `key` needs it, and its end repaints the screen.
    pub fn want(&mut self, key: K, work: impl Future<Output = anyhow::Result<T>> + Send + 'static) {
        if let Some((key, mut result)) = self.running.take() {
            let value = match result.try_recv() {
                Ok(value) => value,
                Err(TryRecvError::Closed) => Err("it crashed; please report this".to_owned()),
                Err(TryRecvError::Empty) => {
                    self.running = Some((key, result));
                    return;
                }
            };
            // Freeing a large value takes time, so the old one is dropped on another thread.
            let old = self.latest.replace((key, value)).map(|(_, old)| old);
            task::spawn_blocking(move || drop(old));
        }
        if self.latest.as_ref().is_some_and(|(made_for, _)| *made_for == key) {
            return;
        }
        let (sender, result) = oneshot::channel();
        let screen = self.screen.clone();
        self.running = Some((key, result));
        task::spawn(async move {
            let value = work.await.map_err(|error| format!("{error:#}"));
            // The view may have closed meanwhile, and then nobody needs the value.
            let _ = sender.send(value);
            screen.repaint();
        });
    }
}
