//! Signing in to a server with a browser.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use indexmap::IndexSet;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationMetadata, AuthorizationRequest, AuthorizationSession,
};
use tokio::net::TcpListener;

use super::stored::{Registration, Stored};
use super::{Challenge, Site, discovery};
use crate::kernel::Service;
use crate::plugins::mcp::link;
use crate::plugins::mcp::server::Server;
use crate::seams::credentials::Credentials;
use crate::seams::mcp::Login;
use crate::support::browser_return;

const CLIENT_NAME: &str = "dsh";
const PATH: &str = "/callback";

pub struct SignIn {
    server: Arc<Server>,
    session: AuthorizationSession,
    listener: TcpListener,
    /// Where the browser is sent back to.
    back: Url,
    stored: Stored,
    /// Saved only with the tokens, so that a sign-in that is given up spoils no earlier one.
    registration: Registration,
}

impl SignIn {
    pub async fn begin(server: Arc<Server>) -> anyhow::Result<Self> {
        let name = &server.name;
        ensure!(server.spec.address().is_some(), "`{name}` is a command, and has no sign-in");
        ensure!(
            !server.spec.oauth.is_unattended(),
            "`{name}` signs in by itself, as its `oauth` settings say; see `dsh mcp list`"
        );
        let site = Site::of(&server, &link::address(&server)?);
        let stored =
            site.stored().with_context(|| server.ctx.why_missing(<dyn Credentials>::NAME))?;
        let refusal = Challenge::recall(&site.launch.home, &site.url).await;
        let earlier = stored.registration().await.challenge;
        let mut known = refusal.iter().chain(&earlier);
        let challenge = known.find(|it| it.names_metadata()).or(refusal.as_ref()).cloned();
        let (mut manager, metadata) = discovery::discover(&site, challenge.as_ref()).await?;
        manager.set_credential_store(stored.clone());

        let port = site.settings.callback_port.unwrap_or(0);
        let listener = TcpListener::bind(("127.0.0.1", port)).await;
        let listener = listener.context("cannot listen for the browser")?;
        let back = format!("http://localhost:{}{PATH}", listener.local_addr()?.port());
        let mut request = AuthorizationRequest::new(back.clone()).with_initial_scope_selection();
        request.scopes = scopes_to_ask_for(&site, &manager, refusal.as_ref(), &stored).await;
        let mut registration = identify(&site, &mut manager, &metadata, &mut request).await?;
        registration.challenge = challenge;
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error);
        let session = session.context("cannot begin to sign in")?;
        Ok(Self { server, session, listener, back: back.parse()?, stored, registration })
    }
}

/// Those of the settings, or else of the server's refusal, or else of its metadata.
async fn scopes_to_ask_for(
    site: &Site,
    manager: &AuthorizationManager,
    refusal: Option<&Challenge>,
    stored: &Stored,
) -> Vec<String> {
    if let Some(chosen) = &site.settings.scopes {
        return chosen.names();
    }
    let mut scopes = IndexSet::new();
    // The new token takes the old one's place, so it must still do what that one did.
    if refusal.is_some_and(Challenge::wants_more_scope) {
        scopes.extend(stored.tokens().await.into_iter().flat_map(|it| it.granted_scopes));
    }
    scopes.extend(manager.select_initial_scopes(&[]).await);
    scopes.extend(refusal.into_iter().flat_map(|it| it.scopes(&site.url)));
    scopes.into_iter().collect()
}

/// Says in `request` who asks: the client of the settings, a document about one, or else a client
/// that is registered now.
async fn identify(
    site: &Site,
    manager: &mut AuthorizationManager,
    metadata: &AuthorizationMetadata,
    request: &mut AuthorizationRequest,
) -> anyhow::Result<Registration> {
    let settings = &site.settings;
    if settings.client_id.is_some() {
        request.client_id = site.filled(settings.client_id.as_ref())?;
        request.client_secret = site.filled(settings.client_secret.as_ref())?;
        return Ok(Registration::default());
    }
    let takes_documents = metadata.additional_fields.get("client_id_metadata_document_supported");
    if settings.client_metadata_url.is_some() && takes_documents.is_some_and(|it| *it == true) {
        request.client_metadata_url = site.filled(settings.client_metadata_url.as_ref())?;
        return Ok(Registration::default());
    }
    let scopes = Vec::from_iter(request.scopes.iter().map(String::as_str));
    let client = manager.register_client(CLIENT_NAME, &request.redirect_uri, &scopes).await;
    let client = client.context("cannot begin to sign in; the server may need `oauth.clientId`")?;
    request.client_id = Some(client.client_id.clone());
    request.client_secret.clone_from(&client.client_secret);
    Ok(Registration {
        client_id: client.client_id,
        client_secret: client.client_secret,
        challenge: None,
    })
}

#[async_trait]
impl Login for SignIn {
    fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    async fn returned(&self) -> String {
        browser_return::heard(&self.listener, &self.back, &|_| true).await.into()
    }

    async fn finish(&self, address: &str) -> anyhow::Result<()> {
        let exchange = self.session.handle_callback_url(&browser_return::pasted(address)).await;
        exchange.context(
            "not signed in; the address must be the whole of the one that the browser ended at",
        )?;
        self.stored.save_registration(&self.registration).await?;
        self.server.signed_in();
        Ok(())
    }
}
