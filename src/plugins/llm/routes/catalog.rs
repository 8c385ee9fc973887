//! Providers that need only their name.

use std::collections::HashMap;

use serde::Deserialize;

const PROVIDERS: &str = include_str!("../../../../assets/providers.yml");

#[derive(Deserialize)]
pub struct Known {
    pub api: String,
    /// Absent where it differs for each account.
    #[serde(rename = "baseURL")]
    pub base_url: Option<String>,
    #[serde(rename = "apiKeyEnv")]
    pub key: String,
}

pub fn find(id: &str) -> Option<Known> {
    // Most routes are not in it, and they should not pay for parsing it.
    PROVIDERS.lines().find(|line| line.split_once(':').is_some_and(|(key, _)| key == id))?;
    all().remove(id)
}

pub fn all() -> HashMap<String, Known> {
    serde_yaml::from_str(PROVIDERS).expect("the catalogue is checked by a test")
}
