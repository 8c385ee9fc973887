//! The tool registry: which tools a scope has, how they are offered, and how a call finds one.

mod arguments;
mod gateway;
mod lookup;
mod pipeline;
mod shapes;
mod synonyms;

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::lookup::Resolved;
use crate::core::agent::Step;
use crate::kernel::{Context, Definition, Live, Plugin, Registry, Service};
use crate::log::{ToolCall, ToolSchema};
use crate::seams::launch::Launch;
use crate::seams::tools::{
    Access, AnyTool, CallScope, Caller, Decision, Declared, Execution, Exposure, Filter, Front,
    Outcome, Parameters, Presentation, Revise, Target, ToolError, Tools, UnknownTool, text_mut,
};
use crate::support::text::join_lines;

pub static PLUGINS: &[Definition] = &[Definition::of::<ToolRegistry>()];

const FRONT: &str = "the tool in front";
const UNKNOWN: &str = "UNKNOWN_TOOL";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// Tools whose full schema is sent in every request, although they are rarely used.
    pin: Vec<String>,
    /// Everyday tools to reach through the gateway instead, for a smaller prompt.
    unpin: Vec<String>,
    /// `ptc` puts every mode's tools behind `run_code`; `both` offers both ways ($DSH_TOOLS_MODE).
    mode: Option<Presentation>,
}

pub struct ToolRegistry {
    tools: Registry<Entry>,
    extensions: Registry<(Access, Value)>,
    fronts: Registry<Front>,
    filters: Registry<Filter>,
    /// What the environment asks for.
    mode: Presentation,
    config: Live<Config>,
}

#[derive(Clone)]
struct Entry {
    tool: Arc<dyn AnyTool>,
    /// The tool's own, with the parameters that are taken but not sent.
    schema: Arc<ToolSchema>,
}

impl Entry {
    fn new(tool: Arc<dyn AnyTool>) -> Self {
        Self { schema: Arc::new(tool.schema()), tool }
    }

    fn signature(&self) -> String {
        let mut schema = self.schema.clone();
        self.leave_out_unsent(&mut schema);
        arguments::signature(&schema.parameters)
    }

    fn leave_out_unsent(&self, schema: &mut Arc<ToolSchema>) {
        if let Parameters::Closed { unsent: unsent @ [_, ..] } = self.tool.parameters()
            && let Some(declared) = Arc::make_mut(schema).parameters["properties"].as_object_mut()
        {
            declared.retain(|name, _| !unsent.contains(&name.as_str()));
        }
    }
}

impl Plugin for ToolRegistry {
    const NAME: &str = "tools";
    const ABOUT: &str = "Offers tools to the model and takes each call through the pipeline";
    const PROVIDES: &[&str] = &[<dyn Tools>::NAME];
    type Inject = Arc<Launch>;
    type Config = Config;

    async fn apply(ctx: &Context, launch: Arc<Launch>, config: Config) -> anyhow::Result<()> {
        let typed = launch.env.in_process("DSH_TOOLS_MODE").unwrap_or("native").trim();
        let mode = serde_json::from_value(typed.to_lowercase().into())
            .ok()
            .with_context(|| format!("DSH_TOOLS_MODE is `{typed}`; use native, ptc or both"))?;
        let this = Self {
            tools: Registry::default(),
            extensions: Registry::default(),
            fronts: Registry::default(),
            filters: Registry::default(),
            mode,
            config: ctx.live(config),
        };
        Ok(ctx.provide::<dyn Tools>(Arc::new(this))?)
    }
}

#[async_trait]
impl Tools for ToolRegistry {
    fn add(&self, ctx: &Context, tool: Arc<dyn AnyTool>) -> anyhow::Result<()> {
        let entry = Entry::new(tool);
        let name = entry.schema.name.clone();
        ensure!(name != gateway::NAME, "`{name}` is the gateway's name");
        Ok(self.tools.add(ctx, &name, entry)?)
    }

    fn extend(&self, ctx: &Context, access: Access, properties: Value) -> anyhow::Result<()> {
        let name = format!("{} on {access:?}", ctx.row_id());
        Ok(self.extensions.add(ctx, &name, (access, properties))?)
    }

    fn restrict(&self, ctx: &Context, passes: Filter) -> anyhow::Result<()> {
        Ok(self.filters.add(ctx, &uuid::Uuid::new_v4().to_string(), passes)?)
    }

    fn set_front(&self, ctx: &Context, front: Front) -> anyhow::Result<()> {
        Ok(self.fronts.add(ctx, FRONT, front)?)
    }

    fn schemas(&self, ctx: &Context) -> Vec<Arc<ToolSchema>> {
        let mut tools = self.offered(ctx);
        tools.sort_keys();
        let (sent, listed): (Vec<_>, Vec<_>) =
            tools.values().partition(|entry| self.is_sent(entry));
        let mut schemas: Vec<_> = sent.iter().map(|entry| self.schema_of(ctx, entry)).collect();
        if !listed.is_empty() {
            let named = listed.iter().filter(|entry| entry.tool.exposure() != Exposure::Unlisted);
            let names: Vec<_> = named.map(|entry| entry.schema.name.as_str()).collect();
            schemas.push(Arc::new(gateway::schema(&names)));
        }
        if let Some((front, mode)) = self.front(ctx) {
            let returns = |name: &str| tools.get(name)?.tool.returns();
            let declared: Vec<_> = schemas
                .iter()
                .map(|schema| Declared { schema, returns: returns(&schema.name) })
                .collect();
            let mut schema = front.tool.schema();
            schema.description += &(front.declare)(&declared);
            if mode != Presentation::Both {
                schemas.clear();
            }
            schemas.push(Arc::new(schema));
        }
        schemas.sort_by(|a, b| a.name.cmp(&b.name));
        schemas
    }

    fn has(&self, ctx: &Context, name: &str) -> bool {
        self.entry(ctx, name).is_some()
    }

    fn all(&self, ctx: &Context) -> Vec<Arc<ToolSchema>> {
        self.offered(ctx).values().map(|entry| self.schema_of(ctx, entry)).collect()
    }

    fn resolve(&self, step: &Step, call: &ToolCall) -> Execution {
        let ctx = step.agent.ctx();
        let name = call.name.trim();
        let resolved = match arguments::parse(&call.arguments) {
            Ok(arguments) if name == gateway::NAME => self.through_gateway(ctx, arguments),
            Ok(arguments) => self.find(ctx, name, arguments),
            Err(error) => Resolved::refused(name, call.arguments.as_str().into(), error),
        };
        let Resolved { name, arguments, title, target, about_arguments } = resolved;
        let access = match &target {
            Target::Run(tool) => tool.access_for(&arguments),
            Target::Answer(_) => Access::Read,
        };
        let scope = CallScope::default();
        scope.add_argument_hints(about_arguments);
        Execution {
            step: step.clone(),
            call_id: call.id.clone(),
            name,
            arguments,
            title,
            access,
            target,
            caller: Caller::Model,
            scope: Arc::new(scope),
        }
    }

    async fn admit(&self, asked: Arc<Execution>) -> Result<(), ToolError> {
        let (call, decision) = self.revised(asked).await;
        match &call.target {
            Target::Run(tool) => pipeline::admit(tool, &call, decision).await,
            Target::Answer(_) => Ok(()),
        }
    }

    async fn execute(&self, asked: Arc<Execution>) -> Outcome {
        let (call, decision) = self.revised(asked).await;
        let mut outcome = pipeline::run(call.clone(), decision).await;
        if !call.is_from_program() {
            let signatures = self.signatures_for(&call, &outcome);
            let text = text_mut(&mut outcome);
            for addition in call.scope.argument_hints().iter().chain(&signatures) {
                // A result that a replay has copied from its recording has them already.
                if !text.contains(addition) {
                    *text = join_lines([text, &format!("[{addition}]")]);
                }
            }
        }
        outcome
    }
}

impl ToolRegistry {
    fn seen(&self, ctx: &Context) -> IndexMap<String, Entry> {
        let mut tools = self.tools.all(ctx);
        for passes in self.filters.all(ctx).values() {
            tools.retain(|name, _| passes(name));
        }
        tools
    }

    /// The tools that the model is told of.
    fn offered(&self, ctx: &Context) -> IndexMap<String, Entry> {
        let mut tools = self.seen(ctx);
        tools.retain(|_, entry| entry.tool.exposure() != Exposure::Hidden || self.is_sent(entry));
        tools
    }

    /// The call as it will be judged and run, and what was decided about it on the way.
    async fn revised(&self, mut call: Arc<Execution>) -> (Arc<Execution>, Decision) {
        let ctx = call.agent().ctx().clone();
        let is_unknown =
            matches!(&call.target, Target::Answer(Err(error)) if error.code == UNKNOWN);
        if is_unknown && ctx.serial(UnknownTool(call.clone())).await.is_some() {
            call = self.again(&call, &call.arguments);
        }
        if let Target::Answer(_) = call.target {
            return (call, Decision::Allow);
        }
        let revise = Revise { call: call.clone(), arguments: None, decision: Decision::Allow };
        let revised = ctx.waterfall(revise, async |revised| revised).await;
        if let Some(arguments) = revised.arguments {
            call = self.again(&call, &arguments);
            call.scope.remark(format!("Run instead: {}", call.title));
        }
        (call, revised.decision)
    }

    /// The same call, found afresh. It keeps its caller and its scope.
    fn again(&self, call: &Execution, arguments: &Value) -> Arc<Execution> {
        let tool_call = ToolCall {
            id: call.call_id.clone(),
            name: call.name.clone(),
            arguments: arguments.to_string(),
        };
        let again = self.resolve(&call.step, &tool_call);
        call.scope.add_argument_hints(again.scope.argument_hints());
        Arc::new(Execution { caller: call.caller, scope: call.scope.clone(), ..again })
    }

    fn front(&self, ctx: &Context) -> Option<(Front, Presentation)> {
        let front = self.fronts.get(ctx, FRONT)?;
        let mode = front.mode.or(self.config.get().mode).unwrap_or(self.mode);
        (mode != Presentation::Native).then_some((front, mode))
    }

    fn is_sent(&self, entry: &Entry) -> bool {
        let config = self.config.get();
        let name = &entry.schema.name;
        let is_everyday = entry.tool.exposure() == Exposure::Everyday;
        let is_pinned = config.pin.contains(name);
        let is_unpinned = config.unpin.contains(name);
        is_pinned || (is_everyday && !is_unpinned)
    }

    /// The schema that is sent.
    fn schema_of(&self, ctx: &Context, entry: &Entry) -> Arc<ToolSchema> {
        let mut schema = self.accepted_by(ctx, entry);
        entry.leave_out_unsent(&mut schema);
        schema
    }

    /// The tool's own schema with the parameters that other plugins add.
    fn accepted_by(&self, ctx: &Context, entry: &Entry) -> Arc<ToolSchema> {
        let mut schema = entry.schema.clone();
        let mut extensions = self.extensions.all(ctx);
        extensions.sort_keys();
        for (access, extra) in extensions.into_values() {
            if access == entry.tool.access()
                && let Value::Object(extra) = extra
                && let Some(Value::Object(properties)) =
                    Arc::make_mut(&mut schema).parameters.get_mut("properties")
            {
                properties.extend(extra);
            }
        }
        schema
    }
}
