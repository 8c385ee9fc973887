//! Modes. A preset is a list of rows that is mounted in an agent's own scope.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::core::agent::Agent;
use crate::kernel::{Context, Row, Service};
use crate::log::Record;

#[async_trait]
pub trait Presets: Send + Sync {
    fn add(&self, ctx: &Context, preset: Preset) -> anyhow::Result<()>;

    /// By id or by upstream's name for it. The error lists the modes that there are.
    fn find(&self, id: &str) -> anyhow::Result<Arc<Preset>>;

    /// In the order that the selector shows.
    fn list(&self) -> Vec<Arc<Preset>>;

    /// The one that the agent's next step will run in.
    fn chosen(&self, agent: &Agent) -> Option<Arc<Preset>>;

    /// Returns once that one is mounted as it now stands. Every step does this first.
    async fn catch_up(&self, agent: &Agent);
}

impl Service for dyn Presets {
    const NAME: &str = "agentPresets";
}

pub struct Preset {
    pub id: String,
    pub name: String,
    pub description: String,
    pub order: i64,
    pub rows: Vec<Row>,
}

/// Appending this switches the mode from the next step on.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PresetSelected {
    pub agent_preset: String,
}

impl Record for PresetSelected {
    const TYPE: &str = "agent-preset/selected";
}
