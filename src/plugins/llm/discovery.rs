//! Asks an endpoint which models it has.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::protocol::{EndpointKind, Protocols, RouteAccess};
use super::routes::catalog;
use super::transport::{BaseUrl, Endpoint};
use crate::core::llm::{DiscoveredModel, Discovery, KnownProvider};
use crate::log::{Failure, FailureCode};
use crate::seams::cost::{Price, Rate};
use crate::seams::credentials::Secret;
use crate::support::file::without_bom;

const TIMEOUT: Duration = Duration::from_secs(15);

/// Where servers give a model's window. What is being served comes before what was trained.
const WINDOWS: [&str; 8] = [
    "/max_model_len",
    "/meta/n_ctx",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
    "/inputTokenLimit",
    "/meta/n_ctx_train",
];

pub struct ModelList(pub Arc<Protocols>);

#[async_trait]
impl Discovery for ModelList {
    fn protocols(&self) -> Vec<String> {
        self.0.apis()
    }

    fn known(&self) -> Vec<KnownProvider> {
        // DeepSeek has a route of its own.
        let described = catalog::names().filter(|id| *id != "deepseek").filter_map(|id| {
            let known = catalog::find(id).filter(|known| self.0.get(&known.api).is_ok())?;
            Some(KnownProvider {
                id: id.to_owned(),
                api: known.api,
                base_url: known.base_url?,
                key_name: known.key.unwrap_or_default(),
            })
        });
        described.collect()
    }

    async fn models(
        &self,
        at: &KnownProvider,
        key: Option<Secret>,
    ) -> Result<Vec<DiscoveredModel>, Failure> {
        let protocol = self.0.get(&at.api)?;
        let base = protocol.base(Some(&at.base_url))?;
        let access = RouteAccess { http: &self.0.http, base: &base, key: key.as_ref() };
        fetch(protocol.endpoint(access, EndpointKind::Models).await?, &base).await
    }
}

pub async fn fetch(endpoint: Endpoint, base: &BaseUrl) -> Result<Vec<DiscoveredModel>, Failure> {
    read(&endpoint.get(TIMEOUT).await?).ok_or_else(|| {
        let message = format!("{base} did not answer with a list of models; {}", base.advice());
        Failure::new(FailureCode::MalformedResponse, message)
    })
}

fn read(body: &str) -> Option<Vec<DiscoveredModel>> {
    let body: Value = serde_json::from_str(without_bom(body)).ok()?;
    let list = [&body["data"], &body["models"], &body].into_iter().find_map(Value::as_array)?;
    // A ChatGPT plan's list has slugs, and models that are not for users to choose.
    let shown =
        list.iter().filter(|model| model["slug"].is_null() || model["visibility"] != "hide");
    let found = shown.filter_map(|model| {
        let names = [&model["id"], &model["slug"], &model["name"], model];
        let id = names.into_iter().find_map(Value::as_str)?;
        let mut windows = WINDOWS.iter().filter_map(|path| model.pointer(path)?.as_u64());
        Some(DiscoveredModel {
            // Gemini gives the model's path.
            id: id
                .strip_prefix("models/")
                .filter(|_| model["id"].is_null())
                .unwrap_or(id)
                .to_owned(),
            context_window: windows.find(|&size| size > 0),
            cost: price(&model["pricing"]),
        })
    });
    Some(found.collect())
}

/// OpenRouter's form: dollars for one token, as text.
fn price(pricing: &Value) -> Option<Price> {
    let rate = |key: &str| {
        let each: f64 = pricing[key].as_str()?.parse().ok()?;
        Rate::try_from((each * 1e12).round() / 1e6).ok()
    };
    let (cache_read, cache_write) = (rate("input_cache_read"), rate("input_cache_write"));
    Some(Price { cache_read, cache_write, ..Price::flat(rate("prompt")?, rate("completion")?) })
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    /// What was found, and the head of the request.
    async fn discover(path: &str, body: &str) -> (Result<Vec<DiscoveredModel>, Failure>, String) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}{path}", listener.local_addr().unwrap());
        let serve = async {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            let response = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}");
            stream.write_all(response.as_bytes()).await.unwrap();
            head
        };
        let list = ModelList(Protocols::built_in());
        let api = "openai-completions".to_owned();
        let at = KnownProvider { api, base_url: url, ..KnownProvider::default() };
        tokio::join!(list.models(&at, Some(Secret::new("key"))), serve)
    }

    #[tokio::test]
    async fn windows_are_read_where_each_server_puts_them() {
        let body = r#"{"data": [
            {"id": "vllm", "max_model_len": 1},
            {"id": "llama", "meta": {"n_ctx_train": 9, "n_ctx": 2}},
            {"id": "router", "context_length": 3},
            {"id": "plain", "context_length": null},
            {"object": "model"}
        ]}"#;
        let (found, head) = discover("/v1/chat/completions", body).await;
        let expected =
            [("vllm", Some(1)), ("llama", Some(2)), ("router", Some(3)), ("plain", None)];
        let expected = expected.map(|(id, context_window)| DiscoveredModel {
            id: id.into(),
            context_window,
            cost: None,
        });
        assert_eq!(found.unwrap(), expected);
        assert!(head.starts_with("GET /v1/models ") && head.contains("Bearer key"), "{head}");
    }

    #[tokio::test]
    async fn a_page_in_place_of_a_list_hints_at_the_path() {
        let failure = discover("/", "<html></html>").await.0.unwrap_err();
        assert!(failure.message.contains("may be missing /v1"), "{failure}");
    }
}
