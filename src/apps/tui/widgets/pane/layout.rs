//! Shares the screen between the chat and the front pane.

use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, pad};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Chat,
    Pane,
}

/// Everything but `Alone` has a row of tabs on top.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arrangement {
    /// The chat, with no pane open.
    #[default]
    Alone,
    /// The chat in so many columns, a bar, and the pane.
    Split(usize),
    Tabbed(Side),
}

impl Arrangement {
    /// How much of the screen's `width` a side has, if it is in sight.
    pub fn columns(self, side: Side, width: usize) -> Option<usize> {
        match (self, side) {
            (Self::Split(chat), Side::Chat) => Some(chat),
            (Self::Split(chat), Side::Pane) => Some(width - chat - 1),
            (Self::Alone, Side::Chat) => Some(width),
            (Self::Tabbed(shown), _) if shown == side => Some(width),
            _ => None,
        }
    }

    pub fn side_at(self, column: usize) -> Side {
        match self {
            Self::Split(chat) if column > chat => Side::Pane,
            Self::Tabbed(shown) => shown,
            _ => Side::Chat,
        }
    }

    pub fn tab_rows(self) -> usize {
        usize::from(self != Self::Alone)
    }

    /// Two frames of one height, side by side if both are in sight.
    pub fn join(self, chat: Frame, pane: Frame, canvas: &Canvas) -> Frame {
        let Self::Split(width) = self else {
            return if self == Self::Tabbed(Side::Pane) { pane } else { chat };
        };
        let bar = canvas.styled("ui.rule", canvas.theme.glyphs.bar);
        let row = |(left, right)| {
            concat([pad(text::clip(left, width, canvas.theme), width), bar.clone(), right])
        };
        let shift = u16::try_from(width + 1).unwrap_or(u16::MAX);
        let mut cursor = pane.cursor;
        if let Some(at) = &mut cursor {
            at.x = at.x.saturating_add(shift);
        }
        Frame {
            rows: chat.rows.into_iter().zip(pane.rows).map(row).collect(),
            cursor: cursor.or(chat.cursor),
        }
    }
}
