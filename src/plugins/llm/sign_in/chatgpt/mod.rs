//! Sign in with ChatGPT, as OpenAI offers it to open-source clients. dsh registers under its own
//! name, and its requests go to the public Responses API and count against the user's plan.

mod attempt;
mod grant;
mod issuer;
mod protocol;

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use self::attempt::Attempt;
use self::grant::GrantStore;
pub use self::grant::is_signed_in;
use self::protocol::PlanResponses;
use crate::core::agent::{Recovery, RequestFailed};
use crate::core::llm::{Account, Llm, SignIn, SignInAttempt};
use crate::kernel::{Context, Next, Plugin};
use crate::log::{FailureCode, History};
use crate::plugins::llm::protocol::Protocols;
use crate::seams::credentials::Credentials;
use crate::seams::launch::Launch;

pub const API: &str = "openai-chatgpt";
const PROVIDER: &str = "chatgpt";
const ISSUER: &str = "https://auth.openai.com";
const USAGE_PAGE: &str = "https://chatgpt.com/settings/usage";

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// Where the sign-in is (`https://auth.openai.com`).
    issuer: Option<String>,
}

#[derive(Clone)]
pub struct ChatGpt {
    ctx: Context,
    launch: Arc<Launch>,
    store: Arc<GrantStore>,
    issuer: String,
}

impl Plugin for ChatGpt {
    const NAME: &str = "sign-in-chatgpt";
    const ABOUT: &str = "Signs in with ChatGPT, and speaks the Responses API as a plan takes it";
    type Inject = (Arc<Llm>, Arc<Protocols>, Arc<dyn Credentials>, Arc<Launch>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (llm, protocols, credentials, launch) = services;
        let store = Arc::new(GrantStore::new(credentials, launch.clone()));
        protocols.register(ctx, API, Arc::new(PlanResponses::new(&launch, store.clone())))?;
        ctx.intercept(store.clone(), recover);
        ctx.defer(store.clone().settled());
        let issuer = config.issuer.as_deref().unwrap_or(ISSUER).trim().trim_end_matches('/');
        let this = Self { ctx: ctx.clone(), launch, store, issuer: issuer.to_owned() };
        Ok(llm.sign_ins.add(ctx, PROVIDER, Arc::new(this))?)
    }
}

/// A token can be refused before its time, if it was revoked or this machine's clock is wrong.
async fn recover(
    store: Arc<GrantStore>,
    mut event: RequestFailed,
    next: Next<RequestFailed>,
) -> Recovery {
    let is_ours = |history: &History| history.header().is_some_and(|it| it.wire["api"] == API);
    if !event.step.agent.session().history(is_ours) {
        return next.run(event).await;
    }
    if event.failure.status == Some(401) && event.attempts == 1 {
        match store.renew_last_sent().await {
            Ok(()) => return Recovery::Retry,
            Err(failure) => event.failure = failure,
        }
    } else if event.failure.code == FailureCode::Quota {
        event.failure.message +=
            &format!("; your plan's usage and dsh's share are at {USAGE_PAGE}");
    }
    next.run(event).await
}

#[async_trait]
impl SignIn for ChatGpt {
    fn label(&self) -> &'static str {
        "Continue with ChatGPT"
    }

    fn about(&self) -> &'static str {
        "uses your Plus or Pro plan, with no API key"
    }

    fn saved_account(&self) -> Option<String> {
        let registration = self.store.read().registration?;
        Some(registration.email.unwrap_or_else(|| "the account of the last try".to_owned()))
    }

    async fn begin(&self, account: Account) -> anyhow::Result<Box<dyn SignInAttempt>> {
        Ok(Box::new(Attempt::begin(self.clone(), account).await?))
    }

    async fn sign_out(&self) -> anyhow::Result<Option<String>> {
        let Some(ended) = self.store.change(|grant| grant.tokens = None).await?.session() else {
            return Ok(None);
        };
        Ok(Some(match self.store.revoke(&ended).await {
            Ok(()) => "Signed out of ChatGPT.".to_owned(),
            Err(error) => format!(
                "Signed out here, but ChatGPT did not confirm it ({error:#}). To be sure, \
                disconnect dsh in ChatGPT's settings."
            ),
        }))
    }
}
