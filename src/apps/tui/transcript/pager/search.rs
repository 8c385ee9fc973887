//! Where a text occurs in a session's entries, folded parts included.

use ratatui::text::Line;

use super::entries::PagedEntries;

#[derive(Default)]
pub struct Matches {
    /// In lower case.
    needle: String,
    /// Each entry that holds it, and how often.
    entries: Vec<(usize, usize)>,
    total: usize,
}

/// One of the matches.
#[derive(Clone, Copy)]
pub struct Match {
    pub entry: usize,
    /// How many come before it in its entry.
    pub nth: usize,
    /// How many its entry has.
    pub of: usize,
}

impl Matches {
    pub fn find(needle: String, entries: &PagedEntries) -> anyhow::Result<Self> {
        let mut this = Self { needle, ..Self::default() };
        if !this.needle.is_empty() {
            entries.each(&mut |number, entry| {
                let count = entry.texts().into_iter().map(|text| this.count_in(text)).sum();
                if count > 0 {
                    this.entries.push((number, count));
                    this.total += count;
                }
            })?;
        }
        Ok(this)
    }

    fn count_in(&self, text: &str) -> usize {
        text.to_lowercase().matches(&self.needle).count()
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// How many are in the entries before that one.
    pub fn before(&self, entry: usize) -> usize {
        self.entries.iter().take_while(|(number, _)| *number < entry).map(|(_, count)| count).sum()
    }

    /// How many that entry has.
    pub fn within(&self, entry: usize) -> usize {
        self.before(entry + 1) - self.before(entry)
    }

    /// Counted from 0.
    pub fn get(&self, mut index: usize) -> Option<Match> {
        for &(entry, count) in &self.entries {
            if index < count {
                return Some(Match { entry, nth: index, of: count });
            }
            index -= count;
        }
        None
    }

    /// For each match that is whole in one of these rows, the index of its row.
    pub fn rows(&self, rows: &[Line]) -> Vec<usize> {
        let counts = rows.iter().map(|row| self.count_in(&row.to_string()));
        counts.enumerate().flat_map(|(index, count)| std::iter::repeat_n(index, count)).collect()
    }
}
