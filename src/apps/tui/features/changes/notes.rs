//! What a review has gathered so far: comments, findings, the files that were seen, and the reverts.

use std::collections::HashSet;

use super::findings::Finding;
use crate::seams::changes::FileChange;
use crate::seams::checkpoints::Move;

#[derive(Default)]
pub struct Notebook {
    pub notes: Vec<Note>,
    /// Counts the changes to the notes, and so gives each a number of its own.
    pub edition: u64,
    /// The message that the findings came from.
    pub review_id: Option<String>,
    /// Each path with the version of its diff, so that a file which changes again is unseen.
    seen: HashSet<(String, u64)>,
    /// Oldest first, each with what it was called.
    pub reverts: Vec<(Move, String)>,
    /// The message of a commit that did not go through.
    pub commit_message: Option<String>,
}

#[derive(Clone)]
pub struct Note {
    pub id: u64,
    pub author: Author,
    pub path: String,
    /// The file's earlier name, under which its lines may have been private.
    pub renamed_from: Option<String>,
    /// With none, it is about the whole file.
    pub place: Option<Place>,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    User,
    Review,
}

/// The lines that a note is about. It is shown below the last.
#[derive(Clone)]
pub struct Place {
    pub first: usize,
    pub last: usize,
    /// Whether the numbers are the old file's.
    pub is_removed: bool,
    /// By this the last line is found again after it has moved.
    pub last_text: Option<String>,
    /// The lines as a diff has them.
    pub quote: String,
}

impl Note {
    /// A model may name a file from the repository's top, or by the end of its path.
    pub fn is_about(&self, path: &str) -> bool {
        let ends_with =
            |whole: &str, end| whole.strip_suffix(end).is_some_and(|it| it.ends_with('/'));
        let is_close = || ends_with(path, &*self.path) || ends_with(&self.path, path);
        self.path == path || (self.author == Author::Review && is_close())
    }

    /// `src/a.rs:3-5`
    pub fn location(&self) -> String {
        let Some(Place { first, last, is_removed, .. }) = &self.place else {
            return self.path.clone();
        };
        let end = if first < last { format!("-{last}") } else { String::new() };
        let side = if *is_removed { " (before the change)" } else { "" };
        format!("{}:{first}{end}{side}", self.path)
    }
}

impl Notebook {
    pub fn comments(&self) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(|note| note.author == Author::User)
    }

    /// A finding that names one of the `files` exactly is about no other.
    pub fn about(&self, path: &str, files: &[FileChange]) -> Vec<Note> {
        let is_listed = |note: &Note| files.binary_search_by(|it| it.path.cmp(&note.path)).is_ok();
        let belongs = |note: &&Note| note.path == path || (note.is_about(path) && !is_listed(note));
        self.notes.iter().filter(belongs).cloned().collect()
    }

    pub fn add(&mut self, note: Note) {
        self.edition += 1;
        self.notes.push(Note { id: self.edition, ..note });
    }

    pub fn remove(&mut self, goes: impl Fn(&Note) -> bool) {
        self.edition += 1;
        self.notes.retain(|note| !goes(note));
    }

    pub fn replace_findings(&mut self, review_id: String, findings: Vec<Finding>) {
        self.review_id = Some(review_id);
        self.remove(|note| note.author == Author::Review);
        for Finding { path, line, text } in findings {
            let place = Place {
                first: line,
                last: line,
                is_removed: false,
                last_text: None,
                quote: String::new(),
            };
            let place = Some(place);
            self.add(Note { id: 0, author: Author::Review, path, renamed_from: None, place, text });
        }
    }

    /// A finding gives only a number, so it takes the text of that line when it is first shown.
    pub fn anchor(&mut self, id: u64, text: String) {
        let note = self.notes.iter_mut().find(|note| note.id == id);
        if let Some(place) = note.and_then(|note| note.place.as_mut()) {
            place.last_text.get_or_insert(text);
        }
    }

    pub fn has_seen(&self, file: &FileChange) -> bool {
        self.seen.contains(&(file.path.clone(), version(file)))
    }

    /// Returns whether it is seen now.
    pub fn toggle_seen(&mut self, file: &FileChange) -> bool {
        let key = (file.path.clone(), version(file));
        !self.seen.remove(&key) && self.seen.insert(key)
    }
}

pub fn version(file: &FileChange) -> u64 {
    file.patches.iter().fold(0, |all: u64, patch| all.rotate_left(1) ^ patch.version())
}
