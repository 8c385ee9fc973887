//! Keeps what plugins offer the user. An app that has a screen shows it.

use std::sync::Arc;

use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::seams::commands::Commands;
use crate::seams::display::Display;

pub static PLUGINS: &[Definition] = &[Definition::of::<Offered>()];

struct Offered;

impl Plugin for Offered {
    const NAME: &str = "commands";
    const ABOUT: &str = "Keeps the commands, status items and panes that plugins add";
    const PROVIDES: &[&str] = &[Commands::NAME, Display::NAME];
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        ctx.provide(Arc::new(Commands::default()))?;
        Ok(ctx.provide(Arc::new(Display::default()))?)
    }
}
