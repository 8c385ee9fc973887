//! The symbols that the interface draws, each with an ASCII twin.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which characters the interface draws its symbols with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GlyphSet {
    #[default]
    Unicode,
    Ascii,
}

/// Each is one cell wide, apart from the boxes and the ASCII ellipsis.
#[derive(Debug)]
pub struct Glyphs {
    pub prompt: &'static str,
    pub done: &'static str,
    pub failed: &'static str,
    pub running: &'static str,
    pub tick: &'static str,
    pub pointer: &'static str,
    pub rule: &'static str,
    pub bar: &'static str,
    /// Where a rule meets a bar.
    pub cross: &'static str,
    pub ellipsis: &'static str,
    pub separator: &'static str,
    pub bullet: &'static str,
    pub checked: &'static str,
    pub unchecked: &'static str,
    pub in_progress: &'static str,
    /// For the parts of a bar, darkest first.
    pub shades: [&'static str; 4],
}

impl GlyphSet {
    pub(super) fn glyphs(self) -> &'static Glyphs {
        match self {
            Self::Unicode => &Glyphs {
                prompt: "›",
                done: "●",
                failed: "✗",
                running: "◐",
                tick: "✓",
                pointer: "▸",
                rule: "─",
                bar: "│",
                cross: "┼",
                ellipsis: "…",
                separator: "·",
                bullet: "•",
                checked: "[✓]",
                unchecked: "[ ]",
                in_progress: "[▸]",
                shades: ["█", "▓", "▒", "░"],
            },
            Self::Ascii => &Glyphs {
                prompt: ">",
                done: "*",
                failed: "x",
                running: "~",
                tick: "+",
                pointer: ">",
                rule: "-",
                bar: "|",
                cross: "+",
                ellipsis: "...",
                separator: "-",
                bullet: "-",
                checked: "[x]",
                unchecked: "[ ]",
                in_progress: "[>]",
                shades: ["#", "=", "+", ":"],
            },
        }
    }
}
