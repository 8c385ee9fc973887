//! `ctx.fs` and `ctx.shell`. They go through the agent's execution world, so its sandbox holds too.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::agents;
use super::bridge::{Answered, Bridge};
use super::scene::{Role, Stage};
use crate::plugins::script::permits;
use crate::seams::agent::Step;
use crate::seams::fs::{Fs, Opened, Page, Search, Window};
use crate::seams::scripts::Thrown;
use crate::seams::shell::{Command, End, Place, Shell};
use crate::seams::subprocess::Exit;
use crate::seams::tools::{Access, Execution, Notes, Output, Target, ToolError};
use crate::session::CallId;
use crate::support::file::without_bom;
use crate::support::path::expand;

const MOST_FOUND: usize = 10_000;

/// The seams serve tool calls, so what a plugin does is dressed as one. No pipeline sees it.
fn errand(bridge: &Bridge, stage: &Stage) -> anyhow::Result<Execution> {
    let (call_id, sandbox) = match &stage.role {
        Role::Tool { call_id, sandbox } => (call_id.clone(), *sandbox),
        _ => (CallId::default(), None),
    };
    let agent = agents::current(bridge, stage)?;
    Ok(Execution {
        step: Step { agent, at: stage.at, cancel: stage.cancel.clone() },
        call_id,
        name: bridge.id.clone(),
        arguments: Value::Null,
        title: String::new(),
        access: Access::Write,
        target: Target::Answer(Ok(Output::default())),
        notes: Notes { sandbox, from_plugin: true, ..Notes::default() }.into(),
    })
}

fn thrown(error: ToolError) -> Thrown {
    Thrown::new("Error", error.message).with("code", error.code)
}

/// The places that a plugin may touch in one way.
struct Reach<'a> {
    cwd: &'a Path,
    verb: &'static str,
    roots: Vec<PathBuf>,
}

impl<'a> Reach<'a> {
    fn new(call: &'a Execution, verb: &'static str, declared: &[&Vec<String>]) -> Self {
        let mut this = Self { cwd: call.agent().cwd(), verb, roots: Vec::new() };
        this.roots = declared.iter().copied().flatten().map(|root| this.absolute(root)).collect();
        // A link that the workspace brought along must not widen a grant, but `/tmp` may be one.
        let outside = this.roots.iter().filter(|root| !root.starts_with(this.cwd));
        let real: Vec<_> = outside.filter_map(|root| root.canonicalize().ok()).collect();
        this.roots.extend(real);
        this
    }

    fn absolute(&self, path: &str) -> PathBuf {
        let mut plain = PathBuf::new();
        for part in self.cwd.join(expand(path.as_ref())).components() {
            if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
        }
        plain
    }

    /// Gives the path to use, which has no `..` left for a link to bend.
    fn admit(&self, path: &str) -> Result<String, Thrown> {
        let plain = self.absolute(path);
        let real = plain.canonicalize().unwrap_or_else(|_| plain.clone());
        match [&plain, &real]
            .into_iter()
            .find(|it| !self.roots.iter().any(|root| it.starts_with(root)))
        {
            Some(refused) => {
                Err(permits::denial(&format!("{} {}", self.verb, refused.display()), self.verb))
            }
            None => Ok(plain.to_string_lossy().into_owned()),
        }
    }

    /// Only the world knows for sure where a link leads.
    async fn open(&self, fs: &dyn Fs, call: &Execution, path: &str) -> Result<Opened, Thrown> {
        let file = fs.open(call, &self.admit(path)?).await.map_err(thrown)?;
        self.admit(&file.stamp.path)?;
        Ok(file)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileOp {
    Read(String),
    Write(String, String),
    List(String),
    Glob(Query),
    Grep(Query),
}

#[derive(Deserialize)]
pub struct Query {
    pattern: String,
    path: Option<String>,
    include: Option<String>,
}

pub async fn fs(bridge: &Bridge, stage: &Stage, op: FileOp) -> Answered {
    let (fs, call) = (&*bridge.need::<dyn Fs>()?, &errand(bridge, stage)?);
    let permissions = bridge.permissions();
    let readable = Reach::new(call, "read", &[&permissions.read, &permissions.write]);
    let search = |Query { pattern, path, include }| {
        let path = readable.admit(path.as_deref().unwrap_or("."));
        path.map(|path| Search { pattern, path: Some(path), include, limit: MOST_FOUND })
    };
    Ok(match op {
        FileOp::Read(path) => {
            let file = readable.open(fs, call, &path).await?;
            if !file.exists() {
                return Err(thrown(ToolError::new(
                    "FS_NOT_FOUND",
                    format!("{path} does not exist"),
                )));
            }
            let text = String::from_utf8_lossy(&file.content);
            without_bom(&text).into()
        }
        FileOp::Write(path, text) => {
            let file =
                Reach::new(call, "write", &[&permissions.write]).open(fs, call, &path).await?;
            fs.save(call, &file, text.into()).await.map_err(thrown)?.into()
        }
        FileOp::List(path) => {
            let window = Window { first: 1, lines: MOST_FOUND as u64, bytes: 1 << 20, width: 1 };
            match fs.read(call, &readable.admit(&path)?, window).await.map_err(thrown)? {
                Page::Directory(names) => names.items.into(),
                Page::File(_) => {
                    return Err(Thrown::new("Error", format!("{path} is not a folder")));
                }
            }
        }
        FileOp::Glob(query) => {
            let found = fs.glob(call, search(query)?).await.map_err(thrown)?.items.into_iter();
            found.filter(|path| readable.admit(path).is_ok()).collect()
        }
        FileOp::Grep(query) => {
            let found = fs.grep(call, search(query)?).await.map_err(thrown)?.items.into_iter();
            found.filter(|it| readable.admit(&it.path).is_ok()).map(|it| json!(it)).collect()
        }
    })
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

pub async fn shell(bridge: &Bridge, stage: &Stage, run: Run) -> Answered {
    let permissions = bridge.permissions();
    let script = match run.command {
        Line::Text(text) => permits::script(permissions, &text)?,
        Line::Words(words) => permits::script(permissions, &permits::quoted(&words))?,
    };
    let (call, workspace) = (errand(bridge, stage)?, vec![".".to_owned()]);
    let folders = Reach::new(&call, "read", &[&workspace, &permissions.read, &permissions.write]);
    let workdir = run.workdir.map(|folder| folders.admit(&folder)).transpose()?;
    let timeout = run.timeout_ms.map(Duration::from_millis);
    let command = Command { script, workdir, timeout, place: Place::Foreground };
    let ran = bridge.need::<dyn Shell>()?.run(&call, command).await.map_err(thrown)?;
    let (code, signal) = match &ran.end {
        End::Exited(Exit::Code(code)) => (Some(code), None),
        End::Exited(Exit::Signal(name)) => (None, Some(name)),
        _ => (None, None),
    };
    Ok(json!({
        "exitCode": code,
        "signal": signal,
        "timedOut": matches!(ran.end, End::TimedOut(_)),
        "aborted": matches!(ran.end, End::Cancelled),
        "stdout": { "text": ran.stdout },
        "stderr": { "text": ran.stderr },
    }))
}
