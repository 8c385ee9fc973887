//! Sets up a provider: its address, its key and its models. The first run starts here.

use std::sync::Arc;

use ratatui::text::Line;
use serde_json::{Value, json};

use super::default_model::{Chosen, adopt};
use super::sign_in;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::quantity;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::core::llm::{
    DEEPSEEK, DefaultModel, DiscoveredModel, Discovery, KnownProvider, Llm, RouteSetup,
};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{Failure, FailureCode, ModelChoice};
use crate::seams::credentials::{Credentials, Secret, key_name_for};
use crate::seams::launch::Launch;
use crate::seams::settings::{SettingChange, Settings};

/// A longer list, such as a router's, is not copied into the settings.
const MOST_SAVED: usize = 30;
const HAS_KEY: &str = "has a key";
const URL_FIELD: usize = 0;
const KEY_FIELD: usize = 2;

pub struct Providers {
    llm: Arc<Llm>,
    discovery: Arc<dyn Discovery>,
    credentials: Arc<dyn Credentials>,
    settings: Arc<dyn Settings>,
    default: Arc<dyn DefaultModel>,
    launch: Arc<Launch>,
}

enum Pick {
    DeepSeek,
    SignIn(String),
    /// With no id, it is a new one.
    Route(KnownProvider),
}

impl Plugin for Providers {
    const NAME: &str = "tui-providers";
    const ABOUT: &str = "Sets up a provider, on the first run too";
    type Inject = (
        Arc<Ui>,
        (Arc<Llm>, Arc<dyn Discovery>, Arc<dyn DefaultModel>),
        (Arc<dyn Credentials>, Arc<dyn Settings>, Arc<Launch>),
    );
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (ui, (llm, discovery, default), (credentials, settings, launch)) = services;
        let this = Arc::new(Self { llm, discovery, credentials, settings, default, launch });
        ctx.on_serial(this.clone(), Self::first_run);
        let set_up = |this: Arc<Self>, screen, _| async move { this.set_up(&screen, "").await };
        ui.add(
            ctx,
            [Command::flow("choose.provider", "Set up a provider", this, set_up)
                .slash("provider", "")],
        )
    }
}

impl Providers {
    /// Answers if there is still no model to send a prompt to.
    async fn first_run(self: Arc<Self>, started: Arc<UiStarted>) -> Option<()> {
        let screen = &started.screen;
        if !self.launch.flags.opening.asks_at_start() {
            return None;
        }
        let reason = self.lack(screen).await?;
        if let Err(error) = self.set_up(screen, &reason).await {
            screen.tell(Tone::Error, format!("{error:#}"));
        }
        self.lack(screen).await?;
        screen.tell(Tone::Warning, "No model is set up yet. /provider sets one up.");
        Some(())
    }

    async fn lack(&self, screen: &Screen) -> Option<String> {
        let provider = self.default.choice_of(&screen.agent()).provider;
        let failure = match self.llm.adapter(screen.ctx(), &provider) {
            Ok(adapter) => adapter.check_credentials().await.err()?,
            Err(failure) => failure,
        };
        Some(match failure.code {
            FailureCode::MissingCredential if provider == DEEPSEEK => {
                "Welcome. dsh needs a model to talk to.".to_owned()
            }
            _ => failure.message,
        })
    }

    async fn set_up(&self, screen: &Screen, reason: &str) -> anyhow::Result<()> {
        let is_first_run = !reason.is_empty();
        let reason = reason.to_owned();
        let picker =
            Picker::new("Provider", self.offers(screen.ctx(), is_first_run).await).searchable();
        let picker = picker
            .intro(move |canvas| canvas.readable().paragraph(Line::default(), "ui.item", &reason));
        match screen.ask(picker).await.map(|picked| picked.value) {
            Some(Pick::DeepSeek) => self.deepseek(screen).await,
            Some(Pick::SignIn(provider)) => sign_in::sign_in(&self.llm, screen, &provider).await,
            Some(Pick::Route(route)) => self.route(screen, route).await,
            None => Ok(()),
        }
    }

    /// On the first run, the providers whose key is set come first.
    async fn offers(&self, ctx: &Context, is_first_run: bool) -> Vec<Item<Pick>> {
        let mut known = self.discovery.known();
        let mut routes = Vec::new();
        for (id, saved) in self.setting("llm-pi-ai")["providers"].as_object().into_iter().flatten()
        {
            let base = known.extract_if(.., |it| it.id == *id).next().unwrap_or_default();
            let field =
                |key: &str, otherwise: String| saved[key].as_str().map_or(otherwise, str::to_owned);
            let (api, base_url) = (field("api", base.api), field("baseURL", base.base_url));
            let route = KnownProvider {
                id: id.clone(),
                api,
                base_url,
                key_name: field("apiKeyEnv", base.key_name),
            };
            routes.push((route, "set up"));
        }
        let mut others = Vec::new();
        for route in known {
            match self.credentials.resolve(&route.key_name).await {
                Some(_) => routes.push((route, HAS_KEY)),
                None => others.push((route, "")),
            }
        }
        routes.extend(others);
        let mut with_keys = Vec::new();
        for (mut route, aside) in routes {
            let setup = match self.llm.adapter(ctx, &route.id) {
                Ok(adapter) => Some(adapter.setup().await),
                Err(_) => None,
            };
            match setup {
                Some(setup) if setup.key.signs_in => continue,
                Some(setup) => follow_environment(&mut route, setup),
                None => {}
            }
            with_keys.push((route, aside));
        }
        let first = [
            Item::new(Pick::DeepSeek, "DeepSeek").detail("needs only an API key"),
            Item::new(Pick::Route(KnownProvider::default()), "Any endpoint")
                .detail("a base URL and a key: a gateway, llama.cpp, vLLM, Ollama"),
        ];
        let item = |(route, aside): (KnownProvider, &str)| {
            Item::new(Pick::Route(route.clone()), &route.id).detail(&route.base_url).aside(aside)
        };
        let sign_ins = sign_in::offers(&self.llm, ctx).into_iter().map(|it| it.map(Pick::SignIn));
        let mut ready: Vec<_> =
            with_keys.extract_if(.., |(_, aside)| is_first_run && *aside == HAS_KEY).collect();
        // A token such as GitHub's is more often there for something else.
        ready.sort_by_key(|(route, _)| !route.key_name.ends_with("_API_KEY"));
        let rest = first.into_iter().chain(sign_ins).chain(with_keys.into_iter().map(item));
        ready.into_iter().map(item).chain(rest).collect()
    }

    fn setting(&self, id: &str) -> Value {
        self.settings
            .sections()
            .into_iter()
            .find(|it| it.id == id)
            .map(|it| it.value)
            .unwrap_or_default()
    }

    async fn deepseek(&self, screen: &Screen) -> anyhow::Result<()> {
        let name = self.setting("llm-deepseek")["apiKeyEnv"]
            .as_str()
            .unwrap_or("DEEPSEEK_API_KEY")
            .to_owned();
        let field = self.key_field(&name, "sk-...").await;
        let form = FormDialog::new("DeepSeek", [field]).intro(&self.where_keys_go());
        let Some([key]) = screen.ask(form).await else { return Ok(()) };
        self.store(screen, &name, &key).await?;
        let adapter = self.llm.adapter(screen.ctx(), DEEPSEEK)?;
        adapter.check_credentials().await?;
        let current = self.default.choice_of(&screen.agent());
        let first = adapter.models().into_iter().next().filter(|_| current.provider != DEEPSEEK);
        let choice = first.map_or(current, |it| ModelChoice {
            provider: DEEPSEEK.to_owned(),
            model: it.id,
            reasoning_effort: None,
        });
        adopt(screen, choice, Chosen::Picked, Vec::new()).await
    }

    async fn route(&self, screen: &Screen, mut route: KnownProvider) -> anyhow::Result<()> {
        let (mut key, mut error, mut failed) = (String::new(), String::new(), None);
        let mut at = if route.base_url.is_empty() { URL_FIELD } else { KEY_FIELD };
        let found = loop {
            let form = self.form(&route, &key).await.error(&error).starting_at(at);
            let Some(answers) = screen.ask(form).await else { return Ok(()) };
            [route.base_url, route.api, key] = answers.clone();
            // Not every endpoint lists its models, so the same answers twice are taken on trust.
            if failed.as_ref() == Some(&answers) {
                break Vec::new();
            }
            let secret = match key.as_str() {
                "" => self.credentials.resolve(&route.key_name).await,
                key => Some(Secret::new(key)),
            };
            let fetching = self.discovery.models(&route, secret);
            let fetched = screen.wait("Fetching the list of models", fetching).await;
            at = match &fetched {
                Some(Err(Failure {
                    code: FailureCode::Auth | FailureCode::InvalidCredential,
                    ..
                })) => KEY_FIELD,
                _ => URL_FIELD,
            };
            match fetched {
                Some(Ok(found)) => break found,
                Some(Err(failure))
                    if matches!(
                        failure.code,
                        FailureCode::InvalidConfig | FailureCode::InvalidCredential
                    ) =>
                {
                    error = failure.message;
                }
                Some(Err(failure)) => {
                    error = format!(
                        "{}\nMend it, or send the form as it is to go on without a list.",
                        failure.message
                    );
                    failed = Some(answers);
                }
                None => error.clear(),
            }
        };
        let item = |model: &DiscoveredModel| {
            Item::new(model.clone(), &model.id)
                .aside(&model.context_window.map(quantity).unwrap_or_default())
        };
        let title = if found.is_empty() { "Type the model's id" } else { "Model" };
        let picker = Picker::new(title, found.iter().map(item)).or_typed(move |id| {
            item(&DiscoveredModel { id: id.to_owned(), ..DiscoveredModel::default() })
                .aside("as typed")
        });
        match screen.ask(picker).await {
            Some(picked) => self.save(screen, route, &key, picked.value, found).await,
            None => Ok(()),
        }
    }

    async fn form(&self, route: &KnownProvider, key: &str) -> FormDialog<3> {
        let protocols = self.discovery.protocols();
        let api = protocols.iter().find(|it| **it == route.api).or(protocols.first()).cloned();
        let key_field = match key {
            "" => self.key_field(&route.key_name, "none, if the server needs none").await,
            key => Field::new("API key", key).secret(),
        };
        let fields = [
            Field::new("Base URL", &route.base_url).placeholder("such as http://localhost:8080/v1"),
            Field::new("Protocol", &api.unwrap_or_default()).one_of(protocols),
            key_field,
        ];
        let title = if route.id.is_empty() { "New endpoint" } else { &route.id };

        FormDialog::new(title, fields).intro(&self.where_keys_go())
    }

    async fn key_field(&self, name: &str, otherwise: &str) -> Field {
        let kept =
            self.credentials.resolve(name).await.map(|_| format!("leave it empty to keep {name}"));
        Field::new("API key", "").secret().placeholder(kept.as_deref().unwrap_or(otherwise))
    }

    fn where_keys_go(&self) -> String {
        let file = self.launch.abbreviate(&self.launch.home.join(".credentials.yaml"));
        format!("The key is saved in {file}, which only you can read.")
    }

    async fn store(&self, screen: &Screen, name: &str, key: &str) -> anyhow::Result<()> {
        if key.is_empty() {
            return Ok(());
        }
        if self.launch.env.in_process(name).is_some_and(|set| set != key) {
            screen.tell(
                Tone::Warning,
                format!("{name} is set in the environment and wins over the saved key; unset it"),
            );
        }
        screen.run_to_completion("Saving", self.credentials.store(name, Secret::new(key))).await
    }

    async fn save(
        &self,
        screen: &Screen,
        mut route: KnownProvider,
        key: &str,
        chosen: DiscoveredModel,
        mut found: Vec<DiscoveredModel>,
    ) -> anyhow::Result<()> {
        if route.id.is_empty() {
            route.id = name_for(&route.base_url);
        }
        if route.key_name.is_empty() && !key.is_empty() {
            route.key_name = key_name_for(&route.id);
        }
        self.store(screen, &route.key_name, key).await?;

        let mut models = self.setting("llm-pi-ai")["providers"][&route.id]["models"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let listed = models.len();
        let how = if found.contains(&chosen) { Chosen::Picked } else { Chosen::Typed };
        found.truncate(if found.len() > MOST_SAVED { 0 } else { MOST_SAVED });
        for new in [chosen.clone()].into_iter().chain(found) {
            if models.iter().all(|model| model["id"] != new.id) {
                models.push(json!(new));
            }
        }
        let set = |key, value: Value| {
            SettingChange::set(&["llm-pi-ai", "providers", &route.id, key], value)
        };
        let mut changes = vec![set("api", json!(route.api)), set("baseURL", json!(route.base_url))];
        changes
            .extend((!route.key_name.is_empty()).then(|| set("apiKeyEnv", json!(route.key_name))));
        changes.extend((models.len() > listed).then(|| set("models", models.into())));
        let choice =
            ModelChoice { provider: route.id.clone(), model: chosen.id, reasoning_effort: None };
        adopt(screen, choice, how, changes).await
    }
}

/// A variable such as OPENAI_BASE_URL may have moved the route from where the lists have it.
fn follow_environment(route: &mut KnownProvider, setup: RouteSetup) {
    let origin = |url: &str| Some(reqwest::Url::parse(url.trim()).ok()?.origin());
    let in_force = setup.base_url.unwrap_or_default();
    if origin(&in_force) != origin(&route.base_url) {
        route.base_url = in_force;
        route.api = setup.api;
        route.key_name = setup.key.name.unwrap_or_default();
    }
}

/// The whole host and port, so that it is never a well-known provider's name, whose key it would
/// then be sent.
fn name_for(base_url: &str) -> String {
    let url = reqwest::Url::parse(base_url).ok();
    let host = url.as_ref().and_then(|url| url.host_str()).unwrap_or_default();
    let host = if matches!(host, "localhost" | "127.0.0.1" | "[::1]") { "local" } else { host };
    let port = url.as_ref().and_then(reqwest::Url::port).map(|port| format!("-{port}"));
    let name = slug(&format!("{host}{}", port.unwrap_or_default()));
    if name.contains('-') && !name.starts_with(|c: char| c.is_ascii_digit()) {
        name
    } else {
        format!("at-{name}")
    }
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::name_for;

    #[test]
    fn a_new_route_is_named_after_its_whole_host() {
        let urls = [
            "http://localhost:8080/v1",
            "https://llm.example.com/v1",
            "http://groq/v1",
            "http://10.0.0.7:8000",
        ];
        assert_eq!(
            urls.map(name_for),
            ["local-8080", "llm-example-com", "at-groq", "at-10-0-0-7-8000"]
        );
    }
}
