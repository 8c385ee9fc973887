//! Runs several variants from one point of a session, each in a worktree, for any app.

mod lane;
mod open_race;

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;

use self::lane::Lane;
use self::open_race::{OpenRace, OpenRaces};
use crate::core::agent::{Agent, Agents};
use crate::core::llm::{DefaultModel, Llm};
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::log::Seq;
use crate::seams::checkpoints::{Checkpoints, Timeline};
use crate::seams::host::Busy;
use crate::seams::presets::Presets;
use crate::seams::race::{LEAST_VARIANTS, MOST_VARIANTS, Race, Races, Variant};
use crate::seams::worktrees::{Removal, Worktrees};
use crate::support::task;

pub static PLUGINS: &[Definition] = &[Definition::of::<WorktreeRaces>()];

struct WorktreeRaces {
    ctx: Context,
    agents: Arc<dyn Agents>,
    llm: Arc<Llm>,
    models: Arc<dyn DefaultModel>,
    presets: Arc<dyn Presets>,
    open: Arc<OpenRaces>,
}

impl Plugin for WorktreeRaces {
    const NAME: &str = "race";
    const ABOUT: &str = "Races models, modes or prompts from one step, each in a worktree";
    const PROVIDES: &[&str] = &[<dyn Races>::NAME];
    // Checkpoints and worktrees are looked up when a race starts. If they were injected, every run
    // with their row disabled would warn that this one is pending.
    type Inject = (Arc<dyn Agents>, Arc<Llm>, Arc<dyn DefaultModel>, Arc<dyn Presets>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (agents, llm, models, presets): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let open = Arc::new(OpenRaces::default());
        ctx.defer({
            let open = open.clone();
            async move { open.close_all().await }
        });
        ctx.on({
            let open = open.clone();
            move |busy: &Busy| {
                if open.any() {
                    busy.with("a race");
                }
            }
        });
        let this = Self { ctx: ctx.clone(), agents, llm, models, presets, open };
        Ok(ctx.provide::<dyn Races>(Arc::new(this))?)
    }
}

#[async_trait]
impl Races for WorktreeRaces {
    fn variant_like(&self, agent: &Agent, prompt: Option<String>) -> anyhow::Result<Variant> {
        let preset = self.presets.chosen(agent).context("the session has no mode; choose one")?;
        let model = self.models.choice_of(agent);
        Ok(Variant { model, mode: preset.id.clone(), prompt, is_reworded: false })
    }

    async fn with_model(&self, variant: Variant, name: &str) -> anyhow::Result<Variant> {
        let model = self.models.named(name, &variant.model)?;
        self.llm.adapter(&self.ctx, &model.provider)?.check_credentials().await?;
        Ok(Variant { model, ..variant })
    }

    async fn start(
        &self,
        parent: &Arc<Agent>,
        from: Seq,
        variants: Vec<Variant>,
    ) -> anyhow::Result<Arc<dyn Race>> {
        let race = self.prepare(parent, from, variants).await.context("the race cannot start")?;
        race.run().await;
        Ok(race)
    }
}

impl WorktreeRaces {
    /// Makes a race whose lanes have not been given their prompts yet.
    async fn prepare(
        &self,
        parent: &Arc<Agent>,
        from: Seq,
        variants: Vec<Variant>,
    ) -> anyhow::Result<Arc<OpenRace>> {
        let count = variants.len();
        ensure!(
            (LEAST_VARIANTS..=MOST_VARIANTS).contains(&count),
            "it needs {LEAST_VARIANTS} to {MOST_VARIANTS} ways, and has {count}"
        );
        for variant in &variants {
            self.presets.find(&variant.mode)?;
        }
        let checkpoints = self.ctx.need::<dyn Checkpoints>()?;
        let timeline = checkpoints.timeline(parent).await?;
        let lanes = self.open_lanes(parent, from, &timeline, variants).await?;
        let mut earlier_moves = timeline.moves_from(0);
        earlier_moves.truncate(earlier_moves.len() - timeline.moves_from(from).len());
        Ok(self.open.add(self.agents.clone(), checkpoints, earlier_moves, lanes))
    }

    /// Opens all of the lanes or none.
    async fn open_lanes(
        &self,
        parent: &Arc<Agent>,
        from: Seq,
        timeline: &Timeline,
        variants: Vec<Variant>,
    ) -> anyhow::Result<Vec<Lane>> {
        let worktrees = self.ctx.need::<dyn Worktrees>()?;
        let opening = variants
            .into_iter()
            .map(|variant| Lane::open(&*self.agents, &*worktrees, parent, from, timeline, variant));
        let mut lanes = Vec::new();
        let mut failure = None;
        for opened in task::join_all(opening).await {
            match opened {
                Ok(lane) => lanes.push(lane),
                Err(error) => failure = Some(error),
            }
        }
        if let Some(error) = failure {
            task::join_all(lanes.iter().map(|lane| lane.close(Removal::EvenWithWork))).await;
            return Err(error);
        }
        Ok(lanes)
    }
}
