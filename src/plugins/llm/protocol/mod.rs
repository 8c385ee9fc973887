//! The seam between a route and a wire format. Each protocol is a row, chosen by a route's `api`.

mod compat;
mod thinking;

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::compat::{
    BudgetField, CacheControlFormat, CacheRetention, Compat, MaxTokensField, Switches,
};
pub use self::thinking::{TemplateValue, Thinking, ThinkingFormat, Var};
use super::transport::{BaseUrl, Decoder, Endpoint, Http};
use crate::kernel::{Context, NoConfig, Plugin, Registry, Service};
use crate::seams::credentials::Secret;
use crate::seams::launch::Launch;
use crate::seams::llm::Encoder;
use crate::session::{Failure, FailureCode, Request, RequestHeader};

/// A wire format, and how its servers are addressed. It holds nothing of any one route.
#[async_trait]
pub trait Protocol: Send + Sync + 'static {
    /// From the route's `baseURL`.
    fn base(&self, typed: Option<&str>) -> Result<BaseUrl, Failure> {
        BaseUrl::parse(typed.ok_or_else(|| {
            let message = "the route needs a `baseURL`, such as http://localhost:8080/v1";
            Failure::new(FailureCode::InvalidConfig, message)
        })?)
    }

    /// The switches that this server and model are known to need. `None` for a stranger, which is
    /// not taken to reason unless its settings say so.
    fn usual(&self, route: &str, host: &str, model: &str) -> Option<Compat>;

    /// All that shapes a body besides the request itself, as a map. It is logged, so a new key's
    /// absence must leave old bodies as they were.
    fn wire(&self, plan: &Plan<'_>) -> Value;

    /// A pure function of the request, whose header holds the wire.
    fn encode(&self, request: &Request) -> Result<Vec<u8>, Failure>;

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure>;

    async fn endpoint(&self, access: Access<'_>, target: Target<'_>) -> Result<Endpoint, Failure>;
}

/// What a route has settled for one model.
pub struct Plan<'a> {
    pub switches: Switches<'a>,
    /// With none, the server decides.
    pub thinking: Option<Thinking>,
    pub cache: CacheRetention,
}

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub http: &'a Arc<Http>,
    pub base: &'a BaseUrl,
    pub key: Option<&'a Secret>,
}

impl Access<'_> {
    pub fn at(&self, path: &str) -> Endpoint {
        Endpoint::new(self.http.clone(), self.base, path)
    }
}

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Reply { model: &'a str },
    Models,
}

/// A wire as the log holds it, with the name of its protocol.
pub fn logged(api: &str, wire: Value) -> Value {
    let mut logged = Map::from_iter([("api".to_owned(), api.into())]);
    if let Value::Object(wire) = wire {
        logged.extend(wire);
    }
    logged.into()
}

pub fn wire_of<'a, W: Deserialize<'a>>(header: &'a RequestHeader) -> Result<W, Failure> {
    W::deserialize(&header.wire).map_err(|error| {
        let message = format!("the logged request options cannot be read: {error}");
        Failure::new(FailureCode::InvalidConfig, message)
    })
}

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

    fn add<P: Shipped>(&self, ctx: &Context, launch: &Arc<Launch>) -> anyhow::Result<()> {
        Ok(self.by_api.add(ctx, P::API, Arc::new(P::new(launch)))?)
    }

    #[cfg(test)]
    pub fn built_in() -> Arc<Self> {
        let (ctx, launch) = (Context::root(), Arc::<Launch>::default());
        let protocols = Self::new(&ctx, Http::new(&launch.env));
        protocols.add::<super::completions::Completions>(&ctx, &launch).unwrap();
        Arc::new(protocols)
    }
}

impl Encoder for Protocols {
    fn body(&self, request: &Request) -> Option<Result<Vec<u8>, Failure>> {
        Some(self.get(request.header.wire["api"].as_str()?).ok()?.encode(request))
    }
}

/// What makes a protocol a [`Row`].
pub trait Shipped: Protocol {
    const API: &'static str;
    const ROW: &'static str;
    const ABOUT: &'static str;

    fn new(launch: &Arc<Launch>) -> Self;
}

pub struct Row<P>(PhantomData<P>);

impl<P: Shipped> Plugin for Row<P> {
    const NAME: &'static str = P::ROW;
    const ABOUT: &'static str = P::ABOUT;
    type Inject = (Arc<Protocols>, Arc<Launch>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (all, launch): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        all.add::<P>(ctx, &launch)
    }
}
