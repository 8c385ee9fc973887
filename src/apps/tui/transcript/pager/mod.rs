//! The transcript in a pager. It holds only the part of the log that is near the screen.
//!
//! The dialog turns keys into [`PagerRequest`]s. The [`Reader`] carries them out on a thread where it
//! may wait for the disk, and hands back a [`Page`].

mod dialog;
mod entries;
mod reader;
mod search;

pub use self::dialog::TranscriptDialog;
pub use self::entries::PagedEntries;
pub use self::reader::Reader;
use crate::apps::tui::input::Nav;
use crate::apps::tui::widgets::canvas::{CanvasResources, Lines};

pub enum PagerRequest {
    /// The screen has this look, and this many rows for the page.
    Resize(CanvasResources, usize),
    Move(Nav),
    PreviousPrompt,
    NextPrompt,
    /// Unfold every entry, or fold them all again.
    UnfoldAll,
    /// Look for this text, in lower case, from where the search began.
    Find(String),
}

#[derive(Default)]
pub struct Page {
    rows: Lines,
    /// The row that holds the match which the user is at.
    match_row: Option<usize>,
    /// Which match that is, counted from 1, and how many there are.
    matches: Option<(usize, usize)>,
    /// Where the page is, in words.
    place: String,
}
