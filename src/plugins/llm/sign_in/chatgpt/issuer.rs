//! OpenAI's OpenID Connect server: where its endpoints are, and whom an ID token of its names.

use anyhow::{Context as _, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use serde::Deserialize;
use serde_json::Value;

use crate::core::session::now;
use crate::plugins::llm::sign_in::server;
use crate::seams::launch::Environment;
use crate::support::text::one_line;

/// How far this machine's clock may be ahead, in seconds.
const CLOCK_SLACK: f64 = 300.0;

#[derive(Deserialize)]
pub struct Issuer {
    issuer: String,
    jwks_uri: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
}

pub struct Identity {
    pub subject: String,
    pub email: Option<String>,
}

impl Issuer {
    pub async fn discover(env: &Environment, address: &str) -> anyhow::Result<Self> {
        let url = format!("{address}/.well-known/openid-configuration");
        let found = Self::deserialize(server::get(env, &url).await?);
        let found = found.ok().with_context(|| format!("{url} describes no sign-in"))?;
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let required = [&found.jwks_uri, &found.authorization_endpoint, &found.token_endpoint];
        let mut endpoints = required.iter().copied().chain(&found.revocation_endpoint);
        let is_own = endpoints.all(|endpoint| origin(endpoint) == origin(address));
        ensure!(is_own && found.issuer == address, "{url} names another server, so it is not used");
        Ok(found)
    }

    /// Checks that the token is this server's answer to our own request.
    pub async fn identify(
        &self,
        env: &Environment,
        id_token: &str,
        client_id: &str,
        nonce: &str,
    ) -> anyhow::Result<Identity> {
        let keys = server::get(env, &self.jwks_uri).await?;
        let claims = verified_claims(id_token, &keys).context("its signature does not hold")?;
        let audience = &claims["aud"];
        let is_for_us = audience == client_id
            || audience.as_array().is_some_and(|all| all.iter().any(|it| it == client_id));
        ensure!(
            claims["iss"] == self.issuer && is_for_us && claims["nonce"] == nonce,
            "it belongs to another sign-in"
        );
        let expires = claims["exp"].as_f64().unwrap_or_default() + CLOCK_SLACK;
        ensure!(expires * 1000.0 > now() as f64, "it has expired; check this machine's clock");
        let subject = claims["sub"].as_str().context("it names nobody")?.to_owned();
        Ok(Identity { subject, email: claims["email"].as_str().map(one_line) })
    }
}

/// The claims of a JWT that one of `keys` signed by RS256, which is the only method that OpenAI uses.
fn verified_claims(token: &str, keys: &Value) -> Option<Value> {
    let decode = |text: &str| URL_SAFE_NO_PAD.decode(text).ok();
    let (signed, signature) = token.rsplit_once('.')?;
    let signature = decode(signature)?;
    keys["keys"].as_array()?.iter().find_map(|key| {
        let n = decode(key["n"].as_str()?)?;
        let e = decode(key["e"].as_str()?)?;
        let key = RsaPublicKeyComponents { n, e };
        key.verify(&RSA_PKCS1_2048_8192_SHA256, signed.as_bytes(), &signature).ok()
    })?;
    serde_json::from_slice(&decode(signed.split_once('.')?.1)?).ok()
}
