//! A list of rows kept mounted in one context.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::context::Context;
use super::fiber::{Fiber, State};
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

    pub(super) fn injects(&self) -> Vec<String> {
        let own = (self.plugin.inject)().into_iter().map(str::to_owned);
        own.chain(self.inject.iter().cloned()).collect()
    }
}

pub struct Tree {
    ctx: Context,
    fibers: tokio::sync::Mutex<Vec<Arc<Fiber>>>,
}

impl Tree {
    pub fn new(ctx: &Context) -> Self {
        Self { ctx: ctx.clone(), fibers: tokio::sync::Mutex::default() }
    }

    /// Makes the mounted rows equal `rows`, and returns once all that can load has.
    /// Unchanged rows keep running; failed ones get another try.
    pub async fn sync(&self, rows: &[Row]) {
        let mut fibers = self.fibers.lock().await;
        for index in (0..fibers.len()).rev() {
            let fiber = &fibers[index];
            let wanted = rows.iter().find(|row| row.id == fiber.row().id);
            if fiber.state() == State::Failed || !wanted.is_some_and(|row| fiber.absorb(row)) {
                fibers.remove(index).dispose().await;
            }
        }
        for row in rows {
            if !fibers.iter().any(|fiber| fiber.row().id == row.id) {
                fibers.push(Fiber::mount(&self.ctx, row.clone()));
            }
        }
        loop {
            self.ctx.settle().await;
            // Another tree's `sync` may have picked one of ours up.
            let Some(fiber) = fibers.iter().find(|it| it.state() == State::Loading) else { return };
            fiber.rested().await;
        }
    }
}

impl Context {
    /// The rows nested under this plugin's own.
    pub fn child_rows(&self) -> Vec<Row> {
        self.fiber.upgrade().map(|fiber| fiber.row().children.clone()).unwrap_or_default()
    }
}
