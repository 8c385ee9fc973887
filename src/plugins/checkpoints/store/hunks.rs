//! Takes one file of a change back, or one hunk of it, and moves a hunk in and out of git's index.
//! All of it works on bytes, so line endings and a missing last newline come through as they are.

use std::ffi::{OsStr, OsString};

use anyhow::{Context as _, bail, ensure};

use super::compare::{Change, Changes};
use super::git_reader::{Conversion, GitReader};
use super::job::Job;
use super::listing::{named, sides_of};
use super::merge::{hunks, lines, merge_text};
use super::tree::{Kind, Node, Snapshot};
use crate::plugins::checkpoints::protocol::ListedFile;
use crate::seams::changes::{ChangeKind, Hunk};
use crate::seams::checkpoints::Move;

const ONLY_IN_INDEX: &str = "the file differs only in git's index; unstage it";
const NO_SUCH_HUNK: &str = "that hunk cannot be told apart; act on the whole file";

impl Job<'_> {
    pub fn reversal(
        &self,
        change: &Move,
        file: &ListedFile,
        hunk: Option<Hunk>,
    ) -> anyhow::Result<Move> {
        let changes = self.changes_of(change)?;
        let (path, Change { old, new }) = named(&changes, &file.path).context(ONLY_IN_INDEX)?;
        ensure!(!old.is_left_out() && !new.is_left_out(), "there is no copy of {}", file.path);
        ensure!(!old.is_folder() && !new.is_folder(), "{} is or was a folder", file.path);
        if let Some(hunk) = hunk
            && let Some((_, sides)) = sides_of(&changes, file)
            && sides.old.kind == Kind::File
            && sides.new.kind == Kind::File
        {
            let bytes = self.texts(sides, &hunk)?.new_without_hunk;
            let without = Node { size: bytes.len() as u64, digest: self.store.put(&bytes)?, ..new };
            let back = Changes::from([(path, Change { old: new, new: without })]);
            return self.as_move(&Snapshot::default(), &back);
        }
        let mut back = Changes::from([(path, Change { old: new, new: old })]);
        if let ChangeKind::Renamed { from } = &file.kind
            && let Some((path, Change { old, new })) = named(&changes, from)
        {
            back.insert(path, Change { old: new, new: old });
        }
        self.as_move(&Snapshot::default(), &back)
    }

    /// The rest of the file's entry stays as it is, whatever the user has staged there.
    pub fn toggle_staged(
        &self,
        change: &Move,
        file: &ListedFile,
        hunk: &Hunk,
    ) -> anyhow::Result<bool> {
        let (path, change) = sides_of(&self.changes_of(change)?, file).context(ONLY_IN_INDEX)?;
        ensure!(change.old.kind == Kind::File && change.new.kind == Kind::File, NO_SUCH_HUNK);
        let Texts { mut old, mut old_with_hunk, .. } = self.texts(change, hunk)?;
        let git = GitReader::of(&self.folder)?;
        let whole = self.real(&path);
        let path = whole.strip_prefix(&git.top).context("the file is outside the repository")?;
        let conversion = git.conversions(&[path])?[0];
        ensure!(conversion != Conversion::Opaque, "git filters this file, so stage all of it");

        let listing = ["ls-files", "--stage", "--"].map(OsStr::new);
        let entry = git.run(&[&listing[..], &[path.as_os_str()]].concat(), b"")?;
        let entry = String::from_utf8_lossy(&entry);
        let words: Vec<_> = entry.split_whitespace().collect();
        let [mode, id, "0", ..] = words[..] else {
            bail!("stage the whole file: git does not track it, or it conflicts");
        };
        let staged = git.run(&["cat-file", "blob", id], b"")?;
        // Git leaves the line endings alone in a file that it already stores with CRLF.
        if conversion != Conversion::None && !staged.contains(&b'\r') {
            old = without_crlf(&old);
            old_with_hunk = without_crlf(&old_with_hunk);
        }

        let clash = "other changes to these lines are in the way; stage the whole file";
        let mut wanted = merge_text(&old, &staged, &old_with_hunk).context(clash)?;
        let was_staged = wanted == staged;
        if was_staged {
            // Taking a committed hunk out of the index would have the next commit undo it.
            let mut in_head = OsString::from("HEAD:");
            in_head.push(path);
            if let Ok(head) = git.run(&["cat-file".into(), "blob".into(), in_head], b"") {
                let with_hunk = merge_text(&old, &head, &old_with_hunk);
                ensure!(with_hunk != Some(head), "that hunk is committed already");
            }
            wanted = merge_text(&old_with_hunk, &staged, &old).context(clash)?;
        }
        let id = git.run(&["hash-object", "-w", "--no-filters", "--stdin"], &wanted)?;
        let id = String::from_utf8_lossy(id.trim_ascii());
        let update = ["update-index", "--cacheinfo", mode, &id].map(OsStr::new);
        git.run(&[&update[..], &[path.as_os_str()]].concat(), b"")?;
        Ok(!was_staged)
    }

    fn texts(&self, change: Change, hunk: &Hunk) -> anyhow::Result<Texts> {
        let both = self.store.text(change.old)?.zip(self.store.text(change.new)?);
        both.and_then(|(old, new)| Texts::around(old, &new, hunk)).context(NO_SUCH_HUNK)
    }
}

struct Texts {
    old: Vec<u8>,
    old_with_hunk: Vec<u8>,
    new_without_hunk: Vec<u8>,
}

impl Texts {
    /// `None` unless the hunk starts where a run of changed lines does, and ends where one does.
    fn around(old: Vec<u8>, new: &[u8], hunk: &Hunk) -> Option<Self> {
        let old_lines = lines(&old);
        let new_lines = lines(new);
        let mut has_start = false;
        let mut has_end = false;
        let mut removed = 0;
        let mut added = 0;
        for (gone, come) in hunks(&old_lines, &new_lines) {
            has_start |=
                gone.start == hunk.old.start && gone.start + added - removed == hunk.new.start;
            removed += gone.len();
            added += come.len();
            has_end |=
                has_start && gone.end == hunk.old.end && gone.end + added - removed == hunk.new.end;
        }
        if !has_end {
            return None;
        }
        let mut with_hunk = old_lines.clone();
        with_hunk.splice(hunk.old.clone(), new_lines[hunk.new.clone()].iter().copied());
        let mut without_hunk = new_lines.clone();
        without_hunk.splice(hunk.new.clone(), old_lines[hunk.old.clone()].iter().copied());
        let old_with_hunk = with_hunk.concat();
        let new_without_hunk = without_hunk.concat();
        Some(Self { old, old_with_hunk, new_without_hunk })
    }
}

fn without_crlf(text: &[u8]) -> Vec<u8> {
    let mut bare = Vec::with_capacity(text.len());
    for line in lines(text) {
        match line.strip_suffix(b"\r\n") {
            Some(rest) => bare.extend(rest.iter().chain(b"\n")),
            None => bare.extend(line),
        }
    }
    bare
}
