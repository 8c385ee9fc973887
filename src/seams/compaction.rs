//! Making room in the context. Messages are replaced for the model, and none leaves the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::core::agent::Agent;
use crate::kernel::{self, Bail, Emit, Parallel, Serial};
use crate::log::{Block, Record, Seq, text_of};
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

/// A summary is about to be written. A listener that answers forbids it, and says why.
#[derive(Serialize)]
pub struct Summarising {
    pub agent: Arc<Agent>,
    pub trigger: Trigger,
    /// What the user wants it to dwell on. It may be empty.
    pub focus: String,
}

impl kernel::Event for Summarising {
    const NAME: &str = "compaction/summarising";
}

impl Serial for Summarising {
    type Answer = String;
}

/// A summary has replaced the older messages. The next request waits for the listeners.
#[derive(Serialize)]
pub struct Summarised {
    pub agent: Arc<Agent>,
    pub trigger: Trigger,
}

impl kernel::Event for Summarised {
    const NAME: &str = "compaction/summarised";
}

impl Parallel for Summarised {}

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

/// Asks each plugin for what the model must still know after a summary, whatever the summariser
/// writes. It may come several times in one compaction, so a listener only reads its state.
#[derive(Serialize)]
pub struct CarryOver {
    pub agent: Arc<Agent>,
    /// The model's window, in tokens. A listener keeps its text to a small share of it.
    pub window: usize,
    /// The user's own words and commands, which are carried already.
    pub prompts: Vec<String>,
    #[serde(skip)]
    sections: Mutex<BTreeMap<String, String>>,
}

impl kernel::Event for CarryOver {
    const NAME: &str = "compaction/carry-over";
}

impl Emit for CarryOver {}

impl CarryOver {
    pub fn new(agent: &Arc<Agent>, window: usize, prompts: Vec<String>) -> Self {
        Self { agent: agent.clone(), window, prompts, sections: Mutex::default() }
    }

    /// The text follows the summary word for word, and a tool result that it contains is never
    /// pruned. Sections go in the order of their names, whichever plugin loaded first.
    pub fn add(&self, name: &str, text: String) {
        self.sections.lock().insert(name.to_owned(), text);
    }

    pub fn into_sections(self) -> Vec<String> {
        self.sections.into_inner().into_values().collect()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    Threshold,
    /// A longer request would cost at least twice as much for each token.
    Price,
    Overflow,
    Manual,
    /// An imported log does not say.
    #[default]
    Unknown,
}

/// Starts a compaction. Each change within it is one event, so it can be cut off anywhere.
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
            Trigger::Price => "this model's price is about to rise with the context; compacting",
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

/// A summary is asked for on the cached prefix. The request is the newest header, the messages up
/// to the one that this event placed, and the instruction as the user's message.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactionAsk {
    pub through_seq: Seq,
    pub instruction: String,
}

impl Record for CompactionAsk {
    const TYPE: &str = "compaction/ask";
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
    /// The newest of `prompts`. Some logs have only this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// What the user said before this summary, oldest first. It goes on in their own words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub saved_output: Vec<SavedOutput>,
}

impl CompactionSummary {
    pub fn text(&self) -> String {
        text_of(&self.summary)
    }
}

/// A file that holds the whole of a long result.
#[derive(Serialize, Deserialize)]
pub struct SavedOutput {
    pub path: String,
    /// The start of the call that printed it. It may be empty.
    pub call: String,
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
        let before = self.tokens_before;
        let after = self.tokens_after;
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
