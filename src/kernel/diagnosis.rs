//! Says why a row is not active, in terms of the rows to blame.

use std::sync::Arc;

use super::context::Context;
use super::fiber::{Fiber, State};
use super::plugin::Definition;

pub struct RowStatus {
    pub id: String,
    pub plugin: Definition,
    pub state: State,
    /// For a failed or pending row: a sentence that names it and follows the chain to the cause.
    pub problem: Option<String>,
}

impl Context {
    /// Every row mounted in this scope or above it, in mount order.
    pub fn rows(&self) -> Vec<RowStatus> {
        let fibers = self.visible_fibers();
        let status = |fiber: &Arc<Fiber>| {
            let (row, state) = (fiber.row(), fiber.state());
            let stuck = matches!(state, State::Pending | State::Failed);
            let problem = stuck.then(|| explain(fiber, &fibers, &mut Vec::new()));
            RowStatus { id: row.id.clone(), plugin: row.plugin, state, problem }
        };
        fibers.iter().map(status).collect()
    }

    /// Why [`Self::get`] finds no `service`.
    pub fn why_missing(&self, service: &str) -> String {
        let fibers = self.visible_fibers();
        match would_provide(service, self, &fibers) {
            Some(fiber) => explain(fiber, &fibers, &mut Vec::new()),
            None => format!("no enabled row provides `{service}`; see `dsh --dump-config`"),
        }
    }

    fn visible_fibers(&self) -> Vec<Arc<Fiber>> {
        let visible = |fiber: &&Arc<Fiber>| self.scope.depth_in(&fiber.parent.scope).is_some();
        self.kernel.fibers.lock().iter().filter(visible).cloned().collect()
    }
}

fn would_provide<'a>(
    service: &str,
    asker: &Context,
    fibers: &'a [Arc<Fiber>],
) -> Option<&'a Arc<Fiber>> {
    fibers.iter().find(|fiber| {
        fiber.row().plugin.provides.contains(&service)
            && fiber.parent.realms.get(service) == asker.realms.get(service)
    })
}

fn explain(fiber: &Fiber, fibers: &[Arc<Fiber>], trail: &mut Vec<String>) -> String {
    let id = fiber.row().id.clone();
    if let Some(start) = trail.iter().position(|seen| *seen == id) {
        return format!("these rows form a cycle: {} -> {id}", trail[start..].join(" -> "));
    }
    if let Some(failure) = fiber.failure() {
        return format!("row `{id}` failed: {failure}");
    }
    let Some(service) = fiber.missing().into_iter().next() else {
        return format!("row `{id}` is still loading");
    };
    trail.push(id.clone());
    match would_provide(&service, &fiber.parent, fibers) {
        Some(next) => format!("row `{id}` waits for `{service}`; {}", explain(next, fibers, trail)),
        None => format!("row `{id}` waits for `{service}`, which no enabled row provides"),
    }
}
