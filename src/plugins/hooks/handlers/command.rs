//! A hook that is a command. It runs on this machine, outside the sandbox.

use std::io::Write as _;

use anyhow::{Context as _, anyhow, bail};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::super::dialect::Dialect;
use super::super::hook::{BoundHook, CommandAction};
use super::super::moment::HookEvent;
use super::super::output::{HookOutput, OrdinaryFailure, or_unexplained};
use super::super::{scripts, transcript};
use crate::support::child::{Child, Tail};
use crate::support::text::shortened;
use crate::support::{file, task};

const OUTPUT_BYTES: usize = 1 << 20;
const BLOCKING_STATUS: i32 = 2;
/// What a shell gives for a program that it cannot run, or cannot find.
const CANNOT_START: [i32; 2] = [126, 127];
/// What shells and interpreters say when a script, its folder or something that it imports is
/// missing or does not parse.
const MISSING_CODE: &[&str] = &[
    ": cd: ",
    "Cannot find module",
    "ERR_MODULE_NOT_FOUND",
    "Missing script",
    "ImportError",
    "IndentationError",
    "No module named",
    "TabError",
    "SyntaxError",
    "syntax error",
    "LoadError",
    "Can't locate ",
    "compilation error",
];

pub async fn run(
    bound: &BoundHook,
    action: &CommandAction,
    mut payload: Value,
) -> anyhow::Result<HookOutput> {
    if let Some(script) = scripts::changed(bound) {
        bail!("{} has changed, and the agent could have done that", script.display());
    }
    let hook_event = bound.hook.hook_event;
    let mut command = command(bound, action);
    let files = HookFiles::make(bound).await;
    if let Some(transcript) = &files.transcript {
        payload["transcript_path"] = transcript.path().to_string_lossy().into();
    }
    if let Some(exports) = &files.exports {
        command.env("CLAUDE_ENV_FILE", exports.path());
    }

    let (mut child, mut input, output) = Child::spawn(&mut command).context("it cannot start")?;
    let mut output = Tail::of(output, OUTPUT_BYTES);
    let feeding = async move {
        // A hook need not read its input.
        let _ = input.write_all(format!("{payload}\n").as_bytes()).await;
        drop(input);
        std::future::pending().await
    };
    let status = tokio::select! {
        status = child.wait() => status?,
        never = feeding => never,
    };
    let (printed, complaint) = tokio::join!(output.text(), child.complaint());
    child.let_go();
    match (status.code(), HookOutput::from_json(&printed)) {
        (Some(0), _) => {
            let mut said = HookOutput::read(hook_event, &printed);
            if files.has_exports() && said.system_message.is_none() {
                let unapplied = "what a hook wrote to CLAUDE_ENV_FILE is not applied; set those \
                    variables before you start dsh";
                said.system_message = Some(unapplied.to_owned());
            }
            Ok(said)
        }
        (Some(BLOCKING_STATUS), said) => {
            let mut said = said.unwrap_or_default();
            said.block.get_or_insert_with(|| or_unexplained(Some(&complaint)));
            Ok(said)
        }
        (Some(_), Some(said)) => Ok(said),
        (code, _) => {
            let last_line = complaint.lines().last().unwrap_or("it printed no error");
            let message = format!("{status}; {}", shortened(last_line, 300));
            let never_ran = code.is_none_or(|code| CANNOT_START.contains(&code))
                || MISSING_CODE.iter().any(|sign| complaint.contains(sign));
            Err(if never_ran { anyhow!(message) } else { OrdinaryFailure(message).into() })
        }
    }
}

fn command(bound: &BoundHook, action: &CommandAction) -> Command {
    let variables = bound.variables();
    let options = bound.hook.origin.plugin.iter().flat_map(|plugin| &plugin.options);
    let fill = |word: &String| {
        let mut word = word.clone();
        for (name, value) in &variables {
            word = word.replace(&format!("${{{name}}}"), &value.to_string_lossy());
        }
        for (key, value) in options.clone() {
            word = word.replace(&format!("${{user_config.{key}}}"), value);
        }
        word
    };
    let (program, arguments) = match (&action.args, action.shell.as_deref()) {
        (Some(args), _) => (fill(&action.command), args.iter().map(fill).collect()),
        (None, Some("powershell")) => {
            ("pwsh".into(), vec!["-NoProfile".into(), "-Command".into(), action.command.clone()])
        }
        (None, _) => ("bash".into(), vec!["-c".into(), action.command.clone()]),
    };
    let mut command = Command::new(program);
    command.args(arguments).current_dir(bound.folder()).envs(&variables);
    command
}

/// The files that Claude Code gives a command. They last as long as it runs, and a hook that
/// cannot be given one runs without.
#[derive(Default)]
struct HookFiles {
    transcript: Option<NamedTempFile>,
    exports: Option<NamedTempFile>,
}

impl HookFiles {
    async fn make(bound: &BoundHook) -> Self {
        let hook = bound.hook.clone();
        let messages = transcript::messages_of(&bound.agent);
        let make = move || {
            if let Some(data) = hook.origin.plugin.as_ref().and_then(|it| it.data.as_ref()) {
                // A hook that needs the folder will say that it is missing.
                let _ = file::create_folder(data);
            }
            if hook.origin.dialect != Dialect::Claude {
                return Self::default();
            }
            let is_start = hook.hook_event == HookEvent::SessionStart;
            Self {
                transcript: holding(&transcript::lines(&messages), ".jsonl"),
                exports: if is_start { holding("", ".sh") } else { None },
            }
        };
        task::spawn_blocking(make).await.unwrap_or_default()
    }

    fn has_exports(&self) -> bool {
        let length = |file: &NamedTempFile| file.path().metadata().map_or(0, |it| it.len());
        self.exports.as_ref().is_some_and(|file| length(file) > 0)
    }
}

fn holding(text: &str, suffix: &str) -> Option<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix("dsh-hook-").suffix(suffix).tempfile().ok()?;
    file.write_all(text.as_bytes()).ok()?;
    Some(file)
}
