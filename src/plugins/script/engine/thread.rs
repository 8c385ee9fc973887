//! The event loop of one script.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rquickjs::{Context, Ctx, Function, Module, Object, Runtime};
use serde_json::Value;

use super::modules::Importer;
use super::state::{EngineShared, PendingCall};
use super::{EngineMessage, Owner, ReplySender, natives};
use crate::seams::scripts::{ScriptError, ScriptFault, Thrown};

/// Address space, of which only what is used costs memory. QuickJS may have a quarter.
pub const STACK_BYTES: usize = 16 << 20;
/// A plugin outlives a loop that had to be stopped, but not one that it enters at every event.
const MOST_TIMEOUTS: u32 = 3;
/// Stopping one job can leave others, which can start more.
const MOST_STOPPED_JOBS: u32 = 100;
/// How often open calls are looked at, to see whether anything can still answer them.
const SWEEP: Duration = Duration::from_secs(1);

pub fn serve(shared: Arc<EngineShared>, messages: Receiver<EngineMessage>) {
    let served = match start(&shared) {
        Ok(context) => context.with(|ctx| Loop::enter(ctx, &shared)?.run(&messages)),
        Err(error) => {
            Err(ScriptError::new(ScriptFault::Memory, format!("cannot start it: {error}")))
        }
    };
    let Err(fatal) = served else { return };
    let open = std::mem::take(&mut shared.state.lock().calls);
    let later = messages.iter().map_while(|message| match message {
        EngineMessage::Call { reply, .. } => Some(reply),
        EngineMessage::Settle { .. } => Some(None),
        EngineMessage::Close => None,
    });
    for reply in open.into_values().map(|call| call.reply).chain(later).flatten() {
        let _ = reply.send(Err(fatal.clone()));
    }
}

fn start(shared: &Arc<EngineShared>) -> rquickjs::Result<Context> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(shared.setup.limits.memory_bytes);
    runtime.set_max_stack_size(STACK_BYTES / 4);
    let importer = || Importer(shared.setup.modules.clone());
    runtime.set_loader(importer(), importer());
    let watched = shared.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || watched.must_stop())));
    runtime.set_host_promise_rejection_tracker(Some(natives::rejection_tracker(shared.clone())));
    Context::full(&runtime)
}

struct Loop<'a, 'js> {
    ctx: Ctx<'js>,
    shared: &'a Arc<EngineShared>,
    receive: Function<'js>,
    settle: Function<'js>,
    calls_made: u64,
    timeouts: u32,
    /// When the last stretch ended.
    wait_until_settled: Instant,
    swept: Instant,
}

impl<'a, 'js> Loop<'a, 'js> {
    fn enter(ctx: Ctx<'js>, shared: &'a Arc<EngineShared>) -> Result<Self, ScriptError> {
        let import = || {
            natives::install(&ctx, shared)?;
            let entry: Object = Module::import(&ctx, shared.setup.entry)?.finish()?;
            Ok((entry.get("receive")?, entry.get("settle")?))
        };
        let (receive, settle) = import().map_err(|error| shared.caught(&ctx, error))?;
        let (wait_until_settled, swept) = (Instant::now(), Instant::now());
        Ok(Self {
            ctx,
            shared,
            receive,
            settle,
            calls_made: 0,
            timeouts: 0,
            wait_until_settled,
            swept,
        })
    }

    /// `Err` if the script cannot go on.
    fn run(mut self, messages: &Receiver<EngineMessage>) -> Result<(), ScriptError> {
        while !self.shared.handle.closed.is_cancelled() {
            let message = match self.next_alarm() {
                Some(alarm) => messages.recv_timeout(alarm.duration_since(Instant::now())),
                None => messages.recv().map_err(RecvTimeoutError::from),
            };
            match message {
                Ok(EngineMessage::Call { owner, name, arguments, reply }) => {
                    self.call(owner, name, &arguments, reply)?;
                }
                Ok(EngineMessage::Settle { op, outcome }) => self.resume(op, outcome)?,
                Ok(EngineMessage::Close) | Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            let timer = self.shared.state.lock().timers.first().copied();
            if let Some((_, op)) = timer.filter(|(due, _)| *due <= Instant::now()) {
                self.resume(op, Ok(Value::Null))?;
            }
            self.sweep();
        }
        Ok(())
    }

    /// With no timer and no open call, the thread sleeps until it is sent something.
    fn next_alarm(&self) -> Option<Instant> {
        let state = self.shared.state.lock();
        let sweep = (!state.calls.is_empty()).then(|| self.swept + SWEEP);
        state.timers.first().map(|(due, _)| *due).into_iter().chain(sweep).min()
    }

    fn call(
        &mut self,
        owner: Owner,
        name: &str,
        arguments: &Value,
        reply: Option<ReplySender>,
    ) -> Result<(), ScriptError> {
        self.calls_made += 1;
        let id = self.calls_made;
        let mut state = self.shared.state.lock();
        if state.calls.is_empty() {
            self.swept = Instant::now();
        }
        state.calls.insert(id, PendingCall { owner, reply });
        drop(state);
        self.stretch(owner, |this| {
            let reply = natives::reply(&this.ctx, this.shared, id)?;
            this.receive.call((name, arguments.to_string(), reply))
        })
    }

    fn resume(&mut self, op: u32, outcome: Result<Value, Thrown>) -> Result<(), ScriptError> {
        let Some(owner) = self.shared.state.lock().stop_waiting(op) else { return Ok(()) };
        self.stretch(owner, |this| this.settle.call((op, natives::encode(outcome))))
    }

    fn stretch(
        &mut self,
        owner: Owner,
        begin: impl FnOnce(&Self) -> rquickjs::Result<()>,
    ) -> Result<(), ScriptError> {
        let shared = self.shared;
        let mut state = shared.state.lock();
        (state.owner, state.began, state.stopped) = (owner, Instant::now(), None);
        drop(state);
        let mut fault = begin(self).err().map(|error| shared.caught(&self.ctx, error));
        let mut stopped_jobs = 0;
        while stopped_jobs < MOST_STOPPED_JOBS
            && let Err(job) = self.ctx.drain_jobs()
        {
            let thrown = job.into_value(&self.ctx);
            fault = fault.or_else(|| thrown.ok().map(|thrown| shared.explain(&thrown)));
            stopped_jobs += 1;
        }
        let fault = fault.or_else(|| shared.state.lock().stopped.take());
        self.wait_until_settled = Instant::now();
        self.conclude(fault.as_ref());

        let Some(mut fault) = fault else { return Ok(()) };
        self.timeouts += u32::from(fault.kind == ScriptFault::Timeout);
        if self.timeouts < MOST_TIMEOUTS && stopped_jobs < MOST_STOPPED_JOBS {
            return Ok(());
        }
        fault.message = format!("it is stopped until it is reloaded: {}", fault.message);
        shared.port.trouble(fault.clone());
        Err(fault)
    }

    /// A promise that is garbage can never settle. Most are freed at once; this finds the cycles,
    /// and gives up on those that are kept but that nothing is going to touch.
    fn sweep(&mut self) {
        if self.swept.elapsed() >= SWEEP && !self.shared.state.lock().calls.is_empty() {
            if self.wait_until_settled >= self.swept {
                self.ctx.run_gc();
            }
            self.swept = Instant::now();
        }
        if self.wait_until_settled.elapsed() >= self.shared.setup.patience {
            let state = &mut *self.shared.state.lock();
            if state.ops.is_empty() {
                state.ended.extend(state.calls.keys().map(|id| (*id, None)));
            }
        }
        self.conclude(None);
    }

    /// Answers the calls that have ended. A `fault` ends those of the stretch's owner as well.
    fn conclude(&self, fault: Option<&ScriptError>) {
        let mut guard = self.shared.state.lock();
        let state = &mut *guard;
        let owned = state.calls.iter().filter(|(_, it)| fault.is_some() && it.owner == state.owner);
        state.ended.extend(owned.map(|(id, _)| (*id, None)));
        let (mut replies, mut troubles, mut blamed) = (Vec::new(), Vec::new(), false);
        for (id, result) in state.ended.drain(..) {
            let Some(PendingCall { reply, .. }) = state.calls.remove(&id) else { continue };
            blamed |= result.is_none();
            match (reply, result.unwrap_or_else(|| Err(fault.cloned().unwrap_or_else(stalled)))) {
                (Some(reply), result) => replies.push((reply, result)),
                (None, result) => troubles.extend(result.err()),
            }
        }
        troubles.extend(fault.filter(|_| !blamed).cloned());
        // While its call is open, a rejection may yet be handled.
        let is_open = |owner| state.calls.values().any(|call| call.owner == owner);
        troubles.extend(state.unhandled.extract_if(.., |it| !is_open(it.owner)).map(|it| it.error));
        drop(guard);
        for error in troubles.into_iter().filter(|error| error.kind != ScriptFault::Cancelled) {
            self.shared.port.trouble(error);
        }
        for (reply, result) in replies {
            let _ = reply.send(result);
        }
    }
}

fn stalled() -> ScriptError {
    ScriptError::new(ScriptFault::Stalled, "it waits for a promise that never settles")
}
