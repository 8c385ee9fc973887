//! Providers that need only their name, and what is known of their models.

use std::mem::take;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::config::{ModelConfig, RouteConfig};

const PROVIDERS: &str = include_str!("../../../../assets/providers.yml");
static MODELS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets/models");
const CHECKED: &str = "the catalogue is checked by a test";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Known {
    pub api: String,
    api_elsewhere: Option<String>,
    /// Absent where it differs for each account.
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    /// Absent for a local server.
    #[serde(rename = "apiKeyEnv")]
    pub key: Option<String>,
    /// Its protocol has another way to sign in.
    #[serde(default)]
    pub key_optional: bool,
    models_of: Option<String>,
}

/// By line, so that a route pays for parsing no entry but its own.
fn entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    PROVIDERS.lines().filter(|line| !line.starts_with('#')).filter_map(|it| it.split_once(": "))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    entries().map(|(id, _)| id)
}

pub fn find(id: &str) -> Option<Known> {
    let (_, entry) = entries().find(|(name, _)| *name == id)?;
    Some(serde_yaml::from_str(entry).expect(CHECKED))
}

impl Known {
    pub fn models(&self, id: &str) -> Vec<ModelConfig> {
        let file = MODELS.get_file(format!("{}.yml", self.models_of.as_deref().unwrap_or(id)));
        file.map(|file| serde_yaml::from_slice(file.contents()).expect(CHECKED)).unwrap_or_default()
    }

    fn is_at(&self, typed: Option<&str>) -> bool {
        let bare = |url: &str| url.trim().trim_end_matches('/').trim_end_matches("/v1").to_owned();
        typed.zip(self.base_url.as_deref()).is_none_or(|(typed, own)| bare(typed) == bare(own))
    }
}

impl RouteConfig {
    /// Fills in what the settings leave out from the entry named `id`, if there is one. At another
    /// address there may be other models and other prices, so neither is taken from it.
    pub fn with_catalogue(mut self, id: &str) -> Self {
        let Some(known) = find(id) else { return self };
        let is_own = known.is_at(self.base_url.as_deref());
        if !is_own && self.api.is_none() {
            self.api.clone_from(&known.api_elsewhere);
        }
        let speaks_own = self.api.as_ref().is_none_or(|api| api.trim() == known.api);
        let lists_own = self.models.is_empty();
        for mut entry in known.models(id) {
            entry.cost = entry.cost.filter(|_| is_own);
            entry.context_window.take_if(|_| self.default_context_window.is_some());
            entry.max_tokens.take_if(|_| self.default_max_tokens.is_some());
            entry.reasoning_efforts.take_if(|_| !speaks_own);
            entry.catalogued =
                Some(take(&mut entry.compat)).filter(|_| speaks_own).unwrap_or_default();
            // An entry that lists no `input` takes only text.
            entry.catalogued.supports_images = false.into();
            let mut set = (self.models.iter_mut().map(|model| (model.id.clone(), model)))
                .chain(self.model_overrides.iter_mut().map(|(id, model)| (id.clone(), model)));
            match set.find(|(id, _)| id.trim() == entry.id) {
                Some((_, model)) => model.fill_from(entry),
                None if !is_own => {}
                None if lists_own => self.models.push(entry),
                None => self.unlisted.push(entry),
            }
        }
        self
    }
}
