//! What a script can do with agents and their sessions.

use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::bridge::{CallResult, PluginBridge};
use super::call_frame::{CallContext, CallbackRole};
use crate::core::agent::{Agent, Agents, Queue};
use crate::core::llm::DefaultModel;
use crate::core::session::Start;
use crate::log::{self, Block, History, Message, Record, RequestContext, Seq, Source};
use crate::seams::launch::Launch;
use crate::seams::presets::Presets;
use crate::seams::scripts::Thrown;

const MOST_OPENED: usize = 32;

/// Text, given as a string or as blocks.
#[derive(Deserialize)]
#[serde(from = "Written")]
pub struct Content(pub String);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text, or a list of content blocks")]
enum Written {
    Text(String),
    Blocks(Vec<Block>),
}

impl From<Written> for Content {
    fn from(written: Written) -> Self {
        Self(match written {
            Written::Text(text) => text,
            Written::Blocks(blocks) => Message { content: blocks, ..Message::user("") }.text(),
        })
    }
}

/// A message as a script gives it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text, or a message with `content`")]
pub enum Said {
    Whole { id: String, role: log::Role, content: Vec<Block>, source: Value },
    Partly { content: Content, source: Option<Value> },
    Text(String),
}

/// A plugin finds its own messages in the log by the details of their source, so those are kept.
fn source_of(written: Value) -> Option<Source> {
    written["kind"].as_str()?;
    let has_details = written.as_object()?.len() > 2;
    match Source::deserialize(&written).ok()? {
        Source::Plugin { .. } if has_details => Some(Source::Other(written)),
        source => Some(source),
    }
}

impl Said {
    fn text(self) -> String {
        match self {
            Self::Whole { content, .. } => Content::from(Written::Blocks(content)).0,
            Self::Partly { content: Content(text), .. } | Self::Text(text) => text,
        }
    }

    /// It cannot pass for the words of the user, the model or a tool.
    pub fn context(self, plugin: &str) -> Message {
        let source = match &self {
            Self::Whole { source, .. } | Self::Partly { source: Some(source), .. } => {
                source_of(source.clone())
            }
            _ => None,
        };
        let message = Message::context(plugin, self.text());
        match source {
            Some(source @ Source::Plugin { .. }) => Message { source, ..message },
            Some(Source::Other(other)) if other["kind"] != "model" && other["kind"] != "tool" => {
                Message { source: Source::Other(other), ..message }
            }
            _ => message,
        }
    }

    /// A whole message is taken as it is.
    pub fn into_given(self, plugin: &str) -> Message {
        match self {
            Self::Whole { id, role, content, source } => {
                let source = source_of(source).unwrap_or(Source::Plugin { plugin: plugin.into() });
                Message { id, role, content, source }
            }
            other => other.context(plugin),
        }
    }

    /// A whole message keeps its id and its source, so that a hook can hand back what it was given.
    pub fn message(self, plugin: &str) -> Message {
        let message = self.into_given(plugin);
        if message.result().is_some() || message.calls().count() > 0 {
            return Message::context(plugin, message.text());
        }
        Message { role: log::Role::User, ..message }
    }
}

/// What a script appended. Under a type of ours it could forge a change of sandbox.
#[derive(Serialize, Deserialize)]
struct Appended {
    plugin: String,
    #[serde(rename = "type")]
    kind: String,
    data: Value,
}

impl Record for Appended {
    const TYPE: &str = "plugin/event";
}

/// Those in its scope and those that it opened, oldest first.
fn visible(bridge: &PluginBridge) -> Vec<Arc<Agent>> {
    let mut agents = bridge.engine.agents.lock().clone();
    agents.retain(|agent| bridge.ctx.encloses(agent.ctx()) || is_own(bridge, agent));
    agents
}

fn is_own(bridge: &PluginBridge, agent: &Arc<Agent>) -> bool {
    bridge.opened.lock().iter().any(|it| Arc::ptr_eq(it, agent))
}

pub fn list(bridge: &PluginBridge) -> Value {
    json!(visible(bridge))
}

pub fn find(bridge: &PluginBridge, id: &str) -> anyhow::Result<Arc<Agent>> {
    let found = visible(bridge).into_iter().find(|agent| agent.session().id().0 == id);
    found.with_context(|| format!("agent {id} is not open"))
}

/// The one that the script was called for, or else the newest that is nobody's helper.
pub fn current(bridge: &PluginBridge, call_context: &CallContext) -> anyhow::Result<Arc<Agent>> {
    let leads = |it: &Arc<Agent>| !it.session().header().is_subagent() && !is_own(bridge, it);
    let agent = call_context.agent.clone().or_else(|| visible(bridge).into_iter().rfind(leads));
    agent.context("no session is open yet; do this in a tool, a command or a listener")
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Act {
    Header,
    Status,
    Messages,
    Cancel,
    Followup(Said),
    Steer(Said),
    Inject(Said),
    Append(String, Value),
    /// Those from this one on.
    Events(Seq),
    Request,
    Conclude,
}

/// The agent that the script was called for can still be reached while it closes.
pub fn named(
    bridge: &PluginBridge,
    call_context: &CallContext,
    id: &str,
) -> anyhow::Result<Arc<Agent>> {
    let known = call_context.agent.clone().filter(|agent| agent.session().id().0 == id);
    known.map_or_else(|| find(bridge, id), Ok)
}

fn header_of(agent: &Agent) -> Value {
    let header = agent.session().header();
    let mut shown = json!(header);
    if header.is_subagent() {
        shown["origin"] = "subagent".into();
    }
    if let Some(preset) = agent.ctx().get::<dyn Presets>().and_then(|it| it.chosen(agent)) {
        shown["agentPreset"] = preset.id.clone().into();
    }
    shown
}

/// What the last request went by, and the model that the next is meant for.
fn request_of(agent: &Agent) -> Value {
    let session = agent.session();
    json!({
        "header": session.history(|history| json!(history.header())),
        "context": session.latest::<RequestContext>(),
        "options": agent.ctx().get::<dyn DefaultModel>().map(|models| models.choice_of(agent)),
    })
}

pub fn act_on(
    bridge: &PluginBridge,
    call_context: &CallContext,
    (id, act): (String, Act),
) -> CallResult {
    let agent = named(bridge, call_context, &id)?;
    let session = agent.session();
    // Otherwise it is news, which can start only a few turns in a row.
    let is_prompt = matches!(call_context.role, CallbackRole::Command(_)) || is_own(bridge, &agent);
    match act {
        Act::Header => return Ok(header_of(&agent)),
        Act::Request => return Ok(request_of(&agent)),
        Act::Events(first) => return Ok(bridge.log_tails.read(bridge, &agent, first)?),
        Act::Conclude => agent.conclude_turn(),
        Act::Status => return Ok(json!(*agent.status().borrow())),
        Act::Messages => return Ok(session.history(|it| json!(Vec::from_iter(it.messages())))),
        Act::Cancel => drop(agent.cancel()),
        Act::Followup(said) if is_prompt => agent.send(Queue::NextTurn, Message::user(said.text())),
        Act::Steer(said) if is_prompt => agent.send(Queue::NextStep, Message::user(said.text())),
        Act::Followup(said) | Act::Steer(said) => agent.wake(said.context(&bridge.id)),
        Act::Inject(said) => agent.send(Queue::NextStep, said.context(&bridge.id)),
        Act::Append(kind, data) => {
            let seq = session.history(History::next_seq);
            session.append(&Appended { plugin: bridge.id.clone(), kind, data });
            return Ok(seq.into());
        }
    }
    Ok(Value::Null)
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wait {
    Idle,
    Close,
}

pub async fn wait_on(bridge: &PluginBridge, (id, wait): (String, Wait)) -> CallResult {
    let agent = find(bridge, &id)?;
    match wait {
        Wait::Idle => _ = bridge.handle.closed().run_until_cancelled(agent.idle()).await,
        Wait::Close if is_own(bridge, &agent) => {
            agent.close().await;
            bridge.opened.lock().retain(|it| !Arc::ptr_eq(it, &agent));
        }
        Wait::Close => {
            return Err(anyhow!("a plugin can close only an agent that it opened").into());
        }
    }
    Ok(Value::Null)
}

pub async fn open(bridge: &Arc<PluginBridge>) -> CallResult {
    if bridge.opened.lock().len() >= MOST_OPENED {
        return Err(anyhow!("it has {MOST_OPENED} agents open already; close some").into());
    }
    let options = bridge.need::<Launch>()?.flags.agent.clone();
    let agent = bridge.need::<dyn Agents>()?.open(Start::New, options).await?;
    bridge.opened.lock().push(agent.clone());
    let opened = Arc::downgrade(&agent);
    bridge.ctx.defer(async move {
        if let Some(agent) = opened.upgrade() {
            agent.close().await;
        }
    });
    Ok(json!(agent))
}

pub fn interrupted() -> Thrown {
    Thrown::new("AbortError", "it was interrupted")
}
