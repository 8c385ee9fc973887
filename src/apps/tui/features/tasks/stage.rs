//! Where the dialogs of a flow appear: in the chat, or under the board, which then stays in sight.

use std::sync::Arc;
use std::time::Instant;

use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Dialog, Panel, Placement, Reaction, Stroke, Waiting};
use crate::apps::tui::widgets::surroundings::Surroundings;

type Backdrop = Arc<dyn Fn(&Canvas) -> Lines + Send + Sync>;

pub struct Stage {
    pub screen: Screen,
    backdrop: Option<Backdrop>,
}

impl Stage {
    pub fn in_chat(screen: &Screen) -> Self {
        Self { screen: screen.clone(), backdrop: None }
    }

    /// The dialogs take the whole screen, and `backdrop` fills the rows that they leave.
    pub fn under(
        screen: &Screen,
        backdrop: impl Fn(&Canvas) -> Lines + Send + Sync + 'static,
    ) -> Self {
        Self { screen: screen.clone(), backdrop: Some(Arc::new(backdrop)) }
    }

    pub async fn ask<D: Dialog>(&self, dialog: D) -> Option<D::Answer> {
        self.screen.ask(Staged { dialog, backdrop: self.backdrop.clone(), top: 0 }).await
    }

    /// Waits for `work` under a heading, unless the user gives up first.
    pub async fn wait<T>(&self, heading: &str, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            value = work => Some(value),
            _ = self.ask(Waiting::new(heading)) => None,
        }
    }
}

struct Staged<D> {
    dialog: D,
    backdrop: Option<Backdrop>,
    /// The row at which the dialog was last drawn.
    top: usize,
}

impl<D: Dialog> Dialog for Staged<D> {
    type Answer = D::Answer;

    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<D::Answer> {
        let Stroke::Click(row) = stroke else { return self.dialog.input(stroke, around) };
        match row.checked_sub(self.top) {
            Some(row) => self.dialog.input(&Stroke::Click(row), around),
            None => Reaction::Stay,
        }
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        let Some(backdrop) = self.backdrop.as_ref().filter(|_| !canvas.plain) else {
            return self.dialog.view(canvas);
        };
        let height = canvas.height.saturating_sub(1).max(1);
        let panel = self.dialog.view(&Canvas { height, ..*canvas });
        let room = height.saturating_sub(panel.frame.rows.len());
        let mut frame = Frame::from(backdrop(&Canvas { height: room.max(1), ..*canvas }));
        frame.fit(room);
        frame.stack(vec![canvas.rule()]);
        self.top = frame.rows.len();
        frame.stack(panel.frame);
        Panel { frame, hints: panel.hints }
    }

    fn waiting_since(&self) -> Option<Instant> {
        self.dialog.waiting_since()
    }

    fn placement(&self) -> Placement {
        if self.backdrop.is_some() { Placement::WholeScreen } else { self.dialog.placement() }
    }
}
