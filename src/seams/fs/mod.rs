//! Files in the execution world: reading, changing and searching them for a tool call.

mod seen;
mod window;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::seen::{LineChanges, LineRun, SeenFiles};
pub use self::window::{Excerpt, Rest, Window};
use super::sandbox::Confinement;
use super::subprocess::locate;
use super::tools::{Execution, ToolError};
use crate::core::agent::{Agent, Step};
use crate::kernel::{Emit, Event, Parallel, Serial, Service, Waterfall};
use crate::support::file_calls::{FileCall, FileOutcome, Reach};
use crate::support::folder_summary::FolderSummary;
use crate::support::project;

/// A path is relative to the agent's folder, absolute, or under `~`. An `Err` has an `FS_` or
/// `SEARCH_` code unless the world itself failed, and nothing has been changed. No method waits on
/// a FIFO or a device, and all but `save` return at once when the call is cancelled.
#[async_trait]
pub trait Fs: Send + Sync {
    /// Announces [`Observed`] for a file. One that is not text is an `Err`.
    async fn read(&self, call: &Execution, path: &str, window: Window) -> Result<Page, ToolError>;

    /// All of a file, of any kind. It is not [`Observed`].
    async fn bytes(&self, step: &Step, path: &str) -> Result<Bytes, ToolError>;

    /// Loads a file, which need not exist, in order to change it.
    async fn open(&self, call: &Execution, path: &str) -> Result<Opened, ToolError>;

    /// Fails if the file is no longer as it was opened. Announces [`Saving`] and [`Observed`].
    async fn save(
        &self,
        call: &Execution,
        file: &Opened,
        content: Bytes,
    ) -> Result<Stamp, ToolError>;

    /// Files that the ignore rules leave come first; within each group, the oldest.
    async fn glob(&self, call: &Execution, search: Search) -> Result<Found<String>, ToolError>;

    /// Matching lines, in order of path. Ignored and binary files are passed over, but a binary
    /// file that is named is an `Err`. Asks [`Searched`].
    async fn grep(&self, call: &Execution, search: Search) -> Result<Found<Match>, ToolError>;

    /// [`project::gather`], from the agent's folder.
    async fn gather(
        &self,
        agent: &Agent,
        names: &[&str],
        most: u64,
    ) -> Result<Vec<project::Page>, ToolError>;

    /// Summarises the folder where the agent's paths start.
    async fn folder_summary(&self, agent: &Agent) -> Result<FolderSummary, ToolError>;

    /// One answer for each path, which is absolute or under `~` and need not exist.
    async fn resolve(&self, agent: &Agent, paths: Vec<PathBuf>)
    -> Result<Vec<Resolved>, ToolError>;

    /// [`Fs::resolve`], for when there is no agent.
    async fn resolve_within(
        &self,
        within: &Confinement,
        paths: Vec<PathBuf>,
    ) -> Result<Vec<Resolved>, ToolError>;

    /// What the sandbox hides from a command, or guards against it.
    async fn restricted(&self, within: &Confinement) -> Result<Vec<Restricted>, ToolError>;

    /// A way to make system calls under that confinement, for plugins that were written for Node.
    async fn channel(&self, within: &Confinement) -> Result<Arc<dyn FileChannel>, ToolError>;
}

/// All of its calls are made by one process, so a database that one opens is there for the next.
#[async_trait]
pub trait FileChannel: Send + Sync {
    /// `Err` means that the world was lost.
    async fn call(
        &self,
        call: FileCall,
        reach: Reach,
        data: Bytes,
    ) -> Result<FileOutcome, ToolError>;
}

impl Service for dyn Fs {
    const NAME: &str = "fs";
}

/// A file or a folder that cannot be written.
#[derive(Serialize, Deserialize)]
pub struct Restricted {
    /// From the workspace if it lies there, and otherwise absolute.
    pub path: PathBuf,
    /// Whether it cannot be read either.
    pub is_hidden: bool,
}

/// A file tool is about to change the file. It waits for the listeners.
#[derive(Serialize)]
pub struct Saving {
    pub agent: Arc<Agent>,
    /// Absolute, or under `~`.
    pub path: PathBuf,
}

impl Event for Saving {
    const NAME: &str = "fs/saving";
}

impl Parallel for Saving {}

/// Stands for a file's content, so that even a change within one tick of the clock shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(pub u64);

/// A file at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    /// With links resolved, so that a file has one name.
    pub path: String,
    /// `None` if it does not exist, or is too large to change.
    pub version: Option<Version>,
}

#[derive(Serialize, Deserialize)]
pub enum Page {
    File(Lines),
    /// Names in order, with `/` after those of folders.
    Directory(Found<String>),
}

#[derive(Serialize, Deserialize)]
pub struct Lines {
    pub stamp: Stamp,
    pub excerpt: Excerpt,
    /// Lines near its start end in CRLF.
    pub crlf: bool,
    pub bom: bool,
}

#[derive(Clone)]
pub struct Opened {
    /// As it was asked for.
    pub path: String,
    pub stamp: Stamp,
    pub content: Bytes,
}

impl Opened {
    pub fn exists(&self) -> bool {
        self.stamp.version.is_some()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Search {
    pub pattern: String,
    pub path: Option<String>,
    pub limit: usize,
    pub grep: GrepOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GrepOptions {
    /// Globs that files must match.
    pub include: Option<String>,
    pub ignore_case: bool,
    /// Only the first match of each file.
    pub names_only: bool,
    /// Lines of context, which count towards the limit.
    pub before: usize,
    pub after: usize,
    /// Long lines are not cut, and one that is not UTF-8 is an error.
    pub verbatim: bool,
}

/// Paths inside the agent's folder are relative to it.
#[derive(Serialize, Deserialize)]
pub struct Found<T> {
    pub items: Vec<T>,
    /// There are more than the limit.
    pub more: bool,
    /// How many files or folders could not be searched.
    pub skipped: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Match {
    pub path: String,
    pub line: u64,
    /// The line, or the part around the match if the line is long.
    pub text: String,
    /// It does not match, and is only near a line that does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_context: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Resolved {
    /// With `~` expanded.
    pub written: PathBuf,
    /// With links resolved, as far as they can be.
    pub real: PathBuf,
    pub is_folder: bool,
    /// What a shell would find for it as a wildcard, both as found and with links resolved.
    pub matches: Vec<PathBuf>,
}

/// A search has found lines in these files. The answer lists those that must not be shown.
#[derive(Serialize)]
pub struct Searched {
    pub agent: Arc<Agent>,
    pub files: Vec<PathBuf>,
    /// The file or folder that the call named.
    pub root: PathBuf,
}

impl Event for Searched {
    const NAME: &str = "fs/searched";
}

impl Serial for Searched {
    type Answer = Vec<PathBuf>;
}

/// Whether the user's rules keep the file's content from the model.
pub async fn is_withheld(agent: &Arc<Agent>, path: &str) -> bool {
    let root = locate(&agent.here(), path);
    let searched = Searched { agent: agent.clone(), files: vec![root.clone()], root };
    agent.ctx().serial(searched).await.is_some_and(|withheld| !withheld.is_empty())
}

/// The agent has seen a file, or has written it.
#[derive(Serialize)]
pub struct Observed {
    pub agent: Arc<Agent>,
    pub file: Stamp,
}

impl Event for Observed {
    const NAME: &str = "fs/observed";
}

impl Emit for Observed {}

/// A tool has changed a file. What listeners add to `remarks` goes in its result.
#[derive(Serialize)]
pub struct Saved {
    pub agent: Arc<Agent>,
    /// With links resolved.
    pub path: String,
    #[serde(skip)]
    pub before: Bytes,
    #[serde(skip)]
    pub after: Bytes,
    pub remarks: Vec<String>,
}

impl Event for Saved {
    const NAME: &str = "fs/saved";
}

impl Waterfall for Saved {
    type Output = Vec<String>;
}
