//! `ctx.fs` and `ctx.shell`. They go through the agent's execution world, so its sandbox holds too.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::bridge::{CallResult, PluginBridge};
use super::call_frame::{CallContext, CallbackRole};
use super::consent::Need;
use super::file_versions::{Expected, note_seen, refuse_new_mark, text_of, version_of, written};
use super::{agents, deny_rules, node};
use crate::core::agent::{Agent, Step};
use crate::core::other_agents::FileUse;
use crate::log::CallId;
use crate::plugins::script::permits;
use crate::seams::approval::Action;
use crate::seams::fs::{
    Found, Fs, GrepOptions, Opened, Page, Resolved, Search, Window, is_withheld,
};
use crate::seams::scripts::{Permissions, Thrown};
use crate::seams::shell::{Command, End, Language, Place, Shell, Streams};
use crate::seams::subprocess::{Exit, locate};
use crate::seams::tools::{
    Access, CallScope, Caller, Dialect, Execution, Output, Script, Target, ToolError,
};
use crate::support::capture::Capture;
use crate::support::file_calls::{lies_in_closed, why_closed};

const MOST_FOUND: usize = 10_000;

/// The seams serve tool calls, so what a plugin does is dressed as one. No pipeline sees it.
pub fn execution_for(
    bridge: &PluginBridge,
    call_context: &CallContext,
) -> anyhow::Result<Execution> {
    let (call_id, sandbox) = match &call_context.role {
        CallbackRole::Tool { call_id, sandbox } => (call_id.clone(), *sandbox),
        _ => (CallId::default(), None),
    };
    let agent = agents::current(bridge, call_context)?;
    Ok(Execution {
        step: Step { agent, at: call_context.at, cancel: call_context.cancel.clone() },
        call_id,
        name: bridge.id.clone(),
        arguments: Value::Null,
        title: String::new(),
        access: Access::Write,
        target: Target::Answer(Ok(Output::default())),
        caller: Caller::Plugin,
        scope: CallScope::with_grant(sandbox).into(),
    })
}

fn thrown(error: ToolError) -> Thrown {
    Thrown::new("Error", error.message).with("code", error.code)
}

/// The places that a plugin may touch in one way. Only the world knows where its links lead.
struct PathAccess<'a> {
    fs: &'a dyn Fs,
    agent: &'a Agent,
    verb: &'static str,
    roots: Vec<PathBuf>,
    workspace: PathBuf,
    /// dsh's own folder, which no grant opens.
    closed: PathBuf,
}

impl<'a> PathAccess<'a> {
    async fn of(
        bridge: &PluginBridge,
        (fs, agent): (&'a dyn Fs, &'a Agent),
        verb: &'static str,
        declared: &[&[String]],
    ) -> Result<Self, Thrown> {
        let mut entries = vec![locate(agent.cwd(), "."), bridge.engine.launch.home.clone()];
        entries.extend(declared.iter().copied().flatten().map(|it| locate(agent.cwd(), it)));
        let mut found = fs.resolve(agent, entries).await.map_err(thrown)?.into_iter();
        let workspace = found.next().context("the workspace cannot be found")?;
        let closed = found.next().context("dsh's own folder cannot be found")?.real;
        // A link that came with the workspace must not widen a grant, though `/tmp` may be one.
        let root = |it: Resolved| match it.written.strip_prefix(&workspace.written) {
            Ok(inside) if !inside.starts_with("..") => workspace.real.join(inside),
            _ => it.real,
        };
        let roots = found.map(root).collect();
        Ok(Self { fs, agent, verb, roots, workspace: workspace.real, closed })
    }

    async fn resolve(&self, paths: Vec<&str>) -> Result<Vec<Resolved>, Thrown> {
        let paths = paths.into_iter().map(|path| locate(&self.agent.here(), path)).collect();
        self.fs.resolve(self.agent, paths).await.map_err(thrown)
    }

    /// A path that could not be resolved still has its `..`.
    fn covers(&self, real: &Path) -> bool {
        let is_resolved = real.iter().all(|name| name != "..");
        is_resolved && !self.is_closed(real) && self.roots.iter().any(|root| real.starts_with(root))
    }

    fn is_closed(&self, real: &Path) -> bool {
        lies_in_closed(&self.closed, &self.workspace, real)
    }

    fn check(&self, real: &Path) -> Result<String, Thrown> {
        if self.is_closed(real) {
            return Err(permits::refusal(why_closed(real)));
        }
        let refused = || permits::denial(&format!("{} {}", self.verb, real.display()), self.verb);
        self.covers(real).then(|| real.to_string_lossy().into_owned()).ok_or_else(refused)
    }

    /// Gives the path to use, with no link left in it.
    async fn admit(&self, path: &str) -> Result<String, Thrown> {
        self.check(&self.resolve(vec![path]).await?.pop().map(|it| it.real).unwrap_or_default())
    }

    async fn open(&self, call: &Execution, path: &str) -> Result<Opened, Thrown> {
        let file = self.fs.open(call, &self.admit(path).await?).await.map_err(thrown)?;
        // A link may have been put there meanwhile.
        self.check(file.stamp.path.as_ref()).map(|_| file)
    }

    async fn search(&self, Query { pattern, path, include }: Query) -> Result<Search, Thrown> {
        let path = Some(self.admit(path.as_deref().unwrap_or(".")).await?);
        let grep = GrepOptions { include, ..GrepOptions::default() };
        Ok(Search { pattern, path, limit: MOST_FOUND, grep })
    }

    async fn within<T: Serialize>(&self, found: Found<T>, path: fn(&T) -> &str) -> CallResult {
        if found.more {
            let message = format!("there are more than {MOST_FOUND} matches; narrow the search");
            return Err(Thrown::new("RangeError", message));
        }
        let places = self.resolve(found.items.iter().map(path).collect()).await?;
        let kept = found.items.iter().zip(places).filter(|(_, place)| self.covers(&place.real));
        Ok(kept.map(|(item, _)| json!(item)).collect())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileOp {
    Read(String),
    Write(String, String, Option<Expected>),
    Stat(String),
    Seen(String),
    List(String),
    Glob(Query),
    Grep(Query),
}

impl FileOp {
    fn path(&self) -> &str {
        match self {
            Self::Read(path)
            | Self::Write(path, ..)
            | Self::Stat(path)
            | Self::Seen(path)
            | Self::List(path) => path,
            Self::Glob(query) | Self::Grep(query) => query.path.as_deref().unwrap_or("."),
        }
    }
}

#[derive(Deserialize)]
pub struct Query {
    pattern: String,
    path: Option<String>,
    include: Option<String>,
}

/// For a script that emits `fs/observed`. It blocks, so that the next call finds the file seen.
pub fn observed(bridge: &PluginBridge, call_context: &CallContext, path: String) {
    // A file that cannot be read stays unseen, which is the safe side.
    let _ = bridge.runtime.block_on(fs(bridge, call_context, FileOp::Seen(path)));
}

async fn admit_by_rules(
    bridge: &PluginBridge,
    call_context: &CallContext,
    path: PathBuf,
    used: FileUse,
) -> Result<(), Thrown> {
    let admitted = deny_rules::admit(bridge, call_context, Action::File(&path, used)).await;
    admitted.map_err(|error| thrown(ToolError::new("FS_PERMISSION_DENIED", error.message)))
}

pub async fn fs(bridge: &PluginBridge, call_context: &CallContext, op: FileOp) -> CallResult {
    let (fs, call) = (&*bridge.need::<dyn Fs>()?, &execution_for(bridge, call_context)?);
    let located = locate(&call.agent().here(), op.path());
    if bridge.consent.asks_at_first_use() {
        node::admit(bridge, call_context, located.clone(), matches!(op, FileOp::Write(..))).await?;
    }
    let world = (fs, &**call.agent());
    let Permissions { read, write, .. } = &bridge.permissions();
    let reach = match op {
        FileOp::Write(..) => PathAccess::of(bridge, world, "write", &[write]).await?,
        _ => PathAccess::of(bridge, world, "read", &[read, write]).await?,
    };
    match op {
        FileOp::Read(path) => {
            let file = reach.open(call, &path).await?;
            // What a tool reads is meant for the model, above all if it has taken the place of `read`.
            let is_for_model = matches!(call_context.role, CallbackRole::Tool { .. });
            if is_for_model && is_withheld(call.agent(), &path).await {
                let message = format!("the user's rules keep {path} from the model");
                return Err(thrown(ToolError::new("FS_PERMISSION_DENIED", message)));
            }
            admit_by_rules(bridge, call_context, located, FileUse::READ).await?;
            Ok(text_of(&file).map_err(thrown)?.into())
        }
        FileOp::Write(path, text, expected) => {
            // Its result has the text that the file held before.
            admit_by_rules(bridge, call_context, located, FileUse::BOTH).await?;
            let file = reach.open(call, &path).await?;
            refuse_new_mark(&file, &text).map_err(thrown)?;
            if let Some(expected) = expected {
                expected.check(&file).map_err(thrown)?;
            }
            Ok(written(&file, &fs.save(call, &file, text.into()).await.map_err(thrown)?))
        }
        FileOp::Seen(path) => {
            note_seen(fs, call, &reach.admit(&path).await?).await.map_err(thrown)?;
            Ok(Value::Null)
        }
        FileOp::Stat(path) => {
            let real = reach.admit(&path).await?;
            if reach.resolve(vec![&real]).await?.iter().any(|it| it.is_folder) {
                return Ok(json!({ "type": "directory", "version": "" }));
            }
            let Opened { stamp, content, .. } = reach.open(call, &real).await?;
            let shown =
                |version| json!({ "type": "file", "version": version, "size": content.len() });
            Ok(version_of(&stamp).map_or(Value::Null, shown))
        }
        FileOp::List(path) => {
            let window = Window {
                first: 1,
                lines: MOST_FOUND as u64,
                bytes: 1 << 20,
                width: 1,
                verbatim: false,
            };
            match fs.read(call, &reach.admit(&path).await?, window).await.map_err(thrown)? {
                Page::Directory(names) => Ok(names.items.into()),
                _ => Err(Thrown::new("Error", format!("{path} is not a folder"))),
            }
        }
        FileOp::Glob(query) => {
            let found = fs.glob(call, reach.search(query).await?).await.map_err(thrown)?;
            reach.within(found, String::as_str).await
        }
        FileOp::Grep(query) => {
            let found = fs.grep(call, reach.search(query).await?).await.map_err(thrown)?;
            reach.within(found, |it| &it.path).await
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    command: Line,
    workdir: Option<String>,
    timeout_ms: Option<u64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a command, or a list of its words")]
enum Line {
    Text(String),
    Words(Vec<String>),
}

impl Run {
    fn as_script(&self, language: Language, agent: &Agent) -> Script {
        let text = match &self.command {
            Line::Text(text) => text.clone(),
            Line::Words(words) => shell_words::join(words),
        };
        let dialect = match language {
            Language::Bash => Dialect::Bash,
            Language::PowerShell => Dialect::Other,
        };
        let folder = locate(&agent.here(), self.workdir.as_deref().unwrap_or("."));
        Script { text, folder: Some(folder.to_string_lossy().into_owned()), dialect }
    }
}

pub async fn shell(bridge: &PluginBridge, call_context: &CallContext, run: Run) -> CallResult {
    let need = match &run.command {
        Line::Text(text) => Need::Script(text),
        Line::Words(words) => Need::Command(words),
    };
    let shell = bridge.need::<dyn Shell>()?;
    let call = execution_for(bridge, call_context)?;
    // First, so that the user is not asked to grant what a rule would then refuse.
    let judged = run.as_script(shell.language(), call.agent());
    deny_rules::admit(bridge, call_context, Action::Run(&judged)).await.map_err(thrown)?;
    bridge.require(call_context, need).await?;
    let permissions = &bridge.permissions();
    let script = match &run.command {
        Line::Text(text) => permits::script(permissions, text, shell.language())?,
        Line::Words(words) => permits::command(permissions, words, shell.language())?,
    };
    let mut workdir = None;
    if let Some(folder) = run.workdir {
        let (fs, workspace) = (bridge.need::<dyn Fs>()?, [".".to_owned()]);
        let folders = [&workspace[..], &permissions.read, &permissions.write];
        let reach = PathAccess::of(bridge, (&*fs, call.agent()), "read", &folders).await?;
        let folder = reach.admit(&folder).await?;
        let words = match run.command {
            Line::Text(text) => permits::words(&text).unwrap_or_default(),
            Line::Words(words) => words,
        };
        if let Some(placed) = permits::placed(words, folder.as_ref(), &reach.workspace) {
            bridge.require(call_context, Need::Command(&placed)).await?;
        }
        workdir = Some(folder);
    }
    let timeout = run.timeout_ms.map(Duration::from_millis);
    let command =
        Command { script, workdir, timeout, place: Place::Foreground, streams: Streams::Apart };
    let ran = shell.run(&call, command).await.map_err(thrown)?;
    let (code, signal) = match &ran.end {
        End::Exited(Exit::Code(code)) => (Some(code), None),
        End::Exited(Exit::Signal(name)) => (None, Some(name)),
        _ => (None, None),
    };
    let stream = |mut capture: Capture| {
        let text = capture.text();
        json!({ "text": text, "truncated": capture.was_cut() })
    };
    let (stdout, stderr) = ran.apart.map(|it| (stream(it.stdout), stream(it.stderr))).unzip();
    Ok(json!({
        "exitCode": code,
        "signal": signal,
        "timedOut": matches!(ran.end, End::TimedOut(_)),
        "aborted": matches!(ran.end, End::Cancelled),
        "stdout": stdout,
        "stderr": stderr,
    }))
}
