//! `ralph`: one fresh subagent after another on the same objective, each with the last one's report.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::manager::{Order, SPAWN, SubagentManager};
use super::tool::relay_acts;
use crate::kernel::{Context, Plugin};
use crate::seams::tools::{
    Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools, parse, schema_of,
};
use crate::support::text::shortened;
use crate::support::words::counted;

const REPORT_BYTES: usize = 16_384;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The most rounds that a call may ask for.
    max_rounds: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_rounds: 64 }
    }
}

pub struct Ralph {
    manager: Arc<SubagentManager>,
    config: Config,
}

impl Plugin for Ralph {
    const NAME: &str = "tool-ralph";
    const ABOUT: &str = "The ralph tool";
    type Inject = (Arc<dyn Tools>, Arc<SubagentManager>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (tools, manager): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self { manager, config }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Args {
    objective: String,
    max_rounds: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Handover {
    status: Status,
    /// What is done, what is left, and what the next agent must know
    report: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Continue,
    Complete,
    Blocked,
}

#[async_trait]
impl Tool for Ralph {
    const NAME: &str = "ralph";
    const DESCRIPTION: &str = "Work at a long objective in rounds. Each round is a fresh subagent that gets the \
        objective and the last round's report. It ends when one reports complete or blocked, or the rounds run out.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.objective.clone()
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        let relay = relay_acts(call, |_| true);
        let outcome = self.go_round(args, call).await;
        relay.close().await;
        let (ending, rounds, report) = outcome?;
        let summary = format!("{ending} after {}", counted(rounds, ["round", "rounds"]));
        Ok(Output::new(format!("It ended {summary}. The last report:\n{report}"), summary).shown())
    }
}

impl Ralph {
    async fn go_round(
        &self,
        args: Args,
        call: &Execution,
    ) -> Result<(&str, usize, String), ToolError> {
        let most = args.max_rounds.unwrap_or(usize::MAX).min(self.config.max_rounds).max(1);
        let mut report = "(none: you are the first)".to_owned();
        for round in 1..=most {
            let order = Order {
                provider: SPAWN.to_owned(),
                title: format!("round {round}"),
                prompt: format!(
                    "{}\n\nThis is round {round} of at most {most}. Check the workspace, and take the work a step \
                    further. Report `complete` only when you have seen all of it work.\n\nThe last round's report:\n{report}",
                    args.objective
                ),
                group: Some(format!("ralph: {}", shortened(&args.objective, 60))),
                schema: Some(schema_of::<Handover>()),
                ..Order::default()
            };
            let member = self.manager.start(call.agent(), order).await?;
            let handover: Handover = parse(&member.report(&call.step.cancel).await?)?;
            report = shortened(&handover.report, REPORT_BYTES);
            match handover.status {
                Status::Complete => return Ok(("complete", round, report)),
                Status::Blocked => return Ok(("blocked", round, report)),
                Status::Continue => {}
            }
        }
        Ok(("budget-limited", most, report))
    }
}
