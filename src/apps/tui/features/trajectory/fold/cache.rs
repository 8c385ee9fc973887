//! What kept a provider from reusing the start of the request before.

use crate::apps::tui::widgets::canvas::{clock, quantity};
use crate::log::{Millis, RequestHeader, Usage};
use crate::support::text::one_line;

/// Providers cache nothing much shorter than this, so a miss says nothing.
const CACHED_FROM: u64 = 2048;

#[derive(Default)]
pub enum Verdict {
    /// There is no reply, or no request before.
    #[default]
    Unknown,
    /// It only added to the request before.
    Held,
    /// What was changed in what had been sent.
    Broken(Vec<String>),
    /// It only added, and yet most of it was not read from the cache.
    Missed { expected: u64, idle: Millis },
}

impl Verdict {
    pub fn is_trouble(&self) -> bool {
        matches!(self, Self::Broken(_) | Self::Missed { .. })
    }

    pub fn sentence(&self) -> Option<String> {
        Some(match self {
            Self::Unknown => return None,
            Self::Held => "The request only adds to the one before, so the cache can hold.".into(),
            Self::Broken(causes) => format!("The cache broke: {}.", causes.join("; ")),
            Self::Missed { expected, idle } => format!(
                "The provider missed its cache, though the first {} tokens were sent unchanged \
                {} before. It may have expired, or another server answered.",
                quantity(*expected),
                clock(*idle)
            ),
        })
    }
}

/// Gathers the changes between one reply and the next.
#[derive(Default)]
pub struct CacheMissTracker {
    causes: Vec<String>,
    /// The size of the last request, and the time of its reply.
    last: Option<(u64, Millis)>,
    /// Some providers report a hit of 0 for ever.
    has_hit: bool,
}

impl CacheMissTracker {
    pub fn note(&mut self, cause: String) {
        if !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
    }

    pub fn judge(&mut self, usage: Option<Usage>, asked: Millis, answered: Millis) -> Verdict {
        let (usage, causes) = (usage.unwrap_or_default(), std::mem::take(&mut self.causes));
        let last = self.last.replace((usage.prompt_tokens(), answered));
        self.has_hit |= usage.cache_read_tokens > Some(0);
        let Some((expected, then)) = last else { return Verdict::Unknown };
        let missed = usage.cache_read_tokens.is_some_and(|read| read < expected / 2);
        if !causes.is_empty() {
            Verdict::Broken(causes)
        } else if missed && self.has_hit && expected >= CACHED_FROM {
            Verdict::Missed { expected, idle: asked.saturating_sub(then) }
        } else {
            Verdict::Held
        }
    }
}

/// The differences that a cache minds. The limit on the reply is not one.
pub fn header_changes(old: &RequestHeader, new: &RequestHeader) -> Vec<String> {
    let mut changes = Vec::new();
    let (was, is) = (&old.config, &new.config);
    if (&was.provider, &was.model) != (&is.provider, &is.model) {
        changes.push(format!("the model became {}/{}", is.provider, is.model));
    } else if was.reasoning_effort != is.reasoning_effort {
        let effort = is.reasoning_effort.map_or("the default".to_owned(), |it| it.to_string());
        changes.push(format!("the effort became {effort}"));
    } else if old.wire != new.wire {
        changes.push("the route's options changed".to_owned());
    }
    let named = |header: &RequestHeader, name: &str| header.tools.iter().any(|it| it.name == name);
    let (kept, added): (Vec<_>, Vec<_>) = new.tools.iter().partition(|it| named(old, &it.name));
    let removed = old.tools.iter().filter(|it| !named(new, &it.name)).collect();
    let reworded = kept.into_iter().filter(|it| !old.tools.contains(it)).collect();
    let before = changes.len();
    for (verb, tools) in [("added", added), ("removed", removed), ("changed", reworded)] {
        let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        changes.extend((!names.is_empty()).then(|| format!("tools {verb}: {}", names.join(", "))));
    }
    if changes.len() == before && old.tools != new.tools {
        changes.push("the tools changed order".to_owned());
    }
    changes.iter().map(|change| one_line(change)).collect()
}
