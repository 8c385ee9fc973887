//! Asks an OpenAI-style endpoint which models it has.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::completions;
use super::protocol::{Access, Protocols, Target};
use super::routes::catalog::{self, Known};
use super::transport::BaseUrl;
use crate::seams::credentials::Secret;
use crate::seams::llm::{Discovery, Found, KnownProvider};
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

pub struct ModelList(pub Arc<Protocols>);

#[async_trait]
impl Discovery for ModelList {
    fn protocols(&self) -> Vec<&'static str> {
        vec![completions::API]
    }

    fn known(&self) -> Vec<KnownProvider> {
        // DeepSeek has a route of its own.
        let usable =
            |(id, known): &(String, Known)| id != "deepseek" && known.api == completions::API;
        let described = catalog::all().into_iter().filter(usable).filter_map(|(id, known)| {
            Some(KnownProvider {
                id,
                api: known.api,
                base_url: known.base_url?,
                key_name: known.key,
            })
        });
        let mut known: Vec<_> = described.collect();
        known.sort_by(|a, b| a.id.cmp(&b.id));
        known
    }

    async fn models(&self, base_url: &str, key: Option<Secret>) -> Result<Vec<Found>, Failure> {
        let base = BaseUrl::parse(base_url)?;
        let access = Access { http: &self.0.http, base: &base, key: key.as_ref() };
        let endpoint = self.0.get(completions::API)?.endpoint(access, Target::Models).await?;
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

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    /// What was found, and the head of the request.
    async fn discover(path: &str, body: &str) -> (Result<Vec<Found>, Failure>, String) {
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
        tokio::join!(list.models(&url, Some(Secret::new("key"))), serve)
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
        let expected = expected.map(|(id, context_window)| Found { id: id.into(), context_window });
        assert_eq!(found.unwrap(), expected);
        assert!(head.starts_with("GET /v1/models ") && head.contains("Bearer key"), "{head}");
    }

    #[tokio::test]
    async fn a_page_in_place_of_a_list_hints_at_the_path() {
        let failure = discover("/", "<html></html>").await.0.unwrap_err();
        assert!(failure.message.contains("may be missing /v1"), "{failure}");
    }
}
