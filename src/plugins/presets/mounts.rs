//! Keeps each agent's scope mounted with the preset that its log names.

use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Mutex, watch};

use crate::core::agent::{Agent, Created, Prepare};
use crate::kernel::{Context, Live, Plugin, Registry, Service, Tree};
use crate::seams::launch::Notices;
use crate::seams::presets::{Preset, PresetSelected, Presets};
use crate::seams::settings::Settings;

/// Upstream's names for its modes, and ours.
const ALIASES: [(&str, &str); 2] = [("ptc", "code"), ("cordis", "creator")];
const FALLBACK: &str = "standard";
const MOUNT: &str = "mount";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// The mode that a new session starts in.
    default: String,
}

impl Default for Config {
    fn default() -> Self {
        Self { default: FALLBACK.to_owned() }
    }
}

pub struct AgentPresets {
    ctx: Context,
    presets: Registry<Arc<Preset>>,
    /// One in each agent's scope.
    mounts: Registry<Arc<Mount>>,
    added: watch::Sender<()>,
    notices: Arc<Notices>,
    config: Live<Config>,
}

impl Plugin for AgentPresets {
    const NAME: &str = "agent-presets";
    const ABOUT: &str = "Mounts a mode's rows in each agent, and switches between modes";
    const PROVIDES: &[&str] = &[<dyn Presets>::NAME];
    type Inject = Arc<Notices>;
    type Config = Config;

    async fn apply(ctx: &Context, notices: Self::Inject, config: Config) -> anyhow::Result<()> {
        let ((presets, mounts, added), config) = (Default::default(), ctx.live(config));
        let this = Arc::new(Self { ctx: ctx.clone(), presets, mounts, added, notices, config });
        ctx.on_parallel(this.clone(), Self::adopt);
        ctx.on_parallel(this.clone(), |this: Arc<Self>, prepare: Arc<Prepare>| async move {
            this.catch_up(&prepare.0.agent).await;
            Ok(())
        });
        Ok(ctx.provide::<dyn Presets>(this)?)
    }
}

#[async_trait]
impl Presets for AgentPresets {
    fn add(&self, ctx: &Context, preset: Preset) -> anyhow::Result<()> {
        self.presets.add(ctx, &preset.id.clone(), Arc::new(preset))?;
        self.added.send_replace(());
        Ok(())
    }

    fn find(&self, id: &str) -> anyhow::Result<Arc<Preset>> {
        let alias = ALIASES.iter().find(|(theirs, _)| *theirs == id).map(|(_, ours)| *ours);
        let found = [id].into_iter().chain(alias).find_map(|id| self.presets.get(&self.ctx, id));
        found.with_context(|| {
            let ids: Vec<_> = self.list().iter().map(|preset| preset.id.clone()).collect();
            format!("there is no mode `{id}`; the modes are: {}", ids.join(", "))
        })
    }

    fn list(&self) -> Vec<Arc<Preset>> {
        let mut presets: Vec<_> = self.presets.all(&self.ctx).into_values().collect();
        presets.sort_by(|a, b| (a.order, &a.id).cmp(&(b.order, &b.id)));
        presets
    }

    fn chosen(&self, agent: &Agent) -> Option<Arc<Preset>> {
        self.find(&agent.session().latest::<PresetSelected>()?.agent_preset).ok()
    }

    /// While the chosen preset is away, being reloaded for instance, what is mounted stays.
    async fn catch_up(&self, agent: &Agent) {
        // Settings reach into presets, and their own refresh runs alongside this, not before it.
        if let Some(settings) = agent.ctx().get::<dyn Settings>() {
            settings.refresh().await;
        }
        if let Some(mount) = self.mounts.get(agent.ctx(), MOUNT)
            && let Some(preset) = self.chosen(agent)
            && mount.change_to(preset).await
        {
            self.notices.post_current("mode", agent.ctx().problems());
        }
    }
}

impl AgentPresets {
    async fn adopt(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        let (agent, session) = (&created.agent, created.agent.session());
        let logged = session.latest::<PresetSelected>().map(|it| it.agent_preset);
        // A flag that names no mode is a mistake. A log or a setting may come from elsewhere.
        let inherited =
            agent.parent().and_then(|parent| self.chosen(parent)).map(|it| it.id.clone());
        let preset = match inherited.as_ref().or(created.options.mode.as_ref()) {
            Some(id) => self.find(id)?,
            None => self.find(logged.as_ref().unwrap_or(&self.config.get().default)).or_else(
                |error| {
                    self.notices.post(format!("{error}; using {FALLBACK}"));
                    self.find(FALLBACK)
                },
            )?,
        };
        if logged.as_ref() != Some(&preset.id) {
            session.append(&PresetSelected { agent_preset: preset.id.clone() });
        }
        let mount = Mount { tree: Tree::new(agent.ctx()), mounted: Mutex::default() };
        self.mounts.add(agent.ctx(), MOUNT, Arc::new(mount))?;
        let added = self.added.subscribe();
        self.catch_up(agent).await;
        agent.ctx().spawn(self.clone().follow_edits(agent.clone(), added));
        Ok(())
    }

    /// An idle agent has no next step to wait for, and its user should see an edit's outcome now.
    async fn follow_edits(self: Arc<Self>, agent: Arc<Agent>, mut added: watch::Receiver<()>) {
        while added.changed().await.is_ok() {
            agent.idle().await;
            self.catch_up(&agent).await;
        }
    }
}

/// The rows in one agent's scope.
struct Mount {
    tree: Tree,
    mounted: Mutex<Option<Arc<Preset>>>,
}

impl Mount {
    /// Says whether there was anything to do.
    async fn change_to(&self, preset: Arc<Preset>) -> bool {
        let mut mounted = self.mounted.lock().await;
        match mounted.replace(preset.clone()) {
            Some(before) if Arc::ptr_eq(&before, &preset) => return false,
            // A row that fails must not fall back on its namesake from another mode.
            Some(before) if before.id != preset.id => {
                let shared = before.rows.iter().filter(|row| preset.rows.contains(row));
                self.tree.sync(&Vec::from_iter(shared.cloned())).await;
            }
            _ => {}
        }
        self.tree.sync(&preset.rows).await;
        true
    }
}
