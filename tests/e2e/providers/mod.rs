//! Routes to models: what is sent, what is accepted, and what the user is told.

mod catalogue;
mod cost;
mod destination;
mod doctor;
mod endings;
mod failures;
mod fallback;
mod markup;
mod network;
mod requests;
mod routes;
mod streams;
mod updates;
mod windows;

use serde_json::{Value, json};

use crate::harness::{Reply, Rig, Run};

#[track_caller]
fn ask(rig: &Rig) -> Run {
    rig.run(&["run", "hi"])
}

fn error(status: u16, message: &str) -> Reply {
    Reply::status(status, json!({"error": {"message": message}}))
}

/// Replaces the mock route with one that has only `settings`.
fn route(rig: &Rig, settings: &str) {
    let text = format!(
        "agent-default-model: {{provider: own, model: m}}\n\
        llm-pi-ai: {{providers: {{own: {{retryPolicy: {{maxRetries: 0}}, {settings}}}}}}}"
    );
    rig.home_file("settings.yaml", text);
}

/// The code of each failure that was retried.
fn retried(rig: &Rig) -> Vec<Value> {
    rig.logged("llm/retry").iter().map(|retry| retry["failure"]["code"].clone()).collect()
}
