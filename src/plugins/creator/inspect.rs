//! `cordis_inspect_list` and `cordis_inspect_query`: the running process, as the agent sees it.
//! No row's config is shown, since it may hold a key.

use std::sync::Arc;

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::draft_store::DraftStore;
use super::failed;
use crate::kernel::{Context, NoConfig, Registered, RowStatus};
use crate::seams::presets::Presets;
use crate::seams::scripts::TYPINGS;
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool, Tools};
use crate::support::words::counted;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Provider {
    Typings,
    Rows,
    Fibers,
    Services,
    Events,
    Tools,
    Presets,
}

const PROVIDERS: &str = "\
typings: get. The declarations of all that a plugin can import, inject and listen to.
rows: list, get. The built-in plugins that a row can name; get gives one's config schema.
fibers: list. The rows that are mounted for you, with their states and problems.
services: list. The services that exist, and the row behind each.
events: list. The events that are being listened to, and by which rows.
tools: list, get. Your tools; get gives one's schema.
presets: list, get. The modes; get gives one's rows as YAML.
Pass `input: {name}` to get.";

pub struct InspectList;

#[async_trait]
impl Tool for InspectList {
    const NAME: &str = "cordis_inspect_list";
    const DESCRIPTION: &str = "List what cordis_inspect_query can show.";
    const ACCESS: Access = Access::Read;
    type Args = NoConfig;

    fn title(_: &NoConfig) -> String {
        String::new()
    }

    async fn run(&self, _: NoConfig, _: &Execution) -> Outcome {
        Ok(Output::new(PROVIDERS, ""))
    }
}

pub struct Query(pub Arc<DraftStore>);

#[derive(Deserialize, JsonSchema)]
pub struct Asked {
    provider: Provider,
    method: Method,
    input: Option<Input>,
    /// Upstream has a `client` too.
    #[schemars(skip)]
    platform: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Method {
    List,
    Get,
}

#[derive(Deserialize, JsonSchema)]
struct Input {
    name: Option<String>,
}

impl Asked {
    /// What to get, or `None` to list.
    fn name(&self) -> Option<&str> {
        self.input.as_ref()?.name.as_deref().filter(|_| matches!(self.method, Method::Get))
    }
}

#[async_trait]
impl Tool for Query {
    const NAME: &str = "cordis_inspect_query";
    const DESCRIPTION: &str = "Look at the running process, or at the plugin API (`typings`).";
    const ACCESS: Access = Access::Read;
    type Args = Asked;

    fn title(args: &Asked) -> String {
        let provider = format!("{:?}", args.provider).to_lowercase();
        format!("{provider} {}", args.name().unwrap_or_default()).trim_end().to_owned()
    }

    async fn run(&self, asked: Asked, call: &Execution) -> Outcome {
        let text = self.answer(&asked, call.agent().ctx()).map_err(failed)?;
        let summary = counted(text.lines().count(), ["line", "lines"]);
        Ok(Output::new(text, summary))
    }
}

impl Query {
    fn answer(&self, asked: &Asked, ctx: &Context) -> anyhow::Result<String> {
        if asked.platform.as_deref() == Some("client") {
            bail!("there is no browser here; everything is on the `host`");
        }
        let loader = &self.0.loader;
        let tools = || ctx.get::<dyn Tools>().map(|it| it.all(ctx)).unwrap_or_default();
        let unknown =
            |name: &str| format!("there is no `{name}`; the method `list` gives the names");
        Ok(match (asked.provider, asked.name()) {
            (Provider::Typings, _) => TYPINGS.to_owned(),
            (Provider::Rows, None) => {
                lines(loader.built_in(), |it| format!("{}: {}", it.name, it.about))
            }
            (Provider::Rows, Some(name)) => {
                let plugin = loader.built_in().into_iter().find(|it| it.name == name);
                (plugin.with_context(|| unknown(name))?.schema)().to_value().to_string()
            }
            (Provider::Fibers, _) => {
                lines(ctx.rows(), fiber) + &lines(loader.disabled(), |id| format!("{id}: disabled"))
            }
            (Provider::Services, _) => by_name(ctx.services()),
            (Provider::Events, _) => by_name(ctx.listeners_in_scope()),
            (Provider::Tools, None) => {
                lines(tools(), |it| format!("{}: {}", it.name, it.description))
            }
            (Provider::Tools, Some(name)) => {
                json!(tools().iter().find(|it| it.name == name).with_context(|| unknown(name))?)
                    .to_string()
            }
            (Provider::Presets, None) => {
                let presets = ctx.get::<dyn Presets>().map(|it| it.list()).unwrap_or_default();
                lines(presets, |it| format!("{}: {}", it.id, it.description))
            }
            (Provider::Presets, Some(name)) => {
                loader.rows_of(name).with_context(|| unknown(name))?
            }
        })
    }
}

fn fiber(RowStatus { id, plugin, state, problem }: RowStatus) -> String {
    let name = if plugin.name == id { String::new() } else { format!(" ({})", plugin.name) };
    let (state, problem) = (state.to_string(), problem.map(|it| format!(": {it}")));
    format!("{id}{name}: {state}{}", problem.unwrap_or_default())
}

fn by_name(registered: Vec<Registered>) -> String {
    let mut rows = IndexMap::<_, Vec<_>>::new();
    for it in registered {
        rows.entry(it.name).or_default().push(it.row);
    }
    lines(rows, |(name, rows)| format!("{name}: {}", rows.join(", ")))
}

fn lines<T>(items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) -> String {
    items.into_iter().map(|item| line(item) + "\n").collect()
}
