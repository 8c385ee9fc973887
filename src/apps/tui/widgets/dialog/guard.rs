//! Keeps keys that were meant for the draft from answering a dialog that opened by itself.
//!
//! The dialog gets the keys only after a quiet moment in sight: by itself if the draft is empty,
//! and otherwise when the user moves to it. Typing anything else hands them back.

use std::time::{Duration, Instant};

use super::{Focus, Stroke, Taken};
use crate::apps::tui::input::Nav;
use crate::apps::tui::widgets::draft::ComposerState;

/// Longer than the gap between keys, and than the time that it takes to notice and stop typing.
const QUIET: Duration = Duration::from_millis(600);

#[derive(Default)]
pub enum Guard {
    #[default]
    Unseen,
    /// Until then.
    Waiting(Instant),
    Ready,
    Focused,
}

impl Guard {
    pub fn deadline(&self) -> Option<Instant> {
        if let Self::Waiting(until) = self { Some(*until) } else { None }
    }

    /// Called as the dialog is drawn.
    pub fn focus(&mut self, draft: &ComposerState, now: Instant) -> Focus {
        if matches!(self, Self::Unseen) {
            *self = Self::Waiting(now + QUIET);
        }
        self.catch_up(draft, now);
        if matches!(self, Self::Focused) { Focus::Dialog } else { Focus::Draft }
    }

    /// `None` lets the stroke through to the dialog.
    pub fn screen(
        &mut self,
        stroke: &Stroke,
        draft: &ComposerState,
        now: Instant,
    ) -> Option<Taken> {
        self.catch_up(draft, now);
        match (&*self, stroke.nav_while_typing()) {
            (Self::Focused, _) | (Self::Ready, Some(Nav::Close | Nav::PageUp | Nav::PageDown)) => {
                None
            }
            (Self::Ready, _) if matches!(stroke, Stroke::Click(_)) => None,
            (Self::Ready, Some(Nav::Previous | Nav::Next | Nav::Advance)) => {
                *self = Self::Focused;
                Some(Taken::Yes)
            }
            // These would send the draft to a turn that is waiting on the dialog.
            (_, Some(Nav::Accept | Nav::Advance)) => {
                self.give_to_draft(now);
                Some(Taken::Yes)
            }
            (Self::Waiting(_), Some(Nav::Previous | Nav::Next)) => Some(Taken::Yes),
            _ => Some(self.give_to_draft(now)),
        }
    }

    pub fn give_to_draft(&mut self, now: Instant) -> Taken {
        if !matches!(self, Self::Unseen) {
            *self = Self::Waiting(now + QUIET);
        }
        Taken::No
    }

    fn catch_up(&mut self, draft: &ComposerState, now: Instant) {
        if self.deadline().is_some_and(|until| until <= now) {
            *self = if draft.editor.is_empty() { Self::Focused } else { Self::Ready };
        }
    }
}
