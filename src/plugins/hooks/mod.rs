//! Runs the hooks that were written for Claude Code and Codex.

mod definitions;
mod dialect;
mod discovery;
mod file;
mod handlers;
mod hook;
mod listeners;
mod matcher;
mod moment;
mod output;
mod overview;
mod payload;
mod scripts;
mod transcript;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::definitions::Definitions;
use self::dialect::Dialect;
use self::discovery::{Discovery, Found};
use self::file::HooksFile;
use self::hook::{HookOrigin, PluginOrigin};
use crate::core::trust::Trust;
use crate::kernel::{Context, Definition, Live, Next, Plugin, Registry, Service};
use crate::seams::guards::{ListGuards, unreadable};
use crate::seams::launch::{Launch, Notices};
use crate::support::file::{parse_json, read_plain};
use crate::support::path::ConfigPath;
use crate::support::task;
use crate::support::words::counted;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<Sources>(),
    Definition::of::<ClaudeBridge>(),
    Definition::of::<CodexBridge>(),
    Definition::of::<overview::HooksCommand>(),
];

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// Whether to look for hooks where Claude Code and Codex keep them.
    discover: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { discover: true }
    }
}

struct Sources {
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    trust: Arc<Trust>,
    config: Live<Config>,
    of_rows: Registry<Arc<Found>>,
    discovery: Discovery,
    definitions: Definitions,
}

impl Service for Sources {
    const NAME: &str = "hooks";
}

impl Plugin for Sources {
    const NAME: &str = "hooks";
    const ABOUT: &str = "Finds and runs Claude Code's and Codex's hooks";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>, Arc<Trust>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (launch, notices, trust) = services;
        let this = Arc::new(Self {
            discovery: Discovery::new(launch.clone(), trust.clone()),
            definitions: Definitions::new(trust.clone()),
            launch,
            notices,
            trust,
            config: ctx.live(config),
            of_rows: Registry::default(),
        });
        listeners::mount(ctx, this.clone());
        ctx.intercept(this.clone(), Self::list);
        Ok(ctx.provide(this)?)
    }
}

impl Sources {
    fn discovers(&self) -> bool {
        self.config.get().discover && !self.trust.is_closed()
    }

    async fn find(self: &Arc<Self>, workspace: &Path) -> Found {
        if !self.discovers() {
            return Found::default();
        }
        let this = self.clone();
        let workspace = workspace.to_owned();
        let found = task::spawn_blocking(move || this.discovery.find(&workspace)).await;
        found.unwrap_or_else(|error| Found { faults: vec![error.to_string()], ..Found::default() })
    }

    fn report(&self, found: &Found) {
        for problem in found.broken_guards().chain(found.unapplied()) {
            self.notices.post(problem);
        }
    }

    async fn list(self: Arc<Self>, mut list: ListGuards, next: Next<ListGuards>) -> ListGuards {
        let found = self.find(&list.workspace).await;
        for file in found.files.iter().filter(|file| !file.hooks.is_empty()) {
            let moments: IndexSet<_> =
                file.hooks.iter().map(|it| it.hook_event.to_string()).collect();
            list.applied.push(format!(
                "{}: {} at {}",
                self.launch.abbreviate(&file.origin.path),
                counted(file.hooks.len(), ["hook", "hooks"]),
                Vec::from_iter(moments).join(", ")
            ));
        }
        for path in &found.held_back {
            let name = self.launch.abbreviate(path);
            list.unapplied.push(format!("{name}: what it says of hooks waits for your trust"));
        }
        list.unapplied.extend(found.unapplied());
        if self.discovers() {
            let launch = self.launch.clone();
            let workspace = list.workspace.clone();
            let defined = task::spawn_blocking(move || definitions::survey(&launch, &workspace));
            // A slip in one of these stops a run only once its definition is used.
            for file in defined.await.unwrap_or_default() {
                list.unapplied.extend(file.problems(true).chain(file.problems(false)));
            }
        }
        list.broken.extend(found.broken_guards());
        next.run(list).await
    }
}

/// Upstream's row for one file.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Bridge<const CODEX: bool> {
    /// The file, from the workspace. Without it the row adds nothing to what is found.
    config_path: Option<ConfigPath>,
    /// What ${CLAUDE_PLUGIN_ROOT} stands for.
    plugin_root: Option<ConfigPath>,
    /// What ${CLAUDE_PROJECT_DIR} stands for.
    project_dir: Option<ConfigPath>,
    /// The model that hooks are told of.
    model: Option<String>,
    /// For a hook with no timeout of its own (600000).
    default_timeout_ms: Option<u64>,
}

type ClaudeBridge = Bridge<false>;
type CodexBridge = Bridge<true>;

impl<const CODEX: bool> Plugin for Bridge<CODEX> {
    const NAME: &str = if CODEX { "hooks-codex" } else { "hooks-claude-code" };
    const ABOUT: &str = "The hooks of one file";
    type Inject = Arc<Sources>;
    type Config = Self;

    async fn apply(ctx: &Context, sources: Arc<Sources>, row: Self) -> anyhow::Result<()> {
        let place = |path: Option<ConfigPath>| -> Option<PathBuf> {
            Some(sources.launch.cwd.join(&*path?))
        };
        let Some(path) = place(row.config_path) else { return Ok(()) };
        let origin = HookOrigin {
            plugin: place(row.plugin_root).map(|root| PluginOrigin { root, ..Default::default() }),
            project_dir: place(row.project_dir),
            model: row.model,
            timeout_ms: row.default_timeout_ms,
            ..HookOrigin::new(if CODEX { Dialect::Codex } else { Dialect::Claude }, &path)
        };
        let text = read_plain(&path)
            .transpose()
            .with_context(|| format!("there is no file {}", path.display()))?;
        let mut found = Found::default();
        match text.and_then(|text| parse_json(&path, &text)).map(Value::Object) {
            Ok(top) if top["disableAllHooks"] == true => {}
            Ok(top) => found.files.push(HooksFile::parse(&top, origin)),
            Err(fault) => found.faults.push(unreadable(&fault)),
        }
        sources.report(&found);
        Ok(sources.of_rows.add(ctx, &ctx.row_id(), Arc::new(found))?)
    }
}
