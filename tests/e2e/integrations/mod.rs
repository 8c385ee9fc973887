//! Fitting in with other programs: MCP, ACP, the SDK, hooks, skills and subagents.

mod acp;
mod acp_telling;
pub mod counterparts;
mod guards;
mod hooks;
mod library;
mod mcp;
mod mcp_calls;
mod mcp_http;
mod outside;
mod sdk;
mod subagents;

use serde_json::{Value, json};

use crate::harness::{Reply, Rig, wait_for};

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/peers");

/// As `.mcp.json` has it.
pub fn odd_server() -> Value {
    json!({"command": "bash", "args": [format!("{PEERS}/mcp.sh")]})
}

fn delegate(tool: &str, prompt: &str, mut more: Value) -> Reply {
    more["prompt"] = prompt.into();
    Reply::call(tool, more)
}

impl Rig {
    #[track_caller]
    pub fn leaves_no_process(&self) {
        wait_for("every process to end", || self.processes().is_empty());
    }
}

pub fn of_type(log: &[Value], kind: &str) -> Vec<Value> {
    log.iter().filter(|it| it["type"] == kind).map(|it| it["data"].clone()).collect()
}
