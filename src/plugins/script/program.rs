//! Runs a program to its end, serving its calls to the host meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::engine::{EngineSetup, HostRequest, INLINE, Machine, Modules, Owner, Port};
use crate::seams::scripts::{Program, Ran, ScriptError, ScriptFault, ScriptHost, Thrown};

enum ProgramEvent {
    Line(String),
    Call(HostRequest),
    Trouble(ScriptError),
}

struct Relay {
    heard: mpsc::UnboundedSender<ProgramEvent>,
    room: AtomicUsize,
    too_much: ScriptError,
}

impl Relay {
    fn spend(&self, bytes: usize) -> Result<(), ScriptError> {
        let less = |room: usize| room.checked_sub(bytes);
        let spent = self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less);
        spent.map(drop).map_err(|_| self.too_much.clone())
    }
}

impl Port for Relay {
    /// A program's one immediate call is to print.
    fn now(self: Arc<Self>, _: Owner, _: &str, arguments: Value) -> Result<Value, Thrown> {
        let line = format!("{}\n", arguments["text"].as_str().unwrap_or_default());
        let spent = self.spend(line.len());
        let _ = self
            .heard
            .send(spent.clone().map_or_else(ProgramEvent::Trouble, |()| ProgramEvent::Line(line)));
        Ok(spent.map(|()| Value::Null)?)
    }

    fn later(self: Arc<Self>, request: HostRequest) {
        let _ = self.heard.send(ProgramEvent::Call(request));
    }

    fn trouble(&self, error: ScriptError) {
        let _ = self.heard.send(ProgramEvent::Trouble(error));
    }
}

pub async fn run(program: Program, host: &dyn ScriptHost) -> Ran {
    let mut printed = String::new();
    let result = serve(program, host, &mut printed).await;
    Ran { printed, result }
}

async fn serve(
    Program { source, functions, prelude, limits, cancel }: Program,
    host: &dyn ScriptHost,
    printed: &mut String,
) -> Result<Value, ScriptError> {
    let modules = Arc::new(Modules::function(&source));
    let setup = EngineSetup { entry: "dsh:program.ts", modules, limits, patience: Duration::ZERO };
    let too_much = format!("it printed or returned more than {} bytes", limits.output_bytes);
    let too_much = ScriptError::new(ScriptFault::OutputLimit, too_much);
    let (heard, mut listeners_in_scope) = mpsc::unbounded_channel();
    let room = limits.output_bytes.into();
    let (machine, relay) = Machine::start(setup, |_| Relay { heard, room, too_much })?;

    let stop = cancel.child_token();
    let answer = async |HostRequest { name, arguments, answer, .. }| {
        let arguments = serde_json::from_value(arguments).unwrap_or_default();
        answer.send(if functions.contains(&name) {
            host.call(&name, arguments, &stop).await
        } else {
            Err(Thrown::new("TypeError", format!("there is no function `{name}`")))
        });
    };
    let mut calls = FuturesUnordered::new();
    let running = machine.handle().call(0, "run", json!([INLINE, functions, prelude]));
    let mut running = std::pin::pin!(running);
    let mut overdue = std::pin::pin!(tokio::time::sleep(limits.wall));
    let mut result = loop {
        tokio::select! {
            biased;
            () = stop.cancelled() => {
                break Err(ScriptError::new(ScriptFault::Cancelled, "it was interrupted"));
            }
            () = &mut overdue => {
                let message = format!("it did not finish within {:?}", limits.wall);
                break Err(ScriptError::new(ScriptFault::Timeout, message));
            }
            Some(()) = calls.next() => {}
            Some(heard) = listeners_in_scope.recv() => match heard {
                ProgramEvent::Line(line) => {
                    host.print(&line);
                    printed.push_str(&line);
                }
                ProgramEvent::Call(request) => calls.push(answer(request)),
                ProgramEvent::Trouble(error) => break Err(error),
            },
            result = &mut running => break result,
        }
    };
    drop(machine);
    stop.cancel();
    while calls.next().await.is_some() {}
    // What came just before its result may not have been polled yet.
    while let Ok(heard) = listeners_in_scope.try_recv() {
        match heard {
            ProgramEvent::Line(line) => printed.push_str(&line),
            ProgramEvent::Trouble(error) => result = result.and(Err(error)),
            ProgramEvent::Call(_) => {}
        }
    }
    let value = result?;
    relay.spend(if value.is_null() { 0 } else { value.to_string().len() })?;
    Ok(value)
}
