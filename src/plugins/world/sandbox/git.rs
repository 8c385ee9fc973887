//! Which of a repository's files make git run something.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use super::places;
use crate::support::path::{expand, real};
use crate::support::repository::{self, Repository, setting};

pub const CONFIGS: [&str; 2] = ["config", "config.worktree"];

/// The repository's own git folders, and those of its submodules.
pub fn folders(repository: &Repository) -> Vec<PathBuf> {
    let mut folders = vec![repository.common.clone()];
    if repository.own != repository.common {
        folders.push(repository.own.clone());
    }
    submodules(&repository.common.join("modules"), 8, &mut folders);
    folders
}

/// The folder that `core.hooksPath` names, if it is set.
pub fn hooks_path(repository: &Repository) -> Option<PathBuf> {
    let of_user = ["~/.gitconfig", "$XDG_CONFIG_HOME/git/config", "/etc/gitconfig"];
    let of_user = of_user.into_iter().filter_map(places::locate);
    let mut configs = [repository.common.join("config")].into_iter().chain(of_user);
    let written = configs.find_map(|config| setting(&config, "hooksPath"))?;
    let hooks = repository.top.join(expand(written.as_ref()));
    // Husky's stubs lie in `.husky/_`, and run the scripts of the folder above.
    let hooks = if hooks.ends_with("_") { hooks.parent()?.to_owned() } else { hooks };
    // People turn hooks off by naming a place that has none.
    (!repository.top.starts_with(&hooks)).then_some(hooks)
}

/// The scripts that hooks are links to, as `pre-commit` often is to a file that the project tracks.
pub fn linked_hooks(repository: &Repository) -> Vec<PathBuf> {
    let own = folders(repository).into_iter().map(|folder| folder.join("hooks"));
    let hooks = own.chain(hooks_path(repository)).flat_map(fs::read_dir).flatten().flatten();
    let links = hooks.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
    links.map(|link| real(&link.path())).filter(|target| !target.is_dir()).collect()
}

/// Whether the path is a hook or a config of any repository, going by its names alone.
pub fn is_control(path: &Path) -> bool {
    let mut inside = path.components().skip_while(|part| part.as_os_str() != ".git");
    if inside.next().is_none() {
        return false;
    }
    let inside: Vec<_> = inside.map(Component::as_os_str).collect();
    let is_named = |name: &&std::ffi::OsStr| {
        ["hooks", "commondir"].iter().chain(&CONFIGS).any(|control| name == control)
    };
    match inside.first() {
        None => true,
        Some(first) if *first == "modules" || *first == "worktrees" => inside.iter().any(is_named),
        Some(first) => is_named(first),
    }
}

/// Whether a checkout may have to change it.
pub fn is_in_worktree(path: &Path) -> bool {
    let is_gits_own = path.components().any(|part| part.as_os_str() == ".git");
    !is_gits_own && path.ancestors().skip(1).any(repository::is_top)
}

/// Whether git tracks the file, or anything in the folder.
pub fn is_tracked(path: &Path) -> bool {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return false };
    // This runs outside the sandbox, so neither the program nor its monitor may be a command's own.
    let mut git = Command::new("git");
    git.env("PATH", "/usr/local/bin:/usr/bin:/bin").stdin(Stdio::null()).current_dir(folder);
    git.args(["--literal-pathspecs", "-c", "core.fsmonitor=false", "ls-files", "--"]).arg(name);
    git.output().is_ok_and(|output| !output.stdout.is_empty())
}

/// Finds the submodules' git folders. A name may have slashes in it, so they may lie deep.
fn submodules(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries {
        let should_enter = depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if !should_enter {
            continue;
        }
        let mut below = entry.path();
        if below.join("config").is_file() {
            found.push(below.clone());
            below.push("modules");
        }
        submodules(&below, depth - 1, found);
    }
}
