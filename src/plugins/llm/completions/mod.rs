//! OpenAI's chat completions, as it and its many imitators speak it.

mod calls;
mod compat;
mod concede;
mod decode;
mod detect;
mod encode;
#[cfg(test)]
mod tests;
mod thinking;
mod wire;

pub use compat::{Compat, Switches};
pub use concede::concede;
pub use decode::ReplyDecoder;
pub use detect::detect;
pub use encode::encode;
pub use thinking::{Thinking, ThinkingFormat};
pub use wire::{CacheRetention, Wire};

pub const API: &str = "openai-completions";
pub const PATH: &str = "chat/completions";
