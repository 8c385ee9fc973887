//! How many colours the terminal has, and the nearest that it has to any other.

use ratatui::style::{Color, Modifier, Style};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::seams::terminal::Facts;

/// How many colours the terminal shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Colors {
    None,
    #[default]
    Ansi16,
    Ansi256,
    // YAML reads a bare `true` as a boolean, so settings use the name that `COLORTERM` does.
    #[serde(rename = "truecolor", alias = "true")]
    True,
}

/// Whether a terminal's background is dark or light.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Background {
    #[default]
    Dark,
    Light,
}

/// The levels of each channel in the 6×6×6 cube of a 256-colour terminal.
const CUBE: [u8; 6] = [0, 95, 135, 175, 215, 255];

impl Colors {
    pub fn detect(Facts { term, color_term, no_color, .. }: &Facts) -> Self {
        let has = |marks: &[&str]| marks.iter().any(|mark| term.contains(mark));
        if *no_color || term == "dumb" {
            Self::None
        } else if matches!(color_term.as_str(), "truecolor" | "24bit")
            // SSH passes `TERM` on but not `COLORTERM`.
            || has(&["direct", "kitty", "ghostty", "alacritty", "wezterm", "foot"])
        {
            Self::True
        } else if has(&["256color"]) {
            Self::Ansi256
        } else {
            Self::Ansi16
        }
    }

    /// `style` in the colours that there are. What a lost colour did falls to an attribute.
    pub(super) fn fit(self, style: Style) -> Style {
        let fit = |color| match (self, color) {
            (Self::None, _) => None,
            (Self::Ansi16, Color::Rgb(r, g, b)) => by_hue([r, g, b]),
            (Self::Ansi16, Color::Indexed(index @ 16..)) => by_hue(rgb_of(index)),
            (Self::Ansi256, Color::Rgb(r, g, b)) => Some(nearest_indexed([r, g, b], 16..=255)),
            _ => Some(color),
        };
        let mut fitted = Style { fg: style.fg.and_then(fit), bg: style.bg.and_then(fit), ..style };
        if fitted.fg.is_none() && style.fg.is_some_and(is_mid_grey) {
            fitted = fitted.add_modifier(Modifier::DIM);
        }
        fitted
    }

    /// Like [`Self::fit`], but a tint keeps its hue, where the nearest colour would often be a grey.
    /// Sixteen colours have nothing faint enough to be one.
    pub(super) fn fit_tint(self, style: Style) -> Option<Style> {
        match (self, style.bg) {
            (Self::None | Self::Ansi16, _) => None,
            (Self::Ansi256, Some(Color::Rgb(r, g, b)))
                if r.max(g).max(b) - r.min(g).min(b) > 24 =>
            {
                let hues = (16..232).filter(|index| rgb_of(*index) != [rgb_of(*index)[0]; 3]);
                Some(self.fit(style).bg(nearest_indexed([r, g, b], hues)))
            }
            _ => Some(self.fit(style)),
        }
    }
}

fn is_mid_grey(color: Color) -> bool {
    matches!(color, Color::Rgb(r, g, b) if by_hue([r, g, b]).is_none() && (64..192).contains(&g))
}

/// The ANSI colour of the same hue, or none for a grey. By distance, every pastel would be white.
fn by_hue(rgb @ [r, g, b]: [u8; 3]) -> Option<Color> {
    let (low, high) = (r.min(g).min(b), r.max(g).max(b));
    // The greys of many palettes lean to blue.
    if high - low < 40 || (high - low < 68 && high < 176 && b == high) {
        return None;
    }
    match rgb.map(|channel| channel > low.midpoint(high)) {
        [true, false, false] => Some(Color::Red),
        [false, true, false] => Some(Color::Green),
        [false, false, true] => Some(Color::Blue),
        [true, true, _] => Some(Color::Yellow),
        [true, _, true] => Some(Color::Magenta),
        _ => Some(Color::Cyan),
    }
}

/// The nearest of these numbered colours. The first sixteen are the user's own, and so unknown.
fn nearest_indexed(rgb: [u8; 3], among: impl Iterator<Item = u8>) -> Color {
    let distance = |&index: &u8| -> u32 {
        rgb.iter().zip(rgb_of(index)).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    among.min_by_key(distance).map_or(Color::Reset, Color::Indexed)
}

/// For colours 16 to 255.
pub(super) fn rgb_of(index: u8) -> [u8; 3] {
    match index {
        232.. => [8 + (index - 232) * 10; 3],
        _ => [36, 6, 1].map(|step| CUBE[usize::from((index - 16) / step % 6)]),
    }
}
