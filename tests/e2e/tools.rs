//! The gateway, and the tools that touch only the session.

use serde_json::json;

use crate::harness::{Reply, Rig, assert_has, assert_lacks};

#[test]
fn rare_tools_are_only_named_and_settings_can_move_a_tool_either_way() {
    let sent = |settings: &str| {
        let rig = Rig::calling([]);
        rig.settings(settings).results();
        rig.model.last()
    };
    let request = sent("");
    let everyday = ["bash", "edit", "glob", "grep", "read", "todo_write", "tool", "write"];
    assert_eq!(request.tool_names(), everyday);
    assert_has(&request.raw, "ask_user_question");
    assert_lacks(&request.raw, "multi_select");

    let request = sent("tools: {pin: [ask_user_question], unpin: [grep]}");
    assert_eq!(request.tool_names()[..5], ["ask_user_question", "bash", "edit", "glob", "read"]);
    assert_has(request.body["tools"][6]["function"]["description"].as_str().unwrap(), "grep");
}

#[test]
fn the_gateway_describes_a_tool_or_runs_it_under_its_own_name() {
    let through = |arguments| Reply::call("tool", arguments);
    let rig = Rig::calling([
        through(json!({"name": "grep"})),
        through(json!({"name": "grep", "arguments": {"needle": "x"}})),
        through(json!({"name": "grep", "arguments": {"pattern": "needle"}})),
        through(json!({"name": "grep", "arguments": r#"{"pattern": "needle"}"#})),
        Reply::call("grep", json!({"pattern": "needle"})),
        through(json!({"name": "tool", "arguments": {}})),
        through(json!({})),
    ]);
    let results = rig.settings("tools: {unpin: [grep]}").file("hay", "a needle\n").results();
    let expected = [
        r#""include""#,
        r#""include""#,
        "a needle",
        "a needle",
        "a needle",
        "no tool `tool`",
        "`name`",
    ];
    for (result, part) in results.iter().zip(expected) {
        assert_has(result, part);
    }
    let names: Vec<_> = rig.logged("tool/call").iter().map(|call| call["name"].clone()).collect();
    assert_eq!(names, ["tool", "grep", "grep", "grep", "grep", "tool", "tool"]);
    assert_eq!(rig.model.request(0).body["tools"], rig.model.last().body["tools"]);
}

#[test]
fn the_gateway_is_no_way_round_an_approval() {
    let arguments = json!({"command": "touch ran", "sandbox_permissions": "danger-full-access"});
    let rig = Rig::calling([Reply::call("tool", json!({"name": "bash", "arguments": arguments}))]);
    assert_has(&rig.results()[0], "try without sandbox_permissions");
    assert_eq!(rig.logged("approval/asked")[0]["toolName"], "bash");
    assert!(!rig.workspace.join("ran").exists());
}

#[test]
fn todo_write_logs_the_list_and_refuses_blanks_and_repeats() {
    let list = |items: &[(&str, &str)]| {
        let todos =
            items.iter().map(|(content, status)| json!({"content": content, "status": status}));
        Reply::call("todo_write", json!({"todos": Vec::from_iter(todos)}))
    };
    let rig = Rig::calling([
        list(&[("a", "completed"), ("b", "in_progress"), ("c", "pending")]),
        list(&[(" ", "pending")]),
        list(&[("a", "pending"), ("a ", "completed")]),
        list(&[("a", "done")]),
        Reply::text("Two are left."),
    ]);
    let expected =
        ["1 pending, 1 in progress, 1 completed", "blank", "listed twice", "`in_progress`"];
    for (result, part) in rig.results().iter().zip(expected) {
        assert_has(result, part);
    }
    let [written] = rig.logged("todo/write").try_into().unwrap();
    assert_eq!(written["todos"][1], json!({"content": "b", "status": "in_progress"}));
}

#[test]
fn a_question_with_nobody_to_answer_it_says_so() {
    let questions = json!({"questions": [{"id": "q", "question": "Which?"}]});
    let rig = Rig::calling([Reply::call("ask_user_question", questions)]);
    assert_has(&rig.results()[0], "nobody is there to answer");
}
