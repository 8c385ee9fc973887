//! Chooses the arrangement for the open panes, and draws their tabs.

use ratatui::text::Line;

use super::{Arrangement, Panes, Side};
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::Canvas;

/// Below this many columns, neither half would be worth reading.
const SPLITS_FROM: usize = 110;
const LEAST_CHAT: usize = 40;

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
        let titles = self.tabs.iter().map(|tab| tab.pane.title());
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
