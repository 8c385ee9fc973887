//! What replies cost. Where the price or the usage is unknown, nothing is logged.

mod price;

use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::price::{Long, Price, Rate};
use crate::core::agent::Agent;
use crate::core::llm::{Llm, Purpose};
use crate::kernel::{Emit, Event};
use crate::log::{self, AssistantMessage, CallConfig, History, Record, StepId, Usage};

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

impl FromStr for Dollars {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let amount = typed.trim().trim_start_matches('$').parse().ok();
        let amount = amount.filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
        amount.map(Self).ok_or("expected US dollars, more than 0, such as 2.50")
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

impl Used {
    pub fn cost(&self, llm: &Llm) -> Option<Dollars> {
        let route = llm.adapter(self.agent.ctx(), &self.config.provider).ok()?;
        Some(route.price(&self.config.model)?.of(&self.usage, jiff::Timestamp::now()))
    }
}

/// Another program or a service says what its work for the agent cost.
#[derive(Serialize)]
pub struct Billed {
    pub agent: Arc<Agent>,
    pub purpose: Purpose,
    pub usd: Dollars,
}

impl Event for Billed {
    const NAME: &str = "usage/billed";
}

impl Emit for Billed {}

/// Follows the `assistant/message` of step `at`, or stands alone with a `purpose`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    #[serde(flatten)]
    pub at: Option<StepId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Purpose>,
    pub usd: Dollars,
    /// The cost of the whole log so far.
    pub total_usd: Dollars,
    /// How many steps of the whole log so far have a price.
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

/// The tokens and the cost of some of a log's events.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub steps: u64,
    /// With the cached ones.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub usd: Option<Dollars>,
    priced_steps: u64,
}

impl Tally {
    pub fn add(&mut self, event: &log::Event) {
        if let Some(AssistantMessage { usage, .. }) = event.read() {
            let usage = usage.unwrap_or_default();
            self.steps += 1;
            self.input = self.input.saturating_add(usage.prompt_tokens());
            self.cached = self.cached.saturating_add(usage.cache_read_tokens.unwrap_or(0));
            self.output = self.output.saturating_add(usage.output_tokens);
        } else if let Some(Cost { at, usd, .. }) = event.read() {
            self.usd = Some(self.usd.unwrap_or_default() + usd);
            self.priced_steps += u64::from(at.is_some());
        }
    }

    /// `None` is "not reported".
    pub fn total(&self) -> Option<Total> {
        Some(Total { usd: self.usd?, unpriced_steps: self.steps.saturating_sub(self.priced_steps) })
    }
}
