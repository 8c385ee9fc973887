//! The set-ups of Claude Code and Codex: where each program looks for its files, and what they say.
//!
//! Everything here blocks, and none of it knows of trust. A caller that would give the agent a right,
//! or run something, on the word of a project's file must claim that file first.

pub mod claude;
pub mod claude_rule;
pub mod codex;
pub mod codex_rules;
mod markdown;
mod plugin;
mod rule_spec;
pub mod servers;
mod settings;

use std::path::{Path, PathBuf};

pub use self::markdown::PluginFolders;
pub use self::plugin::EnabledPlugin;
pub use self::rule_spec::{FileUse, RuleSpec, RuleSubject};
pub use self::settings::{Location, Scope, Settings, SettingsFile};
use crate::seams::launch::Launch;

/// `/etc`, unless the environment names another folder in its place.
fn system_folder(launch: &Launch) -> &Path {
    Path::new(launch.env.in_process("DSH_SYSTEM_CONFIG_DIR").unwrap_or("/etc"))
}

/// What is in a folder, by name and without hidden files. A missing folder is empty.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let listed = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let visible = listed.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn files_ending(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut paths = entries(folder);
    paths.retain(|path| path.extension().is_some_and(|it| it == extension));
    paths
}
