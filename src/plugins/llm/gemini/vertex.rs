//! Gemini on Vertex AI: the same bodies, under a project, with a key or Google's own credentials.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::{Gemini, KEY_HEADER, streaming};
use crate::log::{Failure, FailureCode, RequestHeader};
use crate::plugins::llm::cloud::{Google, region};
use crate::plugins::llm::protocol::{
    EndpointKind, ModelSettings, Outgoing, Protocol, RouteAccess, Shipped, unlisted,
};
use crate::plugins::llm::transport::{BaseUrl, Decoder, Endpoint, segment};
use crate::seams::launch::Launch;

pub struct Vertex {
    launch: Arc<Launch>,
    google: Google,
}

impl Shipped for Vertex {
    const API: &str = "google-vertex";
    const ROW: &str = "llm-google-vertex";
    const ABOUT: &str = "The protocol of Gemini on Vertex AI";

    fn new(launch: &Arc<Launch>) -> Self {
        Self { launch: launch.clone(), google: Google::new(launch.clone()) }
    }
}

impl Vertex {
    fn location(&self) -> Result<&str, Failure> {
        let name = "GOOGLE_CLOUD_LOCATION";
        region(name, self.launch.env.in_process(name).unwrap_or("global"))
    }

    /// What lies between the base and `models/`. A key alone needs no project.
    fn parent(&self, access: RouteAccess<'_>, project: Option<&str>) -> Result<String, Failure> {
        let (env, path) = (&self.launch.env, access.base.path());
        let named = env.in_process("GOOGLE_CLOUD_PROJECT").or(env.in_process("GCLOUD_PROJECT"));
        let scope = match named.or(project) {
            _ if path.contains("/publishers/") => return Ok(String::new()),
            _ if path.contains("/projects/") => String::new(),
            Some(project) => {
                format!("projects/{}/locations/{}/", segment(project.trim()), self.location()?)
            }
            None if access.key.is_some() => String::new(),
            None => {
                let message = "no project is named; export GOOGLE_CLOUD_PROJECT";
                return Err(Failure::new(FailureCode::InvalidConfig, message));
            }
        };
        Ok(scope + "publishers/google/")
    }
}

#[async_trait]
impl Protocol for Vertex {
    fn base(&self, typed: Option<&str>) -> Result<BaseUrl, Failure> {
        let usual = match self.location()? {
            "global" => "https://aiplatform.googleapis.com".to_owned(),
            area @ ("us" | "eu") => format!("https://aiplatform.{area}.rep.googleapis.com"),
            region => format!("https://{region}-aiplatform.googleapis.com"),
        };
        let base = BaseUrl::parse(typed.unwrap_or(&usual))?;
        Ok(if base.path().is_empty() { base.with("/v1") } else { base })
    }

    fn sampling_section(&self) -> Option<&'static str> {
        Gemini.sampling_section()
    }

    fn wire(&self, plan: &ModelSettings<'_>) -> Value {
        Gemini.wire(plan)
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Vec<u8>, Failure> {
        Gemini.encode(outgoing)
    }

    fn decoder(&self, header: &RequestHeader) -> Result<Box<dyn Decoder>, Failure> {
        Gemini.decoder(header)
    }

    fn ambient(&self) -> Option<Result<(), Failure>> {
        Some(self.google.check())
    }

    async fn endpoint(
        &self,
        access: RouteAccess<'_>,
        target: EndpointKind<'_>,
    ) -> Result<Endpoint, Failure> {
        let EndpointKind::Reply { model } = target else { return Err(unlisted("Vertex AI")) };
        if access.key.is_some() {
            return streaming(access, &self.parent(access, None)?, model)
                .key(KEY_HEADER, access.key);
        }
        let grant = self.google.grant(access.http).await?;
        let endpoint = streaming(access, &self.parent(access, grant.project.as_deref())?, model);
        let endpoint = match &grant.quota_project {
            Some(project) => endpoint.header("x-goog-user-project", project),
            None => endpoint,
        };
        endpoint.bearer(Some(&grant.token))
    }
}
