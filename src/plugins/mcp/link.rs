//! Opens a connection to a server, over its standard streams or HTTP.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use futures::future::BoxFuture;
use regex::Regex;
use reqwest::Url;
use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, RunningService,
    ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::duplex::Duplex;
use super::http::{Headers, HttpClient, HttpError};
use super::listener::McpListener;
use super::oauth::{Authorizer, Challenge};
use super::server::Server;
use crate::seams::launch::Environment;
use crate::seams::proxy::Proxies;
use crate::support::child::{self, Child};

/// How long a server that may have the old transport gets to show that it has.
const SSE_PROBE: Duration = Duration::from_secs(10);

type Connection = RunningService<RoleClient, McpListener>;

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
    let spec = &server.spec;
    let listener = || McpListener { stale: stale.clone(), requests: server.requests.clone() };
    let fill = |text: &str| fill(text, &server.launch.env);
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
        return Ok(listener()
            .serve_with_lifecycle(Duplex::over_pipes(input, output), mode)
            .await?);
    }
    let url = address(server)?;
    let client = Proxies::new(&server.launch.env).client_for(&url)?.build()?;
    let mut headers = Headers::new();
    for (name, value) in &spec.headers {
        let unfit = || format!("the header `{name}` cannot be sent as it is written");
        let value = fill(&value.0)?;
        headers.insert(
            name.trim().parse().with_context(unfit)?,
            value.trim().parse().with_context(unfit)?,
        );
    }
    let http = HttpClient { client, authorizer: Arc::new(Authorizer::new(server, &url).await?) };
    let streamable = async {
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers.clone());
        let transport = StreamableHttpClientTransport::with_client(http.clone(), config);
        anyhow::Ok(listener().serve_with_lifecycle(transport, mode.clone()).await?)
    };
    let over_sse = async {
        let transport = Duplex::over_sse(http.clone(), &url, headers.clone()).await?;
        anyhow::Ok(listener().serve_with_lifecycle(transport, mode.clone()).await?)
    };
    // An entry's `type` is often missing, or older than its server, so it only says what comes first.
    let attempts: [BoxFuture<'_, _>; 2] = if spec.transport.as_deref() == Some("sse") {
        [Box::pin(over_sse), Box::pin(streamable)]
    } else {
        let probe = async { timeout(SSE_PROBE, over_sse).await? };
        [Box::pin(streamable), Box::pin(probe)]
    };
    let [first, second] = attempts;
    match first.await {
        Err(error) if may_be_other_transport(&error) => second.await.map_err(|other| {
            if Challenge::in_error(other.as_ref()).is_some() { other } else { error }
        }),
        outcome => outcome,
    }
}

fn may_be_other_transport(error: &anyhow::Error) -> bool {
    let status = match http_error(error) {
        Some(HttpError::ServerDoesNotSupportSse) => return true,
        Some(HttpError::Client(error)) => error.status().map(|status| status.as_u16()),
        Some(HttpError::UnexpectedServerResponse(text)) => {
            text.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse().ok())
        }
        _ => None,
    };
    matches!(status, Some(400 | 404 | 405 | 406))
}

/// The library wraps a transport's error in one of its own, or not at all.
pub fn http_error(error: &anyhow::Error) -> Option<&HttpError> {
    if let Some(ClientInitializeError::TransportError { error, .. }) = error.downcast_ref() {
        return error.error.downcast_ref();
    }
    if let Some(ServiceError::TransportSend(error)) = error.downcast_ref() {
        return error.error.downcast_ref();
    }
    error.downcast_ref()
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

/// A transport's own message names Rust types, and the address with any key in it.
pub fn cause(error: &anyhow::Error) -> String {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" for url \(\S*\)").expect("it is valid"));
    let text = match http_error(error) {
        Some(HttpError::Auth(AuthError::AuthorizationFailed(why))) => why.clone(),
        Some(HttpError::UnexpectedServerResponse(text)) => text.to_string(),
        Some(HttpError::UnexpectedContentType(_)) => {
            "it answered with something that is no message of the protocol".to_owned()
        }
        Some(error) => error.to_string(),
        None => format!("{error:#}"),
    };
    ADDRESS
        .replace_all(&text, "")
        .replace("Client error: error sending request", "it cannot be reached")
}

/// The names that [`fill`] would look up.
pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    let insides = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    insides.map(|inside| inside.split_once(":-").map_or(inside, |(name, _)| name))
}

/// Fills in `${NAME}` and `${NAME:-default}`.
pub fn fill(text: &str, env: &Environment) -> anyhow::Result<String> {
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
