//! One URL with its headers. Every failure leaves through here, and loses its secrets on the way.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt};
use reqwest::header::{
    AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, SERVER,
};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::base_url::BaseUrl;
use super::client::Http;
use super::reader::Reader;
use super::refusal::{is_page, refusal, retry_after_ms, root_cause};
use super::reply::{Decoder, ReplyStream, StreamTimeouts};
use crate::core::llm::Chunks;
use crate::log::{Failure, FailureCode};
use crate::seams::credentials::Secret;
use crate::support::text::printable;

const MAX_DOCUMENT_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 1000;
/// Anything shorter is a placeholder, and hiding it would garble ordinary words.
const MIN_SECRET_BYTES: usize = 6;

/// Proves who sends a request with headers that depend on its body.
pub trait Signer: Send + Sync {
    fn secrets(&self) -> Vec<String>;

    /// For a POST.
    fn sign(
        &self,
        url: &Url,
        body: &[u8],
        now: SystemTime,
    ) -> anyhow::Result<Vec<(String, String)>>;
}

pub struct Endpoint {
    http: Arc<Http>,
    base: BaseUrl,
    url: Url,
    headers: HeaderMap,
    signer: Option<Box<dyn Signer>>,
    secrets: Vec<String>,
    /// It is a model's, so a refusal may be mended in the route's settings.
    is_route: bool,
}

impl Endpoint {
    pub fn new(http: Arc<Http>, base: &BaseUrl, path: &str) -> Self {
        let url = base.join(path);
        let query = url.query_pairs().map(|(_, value)| value.into_owned());
        let secrets = query.chain(url.password().map(str::to_owned)).collect();
        let headers = HeaderMap::new();
        Self { http, base: base.clone(), url, headers, signer: None, secrets, is_route: true }
    }

    /// One that is no route's, such as where credentials come from.
    pub fn exactly(http: Arc<Http>, url: &str) -> Result<Self, Failure> {
        let near = Self::new(http, &BaseUrl::parse(url)?, "");
        Ok(Self { url: Url::parse(url).unwrap_or(near.url), is_route: false, ..near })
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    /// One that is no secret. A name or a value that HTTP forbids is left out.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Ok(name) = HeaderName::try_from(name)
            && let Ok(value) = HeaderValue::try_from(value)
        {
            self.headers.insert(name, value);
        }
        self
    }

    pub fn bearer(self, key: Option<&Secret>) -> Result<Self, Failure> {
        self.secret(AUTHORIZATION, "Bearer ", key)
    }

    pub fn key(self, header: &'static str, key: Option<&Secret>) -> Result<Self, Failure> {
        self.secret(HeaderName::from_static(header), "", key)
    }

    pub fn signed(mut self, signer: Box<dyn Signer>) -> Self {
        self.secrets.extend(signer.secrets());
        Self { signer: Some(signer), ..self }
    }

    /// Keeps `secret` out of every failure.
    pub fn hiding(mut self, secret: &str) -> Self {
        self.secrets.push(secret.to_owned());
        self
    }

    fn secret(
        mut self,
        name: HeaderName,
        scheme: &str,
        key: Option<&Secret>,
    ) -> Result<Self, Failure> {
        let Some(key) = key.map(Secret::expose).filter(|key| !key.is_empty()) else {
            return Ok(self);
        };
        let value = HeaderValue::try_from(format!("{scheme}{key}")).ok().filter(|_| key.is_ascii());
        let mut value = value.ok_or_else(|| {
            let message = "the key holds a line break or a character that is not ASCII, so it \
                cannot be sent; paste it again";
            Failure::new(FailureCode::InvalidCredential, message)
        })?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(self.hiding(key))
    }

    /// These replace earlier headers of the same name.
    pub fn headers(mut self, headers: &BTreeMap<String, String>) -> Result<Self, Failure> {
        for (name, text) in headers {
            let parsed = (HeaderName::try_from(name.trim()), HeaderValue::try_from(text.trim()));
            let (Ok(name), Ok(mut value)) = parsed else {
                let message = format!("the header {name:?} has a character that HTTP forbids");
                return Err(Failure::new(FailureCode::InvalidConfig, message));
            };
            value.set_sensitive(true);
            self.headers.insert(name, value);
            // The last word, since a server echoes a token without its scheme.
            self.secrets.extend(text.split_whitespace().next_back().map(str::to_owned));
        }
        Ok(self)
    }

    pub async fn get(&self, limit: Duration) -> Result<String, Failure> {
        self.fetch(Method::GET, &[], limit).await
    }

    pub async fn fetch(
        &self,
        method: Method,
        form: &[(&str, &str)],
        limit: Duration,
    ) -> Result<String, Failure> {
        let request = self.request(method).map_err(|it| self.scrub(it))?;
        self.document(if form.is_empty() { request } else { request.form(form) }, limit).await
    }

    pub async fn post(&self, body: &Value, limit: Duration) -> Result<String, Failure> {
        let request = self.request(Method::POST).map_err(|it| self.scrub(it))?;
        let request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        self.document(request, limit).await
    }

    async fn document(&self, request: RequestBuilder, limit: Duration) -> Result<String, Failure> {
        let fetch = async {
            let response = self.send(request).await?;
            text(response, MAX_DOCUMENT_BYTES).await.map_err(|error| self.unreachable(error))
        };
        let late = || Failure::new(FailureCode::Timeout, format!("{} did not answer", self.base));
        timeout(limit, fetch).await.unwrap_or_else(|_| Err(late())).map_err(|it| self.scrub(it))
    }

    pub async fn stream(
        self,
        body: Vec<u8>,
        mut decoder: Box<dyn Decoder>,
        limits: StreamTimeouts,
    ) -> Result<Chunks, Failure> {
        let deadline = Instant::now() + limits.first_token;
        let mut request = self.request(Method::POST)?.header(CONTENT_TYPE, "application/json");
        if let Some(signer) = &self.signer {
            let signature = signer.sign(&self.url, &body, SystemTime::now()).map_err(|error| {
                Failure::new(
                    FailureCode::InvalidCredential,
                    format!("cannot sign the request: {error}"),
                )
            })?;
            request =
                signature.into_iter().fold(request, |it, (name, value)| it.header(name, value));
        }
        // The configured headers go on last, so that none is sent twice.
        let request = request.headers(self.headers.clone()).body(body);
        let response = timeout_at(deadline, self.send(request)).await;
        let response = response.map_err(|_| limits.no_first_token())?;
        let response = response.map_err(|it| self.scrub(it))?;
        let server = response.headers().get(SERVER).and_then(|name| name.to_str().ok());
        decoder.served_by(server.unwrap_or_default());
        let bytes = reader()?.in_batches(response.bytes_stream().map_err(root_cause).boxed());
        let reply = ReplyStream::new(bytes, decoder, limits, deadline, self.base.clone());
        Ok(reply.chunks().map_err(move |failure| self.scrub(failure)).boxed())
    }

    fn request(&self, method: Method) -> Result<RequestBuilder, Failure> {
        let client = self.http.client_for(&self.url)?;
        Ok(client.request(method, self.url.clone()).headers(self.headers.clone()))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let crashed = || Failure::new(FailureCode::Transport, "sending the request crashed");
        let response = reader()?.send(request).await.ok_or_else(crashed)?;
        let response = response.map_err(|error| self.unreachable(error))?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.refused(response).await)
        }
    }

    async fn refused(&self, response: Response) -> Failure {
        let (status, headers) = (response.status(), response.headers().clone());
        let body = timeout(ERROR_BODY_TIMEOUT, text(response, MAX_ERROR_BYTES)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        let mut failure = refusal(Some(status.as_u16()), &body);
        failure.provider_retry_after_ms =
            retry_after_ms(&headers, SystemTime::now()).max(failure.provider_retry_after_ms);
        let target = headers.get(LOCATION).and_then(|to| self.url.join(to.to_str().ok()?).ok());
        let advice = match (status.as_u16(), target.and_then(|to| BaseUrl::parse(to.as_str()).ok()))
        {
            _ if !self.is_route => String::new(),
            (300..400, Some(to)) => {
                format!("; it redirects to {to}: if you trust that address, make it the base URL")
            }
            (401, _) if self.secrets.is_empty() => {
                "; no key was sent, so name one in the route's `apiKeyEnv`".to_owned()
            }
            (404 | 405, _) => format!("; {}", self.base.advice()),
            (400, _) if is_page(&body) => format!("; {}", self.base.advice()),
            _ => String::new(),
        };
        let words = if failure.message.is_empty() { "" } else { ": " };
        let said = format!("{} answered {status}{words}{}", self.base, failure.message);
        Failure { message: said + &advice, ..failure }
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let code = if error.is_timeout() { FailureCode::Timeout } else { FailureCode::Transport };
        let proxy = self.http.proxy_for(&self.url).ok().flatten();
        let via =
            proxy.map(|it| format!(" through the proxy {}", it.origin().ascii_serialization()));
        let cause = root_cause(error);
        let message = format!("cannot reach {}{}: {cause}", self.base, via.unwrap_or_default());
        // Asking again will not change a certificate or a scheme.
        let advice = if cause.contains("invalid peer certificate") {
            "if it comes from a private CA, set SSL_CERT_FILE to that CA's PEM file"
        } else if cause.contains("InvalidContentType") {
            "the server does not speak TLS, so try http://"
        } else {
            return Failure::new(code, message);
        };
        Failure::new(FailureCode::InvalidConfig, format!("{message}; {advice}"))
    }

    /// Shortens last, so that no cut leaves half a key unrecognised.
    fn scrub(&self, mut failure: Failure) -> Failure {
        let mut message = printable(&failure.message).into_owned();
        for secret in self.secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES) {
            // A server may quote it as it would in a URL, or in JSON.
            let in_url: String = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            for form in [secret, &in_url, &in_url.replace("%2F", "/"), &secret.replace('/', "\\/")]
            {
                message = message.replace(form, "[hidden]");
            }
        }
        if message.len() > MAX_MESSAGE_BYTES {
            let head = message.floor_char_boundary(MAX_MESSAGE_BYTES * 3 / 4);
            let tail = message.ceil_char_boundary(message.len() - MAX_MESSAGE_BYTES / 4);
            message.replace_range(head..tail, " … ");
        }
        failure.message = message;
        failure
    }
}

fn reader() -> Result<&'static Reader, Failure> {
    Reader::get().map_err(|error| {
        Failure::new(
            FailureCode::Transport,
            format!("cannot start a thread to read replies: {error}"),
        )
    })
}

async fn text(mut response: Response, limit: usize) -> reqwest::Result<String> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Some(bytes) = response.chunk().await?
    {
        body.extend(bytes);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}
