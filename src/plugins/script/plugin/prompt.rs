//! A script's sections and variables of the system prompt, and the context that it adds.
//!
//! The prompt is put together without waiting, so what a function gives is fetched before each step.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::call_frame::{CallContext, Callback};
use crate::core::agent::{Agent, PerAgent, PreStep};
use crate::kernel::{Context, Next};
use crate::log::Message;
use crate::seams::prompt::{Section, SystemPrompt};

#[derive(Deserialize)]
pub struct SectionSpec {
    name: String,
    #[serde(default)]
    order: i32,
    /// `None` for a function.
    text: Option<String>,
    #[serde(default)]
    complete: bool,
}

type Keep = Arc<dyn Fn(&Agent, String) + Send + Sync>;

pub fn section(ctx: &Context, callback: Callback, spec: SectionSpec) -> anyhow::Result<()> {
    let (prompt, is_function) = (callback.bridge.need::<SystemPrompt>()?, spec.text.is_none());
    let latest = Arc::new(Mutex::new(spec.text.unwrap_or_default()));
    if is_function {
        let latest = latest.clone();
        refresh(ctx, callback, Arc::new(move |_, text| *latest.lock() = text));
    }
    let text = Arc::new(move || latest.lock().clone());
    let section = Section { order: spec.order, text, complete: spec.complete };
    Ok(prompt.sections.add(ctx, &spec.name, section)?)
}

pub fn variable(ctx: &Context, callback: Callback, name: &str) -> anyhow::Result<()> {
    let prompt = callback.bridge.need::<SystemPrompt>()?;
    let latest = Arc::new(PerAgent::<Mutex<String>>::new(ctx));
    let kept = latest.clone();
    refresh(ctx, callback, Arc::new(move |agent, text| *kept.of(agent).lock() = text));
    let value = move |agent: &Agent| {
        latest.get(agent.session().id()).map(|text| text.lock().clone()).unwrap_or_default()
    };
    Ok(prompt.variables.add(ctx, name, Arc::new(value))?)
}

/// Text that may change. It is a message, sent when it has changed, so the prompt's cache holds.
pub fn context(ctx: &Context, callback: Callback, name: &str) -> anyhow::Result<()> {
    let source = format!("{}:{name}", callback.bridge.id);
    ctx.intercept((callback, source), state);
    Ok(())
}

async fn state(
    (callback, source): (Callback, String),
    mut event: PreStep,
    next: Next<PreStep>,
) -> Option<Vec<Message>> {
    let step = event.step.clone();
    let was_told =
        || step.agent.session().history(|it| it.messages().any(|it| it.is_from(&source)));
    match callback.call::<String>(CallContext::during(&step), "text", json!([step])).await {
        Ok(text) if !text.trim().is_empty() => event.state(&source, text.trim()),
        Ok(_) if was_told() => {
            event.state(&source, &format!("The earlier context from {source} no longer holds."));
        }
        Ok(_) => {}
        Err(error) => callback.bridge.report("its context", &error),
    }
    next.run(event).await
}

fn refresh(ctx: &Context, callback: Callback, keep: Keep) {
    let fetch = |(callback, keep): (Callback, Keep), event: PreStep, next: Next<PreStep>| async move {
        match callback.call(CallContext::during(&event.step), "text", json!([event.step])).await {
            Ok(text) => keep(&event.step.agent, text),
            Err(error) => callback.bridge.report("its part of the system prompt", &error),
        }
        next.run(event).await
    };
    ctx.intercept((callback, keep), fetch);
}
