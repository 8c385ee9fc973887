//! Converts a checkpoint of 0.1.0, which is a git tree in the temp folder, when it is first needed.
//! A commit of the workspace is converted in the same way.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use anyhow::{Context as _, bail, ensure};
use rusqlite::OptionalExtension;

use super::compare::Lookup;
use super::git;
use super::git_folder::GitFolder;
use super::job::Job;
use super::tree::{Digest, Kind, Listing, Node, Snapshot, decode_entry, encode_entry};
use crate::seams::checkpoints::TreeId;
use crate::support::path::expand;
use crate::support::words::hex;

const TREE: &str = "40000";
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const MOST_DEPTH: usize = 128;

impl Job<'_> {
    /// The snapshot names no folder: it lacks what git ignored, so the files cannot be made exactly so.
    pub fn convert_git_tree(&self, id: &TreeId) -> anyhow::Result<Snapshot> {
        let repository = GitFolder::holding(&self.folder);
        let top = match self.converted(TREE, id)? {
            Some(node) => node,
            None => {
                self.convert(TREE, id, &mut GitObjects::open(self, id, repository.as_ref())?, 0)?
            }
        };
        let with_root =
            |node| Snapshot { roots: [(PathBuf::new(), node)].into(), ..Snapshot::default() };
        // The tree is of the whole repository, unless the workspace was ignored in it.
        let prefix =
            repository.and_then(|git| Some(self.folder.strip_prefix(git.top).ok()?.to_owned()));
        let own = Lookup::new(self, &with_root(top)).get(&prefix.unwrap_or_default())?;
        let snapshot = with_root(own.filter(|node| node.is_folder()).unwrap_or(top));
        self.keep(&snapshot)?;
        Ok(snapshot)
    }

    fn converted(&self, mode: &str, id: &str) -> anyhow::Result<Option<Node>> {
        let db = self.store.db();
        let mut query = db.prepare_cached("SELECT node FROM converted WHERE git_id = ?")?;
        let found: Option<Vec<u8>> =
            query.query_row([format!("{mode} {id}")], |row| row.get(0)).optional()?;
        Ok(found.and_then(|bytes| Some(decode_entry(&mut &*bytes)?.1)))
    }

    fn convert(
        &self,
        mode: &str,
        id: &str,
        objects: &mut GitObjects,
        depth: usize,
    ) -> anyhow::Result<Node> {
        if let Some(node) = self.converted(mode, id)? {
            return Ok(node);
        }
        ensure!(depth < MOST_DEPTH, "the checkpoint is damaged");
        let stored = |kind, mode, bytes: &[u8]| {
            anyhow::Ok(Node {
                kind,
                mode,
                size: bytes.len() as u64,
                digest: self.store.put(bytes)?,
            })
        };
        // Git had only a stand-in for these, which must not be written in the file's place.
        let unsaved =
            Node { size: 1, digest: Digest::of(id.as_bytes()), ..Node::bare(Kind::TooLarge) };
        let node = match mode {
            "160000" => Node::bare(Kind::Irrelevant),
            _ if objects.stand_ins.contains(id) => unsaved,
            TREE => {
                let mut listing = Vec::new();
                for (name, node) in self.convert_entries(
                    &objects.read(&format!("{id}^{{tree}}"))?,
                    id.len() / 2,
                    objects,
                    depth,
                )? {
                    encode_entry(&mut listing, &name, node);
                }
                Node { digest: self.store.put(&listing)?, ..Node::folder(0o755) }
            }
            "120000" => stored(Kind::Link, 0, &objects.read(id)?)?,
            _ => match objects.read(id)? {
                bytes if bytes.starts_with(LFS_POINTER) => unsaved,
                bytes => stored(Kind::File, if mode == "100755" { 0o755 } else { 0o644 }, &bytes)?,
            },
        };
        let mut bytes = Vec::new();
        encode_entry(&mut bytes, "".as_ref(), node);
        let sql = "INSERT OR REPLACE INTO converted VALUES (?, ?)";
        self.store.db().prepare_cached(sql)?.execute((format!("{mode} {id}"), bytes))?;
        Ok(node)
    }

    /// Each entry of a git tree is a mode, a space, a name, a zero and an id.
    fn convert_entries(
        &self,
        mut tree: &[u8],
        id_length: usize,
        objects: &mut GitObjects,
        depth: usize,
    ) -> anyhow::Result<Listing> {
        let mut listing = Listing::new();
        while !tree.is_empty() {
            let mut next = || {
                let mode = tree.split_off(..tree.iter().position(|byte| *byte == b' ')?)?;
                let name = &tree.split_off(..tree.iter().position(|byte| *byte == 0)?)?[1..];
                let id = &tree.split_off(..=id_length)?[1..];
                Some((str::from_utf8(mode).ok()?, OsStr::from_bytes(name), hex(id)))
            };
            let (mode, name, id) = next().context("the checkpoint is damaged")?;
            // Commands could write to the old store.
            let is_plain =
                Path::new(name).components().eq([Component::Normal(name)]) && name != ".git";
            ensure!(is_plain, "the checkpoint is damaged");
            listing.push((name.to_owned(), self.convert(mode, &id, objects, depth + 1)?));
        }
        listing.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        Ok(listing)
    }
}

/// `git cat-file --batch`, in an empty repository that borrows the old store's objects and the
/// workspace's.
struct GitObjects {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    stand_ins: HashSet<String>,
    old_store: PathBuf,
    _repository: tempfile::TempDir,
}

impl GitObjects {
    fn open(job: &Job, id: &str, workspace: Option<&GitFolder>) -> anyhow::Result<Self> {
        let parent = job.workspace.custom_folder.as_deref().map_or_else(std::env::temp_dir, expand);
        let old_store =
            parent.join(format!("dsh-checkpoints-{}", rustix::process::getuid().as_raw()));
        let repository = tempfile::tempdir_in(&job.store.folder)?;
        let format = if id.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        git::run(repository.path(), &[&"init", &"-q", &"--bare", &"--template=", &format])?;
        let lenders = [Some(&old_store), workspace.map(|git| &git.common)].into_iter().flatten();
        let alternates: String =
            lenders.map(|it| format!("{}\n", it.join("objects").display())).collect();
        fs::write(repository.path().join("objects/info/alternates"), alternates)?;
        let mut command = git::command(repository.path());
        command.args(["--git-dir=.", "cat-file", "--batch"]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let stand_ins = fs::read_to_string(old_store.join("large")).unwrap_or_default();
        Ok(Self {
            input: child.stdin.take().context("git has no input")?,
            output: BufReader::new(child.stdout.take().context("git has no output")?),
            child,
            stand_ins: stand_ins.lines().map(str::to_owned).collect(),
            old_store,
            _repository: repository,
        })
    }

    fn read(&mut self, id: &str) -> anyhow::Result<Vec<u8>> {
        self.input.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        let Some(size) = header.split_whitespace().nth(2).and_then(|it| it.parse::<u64>().ok())
        else {
            bail!(
                "the checkpoint is no longer in {}, where 0.1.0 kept it",
                self.old_store.display()
            );
        };
        let mut bytes = Vec::new();
        // A newline follows each object.
        self.output.by_ref().take(size + 1).read_to_end(&mut bytes)?;
        bytes.pop();
        ensure!(bytes.len() as u64 == size, "git ended early");
        Ok(bytes)
    }
}

impl Drop for GitObjects {
    fn drop(&mut self) {
        // Either fails only if it has gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
