//! A script as a row: importing it, checking what it declares, and applying it.

mod adapter;
mod agent_loop;
mod agents;
mod bridge;
mod call_frame;
mod consent;
mod deny_rules;
mod display;
mod event_names;
mod fetch;
mod file_versions;
mod hooks;
mod lacks;
mod listeners;
mod node;
mod prompt;
mod queries;
mod questions;
mod services;
mod session_log;
mod skills;
mod subagents;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod tool_hooks;
mod tool_results;
mod tools;
mod variables;
mod web;
mod world;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use self::bridge::PluginBridge;
use self::consent::Consent;
use super::engine::{EngineSetup, INLINE, Machine, Modules, Snapshot};
use super::grants::GrantRequest;
use super::{Engine, permits};
use crate::kernel::{Context, Plugin};
use crate::seams::scripts::{Manifest, Script, ScriptError, ScriptFault, ScriptLimits};

const BUSY: Duration = Duration::from_secs(5);
const MEMORY_BYTES: usize = 128 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
/// For the import, and again for `apply`. Everything else waits meanwhile.
const LOADING: Duration = Duration::from_secs(10);
/// After this, start-up no longer waits for an `apply` that stands still in a command.
const LOADING_WITH_COMMAND: Duration = Duration::from_secs(2);
/// For the calls that are running when it unloads, and again for its disposers.
const UNLOADING: Duration = Duration::from_secs(2);

/// What a row runs. Files come with their text, so that an edit on disk changes nothing by itself.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Code {
    Files { main: String, modules: Snapshot },
    Text { source: String },
}

/// No user writes this. It is made of the script that a row names, and that row's config.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Config {
    #[schemars(skip)]
    pub code: Code,
    #[serde(default)]
    #[schemars(skip)]
    pub config: Value,
}

pub struct ScriptPlugin;

impl Plugin for ScriptPlugin {
    const NAME: &str = "script";
    const ABOUT: &str = "A plugin in TypeScript or JavaScript";
    const LOADS_LAST: bool = true;
    type Inject = Arc<Engine>;
    type Config = Config;

    async fn apply(ctx: &Context, engine: Arc<Engine>, config: Config) -> anyhow::Result<()> {
        let (loaded, manifest) = Loaded::admit(&engine, ctx, config).await?;
        ctx.require(&manifest.inject)?;
        loaded.bridge.begin(manifest);

        let bridge = loaded.bridge.clone();
        ctx.defer(loaded.unload());
        Ok(run_apply(bridge).await?)
    }

    async fn validate_config(ctx: &Context, config: Config) -> anyhow::Result<()> {
        let engine = ctx.get::<Engine>().context("the script engine went away")?;
        Loaded::admit(&engine, ctx, config).await.map(drop)
    }
}

async fn run_apply(bridge: Arc<PluginBridge>) -> Result<(), ScriptError> {
    let mut applied = Box::pin(bridge.handle.call(0, "apply", json!([])));
    let mut awaits_command = bridge.node.children.is_awaited.subscribe();
    let is_held_up = async {
        tokio::time::sleep(LOADING_WITH_COMMAND).await;
        awaits_command.wait_for(|is_awaited| *is_awaited).await.is_ok()
    };
    tokio::select! {
        applied = timeout(LOADING, &mut applied) => {
            bridge.consent.finish_loading();
            return applied.unwrap_or_else(|_| Err(overdue("apply"))).map(drop);
        }
        true = is_held_up => bridge.consent.finish_loading(),
    }
    let ctx = bridge.ctx.clone();
    ctx.spawn(async move {
        if let Err(error) = applied.await {
            bridge.report("its apply", &error);
        }
    });
    Ok(())
}

fn overdue(name: &str) -> ScriptError {
    ScriptError::new(ScriptFault::Timeout, format!("its {name} did not finish within {LOADING:?}"))
}

pub async fn check(
    engine: &Engine,
    script: &Script,
    config: Option<&Value>,
) -> Result<Manifest, ScriptError> {
    let (loaded, manifest) = Loaded::import(engine, &Context::root(), script, None).await?;
    if let Some(config) = config {
        loaded.call("configure", json!([config])).await?;
    }
    Ok(manifest)
}

struct Loaded {
    machine: Machine,
    bridge: Arc<PluginBridge>,
}

impl Loaded {
    /// Everything short of `apply`.
    async fn admit(
        engine: &Engine,
        ctx: &Context,
        row: Config,
    ) -> anyhow::Result<(Self, Manifest)> {
        let guards_steps = hooks::can_reject(&row.code);
        let (script, snapshot) = match row.code {
            Code::Files { main, modules } => (Script::Path(main.into()), Some(modules)),
            Code::Text { source } => (Script::Source(source), None),
        };
        let (loaded, manifest) = Self::import(engine, ctx, &script, snapshot).await?;
        loaded.bridge.guards_steps.get_or_init(|| guards_steps);
        loaded.call("configure", json!([row.config])).await?;
        let lacking = permits::beyond(&manifest.permissions, &loaded.bridge.permissions());
        if !lacking.is_empty() {
            let wanted = manifest.permissions;
            let request = GrantRequest { row: ctx.clone(), script, wanted, is_first_use: false };
            engine.grants.grant_request(request);
            bail!("it asks to {}; review that with /grant", lacking.lines().join("; "));
        }
        Ok((loaded, manifest))
    }

    async fn import(
        engine: &Engine,
        ctx: &Context,
        script: &Script,
        snapshot: Option<Snapshot>,
    ) -> Result<(Self, Manifest), ScriptError> {
        let (main, modules) = locate(engine, script, snapshot);
        let consent = Consent::new(script.clone(), engine.grants.of(script).map_err(unfit)?);
        let setup = EngineSetup {
            entry: "dsh:plugin.ts",
            modules: Arc::new(modules),
            limits: ScriptLimits {
                busy: BUSY,
                memory_bytes: MEMORY_BYTES,
                ..ScriptLimits::default()
            },
            patience: PATIENCE,
        };
        let (machine, bridge) =
            Machine::start(setup, |handle| PluginBridge::new(ctx, engine, handle, consent))?;
        let this = Self { machine, bridge };
        let declared = this.call("import", json!([main])).await?;
        let is_silent = declared["permissions"].is_null();
        let mut manifest =
            read_manifest(declared).context("its exports are wrong").map_err(unfit)?;
        // What is granted to a text would be lost at its next edit, and so it must declare.
        manifest.asks_at_first_use = is_silent && matches!(script, Script::Path(_));
        this.bridge.early_variables.check(&manifest).map_err(unfit)?;
        Ok((this, manifest))
    }

    /// Nothing is sent before the future is polled.
    fn call(
        &self,
        name: &'static str,
        arguments: Value,
    ) -> impl Future<Output = Result<Value, ScriptError>> + use<> {
        let handle = self.machine.handle().clone();
        async move {
            let called = timeout(LOADING, handle.call(0, name, arguments)).await;
            called.unwrap_or_else(|_| Err(overdue(name)))
        }
    }

    /// Runs after all that it registered has been taken back, so no new call can begin.
    async fn unload(self) {
        let _ = timeout(UNLOADING, self.bridge.call_frames.emptied()).await;
        let disposing = self.machine.handle().call(0, "dispose", json!([]));
        match timeout(UNLOADING, disposing).await {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => self.bridge.report("a disposer", &error),
            Err(_) => self.bridge.warn(&format!("its disposers did not finish in {UNLOADING:?}")),
        }
        // One long operation of QuickJS's own, such as a sort, cannot be interrupted.
        let _ = timeout(UNLOADING, self.machine.close()).await;
    }
}

fn locate(engine: &Engine, script: &Script, snapshot: Option<Snapshot>) -> (String, Modules) {
    match script {
        Script::Source(text) => (INLINE.to_owned(), Modules::inline(text)),
        Script::Path(main) => {
            let json = node::json_imports(main, &engine.launch.home, &engine.launch.cwd);
            (main.to_string_lossy().into_owned(), Modules::around(main, snapshot, json))
        }
    }
}

fn read_manifest(declared: Value) -> anyhow::Result<Manifest> {
    let manifest: Manifest = crate::support::json_value::read(&declared)?;
    permits::check(&manifest.permissions).context("permissions")?;
    Ok(manifest)
}

fn unfit(error: anyhow::Error) -> ScriptError {
    ScriptError::new(ScriptFault::Exception, format!("{error:#}"))
}
