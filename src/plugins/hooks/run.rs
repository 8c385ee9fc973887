//! Runs one hook, and reads what it says.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::file::{Hook, HookEvent};
use super::scripts;
use crate::core::agent::Agent;
use crate::support::child::{Child, Tail};
use crate::support::text::shortened;

const OUTPUT_BYTES: usize = 1 << 20;
/// Of each text that the model is given.
const TOLD_BYTES: usize = 16_000;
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

/// It is logged as it is.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HookOutput {
    /// Each with the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<String>,
    /// The turn is to end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub additional_context: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_input: Option<Map<String, Value>>,
    /// For the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_message: Option<String>,
    /// Why a guard had no say: it could not start, or ran out of time.
    #[serde(skip)]
    pub unheard: Option<String>,
}

/// The hook ran, and ended with an error of its own. That blocks nothing, as in Claude Code.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OrdinaryFailure(String);

/// Any `Err` but an [`OrdinaryFailure`] means that the hook never had its say.
pub async fn run(
    hook: &Hook,
    agent: &Agent,
    payload: &Value,
    limit: Duration,
) -> anyhow::Result<HookOutput> {
    if let Some(script) = scripts::changed(hook, agent) {
        bail!("{} has changed, and the agent could have done that", script.display());
    }
    let (mut child, mut input, output) =
        Child::spawn(&mut command(hook, agent)).context("it cannot start")?;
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
        () = tokio::time::sleep(limit) => bail!("it did not end within {limit:?}, and was killed"),
    };
    let (printed, complaint) = tokio::join!(output.text(), child.complaint());
    child.let_go();
    match status.code() {
        Some(0) => Ok(read(hook.hook_event, &printed)),
        Some(BLOCKING_STATUS) => Ok(HookOutput {
            block: Some(or_unexplained(Some(&complaint))),
            ..HookOutput::default()
        }),
        code => {
            let last_line = complaint.lines().last().unwrap_or("it printed no error");
            let message = format!("{status}; {}", shortened(last_line, 300));
            let never_ran = code.is_none_or(|code| CANNOT_START.contains(&code))
                || MISSING_CODE.iter().any(|sign| complaint.contains(sign));
            Err(if never_ran { anyhow!(message) } else { OrdinaryFailure(message).into() })
        }
    }
}

/// What a hook's command may use in a path.
pub fn variables<'a>(hook: &'a Hook, agent: &'a Agent) -> Vec<(&'static str, &'a Path)> {
    let project = hook.origin.project_dir.as_deref().unwrap_or(agent.project());
    let plugin = hook.origin.plugin_root.as_deref().map(|root| ("CLAUDE_PLUGIN_ROOT", root));
    [("CLAUDE_PROJECT_DIR", project)].into_iter().chain(plugin).collect()
}

fn command(hook: &Hook, agent: &Agent) -> Command {
    let variables = variables(hook, agent);
    let fill = |word: &String| {
        let put = |word: String, (name, path): &(&str, &Path)| {
            word.replace(&format!("${{{name}}}"), &path.to_string_lossy())
        };
        variables.iter().fold(word.clone(), put)
    };
    let mut command = match &hook.handler.args {
        Some(args) => {
            let mut command = Command::new(fill(&hook.handler.command));
            command.args(args.iter().map(fill));
            command
        }
        None => {
            let mut command = Command::new("bash");
            command.args(["-c", &hook.handler.command]);
            command
        }
    };
    command.current_dir(agent.local_cwd()).envs(variables);
    command
}

fn or_unexplained(reason: Option<&str>) -> String {
    shortened(
        reason.map(str::trim).filter(|it| !it.is_empty()).unwrap_or("it gave no reason"),
        TOLD_BYTES,
    )
}

fn read(hook_event: HookEvent, printed: &str) -> HookOutput {
    let told = |text: Option<&str>| {
        text.filter(|it| !it.trim().is_empty()).map(|it| shortened(it, TOLD_BYTES))
    };
    let Ok(said @ Value::Object(_)) = serde_json::from_str(printed) else {
        let is_heard = matches!(
            hook_event,
            HookEvent::SessionStart | HookEvent::UserPromptSubmit | HookEvent::SubagentStart
        );
        return HookOutput {
            additional_context: told(is_heard.then_some(printed)),
            ..HookOutput::default()
        };
    };
    // Older hooks have at the top what newer ones have inside.
    let field = |name: &str| said["hookSpecificOutput"].get(name).unwrap_or(&said[name]);
    let decision = field("permissionDecision").as_str().or(field("decision").as_str());
    let reason =
        || or_unexplained(field("permissionDecisionReason").as_str().or(field("reason").as_str()));
    HookOutput {
        block: matches!(decision, Some("deny" | "block")).then(reason),
        ask: (decision == Some("ask")).then(reason),
        halt: (said["continue"] == false).then(|| or_unexplained(said["stopReason"].as_str())),
        additional_context: told(field("additionalContext").as_str()),
        updated_input: field("updatedInput").as_object().cloned(),
        system_message: told(said["systemMessage"].as_str()),
        unheard: None,
    }
}
