//! Keeps each agent's scope mounted with the preset that its log names.

use std::sync::Arc;

use anyhow::Context as _;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::kernel::{Context, Live, Plugin, Registry, Service, Tree};
use crate::seams::agent::{Agent, Created, Prepare};
use crate::seams::launch::{Launch, Notices};
use crate::seams::presets::{Preset, PresetSelected, Presets};
use crate::seams::settings::Settings;

/// Upstream's names for its modes, and ours.
const ALIASES: [(&str, &str); 2] = [("ptc", "code"), ("cordis", "creator")];
const FALLBACK: &str = "standard";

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
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    config: Live<Config>,
}

impl Plugin for AgentPresets {
    const NAME: &str = "agent-presets";
    const ABOUT: &str = "Mounts a mode's rows in each agent, and switches between modes";
    const PROVIDES: &[&str] = &[<dyn Presets>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let (presets, config) = (Registry::default(), ctx.live(config));
        let this = Arc::new(Self { ctx: ctx.clone(), presets, launch, notices, config });
        ctx.on_parallel(this.clone(), Self::adopt);
        Ok(ctx.provide::<dyn Presets>(this)?)
    }
}

impl Presets for AgentPresets {
    fn add(&self, ctx: &Context, preset: Preset) -> anyhow::Result<()> {
        Ok(self.presets.add(ctx, &preset.id.clone(), Arc::new(preset))?)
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
}

impl AgentPresets {
    async fn adopt(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        let (agent, session) = (&created.agent, created.agent.session());
        let logged = session.latest::<PresetSelected>().map(|it| it.agent_preset);
        // A flag that names no mode is a mistake. A log or a setting may come from elsewhere.
        let preset = match &self.launch.flags.mode {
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
        let mount = Arc::new(Mount {
            presets: self,
            tree: Tree::new(agent.ctx()),
            mounted: Mutex::default(),
        });
        mount.follow(agent).await;
        agent.ctx().on_parallel(mount, |mount: Arc<Mount>, prepare: Arc<Prepare>| async move {
            mount.follow(&prepare.0.agent).await;
            Ok(())
        });
        Ok(())
    }
}

/// The rows in one agent's scope.
struct Mount {
    presets: Arc<AgentPresets>,
    tree: Tree,
    mounted: Mutex<Option<Arc<Preset>>>,
}

impl Mount {
    /// While the chosen preset is away, being reloaded for instance, what is mounted stays.
    async fn follow(&self, agent: &Agent) {
        // Settings reach into presets, and their own refresh runs alongside this, not before it.
        if let Some(settings) = agent.ctx().get::<dyn Settings>() {
            settings.refresh().await;
        }
        let Some(preset) = self.presets.chosen(agent) else { return };
        let before = self.mounted.lock().replace(preset.clone());
        if before.is_some_and(|before| Arc::ptr_eq(&before, &preset)) {
            return;
        }
        self.tree.sync(&preset.rows).await;
        for problem in agent.ctx().problems() {
            self.presets.notices.post(problem);
        }
    }
}
