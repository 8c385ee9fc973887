//! The tokens that requests to a server carry: from the user's sign-in, or got with a secret.

mod challenge;
mod client;
mod discovery;
mod sign_in;
mod stored;
mod unattended;

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Url;
use rmcp::transport::auth::{AuthError, AuthorizationManager, OAuthClientConfig};
use tokio::sync::Mutex;

pub use self::challenge::Challenge;
pub use self::sign_in::SignIn;
use self::stored::Stored;
use super::http::HttpError;
use super::link::fill;
use super::server::Server;
use crate::seams::credentials::Credentials;
use crate::seams::launch::Launch;
use crate::seams::mcp::OAuth;

/// One server's address, with all that signing in there needs.
#[derive(Clone)]
struct Site {
    url: Url,
    settings: OAuth,
    /// Where a relative path in the settings starts.
    folder: PathBuf,
    launch: Arc<Launch>,
    keys: Option<Arc<dyn Credentials>>,
}

impl Site {
    fn of(server: &Server, url: &Url) -> Self {
        Self {
            url: url.clone(),
            settings: server.spec.oauth.clone(),
            folder: server.folder.clone(),
            launch: server.launch.clone(),
            keys: server.ctx.get(),
        }
    }

    fn stored(&self) -> Option<Stored> {
        Some(Stored::new(self.keys.clone()?, &self.url))
    }

    /// A setting, with its variables filled in.
    fn filled(&self, setting: Option<&String>) -> anyhow::Result<Option<String>> {
        setting.map(|text| Ok(fill(text, &self.launch.env)?.trim().to_owned())).transpose()
    }

    /// `None` unless the user has signed in there.
    async fn signed_in(&self) -> anyhow::Result<Option<AuthorizationManager>> {
        let Some(stored) = self.stored() else { return Ok(None) };
        let Some(tokens) = stored.tokens().await else { return Ok(None) };
        let registration = stored.registration().await;
        let (mut manager, _) = discovery::discover(self, registration.challenge.as_ref()).await?;
        manager.set_credential_store(stored);
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        // The library forgets a client's secret, without which no token can be refreshed.
        let mut client = OAuthClientConfig::new(&tokens.client_id, self.url.as_str());
        if registration.client_id == tokens.client_id {
            client.client_secret = registration.client_secret;
        }
        if self.filled(self.settings.client_id.as_ref())?.as_ref() == Some(&tokens.client_id) {
            client.client_secret = self.filled(self.settings.client_secret.as_ref())?;
        }
        manager.configure_client(client)?;
        Ok(Some(manager))
    }
}

pub struct Authorizer {
    site: Site,
    /// Locked while a token is being got, so that requests side by side share one.
    source: Mutex<TokenSource>,
}

enum TokenSource {
    Nothing,
    SignIn(Box<AuthorizationManager>),
    /// Kept only in memory, and used until the server refuses it.
    Unattended(String),
}

impl Authorizer {
    pub async fn new(server: &Server, url: &Url) -> anyhow::Result<Self> {
        let site = Site::of(server, url);
        let mut source = TokenSource::Nothing;
        if !site.settings.is_unattended()
            && let Some(manager) = site.signed_in().await?
        {
            source = TokenSource::SignIn(Box::new(manager));
        }
        Ok(Self { site, source: Mutex::new(source) })
    }

    pub async fn token(&self) -> Result<Option<String>, HttpError> {
        match &*self.source.lock().await {
            TokenSource::Nothing => Ok(None),
            TokenSource::SignIn(manager) => {
                Ok(unless_signed_out(manager.get_access_token().await)?)
            }
            TokenSource::Unattended(token) => Ok(Some(token.clone())),
        }
    }

    /// For a request that was refused with the token `refused`. `None` if the user must sign in.
    pub async fn another_token(
        &self,
        refused: Option<&str>,
        challenge: &Challenge,
    ) -> Result<Option<String>, HttpError> {
        let renewed = self.renew(refused, challenge).await;
        renewed.map_err(|error| AuthError::AuthorizationFailed(format!("{error:#}")).into())
    }

    async fn renew(
        &self,
        refused: Option<&str>,
        challenge: &Challenge,
    ) -> anyhow::Result<Option<String>> {
        let mut source = self.source.lock().await;
        if self.site.settings.is_unattended() {
            let token = match &*source {
                TokenSource::Unattended(token) if Some(token.as_str()) != refused => token.clone(),
                _ => unattended::token(&self.site, challenge).await?,
            };
            *source = TokenSource::Unattended(token.clone());
            return Ok(Some(token));
        }
        // The user may have signed in since, in another process.
        let Some(manager) = self.site.signed_in().await? else { return Ok(None) };
        let mut token = unless_signed_out(manager.get_access_token().await)?;
        // A refresh never widens a token's scope.
        if token.as_deref() == refused && !challenge.wants_more_scope() {
            unless_signed_out(manager.refresh_token().await)?;
            token = unless_signed_out(manager.get_access_token().await)?;
        }
        *source = TokenSource::SignIn(Box::new(manager));
        Ok(token.filter(|token| Some(token.as_str()) != refused))
    }
}

fn unless_signed_out<T>(outcome: Result<T, AuthError>) -> Result<Option<T>, AuthError> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
