//! The sign-ins that vendors offer to open-source clients. dsh always goes by its own name.

mod browser;
pub mod chatgpt;
pub mod openrouter;
mod server;
