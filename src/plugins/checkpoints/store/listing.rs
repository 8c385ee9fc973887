//! Changes as people read them: a list of files, and the diff of one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Write as _;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::compare::{Change, Changes};
use super::coverage;
use super::job::Job;
use super::objects::Collected;
use super::repository::repository_of;
use super::tree::{Digest, Kind, Node, Snapshot};
use crate::plugins::checkpoints::protocol::{Listed, ListedFile};
use crate::seams::changes::{ChangeKind, Excerpt, LineCounts};
use crate::seams::checkpoints::Move;
use crate::support::diff::LineDiff;

/// Nobody reads the counts of more files than this, and each takes a diff.
pub const MOST_COUNTED: usize = 5000;
const DIFF_LIMIT: Duration = Duration::from_millis(500);

type KnownCounts = HashMap<[Digest; 2], Option<LineCounts>>;

/// The Changes pane asks again after every call, mostly about the same files.
static COUNTS: LazyLock<Mutex<KnownCounts>> = LazyLock::new(Mutex::default);

impl Job<'_> {
    /// Each file from before its first change to after its last, which leaves out what others did
    /// to the rest between the moves.
    pub fn summarise(&self, moves: &[Move]) -> anyhow::Result<Listed> {
        let mut net = Changes::new();
        let mut caveats = Vec::new();
        let mut last = Snapshot::default();
        for change in moves {
            let (from, to) =
                match self.load(&change.from).and_then(|it| Ok((it, self.load(&change.to)?))) {
                    Err(error) if error.is::<Collected>() => {
                        caveats = vec!["The oldest checkpoints are no longer kept.".to_owned()];
                        continue;
                    }
                    loaded => loaded?,
                };
            for (path, change) in self.changes(&from, &to)? {
                if repository_of(&path, change, &to.git_roots).is_none() {
                    net.entry(path).or_insert(change).new = change.new;
                }
            }
            last = to;
        }
        net.retain(|_, change| change.old != change.new);
        let mut listed = self.list(&Snapshot::default(), &net)?;
        listed.files.retain(|file| !file.path.ends_with('/'));
        listed.caveats = [caveats, coverage::sentences(last.left_out.iter())].concat();
        Ok(listed)
    }

    /// What git keeps is in the move and not in the list. A folder is listed only where nothing in
    /// it is, and its name ends in `/`.
    pub fn list(&self, base: &Snapshot, changes: &Changes) -> anyhow::Result<Listed> {
        let shown: Vec<_> = (changes.iter())
            .filter(|(path, change)| repository_of(path, **change, &base.git_roots).is_none())
            .collect();
        let renames = self.renames(&shown)?;
        let mut files = Vec::new();
        let mut moved = HashSet::new();
        for (index, (path, change)) in shown.iter().enumerate() {
            let Change { mut old, new } = **change;
            let kind = match (is_file(old), is_file(new)) {
                (true, true) => ChangeKind::Modified,
                (true, false) => ChangeKind::Deleted,
                (false, true) => match renames.get(path) {
                    Some(from) => {
                        old = changes[*from].old;
                        moved.insert(spell(from));
                        ChangeKind::Renamed { from: spell(from) }
                    }
                    None => ChangeKind::Added,
                },
                (false, false) => {
                    let has_more =
                        shown.get(index + 1).is_some_and(|(next, _)| next.starts_with(path));
                    files.extend(folder_entry(path, **change).filter(|_| !has_more));
                    continue;
                }
            };
            let lines = if files.len() < MOST_COUNTED { self.count_lines(old, new)? } else { None };
            files.push(ListedFile { path: spell(path), kind, lines, version: version(old, new) });
        }
        files.retain(|file| file.kind != ChangeKind::Deleted || !moved.contains(&file.path));
        Ok(Listed { change: self.as_move(base, changes)?, files, caveats: Vec::new() })
    }

    fn count_lines(&self, old: Node, new: Node) -> anyhow::Result<Option<LineCounts>> {
        let key = [old.digest, new.digest];
        if let Some(known) = COUNTS.lock().get(&key) {
            return Ok(*known);
        }
        let counts = self.with_diff(old, new, |diff| LineCounts {
            added: diff.added() as u64,
            removed: diff.removed() as u64,
        })?;
        let mut known = COUNTS.lock();
        if known.len() > 4 * MOST_COUNTED {
            known.clear();
        }
        known.insert(key, counts);
        Ok(counts)
    }

    fn with_diff<T>(
        &self,
        old: Node,
        new: Node,
        read: impl Fn(&LineDiff) -> T,
    ) -> anyhow::Result<Option<T>> {
        let Some((old, new)) = self.store.text(old)?.zip(self.store.text(new)?) else {
            return Ok(None);
        };
        let deadline = Some(Instant::now() + DIFF_LIMIT);
        Ok(Some(read(&LineDiff::between(&spell_bytes(&old), &spell_bytes(&new), deadline))))
    }

    /// The hunks of a unified diff. A line that starts with `\` is a remark.
    pub fn patch(
        &self,
        change: &Move,
        file: &ListedFile,
        wanted: &Excerpt,
    ) -> anyhow::Result<String> {
        let changes = self.changes_of(change)?;
        // A file that differs only in git's index is listed, and is no change.
        let Some((_, Change { old, new })) = sides_of(&changes, file) else {
            return Ok(String::new());
        };
        let mut text = remark(old, new).map(|it| format!("\\ {it}\n")).unwrap_or_default();
        let unified = |diff: &LineDiff| diff.unified_with_remarks(wanted.context, &wanted.around);
        match self.with_diff(old, new, unified)? {
            Some(hunks) => text += &hunks,
            None => text += "\\ Binary, or too large to compare\n",
        }
        Ok(text)
    }

    /// The files that have a changed line with `needle` in it, in any case.
    pub fn search(&self, change: &Move, needle: &str) -> anyhow::Result<BTreeSet<String>> {
        let needle = needle.to_lowercase();
        let holds_it = |diff: &LineDiff| {
            let unified = diff.unified_with_remarks(0, &[]).to_lowercase();
            let mut changed = unified.lines().filter_map(|line| line.strip_prefix(['+', '-']));
            changed.any(|line| line.contains(&needle))
        };
        let mut found = BTreeSet::new();
        for (path, Change { old, new }) in self.changes_of(change)? {
            if self.with_diff(old, new, holds_it)? == Some(true) {
                found.insert(spell(&path));
            }
        }
        Ok(found)
    }
}

/// The change to the path that a list spells so.
pub fn named(changes: &Changes, name: &str) -> Option<(PathBuf, Change)> {
    let found = changes.iter().find(|(path, _)| spell(path) == name.trim_end_matches('/'));
    found.map(|(path, change)| (path.clone(), *change))
}

/// The same for a listed file, whose old side lies under another name if it was renamed.
pub fn sides_of(changes: &Changes, file: &ListedFile) -> Option<(PathBuf, Change)> {
    let (path, mut sides) = named(changes, &file.path)?;
    if let ChangeKind::Renamed { from } = &file.kind
        && let Some((_, source)) = named(changes, from)
    {
        sides.old = source.old;
    }
    Some((path, sides))
}

/// One that was left out counts too, although its bytes are not known.
pub fn is_file(node: Node) -> bool {
    node.has_content() || (node.is_left_out() && node.size > 0)
}

fn version(old: Node, new: Node) -> u64 {
    let facts = [old, new].map(|node| (node.kind as u8, node.mode, node.size, node.digest));
    BuildHasherDefault::<DefaultHasher>::new().hash_one(facts)
}

fn folder_entry(path: &Path, Change { old, new }: Change) -> Option<ListedFile> {
    let kind = match (old.is_folder(), new.is_folder()) {
        (true, true) => ChangeKind::Modified,
        (true, false) => ChangeKind::Deleted,
        (false, true) => ChangeKind::Added,
        (false, false) => return None,
    };
    Some(ListedFile { path: spell(path) + "/", kind, lines: None, version: version(old, new) })
}

fn remark(old: Node, new: Node) -> Option<String> {
    if new.kind == Kind::Link {
        return Some("A symbolic link".to_owned());
    }
    if old.kind != new.kind || old.mode == new.mode {
        return None;
    }
    Some(match (old.mode ^ new.mode) & !0o111 {
        0 if new.mode > old.mode => "Made executable".to_owned(),
        0 => "No longer executable".to_owned(),
        _ => format!("Mode {:o} becomes {:o}", old.mode, new.mode),
    })
}

/// A path as the user is shown it, and as a goal names it.
pub fn spell(path: &Path) -> String {
    if path.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        spell_bytes(path.as_os_str().as_bytes())
    }
}

/// With `\xe9` for a byte that is not UTF-8, so that a change from one to another shows.
fn spell_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        // Writing to a string cannot fail.
        let _ = write!(text, "{}", chunk.invalid().escape_ascii());
    }
    text
}
