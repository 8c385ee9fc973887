//! Asks an OpenAI-style endpoint which models it has.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::completions;
use super::transport::{BaseUrl, Endpoint, Http};
use crate::seams::credentials::Secret;
use crate::seams::llm::{Discovery, Found};
use crate::session::{Failure, FailureCode};

const TIMEOUT: Duration = Duration::from_secs(15);

/// Where servers give a model's window. What is being served comes before what was trained.
const WINDOWS: [&str; 6] = [
    "/max_model_len",
    "/meta/n_ctx",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/meta/n_ctx_train",
];

pub struct ModelList(pub Arc<Http>);

#[async_trait]
impl Discovery for ModelList {
    fn protocols(&self) -> Vec<&'static str> {
        vec![completions::API]
    }

    async fn models(&self, base_url: &str, key: Option<Secret>) -> Result<Vec<Found>, Failure> {
        let base = BaseUrl::parse(base_url)?;
        let endpoint = Endpoint::new(self.0.clone(), &base, "models").bearer(key.as_ref())?;
        read(&endpoint.get(TIMEOUT).await?).ok_or_else(|| {
            let message = format!("{base} did not answer with a list of models; {}", base.advice());
            Failure::new(FailureCode::MalformedResponse, message)
        })
    }
}

fn read(body: &str) -> Option<Vec<Found>> {
    let body: Value = serde_json::from_str(body.trim_start_matches('\u{feff}')).ok()?;
    let list = [&body["data"], &body["models"], &body].into_iter().find_map(Value::as_array)?;
    let found = list.iter().filter_map(|model| {
        let id = [&model["id"], &model["name"], model].into_iter().find_map(Value::as_str)?;
        let mut windows = WINDOWS.iter().filter_map(|path| model.pointer(path)?.as_u64());
        Some(Found { id: id.to_owned(), context_window: windows.find(|&size| size > 0) })
    });
    Some(found.collect())
}
