//! Where a folder's git repository is.
//!
//! Git is not asked, since it would believe a `.git` that a command has written.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::path::{expand, real};

pub struct Repository {
    pub top: PathBuf,
    /// Holds `HEAD` and the index.
    pub own: PathBuf,
    /// Holds the objects, refs, hooks and config. It is `own` unless the worktree is a linked one.
    pub common: PathBuf,
    /// What a commit writes in, if the repository agrees that this worktree is its own.
    pub storage: Option<PathBuf>,
}

impl Repository {
    pub fn holding(folder: &Path) -> Option<Self> {
        let top = top_of(folder)?.to_owned();
        let entry = top.join(".git");
        let own = if entry.is_dir() {
            real(&entry)
        } else {
            let pointer = text(&entry)?;
            real(&top.join(pointer.strip_prefix("gitdir:")?.trim()))
        };
        let leads_to = |path: Option<String>, to: &Path| {
            path.is_some_and(|path| real(&own.join(path.trim())) == to)
        };
        // A command can write a `.git` that points anywhere, so the repository must point back.
        let common;
        let points_back;
        if let Some(list) = own.parent()
            && list.ends_with("worktrees")
        {
            common = list.parent()?.to_owned();
            points_back = leads_to(text(&own.join("gitdir")), &entry);
        } else {
            common = own.clone();
            points_back = own == entry || leads_to(setting(&own.join("config"), "worktree"), &top);
        }
        let is_repository = common.join("HEAD").is_file() && common.join("objects").is_dir();
        let storage = (points_back && is_repository).then(|| common.clone());
        Some(Self { top, own, common, storage })
    }
}

/// The top of the repository that `folder` belongs to.
pub fn top_of(folder: &Path) -> Option<&Path> {
    let top = folder.ancestors().find(|above| is_top(above))?;
    // A repository that holds the home folder keeps the user's dotfiles. It is not the repository
    // of every folder below it.
    let holds_home = || real(&expand("~".as_ref())).starts_with(top);
    (top == folder || !holds_home()).then_some(top)
}

/// A `.git` may be no repository: some sandboxes leave an empty one behind as a mount point.
pub fn is_top(folder: &Path) -> bool {
    let entry = folder.join(".git");
    // A command in the sandbox can remove HEAD, or take away the right to look, and must not move
    // the top by either.
    if entry.is_dir() {
        let may_have = |name| entry.join(name).try_exists().unwrap_or(true);
        ["HEAD", "config", "hooks"].into_iter().any(may_have)
    } else {
        entry.is_file() && text(&entry).is_none_or(|pointer| pointer.starts_with("gitdir:"))
    }
}

/// The branch that is checked out in `folder`, or else the start of the commit's id.
pub fn checked_out(folder: &Path) -> Option<String> {
    let head = text(&Repository::holding(folder)?.own.join("HEAD"))?;
    let head = head.trim_end();
    match head.strip_prefix("ref: refs/heads/") {
        // A repository that keeps its refs in a table has only a stand-in here.
        Some(".invalid") => None,
        Some(branch) => Some(branch.to_owned()),
        None => head
            .get(..7)
            .filter(|id| id.bytes().all(|it| it.is_ascii_hexdigit()))
            .map(str::to_owned),
    }
}

/// `folder` and those above it in its repository, nearest first. What the user chose for a folder
/// further up says nothing of a clone that was put there later.
pub fn folders_up_to_top(folder: &Path) -> Vec<&Path> {
    let top = Repository::holding(folder).map_or(folder.to_owned(), |it| it.top);
    folder.ancestors().take_while(|it| it.starts_with(&top)).collect()
}

/// The last value of a key that only `[core]` has, written as git itself writes it.
pub fn setting(config_file: &Path, key: &str) -> Option<String> {
    let config = text(config_file)?;
    let mut pairs = config.lines().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.rfind(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
    Some(value.trim().trim_matches('"').to_owned())
}

/// Reads the start of a regular file. Anything else is refused, since a FIFO would block.
fn text(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(1 << 20).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
