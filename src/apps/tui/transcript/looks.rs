//! Reads and searches that follow each other are shown as one row.

use indexmap::IndexSet;
use ratatui::text::Line;

use super::{ToolCard, Transcript, TranscriptEntry};
use crate::apps::tui::render::text::concat;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::log::Activity;
use crate::support::text::one_line;
use crate::support::words::counted;

pub(super) struct Looks<'a> {
    cards: Vec<&'a ToolCard>,
    /// How many entries they span, with the reasoning between them.
    pub entries: usize,
    /// What comes next may be one more of them.
    pub may_grow: bool,
}

impl Transcript {
    /// The reads and searches from the entry `first` on, if that is one.
    pub(super) fn looks_from(&self, first: usize) -> Option<Looks<'_>> {
        let mut looks = Looks { cards: Vec::new(), entries: 0, may_grow: self.turn.is_some() };
        for (index, entry) in (first..).map_while(|number| self.entry(number)).enumerate() {
            match entry {
                TranscriptEntry::Tool(card) if card.look().is_some() => {
                    looks.cards.push(card);
                    looks.entries = index + 1;
                }
                TranscriptEntry::Reasoning(_) if index > 0 => {}
                other => {
                    looks.may_grow &=
                        matches!(other, TranscriptEntry::Tool(card) if card.is_running());
                    break;
                }
            }
        }
        (looks.entries > 0).then_some(looks)
    }
}

impl Looks<'_> {
    /// `● Looked at 6 files, 2 searches  core.py, termui.py, …`. One look alone keeps its own card.
    pub fn row(&self, canvas: &Canvas) -> Option<Line<'static>> {
        if self.cards.len() < 2 {
            return None;
        }
        let titles = |activity| {
            let cards = self.cards.iter().filter(move |card| card.look() == Some(activity));
            cards.map(|card| card.title.as_str())
        };
        let files: IndexSet<_> = titles(Activity::Read).collect();
        let searches: Vec<_> = titles(Activity::Search).collect();
        let file_count = counted(files.len(), ["file", "files"]);
        let search_count = counted(searches.len(), ["search", "searches"]);
        let (verb, counts) = match (files.len(), searches.len()) {
            (0, _) => ("Ran", search_count),
            (_, 0) => ("Looked at", file_count),
            _ => ("Looked at", format!("{file_count}, {search_count}")),
        };
        let names = files.iter().filter_map(|path| path.trim_end_matches('/').rsplit('/').next());
        let patterns = searches.iter().map(|pattern| format!("\"{pattern}\""));
        let names: Vec<_> = names.map(str::to_owned).chain(patterns).take(canvas.width).collect();
        let mark =
            if canvas.plain { String::new() } else { format!("  {} ", canvas.theme.glyphs.done) };
        Some(canvas.narrowed(1).clip(concat([
            canvas.styled("success", mark),
            format!("{verb} {counts}  ").into(),
            canvas.styled("muted", one_line(&names.join(", "))),
        ])))
    }
}
