//! A key that a command prints, such as a password manager's.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::seams::credentials::Secret;

/// Short, since what such a command prints is often a token that expires.
const KEPT_FOR: Duration = Duration::from_mins(5);
const PATIENCE: Duration = Duration::from_mins(1);
const MOST_BYTES: u64 = 64 << 10;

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
        let ran = tokio::time::timeout(PATIENCE, self.run(folder)).await;
        let ran = ran.unwrap_or_else(|_| Err(anyhow::anyhow!("it did not end within a minute")));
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
        let mut child = (Command::new("sh").args(["-c", &self.line]).current_dir(folder))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let (printed, complaint) =
            tokio::try_join!(text_of(child.stdout.take()), text_of(child.stderr.take()))?;
        let status = child.wait().await?;
        let complaint = complaint.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        anyhow::ensure!(status.success(), "{status}; {complaint}");
        // A password store may print notes under the password.
        let key = Secret::new(printed.trim_start().lines().next().unwrap_or_default());
        anyhow::ensure!(!key.expose().is_empty(), "it printed nothing");
        Ok(key)
    }
}

async fn text_of(pipe: Option<impl AsyncReadExt + Unpin>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MOST_BYTES).read_to_end(&mut bytes).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
