//! Signing in to a server, and keeping its tokens with the user's other keys.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use async_trait::async_trait;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
    StoredCredentials,
};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::listing::digest;
use super::server::Server;
use super::{link, oauth_client};
use crate::kernel::Service;
use crate::seams::credentials::{Credentials, Secret};
use crate::seams::mcp::Login;
use crate::seams::proxy::Proxies;
use crate::support::http;

const PATH: &str = "/callback";
/// Browsers open connections that they never use.
const PATIENCE: Duration = Duration::from_secs(2);
const PAGE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\nYou can go back to dsh.";

/// Named after the address, so that a project cannot borrow the tokens of a server of the same name.
struct Tokens {
    keys: Arc<dyn Credentials>,
    name: String,
}

impl Tokens {
    fn of(server: &Server, url: &Url) -> Option<Self> {
        Some(Self {
            keys: server.ctx.get()?,
            name: format!("MCP_TOKENS_{}", digest(url.as_str()).to_uppercase()),
        })
    }

    async fn write(&self, stored: Option<StoredCredentials>) -> Result<(), AuthError> {
        let writing = async {
            self.keys.store(&self.name, Secret::new(&serde_json::to_string(&[stored])?)).await
        };
        writing.await.map_err(|error| AuthError::InternalError(format!("{error:#}")))
    }

    async fn manager(self, server: &Server, url: &Url) -> anyhow::Result<AuthorizationManager> {
        http::choose_cryptography();
        let mut manager = AuthorizationManager::new_allowing_private_addresses(url.clone()).await?;
        manager.with_client(oauth_client::build(Proxies::new(&server.launch.env), url)?)?;
        manager.set_credential_store(self);
        Ok(manager)
    }
}

#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let secret = self.keys.resolve(&self.name).await;
        Ok(secret
            .and_then(|it| serde_json::from_str(it.expose()).ok())
            .and_then(|[stored]: [_; 1]| stored))
    }

    async fn save(&self, stored: StoredCredentials) -> Result<(), AuthError> {
        self.write(Some(stored)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.write(None).await
    }
}

/// `None` unless the user has signed in there.
pub async fn signed_in(server: &Server, url: &Url) -> anyhow::Result<Option<AuthorizationManager>> {
    let Some(tokens) = Tokens::of(server, url) else { return Ok(None) };
    if tokens.load().await?.is_none() {
        return Ok(None);
    }
    let mut manager = tokens.manager(server, url).await?;
    Ok(manager.initialize_from_store().await?.then_some(manager))
}

pub struct SignIn {
    server: Arc<Server>,
    session: AuthorizationSession,
    listener: TcpListener,
}

impl SignIn {
    pub async fn begin(server: Arc<Server>) -> anyhow::Result<Self> {
        anyhow::ensure!(
            server.spec.address().is_some(),
            "`{}` is a command, and has no sign-in",
            server.name
        );
        let (url, oauth) = (link::address(&server)?, &server.spec.oauth);
        let tokens = Tokens::of(&server, &url)
            .with_context(|| server.ctx.why_missing(<dyn Credentials>::NAME))?;
        let mut manager = tokens.manager(&server, &url).await?;
        manager.set_metadata(manager.resolve_metadata().await?.metadata);
        let listener = TcpListener::bind(("127.0.0.1", oauth.callback_port.unwrap_or(0))).await;
        let listener = listener.context("cannot listen for the browser")?;
        let back = format!("http://localhost:{}{PATH}", listener.local_addr()?.port());
        let mut request = AuthorizationRequest::new(back).with_client_name("dsh");
        request.client_id.clone_from(&oauth.client_id);
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error);
        let session =
            session.context("cannot begin to sign in; the server may need `oauth.clientId`")?;
        Ok(Self { server, session, listener })
    }

    async fn hear_browser(&self) -> Option<String> {
        let (mut socket, _) = self.listener.accept().await.ok()?;
        let head = tokio::time::timeout(PATIENCE, http::read_head(&mut socket)).await.ok()?.ok()?;
        let mut slots = http::header_slots();
        let mut request = httparse::Request::new(&mut slots);
        request.parse(&head).ok()?;
        let query = request.path?.strip_prefix(PATH)?;
        let _ = socket.write_all(PAGE.as_bytes()).await;
        Some(format!("{}{query}", self.session.redirect_uri))
    }
}

#[async_trait]
impl Login for SignIn {
    fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    async fn returned(&self) -> String {
        loop {
            if let Some(address) = self.hear_browser().await {
                return address;
            }
        }
    }

    async fn finish(&self, address: &str) -> anyhow::Result<()> {
        let address = address.trim().trim_matches(['"', '\'', '<', '>']);
        // Some browsers hide the scheme.
        let scheme = if address.starts_with("localhost") { "http://" } else { "" };
        let exchange = self.session.handle_callback_url(&format!("{scheme}{address}")).await;
        exchange.context(
            "not signed in; the address must be the whole of the one that the browser ended at",
        )?;
        self.server.reconnect();
        Ok(())
    }
}
