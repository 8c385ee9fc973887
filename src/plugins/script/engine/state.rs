//! What a script's thread keeps track of: open calls, what it waits for, and when to stop it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use super::{EngineSetup, Handle, Owner, Port, ReplySender};
use crate::seams::scripts::{ScriptError, ScriptFault};

/// How long a call that nobody waits for any more may compute, to tidy up.
const GRACE: Duration = Duration::from_millis(250);

pub struct EngineShared {
    pub setup: EngineSetup,
    pub handle: Handle,
    pub port: Arc<dyn Port>,
    /// Never held while QuickJS runs or allocates, since its collector takes it too.
    pub state: Mutex<EngineState>,
}

pub struct EngineState {
    /// Of the stretch that runs.
    pub owner: Owner,
    pub began: Instant,
    /// Why that stretch was interrupted.
    pub stopped: Option<ScriptError>,
    pub calls: HashMap<u64, PendingCall>,
    /// The calls that this stretch ended. `None` if nothing is left that could answer.
    pub ended: Vec<(u64, Option<Result<Value, ScriptError>>)>,
    pub ops: HashMap<u32, Op>,
    pub timers: BTreeSet<(Instant, u32)>,
    /// Promises that were rejected with no handler, so far.
    pub unhandled: Vec<Unhandled>,
}

pub struct PendingCall {
    pub owner: Owner,
    pub reply: Option<ReplySender>,
}

/// Something that the script waits for: the port's answer, or a timer.
pub struct Op {
    pub owner: Owner,
    pub due: Option<Instant>,
}

pub struct Unhandled {
    pub promise: u64,
    pub owner: Owner,
    pub error: ScriptError,
}

impl EngineShared {
    pub fn new(setup: EngineSetup, handle: Handle, port: Arc<dyn Port>) -> Arc<Self> {
        let (owner, stopped, calls, ended, ops, timers, unhandled) = Default::default();
        let began = Instant::now();
        let state = EngineState { owner, began, stopped, calls, ended, ops, timers, unhandled };
        Arc::new(Self { setup, handle, port, state: Mutex::new(state) })
    }

    /// For time that the script does not spend computing, as when it waits for the user.
    pub fn off_the_clock<T>(&self, work: impl FnOnce() -> T) -> T {
        let busy = self.state.lock().began.elapsed();
        let result = work();
        let now = Instant::now();
        self.state.lock().began = now.checked_sub(busy).unwrap_or(now);
        result
    }

    /// QuickJS asks this every few thousand operations.
    pub fn must_stop(&self) -> bool {
        let (mut state, most) = (self.state.lock(), self.setup.limits.busy);
        let busy = state.began.elapsed();
        if self.handle.closed.is_cancelled() || busy > GRACE && state.is_abandoned() {
            state
                .stopped
                .get_or_insert(ScriptError::new(ScriptFault::Cancelled, "it was interrupted"));
        } else if busy > most {
            // QuickJS knows the place of the last call that was made, and not that of a jump.
            let advice = "is a loop endless, at or after this line?";
            let message = format!("it computed for {most:?} without a pause; {advice}");
            state.stopped.get_or_insert(ScriptError::new(ScriptFault::Timeout, message));
        }
        state.stopped.is_some()
    }
}

impl EngineState {
    pub fn wait_for(&mut self, op: u32, due: Option<Instant>) -> Owner {
        self.ops.insert(op, Op { owner: self.owner, due });
        self.timers.extend(due.map(|due| (due, op)));
        self.owner
    }

    pub fn stop_waiting(&mut self, op: u32) -> Option<Owner> {
        let Op { owner, due } = self.ops.remove(&op)?;
        due.inspect(|due| _ = self.timers.remove(&(*due, op)));
        Some(owner)
    }

    fn is_abandoned(&self) -> bool {
        let mut own = self.calls.values().filter(|call| call.owner == self.owner);
        own.any(|call| call.reply.as_ref().is_some_and(ReplySender::is_closed))
    }
}
