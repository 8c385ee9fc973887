//! The vocabulary of the log and the folds over it. No I/O.

mod answer;
mod card;
mod event;
mod history;
mod inner;
mod message;
mod passage;
mod records;
mod repair;
mod request;
mod size;
#[cfg(test)]
mod tests;
mod title;
mod window;

pub use answer::WholeText;
pub use card::{Activity, Body, Card, CheckItem, CheckState};
pub use event::{
    Event, FORMAT_VERSION, Header, Millis, Record, Replace, Seq, SessionId, SurfaceOp,
};
pub use history::{FoldError, History};
pub use inner::{InnerCalled, InnerFinished};
pub use message::{Block, CallId, Image, Message, Role, Source, ToolCall, ToolResult, text_of};
pub use passage::{Passage, PassageRole, passages};
pub use records::*;
pub use repair::{Repair, repairs};
pub use request::{
    CallConfig, Effort, Failure, FailureCode, ModelChoice, Request, RequestHeader, ToolSchema,
    Usage, estimate_tokens,
};
pub use title::{Titled, prompt_in};
pub use window::WindowSource;
