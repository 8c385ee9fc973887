//! What replies cost. Where the price or the usage is unknown, nothing is logged.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::llm::Purpose;
use crate::kernel::{Emit, Event};
use crate::session::{AssistantMessage, CallConfig, History, Record, StepId, Usage};

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Dollars(pub f64);

/// With enough digits that a small amount never reads as nothing.
impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.0 {
            0.0 => "$0".to_owned(),
            ..0.0001 => "<$0.0001".to_owned(),
            ..0.1 => format!("${:.4}", self.0),
            _ => format!("${:.2}", self.0),
        })
    }
}

impl Add for Dollars {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sum for Dollars {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

/// A reply has been received, and logged if it belongs to a step.
#[derive(Serialize)]
pub struct Used {
    pub agent: Arc<Agent>,
    #[serde(flatten)]
    pub at: Option<StepId>,
    pub purpose: Option<Purpose>,
    pub config: CallConfig,
    pub usage: Usage,
}

impl Event for Used {
    const NAME: &str = "llm/usage";
}

impl Emit for Used {}

/// Follows the `assistant/message` of step `at`, or stands alone with a `purpose`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    #[serde(flatten)]
    pub at: Option<StepId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Purpose>,
    pub usd: Dollars,
    /// Of the whole log so far, as is the next.
    pub total_usd: Dollars,
    pub priced_steps: u64,
}

impl Record for Cost {
    const TYPE: &str = "usage/cost";
}

/// What a session has cost. Shown as `$0.12`, or `$0.12+` if some steps have no price.
#[derive(Clone, Copy)]
pub struct Total {
    pub usd: Dollars,
    pub unpriced_steps: u64,
}

impl Total {
    /// `None` is "not reported".
    pub fn of(history: &History) -> Option<Self> {
        let cost = history.latest::<Cost>()?;
        let unpriced_steps = history.count::<AssistantMessage>().saturating_sub(cost.priced_steps);
        Some(Self { usd: cost.total_usd, unpriced_steps })
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.usd, if self.unpriced_steps > 0 { "+" } else { "" }))
    }
}
