//! Providers that need only their name, and what is known of their models.

mod convert;
mod family;
mod lists;
mod update;

use serde::Deserialize;

pub use self::family::{Kinship, maker};
pub use self::lists::{Match, ModelList};
pub use self::update::{SOURCE, Updated, update};
use super::config::RouteConfig;

const PROVIDERS: &str = include_str!("../../../../../assets/providers.yml");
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
    /// What a user should know of the provider's terms before sending anything.
    pub terms: Option<String>,
}

/// How a route stands to the provider whose name it has.
pub struct CatalogueLink {
    /// The name of the provider's list of models.
    pub list: String,
    /// The protocol that the list's switches are for.
    pub api: String,
    /// At another address there may be other models and other prices.
    pub is_own_address: bool,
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
    pub fn is_local(&self) -> bool {
        self.base_url.as_ref().is_some_and(|url| url.starts_with("http://localhost"))
    }

    fn is_at(&self, typed: Option<&str>) -> bool {
        let bare = |url: &str| url.trim().trim_end_matches('/').trim_end_matches("/v1").to_owned();
        typed.zip(self.base_url.as_deref()).is_none_or(|(typed, own)| bare(typed) == bare(own))
    }
}

impl RouteConfig {
    /// Ties the route to the provider named `id`, if there is one. No model is read yet.
    pub fn with_catalogue(mut self, id: &str) -> Self {
        let Some(known) = find(id) else { return self };
        let is_own_address = known.is_at(self.base_url.as_deref());
        if !is_own_address && self.api.is_none() {
            self.api = known.api_elsewhere;
        }
        // The address may have been typed for a protocol that adds `/v1` itself.
        if is_own_address && self.api.is_none() && self.base_url.is_some() {
            self.base_url = known.base_url.or(self.base_url);
        }
        let list = known.models_of.unwrap_or_else(|| id.to_owned());
        self.catalogue = Some(CatalogueLink { list, api: known.api, is_own_address });
        self
    }
}
