//! The loop: what it logs, what it sends, and what it makes of odd replies.

use serde_json::{Value, json};

use crate::harness::{Reply, Rig, assert_has};

fn kinds(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["type"].as_str().unwrap()).collect()
}

#[test]
fn a_turn_is_logged_in_order_with_dense_numbers() {
    let rig = Rig::calling([Reply::bash("echo hi")]);
    rig.results();
    let log = rig.log();
    let start = log.iter().position(|event| event["type"] == "turn/start").unwrap();
    let mut logged = kinds(&log[start..]);
    // It is taken while the next request is on its way, so it has no fixed place.
    let moved = logged.iter().position(|kind| *kind == "checkpoint/moved").unwrap();
    assert!(logged[..moved].contains(&"step/end") && logged[moved..].contains(&"turn/end"));
    logged.remove(moved);
    #[rustfmt::skip]
    assert_eq!(logged, [
        "turn/start", "agent/inbox/spliced",
        "step/start", "system/message", "user/message", "user/message", "request/header",
        "request/context", "assistant/message", "tool/call", "checkpoint/taken", "tool/result",
        "step/end", "step/start", "assistant/message", "step/end", "turn/end",
    ]);
    assert!(log.iter().enumerate().all(|(seq, event)| event["seq"] == seq));
    let text = std::fs::read_to_string(rig.log_path()).unwrap();
    let header: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
    assert_eq!((&header["type"], &header["version"]), (&json!("session"), &json!(3)));
    assert_eq!(header["cwd"], json!(rig.workspace));
}

#[test]
fn the_log_is_written_before_the_request_and_before_the_tool_body() {
    let rig =
        Rig::new([Reply::bash("tail -n 2 $DSH_HOME/trajectories/*/*"), Reply::stream().stalls()]);
    let _running = rig.spawn(&["run", "--sandbox=danger-full-access", "go"]);
    assert_has(&rig.model.request(1).tool_results()[0], r#""type":"tool/call""#);
    let mut log = rig.log();
    log.retain(|event| event["type"] != "checkpoint/moved");
    assert_eq!(kinds(&log).last_chunk(), Some(&["tool/result", "step/end", "step/start"]));
}

#[test]
fn nothing_is_sent_if_the_log_cannot_be_written() {
    let rig = Rig::new([Reply::text("Unseen.")]);
    rig.home_file("trajectories", "a file where the folder should be");
    rig.run(&["run", "go"]).failed(1, &["LOG_WRITE", "trajectories", "DSH_HOME"]);
    assert!(rig.model.requests().is_empty());
}

#[test]
fn each_request_extends_the_one_before_and_the_first_is_small() {
    let rig = Rig::calling([Reply::bash("echo 1"), Reply::call("glob", json!({"pattern": "*"}))]);
    rig.results();
    rig.model.script([Reply::text("Again.")]);
    rig.run(&["run", "-c", "more"]).succeeded();
    let requests = rig.model.requests();
    for [earlier, later] in requests.array_windows() {
        assert!(later.messages().starts_with(earlier.messages()), "{}\n{}", earlier.raw, later.raw);
        assert_eq!(earlier.body["tools"], later.body["tools"]);
    }
    assert_eq!(requests.len(), 4);
    assert!(requests[0].raw.len() <= 7000, "{} bytes", requests[0].raw.len());
}

#[test]
fn a_patch_alone_swaps_the_loop() {
    let rig = Rig::new([Reply::text("Just talk.")]);
    let patch =
        "- {id: agent-loop, disabled: true}\n- insert: [{id: chat, name: agent-loop-chat}]\n";
    rig.file("chat.yml", patch);
    let run = rig.run(&["run", "--patch", "chat.yml", "hello"]).succeeded();
    assert_eq!((run.stdout.as_str(), rig.model.last().tool_names().len()), ("Just talk.\n", 0));
    assert_eq!(
        kinds(&rig.log()).last_chunk(),
        Some(&["assistant/message", "step/end", "turn/end"])
    );
}

#[test]
fn missing_and_repeated_call_ids_are_made_unique() {
    let reply = |ids: &[&str]| {
        let call = |reply: Reply, id: &&str| {
            reply.calls_raw(id, "bash", r#"{"command": "echo x >> ran"}"#)
        };
        ids.iter().fold(Reply::stream(), call).finish("tool_calls")
    };
    let rig = Rig::calling([reply(&["call_0", "call_0"]), reply(&["call_0"]), reply(&["", ""])]);
    assert_eq!(rig.results().len(), 5);
    assert_eq!(rig.read("ran").lines().count(), 5);
    rig.model.last().assert_sendable();
}

#[test]
fn bad_arguments_get_an_error_and_the_history_stays_sendable() {
    let cases = [
        ("bash", "", "missing field `command`"),
        ("bash", "[1]", "not a JSON object"),
        ("bash", r#"{"command": "touch ran"#, "not valid JSON"),
        ("read", r#"{"name": "a"}"#, "`read` takes {file_path: string, offset?: integer"),
        (
            "Teleport",
            "{}",
            "there is no tool `Teleport`; the tools are: apply_agent, ask_user_question, bash",
        ),
        ("", "{}", "there is no tool"),
    ];
    let reply = |(name, arguments, _): (&str, &str, &str)| {
        Reply::stream().calls_raw("id", name, arguments).finish("tool_calls")
    };
    let rig = Rig::calling(cases.map(reply));
    let results = rig.results();
    assert_eq!(results.len(), cases.len());
    for (result, (.., expected)) in results.iter().zip(cases) {
        assert_has(result, expected);
    }
    assert!(!rig.workspace.join("ran").exists());
    rig.model.last().assert_sendable();
}

#[test]
fn the_calls_decide_whether_the_turn_goes_on_and_not_the_finish_reason() {
    let calls = Reply::stream().calls("bash", json!({"command": "echo ran"})).finish("stop");
    let rig = Rig::new([calls, Reply::stream().says("No calls.").finish("tool_calls")]);
    assert_eq!(rig.run(&["run", "go"]).succeeded().stdout, "No calls.\n");
    assert_eq!(
        (rig.model.requests().len(), rig.model.last().tool_results()),
        (2, vec!["ran\n".to_owned()])
    );
}

#[test]
fn an_empty_reply_is_asked_for_again_a_few_times_and_then_reported() {
    let rig = Rig::new(vec![Reply::stream().thinks("...").finish("tool_calls"); 9]);
    rig.run(&["run", "go"]).failed(1, &["EMPTY_RESPONSE"]);
    assert_eq!((rig.model.requests().len(), rig.logged("assistant/attempt").len()), (3, 3));
}

#[test]
fn usage_is_estimated_when_the_server_gives_none() {
    let end = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    let rig = Rig::new([Reply::stream().says("Twelve bytes").data(end)]);
    rig.run(&["run", "go"]).succeeded();
    let usage = &rig.logged("assistant/message")[0]["usage"];
    assert_eq!((&usage["outputTokens"], &usage["estimated"]), (&json!(3), &json!(true)));
    let bytes_to_a_token =
        rig.model.last().raw.len() as f64 / usage["inputTokens"].as_f64().unwrap();
    assert!((3.5..4.5).contains(&bytes_to_a_token), "{bytes_to_a_token}");
}

#[test]
fn reads_start_together_and_a_write_waits_for_them() {
    let read = json!({"file_path": "a"});
    let reply =
        Reply::stream().calls("read", read.clone()).calls("grep", json!({"pattern": "old"}));
    let reply = reply.calls("bash", json!({"command": "echo new > a"})).calls("read", read);
    let order = |settings: &str| {
        let rig = Rig::calling([reply.clone().finish("tool_calls")]);
        let results = rig.settings(settings).file("a", "old\n").results();
        assert!(results[0].contains("old") && results[3].contains("new"), "{results:?}");
        let log = rig.log();
        kinds(&log)
            .iter()
            .filter_map(|kind| kind.strip_prefix("tool/"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(order(""), "call call result result call result call result");
    assert_eq!(order("agent-loop: {maxParallelToolCalls: 1}"), ["call result"; 4].join(" "));
}

#[test]
fn a_changed_system_prompt_replaces_the_old_one() {
    let rig = Rig::new([Reply::text("One."), Reply::text("Two.")]);
    rig.run(&["run", "go"]).succeeded();
    rig.settings("system-prompt: {personaSuffix: 'You are {{model}}.'}");
    rig.run(&["run", "-c", "again"]).succeeded();
    let [prompt] = rig.model.last().contents("system").try_into().unwrap();
    assert!(prompt.ends_with("You are mock-1."), "{prompt}");
    assert_eq!(rig.model.last().messages()[0]["role"], "system");

    rig.settings("system-prompt: {personaSuffix: '{{weather}}'}");
    rig.run(&["run", "go"]).failed(1, &["{{weather}}", "cwd, model"]);
}

#[test]
fn a_reply_from_llama_cpp_ends_at_its_second_call_unless_settings_say_otherwise() {
    let calls = |reply: Reply| {
        ["echo 1", "echo 2"]
            .iter()
            .fold(reply, |reply, command| reply.calls("bash", json!({"command": command})))
    };
    let from_llama = || calls(Reply::stream().header("server", "llama.cpp"));
    assert_eq!(Rig::calling([from_llama().stalls()]).results(), ["1\n"]);

    let rig = Rig::calling([from_llama().finish("tool_calls")]);
    assert_eq!(rig.settings("      compat: {supportsParallelToolCalls: true}").results().len(), 2);

    let rig = Rig::calling([calls(Reply::stream()).finish("tool_calls")]);
    assert_eq!(rig.settings("      compat: {supportsParallelToolCalls: false}").results().len(), 1);
    assert_eq!(rig.model.last().body["parallel_tool_calls"], false);
}
