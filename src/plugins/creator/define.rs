//! `cordis_define`, which checks and keeps a version without running it, and `cordis_inspect_self`.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::draft_store::{DraftStore, Package, Versions};
use super::failed;
use crate::core::agent::Agent;
use crate::seams::loader::{DraftPreset, UnsavedPlugin};
use crate::seams::scripts::Script;
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool};
use crate::support::task;

/// Upstream's form is a function body that returns the plugin. It keeps its line numbers.
const AROUND_A_BODY: [&str; 2] = [
    "import { defineTool } from '@deepseek-ai/dsh-tools'; \
     const harness = { defineTool, registerTool: (ctx, tool) => ctx.tools.register(tool) }; \
     export default await (async () => { ",
    "\n})()\n",
];

pub struct Define(pub Arc<DraftStore>);

#[derive(Deserialize, JsonSchema)]
pub struct Definition {
    plugin: Target,
    /// For people. A mode shows it in the selector.
    name: String,
    /// One line.
    purpose: String,
    code: Code,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Target {
    kind: Kind,
    /// For `new`: 3 to 6 letters.
    id_prefix: Option<String>,
    /// For `existing`.
    plugin_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    New,
    Existing,
}

#[derive(Deserialize, JsonSchema)]
struct Code {
    /// A plugin: one TypeScript module.
    host: Option<String>,
    /// A mode: a YAML list of rows. The row `name: ./plugin.ts` loads `host`.
    preset: Option<String>,
    /// The id of a mode whose rows `preset` adds to.
    extends: Option<String>,
    #[schemars(skip)]
    client: Option<String>,
}

#[async_trait]
impl Tool for Define {
    const NAME: &str = "cordis_define";
    const DESCRIPTION: &str = "Check a plugin or a mode, and keep it as a new package (a version). \
        Nothing runs until cordis_run.";
    const ACCESS: Access = Access::Session;
    type Args = Definition;

    fn title(args: &Definition) -> String {
        args.name.clone()
    }

    async fn run(&self, definition: Definition, call: &Execution) -> Outcome {
        let defining = call.step.unless_cancelled(self.define(definition, call.agent()));
        let package = defining.await?.map_err(failed)?;
        let (plugin, id) = (&package.draft.id, &package.id);
        let text = format!("Defined, not running. pluginId: {plugin}, packageId: {id}");
        let output = Output::new(text, format!("{plugin} {id}"));
        self.0.bench(call.agent()).add(package);
        Ok(output)
    }
}

impl Define {
    async fn define(&self, definition: Definition, agent: &Agent) -> anyhow::Result<Package> {
        let Definition { plugin: target, name, purpose, code } = definition;
        let given = |text: Option<String>| text.filter(|it| !it.trim().is_empty());
        ensure!(
            given(code.client).is_none(),
            "there is no browser here; put it all in `code.host`"
        );
        let (plugin, extends) = (given(code.host).map(as_module), given(code.extends));
        let rows = given(code.preset).or_else(|| extends.is_some().then(String::new));
        ensure!(plugin.is_some() || rows.is_some(), "give `code.host`, `code.preset` or both");
        let preset = rows.map(|mut rows| {
            if plugin.is_some() && !rows.contains(DraftPreset::PLUGIN) {
                rows = format!(
                    "{}\n- {{ id: plugin, name: {} }}\n",
                    rows.trim_end(),
                    DraftPreset::PLUGIN
                );
            }
            DraftPreset { name: name.clone(), description: purpose.clone(), extends, rows }
        });
        let permissions = match plugin.clone() {
            Some(source) => self.0.scripts.check(&Script::Source(source), None).await?.permissions,
            None => Default::default(),
        };
        let (id, earlier) = self.identify(target, agent)?;
        let (draft, loader) = (UnsavedPlugin { id, plugin, preset }, self.0.loader.clone());
        let (row, draft) = task::spawn_blocking(move || (loader.row_of(&draft), draft)).await?;
        Ok(Package {
            id: format!("pkg-{}", earlier + 1),
            name,
            purpose,
            draft,
            permissions,
            row: row?,
        })
    }

    /// The plugin's id, and how many packages it has.
    fn identify(&self, target: Target, agent: &Agent) -> anyhow::Result<(String, usize)> {
        match target.kind {
            Kind::New => {
                let prefix = target.id_prefix.unwrap_or_default().trim().to_ascii_lowercase();
                let fits = !prefix.is_empty() && prefix.chars().all(|c| c.is_ascii_lowercase());
                ensure!(fits, "a new plugin needs an `idPrefix` of 3 to 6 letters");
                Ok((self.0.new_id(&prefix), 0))
            }
            Kind::Existing => {
                let id = target.plugin_id.context("an existing plugin needs its `pluginId`")?;
                let earlier = self.0.bench(agent).versions(&id)?.packages.len();
                Ok((id, earlier))
            }
        }
    }
}

fn as_module(code: String) -> String {
    let exports = |statement: &str| statement.trim_start().starts_with("export ");
    if code.split(['\n', ';']).any(exports) { code } else { AROUND_A_BODY.join(&code) }
}

pub struct DraftReview(pub Arc<DraftStore>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Which {
    plugin_id: Option<String>,
    /// With `pluginId`: show this package's code.
    package_id: Option<String>,
}

#[async_trait]
impl Tool for DraftReview {
    const NAME: &str = "cordis_inspect_self";
    const DESCRIPTION: &str = "List what you have defined in this session, and what of it runs.";
    const ACCESS: Access = Access::Read;
    type Args = Which;

    fn title(args: &Which) -> String {
        args.plugin_id.clone().unwrap_or_default()
    }

    async fn run(&self, which: Which, call: &Execution) -> Outcome {
        let bench = self.0.bench(call.agent());
        let text = match (which.plugin_id, which.package_id) {
            (Some(id), Some(package)) => bench.package(&id, &package).map_err(failed)?.listing(),
            (Some(id), None) => describe((&id, &bench.versions(&id).map_err(failed)?)),
            (None, _) => bench.all().iter().map(describe).collect(),
        };
        Ok(Output::new(if text.is_empty() { "Nothing is defined." } else { &text }, ""))
    }
}

fn describe((plugin, Versions { packages, running }): (&String, &Versions)) -> String {
    let line = |package: &Arc<Package>| {
        let is_running = running.as_ref().is_some_and(|it| Arc::ptr_eq(it, package));
        let Package { id, name, purpose, .. } = &**package;
        format!("{plugin} {id}{}: {name}: {purpose}\n", if is_running { " (running)" } else { "" })
    };
    packages.iter().map(line).collect()
}

impl Package {
    /// All of its code.
    pub fn listing(&self) -> String {
        let preset = self.draft.preset.as_ref().map(|DraftPreset { extends, rows, .. }| {
            let base = extends.as_ref().map(|base| format!("# extends: {base}\n"));
            format!("{}{}\n", base.unwrap_or_default(), rows.trim())
        });
        Vec::from_iter(preset.into_iter().chain(self.draft.plugin.clone())).join("\n")
    }
}
