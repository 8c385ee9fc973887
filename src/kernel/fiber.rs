//! One mounted row, and its life from pending to disposed.

use std::any::Any;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock, Weak};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;

use super::context::Context;
use super::effect::EffectId;
use super::plugin::ConfigError;
use super::service::Realm;
use super::tree::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FiberState {
    /// An injected service is missing.
    Pending,
    Loading,
    Active,
    Failed,
    Unloading,
    Disposed,
}

impl fmt::Display for FiberState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pending => "pending",
            Self::Loading => "loading",
            Self::Active => "active",
            Self::Failed => "failed",
            Self::Unloading => "unloading",
            Self::Disposed => "disposed",
        })
    }
}

type Follower = Box<dyn Fn(&Value) -> Result<(), ConfigError> + Send>;

pub(super) struct Fiber {
    /// The context it was mounted in, with the row's isolation applied.
    pub parent: Context,
    /// The entry that disposes of it when the parent ends.
    link: OnceLock<EffectId>,
    /// Held through a whole load or unload, so that the two never interleave.
    transition: tokio::sync::Mutex<()>,
    inner: Mutex<Inner>,
}

struct Inner {
    row: Arc<Row>,
    state: FiberState,
    failure: Option<String>,
    /// Why it runs an earlier version of its row than the one that was asked for.
    outdated: Option<String>,
    /// The version that was asked for, if the plugin refused it. A restart asks again.
    refused: Option<Row>,
    /// What it turned out to inject, besides what its row says.
    required: Vec<String>,
    providers: Vec<Weak<Fiber>>,
    loaded: Option<Context>,
    follower: Option<Follower>,
}

impl Fiber {
    /// Adds a pending fiber. [`Context::settle`] loads it when it can.
    pub fn mount(ctx: &Context, row: Row) -> Arc<Self> {
        let mut parent = ctx.clone();
        for (service, label) in &row.isolate {
            let realm = Realm { scope: ctx.scope.clone(), label: label.clone() };
            Arc::make_mut(&mut parent.realms).insert(service.clone(), realm);
        }
        let fiber = Arc::new(Self {
            parent,
            link: OnceLock::new(),
            transition: tokio::sync::Mutex::default(),
            inner: Mutex::new(Inner {
                row: Arc::new(row),
                state: FiberState::Pending,
                failure: None,
                outdated: None,
                refused: None,
                required: Vec::new(),
                providers: Vec::new(),
                loaded: None,
                follower: None,
            }),
        });
        ctx.kernel.fibers.lock().push(fiber.clone());
        fiber.link.get_or_init(|| ctx.effects.push(Box::pin(fiber.clone().dispose())));
        fiber
    }

    pub fn row(&self) -> Arc<Row> {
        self.inner.lock().row.clone()
    }

    pub fn state(&self) -> FiberState {
        self.inner.lock().state
    }

    pub fn failure(&self) -> Option<String> {
        self.inner.lock().failure.clone()
    }

    pub fn outdated(&self) -> Option<String> {
        self.inner.lock().outdated.clone()
    }

    pub fn set_outdated(&self, reason: Option<String>) {
        let mut inner = self.inner.lock();
        inner.outdated = reason;
        inner.refused = None;
    }

    /// Whether `row` has a config that the running plugin can tell will not load.
    pub async fn refuses(&self, row: &Row) -> bool {
        let loaded = self.inner.lock().loaded.clone();
        let Some(ctx) = loaded else { return false };
        if !self.row().differs_only_in_config(row) {
            return false;
        }
        let Err(error) = row.plugin.validate(&ctx, &row.config).await else {
            return false;
        };
        let mut inner = self.inner.lock();
        inner.outdated = Some(format!("row `{}` keeps its earlier version: {error:#}", row.id));
        inner.refused = Some(row.clone());
        true
    }

    /// The injected services that nobody provides at present.
    pub fn missing(&self) -> Vec<String> {
        self.injects().into_iter().filter(|name| !self.parent.has(name)).collect()
    }

    fn injects(&self) -> Vec<String> {
        let inner = self.inner.lock();
        [inner.row.injects(), inner.required.clone()].concat()
    }

    fn providers(&self) -> Option<Vec<Weak<Self>>> {
        let provider_of = |name: &String| Some(self.parent.lookup(name)?.provider.clone());
        self.injects().iter().map(provider_of).collect()
    }

    /// Waits for the load or unload that is under way.
    pub async fn wait_until_settled(&self) {
        let _transition = self.transition.lock().await;
    }

    pub fn follow_config(&self, follower: Follower) {
        self.inner.lock().follower = Some(follower);
    }

    /// Takes `row` in place if at most its config changed and the plugin follows that.
    pub fn absorb(&self, row: &Row) -> bool {
        let mut inner = self.inner.lock();
        if *inner.row == *row {
            return true;
        }
        let absorbed = inner.row.differs_only_in_config(row)
            && inner.follower.as_ref().is_some_and(|follow| follow(&row.config).is_ok());
        if absorbed {
            inner.row = Arc::new(row.clone());
        }
        absorbed
    }

    /// Loads it if it is pending and can be. Says whether it tried.
    async fn try_load(self: &Arc<Self>) -> bool {
        if self.state() != FiberState::Pending {
            return false;
        }
        let _transition = self.transition.lock().await;
        let Some(ctx) = self.begin_loading() else { return false };
        let row = self.row();
        let applying = AssertUnwindSafe(row.plugin.apply(&ctx, &row.config));
        let failure = match applying.catch_unwind().await {
            Ok(Ok(())) => {
                self.inner.lock().state = FiberState::Active;
                tracing::debug!(row = row.id, "loaded");
                return true;
            }
            Ok(Err(error)) if error.is::<Unmet>() => {
                self.unwind(FiberState::Pending).await;
                self.inner.lock().providers.clear();
                return true;
            }
            Ok(Err(error)) => format!("{error:#}"),
            Err(panic) => format!("it panicked: {}", panic_text(&*panic)),
        };
        self.unwind(FiberState::Failed).await;
        self.inner.lock().failure = Some(failure);
        true
    }

    fn begin_loading(self: &Arc<Self>) -> Option<Context> {
        // Under the list's lock, a provider that starts to unload either is seen as gone here or
        // finds this fiber among its dependents.
        let _fibers = self.parent.kernel.fibers.lock();
        if self.state() != FiberState::Pending {
            return None;
        }
        let providers = self.providers()?;
        let ctx = self.parent.for_fiber(self);
        let mut inner = self.inner.lock();
        inner.state = FiberState::Loading;
        inner.providers = providers;
        inner.loaded = Some(ctx.clone());
        Some(ctx)
    }

    /// Takes it back to pending. Dependents go first, so their disposers can still use it.
    fn unload(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let _transition = self.transition.lock().await;
            if matches!(self.state(), FiberState::Active | FiberState::Failed) {
                self.unload_to(FiberState::Pending).await;
            }
        })
    }

    pub async fn dispose(self: Arc<Self>) {
        let _transition = self.transition.lock().await;
        self.unload_to(FiberState::Disposed).await;
        self.parent.kernel.fibers.lock().retain(|fiber| !Arc::ptr_eq(fiber, &self));
        if let Some(link) = self.link.get() {
            self.parent.effects.forget(*link);
        }
    }

    async fn unload_to(self: &Arc<Self>, end: FiberState) {
        self.inner.lock().state = FiberState::Unloading;
        let dependents: Vec<_> = {
            let fibers = self.parent.kernel.fibers.lock();
            fibers.iter().filter(|fiber| fiber.depends_on(self)).cloned().collect()
        };
        for dependent in dependents.into_iter().rev() {
            dependent.unload().await;
        }
        self.unwind(end).await;
        let mut inner = self.inner.lock();
        inner.providers.clear();
        inner.failure = None;
    }

    async fn unwind(&self, end: FiberState) {
        let loaded = self.inner.lock().loaded.take();
        if let Some(ctx) = loaded {
            ctx.close().await;
        }
        let mut inner = self.inner.lock();
        inner.follower = None;
        inner.state = end;
    }

    fn depends_on(&self, provider: &Arc<Self>) -> bool {
        self.inner.lock().providers.iter().any(|used| used.as_ptr() == Arc::as_ptr(provider))
    }
}

/// Returned from `apply`, it puts the fiber back to pending and is no failure.
#[derive(Debug, thiserror::Error)]
#[error("a service is missing")]
pub struct Unmet;

impl Context {
    /// Unloads and loads each row with this id that is seen from here, and what injects it.
    pub async fn restart(&self, id: &str) {
        for fiber in self.visible_fibers().into_iter().filter(|fiber| fiber.row().id == id) {
            let refused = fiber.inner.lock().refused.take();
            if let Some(row) = refused
                && !fiber.refuses(&row).await
            {
                fiber.set_outdated(None);
                fiber.inner.lock().row = Arc::new(row);
            }
            fiber.unload().await;
        }
        self.settle().await;
    }

    /// The ids of the rows that provide these services, and of all that those inject in turn.
    pub fn rows_behind(&self, services: &[&str]) -> Vec<String> {
        let provider = |name: &&str| Some(self.lookup(name)?.provider.clone());
        let mut to_visit: Vec<_> = services.iter().filter_map(provider).collect();
        let mut ids = Vec::new();
        while let Some(next) = to_visit.pop() {
            let Some(fiber) = next.upgrade() else { continue };
            if !ids.contains(&fiber.row().id) {
                ids.push(fiber.row().id.clone());
                to_visit.extend(fiber.inner.lock().providers.clone());
            }
        }
        ids
    }

    /// Injects services that a plugin learns of only while it loads. Pass an `Err` on: `apply` is
    /// called again when they all exist.
    pub fn require(&self, services: &[String]) -> Result<(), Unmet> {
        let fiber = self.fiber.upgrade().ok_or(Unmet)?;
        let _fibers = self.kernel.fibers.lock();
        fiber.inner.lock().required = services.to_vec();
        let providers = fiber.providers().ok_or(Unmet)?;
        fiber.inner.lock().providers = providers;
        Ok(())
    }

    /// Why this context's row, or its newest version, did not load.
    pub fn failure(&self) -> Option<String> {
        let fiber = self.fiber.upgrade()?;
        fiber.failure().or_else(|| fiber.outdated())
    }

    /// Loads pending fibers until none is left whose services all exist.
    pub(super) async fn settle(&self) {
        loop {
            let fibers = self.kernel.fibers.lock().clone();
            let (last, first): (Vec<_>, Vec<_>) =
                fibers.into_iter().partition(|fiber| fiber.row().plugin.loads_last);
            let mut progressed = false;
            for fiber in first {
                progressed |= fiber.try_load().await;
            }
            for fiber in last {
                progressed = progressed || fiber.try_load().await;
            }
            if !progressed {
                return;
            }
        }
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    if let Some(text) = panic.downcast_ref::<String>() {
        return text;
    }
    panic.downcast_ref::<&str>().copied().unwrap_or("no message")
}
