//! A model's window on a route: what the server says, what the settings say, or a guess.

use std::collections::HashMap;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::adapter::RouteAdapter;
use super::config::ModelConfig;
use crate::core::llm::Loading;
use crate::log::{Failure, WindowSource};
use crate::plugins::llm::protocol::RouteAccess;
use crate::plugins::llm::served_window::{Page, PageAnswer, ServedWindow, Server, load_in_ollama};
use crate::plugins::llm::transport::Endpoint;

/// What the server has told of each model.
#[derive(Default)]
pub struct ServedWindows(Mutex<HashMap<String, Told>>);

#[derive(Clone, Copy, Default)]
struct Told {
    page: Option<Page>,
    window: Option<ServedWindow>,
    /// It does not tell, and is not asked again.
    is_mute: bool,
}

impl RouteAdapter {
    /// A user may set a smaller window than is served, but a larger one would lose text.
    pub(super) fn window(&self, id: &str, model: &ModelConfig) -> (u64, WindowSource) {
        let set = self.config.context_window(model);
        let named = model.context_window.or(self.config.default_context_window);
        let is_set = named.is_some() && !model.is_window_guessed;
        match self.served.0.lock().get(id).and_then(|told| told.window) {
            Some(served) if !is_set || served.tokens <= set => (served.tokens, served.source),
            _ if is_set => (set, WindowSource::Stated),
            _ => (set, WindowSource::Guessed),
        }
    }

    /// A server that tells is asked each time, since it may have been restarted with another window.
    pub(super) async fn refresh_window(&self, model: &str, loading: Loading) {
        let before = self.served.0.lock().get(model).copied().unwrap_or_default();
        if before.is_mute {
            return;
        }
        let told = self.ask_server(model, loading, before).await;
        self.served.0.lock().insert(model.to_owned(), told);
        if let Some(ServedWindow { tokens, source }) = told.window
            && let Some(advice) = source.how_to_raise()
            && tokens < WindowSource::CRAMPED_TOKENS
        {
            self.protocols.tell(format!(
                "{}/{model} is served with a window of {tokens} tokens, which is too small for \
                most tasks; {advice}",
                self.id
            ));
        }
    }

    async fn ask_server(&self, model: &str, loading: Loading, before: Told) -> Told {
        let pages = match before.page {
            Some(page) => vec![page],
            None => self.pages_to_try().await.to_vec(),
        };
        for page in pages {
            let mut answer = page.ask(self, model).await;
            let must_load = matches!(answer, PageAnswer::NotLoaded)
                && page == Page::OllamaRunning
                && loading == Loading::Allowed;
            let limit = self.config.limits().first_token;
            let is_loaded = must_load && load_in_ollama(self, model, limit).await.is_ok();
            if is_loaded {
                answer = page.ask(self, model).await;
            }
            let page = Some(page);
            return match answer {
                PageAnswer::Serves(window) => Told { page, window: Some(window), is_mute: false },
                // A model in Ollama's cloud is never listed, and an old Ollama lists no windows.
                PageAnswer::NotLoaded => Told { page, is_mute: is_loaded, ..before },
                PageAnswer::Silence => before,
                PageAnswer::NoSuchPage => continue,
            };
        }
        // Where the page has gone, another kind of server may have taken the port.
        Told { is_mute: before.page.is_none(), ..Told::default() }
    }

    async fn pages_to_try(&self) -> &'static [Page] {
        let Ok((protocol, base)) = self.site() else { return &[] };
        let key = self.describe_key().await;
        let has_key = key.needed || key.source.is_some() || !self.config.headers.is_empty();
        // A cloud's protocol signs in by itself, and no local server speaks one.
        if protocol.ambient().is_some() {
            return &[];
        }
        Page::candidates(&self.id, base.join("").port(), has_key)
    }
}

#[async_trait]
impl Server for RouteAdapter {
    async fn page(&self, path: &str) -> Result<Endpoint, Failure> {
        let (_, base) = self.site()?;
        let root = base.without("/v1");
        let key = self.key().await?.map(|(key, _)| key);
        let access = RouteAccess { http: &self.protocols.http, base: &root, key: key.as_ref() };
        access.at(path).bearer(access.key)?.headers(&self.config.headers)
    }
}
