//! Sign in with OpenRouter. It makes an ordinary API key, which is stored like one that was typed.

use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::browser::{self, Callback, challenge_of, code_in, random_text};
use super::server;
use crate::core::llm::{Account, Llm, SignIn, SignInAttempt};
use crate::kernel::{Context, Plugin};
use crate::seams::credentials::{Credentials, Secret};
use crate::seams::launch::Launch;

const PROVIDER: &str = "openrouter";
const SITE: &str = "https://openrouter.ai";

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// Where the sign-in is (`https://openrouter.ai`).
    site: Option<String>,
}

#[derive(Clone)]
pub struct OpenRouter {
    ctx: Context,
    credentials: Arc<dyn Credentials>,
    launch: Arc<Launch>,
    site: String,
}

impl Plugin for OpenRouter {
    const NAME: &str = "sign-in-openrouter";
    const ABOUT: &str = "Gets an OpenRouter key through the browser";
    type Inject = (Arc<Llm>, Arc<dyn Credentials>, Arc<Launch>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (llm, credentials, launch) = services;
        let site = config.site.as_deref().unwrap_or(SITE).trim().trim_end_matches('/').to_owned();
        let this = Self { ctx: ctx.clone(), credentials, launch, site };
        Ok(llm.sign_ins.add(ctx, PROVIDER, Arc::new(this))?)
    }
}

#[async_trait]
impl SignIn for OpenRouter {
    fn label(&self) -> &'static str {
        "Sign in with OpenRouter"
    }

    fn about(&self) -> &'static str {
        "many vendors' models, paid from your credit there"
    }

    async fn begin(&self, _: Account) -> anyhow::Result<Box<dyn SignInAttempt>> {
        let route = self.ctx.need::<Llm>()?.adapter(&self.ctx, PROVIDER)?;
        let key = route.setup().await.key;
        let key_name = key.name.clone().with_context(|| {
            format!("{PROVIDER} would not use a new key, since it takes its own {key}")
        })?;
        // OpenRouter sends no `state` back, so the path does that work.
        let path = format!("/callback/{}", random_text()?);
        let callback = Callback::listen("localhost", &path, None).await?;
        let verifier = random_text()?;
        let query = [
            ("callback_url", callback.address()),
            ("code_challenge", &challenge_of(&verifier)),
            ("code_challenge_method", "S256"),
            ("key_label", "dsh"),
        ];
        let url = Url::parse_with_params(&format!("{}/auth", self.site), query)
            .context("`sign-in-openrouter.site` is not an address")?;
        browser::open(&url, &self.launch);
        Ok(Box::new(Attempt { vendor: self.clone(), url, callback, verifier, key_name }))
    }
}

struct Attempt {
    vendor: OpenRouter,
    url: Url,
    callback: Callback,
    verifier: String,
    key_name: String,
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
        let OpenRouter { credentials, launch, site, .. } = &self.vendor;
        let parameters = self.callback.parameters(address)?;
        let fields = [
            ("code", code_in(&parameters)?),
            ("code_verifier", &self.verifier),
            ("code_challenge_method", "S256"),
        ];
        let url = format!("{site}/api/v1/auth/keys");
        let answer = server::post_json(&launch.env, &url, &fields).await;
        let answer = answer.context("not signed in; try again")?;
        let key = answer["key"].as_str().context("OpenRouter's answer has no key; try again")?;
        credentials.store(&self.key_name, Secret::new(key)).await?;
        Ok(format!("Signed in to OpenRouter. Its key is saved as {}.", self.key_name))
    }
}
