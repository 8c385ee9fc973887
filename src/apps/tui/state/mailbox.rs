//! Changes that wait for the screen's owner, and the signals that wake it.

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::contents::State;

/// This many gradual changes wake the owner even while it cannot paint, so that they do not pile up.
const MOST_WAITING: usize = 1024;

pub type Change = Box<dyn FnOnce(&mut State) + Send>;

#[derive(Default)]
pub struct Mailbox {
    changes: Mutex<Vec<Change>>,
    /// There is something to paint at once.
    pub prompt: Notify,
    /// There is streamed text, of which a burst should cost one frame.
    pub gradual: Notify,
}

impl Mailbox {
    pub fn repaint(&self) {
        self.prompt.notify_one();
    }

    pub fn post(&self, change: Change) {
        self.changes.lock().push(change);
        self.prompt.notify_one();
    }

    pub fn post_gradual(&self, change: Change) {
        let mut changes = self.changes.lock();
        changes.push(change);
        let signal = if changes.len() < MOST_WAITING { &self.gradual } else { &self.prompt };
        signal.notify_one();
    }

    /// Applies the changes in the order sent.
    pub fn deliver(&self, state: &mut State) {
        let changes = std::mem::take(&mut *self.changes.lock());
        for change in changes {
            change(state);
        }
    }
}
