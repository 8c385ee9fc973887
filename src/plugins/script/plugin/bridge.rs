//! The Rust side of one plugin: every call that it can make arrives here.
//!
//! The script may have tampered with our JavaScript, so every permission is checked on this side.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock, Weak};

use anyhow::ensure;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call_frame::{CallContext, CallFrames, Callback};
use super::consent::Consent;
use super::node::{self, NodeState};
use super::variables::{self, EarlyVariables};
use super::{
    adapter, agent_loop, agents, display, fetch, listeners, prompt, queries, questions, services,
    session_log, skills, subagents, tools, web, world,
};
use crate::core::agent::Agent;
use crate::core::llm::ModelInfo;
use crate::kernel::{Context, Service};
use crate::plugins::script::Engine;
use crate::plugins::script::engine::{Handle, HostRequest, Owner, Port};
use crate::seams::display::View;
use crate::seams::proxy::Proxies;
use crate::seams::scripts::{ScriptError, ScriptFault, Thrown};
use crate::support::json_value::{self, Segment};

/// They are kept outside the script's own memory, so they need a bound of their own.
const MOST_REGISTRATIONS: usize = 5000;
const MOST_WARNINGS: usize = 50;

pub struct PluginBridge {
    pub ctx: Context,
    /// The id of its row.
    pub id: String,
    pub engine: Engine,
    pub handle: Handle,
    pub runtime: tokio::runtime::Handle,
    pub call_frames: CallFrames,
    pub downloads: fetch::Downloads,
    pub promised: services::PendingPromises,
    pub views: Mutex<HashMap<u32, Weak<View>>>,
    /// The models of each provider that the plugin is.
    pub models: Mutex<HashMap<String, Vec<ModelInfo>>>,
    /// The agents that it opened itself.
    pub opened: Mutex<Vec<Arc<Agent>>>,
    pub log_tails: session_log::LogTails,
    /// Whether its code has a way to reject a step.
    pub guards_steps: OnceLock<bool>,
    parts: Mutex<HashMap<u32, Context>>,
    pub consent: Consent,
    pub early_variables: EarlyVariables,
    pub node: NodeState,
    warnings: Mutex<BTreeSet<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Registration {
    Tool(tools::Spec),
    Listener(String),
    Section(prompt::SectionSpec),
    Variable(String),
    Command(display::CommandSpec),
    Status(String),
    Pane(display::PaneSpec),
    Adapter(adapter::Spec),
    Service(String),
    Loop(()),
    Context(String),
    Restriction(tools::Restriction),
    Skills(()),
    Searcher(String),
}

impl PluginBridge {
    pub fn new(ctx: &Context, engine: &Engine, handle: Handle, consent: Consent) -> Self {
        let (call_frames, promised, views, opened) = Default::default();
        let (parts, early_variables, node, warnings) = Default::default();
        Self {
            ctx: ctx.clone(),
            id: ctx.row_id(),
            engine: engine.clone(),
            handle,
            runtime: tokio::runtime::Handle::current(),
            call_frames,
            downloads: fetch::Downloads::new(Proxies::new(&engine.launch.env)),
            promised,
            views,
            models: Mutex::default(),
            opened,
            log_tails: Default::default(),
            guards_steps: OnceLock::new(),
            parts,
            consent,
            early_variables,
            node,
            warnings,
        }
    }

    pub fn need<S: Service + ?Sized>(&self) -> anyhow::Result<Arc<S>> {
        self.ctx.need()
    }

    pub fn warn(&self, text: &str) {
        let mut warnings = self.warnings.lock();
        if warnings.len() < MOST_WARNINGS && warnings.insert(text.to_owned()) {
            self.engine.notices.post(format!("plugin `{}`: {text}", self.id));
        }
    }

    pub fn report(&self, what: &str, error: &ScriptError) {
        if error.kind != ScriptFault::Cancelled {
            self.warn(&format!("{what} failed: {error}"));
        }
    }

    fn print(&self, line: &Value) {
        let text = line["text"].as_str().unwrap_or_default();
        tracing::info!(row = self.id, "{text}");
        if line["level"] == "warn" || line["level"] == "error" {
            self.warn(&text[..text.floor_char_boundary(2000)]);
        }
    }

    /// With an agent's id, it holds for that agent alone.
    fn register(
        self: &Arc<Self>,
        (id, what, agent): (u32, Registration, Option<String>),
    ) -> anyhow::Result<()> {
        let count = self.parts.lock().len();
        ensure!(count < MOST_REGISTRATIONS, "it has registered {count} things already");
        let part = match agent {
            Some(agent) => self.ctx.part_over(agents::find(self, &agent)?.ctx()),
            None => self.ctx.part(),
        };
        let callback = Callback { bridge: self.clone(), id };
        let ctx = &part;
        let registered = match what {
            Registration::Tool(spec) => tools::register(ctx, callback, spec),
            Registration::Listener(event) => listeners::register(ctx, callback, event),
            Registration::Section(spec) => prompt::section(ctx, callback, spec),
            Registration::Variable(name) => prompt::variable(ctx, callback, &name),
            Registration::Command(spec) => display::command(ctx, callback, spec),
            Registration::Status(name) => display::status(ctx, callback, &name),
            Registration::Pane(spec) => display::pane(ctx, callback, spec),
            Registration::Adapter(spec) => adapter::register(ctx, callback, spec),
            Registration::Service(name) => services::provide(ctx, callback, &name),
            Registration::Loop(()) => agent_loop::provide(ctx, callback),
            Registration::Context(name) => prompt::context(ctx, callback, &name),
            Registration::Restriction(names) => tools::restrict(ctx, callback, names),
            Registration::Skills(()) => skills::provide(ctx, callback),
            Registration::Searcher(name) => web::provide(ctx, callback, &name),
        };
        self.parts.lock().insert(id, part);
        registered.inspect_err(|_| self.unregister(id))
    }

    fn unregister(&self, id: u32) {
        self.views.lock().remove(&id);
        let part = self.parts.lock().remove(&id);
        part.inspect(|part| self.runtime.block_on(part.close()));
    }

    async fn serve(
        self: Arc<Self>,
        call_context: Arc<CallContext>,
        name: &str,
        input: Value,
    ) -> CallResult {
        match name {
            "fs" => world::fs(&self, &call_context, read(input)?).await,
            "shell" => world::shell(&self, &call_context, read(input)?).await,
            "fetch" => self.downloads.start(&self, &call_context, read(input)?).await,
            "node" => node::serve(&self, call_context, read(input)?).await,
            "body" => self.downloads.read(&call_context, read(input)?).await,
            "ask" => adapter::ask(&self, &call_context, read(input)?).await,
            "open" => agents::open(&self).await,
            "agent" => agents::wait_on(&self, read(input)?).await,
            "choose" => display::choose(&call_context, read(input)?).await,
            "chunk" => adapter::pass_on(&call_context).await,
            "turn" => agent_loop::advance(&self, &call_context, read(input)?).await,
            "subagent" => subagents::serve(&self, &call_context, read(input)?).await,
            "question" => questions::put(&self, &call_context, read(input)?).await,
            "credential" => variables::credential(&self, &call_context, read(input)?).await,
            "settle" => services::settle(&self, read(input)?).await,
            "dispatch" => services::dispatch(&self, read(input)?).await,
            _ => Err(unknown(name)),
        }
    }
}

pub type CallResult = Result<Value, Thrown>;

impl Port for PluginBridge {
    fn now(self: Arc<Self>, owner: Owner, name: &str, input: Value) -> CallResult {
        let _runtime = self.runtime.enter();
        let (call_context, launch) =
            (|| self.call_frames.call_context(owner, &self.handle), &self.engine.launch);
        match name {
            "print" => self.print(&input),
            "env" => return variables::read(&self, &call_context(), read(input)?),
            "variables" => return Ok(variables::names(&self)),
            "node" => return node::serve_now(&self, call_context(), read(input)?),
            "facts" => return Ok(json!({ "cwd": launch.cwd.to_string_lossy(), "id": self.id })),
            "hangUp" => self.downloads.end(read(input)?),
            _ if self.consent.is_importing() => return Err(too_early()),
            "register" => self.register(read(input)?)?,
            "unregister" => self.unregister(read(input)?),
            "models" => adapter::list_models(&self, read(input)?),
            "emit" => services::emit(&self, read(input)?),
            "show" => display::show(&self, read(input)?),
            "lookup" => return Ok(services::lookup(&self.ctx, &read::<String>(input)?)),
            "service" => return services::call(&self, &call_context(), read(input)?),
            "tools" => return Ok(tools::schemas(&self, &call_context())?),
            "observed" => world::observed(&self, &call_context(), read(input)?),
            "query" => return queries::answer(&self, &call_context(), read(input)?),
            "agents" => return Ok(agents::list(&self)),
            "agent" => return agents::act_on(&self, &call_context(), read(input)?),
            _ => return Err(unknown(name)),
        }
        Ok(Value::Null)
    }

    fn later(self: Arc<Self>, HostRequest { owner, name, arguments, answer }: HostRequest) {
        if self.consent.is_importing() && name != "node" {
            return answer.send(Err(too_early()));
        }
        let (call_context, runtime) =
            (self.call_frames.call_context(owner, &self.handle), self.runtime.clone());
        runtime.spawn(async move { answer.send(self.serve(call_context, &name, arguments).await) });
    }

    fn trouble(&self, error: ScriptError) {
        self.warn(&error.to_string());
    }
}

pub fn read<T: DeserializeOwned>(input: Value) -> Result<T, Thrown> {
    json_value::read(&input).map_err(|mut misfit| {
        // The path starts with how our own JavaScript packed the value, which is no help.
        let field = misfit.path.pop().filter(|last| matches!(last, Segment::Key(_)));
        misfit.path = Vec::from_iter(field);
        Thrown::new("TypeError", misfit.to_string())
    })
}

fn too_early() -> Thrown {
    Thrown::new("Error", "this cannot be done while the plugin is imported; do it in `apply`")
}

fn unknown(name: &str) -> Thrown {
    Thrown::new("TypeError", format!("there is no call `{name}`"))
}
