//! Opens a connection to a server, over its standard streams or HTTP.

use std::sync::{Arc, LazyLock};

use anyhow::{Context as _, bail, ensure};
use regex::Regex;
use reqwest::Url;
use rmcp::ClientHandler;
use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, Peer,
    RoleClient, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::sync::Notify;

use super::oauth;
use super::server::Server;
use crate::seams::launch::Environment;
use crate::seams::proxy::Proxies;
use crate::support::child::{self, Child};

type Connection = RunningService<RoleClient, McpListener>;

/// Says when a list has changed.
pub struct McpListener(Arc<Notify>);

impl ClientHandler for McpListener {
    fn get_info(&self) -> ClientConfig {
        let us = Implementation::new("dsh", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }
}

/// The older handshake comes first, since some older servers die of the newer one.
pub async fn connect(
    server: &Server,
    child: &mut Option<Child>,
    stale: &Arc<Notify>,
) -> anyhow::Result<Connection> {
    let error = match attempt(server, child, stale, ClientLifecycleMode::Initialize).await {
        Err(error)
            if matches!(error.downcast_ref(), Some(ClientInitializeError::JsonRpcError(_))) =>
        {
            error
        }
        outcome => return outcome,
    };
    let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
    attempt(server, child, stale, newer).await.map_err(|_| error)
}

async fn attempt(
    server: &Server,
    child: &mut Option<Child>,
    stale: &Arc<Notify>,
    mode: ClientLifecycleMode,
) -> anyhow::Result<Connection> {
    let (spec, listener) = (&server.spec, McpListener(stale.clone()));
    let fill = |text: &str| fill(text, &server.launch.env);
    ensure!(
        spec.transport.as_deref() != Some("sse"),
        "the old SSE transport is not supported; use the server's streamable HTTP address"
    );
    if let Some(program) = &spec.command {
        let mut command = child::without_secrets(&fill(program)?);
        let folder = server.folder.join(spec.cwd.as_deref().unwrap_or("".as_ref()));
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        for word in &spec.args {
            command.arg(fill(&word.0)?);
        }
        for (name, value) in &spec.env {
            command.env(name, fill(&value.0)?);
        }
        let (started, input, output) = Child::spawn(command.current_dir(folder))
            .with_context(|| format!("cannot run `{program}`"))?;
        *child = Some(started);
        return Ok(listener.serve_with_lifecycle((output, input), mode).await?);
    }
    let url = address(server)?;
    let client = Proxies::new(&server.launch.env).client_for(&url)?.build()?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    for (name, value) in &spec.headers {
        let unfit = || format!("the header `{name}` cannot be sent as it is written");
        let value = fill(&value.0)?;
        config.custom_headers.insert(
            name.trim().parse().with_context(unfit)?,
            value.trim().parse().with_context(unfit)?,
        );
    }
    Ok(match oauth::signed_in(server, &url).await? {
        Some(manager) => {
            let transport = StreamableHttpClientTransport::with_client(
                AuthClient::new(client, manager),
                config,
            );
            listener.serve_with_lifecycle(transport, mode).await?
        }
        None => {
            listener
                .serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(client, config),
                    mode,
                )
                .await?
        }
    })
}

pub fn address(server: &Server) -> anyhow::Result<Url> {
    let Some(written) = server.spec.address() else {
        bail!("it has no `url`, and needs that or a `command`")
    };
    let url = Url::parse(fill(written, &server.launch.env)?.trim()).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .with_context(|| format!("`{written}` is not an http:// or https:// address"))
}

/// A server with the newer handshake tells of changes only when asked to. Never returns.
pub async fn subscribe<T>(peer: &Peer<RoleClient>, stale: &Notify) -> T {
    let filter = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().build();
    if peer.peer_info().is_some_and(|info| info.protocol_version == ProtocolVersion::NO_INITIALIZE)
        && let Ok(mut changes) = peer.listen(filter).await
    {
        while let Ok(Some(_)) = changes.next().await {
            stale.notify_one();
        }
    }
    std::future::pending().await
}

pub fn wants_login(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(ClientInitializeError::is_authorization_required)
}

/// A transport's own message names Rust types, and the address with any key in it.
pub fn cause(error: &anyhow::Error) -> String {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" for url \(\S*\)").expect("it is valid"));
    let text = match error.downcast_ref() {
        Some(ClientInitializeError::TransportError { error, .. }) => error.error.to_string(),
        _ => format!("{error:#}"),
    };
    ADDRESS
        .replace_all(&text, "")
        .replace("Client error: error sending request", "it cannot be reached")
}

/// Fills in `${NAME}` and `${NAME:-default}`.
fn fill(text: &str, env: &Environment) -> anyhow::Result<String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, it)| (name, Some(it)));
        let value =
            env.get(name).or(default).with_context(|| format!("the variable {name} is not set"))?;
        filled.extend([before, value]);
        rest = after;
    }
    Ok(filled + rest)
}
