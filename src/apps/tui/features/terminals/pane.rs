//! One terminal in a pane. Every key goes to its program.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crossterm::event::KeyCode;
use ratatui::layout::Position;
use ratatui::text::{Line, Span};

use super::scrollback::Scrollback;
use super::{TerminalPanes, pane_id};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke, WHEEL_ROWS};
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::seams::sandbox::SandboxMode;
use crate::seams::subprocess::Exit;
use crate::seams::terminal::Size;
use crate::seams::terminals::{
    Owner, Pty, TerminalInput, TerminalPage, TerminalRow, TerminalStatus,
};
use crate::support::text::one_line;

pub struct TerminalPane {
    feature: Arc<TerminalPanes>,
    id: String,
    pty: Arc<dyn Pty>,
    fitted: Option<Size>,
}

pub fn title(pty: &dyn Pty) -> String {
    let info = pty.info();
    let name = one_line(&info.name[..info.name.floor_char_boundary(32)]);
    let whose = if pty.owner() == Owner::User { "" } else { "Agent: " };
    let note = match info.mode {
        _ if !pty.is_running() => " (ended)",
        SandboxMode::DangerFullAccess => " (not sandboxed)",
        _ => "",
    };
    format!("{whose}{name}{note}")
}

impl TerminalPane {
    pub fn new(feature: Arc<TerminalPanes>, pty: Arc<dyn Pty>) -> Self {
        Self { feature, id: pane_id(&*pty), pty, fitted: None }
    }

    /// A persistent shell that was reset goes on under the same id.
    fn follow_successor(&mut self) {
        let mut all = self.feature.terminals.all().into_iter();
        if let Some(pty) = all.rfind(|pty| pty.info().id == self.pty.info().id)
            && !Arc::ptr_eq(&pty, &self.pty)
        {
            (self.pty, self.fitted) = (pty, None);
        }
    }

    /// A menu that takes a few rows for a moment is no reason to make the program draw itself anew.
    fn fit(&mut self, around: &Surroundings, canvas: &Canvas) {
        let cells = |count: usize| u16::try_from(count).unwrap_or(u16::MAX);
        let size = Size { columns: cells(canvas.width), rows: cells(canvas.height) };
        let only_shorter = |it: Size| it.columns == size.columns && it.rows >= size.rows;
        if around.pane_has_keys || !self.fitted.is_some_and(only_shorter) {
            self.pty.fit(size);
            self.fitted = Some(size);
        }
    }

    fn wheel(&self, nav: Nav) {
        if self.pty.screen().alternate {
            let key = if nav == Nav::Previous { KeyCode::Up } else { KeyCode::Down };
            (0..WHEEL_ROWS).for_each(|_| self.pty.send(TerminalInput::Key(key.into())));
        } else if nav == Nav::Previous {
            *self.feature.reading.lock() =
                Some((self.id.clone(), Scrollback::new(&self.pty.page(0))));
        }
    }
}

impl Pane for TerminalPane {
    fn title(&self) -> String {
        title(&*self.pty)
    }

    fn view(&mut self, around: &Surroundings, canvas: &Canvas) -> Panel {
        self.follow_successor();
        if let Some((_, scrollback)) =
            self.feature.reading.lock().as_mut().filter(|it| it.0 == self.id)
        {
            return scrollback.view(canvas);
        }
        self.fit(around, canvas);
        let mut frame = frame_of(&self.pty.screen(), canvas);
        if self.pty.is_running() {
            return Panel { frame, hints: Vec::new() };
        }
        frame.cursor = None;
        Panel { frame, hints: vec![(Nav::Close, "close")] }
    }

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        let mut reading = self.feature.reading.lock();
        if let Some((_, scrollback)) = reading.as_mut().filter(|it| it.0 == self.id) {
            return match scrollback.input(stroke) {
                Reaction::Close => {
                    *reading = None;
                    Reaction::Stay
                }
                reaction => reaction,
            };
        }
        drop(reading);
        self.feature.awaits_echo.store(true, Ordering::Relaxed);
        match stroke {
            _ if !self.pty.is_running() && stroke.nav_while_typing() == Some(Nav::Close) => {
                return Reaction::Close;
            }
            Stroke::Key { key, .. } => self.pty.send(TerminalInput::Key(*key)),
            Stroke::Paste(text) => self.pty.send(TerminalInput::Paste(text.clone())),
            Stroke::Wheel(nav) => self.wheel(*nav),
            Stroke::Click(_) => {}
        }
        Reaction::Stay
    }

    fn takes_every_key(&self) -> bool {
        self.feature.reading.lock().as_ref().is_none_or(|(id, _)| *id != self.id)
    }

    /// An agent's terminal can end in the middle of a password, whose rest must not reach the chat.
    fn is_over(&self) -> bool {
        // A shell that exits with an error stays too, with its last words.
        self.pty.owner() == Owner::User
            && matches!(
                *self.pty.status().borrow(),
                TerminalStatus::Exited(Exit::Code(0)) | TerminalStatus::Failed(_)
            )
    }
}

impl Drop for TerminalPane {
    fn drop(&mut self) {
        self.feature.reading.lock().take_if(|(id, _)| *id == self.id);
    }
}

pub fn line_of(row: &TerminalRow, canvas: &Canvas) -> Line<'static> {
    row.runs
        .iter()
        .map(|(style, text)| Span::styled(text.clone(), canvas.theme.fit(*style)))
        .collect()
}

/// Only an agent's terminal can be wider than its pane.
pub fn folded(line: Line<'static>, canvas: &Canvas) -> Lines {
    if text::line_width(&line) > canvas.width { text::fold(line, canvas.width) } else { vec![line] }
}

/// Of a screen that is larger than the pane, the part with the cursor.
fn frame_of(screen: &TerminalPage, canvas: &Canvas) -> Frame {
    let shown = screen.used().len().max(screen.cursor.map_or(0, |at| usize::from(at.y) + 1));
    let mut frame = Frame::default();
    for (y, row) in screen.rows[..shown].iter().enumerate() {
        let line = line_of(row, canvas);
        let rows = if screen.alternate { vec![line] } else { folded(line, canvas) };
        let cursor = screen.cursor.filter(|at| usize::from(at.y) == y).map(|at| {
            let down = (usize::from(at.x) / canvas.width).min(rows.len() - 1);
            let across = (usize::from(at.x) - down * canvas.width).min(canvas.width - 1);
            Position::new(across as u16, down as u16)
        });
        frame.stack(Frame { rows, cursor });
    }
    frame.drop_top(frame.rows.len().saturating_sub(canvas.height));
    frame
}
