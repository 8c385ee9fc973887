//! When the user goes on in another session, what still runs goes along.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use super::Agent;
use crate::kernel::{Emit, Event};
use crate::support::task::{self, Task};

/// The user goes on with `to`, and `from` is about to close. Listeners may write to either log.
#[derive(Serialize)]
pub struct HandOver {
    pub from: Arc<Agent>,
    pub to: Arc<Agent>,
}

impl Event for HandOver {
    const NAME: &str = "agent/hand-over";
}

impl Emit for HandOver {}

/// Work that ends with its agent, unless it has been handed to another by then.
pub struct AgentWork {
    owner: Mutex<Arc<Agent>>,
    task: Mutex<Option<Task<()>>>,
}

impl AgentWork {
    pub fn new(owner: &Arc<Agent>) -> Arc<Self> {
        let this = Arc::new(Self { owner: Mutex::new(owner.clone()), task: Mutex::default() });
        this.hand_to(owner);
        this
    }

    pub fn start(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        let this = self.clone();
        *self.task.lock() = Some(task::spawn(async move {
            work.await;
            // While the work runs, its agent must be able to find it.
            drop(this);
        }));
    }

    pub fn owner(&self) -> Arc<Agent> {
        self.owner.lock().clone()
    }

    pub fn hand_to(self: &Arc<Self>, heir: &Arc<Agent>) {
        *self.owner.lock() = heir.clone();
        let this = Arc::downgrade(self);
        let closing = Arc::downgrade(heir);
        heir.ctx().defer(async move {
            let this = this.upgrade().filter(|this| Arc::downgrade(&this.owner()).ptr_eq(&closing));
            let running = this.and_then(|this| this.task.lock().take());
            if let Some(running) = running {
                running.abort();
                // Only the wait matters: once it is over, all that the work held is dropped.
                let _ = running.await;
            }
        });
    }
}
