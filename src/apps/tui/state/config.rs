//! The `tui` section of the settings.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::apps::tui::render::theme::{Background, Colors, DrawingSupport, GlyphSet, Theme};
use crate::seams::terminal::Facts;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The colour theme. /theme previews each.
    pub theme: String,
    /// Vi keys in the composer.
    pub vi: bool,
    /// Keep to the full screen, for terminals with no scrollback. Unset, it does so under mosh.
    fullscreen: Option<bool>,
    /// Scroll and click with the mouse on the full screen. Hold Shift to select text.
    pub mouse: bool,
    /// Linear, labelled text for screen readers, as with --plain.
    pub plain: bool,
    /// How many colours to use. Unset, it is judged from TERM, COLORTERM and NO_COLOR.
    colors: Option<Colors>,
    /// Which symbols to draw with. Unset, it is judged from the locale.
    glyphs: Option<GlyphSet>,
    /// Which tints to use, unless the theme says. Unset, the terminal is asked.
    background: Option<Background>,
    /// Make links of paths and addresses. Unset, it is judged from the name of the terminal.
    links: Option<bool>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            theme: Theme::DEFAULT.to_owned(),
            vi: false,
            fullscreen: None,
            mouse: false,
            plain: false,
            colors: None,
            glyphs: None,
            background: None,
            links: None,
        }
    }
}

/// How the conversation is put on the terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Flow,
    Fullscreen,
    Plain,
}

impl Config {
    pub fn layout(&self, facts: &Facts) -> Layout {
        if self.plain || facts.term == "dumb" {
            Layout::Plain
        } else if self.fullscreen.unwrap_or(facts.answers.is_mosh) {
            Layout::Fullscreen
        } else {
            Layout::Flow
        }
    }

    pub fn look(&self, facts: &Facts, layout: Layout) -> DrawingSupport {
        if layout == Layout::Plain {
            return DrawingSupport {
                colors: Colors::None,
                glyphs: GlyphSet::Ascii,
                ..DrawingSupport::default()
            };
        }
        let colors = || Colors::detect(facts);
        let glyphs = if facts.utf8 { GlyphSet::Unicode } else { GlyphSet::Ascii };
        let is_light = facts.answers.has_light_background.unwrap_or(facts.light);
        let background = if is_light { Background::Light } else { Background::Dark };
        DrawingSupport {
            colors: self.colors.unwrap_or_else(colors),
            glyphs: self.glyphs.unwrap_or(glyphs),
            background: self.background.unwrap_or(background),
            links: self.links.unwrap_or(facts.links),
        }
    }
}
