//! The few functions that JavaScript gets from Rust. `runtime/host.ts` builds the rest on them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rquickjs::runtime::RejectionTracker;
use rquickjs::{Ctx, Function, Object};
use serde_json::{Value, json};

use super::state::{EngineShared, Unhandled};
use super::{HostRequest, PendingAnswer, bytes, loading, node_modules, urls};
use crate::seams::scripts::{ScriptError, ScriptFault, Thrown};

/// What is kept outside the script's own memory needs a bound of its own.
const MOST_OPS: usize = 10_000;
const MOST_UNHANDLED: usize = 100;

pub fn install(ctx: &Ctx<'_>, shared: &Arc<EngineShared>) -> rquickjs::Result<()> {
    let natives = Object::new(ctx.clone())?;
    let this = shared.clone();
    let now = move |name: String, arguments: String| encode(this.now(&name, &arguments));
    natives.set("now", Function::new(ctx.clone(), now))?;
    let this = shared.clone();
    let wait = move |name: String, arguments: String| {
        this.off_the_clock(|| encode(this.now(&name, &arguments)))
    };
    natives.set("wait", Function::new(ctx.clone(), wait))?;
    let this = shared.clone();
    let later = move |op: u32, name: String, arguments: String| {
        encode(this.later(op, name, &arguments).map(Value::from))
    };
    natives.set("later", Function::new(ctx.clone(), later))?;
    let this = shared.clone();
    let sleep = move |op: u32, millis: u32| {
        let due = Instant::now() + Duration::from_millis(millis.into());
        encode(this.admit().map(|()| this.state.lock().wait_for(op, Some(due)).into()))
    };
    natives.set("sleep", Function::new(ctx.clone(), sleep))?;
    let this = shared.clone();
    let forget = move |op: u32| _ = this.state.lock().stop_waiting(op);
    natives.set("forget", Function::new(ctx.clone(), forget))?;
    bytes::install(ctx, &natives)?;
    loading::install(ctx, &natives, shared)?;
    ctx.globals().set("dshNatives", natives)
}

impl EngineShared {
    fn now(&self, name: &str, arguments: &str) -> Result<Value, Thrown> {
        let (owner, arguments) = (self.state.lock().owner, serde_json::from_str(arguments)?);
        match name {
            "url" => Ok(urls::answer(serde_json::from_value(arguments)?)),
            "resolve" => {
                let (base, name): (String, String) = serde_json::from_value(arguments)?;
                let found = self.setup.modules.resolve_required(&base, &name);
                found.map(Value::from).map_err(|why| {
                    let message = format!("Cannot find module '{name}': {why}");
                    Thrown::new("Error", message).with("code", "MODULE_NOT_FOUND")
                })
            }
            "nodeModule" => Ok(node_modules::described(arguments.as_str().unwrap_or_default())),
            "nodeModules" => Ok(node_modules::all()),
            _ => self.port.clone().now(owner, name, arguments),
        }
    }

    fn later(&self, op: u32, name: String, arguments: &str) -> Result<(), Thrown> {
        self.admit()?;
        let arguments = serde_json::from_str(arguments)?;
        let owner = self.state.lock().wait_for(op, None);
        let answer = PendingAnswer { op, inbox: self.handle.inbox.clone() };
        self.port.clone().later(HostRequest { owner, name, arguments, answer });
        Ok(())
    }

    fn admit(&self) -> Result<(), Thrown> {
        if self.state.lock().ops.len() < MOST_OPS {
            return Ok(());
        }
        Err(Thrown::new("RangeError", format!("{MOST_OPS} calls and timers are waiting already")))
    }
}

pub fn encode(outcome: Result<Value, Thrown>) -> String {
    match outcome {
        Ok(value) => format!(r#"{{"value":{value}}}"#),
        Err(thrown) => json!({ "thrown": thrown }).to_string(),
    }
}

/// Lives inside the function that answers a call. If that is collected first, nothing ever will.
struct Answerer {
    shared: Arc<EngineShared>,
    id: u64,
}

impl Answerer {
    fn end(&self, result: Option<Result<Value, ScriptError>>) {
        self.shared.state.lock().ended.push((self.id, result));
    }
}

impl Drop for Answerer {
    fn drop(&mut self) {
        self.end(None);
    }
}

/// `reply(json)`, or `reply(undefined, thrown)`.
pub fn reply<'js>(
    ctx: &Ctx<'js>,
    shared: &Arc<EngineShared>,
    id: u64,
) -> rquickjs::Result<Function<'js>> {
    let answerer = Answerer { shared: shared.clone(), id };
    Function::new(ctx.clone(), move |json: Option<String>, thrown: rquickjs::Value<'js>| {
        let unreadable = |error| {
            ScriptError::new(ScriptFault::Exception, format!("its result cannot be read: {error}"))
        };
        answerer.end(Some(match json {
            Some(json) => serde_json::from_str(&json).map_err(unreadable),
            None => Err(answerer.shared.explain(&thrown)),
        }));
    })
}

pub fn rejection_tracker(shared: Arc<EngineShared>) -> RejectionTracker {
    Box::new(move |_, promise, reason, handled| {
        let promise = BuildHasherDefault::<DefaultHasher>::default().hash_one(&promise);
        if handled {
            let unhandled = &mut shared.state.lock().unhandled;
            let at = unhandled.iter().rposition(|it| it.promise == promise);
            at.map(|at| unhandled.remove(at));
        } else if shared.state.lock().unhandled.len() < MOST_UNHANDLED {
            let error = shared.explain(&reason);
            let state = &mut *shared.state.lock();
            state.unhandled.push(Unhandled { promise, owner: state.owner, error });
        }
    })
}
