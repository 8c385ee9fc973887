//! The transports that have one way out and one stream back: standard streams, and the old SSE one.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use futures::future::{BoxFuture, ready};
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use reqwest::Url;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpPostResponse as PostResponse,
};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;

use super::http::{Headers, HttpClient, HttpError, holds_message};
use super::repair;
use crate::support::lines;

type Sending = BoxFuture<'static, Result<(), HttpError>>;

pub struct Duplex {
    send: Box<dyn Fn(ClientJsonRpcMessage) -> Sending + Send>,
    incoming: BoxStream<'static, ServerJsonRpcMessage>,
}

impl Duplex {
    pub fn over_pipes(input: ChildStdin, output: ChildStdout) -> Self {
        let input = Arc::new(Mutex::new(input));
        let send = move |message: ClientJsonRpcMessage| {
            let input = input.clone();
            let writing = async move {
                let line = serde_json::to_string(&message)?;
                Ok(lines::write(&mut *input.lock().await, line).await?)
            };
            writing.boxed()
        };
        let texts = lines::read(output)
            .take_while(|line| ready(line.is_ok()))
            .filter_map(|line| ready(line.ok().as_deref().and_then(repair::message)));
        Self { send: Box::new(send), incoming: decoded(texts) }
    }

    /// The server's first event names the address to post to, and all that it says comes as events.
    pub async fn over_sse(http: HttpClient, url: &Url, headers: Headers) -> anyhow::Result<Self> {
        let events =
            http.get_stream(url.as_str().into(), None, None, None, headers.clone()).await?;
        let mut events =
            events.take_while(|event| ready(event.is_ok())).filter_map(|event| ready(event.ok()));
        let endpoint = loop {
            let event = events.next().await.context("it named no address to send messages to")?;
            if event.event.as_deref() == Some("endpoint") {
                break event.data.unwrap_or_default();
            }
        };
        let endpoint = url.join(endpoint.trim()).context("the address that it named is not one")?;
        // The headers and the token are for this server alone.
        ensure!(
            endpoint.origin() == url.origin(),
            "it wants its messages sent to {}, which is another site",
            endpoint.origin().ascii_serialization()
        );
        let endpoint = Arc::<str>::from(endpoint.as_str());
        let send = move |message: ClientJsonRpcMessage| {
            let http = http.clone();
            let endpoint = endpoint.clone();
            let headers = headers.clone();
            let posting = async move {
                match http.post_message(endpoint, message, None, None, headers).await {
                    Ok(PostResponse::Json(JsonRpcMessage::Error(refusal), _)) => {
                        Err(HttpError::UnexpectedServerResponse(refusal.error.message))
                    }
                    // The answer comes as an event, so what a success holds does not matter.
                    Ok(_) | Err(HttpError::UnexpectedContentType(_)) => Ok(()),
                    Err(error) => Err(error),
                }
            };
            posting.boxed()
        };
        let texts = events.filter(|it| ready(holds_message(it))).filter_map(|it| ready(it.data));
        Ok(Self { send: Box::new(send), incoming: decoded(texts) })
    }
}

fn decoded(
    texts: impl Stream<Item = String> + Send + 'static,
) -> BoxStream<'static, ServerJsonRpcMessage> {
    texts.filter_map(|text| ready(serde_json::from_str(&text).ok())).boxed()
}

impl Transport<RoleClient> for Duplex {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        (self.send)(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.next().await
    }

    /// Dropping it closes the pipe or the stream.
    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
