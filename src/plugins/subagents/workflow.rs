//! `workflow`: a script that gives tasks to many subagents and gathers what they find.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::manager::{Order, SPAWN, SubagentManager};
use super::tool::{choose_model, typed_model};
use crate::kernel::{Context, Plugin, Service};
use crate::log::Body;
use crate::seams::scripts::{Program, Ran, ScriptFault, ScriptHost, ScriptLimits, Scripts, Thrown};
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};
use crate::support::text::{join_lines, shortened};
use crate::support::words::counted;

const FUNCTION: &str = "runAgent";
const PRELUDE: &str = "{
    let current;
    globalThis.log = console.log;
    globalThis.phase = title => { current = String(title); log(`== ${current}`) };
    globalThis.agent = (prompt, options) => runAgent(prompt, { phase: current, ...options });
    globalThis.parallel = thunks => Promise.all(thunks.map(it => typeof it === 'function' ? it() : it));
    globalThis.pipeline = (items, ...stages) => Promise.all(items.map(async (item, index) => {
        let value = item;
        for (const stage of stages) if ((value = await stage(value, item, index)) === null) break;
        return value;
    }));
}";
const RESULT_BYTES: usize = 50_000;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How many agents one workflow may start.
    max_agents: usize,
    /// How many of them work at once.
    concurrency: NonZeroU16,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_agents: 1000, concurrency: const { NonZeroU16::new(8).expect("8 is not 0") } }
    }
}

pub struct Workflow {
    manager: Arc<SubagentManager>,
    config: Config,
}

impl Plugin for Workflow {
    const NAME: &str = "tool-workflow";
    const ABOUT: &str = "The workflow tool";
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
pub struct Args {
    script: String,
    meta: Option<Meta>,
    /// The script sees it as `args`
    args: Option<Map<String, Value>>,
}

#[derive(Deserialize, JsonSchema)]
struct Meta {
    name: String,
}

#[async_trait]
impl Tool for Workflow {
    const NAME: &str = "workflow";
    const DESCRIPTION: &str = "Run JavaScript, as the body of an async function, that gives tasks to many subagents. \
        You get what it returns. It has no files or network, and these globals: \
        `await agent(prompt, {label, schema, model})` gives a subagent's report, as a value that fits the JSON Schema if there is one, or null if it failed. \
        `await parallel([() => ..., ...])` runs them together. \
        `await pipeline(items, stage, ...)` takes each item through the stages, which get (previous, item, index); null ends an item. \
        `phase(title)` groups the agents that follow, and `log(text)` tells the user.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.meta.as_ref().map_or_else(|| "workflow".to_owned(), |meta| meta.name.clone())
    }

    async fn preview(&self, args: Args, _: &Execution) -> Option<Body> {
        Some(Body::Code { language: "javascript".to_owned(), text: args.script })
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        let (ctx, failure) =
            (call.agent().ctx(), |message| ToolError::new("WORKFLOW_FAILED", message));
        let scripts = ctx
            .get::<dyn Scripts>()
            .ok_or_else(|| failure(ctx.why_missing(<dyn Scripts>::NAME)))?;
        let given = Value::from(args.args.unwrap_or_default()).to_string();
        let program = Program {
            source: args.script,
            functions: vec![FUNCTION.to_owned()],
            prelude: format!("globalThis.args = JSON.parse({}); {PRELUDE}", json!(given)),
            limits: ScriptLimits { wall: Duration::from_hours(24), ..ScriptLimits::default() },
            cancel: call.step.cancel.clone(),
        };
        let lanes = Semaphore::new(self.config.concurrency.get().into());
        let run = WorkflowRun { workflow: self, call, lanes, started: 0.into() };
        let Ran { printed, result } = scripts.run(program, &run).await;
        let (started, printed) = (run.started.into_inner(), shortened(&printed, RESULT_BYTES));
        let result = result.map_err(|error| match error.kind {
            ScriptFault::Cancelled => ToolError::aborted(),
            _ => failure(join_lines([&error.to_string(), &printed])),
        })?;
        let returned = result.as_str().map_or_else(|| result.to_string(), str::to_owned);
        let text = join_lines([&printed, &shortened(&returned, RESULT_BYTES)]);
        let value = call.value(|| json!({"agentsStarted": started, "result": result}));
        Ok(Output { value, ..Output::new(text, counted(started, ["agent", "agents"])).shown() })
    }
}

struct WorkflowRun<'a> {
    workflow: &'a Workflow,
    call: &'a Execution,
    lanes: Semaphore,
    started: AtomicUsize,
}

#[derive(Deserialize)]
struct Options {
    label: Option<String>,
    phase: Option<String>,
    schema: Option<Value>,
    provider: Option<String>,
    model: Option<String>,
}

#[async_trait]
impl ScriptHost for WorkflowRun<'_> {
    async fn call(
        &self,
        _: &str,
        arguments: Vec<Value>,
        stop: &CancellationToken,
    ) -> Result<Value, Thrown> {
        let (prompt, options): (String, Options) = serde_json::from_value(arguments.into())
            .map_err(|error| {
                Thrown::new("TypeError", format!("agent() takes a prompt and options: {error}"))
            })?;
        let (Workflow { manager, config }, parent) = (self.workflow, self.call.agent());
        if self.started.fetch_add(1, Ordering::Relaxed) >= config.max_agents {
            return Err(Thrown::new(
                "RangeError",
                format!("a workflow may start {} agents", config.max_agents),
            ));
        }
        let order = Order {
            provider: SPAWN.to_owned(),
            title: options
                .label
                .unwrap_or_else(|| prompt.lines().next().unwrap_or_default().to_owned()),
            prompt,
            group: Some(
                Vec::from_iter([self.call.title.clone()].into_iter().chain(options.phase))
                    .join(": "),
            ),
            model: choose_model(
                manager,
                parent,
                typed_model(options.provider.as_deref(), options.model.as_deref()),
            )?,
            schema: options.schema,
            ..Order::default()
        };
        let _lane =
            stop.run_until_cancelled(self.lanes.acquire()).await.ok_or_else(ToolError::aborted)?;
        let member = manager.start(parent, order).await?;
        let report = member.report(stop).await;
        let news = report
            .as_ref()
            .map_or_else(|error| error.message.clone(), |_| format!("{} done", member.child.title));
        self.print(&format!("{}\n", news.lines().next().unwrap_or_default()));
        Ok(report.unwrap_or_default())
    }

    fn print(&self, line: &str) {
        self.call.progress(line.to_owned());
    }
}
