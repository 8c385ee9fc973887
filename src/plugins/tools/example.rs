//! The tool that docs/architecture.md shows. Only tests have it.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool, Tools};

pub struct Count;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Any text
    text: String,
}

#[async_trait]
impl Tool for Count {
    const NAME: &str = "count";
    const DESCRIPTION: &str = "Count words.";
    const ACCESS: Access = Access::Read;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.text.clone()
    }

    async fn run(&self, args: Args, _: &Execution) -> Outcome {
        Ok(Output::new(args.text.split_whitespace().count().to_string(), "counted"))
    }
}

impl Plugin for Count {
    const NAME: &str = "example-tool";
    const ABOUT: &str = "The count tool";
    type Inject = Arc<dyn Tools>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, tools: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self))
    }
}
