//! Asks git about a work tree. No filter runs, since a command may have written the configuration
//! that names it, and looking changes nothing in `.git`.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, bail, ensure};

use super::git;
use super::listing::spell;
use crate::seams::changes::Staged;
use crate::support::path::real;
use crate::support::repository::Repository;

/// Tried in this order where no remote says which branch is its main one.
const MAIN_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];
/// So many paths fit on any system's command line.
const MOST_NAMED: usize = 200;
/// Git would look into a submodule under that submodule's own configuration.
const SKIP_SUBMODULES: &str = "--ignore-submodules=dirty";

pub const ABSENT: u32 = 0;
pub const LINK: u32 = 0o120_000;
pub const SUBMODULE: u32 = 0o160_000;

pub struct GitReader {
    pub top: PathBuf,
    /// Holds `HEAD` and the index.
    own: PathBuf,
    /// Settings that turn each filter off.
    without_filters: Vec<String>,
}

/// How one path differs from a commit.
#[derive(Clone, Default)]
pub struct Difference {
    pub old_mode: u32,
    pub old_id: String,
    /// As git sees it, which is not what the disk says if `core.fileMode` is off.
    pub new_mode: u32,
    /// `None` if the difference is committed.
    pub staged: Option<Staged>,
}

/// What git does to a file's bytes on their way to the work tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    None,
    /// It stores line endings as LF, and checks them out as LF.
    Normalised,
    /// It stores them as LF, and checks them out as CRLF.
    Crlf,
    /// A filter, another encoding or an `$Id$`, so the stored bytes are not the file's.
    Opaque,
}

impl GitReader {
    pub fn of(folder: &Path) -> anyhow::Result<Self> {
        let Repository { top, own, .. } =
            Repository::holding(folder).context("this folder is in no git repository")?;
        let mut reader = Self { top, own, without_filters: Vec::new() };
        let keys = reader.run(&["config", "-z", "--name-only", "--list"], b"")?;
        for key in fields(&keys).filter(|key| key.starts_with(b"filter.")) {
            let Some(key) = str::from_utf8(key).ok().filter(|key| !key.contains('=')) else {
                bail!("a filter in git's configuration has a name that cannot be turned off");
            };
            reader.without_filters.extend(["-c".to_owned(), format!("{key}=")]);
        }
        Ok(reader)
    }

    fn command(&self, input: &[u8]) -> anyhow::Result<Command> {
        let mut command = git::command(&self.top);
        command.args(&self.without_filters).arg("--work-tree").arg(&self.top);
        command.args(["--no-optional-locks", "--literal-pathspecs"]);
        if !input.is_empty() {
            // From a file, so that git's answers cannot fill a pipe while we are still writing.
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            command.stdin(file);
        }
        Ok(command)
    }

    pub fn run(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> anyhow::Result<Vec<u8>> {
        let output = self.command(input)?.args(args).output().context("cannot run git")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let reason = complaint.lines().next().unwrap_or("it failed");
        ensure!(output.status.success(), "git: {reason:.200}");
        Ok(output.stdout)
    }

    /// `None` if git has no answer.
    fn ask(&self, args: &[&str]) -> Option<String> {
        Some(String::from_utf8_lossy(&self.run(args, b"").ok()?).trim().to_owned())
    }

    /// Every path, from the top, that differs from HEAD in the index or the work tree.
    pub fn uncommitted(&self) -> anyhow::Result<BTreeMap<PathBuf, Difference>> {
        self.status(&[])
    }

    /// The same, for at least these paths. A look at a few spares a walk of the whole work tree.
    fn uncommitted_among(
        &self,
        paths: &[PathBuf],
    ) -> anyhow::Result<BTreeMap<PathBuf, Difference>> {
        match paths.len() {
            0 => Ok(BTreeMap::new()),
            1..=MOST_NAMED => self.status(paths),
            _ => self.uncommitted(),
        }
    }

    fn status(&self, paths: &[PathBuf]) -> anyhow::Result<BTreeMap<PathBuf, Difference>> {
        let words =
            ["status", "--porcelain=v2", "-z", "--no-renames", "-uall", SKIP_SUBMODULES, "--"];
        let mut args = Vec::from(words.map(OsStr::new));
        args.extend(paths.iter().map(|path| path.as_os_str()));
        let mut found = BTreeMap::new();
        for (path, mut difference) in fields(&self.run(&args, b"")?).filter_map(status_entry) {
            let is_there = || self.top.join(&path).symlink_metadata().is_ok_and(|it| !it.is_dir());
            if difference.staged == Some(Staged::Wholly)
                && difference.new_mode == ABSENT
                && is_there()
            {
                difference.staged = Some(Staged::Removal);
            }
            // A file that was taken out of the index comes twice, and first with what HEAD has.
            found.entry(path).or_insert(difference);
        }
        Ok(found)
    }

    /// Every path that differs between the commit and HEAD.
    pub fn committed_since(&self, commit: &str) -> anyhow::Result<BTreeMap<PathBuf, Difference>> {
        let output = self.run(&["diff-tree", "-r", "-z", "--no-renames", commit, "HEAD"], b"")?;
        let mut fields = fields(&output);
        let mut found = BTreeMap::new();
        while let Some((facts, path)) = fields.next().zip(fields.next()) {
            let facts = String::from_utf8_lossy(facts);
            let words: Vec<_> = facts.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_id, ..] = words[..] else { continue };
            found.insert(path_of(path), Difference::new(old_mode, old_id, new_mode, None));
        }
        Ok(found)
    }

    /// The files of which something is staged, spelled from `folder` as a list of changes has them.
    pub fn staging(&self, folder: &Path) -> anyhow::Result<BTreeMap<String, Staged>> {
        self.ensure_git_agrees(folder)?;
        let differences = if self.has_commit("HEAD") {
            let args =
                ["diff-index", "--cached", "--name-only", "-z", SKIP_SUBMODULES, "HEAD", "--"];
            let in_index: Vec<_> = fields(&self.run(&args, b"")?).map(path_of).collect();
            self.uncommitted_among(&in_index)?
        } else {
            self.uncommitted()?
        };
        let mut staging = self.spelled(folder, differences);
        staging.retain(|_, staged| *staged != Staged::No);
        Ok(staging)
    }

    /// Those of the files that are uncommitted. They are given and returned as seen from `folder`.
    pub fn staging_of(
        &self,
        folder: &Path,
        names: &[String],
    ) -> anyhow::Result<BTreeMap<String, Staged>> {
        self.ensure_git_agrees(folder)?;
        let from_top =
            |name: &String| Some(folder.join(name).strip_prefix(&self.top).ok()?.to_owned());
        let paths: Vec<_> = names.iter().filter_map(from_top).collect();
        let mut found = self.spelled(folder, self.uncommitted_among(&paths)?);
        Ok(names.iter().filter_map(|name| found.remove_entry(name)).collect())
    }

    fn spelled(
        &self,
        folder: &Path,
        differences: BTreeMap<PathBuf, Difference>,
    ) -> BTreeMap<String, Staged> {
        let entry = |(path, difference): (PathBuf, Difference)| {
            Some((spell(&self.as_seen_from(folder, &path)), difference.staged?))
        };
        differences.into_iter().filter_map(entry).collect()
    }

    /// The user's git finds the repository by itself. A command can lead it to other files with
    /// `core.worktree`, or to other hooks by laying a folder out as a bare repository.
    fn ensure_git_agrees(&self, folder: &Path) -> anyhow::Result<()> {
        for (question, ours) in [("--absolute-git-dir", &self.own), ("--show-toplevel", &self.top)]
        {
            let answer = git::run(folder, &[&"rev-parse", &question])?;
            let theirs = path_of(answer.strip_suffix(b"\n").unwrap_or(&answer));
            ensure!(
                real(&theirs) == real(ours),
                "git would use {} in place of {}; check its configuration",
                spell(&theirs),
                spell(ours)
            );
        }
        Ok(())
    }

    /// A path from the top, as a snapshot of `folder` has it.
    pub fn as_seen_from(&self, folder: &Path, path: &Path) -> PathBuf {
        let whole = self.top.join(path);
        whole.strip_prefix(folder).unwrap_or(&whole).components().collect()
    }

    pub fn has_commit(&self, name: &str) -> bool {
        let commit = format!("{name}^{{commit}}");
        !name.starts_with('-') && self.ask(&["rev-parse", "-q", "--verify", &commit]).is_some()
    }

    /// The commit at which HEAD left the branch, and that branch's name.
    pub fn fork_point(&self, branch: Option<&str>) -> anyhow::Result<(String, String)> {
        ensure!(self.has_commit("HEAD"), "nothing has been committed on this branch yet");
        let bases = match branch {
            Some(name) if self.has_commit(name) => vec![name.to_owned()],
            Some(name) => bail!("there is no branch or commit `{name}`"),
            None => self.main_branch(),
        };
        let name = bases.first().context("there is no base branch; name one with /diff BRANCH")?;
        // Given several, git takes the newest point, so a copy that lags behind does no harm.
        let mut args = vec!["merge-base", "HEAD"];
        args.extend(bases.iter().map(String::as_str));
        let commit =
            self.ask(&args).with_context(|| format!("HEAD shares no commit with {name}"))?;
        Ok((commit, short_name(name).to_owned()))
    }

    /// The local and remote copies of the main branch, but for the one that is checked out.
    fn main_branch(&self) -> Vec<String> {
        let default = self.ask(&["symbolic-ref", "-q", "refs/remotes/origin/HEAD"]);
        let default = default.as_deref().and_then(|it| it.strip_prefix("refs/remotes/origin/"));
        let own = self.ask(&["symbolic-ref", "-q", "HEAD"]).unwrap_or_default();
        for name in default.into_iter().chain(MAIN_BRANCHES) {
            let local = format!("refs/heads/{name}");
            let remote = format!("refs/remotes/*/{name}");
            let refs = self.ask(&["for-each-ref", "--format=%(refname)", &local, &remote]);
            let refs = refs.unwrap_or_default();
            let copies: Vec<_> =
                refs.lines().filter(|it| *it == local || it.starts_with("refs/remotes/")).collect();
            if !copies.is_empty() {
                return copies.into_iter().filter(|it| *it != own).map(str::to_owned).collect();
            }
        }
        Vec::new()
    }

    /// One answer for each path, which is from the top.
    pub fn conversions(&self, paths: &[&Path]) -> anyhow::Result<Vec<Conversion>> {
        const ATTRIBUTES: [&str; 5] = ["filter", "working-tree-encoding", "ident", "text", "eol"];
        let mut input = Vec::new();
        for path in paths {
            input.extend(path.as_os_str().as_bytes());
            input.push(0);
        }
        let output =
            self.run(&[&["check-attr", "-z", "--stdin"][..], &ATTRIBUTES].concat(), &input)?;
        // Each answer is a path, an attribute and its value.
        let values: Vec<_> = output.split(|byte| *byte == 0).skip(2).step_by(3).collect();
        let auto_crlf = self.ask(&["config", "--type=bool-or-str", "core.autocrlf"]);
        let is_given = |value: &[u8]| value != b"unspecified" && value != b"unset";
        let conversion = |[filter, encoding, ident, text, eol]: &[&[u8]; 5]| {
            let auto_crlf = auto_crlf.as_deref().unwrap_or("false");
            if is_given(filter) || is_given(encoding) || is_given(ident) {
                Conversion::Opaque
            } else if *text == b"unset" {
                Conversion::None
            } else if *eol == b"crlf" || (auto_crlf == "true" && *eol != b"lf") {
                Conversion::Crlf
            } else if is_given(text) || is_given(eol) || auto_crlf != "false" {
                Conversion::Normalised
            } else {
                Conversion::None
            }
        };
        let found: Vec<_> = values.as_chunks().0.iter().map(conversion).collect();
        ensure!(found.len() == paths.len(), "git did not give every file's attributes");
        Ok(found)
    }

    /// The contents of those of the objects that the repository has, as far as they fit `budget`.
    pub fn blobs(
        &self,
        ids: &[&str],
        mut budget: Budget,
    ) -> anyhow::Result<HashMap<String, Vec<u8>>> {
        let input: String = ids.iter().flat_map(|id| [id, "\n"]).collect();
        let mut command = self.command(input.as_bytes())?;
        command
            .args(["cat-file", "--batch", "--buffer"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().context("cannot run git")?;
        let output = child.stdout.take().context("git has no output")?;
        let blobs = read_blobs(BufReader::new(output), &mut budget);
        child.wait()?;
        Ok(blobs?)
    }
}

/// How much may still be read.
#[derive(Clone, Copy)]
pub struct Budget {
    pub files: usize,
    pub bytes: u64,
    pub bytes_of_one: u64,
}

impl Budget {
    /// Whether a file of that size fits. If so, it is counted.
    pub fn admits(&mut self, size: u64) -> bool {
        let fits = self.files > 0 && size <= self.bytes.min(self.bytes_of_one);
        if fits {
            self.files -= 1;
            self.bytes -= size;
        }
        fits
    }
}

impl Difference {
    fn new(old_mode: &str, old_id: &str, new_mode: &str, staged: Option<Staged>) -> Self {
        let mode = |octal| u32::from_str_radix(octal, 8).unwrap_or(ABSENT);
        Self {
            old_mode: mode(old_mode),
            old_id: old_id.to_owned(),
            new_mode: mode(new_mode),
            staged,
        }
    }
}

fn read_blobs(
    mut output: impl BufRead,
    budget: &mut Budget,
) -> io::Result<HashMap<String, Vec<u8>>> {
    let mut blobs = HashMap::new();
    loop {
        let mut header = String::new();
        if output.read_line(&mut header)? == 0 {
            return Ok(blobs);
        }
        // An object that is missing, as in a partial clone, has no size.
        let words: Vec<_> = header.split_whitespace().collect();
        let [id, _, size] = words[..] else { continue };
        let size: u64 = size.parse().map_err(io::Error::other)?;
        if budget.admits(size) {
            let mut blob = vec![0; size as usize];
            output.read_exact(&mut blob)?;
            blobs.insert(id.to_owned(), blob);
        } else {
            io::copy(&mut output.by_ref().take(size), &mut io::sink())?;
        }
        output.skip_until(b'\n')?;
    }
}

/// The layout is that of "Porcelain Format Version 2" in git-status(1).
fn status_entry(entry: &[u8]) -> Option<(PathBuf, Difference)> {
    let count = match entry.first()? {
        b'?' => 2,
        b'1' => 9,
        b'u' => 11,
        _ => return None,
    };
    let mut parts: Vec<_> = entry.splitn(count, |byte| *byte == b' ').collect();
    let path = path_of(parts.pop()?);
    let words: Vec<_> = parts.into_iter().filter_map(|part| str::from_utf8(part).ok()).collect();
    let difference = match words[..] {
        ["1", state, _, in_head, _, on_disk, head_id, _] => {
            let staged = match state.as_bytes() {
                [b'.', _] => Staged::No,
                [_, b'.'] => Staged::Wholly,
                _ => Staged::Partly,
            };
            Difference::new(in_head, head_id, on_disk, Some(staged))
        }
        ["u", _, _, _, ours, _, on_disk, _, our_id, _] => {
            Difference::new(ours, our_id, on_disk, Some(Staged::Conflict))
        }
        _ => Difference { staged: Some(Staged::No), ..Difference::default() },
    };
    Some((path, difference))
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn short_name(name: &str) -> &str {
    name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/remotes/")).unwrap_or(name)
}
