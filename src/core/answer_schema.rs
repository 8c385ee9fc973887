//! An answer that must fit a JSON Schema: a subagent's, or that of `dsh run --output-schema`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context as _, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::core::agent::{Agent, Queue, TurnStopping};
use crate::kernel::Service;
use crate::log::{AssistantMessage, Body, Message, ToolSchema};
use crate::seams::tools::{
    Access, AnyTool, Execution, Exposure, Outcome, Output, ToolError, Tools,
};
use crate::support::schema::Schema;

pub const TOOL: &str = "structured_output";
const MOST_REMINDERS: u32 = 2;
/// A tool's arguments are an object, so any other answer goes in this field.
const WRAPPER: &str = "value";
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

pub struct Form {
    schema: Value,
    validator: Schema,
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
        let ctx = agent.ctx();
        let validator = Schema::compile(&schema)?;
        let this =
            Arc::new(Self { schema, validator, filled: Mutex::default(), reminders: 0.into() });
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
        match &self.validator.violations(&value, "answer")[..] {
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
        let reminders_sent = self.reminders.fetch_add(1, Ordering::Relaxed);
        if reminders_sent >= MOST_REMINDERS {
            return None;
        }
        let reminder = format!("You are not done: {problem}. Call {TOOL} with your answer.");
        Some(Message::context(TOOL, reminder))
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

/// Definitions stay at the root, where vendors look for them.
fn wrapped(mut schema: Value) -> Value {
    redirect_references(&mut schema);
    let mut wrapper = json!({"type": "object", "properties": {}, "required": [WRAPPER]});
    for key in DEFINITIONS.into_iter().chain(["$schema"]) {
        if let Some(moved) = schema.as_object_mut().and_then(|it| it.shift_remove(key)) {
            wrapper[key] = moved;
        }
    }
    wrapper["properties"][WRAPPER] = schema;
    wrapper
}

/// Any other reference from the root must follow the schema to its new place.
fn redirect_references(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(redirect_references),
        Value::Object(members) => {
            if let Some(Value::String(reference)) = members.get_mut("$ref")
                && let Some(pointer) = reference.strip_prefix('#')
                && (pointer.is_empty() || pointer.starts_with('/'))
                && !DEFINITIONS.iter().any(|key| pointer.starts_with(&format!("/{key}/")))
            {
                *reference = format!("#/properties/{WRAPPER}{pointer}");
            }
            members.values_mut().for_each(redirect_references);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_references_of_a_wrapped_schema_still_resolve() {
        let schema = Schema::compile(&wrapped(json!({
            "type": "array",
            "items": {"anyOf": [{"$ref": "#/$defs/name"}, {"$ref": "#"}]},
            "$defs": {"name": {"type": "string"}},
        })))
        .unwrap();
        assert!(schema.violations(&json!({"value": ["a", ["b"]]}), "").is_empty());
        assert_eq!(schema.violations(&json!({"value": [1]}), "").len(), 1);
    }
}
