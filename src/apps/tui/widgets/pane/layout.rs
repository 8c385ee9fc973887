//! Shares the screen between the chat and the front pane, and draws the tabs.

use ratatui::text::Line;

use super::Panes;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, pad};

/// Below this many columns, neither half would be worth reading.
const SPLITS_FROM: usize = 110;
const LEAST_CHAT: usize = 40;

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

impl Panes {
    /// `keys` is the side that has them, which a dialog can take from the pane for a while.
    pub fn arrange(&self, keys: Side, canvas: &Canvas) -> Arrangement {
        match canvas.width {
            _ if !self.is_open() => Arrangement::Alone,
            width @ SPLITS_FROM.. if !self.zoomed && !canvas.plain => {
                Arrangement::Split((width * (100 - self.share) / 100).max(LEAST_CHAT))
            }
            _ => Arrangement::Tabbed(keys),
        }
    }

    /// `wanted` says that a dialog in the chat is waiting for the user.
    pub fn tabs(
        &self,
        arrangement: Arrangement,
        keys: Side,
        wanted: bool,
        canvas: &Canvas,
    ) -> Frame {
        let tab = |title: String, side: Side, in_front: bool| {
            let (mark, scope) = match (in_front, side == keys) {
                (true, true) => (canvas.theme.glyphs.pointer, "ui.selected"),
                (true, false) => (" ", "ui.title"),
                (false, _) => (" ", "muted"),
            };
            canvas.styled(scope, format!("{mark} {title}  "))
        };
        let in_sight = |side| arrangement.columns(side, canvas.width);
        let mut chat = tab("Chat".to_owned(), Side::Chat, in_sight(Side::Chat).is_some());
        if wanted && keys == Side::Pane {
            chat = canvas.styled("warning", "! Chat needs you  ");
        }
        let titles = self
            .tabs
            .iter()
            .map(|tab| tab.pane.as_ref().map(|pane| pane.title()).unwrap_or_default());
        let titled = |(index, title)| tab(title, Side::Pane, index == self.front);
        let mut panes: Vec<Line> = titles.enumerate().map(titled).collect();

        let room = match arrangement {
            Arrangement::Split(width) => canvas.width - width - 1,
            _ => canvas.width.saturating_sub(text::line_width(&chat)),
        };
        // Tabs drop off the left until the one in front fits.
        let needed =
            |first: usize| panes[first..=self.front].iter().map(text::line_width).sum::<usize>();
        let first = (0..self.front).find(|first| needed(*first) < room).unwrap_or(self.front);
        let more = (first > 0).then(|| canvas.styled("muted", canvas.theme.glyphs.ellipsis));
        let panes =
            text::clip(concat(more.into_iter().chain(panes.drain(first..))), room, canvas.theme);
        match arrangement {
            Arrangement::Split(_) => {
                arrangement.join(vec![chat].into(), vec![panes].into(), canvas)
            }
            _ => vec![concat([chat, panes])].into(),
        }
    }
}
