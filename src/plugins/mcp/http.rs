//! Every HTTP request to a server: it carries a token if there is one, and its events are repaired.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Client, StatusCode};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, SseError, StreamableHttpClient, StreamableHttpError,
    StreamableHttpPostResponse as PostResponse,
};
use sse_stream::Sse;

use super::oauth::{Authorizer, Challenge};
use super::repair;

/// One that another process has stored, and then one that is refreshed.
const MOST_RENEWALS: usize = 2;

pub type HttpError = StreamableHttpError<reqwest::Error>;
pub type Headers = HashMap<HeaderName, HeaderValue>;
pub type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub struct HttpClient {
    pub client: Client,
    pub authorizer: Arc<Authorizer>,
}

impl HttpClient {
    /// A request that was refused for its token has done nothing, so it is sent again if another
    /// token is to be had.
    async fn authorized<'a, T>(
        &self,
        send: impl Fn(Option<String>) -> BoxFuture<'a, Result<T, HttpError>>,
    ) -> Result<T, HttpError> {
        let mut token = self.authorizer.token().await?;
        for _ in 0..MOST_RENEWALS {
            let error = match send(token.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => with_challenge(error),
            };
            let Some(challenge) = Challenge::in_error(&error) else { return Err(error) };
            token = self.authorizer.another_token(token.as_deref(), &challenge).await?;
            if token.is_none() {
                return Err(error);
            }
        }
        send(token).await.map_err(with_challenge)
    }
}

/// The library takes a 401 for a refusal only if it has `WWW-Authenticate`, which servers leave out.
fn with_challenge(error: HttpError) -> HttpError {
    let is_unauthorized = match &error {
        HttpError::UnexpectedServerResponse(text) => text.starts_with("HTTP 401"),
        HttpError::Client(error) => error.status() == Some(StatusCode::UNAUTHORIZED),
        _ => false,
    };
    if is_unauthorized {
        return HttpError::AuthRequired(AuthRequiredError::new(String::new()));
    }
    error
}

pub fn holds_message(event: &Sse) -> bool {
    matches!(event.event.as_deref(), None | Some("" | "message"))
}

fn repaired(events: Events) -> Events {
    let repair_event = |mut event: Sse| {
        if holds_message(&event) {
            event.data = event.data.as_deref().and_then(repair::message);
        }
        event
    };
    events.map(move |event| event.map(repair_event)).boxed()
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<PostResponse, HttpError> {
        let posting = self.authorized(|token| {
            let uri = uri.clone();
            let message = message.clone();
            Box::pin(self.client.post_message(
                uri,
                message,
                session.clone(),
                token,
                headers.clone(),
            ))
        });
        Ok(match posting.await? {
            PostResponse::Sse(events, session) => PostResponse::Sse(repaired(events), session),
            other => other,
        })
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let getting = self.authorized(|token| {
            let uri = uri.clone();
            let after = last_event.clone();
            Box::pin(self.client.get_stream(uri, session.clone(), after, token, headers.clone()))
        });
        getting.await.map(repaired)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        let token = self.authorizer.token().await?;
        self.client.delete_session(uri, session, token, headers).await
    }
}
