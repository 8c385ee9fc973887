//! What a route knows of each model: its settings, over what the catalogue has.

use std::num::NonZeroU64;
use std::sync::Arc;

use serde::Deserialize;

use super::adapter::RouteAdapter;
use super::catalog::{self, Kinship, Match, ModelList};
use super::config::ModelConfig;
use crate::core::llm::ModelInfo;
use crate::log::WindowSource;

/// As much of an entry as a list of models shows.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedEntry {
    id: String,
    context_window: NonZeroU64,
}

impl RouteAdapter {
    /// Any id has settings. The catalogue is read when an id is first asked for, and not before.
    pub(super) fn model(&self, id: &str) -> Arc<ModelConfig> {
        if let Some(model) = self.described.lock().get(id) {
            return model.clone();
        }
        let own = self.config.listed().find(|(its, _)| *its == id);
        let mut model = own.map(|(_, model)| model.clone()).unwrap_or_default();
        model.has_own_efforts = model.reasoning_efforts.is_some();
        if let Some(entry) = self.catalogue_entry(id) {
            model.fill_from(entry);
        }
        self.described.lock().entry(id.to_owned()).or_insert(Arc::new(model)).clone()
    }

    /// The catalogue's list, unless the settings give one, and then those that the settings name.
    pub(super) fn listed_models(&self) -> Vec<ModelInfo> {
        let config = &self.config;
        let source = config.catalogue.as_ref();
        let source = source.filter(|it| it.is_own_address && config.models.is_empty());
        let entries: Vec<ListedEntry> = source
            .map(|it| ModelList::open(&self.launch.home, &it.list).entries())
            .unwrap_or_default();
        let catalogued = entries
            .into_iter()
            .filter(|entry| config.listed().all(|(id, _)| id != entry.id))
            .map(|ListedEntry { id, context_window }| ModelInfo {
                name: id.clone(),
                id,
                context_window: config.default_context_window.unwrap_or(context_window).get(),
                window_source: WindowSource::Stated,
            });
        let own = config.listed().map(|(id, model)| {
            let (context_window, window_source) = self.window(id, &self.model(id));
            let name = model.name.as_deref().unwrap_or(id).to_owned();
            ModelInfo { id: id.to_owned(), name, context_window, window_source }
        });
        catalogued.chain(own).collect()
    }

    /// From the provider's own list, or else from that of the model's maker, as behind a gateway.
    fn catalogue_entry(&self, id: &str) -> Option<ModelConfig> {
        let find = |list: &str, id: &str| ModelList::open(&self.launch.home, list).find(id);
        if let Some(source) = &self.config.catalogue
            && let Some(found) = find(&source.list, id)
        {
            let is_priced = source.is_own_address && found.kinship == Kinship::Listed;
            let cost = found.entry.cost.clone().filter(|_| is_priced);
            return Some(ModelConfig { cost, ..self.traits_of(found, &source.api) });
        }
        // A local server gives its own models any name.
        if self.known().is_some_and(catalog::Known::is_local) {
            return None;
        }
        let (maker, id) = catalog::maker(id)?;
        Some(self.traits_of(find(maker, &id)?, &catalog::find(maker)?.api))
    }

    /// All of an entry that holds on this route, but for its price. It was written for `api`.
    fn traits_of(&self, Match { mut entry, kinship }: Match, api: &str) -> ModelConfig {
        let config = &self.config;
        entry.cost = None;
        entry.context_window.take_if(|_| config.default_context_window.is_some());
        entry.reasoning_efforts.take_if(|_| config.offer.is_some());
        entry.output_limit = entry.max_tokens.take();
        let switches = std::mem::take(&mut entry.compat);
        if self.api() == api {
            entry.catalogued = switches;
        }
        entry.is_window_guessed =
            kinship == Kinship::NewerVersion && entry.context_window.is_some();
        // Makers have taken `off` and budgets away from one version to the next.
        if kinship == Kinship::NewerVersion {
            entry.catalogued.supports_thinking_off.0 = None;
            entry.catalogued.force_adaptive_thinking.0.take_if(|by_level| !*by_level);
        }
        // An entry that lists no `input` takes only text.
        entry.catalogued.supports_images = false.into();
        entry
    }
}
