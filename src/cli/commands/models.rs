//! `dsh models`

use std::path::Path;
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use serde::Serialize;

use super::plugin::npm::Registry;
use super::{Command, Invocation};
use crate::core::llm::{Adapter, DefaultModel, DiscoveredModel, Llm, Loading, RouteSetup};
use crate::log::{ModelChoice, WindowSource};
use crate::plugins::llm::catalog;
use crate::seams::cost::Price;
use crate::seams::launch::{Exit, Notices};
use crate::support::table::table;

/// List the models that you can use now, or those of one provider
#[derive(clap::Args)]
pub struct Models {
    /// Any provider, with or without a key
    provider: Option<String>,
    /// Ask the provider's server; without a provider, the default one's
    #[arg(long)]
    fetch: bool,
    /// List the providers instead
    #[arg(long, conflicts_with_all = ["provider", "fetch"])]
    providers: bool,
    /// Refresh the catalogue from its public source, an npm package
    #[arg(long, conflicts_with_all = ["provider", "fetch", "providers"])]
    update: bool,
    /// With --update: a version of that package, or a folder that holds it
    #[arg(long, requires = "update", value_name = "VERSION|FOLDER")]
    from: Option<String>,
}

#[derive(Serialize)]
struct ListedModel {
    provider: String,
    #[serde(flatten)]
    facts: DiscoveredModel,
    #[serde(rename = "windowSource", skip_serializing_if = "WindowSource::is_stated")]
    window_source: WindowSource,
    default: bool,
}

#[derive(Serialize)]
struct ListedProvider {
    id: String,
    #[serde(flatten)]
    setup: RouteSetup,
}

#[async_trait]
impl Command for Models {
    const WORD: &str = "models";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        if self.update {
            return update(with, self.from.as_deref().unwrap_or("latest")).await;
        }
        let llm = with.need::<Llm>()?;
        if self.providers {
            return providers(with, &llm).await;
        }
        let default = with.need::<dyn DefaultModel>()?.choice();
        let routes = match self.provider.or(self.fetch.then(|| default.provider.clone())) {
            Some(id) => [(id.clone(), llm.adapter(&with.ctx, &id)?)].into(),
            None => llm.ready(&with.ctx).await,
        };
        let mut models = Vec::new();
        for (provider, route) in routes {
            if let Some(terms) = route.terms() {
                with.need::<Notices>()?.post(format!("{provider}: {terms}"));
            }
            let found = if self.fetch { fetched(&provider, &route).await? } else { listed(&route) };
            models.extend(found.into_iter().map(|(facts, window_source)| ListedModel {
                window_source,
                default: (&provider, &facts.id) == (&default.provider, &default.model),
                provider: provider.clone(),
                facts,
            }));
        }
        if with.launch.flags.json {
            return print_json(with, &models).await;
        }
        let heading = ["MODEL", "WINDOW", "$/M IN", "CACHED", "OUT", ""];
        with.print(table(heading, models.iter().map(row))).await?;
        if models.iter().any(|model| model.window_source == WindowSource::Guessed) {
            with.need::<Notices>()?.post("a window with ? is a guess; set its `contextWindow`");
        }
        with.need::<Notices>()?.post(match (models.is_empty(), self.fetch) {
            (true, false) => "no model is listed; --fetch asks the server, and any id can be sent",
            (true, true) => "the server lists no model",
            (false, _) => "choose with --model; `dsh models --providers` lists every provider",
        });
        Ok(Exit::Success)
    }
}

async fn update(with: &Invocation, from: &str) -> anyhow::Result<Exit> {
    let download = tempfile::tempdir().context("cannot make a temporary folder")?;
    let package = if from.contains('/') {
        Path::new(from)
    } else {
        let registry = Registry::new(&with.launch.env, None)?;
        registry.install(catalog::SOURCE, from, download.path()).await?;
        download.path()
    };
    let updated = catalog::update(package, &with.launch.home)?;
    if with.launch.flags.json {
        return print_json(with, &updated).await;
    }
    let catalog::Updated { providers, models, date } = updated;
    with.print(format!("Saved {models} models of {providers} providers, as of {date}.\n")).await?;
    Ok(Exit::Success)
}

fn listed(route: &Arc<dyn Adapter>) -> Vec<(DiscoveredModel, WindowSource)> {
    let found = route.models().into_iter().map(|model| {
        let source = model.window_source;
        let cost = route.price(&model.id);
        (DiscoveredModel { cost, context_window: Some(model.context_window), id: model.id }, source)
    });
    found.collect()
}

/// The server's word on a window counts first, and ours on a price, since that is what is logged.
async fn fetched(
    provider: &str,
    route: &Arc<dyn Adapter>,
) -> anyhow::Result<Vec<(DiscoveredModel, WindowSource)>> {
    let mut found = Vec::new();
    for mut model in route.fetch_models().await? {
        route.ask_window(&model.id, Loading::Forbidden).await;
        let mut source = route.window_source(&model.id);
        if model.context_window.is_some() && !source.is_served() {
            source = WindowSource::Stated;
        } else {
            let provider = provider.to_owned();
            let choice = ModelChoice { provider, model: model.id.clone(), reasoning_effort: None };
            model.context_window = route.resolve(&choice).ok().map(|it| it.context_window);
        }
        model.cost = route.price(&model.id).or(model.cost.take());
        found.push((model, source));
    }
    Ok(found)
}

fn row(ListedModel { provider, facts, window_source, default }: &ListedModel) -> [String; 6] {
    let or_dash = |figure: Option<String>| figure.unwrap_or_else(|| "-".to_owned());
    let rate = |of: fn(&Price) -> f64| or_dash(facts.cost.as_ref().map(|it| of(it).to_string()));
    [
        format!("{provider}/{}", facts.id),
        or_dash(facts.context_window.map(|tokens| format!("{tokens}{}", window_source.mark()))),
        rate(|price| price.input.0),
        rate(|price| price.cache_read.unwrap_or(price.input).0),
        rate(|price| price.output.0),
        if *default { "default" } else { "" }.to_owned(),
    ]
}

async fn providers(with: &Invocation, llm: &Llm) -> anyhow::Result<Exit> {
    let mut providers = Vec::new();
    for (id, route) in llm.adapters.all(&with.ctx).into_iter().chain(llm.on_standby(&with.ctx)) {
        providers.push(ListedProvider { id, setup: route.setup().await });
    }
    if with.launch.flags.json {
        return print_json(with, &providers).await;
    }
    let row = |ListedProvider { id, setup }| {
        [id, setup.key.to_string(), setup.base_url.unwrap_or_else(|| "your own".to_owned())]
    };
    with.print(table(["PROVIDER", "KEY", "ADDRESS"], providers.into_iter().map(row))).await?;
    Ok(Exit::Success)
}

async fn print_json(with: &Invocation, list: &(impl Serialize + Sync)) -> anyhow::Result<Exit> {
    with.print(serde_json::to_string(list)? + "\n").await?;
    Ok(Exit::Success)
}
