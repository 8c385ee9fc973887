//! Creator mode: the agent looks at the running process, then writes, tries and saves plugins and
//! presets.

mod consent;
mod define;
mod draft_store;
mod inspect;
mod run;
mod save;

use std::sync::Arc;

use self::draft_store::DraftStore;
use crate::kernel::{Context, Definition, NoConfig, Plugin};
use crate::seams::prompt::{Section, SystemPrompt};
use crate::seams::tools::{ToolError, Tools};

pub static PLUGINS: &[Definition] =
    &[Definition::of::<DraftStore>(), Definition::of::<CreatorTools>()];

const GUIDE: &str = include_str!("../../../assets/prompts/creator.md");

struct CreatorTools;

impl Plugin for CreatorTools {
    const NAME: &str = "tool-cordis";
    const ABOUT: &str = "The cordis tools, which inspect the process and write plugins and presets";
    type Inject = (Arc<dyn Tools>, Arc<SystemPrompt>, Arc<DraftStore>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (tools, prompt, draft_store) = services;
        prompt.sections.add(ctx, "creator", Section::new(2500, GUIDE))?;
        ctx.intercept(draft_store.clone(), consent::ask);
        tools.add(ctx, Arc::new(inspect::InspectList))?;
        tools.add(ctx, Arc::new(inspect::Query(draft_store.clone())))?;
        tools.add(ctx, Arc::new(define::DraftReview(draft_store.clone())))?;
        tools.add(ctx, Arc::new(define::Define(draft_store.clone())))?;
        tools.add(ctx, Arc::new(run::RunDraft(draft_store.clone())))?;
        tools.add(ctx, Arc::new(run::Stop(draft_store.clone())))?;
        tools.add(ctx, Arc::new(run::Undefine(draft_store.clone())))?;
        tools.add(ctx, Arc::new(save::Save(draft_store)))
    }
}

fn failed(error: impl Into<anyhow::Error>) -> ToolError {
    ToolError::new("CORDIS_FAILED", format!("{:#}", error.into()))
}
