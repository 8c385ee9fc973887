//! An answer that must fit a JSON Schema: a subagent's, or that of `dsh run --output-schema`.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::kernel::{Context, Next, NoConfig, Plugin, Service};
use crate::seams::agent::{Agent, Queue, TurnStopping};
use crate::seams::launch::Launch;
use crate::seams::run::{RunEnded, RunStarting};
use crate::seams::tools::{
    Access, AnyTool, Execution, Exposure, Outcome, Output, ToolError, Tools,
};
use crate::session::{AssistantMessage, Body, Message, ToolSchema};
use crate::support::file;
use crate::support::schema::violations;

pub const TOOL: &str = "structured_output";
const MOST_REMINDERS: u32 = 2;
/// A tool's arguments are an object, so any other answer goes in this field.
const WRAPPER: &str = "value";

pub struct Form {
    schema: Value,
    filled: Mutex<Option<Value>>,
    reminders: AtomicU32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answering {
    ByTool,
    /// For another program, which has none of our tools.
    InText,
}

impl Form {
    pub fn hand_to(agent: &Agent, schema: Value, how: Answering) -> anyhow::Result<Arc<Self>> {
        ensure!(schema.is_object(), "a JSON Schema must be an object");
        let (ctx, this) =
            (agent.ctx(), Arc::new(Self { schema, filled: Mutex::default(), reminders: 0.into() }));
        let told = if how == Answering::InText {
            format!("Answer with nothing but JSON that fits this schema: {}", this.schema)
        } else {
            ctx.get::<dyn Tools>()
                .with_context(|| ctx.why_missing(<dyn Tools>::NAME))?
                .add(ctx, this.clone())?;
            ctx.on_serial(this.clone(), Self::remind);
            format!("When you are done, give your answer by calling {TOOL}.")
        };
        agent.send(Queue::NextStep, Message::context(TOOL, told));
        Ok(this)
    }

    /// What it gave to the tool, or else its last words if they are JSON that fits.
    pub fn value(&self, answer: &str) -> Result<Value, String> {
        if let Some(value) = self.filled.lock().clone() {
            return Ok(value);
        }
        let bare = answer.trim().trim_start_matches("```json").trim_matches('`');
        let value =
            serde_json::from_str(bare).map_err(|_| "it gave no structured answer".to_owned())?;
        self.check(value)
    }

    fn check(&self, value: Value) -> Result<Value, String> {
        match &violations(&self.schema, &value, "answer")[..] {
            [] => Ok(value),
            problems => Err(format!("the answer does not fit the schema: {}", problems.join("; "))),
        }
    }

    fn is_wrapped(&self) -> bool {
        self.schema["type"] != "object"
    }

    fn read(&self, arguments: &Value) -> Result<Value, ToolError> {
        let given = if self.is_wrapped() { &arguments[WRAPPER] } else { arguments };
        self.check(given.clone()).map_err(ToolError::invalid_args)
    }

    async fn remind(self: Arc<Self>, stopping: Arc<TurnStopping>) -> Option<Message> {
        let last = stopping.0.agent.session().latest::<AssistantMessage>()?.message.text();
        let problem = self.value(&last).err()?;
        (self.reminders.fetch_add(1, Ordering::Relaxed) < MOST_REMINDERS).then(|| {
            Message::context(
                TOOL,
                format!("You are not done: {problem}. Call {TOOL} with your answer."),
            )
        })
    }
}

#[async_trait]
impl AnyTool for Form {
    fn schema(&self) -> ToolSchema {
        let schema = self.schema.clone();
        let parameters = if self.is_wrapped() { wrapped(schema) } else { schema };
        ToolSchema {
            name: TOOL.to_owned(),
            description: "Give your final answer. This ends your turn.".to_owned(),
            parameters,
        }
    }

    fn access(&self) -> Access {
        Access::Session
    }

    fn exposure(&self) -> Exposure {
        Exposure::Everyday
    }

    fn takes_null(&self) -> bool {
        true
    }

    fn title(&self, arguments: &Value) -> Result<String, ToolError> {
        self.read(arguments).map(|_| String::new())
    }

    async fn preview(&self, _: &Execution) -> Option<Body> {
        None
    }

    async fn run(&self, call: &Execution) -> Outcome {
        *self.filled.lock() = Some(self.read(&call.arguments)?);
        call.agent().conclude_turn();
        Ok(Output::new("Recorded.", "recorded"))
    }
}

/// References start from the root, so what they point to stays there.
fn wrapped(mut schema: Value) -> Value {
    let mut wrapper = json!({"type": "object", "properties": {}, "required": [WRAPPER]});
    for key in ["$defs", "definitions"] {
        if let Some(definitions) = schema.as_object_mut().and_then(|it| it.shift_remove(key)) {
            wrapper[key] = definitions;
        }
    }
    wrapper["properties"][WRAPPER] = schema;
    wrapper
}

pub struct OutputSchema {
    launch: Arc<Launch>,
    form: OnceLock<Arc<Form>>,
}

impl Plugin for OutputSchema {
    const NAME: &str = "output-schema";
    const ABOUT: &str = "Holds a run's answer to --output-schema";
    type Inject = Arc<Launch>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, launch: Arc<Launch>, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { launch, form: OnceLock::new() });
        ctx.on_parallel(this.clone(), Self::start);
        ctx.intercept(this, Self::end);
        Ok(())
    }
}

impl OutputSchema {
    async fn start(self: Arc<Self>, starting: Arc<RunStarting>) -> anyhow::Result<()> {
        let Some(path) = &self.launch.flags.output_schema else { return Ok(()) };
        let text = file::read(path)?
            .with_context(|| format!("--output-schema: there is no file {}", path.display()))?;
        let schema: serde_json::Map<_, _> = file::parse_json(path, &text)?;
        ensure!(!schema.is_empty(), "--output-schema: {} is empty", path.display());
        let form = Form::hand_to(&starting.agent, schema.into(), Answering::ByTool)?;
        self.form.get_or_init(|| form);
        Ok(())
    }

    async fn end(self: Arc<Self>, mut ended: RunEnded, next: Next<RunEnded>) -> RunEnded {
        if let Some(form) = self.form.get() {
            match form.value(&ended.answer.take().unwrap_or_default()) {
                Ok(value) => ended.answer = Some(value.to_string()),
                Err(why) => ended.shortfalls.push(format!("--output-schema: {why}")),
            }
        }
        next.run(ended).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_references_of_a_wrapped_schema_still_resolve() {
        let schema = wrapped(json!({
            "type": "array", "items": {"$ref": "#/$defs/name"}, "$defs": {"name": {"type": "string"}},
        }));
        assert!(violations(&schema, &json!({"value": ["a"]}), "").is_empty());
        assert_eq!(violations(&schema, &json!({"value": [1]}), "").len(), 1);
    }
}
