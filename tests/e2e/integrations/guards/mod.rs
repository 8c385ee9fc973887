//! The guards of Claude Code and Codex, which hold here as they are.

mod handlers;
mod moments;
mod rules;
pub mod setups;
mod sources;

use serde_json::{Value, json};

use crate::harness::Rig;

/// Settings with one hook.
fn handler(moment: &str, matcher: &str, handler: Value) -> Value {
    json!({"hooks": {moment: [{"matcher": matcher, "hooks": [handler]}]}})
}

fn hook(moment: &str, matcher: &str, command: &str) -> Value {
    handler(moment, matcher, json!({"type": "command", "command": command}))
}

impl Rig {
    fn claude_settings(&self, settings: Value) -> &Self {
        self.home_file("../.claude/settings.json", settings.to_string())
    }

    /// What the hooks that ran `cat >>heard` were told.
    #[track_caller]
    pub(super) fn heard(&self) -> Vec<Value> {
        self.read("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn has_file(&self, path: &str) -> bool {
        self.workspace.join(path).exists()
    }
}
