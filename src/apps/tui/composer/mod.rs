//! The draft that the user types. Nothing here knows the terminal or the theme.

mod edit;
mod editor;
mod files;
mod folds;
pub mod fuzzy;
mod history;
mod journal;
mod layout;
mod mention;
mod text;
mod vi;

pub use edit::{EDIT_COMMANDS, Edit};
pub use editor::Editor;
pub use files::{FileIndex, PathMatch};
pub use history::History;
pub use layout::{ComposerLayout, Segment};
pub use mention::mention;
pub use vi::{Vi, ViMode, ViOutcome};
