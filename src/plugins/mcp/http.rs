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
use serde_json::Value;
use sse_stream::Sse;

use super::oauth::{Authorizer, Challenge};
use super::{post, repair};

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
    match error {
        HttpError::Client(error) if error.status() == Some(StatusCode::UNAUTHORIZED) => {
            HttpError::AuthRequired(AuthRequiredError::new(String::new()))
        }
        other => other,
    }
}

pub fn holds_message(event: &Sse) -> bool {
    matches!(event.event.as_deref(), None | Some("" | "message"))
}

/// `asked` is the id of the request that the events answer, if they are not the server's own.
pub fn repaired(events: Events, asked: Option<Value>) -> Events {
    let repair_event = move |event: Result<Sse, SseError>| {
        let mut event = event?;
        if holds_message(&event) {
            event.data = event.data.and_then(|data| match &asked {
                Some(asked) => repair::answer_to(asked, &data),
                None => repair::message(&data),
            });
        }
        Ok(event)
    };
    events.map(repair_event).boxed()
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
            let mut request =
                self.client.post(&*uri).headers(headers.clone().into_iter().collect());
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            Box::pin(post::post(request, &message, session.as_deref()))
        });
        posting.await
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
        Ok(repaired(getting.await?, None))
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
