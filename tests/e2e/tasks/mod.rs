//! Many tasks at once.

mod answering;
mod board;
mod earlier;
mod resting;
mod switching;
mod whole_day;

use serde_json::Value;

use crate::harness::{Reply, Rig, Tui, wait_for};
use crate::host::hosts;

/// A reply that never ends.
pub fn endless(words: &str) -> Reply {
    Reply::stream().says(words).stalls()
}

impl Rig {
    /// Starts a task with no terminal, and waits until it has come to `state`.
    #[track_caller]
    pub fn task<const N: usize>(&self, prompt: &str, replies: [Reply; N], state: &str) -> Value {
        self.model.script_for(prompt, replies);
        self.run(&["--detach", prompt]).succeeded();
        self.task_with(prompt, "state", state)
    }

    /// The task with that title, once `key` has that value.
    #[track_caller]
    pub fn task_with(&self, title: &str, key: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let mut found = None;
        wait_for(&format!("{key} of {title:?} to be {value}"), || {
            found = hosts(self).into_iter().find(|it| it["title"] == title && it[key] == value);
            found.is_some()
        });
        found.unwrap()
    }
}

impl Tui {
    /// Waits until the board's pointer is on the row that has `title`.
    #[track_caller]
    pub fn points_at(&mut self, title: &str) -> &mut Self {
        self.wait_until(&format!("the pointer on {title:?}"), |tui| {
            tui.screen().lines().any(|line| line.starts_with(" ▸ ") && line.contains(title))
        })
    }

    /// Waits until these are in view, each on a line below the one before.
    #[track_caller]
    pub fn lists(&mut self, parts: &[&str]) -> &mut Self {
        self.wait_until(&format!("{parts:?} in that order"), |tui| {
            let screen = tui.screen();
            let mut lines = screen.lines();
            parts.iter().all(|part| lines.any(|line| line.contains(part)))
        })
    }
}
