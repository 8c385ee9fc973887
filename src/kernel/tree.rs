//! A list of rows kept mounted in one context.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::context::Context;
use super::fiber::{Fiber, FiberState};
use super::plugin::Definition;

#[derive(Clone, PartialEq)]
pub struct Row {
    /// Unique within its list.
    pub id: String,
    pub plugin: Definition,
    pub config: Value,
    /// Services to wait for besides the plugin's own.
    pub inject: Vec<String>,
    /// Service name to the label of the private instance that this row sees and provides.
    pub isolate: BTreeMap<String, String>,
    /// Rows that the plugin mounts itself, where and when it likes.
    pub children: Vec<Row>,
}

impl Row {
    pub fn new(id: impl Into<String>, plugin: Definition) -> Self {
        Self {
            id: id.into(),
            plugin,
            config: Value::Null,
            inject: Vec::new(),
            isolate: BTreeMap::new(),
            children: Vec::new(),
        }
    }

    pub(super) fn differs_only_in_config(&self, other: &Self) -> bool {
        Self { config: other.config.clone(), ..self.clone() } == *other
    }

    pub(super) fn injects(&self) -> Vec<String> {
        let own = (self.plugin.inject)().into_iter().map(str::to_owned);
        own.chain(self.inject.iter().cloned()).collect()
    }
}

pub struct Tree {
    ctx: Context,
    vital: &'static [&'static str],
    fibers: tokio::sync::Mutex<Vec<Arc<Fiber>>>,
}

impl Tree {
    pub fn new(ctx: &Context) -> Self {
        Self { ctx: ctx.clone(), vital: &[], fibers: tokio::sync::Mutex::default() }
    }

    /// [`Self::sync`] will unload no row that these services stand on.
    pub fn with_vital_services(self, vital: &'static [&'static str]) -> Self {
        Self { vital, ..self }
    }

    /// Makes the mounted rows equal `rows`, and returns once all that can load has.
    ///
    /// Unchanged rows keep running, and failed ones get another try. A row that worked comes back
    /// as it was if its new version fails.
    pub async fn sync(&self, rows: &[Row]) {
        let mut fibers = self.fibers.lock().await;
        let active = fibers.iter().filter(|fiber| fiber.state() == FiberState::Active);
        let working: Vec<_> = active.map(|fiber| fiber.row()).collect();
        self.retire(&mut fibers, rows).await;
        for row in rows {
            if !fibers.iter().any(|fiber| fiber.row().id == row.id) {
                fibers.push(Fiber::mount(&self.ctx, row.clone()));
            }
        }
        self.settle(&fibers).await;
        if self.fall_back(&mut fibers, &working).await {
            self.settle(&fibers).await;
        }
    }

    /// Disposes of the fibers that cannot become one of `rows` in place.
    async fn retire(&self, fibers: &mut Vec<Arc<Fiber>>, rows: &[Row]) {
        let vital = self.ctx.rows_behind(self.vital);
        for index in (0..fibers.len()).rev() {
            let fiber = &fibers[index];
            let id = fiber.row().id.clone();
            let wanted = rows.iter().find(|row| row.id == id);
            let has_failed = fiber.state() == FiberState::Failed;
            let updated_in_place = !has_failed && wanted.is_some_and(|row| fiber.absorb(row));
            if updated_in_place {
                fiber.set_outdated(None);
            } else if vital.contains(&id) {
                let reason = format!("dsh stands on row `{id}`, so it changes at the next start");
                fiber.set_outdated(Some(reason));
            } else if let Some(row) = wanted
                && fiber.refuses(row).await
            {
                continue;
            } else {
                fibers.remove(index).dispose().await;
            }
        }
    }

    /// Puts each of `working` in place of a failed successor. Says whether there was any.
    async fn fall_back(&self, fibers: &mut [Arc<Fiber>], working: &[Arc<Row>]) -> bool {
        let mut restored_any = false;
        for fiber in fibers {
            let failed = fiber.row();
            if let Some(failure) = fiber.failure()
                && let Some(old) = working.iter().find(|row| row.id == failed.id && **row != failed)
            {
                fiber.clone().dispose().await;
                *fiber = Fiber::mount(&self.ctx, Row::clone(old));
                let id = &old.id;
                let kept = "the earlier version stays in use";
                fiber.set_outdated(Some(format!("row `{id}` failed: {failure} ({kept})")));
                restored_any = true;
            }
        }
        restored_any
    }

    async fn settle(&self, fibers: &[Arc<Fiber>]) {
        loop {
            self.ctx.settle().await;
            // Another tree's `sync` may still be loading one of this tree's fibers.
            let loading = fibers.iter().find(|fiber| fiber.state() == FiberState::Loading);
            let Some(fiber) = loading else {
                return;
            };
            fiber.wait_until_settled().await;
        }
    }
}

impl Context {
    /// The rows nested under this plugin's own.
    pub fn child_rows(&self) -> Vec<Row> {
        self.fiber.upgrade().map(|fiber| fiber.row().children.clone()).unwrap_or_default()
    }
}
