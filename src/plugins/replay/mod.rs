//! A model that plays a recorded log, and the check that a log still runs as it did.

mod check;
mod compare;
mod player;
mod recording;
mod user_actions;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use self::player::Player;
use self::recording::Recording;
use crate::core::agent::{Agent, Created};
use crate::core::llm::{DefaultModel, Llm};
use crate::kernel::{Context, Definition, Plugin, Service};
use crate::log::{Source, TurnStart};
use crate::seams::launch::Launch;
use crate::seams::replay::{Log, Playing, ReplayFinding, ReplayOptions, Replays};
use crate::support::path::ConfigPath;
use crate::support::task;

pub static PLUGINS: &[Definition] = &[Definition::of::<Replay>()];

/// The provider's id, and that of its one model.
const PROVIDER: &str = "replay";
const MODEL: &str = "recording";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// A session's log, which the model replay/recording plays. A relative path starts at $DSH_HOME.
    log: Option<ConfigPath>,
    /// The pause after each word of a reply, in milliseconds.
    word_ms: u64,
}

struct Replay {
    ctx: Context,
    llm: Arc<Llm>,
    launch: Arc<Launch>,
    /// The one in the config.
    recording: Option<Arc<Recording>>,
}

impl Plugin for Replay {
    const NAME: &str = "llm-replay";
    const ABOUT: &str = "Plays a recorded log in place of a model";
    const PROVIDES: &[&str] = &[<dyn Replays>::NAME];
    type Inject = (Arc<Llm>, Arc<Launch>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (llm, launch): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let mut recording = None;
        if let Some(path) = config.log.map(|path| launch.home.join(&*path)) {
            let read = task::spawn_blocking(move || Log::read(&path).map(Recording::new));
            let read = recording.insert(Arc::new(read.await??));
            let player =
                Player { pause: Duration::from_millis(config.word_ms), ..Player::new(read) };
            llm.adapters.add(ctx, PROVIDER, Arc::new(player.clone()))?;
            ctx.on_parallel(
                (llm.clone(), player),
                |(llm, player), created: Arc<Created>| async move {
                    let agent = &created.agent;
                    let place = player.recording.moved_to(agent.cwd());
                    player.stand_in(&llm, agent, PROVIDER, place)
                },
            );
        }
        let this = Self { ctx: ctx.clone(), llm, launch, recording };
        Ok(ctx.provide::<dyn Replays>(Arc::new(this))?)
    }
}

#[async_trait]
impl Replays for Replay {
    async fn check(&self, log: Log, options: ReplayOptions) -> anyhow::Result<ReplayFinding> {
        self.run_check(Arc::new(Recording::new(log)), options).await
    }

    fn playing(&self, agent: &Agent) -> Option<Playing> {
        let recording = self.recording.as_ref()?;
        self.ctx.get::<dyn DefaultModel>().filter(|it| it.choice_of(agent).provider == PROVIDER)?;
        let turn = agent.session().latest::<TurnStart>().map_or(0, |it| it.turn) + 1;
        let inputs = recording
            .recorded_steps
            .iter()
            .filter(|it| it.at.turn == turn)
            .flat_map(|it| &it.inputs);
        let mut prompts = inputs.filter(|message| message.source == Source::User);
        Some(prompts.next().map_or(Playing::Over, |prompt| Playing::Next(prompt.text())))
    }
}
