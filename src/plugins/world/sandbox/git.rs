//! Where a workspace's repository is, and which of its files make git run something.
//!
//! Git is not asked, since it would believe a `.git` that a command has written.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::plan::real;
use crate::plugins::world::protocol::expand;

pub struct Repository {
    pub top: PathBuf,
    /// Holds `HEAD` and the index.
    own: PathBuf,
    /// Holds the objects, refs, hooks and config. It is `own` unless the worktree is a linked one.
    common: PathBuf,
    /// What a commit writes in, if the repository agrees that this worktree is its own.
    pub storage: Option<PathBuf>,
}

impl Repository {
    pub fn holding(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|it| it.join(".git").exists())?.to_owned();
        // One that keeps the user's dotfiles is not the repository of every folder below it.
        if top != folder && real(&expand("~".as_ref())).starts_with(&top) {
            return None;
        }
        let entry = top.join(".git");
        let own = match entry.is_dir() {
            true => real(&entry),
            false => real(&top.join(text(&entry)?.strip_prefix("gitdir:")?.trim())),
        };
        let leads_to = |path: Option<String>, to: &Path| {
            path.is_some_and(|path| real(&own.join(path.trim())) == to)
        };
        let (common, agrees) = match own.parent() {
            Some(list) if list.ends_with("worktrees") => {
                (list.parent()?.to_owned(), leads_to(text(&own.join("gitdir")), &entry))
            }
            _ => (own.clone(), own == entry || leads_to(setting(&own, "worktree"), &top)),
        };
        let is_repository = common.join("HEAD").is_file() && common.join("objects").is_dir();
        let storage = (agrees && is_repository).then(|| common.clone());
        Some(Self { top, own, common, storage })
    }

    /// The paths to guard, and those that must stay missing.
    pub fn controls(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let mut guarded = ["commondir", "config.worktree"].map(|it| self.own.join(it)).to_vec();
        let hooks = setting(&self.common, "hooksPath");
        guarded.extend(hooks.map(|path| self.top.join(expand(path.as_ref()))));
        if self.storage.is_some() {
            // Only what exists can be guarded. If this fails, so would a command.
            let _ = fs::create_dir(self.common.join("hooks"));
        }
        let mut folders = vec![self.common.clone()];
        submodules(&self.common.join("modules"), 8, &mut folders);
        // It would send git elsewhere for its config and hooks.
        let redirects = folders.iter().map(|folder| folder.join("commondir"));
        let forbidden = redirects.filter(|path| !path.exists()).collect();
        guarded.extend(folders.iter().flat_map(|it| [it.join("config"), it.join("hooks")]));
        (guarded, forbidden)
    }
}

/// A submodule's name may have slashes in it.
fn submodules(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|it| depth > 0 && it.file_type().is_ok_and(|it| it.is_dir())) {
        let mut below = entry.path();
        if below.join("config").is_file() {
            found.push(below.clone());
            below.push("modules");
        }
        submodules(&below, depth - 1, found);
    }
}

/// The last value of a key that only `[core]` has, written as git itself writes it.
fn setting(folder: &Path, key: &str) -> Option<String> {
    let config = text(&folder.join("config"))?;
    let mut pairs = config.lines().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.rfind(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
    Some(value.trim().trim_matches('"').to_owned())
}

/// Never waits on a FIFO.
fn text(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(path.is_file().then_some(path)?).ok()?.take(1 << 20).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
