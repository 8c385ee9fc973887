//! What a log says of a change to the files, for people to read.

use serde::{Deserialize, Serialize};

use crate::log::{Body, Card, Record};
use crate::seams::changes::LineCounts;

/// Follows each [`Moved`](super::Moved) by tools that is not empty.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FilesChanged {
    pub turn: u32,
    /// How many files changed that no call's card shows a diff of.
    pub count: usize,
    /// The first of those.
    pub files: Vec<ChangedFile>,
    /// What the whole turn has changed so far, by any means.
    pub turn_files: usize,
    pub turn_lines: LineCounts,
}

impl Record for FilesChanged {
    const TYPE: &str = "checkpoint/changed";
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    /// Absent if the file is binary, or too large to compare.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<LineCounts>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
}

impl LineCounts {
    /// Those of the diff that a card shows, if it shows one.
    pub fn of_card(card: &Card) -> Option<Self> {
        let Some(Body::Diff { unified, .. }) = &card.body else { return None };
        let count = |sign| unified.lines().filter(|line| line.starts_with(sign)).count() as u64;
        let counted = || Self { added: count('+'), removed: count('-') };
        // The summary counts all of a diff that was cut short.
        Some(Self::of_summary(&card.summary).unwrap_or_else(counted))
    }

    /// Reads `+3 -1`.
    pub fn of_summary(summary: &str) -> Option<Self> {
        let (added, removed) = summary.strip_prefix('+')?.split_once(" -")?;
        Some(Self { added: added.parse().ok()?, removed: removed.parse().ok()? })
    }
}
