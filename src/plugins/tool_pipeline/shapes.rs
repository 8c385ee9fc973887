//! Arguments that other harnesses shape differently, where a new name is not enough.

use std::sync::LazyLock;

use ignore::types::TypesBuilder;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::seams::sandbox::{PERMISSIONS, SandboxMode};
use crate::seams::tools::{APPLY_PATCH, ToolError};
use crate::support::spelling::folded;
use crate::support::words::shell_word;

pub const EDITOR: &str = "str_replace_editor";
/// No mode has it, since `read` lists a folder.
pub const LIST_FOLDER: &str = "ls";
pub const PATCH_START: &str = "*** Begin Patch";

/// A bare `timeout` is in seconds for some harnesses and milliseconds for others. Nobody means to
/// stop a command within a second.
const MOST_SECONDS: f64 = 999.0;

/// `[cd FOLDER &&] apply_patch`, the patch in a here-document or in single quotes, and what follows.
static PATCH_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let program = r"\A\s*(?:cd\s+(?<folder>[\w./-]+)\s*&&\s*)?apply_?patch\s*";
    let here_document = r#"<<-?\s*['"]?\w+['"]?(?<beside>.*)\n(?<patch>\*\*\* Begin Patch\n(?s:.*?)\n\*\*\* End Patch)\s*\w+"#;
    let quoted = r"'(?<quoted>\*\*\* Begin Patch\n[^']*)'";
    Regex::new(&format!(r"{program}(?:{here_document}|{quoted})(?<rest>(?s:.*))"))
        .expect("the pattern is valid")
});

type Arguments = Map<String, Value>;

/// Modes have either the one editor or the three file tools. Makes a call of a file tool that is
/// missing into one of another, and returns that tool's name.
pub fn other_file_tool(missing: &str, arguments: &mut Arguments) -> Option<&'static str> {
    if missing == LIST_FOLDER {
        if arguments.values().all(Value::is_null) {
            arguments.insert("path".to_owned(), ".".into());
        }
        return Some("read");
    }
    if missing == EDITOR {
        let tool = match arguments.get("command")?.as_str()? {
            "view" => "read",
            "create" => "write",
            "str_replace" | "insert" => "edit",
            _ => return None,
        };
        arguments.shift_remove("command");
        return Some(tool);
    }
    let command = match missing {
        "read" => "view",
        "write" => "create",
        "edit" => "str_replace",
        _ => return None,
    };
    arguments.insert("command".to_owned(), command.into());
    Some(EDITOR)
}

/// Codex's models also send a patch as a shell command. Makes the arguments of such a call into
/// those of `apply_patch`, and returns whether it was one.
pub fn patch_in_command(arguments: &mut Arguments) -> Result<bool, ToolError> {
    let Some(command) = arguments.get("command") else { return Ok(false) };
    let (folder, patch) = match command.as_array().map(Vec::as_slice) {
        Some([program, Value::String(patch)]) if program == APPLY_PATCH => (None, patch.clone()),
        _ => {
            let script = command_line(command).filter(|script| script.contains(PATCH_START));
            let Some(found) = script.as_deref().and_then(|script| PATCH_COMMAND.captures(script))
            else {
                return Ok(false);
            };
            let part = |name| found.name(name).map(|part| part.as_str().to_owned());
            let has_other_commands =
                ["beside", "rest"].into_iter().filter_map(part).any(|more| !more.trim().is_empty());
            if has_other_commands {
                // The shell has no such program, so the rest would run on files that are not patched.
                let message = "not run: a patch must be a call by itself. Put the other commands \
                    in a second call of the same reply";
                return Err(ToolError::invalid_args(message));
            }
            (part("folder"), part("patch").or_else(|| part("quoted")).unwrap_or_default())
        }
    };
    if let Some(folder) = folder {
        let start = arguments.get("workdir").and_then(Value::as_str).unwrap_or_default();
        let folder = std::path::Path::new(start).join(folder);
        arguments.insert("workdir".to_owned(), folder.to_string_lossy().into());
    }
    arguments.shift_remove("command");
    arguments.insert("patch".to_owned(), patch.into());
    Ok(true)
}

/// Runs after parameters have been renamed. Returns what the model should know of any guess.
pub fn reshape(tool: &str, arguments: &mut Arguments, schema: &Value) -> Option<String> {
    match tool {
        "bash" => shell_command(arguments, schema),
        "todo_write" => return cancelled_todos(arguments),
        "read" => {
            line_range(arguments);
            number_as_text(arguments, "pages");
        }
        EDITOR => view_range(arguments),
        "edit" => single_edit(arguments),
        "grep" => grep_options(arguments),
        "ask_user_question" => question_ids(arguments),
        _ => {}
    }
    sandbox_request(arguments);
    timeout(arguments, schema)
}

/// Replaces the first argument of one of `names` by what `convert` makes of it, if anything. One that
/// it cannot convert stays, and so is reported as unknown.
fn convert(
    arguments: &mut Arguments,
    names: &[&str],
    convert: impl FnOnce(&Value) -> Option<Value>,
) {
    let has_one_of_names = |key: &&String| names.iter().any(|name| folded(name) == folded(key));
    let Some(key) = arguments.keys().find(has_one_of_names).cloned() else { return };
    let Some(Value::Object(ours)) = convert(&arguments[&key]) else { return };
    let contradicts =
        |(name, value): (&String, &Value)| arguments.get(name).is_some_and(|given| given != value);
    if !ours.iter().any(contradicts) {
        arguments.shift_remove(&key);
        arguments.extend(ours);
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.parse().ok())
}

/// A command, given as text or as a program and its arguments.
fn command_line(command: &Value) -> Option<String> {
    let Some(words) = command.as_array() else { return command.as_str().map(str::to_owned) };
    let words: Vec<&str> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
    Some(match words[..] {
        ["bash" | "/bin/bash" | "/usr/bin/bash", "-c" | "-lc", script] | [script] => {
            script.to_owned()
        }
        _ => words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
    })
}

fn shell_command(arguments: &mut Arguments, schema: &Value) {
    let Some(mut command) = arguments.get("command").and_then(command_line) else { return };
    // A shell that lasts has no parameter for the folder, and must stay where it is.
    if schema["properties"].get("workdir").is_none() {
        convert(arguments, &["workdir", "cwd"], |folder| {
            command = format!("(cd -- {} || exit\n{command}\n)", shell_word(folder.as_str()?));
            Some(json!({}))
        });
    }
    arguments.insert("command".to_owned(), command.into());
    convert(arguments, &["shell"], |shell| shell.as_str()?.ends_with("bash").then(|| json!({})));
}

/// The other harnesses' ways to ask to run outside the sandbox. The user is asked as for ours.
fn sandbox_request(arguments: &mut Arguments) {
    let outside = json!(SandboxMode::DangerFullAccess);
    match arguments.get(PERMISSIONS).and_then(Value::as_str) {
        Some("use_default") => {
            arguments.shift_remove(PERMISSIONS);
        }
        Some("require_escalated") => {
            arguments.insert(PERMISSIONS.to_owned(), outside.clone());
        }
        _ => {}
    }
    convert(arguments, &["with_escalated_permissions", "dangerouslyDisableSandbox"], |wanted| {
        Some(if flag(wanted)? { json!({ PERMISSIONS: outside }) } else { json!({}) })
    });
}

fn cancelled_todos(arguments: &mut Arguments) -> Option<String> {
    let todos = arguments.get_mut("todos")?.as_array_mut()?;
    let before = todos.len();
    todos.retain(|todo| todo["status"] != "cancelled");
    (todos.len() < before).then(|| "the cancelled tasks were taken off the list".to_owned())
}

fn timeout(arguments: &mut Arguments, schema: &Value) -> Option<String> {
    let ours = ["timeoutMs", "timeout_ms"]
        .into_iter()
        .find(|name| schema["properties"].get(name).is_some())?;
    let milliseconds = |count: f64| json!({ ours: count.round() as u64 });
    convert(arguments, &["timeout_seconds", "timeout_sec", "timeout_secs", "timeout_s"], |value| {
        Some(milliseconds(number(value)? * 1000.0))
    });
    let mut guess = None;
    let is_unset = !arguments.contains_key(ours);
    convert(arguments, &["timeout"], |value| {
        let count = number(value)?;
        if count > MOST_SECONDS {
            return Some(milliseconds(count));
        }
        if is_unset {
            guess = Some(format!("`timeout` was taken as {count} seconds; `{ours}` is exact"));
        }
        Some(milliseconds(count * 1000.0))
    });
    guess
}

/// Works out the `limit` from a first and a last line. A negative last line is the end of the file.
fn offset_and_limit(first: f64, last: f64) -> Option<Value> {
    if last < 0.0 {
        return Some(json!({}));
    }
    let count = last - first.max(1.0) + 1.0;
    (count >= 1.0).then(|| json!({ "limit": count as u64 }))
}

fn line_range(arguments: &mut Arguments) {
    let first = arguments.get("offset").and_then(number).unwrap_or(1.0);
    convert(arguments, &["end_line", "line_end", "to_line"], |last| {
        offset_and_limit(first, number(last)?)
    });
    convert(arguments, &["view_range", "line_range"], |range| {
        let quoted = range.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let range = quoted.as_ref().unwrap_or(range);
        let first = number(range.get(0)?)?;
        let mut ours = offset_and_limit(first, number(range.get(1)?)?)?;
        ours["offset"] = (first as u64).into();
        Some(ours)
    });
}

fn view_range(arguments: &mut Arguments) {
    if arguments.contains_key("view_range") {
        return;
    }
    let mut take =
        |names: [&str; 2]| names.iter().find_map(|name| number(&arguments.shift_remove(*name)?));
    let first = take(["offset", "start_line"]);
    let last = match take(["limit", "max_lines"]) {
        Some(limit) => Some(first.unwrap_or(1.0).max(1.0) + limit - 1.0),
        None => take(["end_line", "line_end"]),
    };
    if first.is_some() || last.is_some() {
        let range = json!([first.unwrap_or(1.0) as i64, last.unwrap_or(-1.0) as i64]);
        arguments.insert("view_range".to_owned(), range);
    }
}

/// Turns a list of one edit into the plain form, since some hooks and plugins know only that form.
fn single_edit(arguments: &mut Arguments) {
    convert(arguments, &["edits"], |edits| match edits.as_array()?.as_slice() {
        [only] => Some(only.clone()),
        _ => None,
    });
    number_as_text(arguments, "cell");
}

fn number_as_text(arguments: &mut Arguments, name: &str) {
    if let Some(value) = arguments.get_mut(name).filter(|value| value.is_number()) {
        *value = value.to_string().into();
    }
}

fn grep_options(arguments: &mut Arguments) {
    convert(arguments, &["case_sensitive"], |value| Some(json!({ "ignore_case": !flag(value)? })));
    convert(arguments, &["output_mode"], |mode| match mode.as_str()? {
        "content" => Some(json!({})),
        "files_with_matches" => Some(json!({ "files_only": true })),
        _ => None,
    });
    // Lines are always numbered.
    convert(arguments, &["-n", "line_numbers"], |value| flag(value)?.then(|| json!({})));
    convert(arguments, &["type"], |name| {
        let types = TypesBuilder::new().add_defaults().definitions();
        let definition = types.iter().find(|file_type| Some(file_type.name()) == name.as_str())?;
        Some(json!({ "include": definition.globs().join(",") }))
    });
    let mut is_literal = false;
    convert(arguments, &["literal", "fixed_strings", "-F"], |value| {
        is_literal = flag(value)?;
        Some(json!({}))
    });
    if is_literal && let Some(Value::String(pattern)) = arguments.get_mut("pattern") {
        *pattern = regex::escape(pattern);
    }
}

fn question_ids(arguments: &mut Arguments) {
    let Some(Value::Array(questions)) = arguments.get_mut("questions") else { return };
    for (question, number) in questions.iter_mut().filter_map(Value::as_object_mut).zip(1..) {
        question.entry("id").or_insert_with(|| format!("q{number}").into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugins::tool_pipeline::arguments;
    use crate::support::fuzz::{each_seed, spoilt_json};

    #[test]
    fn fuzz_spoilt_arguments_are_refused_or_reshaped_to_those_that_the_tool_declares() {
        let good = [
            ("bash", json!({"command": ["bash", "-lc", "ls 你"], "timeout": 5, "workdir": "a"})),
            (
                "bash",
                json!({"command": "cd a && apply_patch <<'E'\n*** Begin Patch\n你\n*** End Patch\nE"}),
            ),
            ("read", json!({"start_line": 2, "end_line": 5, "pages": 1, "limit": "3"})),
            (EDITOR, json!({"command": "view", "view_range": [1, -1], "offset": 2, "limit": 3})),
            ("edit", json!({"edits": [{"old_string": "a", "new_string": "b"}]})),
            ("grep", json!({"type": "rust", "-C": 2, "-i": true, "output_mode": "content"})),
            ("todo_write", json!({"todos": [{"content": "a", "status": "cancelled"}]})),
            ("ask_user_question", json!({"questions": [{"question": "a", "options": ["b"]}]})),
        ];
        let number = json!({"type": "integer"});
        let schema = json!({"properties": {"command": {}, "timeoutMs": number, "limit": number}});
        each_seed(1000, |rng| {
            let (tool, good) = rng.choice(&good).unwrap();
            let Ok(mut given) = arguments::parse(&spoilt_json(rng, good)) else { return };
            let map = given.as_object_mut().unwrap();
            let _ = patch_in_command(map);
            reshape(tool, map, &schema);
            arguments::coerce(&mut given, &schema);
            arguments::remove_unknown(&mut given, &schema);
            assert!(
                given.as_object().unwrap().keys().all(|it| schema["properties"].get(it).is_some())
            );
        });
    }
}
