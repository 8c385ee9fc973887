//! The levels of effort that a model offers, and the one that a request gets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::log::Effort;
use crate::plugins::llm::protocol::{Thinking, ThinkingFormat};

/// Tokens that a thinking budget leaves for the answer.
const ANSWER_ROOM: u64 = 1024;

/// Each level with the server's word for it. Only `off` may have none.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
pub struct Offer(BTreeMap<Effort, Option<String>>);

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected `false`, or levels (off, minimal, low, medium, high, xhigh, max) as \
        a list, or with the server's words, such as {off: null, high: high}"
)]
enum Written {
    Switch(bool),
    Names(Vec<Effort>),
    Levels(BTreeMap<Effort, Option<String>>),
}

impl TryFrom<Written> for Offer {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let levels = match written {
            Written::Levels(levels) => levels,
            Written::Names(names) => return Ok(Self::of(names)),
            Written::Switch(false) => BTreeMap::new(),
            Written::Switch(true) => return Err("list the levels, such as {high: high}".to_owned()),
        };
        match levels.iter().find(|(level, word)| **level != Effort::Off && word.is_none()) {
            Some((level, _)) => Err(format!("only `off` may be null; write `{level}: {level}`")),
            None => Ok(Self(levels)),
        }
    }
}

impl Offer {
    pub fn of(levels: impl IntoIterator<Item = Effort>) -> Self {
        let word = |level: Effort| (level != Effort::Off).then(|| level.to_string());
        Self(levels.into_iter().map(|level| (level, word(level))).collect())
    }

    pub fn usual(format: ThinkingFormat) -> Self {
        let mut offer = Self::of(format.usual_levels());
        // With no word for `off`, this format would send nothing.
        if format == ThinkingFormat::Openai {
            offer.0.insert(Effort::Off, Some("none".to_owned()));
        }
        offer
    }

    pub fn levels(&self) -> Vec<Effort> {
        self.0.keys().copied().collect()
    }

    pub fn has(&self, level: Effort) -> bool {
        self.0.contains_key(&level)
    }

    /// `wanted`, or the nearest level, upwards first.
    pub fn nearest(&self, wanted: Effort) -> Option<Effort> {
        let from_wanted = self.0.range(wanted..).next();
        from_wanted.or_else(|| self.0.last_key_value()).map(|(level, _)| *level)
    }

    /// `None` if the level is not offered.
    pub fn thinking(
        &self,
        level: Effort,
        budgets: &BTreeMap<Effort, u64>,
        max_tokens: Option<u64>,
    ) -> Option<Thinking> {
        let effort = self.0.get(&level)?.clone();
        let usual = match level {
            Effort::Off => return Some(Thinking::Off { effort }),
            Effort::Minimal => 1024,
            Effort::Low => 2048,
            Effort::Medium => 8192,
            Effort::High | Effort::Xhigh | Effort::Max => 16_384,
        };
        let budget = budgets.get(&level).or_else(|| budgets.get(&level.min(Effort::High)));
        let room = max_tokens.map_or(u64::MAX, |cap| cap.saturating_sub(ANSWER_ROOM));
        Some(Thinking::On { effort: effort?, budget: budget.copied().unwrap_or(usual).min(room) })
    }
}
