//! What is on the screen, and the handles through which features change it.

pub mod attention;
pub mod background;
pub mod command;
pub mod config;
pub mod contents;
pub mod events;
pub mod mailbox;
pub mod screen;
pub mod sender;
pub mod session_preview;
pub mod switch;
pub mod transcript_pager;
pub mod ui;
