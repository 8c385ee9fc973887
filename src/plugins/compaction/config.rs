//! When to compact, and how much to keep.

use anyhow::ensure;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::log::CallConfig;
use crate::seams::cost::Price;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// Whether to compact unasked, at the threshold and when a request does not fit.
    pub auto: bool,
    /// The share of the model's window at which to compact.
    threshold_ratio: f64,
    /// Whether to stay below the size at which a model's price for input doubles.
    before_price_doubles: bool,
    /// The share of the window that the newest messages keep, word for word.
    retain_ratio: f64,
    /// The same in tokens. It wins over `retainRatio`.
    retain_tokens: Option<u64>,
    /// The longest summary, in tokens. It is never more than a quarter of the window.
    max_tokens: u64,
    /// How many more summaries to write, keeping less, if the first leaves the context full.
    pub compaction_retries: u32,
    /// How many times one request that does not fit is compacted and sent again.
    pub max_overflow_retries: u32,
    /// The provider that writes summaries. Unset, that of `agent-default-model.summary`.
    pub summarization_provider: Option<String>,
    /// The model that writes summaries. Unset, that of `agent-default-model.summary`.
    pub summarization_model: Option<String>,
    /// Other shares for particular models.
    model_policies: Vec<ModelPolicy>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ModelPolicy {
    provider: String,
    model: String,
    threshold_ratio: Option<f64>,
    retain_ratio: Option<f64>,
    retain_tokens: Option<u64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            auto: true,
            threshold_ratio: 0.85,
            before_price_doubles: true,
            retain_ratio: 0.04,
            retain_tokens: None,
            max_tokens: 8192,
            compaction_retries: 1,
            max_overflow_retries: 2,
            summarization_provider: None,
            summarization_model: None,
            model_policies: Vec::new(),
        }
    }
}

/// In tokens.
#[derive(Clone, Copy)]
pub struct Budget {
    pub window: u64,
    /// The part of the window that is meant to be used, of which the others are shares.
    pub usable: u64,
    pub threshold: u64,
    pub retained: u64,
    pub longest_summary: u64,
}

impl Config {
    pub fn check(&self) -> anyhow::Result<()> {
        for policy in [None].into_iter().chain(self.model_policies.iter().map(Some)) {
            let (threshold, retain) = self.ratios(policy);
            ensure!(
                threshold > 0.0 && threshold <= 1.0,
                "`thresholdRatio` is {threshold}; it is a share of the window, such as 0.8"
            );
            ensure!(
                (0.0..threshold).contains(&retain),
                "`retainRatio` is {retain}; it must be from 0 to below `thresholdRatio`, {threshold}"
            );
        }
        ensure!(self.max_tokens > 0, "`maxTokens` is 0, which leaves no room for a summary");
        Ok(())
    }

    pub fn budget(&self, model: &CallConfig, window: u64, price: Option<&Price>) -> Budget {
        let long = price.and_then(|price| price.long.as_ref());
        let long = long.filter(|long| self.before_price_doubles && long.input.0 >= 2.0);
        let usable = long.map_or(window, |long| long.above.min(window));
        let is_it = |it: &&ModelPolicy| it.provider == model.provider && it.model == model.model;
        let policy = self.model_policies.iter().find(is_it);
        let (threshold, retain) = self.ratios(policy);
        let share = |ratio: f64| (usable as f64 * ratio) as u64;
        let own = policy.and_then(|it| it.retain_tokens.or(it.retain_ratio.map(share)));
        let retained = own.or(self.retain_tokens).unwrap_or(share(retain));
        let longest_summary = self.longest_summary(usable);
        Budget { window, usable, threshold: share(threshold), retained, longest_summary }
    }

    pub fn longest_summary(&self, window: u64) -> u64 {
        self.max_tokens.min(window / 4).max(1)
    }

    fn ratios(&self, policy: Option<&ModelPolicy>) -> (f64, f64) {
        (
            policy.and_then(|it| it.threshold_ratio).unwrap_or(self.threshold_ratio),
            policy.and_then(|it| it.retain_ratio).unwrap_or(self.retain_ratio),
        )
    }
}
