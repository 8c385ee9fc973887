//! Asks a server of the user's own what window it serves, which is often far below the model's.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::protocol::lenient_json::{items, text};
use super::transport::Endpoint;
use crate::log::{Failure, FailureCode, WindowSource};

const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub struct ServedWindow {
    pub tokens: u64,
    pub source: WindowSource,
}

/// A page on which one kind of server tells its windows.
#[derive(Clone, Copy, PartialEq)]
pub enum Page {
    OllamaRunning,
    LlamaProps,
    LmStudioModels,
    LmStudioOldModels,
    /// vLLM's place, and that of llama.cpp's newer builds.
    ModelList,
}

pub enum PageAnswer {
    Serves(ServedWindow),
    /// The page is there, and has no window for this model until it is loaded.
    NotLoaded,
    /// The server is of another kind.
    NoSuchPage,
    /// The server is down, is busy or wants another key, which says nothing of its kind.
    Silence,
}

/// The server of one route.
#[async_trait]
pub trait Server: Sync {
    /// `path` starts at the server's root, which is above `/v1`.
    async fn page(&self, path: &str) -> Result<Endpoint, Failure>;
}

impl Page {
    /// Those worth trying, in order. A server is taken for the user's own if the route has the name
    /// or the port of a local server, or sends no key.
    pub fn candidates(route: &str, port: Option<u16>, has_key: bool) -> &'static [Self] {
        use Page::*;
        match route {
            "ollama" => &[OllamaRunning],
            "llama-cpp" => &[LlamaProps, ModelList],
            "lm-studio" => &[LmStudioModels, LmStudioOldModels],
            "vllm" => &[ModelList],
            _ if matches!(port, Some(11434 | 8080 | 1234 | 8000)) => {
                &[OllamaRunning, LlamaProps, LmStudioModels, LmStudioOldModels, ModelList]
            }
            // vLLM is left out: it names its window when it refuses a request, and drops nothing.
            _ if !has_key => &[OllamaRunning, LlamaProps, LmStudioModels, LmStudioOldModels],
            _ => &[],
        }
    }

    pub async fn ask(self, server: &dyn Server, model: &str) -> PageAnswer {
        let Ok(mut endpoint) = server.page(self.path()).await else { return PageAnswer::Silence };
        if self == Self::LlamaProps {
            // As a router of several models, it answers for the one that is named.
            endpoint = endpoint.query("model", model);
        }
        match endpoint.get(TIMEOUT).await {
            Ok(body) => {
                let page = serde_json::from_str(&body).unwrap_or_default();
                self.read(&page, model).unwrap_or(PageAnswer::NoSuchPage)
            }
            Err(Failure { code: FailureCode::Transport | FailureCode::Timeout, .. })
            | Err(Failure { status: Some(401 | 429 | 500 | 502..), .. }) => PageAnswer::Silence,
            Err(_) => PageAnswer::NoSuchPage,
        }
    }

    fn path(self) -> &'static str {
        match self {
            Self::OllamaRunning => "api/ps",
            Self::LlamaProps => "props",
            Self::LmStudioModels => "api/v1/models",
            Self::LmStudioOldModels => "api/v0/models",
            Self::ModelList => "v1/models",
        }
    }

    /// `None` if it is some other page. LM Studio answers any path with 200.
    fn read(self, page: &Value, model: &str) -> Option<PageAnswer> {
        let by_id = |entry: &&Value| entry["id"] == model;
        let (source, window) = match self {
            Self::OllamaRunning => {
                let mut running = page["models"].as_array()?.iter();
                let found = running.find(|it| is_same_ollama_model(text(&it["name"]), model));
                (WindowSource::Ollama, found.map(|it| &it["context_length"]))
            }
            Self::LlamaProps => {
                let window = page.pointer("/default_generation_settings/n_ctx")?;
                (WindowSource::LlamaCpp, Some(window))
            }
            Self::LmStudioModels => {
                let models = page["models"].as_array()?;
                let mut instances = models.iter().flat_map(|it| items(&it["loaded_instances"]));
                let by_key = || models.iter().find(|it| it["key"] == model);
                let found = instances.find(by_id).or_else(|| by_key()?["loaded_instances"].get(0));
                (WindowSource::LmStudio, found.map(|it| &it["config"]["context_length"]))
            }
            Self::LmStudioOldModels => {
                let models = page["data"].as_array()?;
                models.iter().find(|it| it["state"].is_string())?;
                let found = models.iter().find(by_id);
                (WindowSource::LmStudio, found.map(|it| &it["loaded_context_length"]))
            }
            Self::ModelList => {
                let found = page["data"].as_array()?.iter().find(by_id)?;
                match found.pointer("/meta/n_ctx") {
                    Some(window) => (WindowSource::LlamaCpp, Some(window)),
                    None => (WindowSource::Vllm, Some(found.get("max_model_len")?)),
                }
            }
        };
        Some(match window.and_then(Value::as_u64).filter(|&tokens| tokens > 0) {
            Some(tokens) => PageAnswer::Serves(ServedWindow { tokens, source }),
            None => PageAnswer::NotLoaded,
        })
    }
}

/// Ollama settles on a window only as it loads a model. A request with no prompt does just that,
/// which the real request would otherwise have waited for.
pub async fn load_in_ollama(
    server: &dyn Server,
    model: &str,
    limit: Duration,
) -> Result<(), Failure> {
    let body = json!({"model": model, "stream": false});
    server.page("api/generate").await?.post(&body, limit).await.map(drop)
}

fn is_same_ollama_model(one: &str, other: &str) -> bool {
    one.trim_end_matches(":latest").eq_ignore_ascii_case(other.trim_end_matches(":latest"))
}
