//! HTTP, event streams and their failures, for any protocol.

mod base_url;
mod client;
mod endpoint;
mod events;
mod failure_code;
mod reader;
mod refusal;
mod reply;
mod split_characters;
#[cfg(test)]
mod tests;

pub use base_url::{BaseUrl, segment};
pub use client::Http;
pub use endpoint::{Endpoint, Signer};
pub use events::{Framing, ServerEvent, Splitter};
pub use refusal::refusal;
pub use reply::{Decoder, ReplyProgress, StreamTimeouts};
pub use split_characters::SplitCharacters;
