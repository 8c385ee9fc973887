//! The stack of things to undo when a plugin unloads.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use crate::support::task;

/// A future that has not been polled yet. `Drop` cannot await, so disposers are these.
pub type Disposer = BoxFuture<'static, ()>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EffectId(u64);

#[derive(Default)]
pub struct Effects(Mutex<Stack>);

#[derive(Default)]
struct Stack {
    disposers: BTreeMap<EffectId, Disposer>,
    pushed: u64,
    closed: bool,
}

impl Effects {
    /// A registration that arrives after unloading began is undone straight away.
    pub fn push(&self, disposer: Disposer) -> EffectId {
        let mut stack = self.0.lock();
        stack.pushed += 1;
        let id = EffectId(stack.pushed);
        if stack.closed {
            task::spawn(disposer);
        } else {
            stack.disposers.insert(id, disposer);
        }
        id
    }

    /// Drops the disposer of something that has already ended by itself.
    pub fn forget(&self, id: EffectId) {
        let forgotten = self.0.lock().disposers.remove(&id);
        // The disposer may own anything, so it is dropped only after the lock is released.
        drop(forgotten);
    }

    /// Runs every disposer, newest first, each to its end. One that panics stops no other.
    pub async fn unwind(&self) {
        while let Some(disposer) = self.pop() {
            if AssertUnwindSafe(disposer).catch_unwind().await.is_err() {
                tracing::error!("a plugin panicked as it unloaded; please report this");
            }
        }
    }

    #[cfg(test)]
    pub fn count(&self) -> usize {
        self.0.lock().disposers.len()
    }

    fn pop(&self) -> Option<Disposer> {
        let mut stack = self.0.lock();
        stack.closed = true;
        stack.disposers.pop_last().map(|(_, disposer)| disposer)
    }
}
