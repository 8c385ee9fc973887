//! Our calls in the words that a hook was written for, and its changes in ours.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::seams::sandbox::{JUSTIFICATION, PERMISSIONS};
use crate::seams::shell::NO_OUTPUT;
use crate::seams::subprocess::locate;
use crate::seams::tools::{APPLY_PATCH, Execution, Output, aliases};

/// A hook must not be able to ask for a wider sandbox in the model's name.
const NEVER_CHANGED: [&str; 2] = [PERMISSIONS, JUSTIFICATION];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Claude,
    Codex,
}

pub struct Translated {
    /// All that a matcher may call it. The first is the one in the payload.
    pub names: Vec<String>,
    pub input: Value,
}

/// The tool that the call amounts to, and each parameter of ours that has another name there.
fn equivalent_tool(call: &Execution) -> (&str, &'static [(&'static str, &'static str)]) {
    match (&*call.name, call.arguments["command"].as_str()) {
        ("bash" | "pwsh", _) => (&call.name, &[("timeoutMs", "timeout")]),
        ("terminal_send", _) => ("bash", &[("text", "command")]),
        ("grep", _) => ("grep", &[("include", "glob"), ("ignore_case", "-i"), ("context", "-C")]),
        ("read_image", _) => ("read", &[]),
        ("skill", _) => ("skill", &[("name", "skill")]),
        ("subagent" | "subagent_fork", _) => ("subagent", &[("agent", "subagent_type")]),
        ("str_replace_editor", Some("view")) => ("read", &[("path", "file_path")]),
        ("str_replace_editor", Some("create")) => {
            ("write", &[("path", "file_path"), ("file_text", "content")])
        }
        ("str_replace_editor", _) => {
            ("edit", &[("path", "file_path"), ("old_str", "old_string"), ("new_str", "new_string")])
        }
        (APPLY_PATCH, _) => (APPLY_PATCH, &[("patch", "command")]),
        (name, _) => (name, &[]),
    }
}

fn is_patch(dialect: Dialect, like: &str) -> bool {
    dialect == Dialect::Codex && matches!(like, "write" | "edit")
}

pub fn translate(dialect: Dialect, call: &Execution) -> Translated {
    let (like, renamed) = equivalent_tool(call);
    let mut given = call.arguments.as_object().cloned().unwrap_or_default();
    // What the tool will act on replaces anything that the model gave under the hook's name for it.
    for &(ours, theirs) in renamed {
        if let Some(value) = given.shift_remove(ours) {
            given.insert(theirs.to_owned(), value);
        }
    }
    let mut input = Value::from(given);
    for field in ["old_string", "new_string"] {
        if let Some(text) = of_all_edits(call, field) {
            input[field] = text.into();
        }
    }
    if call.name == "terminal_send" {
        input["command"] = typed(&call.arguments).into();
    }
    if let Some(path) = input["file_path"].as_str().filter(|_| !aliases(like).is_empty()) {
        input["file_path"] = locate(&call.agent().here(), path).to_string_lossy().into();
    }
    let mut names = Vec::from_iter(aliases(like).iter().map(|&name| name.to_owned()));
    if like == "edit" && input["file_path"].as_str().is_some_and(|path| path.ends_with(".ipynb")) {
        names.push("NotebookEdit".to_owned());
        input["notebook_path"] = input["file_path"].clone();
    }
    if is_patch(dialect, like) {
        names.splice(..0, ["apply_patch", "Edit", "Write"].map(str::to_owned));
        input = json!({ "command": patch(&input) });
    }
    let in_codex: &[&str] = match like {
        APPLY_PATCH => &[APPLY_PATCH, "Edit", "Write"],
        "subagent" => &["spawn_agent"],
        "todo_write" => &["update_plan"],
        _ => &[],
    };
    if dialect == Dialect::Codex {
        names.splice(..0, in_codex.iter().map(|&name| name.to_owned()));
    }
    names.extend([usual_name(&call.name), &call.name].map(str::to_owned));
    Translated { names, input }
}

/// The name without the twelve digits that we add to that of an MCP tool which had to be changed.
pub fn usual_name(tool: &str) -> &str {
    let is_digest = |end: &str| end.len() == 12 && end.bytes().all(|it| it.is_ascii_hexdigit());
    match tool.rsplit_once('_') {
        Some((start, end)) if tool.starts_with("mcp__") && is_digest(end) => start,
        _ => tool,
    }
}

/// A hook that checks the text of one edit must not be passed by a call that has several.
fn of_all_edits(call: &Execution, field: &str) -> Option<String> {
    let edits = call.arguments["edits"].as_array().filter(|edits| !edits.is_empty())?;
    let texts: Vec<&str> = edits.iter().filter_map(|edit| edit[field].as_str()).collect();
    (equivalent_tool(call).0 == "edit" && !texts.is_empty()).then(|| texts.join("\n"))
}

/// A command can be spelt in keys as well as in text.
fn typed(arguments: &Value) -> String {
    let keys = arguments["keys"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let keys = keys.map(|key| match key {
        "space" => " ".to_owned(),
        "enter" => "\n".to_owned(),
        _ if key.chars().count() == 1 => key.to_owned(),
        _ => format!("<{key}>"),
    });
    arguments["text"].as_str().map(str::to_owned).into_iter().chain(keys).collect()
}

/// Whether the hook changed the patch that stood for a `write` or an `edit`, which [`revise`] cannot apply.
pub fn changes_patch(dialect: Dialect, call: &Execution, changes: &Map<String, Value>) -> bool {
    let differs = |patch: &Value| *patch != translate(dialect, call).input["command"];
    is_patch(dialect, equivalent_tool(call).0) && changes.get("command").is_some_and(differs)
}

/// The call's arguments with a hook's changes. A patch cannot be read back.
pub fn revise(dialect: Dialect, call: &Execution, changes: Map<String, Value>) -> Option<Value> {
    let (like, renamed) = equivalent_tool(call);
    let mut arguments = call.arguments.as_object().filter(|_| !is_patch(dialect, like))?.clone();
    for (name, value) in changes.into_iter().filter(|(name, _)| !NEVER_CHANGED.contains(&&**name)) {
        if of_all_edits(call, &name).is_some_and(|given| value == given) {
            continue;
        }
        arguments.insert(
            renamed.iter().find(|it| it.1 == name).map_or(name.clone(), |it| it.0.to_owned()),
            value,
        );
    }
    Some(arguments.into()).filter(|arguments| *arguments != call.arguments)
}

pub fn response(dialect: Dialect, call: &Execution, input: &Value, output: &Output) -> Value {
    match (dialect, equivalent_tool(call).0) {
        (Dialect::Claude, "bash") => {
            let printed = output.text.strip_prefix(NO_OUTPUT).unwrap_or(&output.text);
            // The two streams of a command are one, in the order written.
            json!({"stdout": printed, "stderr": "", "interrupted": call.step.cancel.is_cancelled()})
        }
        (Dialect::Claude, "read") => {
            json!({"type": "text", "file": {"filePath": input["file_path"], "content": output.text}})
        }
        (Dialect::Claude, "write" | "edit") => {
            json!({"filePath": input["file_path"], "success": true})
        }
        _ => output.text.clone().into(),
    }
}

fn patch(input: &Value) -> String {
    let marked = |mark: char, field: &str| -> String {
        input[field]
            .as_str()
            .unwrap_or_default()
            .lines()
            .map(|line| format!("{mark}{line}\n"))
            .collect()
    };
    let path = input["file_path"].as_str().unwrap_or_default();
    let change = match input.get("content") {
        Some(_) => format!("*** Add File: {path}\n{}", marked('+', "content")),
        None => format!(
            "*** Update File: {path}\n@@\n{}{}",
            marked('-', "old_string"),
            marked('+', "new_string")
        ),
    };
    format!("*** Begin Patch\n{change}*** End Patch")
}
