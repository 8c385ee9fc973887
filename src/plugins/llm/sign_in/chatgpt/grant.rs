//! What a sign-in leaves in the credentials file, and the renewal of its tokens.
//!
//! A refresh token works once, and a second use ends the sign-in. So every change is made under a
//! lock that all dsh processes share, on what the file holds once that lock is taken.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::PROVIDER;
use crate::core::session::now;
use crate::log::{Failure, FailureCode, Millis};
use crate::plugins::llm::sign_in::server;
use crate::seams::credentials::{Credentials, Secret};
use crate::seams::launch::Launch;
use crate::support::{file, task};

/// No request starts with a token that has less than this left.
const MARGIN_MS: Millis = 3 * 60 * 1000;
/// The errors by which OpenAI says that a refresh token will never work again.
const ENDED: [&str; 6] = [
    "invalid_grant",
    "invalid_refresh_token",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
    "token_expired",
];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Grant {
    /// Tells this installation from the user's others. It is no secret.
    pub host_id: String,
    /// It outlives a sign-out, so that the next sign-in does not add a second dsh to the account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration: Option<Registration>,
    #[serde(flatten)]
    pub tokens: Option<Tokens>,
}

/// OpenAI makes a client for each account that approves dsh.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Registration {
    pub client_id: String,
    pub subject: Option<String>,
    pub email: Option<String>,
    /// The user did not share their plan, so the next sign-in must ask again.
    pub needs_consent: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    access: String,
    refresh: String,
    expires: Millis,
    #[serde(flatten)]
    places: Places,
}

/// Kept with the tokens, so that no later change of settings can send them elsewhere.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Places {
    /// The base URL of the API.
    pub resource: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
}

pub struct Session {
    pub client_id: String,
    tokens: Tokens,
}

impl Grant {
    fn stored(credentials: &dyn Credentials) -> Self {
        let payload = credentials.grant(PROVIDER);
        payload.and_then(|payload| serde_json::from_value(payload).ok()).unwrap_or_default()
    }

    pub fn session(self) -> Option<Session> {
        Some(Session { client_id: self.registration?.client_id, tokens: self.tokens? })
    }
}

impl Tokens {
    /// From the token endpoint's answer. One that has no refresh token leaves `earlier` in force.
    pub fn read(answer: &Value, earlier: Option<&str>, places: Places) -> Option<Self> {
        let token = |name: &str| answer[name].as_str().filter(|token| !token.is_empty());
        let lifetime_ms = (answer["expires_in"].as_f64()? * 1000.0) as Millis;
        Some(Self {
            access: token("access_token")?.to_owned(),
            refresh: token("refresh_token").or(earlier)?.to_owned(),
            expires: now().saturating_add(lifetime_ms),
            places,
        })
    }
}

pub fn is_signed_in(credentials: &dyn Credentials) -> bool {
    Grant::stored(credentials).session().is_some()
}

pub struct GrantStore {
    credentials: Arc<dyn Credentials>,
    launch: Arc<Launch>,
    last_sent: Mutex<String>,
    /// Held while this process renews the tokens.
    renewing: tokio::sync::Mutex<()>,
}

impl GrantStore {
    pub fn new(credentials: Arc<dyn Credentials>, launch: Arc<Launch>) -> Self {
        Self { credentials, launch, last_sent: Mutex::default(), renewing: Default::default() }
    }

    pub fn read(&self) -> Grant {
        Grant::stored(&*self.credentials)
    }

    pub fn session(&self) -> Result<Session, Failure> {
        self.read().session().ok_or_else(|| signed_out("not signed in"))
    }

    /// Returns the grant as it was before.
    pub async fn change(&self, change: impl FnOnce(&mut Grant)) -> anyhow::Result<Grant> {
        let _lock = self.lock().await?;
        let before = self.read();
        let mut after = before.clone();
        change(&mut after);
        if json!(after) != json!(before) {
            self.write(&after).await?;
        }
        Ok(before)
    }

    /// It is not the lock of the home's files, which must not be held while a server is asked.
    async fn lock(&self) -> anyhow::Result<File> {
        let folder = self.launch.home.join("sign-in");
        let failed = format!("cannot lock {}", folder.display());
        task::spawn_blocking(move || file::lock(&folder)).await?.context(failed)
    }

    async fn write(&self, grant: &Grant) -> anyhow::Result<()> {
        self.credentials.store_grant(PROVIDER, json!(grant)).await
    }

    /// The token for a request to the API at `base`.
    pub async fn access_token(self: &Arc<Self>, base: &str) -> Result<Secret, Failure> {
        let tokens = self.session()?.tokens;
        if tokens.places.resource != base {
            let message = format!(
                "the sign-in is for {}, so it is not sent to {base}; remove the route's `baseURL`",
                tokens.places.resource
            );
            return Err(Failure::new(FailureCode::InvalidConfig, message));
        }
        if now().saturating_add(MARGIN_MS) >= tokens.expires {
            let renewed = self.renew(tokens.access).await;
            // An outage of the sign-in server need not stop a token that still works.
            if now() >= tokens.expires || self.session().is_err() {
                renewed?;
            }
        }
        let access = self.session()?.tokens.access;
        self.last_sent.lock().clone_from(&access);
        Ok(Secret::new(&access))
    }

    pub async fn renew_last_sent(self: &Arc<Self>) -> Result<(), Failure> {
        let refused = self.last_sent.lock().clone();
        self.renew(refused).await
    }

    /// It runs as a task of its own: a cancelled turn must not lose the token that the server has
    /// already given in exchange for the stored one.
    async fn renew(self: &Arc<Self>, stale: String) -> Result<(), Failure> {
        let this = self.clone();
        let renewing = task::spawn(async move { this.renew_under_lock(&stale).await });
        renewing.await.map_err(|error| not_renewed(FailureCode::Plugin, error.into()))?
    }

    /// Returns when no renewal is under way, so that quitting loses no token either.
    pub async fn settled(self: Arc<Self>) {
        drop(self.renewing.lock().await);
    }

    async fn renew_under_lock(&self, stale: &str) -> Result<(), Failure> {
        let unwritable = |error| not_renewed(FailureCode::InvalidConfig, error);
        let _lock = self.lock().await.map_err(unwritable)?;
        let _renewing = self.renewing.lock().await;
        let mut grant = self.read();
        let Session { client_id, tokens } = self.session()?;
        let is_renewed_by_another = tokens.access != stale;
        if is_renewed_by_another {
            return Ok(());
        }
        // The stored token is spent only if its successor can be stored.
        self.write(&grant).await.map_err(unwritable)?;
        let fields = [
            ("grant_type", "refresh_token"),
            ("client_id", &client_id),
            ("refresh_token", &tokens.refresh),
            ("resource", &tokens.places.resource),
        ];
        match server::post_form(&self.launch.env, &tokens.places.token_endpoint, &fields).await {
            Ok(answer) => {
                let renewed = Tokens::read(&answer, Some(&tokens.refresh), tokens.places.clone());
                let renewed = renewed.context("the server's answer has no token");
                grant.tokens = Some(renewed.map_err(|it| not_renewed(FailureCode::Server, it))?);
                self.write(&grant).await.map_err(unwritable)
            }
            Err(error) if ENDED.contains(&error.code.as_str()) => {
                grant.tokens = None;
                self.write(&grant).await.map_err(unwritable)?;
                Err(signed_out(&format!("the sign-in has ended ({})", error.code)))
            }
            Err(error) if error.may_pass() => {
                Err(not_renewed(FailureCode::Transport, error.into()))
            }
            Err(error) => Err(not_renewed(FailureCode::Auth, error.into())),
        }
    }

    pub async fn revoke(&self, Session { client_id, tokens }: &Session) -> anyhow::Result<()> {
        let url = tokens.places.revocation_endpoint.as_ref();
        let url = url.context("its server names no address for that")?;
        let fields = [
            ("token", tokens.refresh.as_str()),
            ("token_type_hint", "refresh_token"),
            ("client_id", client_id),
        ];
        let mut answer = server::post_form(&self.launch.env, url, &fields).await;
        if answer.as_ref().is_err_and(server::ServerError::may_pass) {
            tokio::time::sleep(Duration::from_secs(1)).await;
            answer = server::post_form(&self.launch.env, url, &fields).await;
        }
        Ok(answer.map(drop)?)
    }
}

fn signed_out(problem: &str) -> Failure {
    let message = format!("{problem}; run `dsh login {PROVIDER}`, or /login in a session");
    Failure::new(FailureCode::MissingCredential, message)
}

fn not_renewed(code: FailureCode, cause: anyhow::Error) -> Failure {
    Failure::new(code, format!("the sign-in cannot be renewed: {cause:#}"))
}
