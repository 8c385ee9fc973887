//! The `host` section of the settings.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// Keep working when the terminal goes. Off, all runs in one process. Applies at the next start.
    pub enabled: bool,
    /// How many minutes a detached host waits with nothing running before it exits. 0 is for ever.
    idle_minutes: f64,
    /// A shell command to run, while detached, when an answer is needed or a turn ends.
    pub notify_command: String,
    /// It also runs while attached, once a question has waited this many seconds. 0 is never.
    notify_after_seconds: f64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            enabled: true,
            idle_minutes: 30.0,
            notify_command: String::new(),
            notify_after_seconds: 60.0,
        }
    }
}

impl Config {
    pub fn idle_limit(&self) -> Option<Duration> {
        limit(self.idle_minutes * 60.0)
    }

    pub fn patience(&self) -> Option<Duration> {
        limit(self.notify_after_seconds)
    }
}

fn limit(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero())
}
