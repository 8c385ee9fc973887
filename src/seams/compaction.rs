//! Making room in the context. Messages are replaced for the model, and none leaves the log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::agent::Agent;
use crate::kernel::{self, Bail, Serial};
use crate::session::{Block, Record, Seq};
use crate::support::words::counted;

/// Asks for a compaction, whatever the size of the context. Dropping the dispatch cancels it.
#[derive(Serialize)]
pub struct Compact {
    pub agent: Arc<Agent>,
    /// What the summary should dwell on. It may be empty.
    pub focus: String,
}

impl kernel::Event for Compact {
    const NAME: &str = "compaction/request";
}

impl Serial for Compact {
    type Answer = anyhow::Result<Compacted>;
}

pub enum Compacted {
    /// The log says how it went, in a [`CompactionEnd`].
    Logged,
    /// A turn is running, so it comes before the next request.
    Later,
    TooShort,
}

/// Asks for a shorter text to stand for a tool's result. With no answer, the result stays whole.
#[derive(Serialize)]
pub struct Shorten {
    pub text: String,
}

impl kernel::Event for Shorten {
    const NAME: &str = "compaction/shorten";
}

impl Bail for Shorten {
    type Answer = String;
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    Threshold,
    Overflow,
    Manual,
    /// An imported log does not say.
    #[default]
    Unknown,
}

/// Opens the bracket. Each change within it is one event, so it can be cut off anywhere.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactionStart {
    pub compaction_id: String,
    #[serde(default)]
    pub trigger: Trigger,
}

impl Record for CompactionStart {
    const TYPE: &str = "compaction/start";
}

impl CompactionStart {
    pub fn news(&self) -> &'static str {
        match self.trigger {
            Trigger::Threshold => "the context is nearly full; compacting",
            Trigger::Overflow => "the request did not fit the model's window; compacting",
            Trigger::Manual | Trigger::Unknown => "compacting",
        }
    }
}

/// The messages that the next event replaces.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shadowed {
    pub shadowed_seqs: Vec<Seq>,
    pub shadowed_token_count: u64,
}

/// Comes before the `tool/result` that replaces a longer one.
#[derive(Serialize, Deserialize)]
pub struct CompactionPrune(pub Shadowed);

impl Record for CompactionPrune {
    const TYPE: &str = "compaction/prune";
}

/// Comes before the `user/message` that carries the summary to the model.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactionSummary {
    pub compaction_id: String,
    pub summary: Vec<Block>,
    #[serde(flatten)]
    pub shadowed: Shadowed,
    pub provider: String,
    pub model: String,
    /// The user's last message, if it is among those replaced. It goes on in their own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

impl Record for CompactionSummary {
    const TYPE: &str = "compaction/summary";
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CompactionEnd {
    pub compaction_id: String,
    pub pruned: usize,
    pub summarised: usize,
    pub tokens_before: u64,
    pub tokens_after: u64,
    /// It is over the threshold even so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub still_full: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Record for CompactionEnd {
    const TYPE: &str = "compaction/end";
}

impl CompactionEnd {
    pub fn shrank(&self) -> bool {
        self.pruned > 0 || self.summarised > 0
    }

    pub fn went_well(&self) -> bool {
        self.error.is_none() && !self.still_full
    }

    pub fn news(&self) -> String {
        let work = [
            (self.pruned, ["tool result shortened", "tool results shortened"]),
            (self.summarised, ["message summarised", "messages summarised"]),
        ];
        let work = work.into_iter().filter(|(count, _)| *count > 0);
        let work = work.map(|(count, words)| counted(count, words)).collect::<Vec<_>>().join(", ");
        let (before, after) = (self.tokens_before, self.tokens_after);
        let done = format!("compacted from {before} to about {after} tokens: {work}");
        match &self.error {
            Some(error) if work.is_empty() => format!("not compacted: {error}"),
            Some(error) => format!("{done}; it went no further: {error}"),
            None if work.is_empty() => "compacted".to_owned(),
            None if self.still_full => format!(
                "{done}. That is still near the model's limit, and the rest cannot be summarised: \
                shorten the instruction files or the prompt, or choose a larger model"
            ),
            None => done,
        }
    }
}
