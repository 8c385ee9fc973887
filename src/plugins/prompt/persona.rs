//! A mode's own part of the system prompt.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::runtime::RuntimeContext;
use crate::core::agent::PreStep;
use crate::kernel::{Context, Next, Plugin};
use crate::seams::prompt::{Section, SystemPrompt};

// Left out of the schema: the row is in every mode, and one setting would overwrite them all.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    #[serde(default, alias = "text")]
    #[schemars(skip)]
    prefix: String,
    #[serde(default)]
    #[schemars(skip)]
    suffix: String,
    /// The persona is the whole prompt.
    #[serde(default)]
    #[schemars(skip)]
    complete: bool,
    #[schemars(skip)]
    include_runtime_context: Option<bool>,
}

pub struct Persona;

impl Plugin for Persona {
    const NAME: &str = "persona";
    const ABOUT: &str = "Tells the model how to work in this mode";
    type Inject = Arc<SystemPrompt>;
    type Config = Config;

    async fn apply(ctx: &Context, prompt: Self::Inject, config: Config) -> anyhow::Result<()> {
        let section =
            |order, text| Section { complete: config.complete, ..Section::new(order, text) };
        prompt.sections.add(ctx, "persona-prefix", section(0, config.prefix))?;
        prompt.sections.add(ctx, "persona-suffix", section(10_200, config.suffix))?;
        if config.include_runtime_context == Some(false) {
            ctx.intercept((), |(), event, next: Next<PreStep>| async move {
                let mut messages = next.run(event).await?;
                messages.retain(|message| !message.is_from(RuntimeContext::NAME));
                Some(messages)
            });
        }
        Ok(())
    }
}
