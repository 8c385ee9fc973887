//! The first things said in a session, by which it is known in a list.

use ratatui::text::Line;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::core::session::{Flow, SessionStore};
use crate::log::{Event, Header, Passage, PassageRole, TurnStart, passages};
use crate::seams::race::RaceEntered;
use crate::seams::task_worktrees::WorktreeEntered;
use crate::support::text::one_line;

const MOST_SAID: usize = 6;
const MOST_BYTES: usize = 400;
/// A session is told from its start, so that a long one costs no more than another.
const MOST_EVENTS: u64 = 200;

/// Of a fork, it has only what comes after the events that it shares with its parent.
#[derive(Default)]
pub struct SessionPreview {
    /// Each is one clean line.
    said: Vec<Passage>,
    /// What it tried, if it ran in a race.
    variant: Option<String>,
    /// That of its worktree, if it had one.
    pub branch: Option<String>,
    pub first_turn: Option<u32>,
    pub is_damaged: bool,
}

impl SessionPreview {
    /// Blocks.
    pub fn read(store: &dyn SessionStore, header: &Header) -> Self {
        let first = header.seed_length.unwrap_or(0);
        let mut preview = Self::default();
        let read = store.read_from(&header.id, first, &mut |event| {
            preview.hear(&event);
            let is_enough =
                preview.said.len() >= MOST_SAID || event.seq.saturating_sub(first) >= MOST_EVENTS;
            if is_enough { Flow::Break(()) } else { Flow::Continue(()) }
        });
        Self { is_damaged: read.is_err(), ..preview }
    }

    /// What to call it, where it has no title of its own.
    pub fn name(&self) -> String {
        match (&self.variant, self.said.first()) {
            (Some(variant), _) => format!("Race: {variant}"),
            (None, Some(passage)) => passage.text.clone(),
            (None, None) if self.is_damaged => "(damaged)".to_owned(),
            (None, None) => "(nothing said yet)".to_owned(),
        }
    }

    /// A row to a passage.
    pub fn rows(&self, canvas: &Canvas) -> Lines {
        let row = |Passage { voice, text }: &Passage| match voice {
            PassageRole::User => concat([
                canvas.styled("accent", format!("{} ", canvas.theme.glyphs.prompt)),
                Line::from(text.clone()),
            ]),
            _ => canvas.styled("muted", format!("  {text}")),
        };
        self.said.iter().map(row).map(|line| canvas.clip(line)).collect()
    }

    fn hear(&mut self, event: &Event) {
        if let Some(TurnStart { turn }) = event.read() {
            self.first_turn.get_or_insert(turn);
        } else if let Some(RaceEntered { variant }) = event.read() {
            self.variant.get_or_insert(variant);
        } else if let Some(WorktreeEntered { branch, .. }) = event.read() {
            self.branch = branch.as_deref().map(one_line);
        }
        for Passage { voice, text } in passages(event) {
            if matches!(voice, PassageRole::User | PassageRole::Assistant) {
                let text = one_line(&text[..text.floor_char_boundary(MOST_BYTES)]);
                if !text.is_empty() {
                    self.said.push(Passage { voice, text });
                }
            }
        }
    }
}
