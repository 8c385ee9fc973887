//! A key that a command prints, such as a password manager's.

use std::path::Path;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::seams::credentials::Secret;
use crate::support::child;

/// Short, since what such a command prints is often a token that expires.
const KEPT_FOR: Duration = Duration::from_mins(5);
const PATIENCE: Duration = Duration::from_mins(1);

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct KeyCommand {
    line: String,
    #[serde(skip)]
    last: Mutex<Option<(Secret, Instant)>>,
}

impl KeyCommand {
    /// It runs in `folder`, where nothing that the agent wrote can stand in for a program.
    pub async fn key(&self, folder: &Path) -> Result<Secret, String> {
        let mut last = self.last.lock().await;
        if let Some((key, _)) = last.as_ref().filter(|(_, since)| since.elapsed() < KEPT_FOR) {
            return Ok(key.clone());
        }
        let ran = self.run(folder).await;
        let key = ran.map_err(|problem| format!("`apiKeyCommand` gave no key: {problem}"))?;
        *last = Some((key.clone(), Instant::now()));
        Ok(key)
    }

    pub fn forget(&self) {
        if let Ok(mut last) = self.last.try_lock() {
            *last = None;
        }
    }

    async fn run(&self, folder: &Path) -> anyhow::Result<Secret> {
        let mut command = Command::new("sh");
        let printed =
            child::output(command.args(["-c", &self.line]).current_dir(folder), PATIENCE).await?;
        // A password store may print notes under the password.
        let key = Secret::new(printed.trim_start().lines().next().unwrap_or_default());
        anyhow::ensure!(!key.expose().is_empty(), "it printed nothing");
        Ok(key)
    }
}
