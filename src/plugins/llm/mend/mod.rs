//! What a route's refusals have shown it to need.
//!
//! A change is tried only if the server's words point to it, and kept only if it alters the request,
//! which it cannot where the user has set the switch. Each is tried once, so mending ends.

mod memory;
mod refusal_hints;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::memory::Memory;
pub use self::refusal_hints::changes;
use super::protocol::{Compat, Refused};
use crate::log::{Failure, Record};

/// One process may serve many sessions, and each header carries all of their marks.
const MAX_MARKS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum RequestFix {
    Switch {
        name: String,
        value: Value,
    },
    /// The most that the model can write.
    Cap {
        tokens: u64,
    },
    NoImages {
        through: String,
    },
    NoSeals {
        through: String,
    },
}

impl fmt::Display for RequestFix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch { name, value: Value::String(word) } => write!(f, "`{name}: {word}`"),
            Self::Switch { name, value } => write!(f, "`{name}: {value}`"),
            Self::Cap { tokens } => write!(f, "an output cap of {tokens} tokens"),
            Self::NoImages { .. } => f.write_str("notes in place of its images"),
            Self::NoSeals { .. } => f.write_str("none of the model's earlier reasoning"),
        }
    }
}

/// A refused request was changed. The header that follows holds the result.
#[derive(Serialize, Deserialize)]
pub struct Mended {
    pub provider: String,
    pub model: String,
    pub change: RequestFix,
    pub failure: Failure,
}

impl Record for Mended {
    const TYPE: &str = "llm/mended";
}

/// For one model on one route.
#[derive(Clone, Default)]
pub struct LearnedFixes {
    lasting: ServerFixes,
    /// `lasting` has changes that no request has yet been accepted with.
    unproven: bool,
    pub refused: Refused,
    tried: HashSet<RequestFix>,
}

/// What is true of the server, and not of one history.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ServerFixes {
    #[serde(skip_serializing_if = "Map::is_empty")]
    compat: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
}

impl LearnedFixes {
    pub fn new(lasting: ServerFixes) -> Self {
        Self { lasting, ..Self::default() }
    }

    /// `None` if the change has been tried.
    pub fn with(&self, change: &RequestFix) -> Option<Self> {
        let mut next = self.clone();
        next.tried.insert(change.clone()).then_some(())?;
        let mark = |marks: &mut Vec<String>, id| {
            marks.drain(..marks.len().saturating_sub(MAX_MARKS - 1));
            marks.push(id);
        };
        next.unproven |= change.lasts();
        match change.clone() {
            RequestFix::Switch { name, value } => drop(next.lasting.compat.insert(name, value)),
            RequestFix::Cap { tokens } => next.lasting.max_tokens = Some(tokens),
            RequestFix::NoImages { through } => mark(&mut next.refused.no_images_through, through),
            RequestFix::NoSeals { through } => {
                mark(&mut next.refused.no_signatures_through, through)
            }
        }
        Some(next)
    }

    /// The server took a request. Returns what there is to remember, if that is new.
    pub fn accepted(&mut self) -> Option<ServerFixes> {
        std::mem::take(&mut self.unproven).then(|| self.lasting.clone())
    }

    pub fn compat(&self) -> Compat {
        Compat::deserialize(&self.lasting.compat).unwrap_or_default()
    }

    pub fn cap(&self, wanted: Option<u64>) -> Option<u64> {
        wanted.into_iter().chain(self.lasting.max_tokens).min()
    }
}

impl RequestFix {
    pub fn lasts(&self) -> bool {
        matches!(self, Self::Switch { .. } | Self::Cap { .. })
    }
}
