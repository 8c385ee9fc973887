//! Provides the system prompt's registry, with the sections and variables that every mode has.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::Agent;
use crate::core::llm::DefaultModel;
use crate::kernel::{Context, Live, Plugin, Service};
use crate::seams::prompt::{Section, SystemPrompt};

const IDENTITY: &str = "You are dsh, a coding agent in the user's terminal.";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// Your own words near the start of the system prompt. May use {{model}} and {{cwd}}.
    #[serde(alias = "persona")]
    persona_prefix: String,
    /// Your own words at the end of the system prompt.
    persona_suffix: String,
}

pub struct SystemPromptPlugin;

impl Plugin for SystemPromptPlugin {
    const NAME: &str = "system-prompt";
    const ABOUT: &str = "Assembles the system prompt from sections";
    const PROVIDES: &[&str] = &[SystemPrompt::NAME];
    type Inject = ();
    type Config = Config;

    async fn apply(ctx: &Context, (): (), config: Config) -> anyhow::Result<()> {
        let prompt = Arc::new(SystemPrompt::default());
        let config = ctx.live(config);
        let own = |order, pick: fn(&Config) -> &String| {
            let config = Live::clone(&config);
            Section { order, text: Arc::new(move || pick(&config.get()).clone()), complete: false }
        };
        prompt.sections.add(ctx, "identity", Section::new(-1000, IDENTITY))?;
        prompt.sections.add(ctx, "own-prefix", own(-1, |config| &config.persona_prefix))?;
        prompt.sections.add(ctx, "own-suffix", own(10_201, |config| &config.persona_suffix))?;
        prompt.variables.add(ctx, "cwd", Arc::new(|agent| agent.cwd().display().to_string()))?;
        prompt.variables.add(ctx, "model", Arc::new(model_of))?;
        Ok(ctx.provide(prompt)?)
    }
}

fn model_of(agent: &Agent) -> String {
    let model = agent.ctx().get::<dyn DefaultModel>();
    model.map(|model| model.choice_of(agent).model).unwrap_or_default()
}
