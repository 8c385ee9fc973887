//! Each session's drafts. They are kept outside the mode, so that they outlast a switch to another.

use std::sync::Arc;

use anyhow::Context as _;
use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::core::agent::Agent;
use crate::kernel::{Context, NoConfig, Plugin, Registry, Row, Service, Tree};
use crate::seams::loader::{Loader, UnsavedPlugin};
use crate::seams::scripts::{Permissions, Script, Scripts};
use crate::support::task;

const BENCH: &str = "bench";

pub struct DraftStore {
    ctx: Context,
    pub loader: Arc<dyn Loader>,
    pub scripts: Arc<dyn Scripts>,
    /// One in the scope of each agent that has used it.
    benches: Registry<Arc<Bench>>,
    /// How many plugins have been started, in all sessions. Their ids may become those of modes.
    started: Mutex<usize>,
}

/// One version of a plugin or a preset. It never changes.
pub struct Package {
    pub id: String,
    pub name: String,
    pub purpose: String,
    /// Its id is the plugin's.
    pub draft: UnsavedPlugin,
    pub permissions: Permissions,
    pub row: Row,
}

#[derive(Clone, Default)]
pub struct Versions {
    pub packages: Vec<Arc<Package>>,
    pub running: Option<Arc<Package>>,
}

pub struct Bench {
    scripts: Arc<dyn Scripts>,
    plugins: Mutex<IndexMap<String, Versions>>,
    /// In the agent's scope, for plugins.
    own: Tree,
    /// At the top, where modes are offered.
    modes: Tree,
    /// Scripts that have been granted something until the session closes.
    granted: Mutex<Vec<Script>>,
}

impl Service for DraftStore {
    const NAME: &str = "cordisWorkshop";
}

impl Plugin for DraftStore {
    const NAME: &str = "cordis-workshop";
    const ABOUT: &str = "Keeps the plugins and presets that Creator mode has not saved yet";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    type Inject = (Arc<dyn Loader>, Arc<dyn Scripts>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (loader, scripts): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let (benches, started) = Default::default();
        Ok(ctx.provide(Arc::new(Self { ctx: ctx.clone(), loader, scripts, benches, started }))?)
    }
}

impl DraftStore {
    pub fn bench(&self, agent: &Agent) -> Arc<Bench> {
        self.benches.get(agent.ctx(), BENCH).unwrap_or_else(|| {
            let bench = Arc::new(Bench {
                scripts: self.scripts.clone(),
                plugins: Mutex::default(),
                own: Tree::new(agent.ctx()),
                modes: Tree::new(&self.ctx),
                granted: Mutex::default(),
            });
            // Calls that only read may race to this; whichever bench loses is still empty.
            let _ = self.benches.add(agent.ctx(), BENCH, bench.clone());
            agent.ctx().defer(bench.clone().clear());
            bench
        })
    }

    pub fn new_id(&self, prefix: &str) -> String {
        let mut started = self.started.lock();
        *started += 1;
        format!("{prefix}-{started}")
    }

    /// A scope that no agent has. Close it afterwards.
    pub fn scratch(&self) -> Context {
        self.ctx.child()
    }
}

impl Package {
    pub fn script(&self) -> Option<Script> {
        self.draft.plugin.clone().map(Script::Source)
    }
}

impl Bench {
    pub fn all(&self) -> IndexMap<String, Versions> {
        self.plugins.lock().clone()
    }

    pub fn versions(&self, plugin: &str) -> anyhow::Result<Versions> {
        let plugins = self.plugins.lock();
        plugins.get(plugin).cloned().with_context(|| {
            let known = Vec::from_iter(plugins.keys().map(String::as_str)).join(", ");
            format!("this session has no plugin `{plugin}`; it has: [{known}]")
        })
    }

    pub fn package(&self, plugin: &str, package: &str) -> anyhow::Result<Arc<Package>> {
        let Versions { packages, .. } = self.versions(plugin)?;
        packages.iter().find(|it| it.id == package).cloned().with_context(|| {
            let known = Vec::from_iter(packages.iter().map(|it| it.id.as_str())).join(", ");
            format!("`{plugin}` has no package `{package}`; it has: {known}")
        })
    }

    pub fn add(&self, package: Package) {
        let mut plugins = self.plugins.lock();
        plugins.entry(package.draft.id.clone()).or_default().packages.push(Arc::new(package));
    }

    /// Runs `package` as that plugin, or nothing. The user has agreed to its permissions.
    pub async fn set(&self, plugin: &str, package: Option<Arc<Package>>) -> anyhow::Result<()> {
        if let Some(package) = package.as_ref().filter(|it| !it.permissions.is_empty())
            && let Some(script) = package.script()
        {
            self.grant(script.clone(), package.permissions.clone()).await?;
            self.granted.lock().push(script);
        }
        self.plugins.lock().entry(plugin.to_owned()).and_modify(|it| it.running = package);
        self.sync().await;
        Ok(())
    }

    pub fn forget(&self, plugin: &str) {
        self.plugins.lock().shift_remove(plugin);
    }

    async fn sync(&self) {
        let running: Vec<_> = self.all().into_values().filter_map(|it| it.running).collect();
        let rows = |are_presets| {
            let chosen = running.iter().filter(|it| it.draft.preset.is_some() == are_presets);
            Vec::from_iter(chosen.map(|it| it.row.clone()))
        };
        self.own.sync(&rows(false)).await;
        self.modes.sync(&rows(true)).await;
    }

    async fn grant(&self, script: Script, permissions: Permissions) -> anyhow::Result<()> {
        let scripts = self.scripts.clone();
        task::spawn_blocking(move || scripts.grant(&script, &permissions)).await?
    }

    async fn clear(self: Arc<Self>) {
        self.modes.sync(&[]).await;
        let granted = std::mem::take(&mut *self.granted.lock());
        for script in granted {
            if let Err(error) = self.grant(script, Permissions::default()).await {
                tracing::warn!("a draft keeps its grant: {error:#}");
            }
        }
    }
}
