//! Asks git what it has. It runs here, and so is as confined as any command.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::repository::Repository;

const MOST_REPOSITORIES: usize = 50;
const MOST_OUTPUT: u64 = 16 << 20;
/// Git answers as it reads, and would stall once its answers had filled the pipe.
const MOST_STASHES: usize = 20;

/// Whether a checkout, a rebase or a merge explains why `path` now holds `content`.
pub fn explains_content(path: &Path, content: &[u8], commands_began: SystemTime) -> bool {
    let Some(file) = FileInWorktree::at(path) else { return false };
    if !file.git(&["ls-files", "--unmerged"]).is_empty() {
        return true;
    }
    let blob = file.blob_of(content);
    let second = commands_began.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    if file.has_commit_with(&blob, &format!("--until=@{}", second.saturating_sub(1))) {
        return true;
    }
    let latest = file.git(&["log", "-1", "--format=%P"]);
    if latest.contains(' ') && file.git(&["diff", "--name-only", "HEAD"]).is_empty() {
        // Its newest commit is a merge, which may have made content that neither side had.
        return true;
    }
    // A commit's time is in whole seconds, which cannot tell the user's from the command's.
    !file.is_new_object(&blob, commands_began) && file.has_commit_with(&blob, "--no-merges")
}

/// The commits of a repository's stashes. `git stash pop` forgets the one that it applies, so they
/// must be noted beforehand.
pub fn stashes(repository: &Repository) -> Vec<String> {
    let log = fs::read(repository.common.join("logs/refs/stash")).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    log.lines().filter_map(|entry| entry.split(' ').nth(1)).map(str::to_owned).collect()
}

/// Whether one of `stashes` has `content` at `path`.
pub fn is_stashed(path: &Path, content: &[u8], stashes: &[String]) -> bool {
    let Some(file) = FileInWorktree::at(path) else { return false };
    let name = &file.name;
    // A stash keeps untracked files in its third parent.
    let places = |stash| format!("{stash}:{name}\n{stash}^3:{name}\n");
    let asked: String = stashes.iter().rev().take(MOST_STASHES).map(places).collect();
    let arguments = ["cat-file", "--batch-check=%(objectname)"];
    let blob = file.blob_of(content);
    git(&file.repository.top, arguments, asked.as_bytes()).lines().any(|found| found == blob)
}

/// Whether git has removed the file and holds what was in it, as after a checkout or a stash.
pub fn explains_removal(path: &Path, content: &[u8]) -> bool {
    FileInWorktree::at(path).is_some_and(|file| {
        file.git(&["ls-files"]).is_empty()
            && file.has_commit_with(&file.blob_of(content), "--full-history")
    })
}

/// Whether git has merged into `before` the very lines by which two older versions differ, as a
/// rebase, a cherry-pick or a stash does. No commit from before the commands has the result.
pub fn explains_merge(
    path: &Path,
    [before, now]: [&[u8]; 2],
    stashes: &[String],
    commands_began: SystemTime,
) -> bool {
    let Some(file) = FileInWorktree::at(path) else { return false };
    let weigh = |bytes| weight_of_lines(&String::from_utf8_lossy(bytes));
    let change = weigh(now).wrapping_sub(weigh(before));
    let is_made_by_git = !file.text_of(&file.blob_of(now)).is_empty();
    if change == 0 || !is_made_by_git {
        return false;
    }
    let stashed = stashes.iter().rev().take(MOST_STASHES).map(|it| format!("{it}:{}", file.name));
    let versions = file.versions_before(commands_began).into_iter().chain(stashed);
    let weights: HashSet<_> = versions.map(|it| weight_of_lines(&file.text_of(&it))).collect();
    weights.iter().any(|base| weights.contains(&base.wrapping_add(change)))
}

/// The sum of its lines' hashes. The same change to any text moves it by the same amount.
fn weight_of_lines(text: &str) -> u128 {
    let hash = |line: &str| {
        let mut bytes = [0; 16];
        blake3::Hasher::new().update(line.as_bytes()).finalize_xof().fill(&mut bytes);
        u128::from_le_bytes(bytes)
    };
    text.trim_end().lines().map(hash).fold(0, u128::wrapping_add)
}

/// Those of `values` that are committed in a file, other than those `left_out`. A key that was only
/// pasted into a tracked file is still a secret.
pub fn tracked(repositories: &[PathBuf], left_out: &[PathBuf], values: Vec<String>) -> Vec<String> {
    /// A command line has room for only so many.
    const MOST_FILES: usize = 500;

    let patterns = values.join("\n") + "\n";
    let mut found = HashSet::new();
    for top in repositories.iter().take(MOST_REPOSITORIES) {
        let grep = |options: &str, paths: Vec<String>| {
            let search =
                format!("grep --no-color --no-line-number --no-column -I -F -f - {options}");
            git(top, search.split(' ').map(str::to_owned).chain(paths), patterns.as_bytes())
        };
        let inside = left_out.iter().filter_map(|path| path.strip_prefix(top).ok());
        let excluded = inside.map(|path| format!(":(exclude,literal){}", path.display()));
        // The files on the disk are far quicker to search than a whole commit.
        let files = grep("-l -z -- . :(exclude,glob)**/.env", excluded.collect());
        let files = files.split_terminator('\0').take(MOST_FILES);
        let files: Vec<_> = files.map(|file| format!(":(literal){file}")).collect();
        if !files.is_empty() {
            found.extend(grep("-o -h HEAD --", files).lines().map(str::to_owned));
        }
    }
    values.into_iter().filter(|value| found.contains(value)).collect()
}

struct FileInWorktree {
    repository: Repository,
    /// From the top.
    name: String,
}

impl FileInWorktree {
    fn at(path: &Path) -> Option<Self> {
        let repository = Repository::holding(path.parent()?)?;
        let name = path.strip_prefix(&repository.top).ok()?.to_str()?.to_owned();
        (!name.starts_with(".git/")).then_some(Self { repository, name })
    }

    fn git(&self, arguments: &[&str]) -> String {
        let arguments = [&["--literal-pathspecs"], arguments, &["--", &self.name]].concat();
        git(&self.repository.top, arguments, b"")
    }

    fn blob_of(&self, content: &[u8]) -> String {
        git(&self.repository.top, ["hash-object", "--stdin", "--path", &self.name], content)
    }

    fn text_of(&self, object: &str) -> String {
        git(&self.repository.top, ["cat-file", "blob", object], b"")
    }

    /// The blobs that the file's latest commits had before and after them.
    fn versions_before(&self, time: SystemTime) -> HashSet<String> {
        let second = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let listing = "log -50 --all --reflog --format=%ct --raw --no-abbrev --no-renames";
        let mut is_old_commit = false;
        let mut blobs = HashSet::new();
        for line in self.git(&Vec::from_iter(listing.split(' '))).lines() {
            if let Ok(committed) = line.parse::<u64>() {
                is_old_commit = committed < second;
            }
            // The line of a change has two modes, and then the two blobs.
            let named = line.split(' ').skip(2).take(2);
            let old = named.filter(|blob| is_old_commit || !self.is_new_object(blob, time));
            blobs.extend(old.map(str::to_owned));
        }
        blobs
    }

    fn has_commit_with(&self, blob: &str, option: &str) -> bool {
        let object = format!("--find-object={blob}");
        !self.git(&["log", "-1", "--all", "--reflog", "--format=%H", option, &object]).is_empty()
    }

    fn is_new_object(&self, blob: &str, since: SystemTime) -> bool {
        let Some((folder, name)) = blob.split_at_checked(2) else { return true };
        was_made_since(&self.repository.common.join("objects").join(folder).join(name), since)
    }
}

pub fn was_made_since(path: &Path, since: SystemTime) -> bool {
    /// Files are stamped by a clock that lags by up to one tick of the kernel.
    const TICK: std::time::Duration = std::time::Duration::from_millis(10);

    let made = path.metadata().and_then(|found| found.created().or_else(|_| found.modified()));
    made.is_ok_and(|made| made + TICK >= since)
}

/// What git printed, which is nothing if it failed. The worker's reaper takes its status.
pub fn git(
    folder: &Path,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    input: &[u8],
) -> String {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);
    command.current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(child) = command.spawn() else { return String::new() };
    let mut output = Vec::new();
    if let (Some(mut stdin), Some(stdout)) = (child.stdin, child.stdout) {
        // Each of these commands reads all its input before it has printed much.
        let _ = stdin.write_all(input);
        drop(stdin);
        let _ = stdout.take(MOST_OUTPUT).read_to_end(&mut output);
    }
    String::from_utf8_lossy(&output).trim_end().to_owned()
}
