//! A plugin's handle on the kernel.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::effect::{EffectId, Effects};
use super::event::Listeners;
use super::fiber::Fiber;
use super::scope::Scope;
use super::service::{Realm, Services};
use crate::support::task;

#[derive(Default)]
pub(super) struct Kernel {
    /// Goes up whenever a registry changes.
    pub edition: AtomicU64,
    pub services: Services,
    pub listeners: Listeners,
    /// In mount order.
    pub fibers: Mutex<Vec<Arc<Fiber>>>,
    serial: AtomicU64,
}

impl Kernel {
    pub fn next_id(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }
}

/// Where a registration is visible (its scope) and when it is undone (its effects).
#[derive(Clone, Default)]
pub struct Context {
    pub(super) kernel: Arc<Kernel>,
    pub(super) scope: Scope,
    pub(super) effects: Arc<Effects>,
    pub(super) realms: Arc<BTreeMap<String, Realm>>,
    pub(super) fiber: Weak<Fiber>,
    /// Whether what it adds to a registry hides an entry of that name in the same scope.
    pub(super) overrides: bool,
    /// The entry that unwinds a child scope when its parent does.
    link: Option<(Weak<Effects>, EffectId)>,
}

impl Context {
    /// A new, empty kernel.
    pub fn root() -> Self {
        Self::default()
    }

    /// A scope below this one. It ends with this context, or earlier by [`Self::close`].
    pub fn child(&self) -> Self {
        Self { scope: self.scope.child(), ..self.part() }
    }

    /// The same scope, with effects that [`Self::close`] can undo before the rest.
    pub fn part(&self) -> Self {
        let effects = Arc::new(Effects::default());
        let id = self.effects.push(Box::pin({
            let effects = effects.clone();
            async move { effects.unwind().await }
        }));
        let link = Some((Arc::downgrade(&self.effects), id));
        Self { effects, link, ..self.clone() }
    }

    /// A [`Self::part`] in the scope of `other`. What it adds to a registry hides an entry of the
    /// same name that the scope's own rows have added.
    pub fn part_over(&self, other: &Self) -> Self {
        Self { scope: other.scope.clone(), overrides: true, ..self.part() }
    }

    /// Whether `other` has this scope or one below it.
    pub fn encloses(&self, other: &Self) -> bool {
        other.scope.depth_in(&self.scope).is_some()
    }

    /// The context of one loading of `fiber`.
    pub(super) fn for_fiber(&self, fiber: &Arc<Fiber>) -> Self {
        Self { effects: Arc::default(), fiber: Arc::downgrade(fiber), link: None, ..self.clone() }
    }

    /// Undoes everything registered through this context, newest first.
    pub async fn close(&self) {
        self.effects.unwind().await;
        if let Some((parent, id)) = &self.link
            && let Some(parent) = parent.upgrade()
        {
            parent.forget(*id);
        }
    }

    /// Awaits `disposer` when the plugin unloads.
    pub fn defer(&self, disposer: impl Future<Output = ()> + Send + 'static) {
        self.effects.push(Box::pin(disposer));
    }

    /// Runs `task` until it ends or the plugin unloads.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_boxed(Box::pin(task));
    }

    fn spawn_boxed(&self, task: futures::future::BoxFuture<'static, ()>) {
        let (id_sender, id_receiver) = oneshot::channel();
        let effects = Arc::downgrade(&self.effects);
        let task = task::spawn(async move {
            task.await;
            // A finished task removes its own disposer. Otherwise a long-lived row would keep one
            // for each task that it ever ran.
            if let (Ok(id), Some(effects)) = (id_receiver.await, effects.upgrade()) {
                effects.forget(id);
            }
        });
        let id = self.effects.push(Box::pin(async move {
            task.abort();
            // Only the wait matters: once it is over, the task's captures are dropped.
            let _ = task.await;
        }));
        let _ = id_sender.send(id);
    }

    /// The id of the row that this context belongs to.
    pub fn row_id(&self) -> String {
        match self.fiber.upgrade() {
            Some(fiber) => fiber.row().id.clone(),
            None => "dsh".to_owned(),
        }
    }
}
