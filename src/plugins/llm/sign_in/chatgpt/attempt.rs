//! One sign-in, from the address that the user opens to the stored tokens and the plan's models.

use std::collections::HashMap;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use reqwest::Url;
use serde_json::{Value, json};
use uuid::Uuid;

use super::grant::{Places, Registration, Tokens};
use super::issuer::{Identity, Issuer};
use super::{ChatGpt, PROVIDER, USAGE_PAGE};
use crate::core::llm::{Account, Llm, SignInAttempt};
use crate::plugins::llm::sign_in::browser::{self, Callback, challenge_of, code_in, random_text};
use crate::plugins::llm::sign_in::server;
use crate::seams::settings::{SettingChange, Settings};

/// Asks OpenAI to make a client for this account. The callback brings that client's id.
const NEW_CLIENT: &str = "dynamic_agent_client";
const IDENTITY_SCOPES: &str = "openid profile email offline_access resource.invoke";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";

pub struct Attempt {
    vendor: ChatGpt,
    issuer: Issuer,
    /// `None` while a new one is being made.
    registration: Option<Registration>,
    resource: String,
    callback: Callback,
    verifier: String,
    nonce: String,
    url: Url,
}

impl Attempt {
    pub async fn begin(vendor: ChatGpt, account: Account) -> anyhow::Result<Self> {
        let route = vendor.ctx.need::<Llm>()?.adapter(&vendor.ctx, PROVIDER)?;
        let resource = route.setup().await.base_url;
        let resource =
            resource.context("the `baseURL` of the route `chatgpt` is not an address")?;
        let issuer = Issuer::discover(&vendor.launch.env, &vendor.issuer).await?;
        let naming_the_host = vendor.store.change(|grant| {
            if grant.host_id.is_empty() {
                grant.host_id = Uuid::new_v4().urn().to_string();
            }
        });
        naming_the_host.await?;
        let grant = vendor.store.read();
        let registration = grant.registration.filter(|_| account == Account::Saved);

        let state = random_text()?;
        let nonce = random_text()?;
        let verifier = random_text()?;
        let callback = Callback::listen("127.0.0.1", "/auth/callback", Some(state.clone())).await?;
        let scope = format!("{IDENTITY_SCOPES} {PLAN_SCOPE}");
        let challenge = challenge_of(&verifier);
        let mut query = vec![
            ("response_type", "code"),
            ("ext_agent_host_id", &grant.host_id),
            ("redirect_uri", callback.address()),
            ("scope", &scope),
            ("resource", &resource),
            ("state", &state),
            ("nonce", &nonce),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        match &registration {
            Some(saved) => {
                query.push(("client_id", &saved.client_id));
                query.extend(saved.email.as_deref().map(|email| ("login_hint", email)));
                query.extend(saved.needs_consent.then_some(("prompt", "consent")));
            }
            None => query.extend([("client_id", NEW_CLIENT), ("agent_name_hint", "dsh")]),
        }
        let url = Url::parse_with_params(&issuer.authorization_endpoint, query)?;
        browser::open(&url, &vendor.launch);
        Ok(Self { vendor, issuer, registration, resource, callback, verifier, nonce, url })
    }

    fn client_id(&self, parameters: &HashMap<String, String>) -> anyhow::Result<String> {
        let given = parameters.get("client_id").filter(|id| !id.is_empty() && *id != NEW_CLIENT);
        let Some(saved) = &self.registration else {
            return given.cloned().context("ChatGPT did not register dsh; try again");
        };
        ensure!(given.is_none_or(|id| *id == saved.client_id), "that address is another client's");
        Ok(saved.client_id.clone())
    }

    /// Keeps a registration that gave no tokens for the next try, unless a working one is stored.
    async fn remember(&self, registration: Registration) -> anyhow::Result<()> {
        let remembering = self.vendor.store.change(|grant| {
            if grant.tokens.is_none() {
                grant.registration = Some(registration);
            }
        });
        remembering.await.map(drop)
    }

    async fn exchange(&self, code: &str, client_id: &str) -> anyhow::Result<(Value, Identity)> {
        let env = &self.vendor.launch.env;
        let fields = [
            ("grant_type", "authorization_code"),
            ("client_id", client_id),
            ("code", code),
            ("code_verifier", &self.verifier),
            ("redirect_uri", self.callback.address()),
            ("resource", &self.resource),
        ];
        let answer = server::post_form(env, &self.issuer.token_endpoint, &fields).await;
        let answer = answer.context("not signed in; try again, with a Plus or Pro account")?;
        let id_token = answer["id_token"].as_str().unwrap_or_default();
        let identity = self.issuer.identify(env, id_token, client_id, &self.nonce).await;
        let identity = identity.context("not signed in, since the ID token cannot be trusted")?;
        let expected = self.registration.as_ref().and_then(|saved| saved.subject.as_ref());
        ensure!(
            expected.is_none_or(|subject| *subject == identity.subject),
            "that is not the account that was used before; to change, run \
            `dsh login {PROVIDER} --another-account`"
        );
        Ok((answer, identity))
    }

    /// Which models there are depends on the plan, so they are added to the route's settings.
    async fn save_models(&self) -> anyhow::Result<()> {
        let ctx = &self.vendor.ctx;
        let offered = ctx.need::<Llm>()?.adapter(ctx, PROVIDER)?.fetch_models().await?;
        let settings = ctx.need::<dyn Settings>()?;
        let section = settings.sections().into_iter().find(|it| it.id == "llm-pi-ai");
        let section = section.map(|it| it.value).unwrap_or_default();
        let listed = section["providers"][PROVIDER]["models"].as_array();
        let mut models = listed.cloned().unwrap_or_default();
        let is_new = |id: &str| listed.is_none_or(|all| all.iter().all(|it| it["id"] != id));
        models.extend(offered.iter().filter(|model| is_new(&model.id)).map(|model| json!(model)));
        let path = ["llm-pi-ai", "providers", PROVIDER, "models"];
        settings.save(vec![SettingChange::set(&path, models)]).await
    }
}

#[async_trait]
impl SignInAttempt for Attempt {
    fn url(&self) -> &str {
        self.url.as_str()
    }

    async fn returned(&self) -> String {
        self.callback.returned().await
    }

    fn check(&self, address: &str) -> anyhow::Result<()> {
        self.callback.parameters(address).map(drop)
    }

    async fn finish(&self, address: &str) -> anyhow::Result<String> {
        let parameters = self.callback.parameters(address)?;
        let code = code_in(&parameters)?;
        let client_id = self.client_id(&parameters)?;
        if self.registration.is_none() {
            let client_id = client_id.clone();
            self.remember(Registration { client_id, ..Registration::default() }).await?;
        }
        let (answer, Identity { subject, email }) = self.exchange(code, &client_id).await?;
        let scopes = answer["scope"].as_str().unwrap_or_default();
        let registration = Registration {
            client_id: client_id.clone(),
            subject: Some(subject),
            email: email.clone(),
            needs_consent: scopes.split(' ').all(|scope| scope != PLAN_SCOPE),
        };
        if registration.needs_consent {
            self.remember(registration).await?;
            anyhow::bail!("dsh was not allowed to use your plan; sign in again, and allow that");
        }
        let places = Places {
            resource: self.resource.clone(),
            token_endpoint: self.issuer.token_endpoint.clone(),
            revocation_endpoint: self.issuer.revocation_endpoint.clone(),
        };
        let tokens = Tokens::read(&answer, None, places);
        let tokens = tokens.context("ChatGPT's answer lacks a token; try again")?;
        let store = &self.vendor.store;
        let replacing = store.change(|grant| {
            grant.registration = Some(registration);
            grant.tokens = Some(tokens);
        });
        let replaced = replacing.await?.session();

        let whom = email.map(|email| format!(" as {email}")).unwrap_or_default();
        let mut told = format!(
            "Signed in to ChatGPT{whom}. Requests to the provider `{PROVIDER}` count against your \
            plan. Its usage, and a limit for dsh, are at {USAGE_PAGE}"
        );
        if let Some(other) = replaced.filter(|session| session.client_id != client_id)
            && let Err(error) = store.revoke(&other).await
        {
            told += &format!("\nThe earlier account's sign-in was not ended: {error:#}");
        }
        if let Err(error) = self.save_models().await {
            told += &format!("\nThe plan's models are not listed: {error:#}");
        }
        Ok(told)
    }
}
