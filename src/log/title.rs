//! What a session is called in lists.

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::event::{Event, Record};
use super::message::Source;
use super::records::UserMessage;
use crate::support::text::one_line;

/// In graphemes.
const LONGEST: usize = 80;

#[derive(Serialize, Deserialize)]
pub struct Titled {
    pub title: String,
}

impl Record for Titled {
    const TYPE: &str = "session/title";
}

impl Titled {
    /// The start of `text` on one line, if it says anything.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim_start();
        let mut title = one_line(&text[..text.floor_char_boundary(LONGEST * 16)]);
        if let Some((end, _)) = title.grapheme_indices(true).nth(LONGEST) {
            title = format!("{}…", title[..end].trim_end());
        }
        (!title.is_empty()).then_some(Self { title })
    }
}

/// What a person typed, if that is what the event holds.
pub fn prompt_in(event: &Event) -> Option<String> {
    let UserMessage(message) = event.read()?;
    (message.source == Source::User).then(|| message.text())
}
