//! The terminal interface.

mod composer;
mod fuzzy;
mod input;
mod paint;
mod render;
