//! Creator mode: the agent looks at the running process, then writes, tries and saves plugins and
//! presets.

mod consent;
mod define;
mod inspect;
mod run;
mod save;
mod workshop;

use std::sync::Arc;

use self::workshop::Workshop;
use crate::kernel::{Context, Definition, NoConfig, Plugin};
use crate::seams::prompt::{Section, SystemPrompt};
use crate::seams::tools::{ToolError, Tools};

pub const PLUGINS: &[Definition] =
    &[Definition::of::<Workshop>(), Definition::of::<CreatorTools>()];

const GUIDE: &str = include_str!("../../../assets/prompts/creator.md");

struct CreatorTools;

impl Plugin for CreatorTools {
    const NAME: &str = "tool-cordis";
    const ABOUT: &str = "The cordis tools, which inspect the process and write plugins and presets";
    type Inject = (Arc<dyn Tools>, Arc<SystemPrompt>, Arc<Workshop>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (tools, prompt, workshop) = services;
        prompt.sections.add(ctx, "creator", Section::new(2500, GUIDE))?;
        ctx.intercept(workshop.clone(), consent::ask);
        tools.add(ctx, Arc::new(inspect::List))?;
        tools.add(ctx, Arc::new(inspect::Query(workshop.clone())))?;
        tools.add(ctx, Arc::new(define::Review(workshop.clone())))?;
        tools.add(ctx, Arc::new(define::Define(workshop.clone())))?;
        tools.add(ctx, Arc::new(run::Run(workshop.clone())))?;
        tools.add(ctx, Arc::new(run::Stop(workshop.clone())))?;
        tools.add(ctx, Arc::new(run::Undefine(workshop.clone())))?;
        tools.add(ctx, Arc::new(save::Save(workshop)))
    }
}

fn failed(error: impl Into<anyhow::Error>) -> ToolError {
    ToolError::new("CORDIS_FAILED", format!("{:#}", error.into()))
}
