//! Terminals: the agent's, the user's, and what passes between the two.

mod panes;
mod tools;

use serde_json::{Value, json};

use crate::harness::Reply;

pub fn open() -> Reply {
    Reply::call("terminal_open", json!({"type": "shell"}))
}

/// A call about the first terminal.
fn first(tool: &str, mut arguments: Value) -> Reply {
    arguments["sessionId"] = "pty-1".into();
    Reply::call("tool", json!({"name": tool, "arguments": arguments}))
}

pub fn send(text: &str, pattern: &str) -> Reply {
    first("terminal_send", json!({"text": text, "wait_for": pattern}))
}
