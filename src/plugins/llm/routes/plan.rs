//! How one model is asked on one route: its switches, its output cap and its efforts.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::adapter::RouteAdapter;
use super::config::{ModelConfig, RouteConfig};
use super::levels::Offer;
use super::session_header;
use crate::log::{Effort, Failure};
use crate::plugins::llm::mend::LearnedFixes;
use crate::plugins::llm::protocol::{
    Common, Compat, ModelSettings, Protocol, Switches, ThinkingFormat, claude, extra_body,
};

/// More than a reply needs. Some servers count the cap against a rate limit or a balance.
const HIGHEST_DEFAULT_CAP: u64 = 64_000;
/// Room for the smallest thinking budget and an answer.
const LOWEST_DEFAULT_CAP: u64 = 2048;
/// For a model whose limit is not known. A server that takes less says so, which is mended.
const GUESSED_CAP: u64 = 32_000;
/// Of the levels that make the same request, the first in this order is the one on offer.
const PREFERRED: [Effort; 7] = [
    Effort::High,
    Effort::Medium,
    Effort::Low,
    Effort::Xhigh,
    Effort::Max,
    Effort::Minimal,
    Effort::Off,
];

pub(super) struct ModelPlan<'a> {
    id: &'a str,
    route: &'a RouteConfig,
    fixes: &'a LearnedFixes,
    protocol: Arc<dyn Protocol>,
    pub model: Arc<ModelConfig>,
    learned: Compat,
    detected: Compat,
    /// The levels that can be chosen. Some may make the same request.
    pub offer: Offer,
    pub max_tokens: Option<u64>,
}

impl<'a> ModelPlan<'a> {
    pub fn new(
        adapter: &'a RouteAdapter,
        id: &'a str,
        fixes: &'a LearnedFixes,
    ) -> Result<Self, Failure> {
        let (protocol, base) = adapter.site()?;
        let detected = protocol.usual(&adapter.id, base.host(), id);
        let is_known = detected.is_some() || adapter.known().is_some();
        let mut detected = detected.unwrap_or_default();
        detected.session_header.0 = session_header::of(&adapter.id, base.host());
        let mut plan = Self {
            id,
            route: &adapter.config,
            fixes,
            protocol,
            model: adapter.model(id),
            learned: fixes.compat(),
            detected,
            offer: Offer::default(),
            max_tokens: None,
        };
        // A well-known provider is taken to offer the usual levels, and refuses them itself if not.
        let has_usual_levels = is_known || plan.named_format().is_some();
        let format = ThinkingFormat::of(Switches(&plan.layers()));
        let usual = || has_usual_levels.then(|| Offer::usual(format));
        plan.offer = plan.listed_offer().cloned().or_else(usual).unwrap_or_default();
        plan.max_tokens = fixes.cap(plan.wanted_cap());
        Ok(plan)
    }

    fn layers(&self) -> [&Compat; 5] {
        let model = &self.model;
        [&model.compat, &self.route.compat, &self.learned, &model.catalogued, &self.detected]
    }

    fn listed_offer(&self) -> Option<&Offer> {
        let listed = self.model.reasoning_efforts.as_ref().or(self.route.offer.as_ref())?;
        // The catalogue knows no way to tell this model how to think, and the user has named one.
        let is_overruled = listed.levels().is_empty()
            && self.model.catalogued.supports_reasoning_effort.0 == Some(false)
            && self.named_format().is_some();
        (!is_overruled).then_some(listed)
    }

    fn named_format(&self) -> Option<ThinkingFormat> {
        self.model.compat.thinking_format.0.or(self.route.compat.thinking_format.0)
    }

    /// The user's, or one of ours where the server needs one or has a small one of its own.
    fn wanted_cap(&self) -> Option<u64> {
        if let Some(set) = self.model.max_tokens.or(self.route.default_max_tokens) {
            return Some(set.get());
        }
        let usual = self.protocol.max_tokens(self.id);
        let required = Switches(&self.layers()).get(|it| &it.requires_max_tokens).copied();
        if !required.unwrap_or(usual.is_some()) {
            return None;
        }
        let limit = self.model.output_limit.map(u64::from).or(usual).unwrap_or(GUESSED_CAP);
        // Many servers refuse a request whose input and cap together pass the window.
        let share_of_window = (self.route.context_window(&self.model) / 4).max(LOWEST_DEFAULT_CAP);
        Some(limit.min(HIGHEST_DEFAULT_CAP).min(share_of_window))
    }

    /// The level when none is chosen. A model that is known to reason does so.
    pub fn default_level(&self) -> Option<Effort> {
        let is_assumed_to_reason = self.listed_offer().is_some()
            && !Switches(&self.layers()).is_off(|it| &it.reasons_by_default);
        let reasons = self.is_default_from_settings() || is_assumed_to_reason;
        self.offer.nearest(self.route.reasoning.or(reasons.then_some(Effort::Medium))?)
    }

    pub fn is_default_from_settings(&self) -> bool {
        self.route.reasoning.is_some()
            || self.named_format().is_some()
            || self.model.has_own_efforts
    }

    /// Whether it has levels and no way to tell the server of them, as after a refusal of the field.
    pub fn drops_every_effort(&self) -> bool {
        let levels = self.offer.levels();
        let mut wires = levels.iter().map(|&level| self.wire(Some(level)));
        let first = wires.next();
        levels.len() > 1 && wires.all(|wire| Some(wire) == first)
    }

    /// The levels that each make a request of their own.
    pub fn efforts(&self) -> Vec<Effort> {
        if self.drops_every_effort() {
            return Vec::new();
        }
        self.offer.levels().into_iter().filter(|&level| self.sent_as(level) == level).collect()
    }

    /// The level on offer that makes the request for `level`.
    pub fn sent_as(&self, level: Effort) -> Effort {
        let must_think = Switches(&self.layers()).is_off(|it| &it.supports_thinking_off);
        let level = match self.lowest_thinking_level() {
            Some(lowest) if level == Effort::Off && must_think => lowest,
            _ => level,
        };
        let wire = self.wire(Some(level));
        let preferred = PREFERRED.into_iter().take_while(|&other| other != level);
        let mut offered = preferred.filter(|&other| self.offer.has(other));
        offered.find(|&other| self.wire(Some(other)) == wire).unwrap_or(level)
    }

    /// `off` only where it is known to work: a model that must think refuses it.
    pub fn least_effort(&self) -> Option<Effort> {
        let layers = self.layers();
        let stated = Switches(&layers).get(|it| &it.supports_thinking_off).copied();
        let is_users_word = self.model.has_own_efforts
            || self.route.offer.is_some()
            || self.named_format().is_some_and(ThinkingFormat::has_switch);
        if self.offer.has(Effort::Off) && stated.unwrap_or(is_users_word) {
            return Some(Effort::Off);
        }
        self.lowest_thinking_level()
    }

    /// Many models that are listed with `minimal` refuse it, so `low` comes first.
    fn lowest_thinking_level(&self) -> Option<Effort> {
        let lowest = self.offer.levels().into_iter().find(|&level| level != Effort::Off);
        Some(Effort::Low).filter(|&low| self.offer.has(low)).or(lowest)
    }

    /// The protocol's part of what shapes a body.
    pub fn wire(&self, level: Option<Effort>) -> Value {
        let budgets = &self.route.thinking_budgets;
        self.protocol.wire(&ModelSettings {
            model: self.id,
            switches: Switches(&self.layers()),
            thinking: level.and_then(|level| self.offer.thinking(level, budgets, self.max_tokens)),
            cache: self.route.cache_retention,
        })
    }

    /// Claude refuses one while it thinks.
    pub fn takes_temperature(&self, level: Option<Effort>) -> bool {
        let is_thinking_claude = claude::is_claude(self.id) && level > Some(Effort::Off);
        let stated = Switches(&self.layers()).get(|it| &it.supports_temperature).copied();
        stated.unwrap_or(!is_thinking_claude)
    }

    /// The part that means the same in every protocol.
    pub fn common(&self, level: Option<Effort>) -> Common {
        let layers = self.layers();
        let switches = Switches(&layers);
        let mut fields = Map::new();
        if let Some(temperature) = self.route.temperature_of(&self.model)
            && self.takes_temperature(level)
        {
            fields.insert("temperature".to_owned(), json!(temperature));
            if let Some(section) = self.protocol.sampling_section() {
                fields = Map::from_iter([(section.to_owned(), fields.into())]);
            }
        }
        extra_body::overlay(&mut fields, self.route.extra_body.fields());
        extra_body::overlay(&mut fields, self.model.extra_body.fields());
        let session_header = switches.get(|it| &it.session_header).filter(|it| !it.is_empty());
        Common {
            images: self.route.images(&self.model, switches, self.protocol.sight()),
            parallel_tool_calls: switches.get(|it| &it.supports_parallel_tool_calls).copied(),
            is_effort_assumed: false,
            session_header: session_header.cloned(),
            extra_body: fields,
            refused: self.fixes.refused.clone(),
        }
    }
}
