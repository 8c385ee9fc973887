//! Finds the authorization server that an MCP server names.

use anyhow::ensure;
use reqwest::{Client, Url};
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};

use super::{Challenge, Site, client};
use crate::seams::proxy::Proxies;
use crate::support::http;

const METADATA_PATH: &str = "/.well-known/oauth-authorization-server";

pub(super) async fn discover(
    site: &Site,
    challenge: Option<&Challenge>,
) -> anyhow::Result<(AuthorizationManager, AuthorizationMetadata)> {
    http::choose_cryptography();
    let client = client::build(Proxies::new(&site.launch.env), &site.url)?;
    let mut manager =
        AuthorizationManager::new_allowing_private_addresses(site.url.clone()).await?;
    manager.with_client(client.clone())?;
    let header = challenge.map(|it| it.0.as_str()).filter(|header| !header.is_empty());
    let metadata = match manager.resolve_metadata_from_challenge(header).await {
        Ok(resolution) => resolution.metadata,
        Err(AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer })
            if is_on(&site.url, &expected_issuer) && is_on(&site.url, &received_issuer) =>
        {
            at_the_root(&client, &site.url).await?
        }
        Err(error) => return Err(error.into()),
    };
    manager.set_metadata(metadata.clone());
    Ok((manager, metadata))
}

/// Under the protocol of March 2025 a server has this document at its root, whatever path its issuer
/// has. The library insists that the two agree. Both are the server's own, so no other issuer is
/// being posed as.
async fn at_the_root(client: &Client, server: &Url) -> anyhow::Result<AuthorizationMetadata> {
    let response = client.get(server.join(METADATA_PATH)?).send().await?.error_for_status()?;
    let metadata: AuthorizationMetadata = response.json().await?;
    let issuer = metadata.issuer.as_deref().unwrap_or_default();
    ensure!(is_on(server, issuer), "its sign-in claims to be that of another site, `{issuer}`");
    Ok(metadata)
}

fn is_on(server: &Url, address: &str) -> bool {
    Url::parse(address).is_ok_and(|address| address.origin() == server.origin())
}
