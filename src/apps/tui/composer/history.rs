//! Earlier prompts: a file that processes share, and the walk through them with Up and Down.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use serde::Deserialize;

use super::text;
use crate::support::file::{create_folder, without_bom};

/// How much of the file's end is read.
const TAIL: u64 = 2 << 20;
/// A longer prompt is not saved, since it would push the others out of the tail.
const MAX_SAVED: usize = 256 << 10;

/// The newest prompts in the file, oldest first. A missing or unreadable file has none. Blocks.
pub fn load(path: &Path) -> Vec<String> {
    #[derive(Deserialize)]
    struct Line {
        text: String,
    }

    let tail = read_tail(path).unwrap_or_else(|error| {
        tracing::debug!("no prompt history in {}: {error}", path.display());
        Vec::new()
    });
    // The line that the tail cuts in two fails to parse, as any damaged one does.
    without_bom(&String::from_utf8_lossy(&tail))
        .lines()
        .filter_map(|line| serde_json::from_str::<Line>(line).ok())
        .map(|line| text::clean(&line.text))
        .collect()
}

fn read_tail(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    let mut tail = Vec::new();
    file.take(TAIL).read_to_end(&mut tail)?;
    Ok(tail)
}

/// Adds a prompt in one write, so that lines from several processes do not mix. Blocks.
pub fn append(path: &Path, text: &str) -> io::Result<()> {
    if text.len() > MAX_SAVED {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        create_folder(folder)?;
    }
    let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
    let mut last = [b'\n'];
    file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
    let end_of_torn_line = if last == [b'\n'] { "" } else { "\n" };
    let line = serde_json::json!({ "text": text, "time": jiff::Timestamp::now().as_millisecond() });
    file.write_all(format!("{end_of_torn_line}{line}\n").as_bytes())
}

#[derive(Debug, Default)]
pub struct History {
    /// Newest first, so that a late load leaves a walk in its place.
    entries: Vec<String>,
    /// The entry that the editor was last given.
    recalled: Option<usize>,
    /// What the editor held when the walk began.
    draft: String,
}

impl History {
    /// Adds prompts, oldest first, from before all that are here.
    pub fn extend_older(&mut self, entries: Vec<String>) {
        self.entries.extend(entries.into_iter().rev().filter(|text| !text.trim().is_empty()));
        self.entries.dedup();
    }

    /// Remembers a prompt that was sent or cleared, and ends any walk.
    pub fn push(&mut self, text: &str) {
        self.recalled = None;
        if !text.trim().is_empty() && self.entries.first().is_none_or(|newest| newest != text) {
            self.entries.insert(0, text.to_owned());
        }
    }

    /// The prompt to show in place of `current`, which is what the editor holds.
    pub fn older(&mut self, current: &str) -> Option<&str> {
        // A recalled prompt that was edited is the draft now, and the former draft is kept too.
        if self.recalled.is_some_and(|index| self.entries[index] != current) {
            let former = std::mem::take(&mut self.draft);
            self.push(&former);
        }
        let index = self.recalled.map_or(0, |index| index + 1);
        let entry = self.entries.get(index)?;
        if self.recalled.replace(index).is_none() {
            current.clone_into(&mut self.draft);
        }
        Some(entry)
    }

    /// The next prompt towards the present, and last of all the unfinished draft.
    pub fn newer(&mut self) -> Option<&str> {
        self.recalled = self.recalled?.checked_sub(1);
        Some(self.recalled.map_or(&self.draft, |index| &self.entries[index]))
    }

    /// Each prompt once, newest first.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        self.entries.iter().map(String::as_str).filter(move |text| seen.insert(*text))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn history(entries: &[&str]) -> History {
        let mut history = History::default();
        for text in entries {
            history.push(text);
        }
        history
    }

    #[test]
    fn the_walk_ends_at_the_unfinished_draft() {
        let mut history = history(&["one", "two", "two", " "]);
        assert_eq!(history.newer(), None);
        assert_eq!(history.older("dra"), Some("two"));
        assert_eq!(history.older("two"), Some("one"));
        assert_eq!(history.older("one"), None);
        assert_eq!(history.newer(), Some("two"));
        assert_eq!(history.newer(), Some("dra"));
        assert_eq!(history.newer(), None);
    }

    #[test]
    fn a_draft_cleared_during_a_walk_is_the_first_to_return() {
        let mut history = history(&["one", "two"]);
        history.older("");
        history.push("a long draft");
        assert_eq!(history.older(""), Some("a long draft"));
    }

    #[test]
    fn editing_a_recalled_prompt_loses_neither_draft() {
        let mut history = history(&["one"]);
        history.older("first draft");
        assert_eq!(history.older("one more"), Some("first draft"));
        assert_eq!(history.newer(), Some("one more"));
    }

    #[test]
    fn a_late_load_goes_behind_the_walk() {
        let mut history = history(&["new"]);
        history.older("");
        history.extend_older(["new", "a", "b", "new"].map(String::from).into());
        assert_eq!(history.older("new"), Some("b"));
        assert_eq!(history.entries().collect::<Vec<_>>(), ["new", "b", "a"]);
    }

    #[test]
    fn the_file_is_private_and_shared_by_writers() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("new/history.jsonl");
        assert!(load(&path).is_empty());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..50).for_each(|_| append(&path, "two\n\"lines\"").unwrap()));
            }
        });
        assert_eq!(load(&path), ["two\n\"lines\""; 200]);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn damage_costs_only_its_own_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, b"\xef\xbb\xbf{\"text\":\"a\"} \r\n\xff\n\n{\"text\":\"to").unwrap();
        append(file.path(), "b").unwrap();
        assert_eq!(load(file.path()), ["a", "b"]);
    }

    #[test]
    fn only_the_tail_is_loaded_and_a_huge_prompt_does_not_fill_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let padding = " ".repeat(TAIL as usize);
        fs::write(&file, format!("{{\"text\":\"old\"}}\n{padding}\n")).unwrap();
        append(file.path(), "new").unwrap();
        append(file.path(), &padding).unwrap();
        assert_eq!(load(file.path()), ["new"]);
    }
}
