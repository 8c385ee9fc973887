//! Says why a row is not active, in terms of the rows to blame.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use super::context::Context;
use super::fiber::{Fiber, FiberState};
use super::plugin::Definition;

pub struct RowStatus {
    pub id: String,
    pub plugin: Definition,
    pub state: FiberState,
    /// For a failed or pending row: the cause at the end of the chain that it waits on. For an
    /// active one: why it is not its newest version.
    pub problem: Option<String>,
}

/// A service or a listener, and the row that registered it.
pub struct Registered {
    pub name: String,
    pub row: String,
}

impl Context {
    /// Every row mounted in this scope or above it, in mount order.
    pub fn rows(&self) -> Vec<RowStatus> {
        let fibers = self.visible_fibers();
        let status = |fiber: &Arc<Fiber>| {
            let row = fiber.row();
            let state = fiber.state();
            let problem = if is_stuck(fiber) {
                Some(WaitChain::from(fiber, &fibers).to_string())
            } else {
                fiber.outdated()
            };
            RowStatus { id: row.id.clone(), plugin: row.plugin, state, problem }
        };
        fibers.iter().map(status).collect()
    }

    /// What keeps rows of this very scope from loading: each cause once, with the rows it holds up.
    pub fn problems(&self) -> Vec<String> {
        let fibers = self.visible_fibers();
        let mut causes = IndexMap::<_, Vec<_>>::new();
        let own = || fibers.iter().filter(|fiber| fiber.parent.scope == self.scope);
        for fiber in own().filter(|fiber| is_stuck(fiber)) {
            let WaitChain { waiting, cause } = WaitChain::from(fiber, &fibers);
            causes.entry(cause).or_default().extend(waiting.into_iter().next());
        }
        let stuck =
            causes.into_iter().map(|(cause, waiting)| WaitChain { waiting, cause }.to_string());
        stuck.chain(own().filter_map(|fiber| fiber.outdated())).collect()
    }

    /// Why [`Self::get`] finds no `service`.
    pub fn why_missing(&self, service: &str) -> String {
        let fibers = self.visible_fibers();
        match would_provide(service, self, &fibers) {
            Some(fiber) => WaitChain::from(fiber, &fibers).to_string(),
            None => format!("no enabled row provides `{service}`; see `dsh --dump-config`"),
        }
    }

    pub(super) fn visible_fibers(&self) -> Vec<Arc<Fiber>> {
        let visible = |fiber: &&Arc<Fiber>| self.scope.depth_in(&fiber.parent.scope).is_some();
        self.kernel.fibers.lock().iter().filter(visible).cloned().collect()
    }
}

fn is_stuck(fiber: &Fiber) -> bool {
    matches!(fiber.state(), FiberState::Pending | FiberState::Failed)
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

/// The rows that a stuck one waits for in turn, and what is wrong at the end of that chain.
struct WaitChain {
    waiting: Vec<String>,
    cause: String,
}

impl WaitChain {
    fn from(start: &Arc<Fiber>, fibers: &[Arc<Fiber>]) -> Self {
        let mut fiber = start;
        let mut waiting = Vec::<String>::new();
        let cause = loop {
            let id = fiber.row().id.clone();
            if let Some(first) = waiting.iter().position(|seen| *seen == id) {
                let mut cycle = waiting.split_off(first);
                // Start at the least id, so that a cycle reads the same wherever it was entered.
                let least = (0..cycle.len()).min_by_key(|at| &cycle[*at]).unwrap_or(0);
                cycle.rotate_left(least);
                break format!("these rows form a cycle: {} -> {}", cycle.join(" -> "), cycle[0]);
            }
            if let Some(failure) = fiber.failure() {
                break format!("row `{id}` failed: {failure}");
            }
            let Some(service) = fiber.missing().into_iter().next() else {
                break format!("row `{id}` is still loading");
            };
            match would_provide(&service, &fiber.parent, fibers) {
                Some(next) => fiber = next,
                None => {
                    break format!(
                        "row `{id}` waits for `{service}`, which no enabled row provides"
                    );
                }
            }
            waiting.push(id);
        };
        Self { waiting, cause }
    }
}

impl fmt::Display for WaitChain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.waiting.as_slice() {
            [] => f.write_str(&self.cause),
            rows => write!(f, "{} (left pending: {})", self.cause, rows.join(", ")),
        }
    }
}
