//! The files as they are against a commit. Both sides go into the store, so that the result can be
//! shown and taken back like any other change.

use std::path::Path;

use super::compare::{Change, Changes};
use super::disk;
use super::git_reader::{ABSENT, Budget, Conversion, Difference, GitReader, LINK, SUBMODULE};
use super::job::Job;
use super::listing::{MOST_COUNTED, spell};
use super::merge::{is_crlf, with_crlf};
use super::tree::{Kind, Node, Snapshot};
use super::worktree::Record;
use crate::plugins::checkpoints::protocol::{GitBase, Listed};
use crate::seams::changes::Staged;

/// Of each side. The files beyond it are listed with no diff.
const MOST_BYTES: u64 = 128 << 20;
/// A folder that git should have been told to ignore can hold any number.
const MOST_LISTED: usize = 20_000;

/// A file that is there, and whose bytes are not known.
const UNREAD: Node = Node { size: 1, ..Node::bare(Kind::OverBudget) };

impl Job<'_> {
    /// Also returns the name of the base branch.
    pub fn compare_with_git(&self, base: &GitBase) -> anyhow::Result<(Listed, Option<String>)> {
        let git = GitReader::of(&self.folder)?;
        let mut differences = git.uncommitted()?;
        let mut base_name = None;
        if let GitBase::Branch(branch) = base {
            let branch =
                branch.clone().or_else(|| self.base_of_task().filter(|it| git.has_commit(it)));
            let (commit, name) = git.fork_point(branch.as_deref())?;
            base_name = Some(name);
            for (path, committed) in git.committed_since(&commit)? {
                let difference = differences.entry(path).or_insert_with(|| committed.clone());
                difference.old_mode = committed.old_mode;
                difference.old_id = committed.old_id;
            }
        }
        let mut caveats = Vec::new();
        let is_submodule = |it: &Difference| it.old_mode == SUBMODULE || it.new_mode == SUBMODULE;
        let (submodules, mut files): (Vec<_>, Vec<_>) =
            differences.iter().partition(|(_, difference)| is_submodule(difference));
        if !submodules.is_empty() {
            let names: Vec<_> = submodules.iter().map(|(path, _)| spell(path)).collect();
            caveats.push(format!("Submodules at another commit: {}.", names.join(", ")));
        }
        // What git tracks comes first, so that a flood of new files does not use the budget up.
        files.sort_by_key(|(_, difference)| difference.old_mode == ABSENT);
        if files.len() > MOST_LISTED {
            caveats.push(format!("{} more files are not listed.", files.len() - MOST_LISTED));
            files.truncate(MOST_LISTED);
        }

        let bytes_of_one = self.workspace.limits.max_file_bytes;
        let mut budget = Budget { files: MOST_COUNTED, bytes: MOST_BYTES, bytes_of_one };
        let paths: Vec<&Path> = files.iter().map(|(path, _)| path.as_path()).collect();
        let conversions = git.conversions(&paths)?;
        let in_base = files.iter().filter(|(_, difference)| difference.old_mode != ABSENT);
        let ids: Vec<&str> = in_base.map(|(_, difference)| &*difference.old_id).collect();
        let blobs = git.blobs(&ids, budget)?;

        let mut changes = Changes::new();
        let mut has_opaque = false;
        for ((path, difference), conversion) in files.into_iter().zip(conversions) {
            let path = git.as_seen_from(&self.folder, path);
            let new = self.probe_within(&path, &mut budget)?;
            let old = match blobs.get(&difference.old_id) {
                _ if difference.old_mode == ABSENT => Node::MISSING,
                Some(blob) if conversion != Conversion::Opaque => {
                    self.as_checked_out(blob, difference, conversion, new)?
                }
                _ => Node { kind: Kind::Unread, ..UNREAD },
            };
            has_opaque |= conversion == Conversion::Opaque && !old.is_missing();
            // What would be committed must be seen, even if the file itself is as it was.
            if old != new || difference.staged.is_some_and(|staged| staged != Staged::No) {
                changes.insert(path, Change { old, new });
            }
        }
        if has_opaque {
            caveats
                .push("A file that git filters or recodes, as LFS does, has no diff.".to_owned());
        }
        Ok((Listed { caveats, ..self.list(&Snapshot::default(), &changes)? }, base_name))
    }

    /// In a task's worktree, the branch that the task left.
    fn base_of_task(&self) -> Option<String> {
        Record::around(self.home, &self.folder)?.task?.branch?.base
    }

    fn probe_within(&self, path: &Path, budget: &mut Budget) -> anyhow::Result<Node> {
        match disk::stat(&self.real(path)) {
            Ok(Some(stat)) if !budget.admits(stat.st_size as u64) => Ok(UNREAD),
            _ => Ok(self.probe(path)?.shallow()),
        }
    }

    /// Stores the commit's file as it would lie in the place of `new`.
    fn as_checked_out(
        &self,
        blob: &[u8],
        difference: &Difference,
        conversion: Conversion,
        new: Node,
    ) -> anyhow::Result<Node> {
        if difference.old_mode == LINK {
            let digest = self.store.put(blob)?;
            return Ok(Node { size: blob.len() as u64, digest, ..Node::bare(Kind::Link) });
        }
        let mut converted = None;
        if conversion != Conversion::None {
            let present = if new.kind == Kind::File { self.store.text(new)? } else { None };
            converted = with_line_endings(blob, conversion, present.as_deref());
        }
        let bytes = converted.as_deref().unwrap_or(blob);
        let mode = old_permissions(difference, new);
        Ok(Node {
            kind: Kind::File,
            mode,
            size: bytes.len() as u64,
            digest: self.store.put(bytes)?,
        })
    }
}

/// The blob with CRLF, if git takes those out of the `present` file or would put them in a new one.
fn with_line_endings(
    blob: &[u8],
    conversion: Conversion,
    present: Option<&[u8]>,
) -> Option<Vec<u8>> {
    let wants_crlf = match present.filter(|text| text.contains(&b'\n')) {
        Some(text) if is_crlf(text) => conversion != Conversion::None,
        Some(text) if !text.contains(&b'\r') => false,
        _ => conversion == Conversion::Crlf,
    };
    (wants_crlf && !blob.contains(&b'\r') && !blob.contains(&0)).then(|| with_crlf(blob))
}

/// Git knows only whether a file is executable, so the other bits stay as they are.
fn old_permissions(difference: &Difference, new: Node) -> u16 {
    let was_executable = difference.old_mode & 0o100 != 0;
    let present = if new.kind == Kind::File { new.mode } else { 0o644 };
    if new.kind == Kind::File && difference.old_mode == difference.new_mode {
        present
    } else if was_executable {
        present | ((present & 0o444) >> 2)
    } else {
        present & !0o111
    }
}
