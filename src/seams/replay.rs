//! Playing a log's replies in place of a model.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use regex::Regex;
use serde::Serialize;

use crate::core::agent::Agent;
use crate::kernel::Service;
use crate::log::{Event, FORMAT_VERSION, Header, History, SessionId, StepId};
use crate::support::file::{self, Fault};

#[async_trait]
pub trait Replays: Send + Sync {
    /// Runs the log again in a scratch copy of its workspace, with real tools and no model, until
    /// something differs. `Err` means that it could not be run. No model is reachable afterwards.
    async fn check(&self, log: Log, options: ReplayOptions) -> anyhow::Result<ReplayFinding>;

    /// `None` unless a recording stands in for the agent's model.
    fn playing(&self, agent: &Agent) -> Option<Playing>;
}

impl Service for dyn Replays {
    const NAME: &str = "replay";
}

pub enum Playing {
    /// What the user said next in the recording.
    Next(String),
    Over,
}

pub struct Log {
    pub header: Header,
    pub events: Vec<Arc<Event>>,
}

impl Log {
    /// A log's own file, or an export as JSONL. Blocks.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = file::read(path)?.with_context(|| format!("there is no {}", path.display()))?;
        let mut lines =
            file::without_bom(&text).lines().zip(1..).filter(|(text, _)| !text.trim().is_empty());
        let fault = |line, cause: String| Fault::new(path, Some(line), cause);
        let (first, line) = lines.next().unwrap_or(("", 1));
        let header: Header = serde_json::from_str(first)
            .map_err(|error| fault(line, format!("this is not a session's log ({error})")))?;
        ensure!(
            header.version == FORMAT_VERSION,
            fault(line, format!("this dsh reads format {FORMAT_VERSION}, not {}", header.version))
        );
        let mut history = History::default();
        let mut parse = |text| {
            let event = Arc::new(serde_json::from_str(text)?);
            history.apply(&event)?;
            anyhow::Ok(event)
        };
        let events = lines.map(|(text, line)| {
            parse(text).map_err(|error| fault(line, format!("the log is damaged ({error})")))
        });
        Ok(Self { header, events: events.collect::<Result<_, _>>()? })
    }
}

pub struct ReplayOptions {
    /// The workspace to copy.
    pub folder: PathBuf,
    /// Text that may differ.
    pub ignored: Vec<Regex>,
    /// What ran without a sandbox may run so again.
    pub full_access: bool,
    /// The replay's own log is not deleted.
    pub keep: bool,
}

#[derive(Default, Serialize)]
pub struct ReplayFinding {
    /// How many requests were the same as in the recording.
    pub requests: usize,
    /// How many results were the same as in the recording.
    pub results: usize,
    pub difference: Option<Difference>,
    /// Sentences on how the replay departs from the original.
    pub notes: Vec<String>,
    pub kept: Option<SessionId>,
}

#[derive(Serialize)]
pub struct Difference {
    #[serde(flatten)]
    pub at: StepId,
    /// "the system prompt", "the result of `bash`"
    pub what: String,
    /// Unified, from the recording to the replay.
    pub diff: String,
}
