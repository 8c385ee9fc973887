//! The model's side of a goal. It can report on one, and cannot talk its way out of it.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::goal::{Goals, goal_of};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{History, Source};
use crate::seams::goal::{GOAL_ROUND, Goal, Phase};
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};

/// The model may not give up before this round.
const LEAST_ROUNDS: u64 = 3;

pub struct GoalTools;

impl Plugin for GoalTools {
    const NAME: &str = "tool-goal";
    const ABOUT: &str = "The create_goal, get_goal and update_goal tools";
    type Inject = (Arc<dyn Tools>, Arc<Goals>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, goals): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Create(goals.clone())))?;
        tools.add(ctx, Arc::new(Get))?;
        tools.add(ctx, Arc::new(Update(goals)))
    }
}

fn refuse(message: impl Into<String>) -> ToolError {
    ToolError::new("GOAL_REFUSED", message)
}

fn report(call: &Execution) -> Outcome {
    let goal = goal_of(call.agent());
    let (value, summary) =
        (json!({ "goal": goal }), goal.map_or("none".to_owned(), |goal| goal.to_string()));
    Ok(Output { value: Some(value.clone()), ..Output::new(value.to_string(), summary) })
}

/// Otherwise an agent could give itself a new budget whenever one ran out.
fn ensure_user_spoke_last(call: &Execution) -> Result<(), ToolError> {
    let spoke = |history: &History| {
        let last = history.messages().rfind(|it| {
            it.source == Source::User || it.is_from(GOAL_ROUND) || it.is_from("schedule")
        });
        last.is_some_and(|message| message.source == Source::User)
    };
    let is_asked = call.agent().parent().is_none() && call.agent().session().history(spoke);
    is_asked.then_some(()).ok_or_else(|| refuse("that can be done only in answer to the user"))
}

struct Create(Arc<Goals>);

#[derive(Deserialize, JsonSchema)]
struct CreateArgs {
    objective: String,
    max_goal_rounds: Option<u64>,
}

#[async_trait]
impl Tool for Create {
    const NAME: &str = "create_goal";
    const DESCRIPTION: &str = "When the user wants long work seen through unattended: you are sent back to the objective until you mark it complete.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = CreateArgs;

    fn title(args: &CreateArgs) -> String {
        args.objective.clone()
    }

    async fn run(&self, args: CreateArgs, call: &Execution) -> Outcome {
        ensure_user_spoke_last(call)?;
        if goal_of(call.agent())
            .is_some_and(|goal| goal.is_open() && (goal.by_user || goal.phase == Phase::Active))
        {
            return Err(refuse("there is a goal already; see get_goal"));
        }
        let draft = self.0.draft(call.agent(), &args.objective);
        let max_rounds = args.max_goal_rounds.unwrap_or(u64::MAX).min(draft.max_rounds);
        call.agent().session().append(&Goal { by_user: false, max_rounds, ..draft });
        report(call)
    }
}

struct Get;

#[async_trait]
impl Tool for Get {
    const NAME: &str = "get_goal";
    const DESCRIPTION: &str = "Show the goal, if there is one.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = NoConfig;

    fn title(_: &NoConfig) -> String {
        String::new()
    }

    async fn run(&self, _: NoConfig, call: &Execution) -> Outcome {
        report(call)
    }
}

struct Update(Arc<Goals>);

#[derive(Deserialize, JsonSchema)]
struct UpdateArgs {
    action: Action,
    /// For `edit`
    objective: Option<String>,
    blocked_reason: Option<String>,
    /// If given, it must be the goal's present one
    revision: Option<u64>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Complete,
    Blocked,
    Edit,
    Pause,
    Resume,
}

#[async_trait]
impl Tool for Update {
    const NAME: &str = "update_goal";
    const DESCRIPTION: &str =
        "Mark the goal complete or blocked; or, if the user asks, edit, pause or resume it.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = UpdateArgs;

    fn title(args: &UpdateArgs) -> String {
        format!("{:?}", args.action).to_lowercase()
    }

    async fn run(&self, args: UpdateArgs, call: &Execution) -> Outcome {
        let (goals, agent) = (&self.0, call.agent());
        let goal = goal_of(agent)
            .filter(Goal::is_open)
            .ok_or_else(|| refuse("there is no goal to update"))?;
        if args.revision.is_some_and(|revision| revision != goal.revision) {
            return Err(refuse(format!(
                "the goal has changed, and is at revision {}; see get_goal",
                goal.revision
            )));
        }
        if !matches!(args.action, Action::Complete | Action::Blocked) {
            ensure_user_spoke_last(call)?;
        }
        match args.action {
            Action::Complete => {
                if let Some(check) = &goal.check {
                    goals
                        .check(&call.step, check)
                        .await
                        .map_err(|why| ToolError::new("GOAL_CHECK_FAILED", why))?;
                }
                goals.finish(agent, Phase::Complete, None);
            }
            Action::Blocked if goal.round < LEAST_ROUNDS => {
                return Err(refuse(format!(
                    "a goal cannot be given up before round {LEAST_ROUNDS}; try another way"
                )));
            }
            Action::Blocked => {
                let reason = args
                    .blocked_reason
                    .ok_or_else(|| ToolError::invalid_args("give a `blocked_reason`"))?;
                goals.finish(agent, Phase::Blocked, Some(reason));
            }
            _ if goal.by_user => {
                return Err(refuse(
                    "the user set this goal, and only they can change it, with /goal",
                ));
            }
            Action::Edit => drop(goals.change(agent, |goal| {
                goal.objective = args.objective.unwrap_or(goal.objective.clone())
            })),
            Action::Pause => goals.finish(agent, Phase::Paused, None),
            Action::Resume => drop(goals.resume(agent)),
        }
        report(call)
    }
}
