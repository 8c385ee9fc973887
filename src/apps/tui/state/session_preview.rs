//! The first things said in a session, by which it is known in a list.

use ratatui::text::Line;

use crate::apps::tui::render::text::concat;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::log::{Event, Passage, PassageRole, SessionId, passages};
use crate::support::text::one_line;

const MOST_SAID: usize = 6;
const MOST_BYTES: usize = 400;

/// Each passage is one clean line.
#[derive(Default)]
pub struct SessionPreview(Vec<Passage>);

impl SessionPreview {
    pub fn hear(&mut self, event: &Event) {
        for Passage { voice, text } in passages(event) {
            if matches!(voice, PassageRole::User | PassageRole::Assistant) {
                let text = one_line(&text[..text.floor_char_boundary(MOST_BYTES)]);
                if !text.is_empty() {
                    self.0.push(Passage { voice, text });
                }
            }
        }
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= MOST_SAID
    }

    pub fn first(&self) -> Option<&str> {
        self.0.first().map(|passage| &*passage.text)
    }

    /// A row to a passage, and then the session's id.
    pub fn rows(&self, id: &SessionId, canvas: &Canvas) -> Lines {
        let row = |Passage { voice, text }: &Passage| match voice {
            PassageRole::User => concat([
                canvas.styled("accent", format!("{} ", canvas.theme.glyphs.prompt)),
                Line::from(text.clone()),
            ]),
            _ => canvas.styled("muted", format!("  {text}")),
        };
        let id = canvas.styled("muted", one_line(&id.0));
        self.0.iter().map(row).chain([id]).map(|line| canvas.clip(line)).collect()
    }
}
