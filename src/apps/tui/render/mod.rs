//! Pure functions from content to styled lines. Nothing here knows the terminal or the session.

pub mod text;
pub mod theme;
