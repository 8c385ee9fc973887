//! The `changes` settings.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::protocol::Limits;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// What lies between two checkpoints, if it writes: a step, a turn, or never anything.
    pub every: Every,
    /// Where worktrees go, if not in $DSH_HOME, and where 0.1.0 kept its checkpoints, if not in $TMPDIR.
    pub folder: Option<PathBuf>,
    /// For how many days the checkpoints of a session that is not open are kept.
    pub keep_days: u32,
    /// Beyond this many bytes of checkpoints, those of the least recently used sessions go.
    pub keep_bytes: u64,
    /// Files and folders that git ignores and a worktree needs, such as .env or node_modules.
    pub copy_ignored: Vec<String>,
    /// A larger file is left out of checkpoints. It is listed when it changes, and is never rewound.
    max_file_bytes: u64,
    /// With more files than this, the largest folders are left out until the rest fit.
    max_files: u64,
    /// The same with more bytes than this.
    max_bytes: u64,
    /// After this long, a checkpoint leaves out what it has yet to read. The next one goes on.
    timeout_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Every {
    Step,
    Turn,
    Never,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            every: Every::Step,
            folder: None,
            keep_days: 14,
            keep_bytes: 5 << 30,
            copy_ignored: Vec::new(),
            max_file_bytes: 512 << 20,
            max_files: 250_000,
            max_bytes: 2 << 30,
            timeout_ms: 60_000,
        }
    }
}

impl Config {
    pub fn limits(&self) -> Limits {
        let Self { max_file_bytes, max_files, max_bytes, timeout_ms, .. } = *self;
        Limits { max_file_bytes, max_files, max_bytes, timeout_ms, with_rebuildable: false }
    }
}
