//! Calls as models learnt them in other harnesses.

use serde_json::{Value, json};

use crate::files::codes;
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn logged_calls(rig: &Rig) -> Vec<Value> {
    let real = |call: &Value| {
        let arguments: Value = serde_json::from_str(call["arguments"].as_str().unwrap()).unwrap();
        json!([call["name"], arguments])
    };
    rig.logged("tool/call").iter().map(real).collect()
}

#[test]
fn other_names_and_shapes_run_and_are_logged_as_the_real_call() {
    let pair = |old: &str, new: &str| json!({"old_string": old, "new_string": new});
    #[rustfmt::skip]
    let cases = [
        (json!(["Bash", {"command": "true", "timeout": 5000}]),
            json!(["bash", {"command": "true", "timeoutMs": 5000}])),
        (json!(["exec_command", {"cmd": "pwd", "cwd": "sub"}]),
            json!(["bash", {"command": "pwd", "workdir": "sub"}])),
        (json!(["shell", {"command": ["bash", "-lc", "echo a | wc"], "timeout_ms": 9000}]),
            json!(["bash", {"command": "echo a | wc", "timeoutMs": 9000}])),
        (json!(["bash", {"command": ["echo", "a b", "$HOME"]}]),
            json!(["bash", {"command": "echo 'a b' '$HOME'"}])),
        (json!(["Read", {"filePath": "a", "start_line": 2, "end_line": "3"}]),
            json!(["read", {"file_path": "a", "offset": 2, "limit": 2}])),
        (json!(["str_replace_based_edit_tool", {"command": "view", "path": "a", "view_range": [2, -1]}]),
            json!(["read", {"file_path": "a", "offset": 2}])),
        (json!(["edit", {"path": "a", "old_str": "1", "new_str": "one"}]),
            json!(["edit", {"file_path": "a", "old_string": "1", "new_string": "one"}])),
        (json!(["edit", {"path": "a", "edits": [{"oldText": "2", "newText": "two"}]}]),
            json!(["edit", {"file_path": "a", "old_string": "2", "new_string": "two"}])),
        (json!(["MultiEdit", {"file_path": "a", "edits": [pair("3", "x"), pair("x", "three")]}]),
            json!(["edit", {"file_path": "a", "edits": [pair("3", "x"), pair("x", "three")]}])),
        (json!(["Grep", {"pattern": "a.", "-i": true, "-n": true, "-A": 1, "type": "rust", "literal": true}]),
            json!(["grep", {"pattern": "a\\.", "ignore_case": true, "after": 1, "include": "*.rs"}])),
        (json!(["Grep", {"pattern": "a", "output_mode": "files_with_matches", "glob": "*.c"}]),
            json!(["grep", {"pattern": "a", "files_only": true, "include": "*.c"}])),
        (json!(["update_plan", {"plan": [{"step": "Go", "status": "completed"}]}]),
            json!(["todo_write", {"todos": [{"content": "Go", "status": "completed"}]}])),
        (json!(["exec_command", {"cmd": "true", "shell": "/bin/bash", "sandbox_permissions": "use_default"}]),
            json!(["bash", {"command": "true"}])),
        (json!(["LS", {}]), json!(["read", {"file_path": "."}])),
        (json!(["str_replace_editor", {"command": "insert", "path": "sub/b", "insert_line": 0, "new_str": "x"}]),
            json!(["edit", {"file_path": "sub/b", "insert_line": 0, "new_string": "x"}])),
        (json!(["tool", {"name": "read", "file_path": "a", "arguments": {"limit": 1}}]),
            json!(["read", {"file_path": "a", "limit": 1}])),
    ];
    let call = |(written, _): &(Value, Value)| {
        Reply::call(written[0].as_str().unwrap(), written[1].clone())
    };
    let rig = Rig::calling(cases.iter().map(call));
    let results = rig.file("a", "1\n2\n3\n").file("sub/b", "").results();
    assert_eq!(logged_calls(&rig), cases.map(|(_, real)| real));
    assert!(codes(&rig).concat().is_empty(), "{results:#?}");
    assert_lacks(results.concat(), "ignored");
    assert_has(&results[1], "/sub");
    assert_eq!(rig.read("a"), "one\ntwo\nthree\n");
    assert_lacks(&rig.model.request(0).raw, "MultiEdit");
}

#[test]
fn minimal_takes_the_three_file_tools_as_its_editor() {
    let rig = Rig::calling([
        Reply::call("Write", json!({"file_path": "a", "content": "1\n2\n2\n"})),
        Reply::call(
            "Edit",
            json!({"file_path": "a", "old_string": "2", "new_string": "b", "replace_all": true}),
        ),
        Reply::call("Read", json!({"file_path": "a", "offset": 2, "limit": 1})),
        Reply::call(
            "bash",
            json!({"command": "touch in", "cwd": "sub", "run_in_background": false}),
        ),
        Reply::bash("touch out"),
    ]);
    rig.file("sub/b", "").run(&["run", "--mode", "minimal", "go"]).succeeded();
    assert!(rig.workspace.join("sub/in").exists() && rig.workspace.join("out").exists());
    assert_eq!(rig.read("a"), "1\nb\nb\n");
    assert_has(&rig.model.last().tool_results()[2], "2: b\n\n(Lines 2-2 of 3.");
    assert_eq!(rig.model.last().tool_names(), ["bash", "str_replace_editor"]);
}

#[test]
fn rules_judge_the_real_call() {
    let rig = Rig::calling([
        Reply::call("shell", json!({"cmd": ["touch", "ran"]})),
        Reply::call("Read", json!({"filePath": "secret"})),
        Reply::call("Bash", json!({"command": "cat ../secret", "cwd": "sub"})),
    ]);
    rig.settings("approval-rules: {deny: [{command: touch}, {path: ./secret}]}");
    rig.file("secret", "hush").file("sub/a", "").results();
    assert_eq!(codes(&rig), ["RULE_DENIED"; 3]);
}

#[test]
fn no_argument_is_dropped_or_guessed_at_in_silence() {
    let rig = Rig::calling([
        Reply::call("grep", json!({"pattern": "old", "multiline": true, "-c": true})),
        Reply::call("read", json!({"file_path": "a", "limt": 1})),
        Reply::call("write", json!({"file_path": "a", "content": "new", "append": true})),
        Reply::call("bash", json!({"command": "touch one", "cmd": "touch other"})),
        Reply::call("bash", json!({"command": "true", "timeout": 30, "yield_time_ms": 10})),
    ]);
    let results = rig.file("a", "old").results();
    assert_has(
        &results[0],
        "1:old\n[`grep` has no `multiline`, so that was ignored]\n[`grep` has no `-c`",
    );
    assert_has(&results[1], "(did you mean `limit`?)");
    assert_has(
        &results[2],
        "not run: there is no parameter `append`. `write` takes {file_path: string,",
    );
    assert_has(&results[3], "not run: there is no parameter `cmd`");
    assert_has(&results[4], "`timeout` was taken as 30 seconds");
    assert_has(&results[4], "`yield_time_ms`");
    assert_eq!(rig.read("a"), "old");
    assert!(!rig.workspace.join("one").exists());
}

#[test]
fn a_near_miss_gets_a_suggestion_and_a_named_tool_its_signature_once() {
    let job = || Reply::call("bash", json!({"command": "true", "run_in_background": true}));
    let rig = Rig::new([Reply::call("web_fetsh", json!({})), job(), job()]);
    rig.model.script(std::iter::repeat_n(Reply::text("Done."), 4));
    let results = rig.results();
    let form = r#"did you mean `web_fetch`? Call it as tool {name: "web_fetch", arguments: {url: string}}"#;
    assert_has(&results[0], form);
    assert_has(&results[1], r#"[tool {name: "job_output", arguments: {job_id: string, "#);
    assert_lacks(&results[2], "job_id: string");
}

#[test]
fn grep_has_case_context_and_files_only() {
    let grep = |arguments| Reply::call("grep", arguments);
    let rig = Rig::calling([
        grep(json!({"pattern": "alpha", "ignore_case": true, "context": 1})),
        grep(json!({"pattern": "^[a-z]", "files_only": true})),
        grep(json!({"pattern": "Alpha", "-B": 2, "head_limit": 9})),
    ]);
    let results = rig.file("a", "one\ntwo\nAlpha\nfour\nfive\n").file("b", "b\n").results();
    assert_eq!(results, ["a\n2-two\n3:Alpha\n4-four", "a\nb", "a\n1-one\n2-two\n3:Alpha"]);
}
