//! What a sign-in leaves among the user's other keys.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Url;
use rmcp::transport::auth::{AuthError, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};

use super::Challenge;
use crate::plugins::mcp::listing::digest;
use crate::seams::credentials::{Credentials, Secret};

/// Named after the address, so that a project cannot borrow the tokens of a server of the same name.
#[derive(Clone)]
pub struct Stored {
    keys: Arc<dyn Credentials>,
    tokens_name: String,
    registration_name: String,
}

/// What it takes to refresh the tokens, besides themselves.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    pub client_id: String,
    /// Only one that the server gave out. One from the settings stays there.
    pub client_secret: Option<String>,
    /// What the authorization server was found by.
    pub challenge: Option<Challenge>,
}

impl Stored {
    pub fn new(keys: Arc<dyn Credentials>, url: &Url) -> Self {
        let digest = digest(url.as_str()).to_uppercase();
        Self {
            keys,
            tokens_name: format!("MCP_TOKENS_{digest}"),
            registration_name: format!("MCP_CLIENT_{digest}"),
        }
    }

    pub async fn tokens(&self) -> Option<StoredCredentials> {
        let secret = self.keys.resolve(&self.tokens_name).await?;
        let [tokens]: [_; 1] = serde_json::from_str(secret.expose()).ok()?;
        tokens
    }

    pub async fn registration(&self) -> Registration {
        let secret = self.keys.resolve(&self.registration_name).await;
        let read = secret.and_then(|it| serde_json::from_str(it.expose()).ok());
        read.map(|[registration]: [_; 1]| registration).unwrap_or_default()
    }

    pub async fn save_registration(&self, registration: &Registration) -> anyhow::Result<()> {
        let text = serde_json::to_string(&[registration])?;
        self.keys.store(&self.registration_name, Secret::new(&text)).await
    }

    async fn save_tokens(&self, tokens: Option<StoredCredentials>) -> Result<(), AuthError> {
        let writing = async {
            let text = serde_json::to_string(&[tokens])?;
            self.keys.store(&self.tokens_name, Secret::new(&text)).await
        };
        writing.await.map_err(|error| AuthError::InternalError(format!("{error:#}")))
    }
}

#[async_trait]
impl CredentialStore for Stored {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.tokens().await)
    }

    async fn save(&self, tokens: StoredCredentials) -> Result<(), AuthError> {
        self.save_tokens(Some(tokens)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.save_tokens(None).await
    }
}
