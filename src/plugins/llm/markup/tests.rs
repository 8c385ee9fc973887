//! Which answers are really calls.

use serde_json::json;

use super::*;

fn is_call(answer: &str) -> bool {
    let bash =
        ToolSchema { name: "bash".into(), description: String::new(), parameters: json!({}) };
    is_stray_call(answer, &[Arc::new(bash)])
}

#[test]
fn markup_in_any_spelling_is_a_call() {
    for answer in [
        "Looking.\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"bash\">\n</｜DSML｜tool_calls>",
        "<｜｜DSML｜｜function_calls>",
        "<|DSML|invoke name=\"gone\">",
        "< | DSML | tool_calls>",
        "<‖DSML‖tool_calls>",
        "ls</｜DSML｜parameter>",
        "Unlike `<｜DSML｜x>`, this is real: <｜DSML｜invoke name=\"bash\">```",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash",
        "Sure.\n<tool_call>\n{\"name\": \"bash\", \"arguments\": {}}\n</tool_call>\n",
        "<tool_call>{\"arguments\": {\"command\": \"echo \"a\"}, \"name\": \"bash\"</tool_call>",
        "<tool_call>{\"name\": \"bash\", \"arguments\": {}}",
        "<tool_call>\n<function=bash>\n</function>\n</tool_call>",
        "Here is the call:\n\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n",
        "<tool_call>bash\n<arg_key>command</arg_key></tool_call>",
    ] {
        assert!(is_call(answer), "{answer}");
    }
}

#[test]
fn talk_about_markup_is_an_answer() {
    for answer in [
        "DSML is DeepSeek's markup, and 1 < 2.",
        "{\"name\": \"bash\", \"version\": 5}",
        "Send {\"name\": \"bash\", \"arguments\": {}}",
        "<DSML> is an XML root element.",
        "It starts with `<｜DSML｜tool_calls>`.",
        "Like so:\n\n```xml\n<｜DSML｜invoke name=\"bash\">\n```",
        "Like so:\n\n    <tool_call>{\"name\": \"bash\"}</tool_call>",
        "Like so:\n\n```\n<tool_call>{\"name\": \"bash\"}</tool_call>",
        "<tool_call>{\"name\": \"bash\"}</tool_call> is how Qwen writes one.",
        "<tool_call>{\"name\": \"weather\", \"arguments\": {\"in\": \"bash\"}}</tool_call>",
    ] {
        assert!(!is_call(answer), "{answer}");
    }
}
