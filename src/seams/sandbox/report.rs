//! How much of the sandbox holds on a machine, property by property.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Enforcement {
    Enforced {
        backend: String,
        /// Why a stronger backend is not the one in use.
        passed_over: Option<String>,
        /// One for each [`Property`].
        findings: Vec<Finding>,
    },
    /// The confined modes refuse to run anything.
    Unavailable { reason: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub property: Property,
    pub level: Level,
    /// What holds, or else what gets through, in a few words.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Property {
    Writes,
    Reads,
    Network,
    /// Unix sockets, through which a service outside could be asked to act.
    Sockets,
    Processes,
    /// Git's hooks and config, and the project's configuration for agents.
    Config,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Full,
    Partial,
    None,
}

impl Property {
    pub fn name(self) -> &'static str {
        match self {
            Self::Writes => "writes",
            Self::Reads => "reads",
            Self::Network => "network",
            Self::Sockets => "sockets",
            Self::Processes => "processes",
            Self::Config => "config",
        }
    }

    pub fn is(self, level: Level, reason: impl Into<String>) -> Finding {
        Finding { property: self, level, reason: reason.into() }
    }
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Partial => "partial",
            Self::None => "none",
        }
    }
}
