//! What a model's tokens cost.

use jiff::Timestamp;
use jiff::civil::Weekday;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Dollars;
use crate::log::Usage;

/// US dollars for a million tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    /// Input that no cache held.
    pub input: Rate,
    /// Output, with reasoning.
    pub output: Rate,
    /// Input read from the cache. Unset, as `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Rate>,
    /// Input written to the cache. Unset, as `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Rate>,
    /// The price of the whole request, once its input is larger.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long: Option<Long>,
    /// A discount outside the provider's busy hours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub off_peak: Option<OffPeak>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Rate(pub f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let is_price = number.is_finite() && number >= 0.0;
        if !is_price {
            return Err("expected a number of 0 or more, such as 0.3");
        }
        Ok(Self(number))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Long {
    /// Tokens of input, cached or not.
    pub above: u64,
    /// What the three input rates are multiplied by.
    pub input: Rate,
    /// What the output rate is multiplied by.
    pub output: Rate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OffPeak {
    /// What every rate is multiplied by.
    pub factor: Rate,
    /// The hours of full price, as [from, until] in UTC, from Monday to Friday.
    pub peak_hours: Vec<[i8; 2]>,
}

impl Price {
    pub fn flat(input: Rate, output: Rate) -> Self {
        Self { input, output, cache_read: None, cache_write: None, long: None, off_peak: None }
    }

    pub fn of(&self, usage: &Usage, when: Timestamp) -> Dollars {
        let inputs = [
            (Some(usage.input_tokens), None),
            (usage.cache_read_tokens, self.cache_read),
            (usage.cache_write_tokens, self.cache_write),
        ];
        let inputs = inputs.map(|(tokens, rate)| (tokens.unwrap_or(0) as f64, rate));
        let size: f64 = inputs.iter().map(|(tokens, _)| tokens).sum();
        let mut input: f64 =
            inputs.iter().map(|(tokens, rate)| tokens * rate.unwrap_or(self.input).0).sum();
        let mut output = usage.output_tokens as f64 * self.output.0;
        if let Some(long) = self.long.as_ref().filter(|long| size > long.above as f64) {
            input *= long.input.0;
            output *= long.output.0;
        }
        let discount = self.off_peak.as_ref().filter(|off_peak| !off_peak.is_peak(when));
        let factor = discount.map_or(1.0, |off_peak| off_peak.factor.0);
        Dollars((input + output) * factor / 1e6)
    }
}

impl OffPeak {
    fn is_peak(&self, when: Timestamp) -> bool {
        let utc = Offset::UTC.to_datetime(when);
        let is_weekend = matches!(utc.weekday(), Weekday::Saturday | Weekday::Sunday);
        !is_weekend
            && self.peak_hours.iter().any(|&[from, until]| (from..until).contains(&utc.hour()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In cents, for a million tokens of each kind.
    fn cents(price: &str, when: &str) -> f64 {
        let price: Price = serde_yaml::from_str(price).unwrap();
        let million = 1_000_000;
        let usage = Usage {
            input_tokens: million,
            output_tokens: million,
            cache_read_tokens: Some(million),
            cache_write_tokens: Some(million),
            reasoning_tokens: Some(million),
            estimated: false,
        };
        (price.of(&usage, when.parse().unwrap()).0 * 100.0).round()
    }

    const MONDAY: &str = "2026-12-21T02:00Z";

    #[test]
    fn each_kind_of_token_has_its_rate_and_reasoning_is_not_counted_twice() {
        assert_eq!(
            cents("{input: 2, output: 10, cacheRead: 0.2, cacheWrite: 2.5}", MONDAY),
            1470.0
        );
        assert_eq!(cents("{input: 2, output: 10}", MONDAY), 1600.0);
    }

    #[test]
    fn cached_input_counts_towards_a_long_request() {
        let price = |above| {
            format!("{{input: 1, output: 10, long: {{above: {above}, input: 2, output: 1.5}}}}")
        };
        assert_eq!(cents(&price(3_000_000), MONDAY), 1300.0);
        assert_eq!(cents(&price(2_999_999), MONDAY), 2100.0);
    }

    #[test]
    fn the_peak_is_on_weekdays_and_ends_on_the_hour() {
        let price = "{input: 1, output: 1, offPeak: {factor: 0.5, peakHours: [[1, 4], [6, 10]]}}";
        let times = ["21T00:59Z", "21T01:00Z", "21T03:59Z", "21T04:00Z", "25T09:30Z", "26T09:30Z"];
        let found = times.map(|time| cents(price, &format!("2026-12-{time}")));
        assert_eq!(found, [200.0, 400.0, 400.0, 200.0, 400.0, 200.0]);
    }

    #[test]
    fn a_rate_is_never_negative_or_endless() {
        for bad in ["-1", ".inf", ".nan"] {
            assert!(serde_yaml::from_str::<Rate>(bad).is_err(), "{bad}");
        }
    }
}
