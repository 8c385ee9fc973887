//! Posts one message to a server, and reads what comes back.
//!
//! The library does this too, but gives up on a body that could be repaired, and waits on after an
//! error that has no id. Whatever a post is answered with is about the request in it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, InsufficientScopeError, StreamableHttpPostResponse as PostResponse,
};
use serde_json::json;
use sse_stream::SseStream;

use super::http::{Events, HttpError, repaired};
use super::repair;
use crate::support::text::{one_line, shortened};

const SESSION: &str = "mcp-session-id";
/// Of one message.
const MOST_BYTES: usize = 16 << 20;

pub async fn post(
    mut request: RequestBuilder,
    message: &ClientJsonRpcMessage,
    session: Option<&str>,
) -> Result<PostResponse, HttpError> {
    request = request.header(ACCEPT, "text/event-stream, application/json");
    if let Some(session) = session {
        request = request.header(SESSION, session);
    }
    let response = request.json(message).send().await?;
    let status = response.status();
    let challenge = header(&response, WWW_AUTHENTICATE.as_str());
    match (status, challenge) {
        (StatusCode::UNAUTHORIZED, challenge) => {
            let challenge = AuthRequiredError::new(challenge.unwrap_or_default());
            return Err(HttpError::AuthRequired(challenge));
        }
        (StatusCode::FORBIDDEN, Some(challenge)) => {
            return Err(HttpError::InsufficientScope(InsufficientScopeError::new(challenge, None)));
        }
        (StatusCode::NOT_FOUND, _) if session.is_some() => return Err(HttpError::SessionExpired),
        (StatusCode::ACCEPTED | StatusCode::NO_CONTENT, _) => return Ok(PostResponse::Accepted),
        _ => {}
    }
    let asked = match message {
        JsonRpcMessage::Request(request) => Some(&request.id),
        _ if status.is_success() => return Ok(PostResponse::Accepted),
        _ => None,
    };
    let given_session = header(&response, SESSION);
    let kind = header(&response, CONTENT_TYPE.as_str()).unwrap_or_default().to_lowercase();
    if status.is_success() && kind.starts_with("text/event-stream") {
        let events = repaired(events_of(response), asked.map(|id| json!(id)));
        return Ok(PostResponse::Sse(events, given_session));
    }
    let body = body_of(response).await?;
    // This is how some servers say that they have lost the session, which takes a new connection.
    let may_be_lost = status == StatusCode::BAD_REQUEST && session.is_some();
    match asked.and_then(|id| answer_in(&body, id)) {
        Some(answer) if status.is_success() => Ok(PostResponse::Json(answer, given_session)),
        Some(error @ JsonRpcMessage::Error(_)) if !may_be_lost && is_json_rpc(&body) => {
            Ok(PostResponse::Json(error, given_session))
        }
        _ if status.is_success() => Err(HttpError::UnexpectedContentType(Some(kind))),
        _ => {
            let text = format!("HTTP {status}: {}", shortened(&one_line(&body), 300));
            Err(HttpError::UnexpectedServerResponse(text.into()))
        }
    }
}

/// A web framework's own `{"error": ...}` is no answer of the protocol's.
fn is_json_rpc(body: &str) -> bool {
    body.contains("\"jsonrpc\"")
}

fn answer_in(body: &str, asked: &RequestId) -> Option<ServerJsonRpcMessage> {
    let text = repair::answer_to(&json!(asked), body)?;
    let message = serde_json::from_str(&text).ok()?;
    matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)).then_some(message)
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

async fn body_of(mut response: Response) -> Result<String, HttpError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MOST_BYTES {
            return Err(HttpError::ResponseBodyTooLarge { max_size: MOST_BYTES });
        }
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

fn events_of(response: Response) -> Events {
    let since_last_event = Arc::new(AtomicUsize::new(0));
    let counted = since_last_event.clone();
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        if counted.fetch_add(chunk.len(), Ordering::Relaxed) > MOST_BYTES {
            return Err(io::Error::other("it sent an event of over 16 MiB"));
        }
        Ok(chunk)
    });
    let events = SseStream::from_bytes_stream(chunks);
    events.inspect(move |_| since_last_event.store(0, Ordering::Relaxed)).boxed()
}
