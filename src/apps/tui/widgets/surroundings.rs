//! What a dialog or a pane may see and change of the screen around it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::apps::tui::render::theme::Theme;
use crate::core::agent::Agent;

const FLASH: Duration = Duration::from_secs(3);

pub struct Surroundings<'a> {
    /// The agent that is on the screen.
    pub agent: &'a Arc<Agent>,
    pub theme: &'a mut Theme,
    pub flash: &'a mut Option<Flash>,
    /// Whether the screen is laid out for a screen reader.
    pub plain: bool,
    pub pane_has_keys: bool,
}

impl Surroundings<'_> {
    pub fn flash(&mut self, text: impl Into<String>) {
        *self.flash = Some(Flash::new(text.into()));
    }
}

/// A few words that stand in for the hints for a moment.
pub struct Flash {
    pub text: String,
    pub until: Instant,
}

impl Flash {
    pub fn new(text: String) -> Self {
        Self { text, until: Instant::now() + FLASH }
    }
}
