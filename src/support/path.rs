//! Paths as people write them, with `~` for their home.

use std::fs;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub fn expand(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Without `.` and `..`, as if there were no links.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}

/// Where an absolute path leads, whether or not that exists.
pub fn real(path: &Path) -> PathBuf {
    trace(path).0
}

/// Where an absolute path leads, whether or not that exists, and the links on the way.
pub fn trace(path: &Path) -> (PathBuf, Vec<PathBuf>) {
    /// The kernel follows this many links in one path.
    const MOST_LINKS: usize = 40;

    fn walk(path: &Path, at: &mut PathBuf, links: &mut Vec<PathBuf>) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => {
                    at.pop();
                }
                part => at.push(part),
            }
            if links.len() < MOST_LINKS
                && let Ok(target) = fs::read_link(&at)
            {
                links.push(at.clone());
                at.pop();
                walk(&target, at, links);
            }
        }
    }
    let mut at = PathBuf::from("/");
    let mut links = Vec::new();
    walk(path, &mut at, &mut links);
    (at, links)
}

/// A path, which may start with `~`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "PathBuf")]
#[schemars(inline)]
pub struct ConfigPath(PathBuf);

impl<P: Into<PathBuf>> From<P> for ConfigPath {
    fn from(written: P) -> Self {
        Self(expand(&written.into()))
    }
}

impl Deref for ConfigPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}
