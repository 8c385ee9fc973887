//! All that is on the screen.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::config::Layout;
use crate::apps::tui::input::KeyNames;
use crate::apps::tui::render::highlight::Highlighter;
use crate::apps::tui::render::theme::{DrawingSupport, Theme};
use crate::apps::tui::transcript::{PagerRequest, Tone, Transcript, TranscriptEntry};
use crate::apps::tui::widgets::canvas::{Canvas, CanvasResources};
use crate::apps::tui::widgets::dialog::{Focus, Layers, Panel, Reaction, Stroke, Taken};
use crate::apps::tui::widgets::draft::ComposerState;
use crate::apps::tui::widgets::pane::{Panes, Side};
use crate::apps::tui::widgets::surroundings::{Flash, Surroundings};
use crate::core::agent::Agent;
use crate::seams::terminal::{ImageRead, ImageSource, Size};

/// Work that the interface's own loop polls after every key, so that a dialog which a key opens is
/// there for the next key. It must not block; its error is shown to the user.
pub type Flow = BoxFuture<'static, anyhow::Result<()>>;

pub struct State {
    pub agent: Arc<Agent>,
    pub transcript: Transcript,
    pub draft: ComposerState,
    pub layers: Layers,
    pub panes: Panes,
    pub size: Size,
    pub layout: Layout,
    /// Whether the terminal keeps what scrolls off its screen.
    pub has_scrollback: bool,
    pub look: DrawingSupport,
    pub theme: Theme,
    pub highlighter: Highlighter,
    /// On the full screen, how many rows the view is held back from the end.
    pub scroll: usize,
    /// Reaches the transcript's pager, and is closed when that is.
    pub pager: Option<mpsc::UnboundedSender<PagerRequest>>,
    pub flash: Option<Flash>,
    pub requests: Vec<ScreenRequest>,
}

/// What only the loop can do.
pub enum ScreenRequest {
    Run(Flow),
    Copy(String),
    Title(String),
    Bell,
    /// Open the text in the user's editor.
    Edit(String, oneshot::Sender<Result<String, String>>),
    /// Read an image on the machine that the terminal is on.
    ReadImage(ImageSource, oneshot::Sender<ImageRead>),
    Suspend,
    Redraw,
    /// Say when the terminal is about to go, once every key that it sent has been dealt with.
    AnnounceLeaving(oneshot::Sender<()>),
    /// Hand the terminal back and keep running.
    Detach,
    Quit,
}

impl State {
    /// Adds a line to the transcript. The model does not see it.
    pub fn tell(&mut self, tone: Tone, text: impl Into<String>) {
        self.transcript.push(TranscriptEntry::Notice { tone, text: text.into() });
    }

    pub fn flash(&mut self, text: impl Into<String>) {
        self.flash = Some(Flash::new(text.into()));
    }

    /// The side that keys go to. A dialog that opened by itself does not take them from a pane.
    pub fn keyboard(&self) -> Side {
        if self.layers.has_keys() { Side::Chat } else { self.panes.focus() }
    }

    /// Whether a turn runs, or is about to.
    pub fn is_busy(&self) -> bool {
        self.transcript.turn().is_some() || self.transcript.waiting().next().is_some()
    }

    pub fn canvas_resources(&self, keys: Arc<KeyNames>) -> CanvasResources {
        CanvasResources {
            width: usize::from(self.size.columns).max(1),
            theme: self.theme.clone(),
            highlighter: self.highlighter.clone(),
            keys,
            plain: self.layout == Layout::Plain,
        }
    }

    pub fn dialog_input(&mut self, stroke: &Stroke, now: Instant) -> Taken {
        let Parts { layers, draft, mut around, .. } = self.parts();
        layers.input(stroke, draft, &mut around, now)
    }

    /// The top dialog, and whether it or the draft has the caret.
    pub fn dialog_view(&mut self, canvas: &Canvas, now: Instant) -> Option<(Panel, Focus)> {
        let Parts { layers, draft, around, .. } = self.parts();
        layers.view(draft, &around, canvas, now)
    }

    pub fn pane_input(&mut self, stroke: &Stroke) -> Option<Reaction<()>> {
        let Parts { panes, mut around, .. } = self.parts();
        Some(panes.front_mut()?.input(stroke, &mut around))
    }

    pub fn pane_view(&mut self, canvas: &Canvas) -> Option<Panel> {
        let Parts { panes, around, .. } = self.parts();
        Some(panes.front_mut()?.view(&around, canvas))
    }

    fn parts(&mut self) -> Parts<'_> {
        let around = Surroundings {
            pane_has_keys: self.keyboard() == Side::Pane,
            plain: self.layout == Layout::Plain,
            agent: &self.agent,
            theme: &mut self.theme,
            flash: &mut self.flash,
        };
        Parts { layers: &mut self.layers, panes: &mut self.panes, draft: &self.draft, around }
    }
}

/// The state, borrowed so that a dialog or a pane can be changed beside its surroundings.
struct Parts<'a> {
    layers: &'a mut Layers,
    panes: &'a mut Panes,
    draft: &'a ComposerState,
    around: Surroundings<'a>,
}
