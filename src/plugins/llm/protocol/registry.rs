//! The loaded protocols, and the row that loads one.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Common, Outgoing, Protocol, extra_body, session_key, wire_of};
use crate::core::llm::Encoder;
use crate::kernel::{Context, NoConfig, Plugin, Registry, Service};
use crate::log::{Failure, FailureCode, Request};
use crate::plugins::llm::transport::Http;
use crate::seams::attachments::Attachments;
use crate::seams::launch::{Launch, Notices};
use crate::support::task;

/// The loaded protocols, and the connections that they share.
pub struct Protocols {
    pub http: Arc<Http>,
    ctx: Context,
    by_api: Registry<Arc<dyn Protocol>>,
}

impl Service for Protocols {
    const NAME: &str = "llmProtocols";
}

impl Protocols {
    pub fn new(ctx: &Context, http: Http) -> Self {
        Self { http: Arc::new(http), ctx: ctx.clone(), by_api: Registry::default() }
    }

    pub fn apis(&self) -> Vec<String> {
        self.by_api.all(&self.ctx).into_keys().collect()
    }

    pub fn get(&self, api: &str) -> Result<Arc<dyn Protocol>, Failure> {
        self.by_api.get(&self.ctx, api).ok_or_else(|| {
            let apis = self.apis().join(", ");
            let message =
                format!("no loaded protocol is named `{api}`; set `api` to one of: {apis}");
            Failure::new(FailureCode::InvalidConfig, message)
        })
    }

    /// Reading and resizing images blocks, so a request that has any is written on another thread.
    pub async fn encode(self: &Arc<Self>, request: &Request) -> Result<Vec<u8>, Failure> {
        if !request.has_images() {
            return self.write(request);
        }
        let (this, request) = (self.clone(), request.clone());
        let written = task::spawn_blocking(move || this.write(&request)).await;
        written.map_err(|error| Failure::new(FailureCode::UnsupportedContent, error.to_string()))?
    }

    /// The protocol that a request was resolved for.
    pub fn of(&self, request: &Request) -> Result<Arc<dyn Protocol>, Failure> {
        self.get(request.header.wire["api"].as_str().unwrap_or_default())
    }

    /// The headers that go with a request's body. Like it, they follow from the log.
    pub fn headers(&self, request: &Request) -> Result<Vec<(String, String)>, Failure> {
        let mut headers = self.of(request)?.headers(&request.header)?;
        let Common { session_header, .. } = wire_of(&request.header)?;
        headers.extend(session_header.zip(session_key(request).map(str::to_owned)));
        Ok(headers)
    }

    pub fn tell(&self, notice: String) {
        if let Some(notices) = self.ctx.get::<Notices>() {
            notices.post(notice);
        }
    }

    fn write(&self, request: &Request) -> Result<Vec<u8>, Failure> {
        let store = self.ctx.get::<dyn Attachments>();
        let body = self.of(request)?.encode(&Outgoing::new(request, store.as_deref())?)?;
        let Some(extra) = request.header.wire["extraBody"].as_object() else { return Ok(body) };
        let merged =
            extra_body::apply(&String::from_utf8_lossy(&body), extra).map_err(|error| {
                Failure::new(
                    FailureCode::InvalidConfig,
                    format!("`extraBody` cannot be sent: {error}"),
                )
            })?;
        Ok(merged.get().as_bytes().to_vec())
    }

    fn add<P: Shipped>(&self, ctx: &Context, launch: &Arc<Launch>) -> anyhow::Result<()> {
        self.register(ctx, P::API, Arc::new(P::new(launch)))
    }

    pub fn register(&self, ctx: &Context, api: &str, it: Arc<dyn Protocol>) -> anyhow::Result<()> {
        Ok(self.by_api.add(ctx, api, it)?)
    }

    #[cfg(test)]
    pub fn built_in() -> Arc<Self> {
        use crate::plugins::llm::{completions, converse, gemini, messages, responses};
        let (ctx, launch) = (Context::root(), Arc::<Launch>::default());
        let protocols = Self::new(&ctx, Http::new(&launch.env));
        protocols.add::<completions::Completions>(&ctx, &launch).unwrap();
        protocols.add::<responses::Responses<responses::OpenAi>>(&ctx, &launch).unwrap();
        protocols.add::<responses::Responses<responses::Azure>>(&ctx, &launch).unwrap();
        protocols.add::<messages::Messages>(&ctx, &launch).unwrap();
        protocols.add::<gemini::Gemini>(&ctx, &launch).unwrap();
        protocols.add::<gemini::Vertex>(&ctx, &launch).unwrap();
        protocols.add::<converse::Converse>(&ctx, &launch).unwrap();
        Arc::new(protocols)
    }
}

impl Encoder for Protocols {
    fn body(&self, request: &Request) -> Option<Result<Vec<u8>, Failure>> {
        self.of(request).is_ok().then(|| self.write(request))
    }
}

/// What makes a protocol a [`ProtocolPlugin`].
pub trait Shipped: Protocol {
    const API: &'static str;
    const ROW: &'static str;
    const ABOUT: &'static str;

    fn new(launch: &Arc<Launch>) -> Self;
}

pub struct ProtocolPlugin<P>(PhantomData<P>);

impl<P: Shipped> Plugin for ProtocolPlugin<P> {
    const NAME: &'static str = P::ROW;
    const ABOUT: &'static str = P::ABOUT;
    type Inject = (Arc<Protocols>, Arc<Launch>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (all, launch): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        all.add::<P>(ctx, &launch)
    }
}
