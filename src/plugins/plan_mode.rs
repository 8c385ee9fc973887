//! Holds an agent in plan mode to reading, and puts its plan to the user.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::{Agent, Created, PerAgent, PreStep, Queue};
use crate::kernel::{Context, Definition, Next, Plugin};
use crate::log::{Body, Message};
use crate::seams::approval::{ApprovalRequest, Approvals, Question, Verdict};
use crate::seams::commands::{Commands, Handler, Invocation, PluginCommand};
use crate::seams::compaction::CarryOver;
use crate::seams::plan::{PlanApproved, PlanMode, Review, ReviewPlan};
use crate::seams::sandbox::{PERMISSIONS, SandboxMode, SandboxModeLimit};
use crate::seams::tools::{
    Access, Decision, Execution, Exposure, Guard, Outcome, Output, Revise, Target, Tool, ToolError,
    Tools,
};
use crate::support::text::shortened;

pub static PLUGINS: &[Definition] = &[Definition::of::<Planning>()];

const RULES: &str = "You are in plan mode. Read and search as you need; nothing can be changed. \
    When you know what to do, write a plan in Markdown and put it to the user: \
    tool {\"name\": \"exit_plan_mode\", \"arguments\": {\"plan\": PLAN}}";
const CHILDS_RULES: &str =
    "The user is in plan mode, so nothing can be changed. Only look, and report.";

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// More for the model to be told in plan mode.
    section: Option<String>,
}

pub struct Planning {
    tools: Arc<dyn Tools>,
    config: Config,
    watched: PerAgent<()>,
    /// Those that have been in plan mode, and so have its tool.
    equipped: PerAgent<()>,
}

impl Plugin for Planning {
    const NAME: &str = "plan-mode";
    const ABOUT: &str = "Plan mode: /plan, its guards, and exit_plan_mode";
    type Inject = (Arc<dyn Tools>, Arc<Commands>);
    type Config = Config;

    async fn apply(ctx: &Context, (tools, commands): Self::Inject, config: Config) -> Result<()> {
        let this = Arc::new(Self {
            tools,
            config,
            watched: PerAgent::new(ctx),
            equipped: PerAgent::new(ctx),
        });
        ctx.on_parallel(this.clone(), |this: Arc<Self>, created: Arc<Created>| async move {
            this.watch(&created.agent);
            if created.options.plan && !PlanMode::holds_for(&created.agent) {
                created.agent.session().append(&PlanMode { active: true });
            }
            Ok(())
        });
        ctx.intercept(this.clone(), Self::tell);
        // Before the user is asked about a call that could not run, and again as it will run.
        ctx.intercept((), |(), mut event: Revise, next: Next<Revise>| async move {
            event.decision =
                event.decision.and(objection(&event.call).map_or(Decision::Allow, Decision::Deny));
            next.run(event).await
        });
        ctx.on_bail(|Guard(call): &Guard| objection(call));
        ctx.on(carry_over);
        let command = PluginCommand::new(
            "plan",
            "Plan first, and change nothing until you agree",
            "[task|off]",
            this,
        );
        commands.add(ctx, PluginCommand { keys: vec!["ctrl+x p".to_owned()], ..command })
    }
}

impl Planning {
    fn watch(&self, agent: &Arc<Agent>) {
        self.watched.get_or_insert_with(agent, |ctx| {
            let agent = agent.clone();
            ctx.on_bail(move |_: &SandboxModeLimit| {
                PlanMode::holds_for(&agent).then_some(SandboxMode::ReadOnly)
            });
        });
    }

    async fn tell(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let agent = event.step.agent.clone();
        if !PlanMode::holds_for(&agent) {
            if agent.session().latest::<PlanMode>().is_some()
                || agent.stateful_plugins().contains(Self::NAME)
            {
                event.state(Self::NAME, "Plan mode is off.");
            }
        } else if agent.parent().is_some() {
            event.state(Self::NAME, CHILDS_RULES);
        } else {
            // If another row has a tool of that name, that one serves.
            self.equipped.get_or_insert_with(&agent, |ctx| {
                drop(self.tools.add(ctx, Arc::new(ExitPlanMode)))
            });
            event.state(
                Self::NAME,
                format!("{RULES}\n{}", self.config.section.as_deref().unwrap_or_default()).trim(),
            );
        }
        next.run(event).await
    }
}

fn carry_over(event: &CarryOver) {
    let Some(PlanApproved { plan, remark }) = event.agent.session().latest() else { return };
    // At four bytes to a token, this is a sixteenth of the window.
    let plan = shortened(&plan, event.window / 4);
    let mut text = format!(
        "The last plan that the user approved. Some or all of it may be done:\n<plan>\n{plan}\n</plan>"
    );
    if !remark.is_empty() {
        text += &format!("\nThey said: {remark}");
    }
    event.add("plan", text);
}

/// A command may run, since the sandbox holds it. What the sandbox would not hold may not.
fn objection(call: &Execution) -> Option<ToolError> {
    let is_command =
        matches!(&call.target, Target::Run(tool) if tool.script(&call.arguments).is_some());
    let asks_for_more = call.arguments[PERMISSIONS].as_str().is_some_and(|it| !it.is_empty());
    let would_change = match call.access {
        Access::Write => !is_command || asks_for_more,
        Access::Attached => true,
        Access::Read | Access::Outsourced | Access::Session => false,
    };
    (would_change && PlanMode::holds_for(call.agent())).then(|| {
        ToolError::new(
            "PLAN_MODE",
            "not run: nothing can be changed in plan mode; finish the plan first",
        )
    })
}

#[async_trait]
impl Handler for Planning {
    async fn run(&self, Invocation { agent, input, .. }: Invocation) -> Result<Option<String>> {
        let active = match input.to_lowercase().as_str() {
            "" => !PlanMode::holds_for(&agent),
            word => word != "off",
        };
        self.watch(&agent);
        agent.session().append(&PlanMode { active });
        if !["", "on", "off"].contains(&input.to_lowercase().as_str()) {
            agent.send(Queue::NextTurn, Message::user(input));
            return Ok(None);
        }
        Ok(Some(PlanMode { active }.announcement().to_owned()))
    }
}

struct ExitPlanMode;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// In Markdown, starting with a heading
    plan: String,
}

#[async_trait]
impl Tool for ExitPlanMode {
    const NAME: &str = "exit_plan_mode";
    const DESCRIPTION: &str = "Put your plan to the user. If they approve it, plan mode ends.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Unlisted;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.plan
            .trim()
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches(['#', ' '])
            .to_owned()
    }

    async fn run(&self, Args { plan }: Args, call: &Execution) -> Outcome {
        let agent = call.agent();
        if !PlanMode::holds_for(agent) {
            return Err(ToolError::new(
                "PLAN_MODE",
                "you are not in plan mode; go on with the task",
            ));
        }
        if plan.trim().is_empty() {
            return Err(ToolError::invalid_args("`plan` is empty"));
        }
        let asking = agent.ctx().serial(ReviewPlan { plan: plan.clone() });
        let review = match call.step.unless_cancelled(asking).await? {
            Some(review) => review,
            None => ask_plainly(call, &plan).await?,
        };
        let mut text = if review.is_approved {
            "The user approved the plan, and plan mode is off. Carry it out.".to_owned()
        } else {
            "The user did not approve the plan. You are still in plan mode.".to_owned()
        };
        let is_edited = review.plan.trim() != plan.trim();
        text.extend((!review.remark.is_empty()).then(|| format!("\nThey said: {}", review.remark)));
        text.extend(
            is_edited
                .then(|| format!("\nThey edited it, and their version counts:\n{}", review.plan)),
        );
        if review.is_approved {
            let approved = PlanApproved { plan: review.plan.clone(), remark: review.remark };
            agent.session().append(&approved);
            agent.session().append(&PlanMode { active: false });
        } else if review.remark.is_empty() && !is_edited {
            // There is nothing to go on, so the user speaks next.
            agent.conclude_turn();
        }
        let mut output =
            Output::new(text, if review.is_approved { "approved" } else { "sent back" });
        output.card.body = Some(Body::Code { language: "markdown".to_owned(), text: review.plan });
        Ok(output)
    }
}

async fn ask_plainly(call: &Execution, plan: &str) -> Result<Review, ToolError> {
    let question = Question {
        reason: "Leave plan mode and carry this out?".to_owned(),
        grant_label: "this plan".to_owned(),
        grant_key: format!("plan {plan}"),
    };
    let preview = Some(Body::Code { language: "markdown".to_owned(), text: plan.to_owned() });
    let request = ApprovalRequest {
        call: Arc::new(call.copy_for_approval()),
        question,
        preview,
        offers: Vec::new(),
    };
    let verdict = match call.agent().ctx().get::<dyn Approvals>() {
        Some(approvals) => approvals.request(request).await,
        None => Verdict::Unavailable,
    };
    let (is_approved, remark) = match verdict {
        Verdict::AllowedOnce | Verdict::AllowedForSession => (true, None),
        Verdict::Rejected(words) => (false, words),
        Verdict::Cancelled => return Err(ToolError::aborted()),
        Verdict::Forbidden | Verdict::Unavailable => {
            return Err(ToolError::new(
                "PLAN_MODE",
                "nobody can approve it now; give the whole plan as your answer, and stop",
            ));
        }
    };
    Ok(Review { is_approved, plan: plan.to_owned(), remark: remark.unwrap_or_default() })
}
