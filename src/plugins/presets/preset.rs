//! The row that a preset's folder becomes. It offers its children as a mode and mounts nothing.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kernel::{Context, Plugin};
use crate::seams::presets::{Preset, Presets};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    #[schemars(skip)]
    id: String,
    #[schemars(skip)]
    name: Option<String>,
    #[schemars(skip)]
    description: Option<String>,
    #[schemars(skip)]
    order: Option<i64>,
    /// Its rows were taken in when this one was composed.
    #[schemars(skip)]
    #[serde(rename = "extends")]
    _extends: Option<String>,
}

pub struct PresetRow;

impl Plugin for PresetRow {
    const NAME: &str = "preset";
    const ABOUT: &str = "Offers its rows as a mode";
    type Inject = Arc<dyn Presets>;
    type Config = Config;

    async fn apply(ctx: &Context, presets: Self::Inject, config: Config) -> anyhow::Result<()> {
        let preset = Preset {
            name: config.name.unwrap_or_else(|| config.id.clone()),
            id: config.id,
            description: config.description.unwrap_or_default(),
            order: config.order.unwrap_or(i64::MAX),
            rows: ctx.child_rows(),
        };
        presets.add(ctx, preset)
    }
}
