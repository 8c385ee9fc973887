//! Working unattended, and on real code: plans, goals, workflows, the web and language servers.

mod commands;
mod goals;
mod lsp;
mod plan;
mod structure;
mod web;
mod workflows;

use serde_json::json;

use crate::harness::Reply;

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}
