//! Finds a workspace's repositories, `.env` files and private keys, at a cost that is bounded.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::plugins::world::sandbox::SandboxPlan;
use crate::support::repository::Repository;
use crate::support::secrets::{FOLDERS_OF_OTHERS, is_env_file, is_key_file};

/// The walk goes by breadth, so what it misses lies deep in a large tree.
const MOST_ENTRIES: usize = 30_000;
/// A repository with more keeps them for its tests.
const MOST_KEY_FILES: usize = 20;
const OLDEST: Duration = Duration::from_secs(60);
/// A command that ended sooner has made no repository unless its words say so.
const SHORTEST_COMMAND: Duration = Duration::from_millis(20);

pub struct Layout {
    /// The top of each worktree.
    pub repositories: Vec<PathBuf>,
    pub env_files: Vec<PathBuf>,
    pub key_files: Vec<PathBuf>,
    scanned: Instant,
    cost: Duration,
}

impl Layout {
    pub fn scan(plan: &SandboxPlan) -> Self {
        let scanned = Instant::now();
        let holding = plan.project.iter().filter_map(|folder| Repository::holding(folder));
        let mut repositories: Vec<_> = holding.map(|repository| repository.top).collect();
        let mut env_files: Vec<_> = repositories.iter().map(|top| top.join(".env")).collect();
        let mut key_files = Vec::new();
        let mut folders = VecDeque::from(plan.project.clone());
        let mut entries_seen = 0;
        while entries_seen < MOST_ENTRIES
            && let Some(folder) = folders.pop_front()
        {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten().take(MOST_ENTRIES) {
                entries_seen += 1;
                let name = entry.file_name();
                if name == ".git" {
                    repositories.push(folder.clone());
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    if !FOLDERS_OF_OTHERS.iter().any(|skipped| name == *skipped) {
                        folders.push_back(entry.path());
                    }
                } else if is_env_file(&name.to_string_lossy()) {
                    env_files.push(entry.path());
                } else if key_files.len() < MOST_KEY_FILES && is_key_file(&name.to_string_lossy()) {
                    key_files.push(entry.path());
                }
            }
        }
        repositories.sort();
        repositories.dedup();
        Self { repositories, env_files, key_files, scanned, cost: scanned.elapsed() }
    }

    /// After a command, it is due if that adds no more than a twentieth to the command's time.
    pub fn is_due(&self, commands_ran_for: Option<Duration>) -> bool {
        let is_cheap = |time: Duration| time > SHORTEST_COMMAND.max(self.cost * 20);
        self.scanned.elapsed() > OLDEST || commands_ran_for.is_some_and(is_cheap)
    }
}
