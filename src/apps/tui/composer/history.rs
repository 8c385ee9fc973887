//! The walk through earlier prompts with Up and Down.

use std::collections::HashSet;

use super::text;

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
        let cleaned = entries.iter().rev().map(|entry| text::clean(entry));
        self.entries.extend(cleaned.filter(|text| !text.trim().is_empty()));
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
}
