//! The names that models learnt for our tools and parameters in other harnesses. None is ever sent.
//!
//! Case, `-` and `_` never matter, so `TodoWrite`, `filePath` and their like need no entry.

use serde_json::{Map, Value};

use super::shapes::LIST_FOLDER;
use crate::support::spelling::folded;

/// Our name for something, and then the names that other harnesses have for it.
type Synonyms = (&'static str, &'static [&'static str]);

#[rustfmt::skip]
const TOOLS: &[Synonyms] = &[
    ("bash", &["shell", "shell_command", "local_shell", "exec_command", "execute_bash",
        "execute_command", "run_command", "run_shell_command", "run_terminal_cmd", "container.exec"]),
    ("pwsh", &["powershell"]),
    ("read", &["read_file", "view", "view_file", "notebook_read"]),
    (LIST_FOLDER, &["list", "list_dir", "list_directory"]),
    ("read_image", &["view_image"]),
    ("write", &["write_file", "write_to_file", "create_file"]),
    ("edit", &["multi_edit", "edit_file", "str_replace", "search_replace", "replace",
        "replace_string_in_file", "notebook_edit"]),
    ("str_replace_editor", &["str_replace_based_edit_tool"]),
    ("apply_patch", &["patch"]),
    ("glob", &["find", "find_files", "glob_file_search"]),
    ("grep", &["rg", "grep_search", "grep_files", "search_file_content"]),
    ("todo_write", &["update_plan", "write_todos"]),
    ("job_output", &["bash_output", "task_output"]),
    ("job_kill", &["kill_shell", "kill_bash", "task_stop"]),
    ("subagent", &["agent", "task"]),
    ("web_fetch", &["fetch"]),
];

/// One applies wherever a tool has our parameter and does not have theirs.
#[rustfmt::skip]
const PARAMETERS: &[Synonyms] = &[
    ("command", &["cmd", "script"]),
    ("workdir", &["cwd", "dir", "directory", "dir_path", "working_dir", "working_directory"]),
    ("cwd", &["workdir"]),
    ("run_in_background", &["background", "is_background"]),
    ("file_path", &["path", "file", "filename", "target_file", "absolute_path", "notebook_path",
        "dir_path", "target_directory"]),
    ("path", &["file_path", "file", "dir", "directory", "dir_path", "target_directory", "cwd"]),
    ("offset", &["start_line", "line_start", "from_line"]),
    ("limit", &["head_limit", "max_results", "max_lines", "num_lines", "line_count"]),
    ("content", &["contents", "file_text", "text", "step"]),
    ("file_text", &["content", "contents"]),
    ("old_string", &["old_str", "old_text", "old"]),
    ("new_string", &["new_str", "new_text", "new", "new_source", "insert_text"]),
    ("old_str", &["old_string", "old_text"]),
    ("new_str", &["new_string", "new_text", "insert_text"]),
    ("cell", &["cell_id"]),
    ("cell_action", &["edit_mode"]),
    ("patch", &["input", "patch_text", "command"]),
    ("pattern", &["query", "regex", "glob_pattern"]),
    ("include", &["glob", "include_pattern", "file_pattern"]),
    ("ignore_case", &["-i", "case_insensitive"]),
    ("context", &["-C", "context_lines"]),
    ("before", &["-B", "before_context"]),
    ("after", &["-A", "after_context"]),
    ("files_only", &["-l", "files_with_matches", "names_only"]),
    ("todos", &["plan"]),
    ("job_id", &["id", "bash_id", "shell_id", "task_id"]),
    ("wait", &["block"]),
    ("agent", &["subagent_type"]),
    ("agent_id", &["subagent_id"]),
    ("name", &["skill"]),
    ("queries", &["query"]),
];

/// Our name for what the model called, if the table has one.
pub fn tool(written: &str) -> Option<&'static str> {
    let written = folded(written);
    let is_written = |name: &&str| folded(name) == written;
    TOOLS
        .iter()
        .find(|(ours, theirs)| is_written(ours) || theirs.iter().any(is_written))
        .map(|(ours, _)| *ours)
}

/// Gives arguments the names that the schema has for them, at every depth. One that contradicts an
/// argument of the real name is left as it is, and so is reported as unknown.
pub fn rename_parameters(arguments: &mut Value, schema: &Value) {
    if let Value::Array(items) = arguments {
        for item in items {
            rename_parameters(item, &schema["items"]);
        }
        return;
    }
    let (Value::Object(given), Some(declared)) = (arguments, schema["properties"].as_object())
    else {
        return;
    };
    let unknown: Vec<String> =
        given.keys().filter(|key| !declared.contains_key(*key)).cloned().collect();
    for written in unknown {
        let Some(ours) = parameter(&written, declared) else { continue };
        let is_free =
            given.get(ours).is_none_or(|value| value.is_null() || *value == given[&written]);
        if is_free && let Some(value) = given.shift_remove(&written) {
            given.insert(ours.to_owned(), value);
        }
    }
    for (name, value) in given {
        rename_parameters(value, &schema["properties"][name]);
    }
}

fn parameter<'a>(written: &str, declared: &'a Map<String, Value>) -> Option<&'a str> {
    // The case of a one-letter flag does matter: `-c` is not `-C`.
    let is_written = |name: &str| {
        if name.starts_with('-') { name == written } else { folded(name) == folded(written) }
    };
    if let Some(ours) = declared.keys().find(|name| is_written(name)) {
        return Some(ours);
    }
    let mut applicable = PARAMETERS.iter().filter(|(ours, _)| declared.contains_key(*ours));
    applicable.find(|(_, theirs)| theirs.iter().any(|name| is_written(name))).map(|(ours, _)| *ours)
}
