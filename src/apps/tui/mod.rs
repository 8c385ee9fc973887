//! The terminal interface.

mod composer;
mod input;
mod paint;
mod render;
