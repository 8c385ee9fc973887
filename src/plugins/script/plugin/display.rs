//! A script's commands, status items and panes.

use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::bridge::{CallResult, PluginBridge};
use super::call_frame::{CallContext, Callback, CallbackRole};
use crate::kernel::Context;
use crate::seams::commands::{Choice, Commands, Handler, Invocation, PluginCommand};
use crate::seams::display::{Display, Shown, Span, View};

#[derive(Deserialize)]
pub struct CommandSpec {
    name: String,
    description: String,
    hint: String,
    keys: Vec<String>,
}

pub fn command(ctx: &Context, callback: Callback, spec: CommandSpec) -> anyhow::Result<()> {
    let CommandSpec { name, description: about, hint, keys } = spec;
    let commands = callback.bridge.need::<Commands>()?;
    commands.add(ctx, PluginCommand { name, about, hint, keys, handler: Arc::new(callback) })
}

#[async_trait]
impl Handler for Callback {
    async fn run(&self, invocation: Invocation) -> anyhow::Result<Option<String>> {
        #[derive(Deserialize)]
        #[serde(tag = "kind", rename_all = "lowercase")]
        enum Ending {
            Success { text: Option<String> },
            Error { text: String },
        }
        let Invocation { agent, input, user } = invocation;
        let call_context =
            CallContext { role: CallbackRole::Command(user), ..CallContext::of(Some(&agent)) };
        match self
            .call(call_context, "handle", json!([{ "agent": agent, "rawInput": input }]))
            .await
        {
            Ok(Ending::Success { text }) => Ok(text),
            Ok(Ending::Error { text }) => Err(anyhow!(text)),
            Err(error) => Err(anyhow!(self.blame("the command", &error))),
        }
    }
}

pub async fn choose(call_context: &CallContext, choice: Choice) -> CallResult {
    let user = if let CallbackRole::Command(user) = &call_context.role { Some(user) } else { None };
    let user = user.context("only a command that is still running can ask the user")?;
    Ok(call_context.cancel.run_until_cancelled(user.choose(choice)).await.flatten().into())
}

pub fn status(ctx: &Context, Callback { bridge, id }: Callback, name: &str) -> anyhow::Result<()> {
    let view = Arc::new(View::new(ctx, String::new()));
    bridge.views.lock().insert(id, Arc::downgrade(&view));
    Ok(bridge.need::<Display>()?.status.add(ctx, name, view)?)
}

#[derive(Deserialize)]
pub struct PaneSpec {
    name: String,
    title: String,
    keys: bool,
}

pub fn pane(ctx: &Context, callback: Callback, spec: PaneSpec) -> anyhow::Result<()> {
    let (Callback { bridge, id }, mut view) = (callback.clone(), View::new(ctx, spec.title));
    if spec.keys {
        view.on_key = Some(Box::new(move |agent, key| {
            callback.notify(
                CallContext::of(Some(&agent)),
                "its pane",
                json!([key, { "agent": agent }]),
            );
        }));
    }
    let view = Arc::new(view);
    bridge.views.lock().insert(id, Arc::downgrade(&view));
    Ok(bridge.need::<Display>()?.panes.add(ctx, &spec.name, view)?)
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Show {
    Rows(u32, Vec<Vec<Span>>),
    Open(String),
    Say(String),
}

pub fn show(bridge: &PluginBridge, what: Show) {
    match what {
        Show::Rows(id, rows) => {
            let view = bridge.views.lock().get(&id).and_then(|view| view.upgrade());
            if let Some(view) = view {
                view.set(rows);
            }
        }
        Show::Open(name) => bridge.ctx.emit(&Shown::Open(name)),
        Show::Say(text) => bridge.ctx.emit(&Shown::Say(text)),
    }
}
