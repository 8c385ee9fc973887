//! Gets a token with no browser: by the client's own credentials, or by a company's identity provider.

use std::time::{Duration, SystemTime};

use anyhow::{Context as _, bail, ensure};
use reqwest::{RequestBuilder, Url};
use rmcp::transport::auth::AuthorizationMetadata;
use serde_json::{Value, json};

use super::{Challenge, Site, client, discovery};
use crate::seams::mcp::{IdentityProvider, Scopes};
use crate::seams::proxy::Proxies;
use crate::support::jwt;
use crate::support::text::shortened;

const PATIENCE: Duration = Duration::from_secs(30);
const ASSERTION_SECONDS: u64 = 300;

type Fields = Vec<(&'static str, String)>;

pub(super) async fn token(site: &Site, challenge: &Challenge) -> anyhow::Result<String> {
    let settings = &site.settings;
    let client_id = site.filled(settings.client_id.as_ref())?;
    let client_id = client_id.context("it needs `oauth.clientId`")?;
    let (manager, metadata) = discovery::discover(site, Some(challenge)).await?;
    let endpoint = Url::parse(&metadata.token_endpoint)?;
    ensure!(
        endpoint.scheme() == "https" || site.url.scheme() == "http",
        "its token endpoint is not https, so no secret is sent there"
    );
    let issuer = metadata.issuer.as_deref().unwrap_or(endpoint.as_str());

    let mut scopes = manager.select_initial_scopes(&[]).await;
    // That scope asks for a refresh token, and another token can be got without one.
    scopes.retain(|scope| scope != "offline_access");
    let scopes = settings.scopes.as_ref().map_or(scopes, Scopes::names);
    let mut resource = site.url.clone();
    // A query may hold a key, and is no part of the server's name.
    resource.set_query(None);
    resource.set_fragment(None);
    let mut fields = vec![("resource", resource.to_string())];
    if !scopes.is_empty() {
        fields.push(("scope", scopes.join(" ")));
    }

    if let Some(provider) = &settings.identity_provider {
        let grant = identity_grant(site, provider, issuer, fields.clone()).await?;
        fields.push(("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer".to_owned()));
        fields.push(("assertion", grant));
    } else {
        fields.push(("grant_type", "client_credentials".to_owned()));
    }

    let mut request =
        client::build(Proxies::new(&site.launch.env), &site.url)?.post(endpoint.clone());
    if let Some(path) = &settings.private_key_file {
        let pem = tokio::fs::read_to_string(site.folder.join(&**path)).await;
        let pem = pem.with_context(|| format!("cannot read {}", path.display()))?;
        let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
        fields.push(("client_assertion_type", kind.to_owned()));
        fields.push(("client_assertion", assertion(&pem, &client_id, issuer)?));
    } else {
        let secret = site.filled(settings.client_secret.as_ref())?;
        let secret = secret.context("it needs `oauth.clientSecret` or `oauth.privateKeyFile`")?;
        if wants_secret_in_body(&metadata) {
            fields.push(("client_id", client_id));
            fields.push(("client_secret", secret));
        } else {
            request = request.basic_auth(form_encoded(&client_id), Some(form_encoded(&secret)));
        }
    }
    exchange(request, &fields).await.context("its authorization server gave no token")
}

/// Trades the user's ID token for the provider's word that they may use this server.
async fn identity_grant(
    site: &Site,
    provider: &IdentityProvider,
    audience: &str,
    mut fields: Fields,
) -> anyhow::Result<String> {
    let url = site.filled(Some(&provider.token_url))?.unwrap_or_default();
    let url = Url::parse(&url).context("`oauth.identityProvider.tokenUrl` is not an address")?;
    let fixed = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:id-jag"),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
        ("audience", audience),
    ];
    fields.extend(fixed.map(|(name, value)| (name, value.to_owned())));
    let configured = [
        ("subject_token", Some(&provider.id_token)),
        ("client_id", Some(&provider.client_id)),
        ("client_secret", provider.client_secret.as_ref()),
    ];
    for (name, setting) in configured {
        fields.extend(site.filled(setting)?.map(|value| (name, value)));
    }
    let client = Proxies::new(&site.launch.env).client_for(&url)?.timeout(PATIENCE).build()?;
    exchange(client.post(url), &fields).await.context("the identity provider gave no grant")
}

fn assertion(pem: &str, client_id: &str, audience: &str) -> anyhow::Result<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let claims = json!({
        "iss": client_id,
        "sub": client_id,
        "aud": audience,
        "iat": now,
        "exp": now + ASSERTION_SECONDS,
        "jti": uuid::Uuid::new_v4().to_string(),
    });
    jwt::sign(pem, &claims).context(
        "`oauth.privateKeyFile` is not an RSA or P-256 key that starts with BEGIN PRIVATE KEY",
    )
}

/// The header is the default, which every server must take unless it says otherwise.
fn wants_secret_in_body(metadata: &AuthorizationMetadata) -> bool {
    let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
    let methods = methods.and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
    let takes = |name: &str| methods.iter().any(|method| method == name);
    takes("client_secret_post") && !takes("client_secret_basic")
}

/// OAuth wants the two halves of basic authentication written as in a form.
fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

async fn exchange(request: RequestBuilder, fields: &Fields) -> anyhow::Result<String> {
    let response = request.header("accept", "application/json").form(fields).send().await?;
    let status = response.status();
    let answer: Value = response.json().await.unwrap_or_default();
    if let Some(token) = answer["access_token"].as_str().filter(|_| status.is_success()) {
        return Ok(token.to_owned());
    }
    let said = ["error", "error_description"].map(|key| answer[key].as_str().unwrap_or_default());
    bail!("HTTP {} {}", status.as_u16(), shortened(said.join(" ").trim(), 200))
}
