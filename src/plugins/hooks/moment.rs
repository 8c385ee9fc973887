//! The moments at which hooks run.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    UserPromptExpansion,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    Notification,
    PreCompact,
    PostCompact,
    Stop,
    StopFailure,
    Interrupt,
    SubagentStart,
    SubagentStop,
    SessionEnd,
}

impl HookEvent {
    pub const ALL: [Self; 17] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::UserPromptExpansion,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::PostToolBatch,
        Self::Notification,
        Self::PreCompact,
        Self::PostCompact,
        Self::Stop,
        Self::StopFailure,
        Self::Interrupt,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::SessionEnd,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(&serde_json::Value::from(name)).ok()
    }

    /// As Codex spells it where it records that a hook is turned off.
    pub fn snake_case(self) -> String {
        let mut name = String::new();
        for letter in self.to_string().chars() {
            if letter.is_uppercase() && !name.is_empty() {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }

    /// Whether what a hook prints is for the model, even if it is not JSON.
    pub fn takes_plain_text(self) -> bool {
        matches!(
            self,
            Self::SessionStart
                | Self::SubagentStart
                | Self::UserPromptSubmit
                | Self::UserPromptExpansion
        )
    }

    /// Whether there is anything that a hook could block.
    pub fn can_be_blocked(self) -> bool {
        !matches!(
            self,
            Self::SessionStart
                | Self::SubagentStart
                | Self::Notification
                | Self::PostCompact
                | Self::StopFailure
                | Self::Interrupt
                | Self::SessionEnd
        )
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
