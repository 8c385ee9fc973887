//! What holds on every protocol.

use serde_json::{Value, json};

use super::history::Sent;
use super::{Api, End, KEY, Say, ask};
use crate::harness::{Model, Reply, assert_has, assert_lacks};

macro_rules! contract {
    ($($module:ident: $api:ident),+; $clauses:tt) => {$(
        mod $module {
            contract!(@ $api $clauses);
        }
    )+};
    (@ $api:ident [$($clause:ident,)+]) => {$(
        #[test]
        fn $clause() {
            super::$clause(super::Api::$api);
        }
    )+};
}

contract! {
    completions: Completions, responses: Responses, azure: Azure, messages: Messages,
    gemini: Gemini, vertex: Vertex, converse: Converse;
    [
        a_task_with_reasoning_and_tools_completes_and_resumes,
        bad_calls_leave_a_history_that_can_be_sent,
        a_call_that_was_cut_off_is_not_run,
        a_call_left_open_by_a_kill_is_answered,
        passing_failures_are_retried_and_lasting_ones_are_named,
        an_overflow_lowers_the_cap_or_is_compacted,
        a_summary_is_asked_for_with_the_options_of_the_last_request,
        a_finish_for_calls_with_none_ends_the_turn,
        markup_in_the_text_is_read_as_reasoning_and_calls,
        pings_hide_neither_a_late_start_nor_a_stall,
        the_key_goes_only_to_its_own_server,
    ]
}

fn a_task_with_reasoning_and_tools_completes_and_resumes(api: Api) {
    let (a, b) = (r#"{"file_path":"a"}"#, r#"{"file_path":"b"}"#);
    let step = [
        Say::Thought("Hm…", "seal-1"),
        Say::Text("Réading."),
        Say::Call("c1", "read", a),
        Say::Call("c2", "read", b),
    ];
    let answer = api.reply(&[Say::Thought("So", "seal-2"), Say::Text("Done.")], End::Uncounted);
    let rig = api.rig([api.reply(&step, End::Stop), answer, api.text("Yes.")]);
    rig.file("a", "alpha").file("b", "beta");
    assert_has(ask(&rig).succeeded().stdout, "Done.");
    rig.run(&["run", "--continue", "sure?"]).succeeded();

    let requests = rig.model.requests();
    let sent = api.after("hi", &requests[2]);
    let [.., Sent::Result(alpha), Sent::Result(beta), _, _, _] = &sent[..] else {
        panic!("{sent:?}")
    };
    assert!(alpha.contains("alpha") && beta.contains("beta"));
    let call = |arguments: &str| Sent::Call("read".into(), arguments.parse().unwrap());
    let expected = [
        Sent::Signature("seal-1".into()),
        Sent::Text("Réading.".into()),
        call(a),
        call(b),
        Sent::Result(alpha.clone()),
        Sent::Result(beta.clone()),
        Sent::Signature("seal-2".into()),
        Sent::Text("Done.".into()),
        Sent::User("sure?".into()),
    ];
    assert_eq!(sent, expected);

    // Each request begins with the one before, but for where its cache marks are.
    let marks =
        regex::Regex::new(r#","cache_control":\{[^}]*\}|,\{"cachePoint":\{[^}]*\}\}"#).unwrap();
    for [earlier, later] in requests.array_windows() {
        let [earlier, later] = [earlier, later].map(|it| marks.replace_all(&it.raw, ""));
        assert!(later.starts_with(earlier.strip_suffix("]}").unwrap()), "{earlier}\n{later}");
    }
    let marked = if matches!(api, Api::Messages | Api::Converse) { 3..=4 } else { 0..=0 };
    assert!(marked.contains(&marks.find_iter(&requests[2].raw).count()));

    let replies = rig.logged("assistant/message");
    let usage = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];
    let written = (!matches!(api, Api::Gemini | Api::Vertex)).then_some(40);
    assert_eq!(json!(usage.map(|it| &replies[0]["usage"][it])), json!([100, 60, written, 7]));
    assert_eq!(replies[1]["usage"]["estimated"], true);
    assert_eq!(replies[0]["message"]["content"][0], json!({"type": "reasoning", "text": "Hm…"}));
}

fn bad_calls_leave_a_history_that_can_be_sent(api: Api) {
    let good = r#"{"pattern":"*"}"#;
    let first = [
        Say::Call("0", "glob", good),
        Say::Call("a.b:c|d", "no such/tool", ""),
        Say::Call("2", "read", "[1]"),
    ];
    let second =
        [Say::Text(" \n"), Say::Call("0", "glob", good), Say::Call("", "read", r#"{"file_path":"#)];
    let rig = api.rig([
        api.reply(&first, End::Stop),
        api.reply(&second[usize::from(api == Api::Completions)..], End::Stop),
        api.text("Done."),
    ]);
    ask(&rig).succeeded();
    let failed = api.after("hi", &rig.model.last()).into_iter().filter_map(|it| match it {
        Sent::Result(text) => Some(text.starts_with("Error")),
        _ => None,
    });
    assert_eq!(failed.collect::<Vec<_>>(), [false, true, true, false, true]);
}

fn a_call_that_was_cut_off_is_not_run(api: Api) {
    let write = Say::Call("c1", "write", r#"{"file_path":"half","content":"x"}"#);
    let rig = api.rig([api.reply(&[write], End::Length), api.text("Done.")]);
    ask(&rig).succeeded();
    assert!(!rig.workspace.join("half").exists());
    assert!(
        matches!(&api.after("hi", &rig.model.last())[1], Sent::Result(it) if it.contains("not run"))
    );
}

fn a_call_left_open_by_a_kill_is_answered(api: Api) {
    let rig =
        api.rig([api.call("glob", json!({"pattern": "*"})), api.text("Lost."), api.text("Done.")]);
    ask(&rig).succeeded();
    let log = std::fs::read_to_string(rig.log_path()).unwrap();
    let lines = log.split_inclusive('\n').take_while(|line| !line.contains(r#""tool/result""#));
    std::fs::write(rig.log_path(), lines.collect::<String>()).unwrap();
    rig.run(&["run", "--continue", "go on"]).succeeded();
    let sent = api.after("hi", &rig.model.last());
    assert!(
        matches!(&sent[..], [Sent::Call(..), Sent::Result(it), Sent::User(_)] if it.starts_with("Error")),
        "{sent:?}"
    );
}

fn passing_failures_are_retried_and_lasting_ones_are_named(api: Api) {
    let half = [Say::Text("Half")];
    let markup = "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"read\">";
    let rig = api.rig([
        api.reply(&half, End::Error("busy")),
        api.reply(&half, End::Never),
        api.text("Hi."),
        api.refusal(429, "slow down").header("retry-after-ms", "5"),
        api.text(markup),
        api.text("Hi."),
    ]);
    ask(&rig).succeeded();
    assert_eq!(rig.model.request(0).raw, rig.model.request(2).raw);
    rig.run(&["run", "--continue", "again"]).succeeded();
    let retries = rig.logged("llm/retry");
    let codes: Vec<&Value> = retries.iter().map(|it| &it["failure"]["code"]).collect();
    assert_eq!(codes, ["SERVER", "STREAM_CLOSED", "RATE_LIMIT", "MALFORMED_RESPONSE"]);
    assert_eq!(
        (&retries[0]["failure"]["message"], &retries[2]["delayMs"]),
        (&json!("busy"), &json!(5))
    );

    for (reply, words) in [
        (
            api.refusal(429, "tomorrow").header("retry-after", "86400"),
            ["RATE_LIMIT", "try again after"],
        ),
        (api.refusal(403, "not yours"), ["AUTH", "not yours"]),
        (api.reply(&half, End::Filtered), ["CONTENT_FILTER", "content filter"]),
        (Reply::status(200, "<html><title>Log in</title>"), ["INVALID_CONFIG", "Log in"]),
    ] {
        rig.model.script([reply]);
        ask(&rig).failed(1, &words);
    }
}

fn an_overflow_lowers_the_cap_or_is_compacted(api: Api) {
    let crowded = "input length and `max_tokens` exceed context limit: 150000 + 64000 > 200000";
    let rig = api.rig([api.refusal(400, crowded), api.text("Hi.")]);
    api.route(&rig, "defaultMaxTokens: 64000");
    ask(&rig).succeeded();
    assert_has(rig.model.request(0).raw, "okens\":64000");
    assert_has(rig.model.request(1).raw, "okens\":32000");

    let too_long = match api {
        Api::Completions => "request (9071 tokens) exceeds the available context size",
        Api::Responses | Api::Azure => "Your input exceeds the context window of this model.",
        Api::Messages => "prompt is too long: 9071 tokens > 8192 maximum",
        Api::Gemini | Api::Vertex => "The input token count (9071) exceeds the maximum allowed",
        Api::Converse => "Input is too long for requested model.",
    };
    let read = [Say::Thought("Hm", "seal"), Say::Call("c1", "read", r#"{"file_path":"long"}"#)];
    let rig = api.rig([
        api.reply(&read, End::Uncounted),
        api.refusal(400, too_long),
        api.text("Learned: It was long."),
        api.text("Done."),
    ]);
    rig.file("long", format!("{}\n", "x".repeat(99)).repeat(60));
    assert_eq!(ask(&rig).succeeded().stdout, "Done.\n");
    let (_, sent) = api.history(&rig.model.last());
    assert!(sent.iter().all(|it| matches!(it, Sent::User(_))), "{sent:?}");
    assert_has(rig.model.last().raw, "It was long.");
}

fn a_summary_is_asked_for_with_the_options_of_the_last_request(api: Api) {
    let read = |id, arguments| {
        api.reply(&[Say::Thought("Hm", "seal"), Say::Call(id, "read", arguments)], End::Uncounted)
    };
    let rig = api.rig([
        read("c1", r#"{"file_path":"a"}"#),
        read("c2", r#"{"file_path":"b"}"#),
        api.text("Learned: It was long."),
        api.text("Done."),
    ]);
    api.route(&rig, "defaultContextWindow: 5000, defaultMaxTokens: 20000, reasoning: high");
    for name in ["a", "b"] {
        rig.file(name, format!("{}\n", name.repeat(99)).repeat(72));
    }
    assert_eq!(ask(&rig).succeeded().stdout, "Done.\n");

    let options = |index| {
        let mut body = rig.model.request(index).body;
        for conversation in ["messages", "input", "contents"] {
            body.as_object_mut().unwrap().remove(conversation);
        }
        body
    };
    assert_has(rig.model.request(2).raw, "hand-over note");
    assert_eq!(options(2), options(1));
    assert_has(rig.model.last().raw, "It was long.");
}

fn a_finish_for_calls_with_none_ends_the_turn(api: Api) {
    let rig = api.rig([api.reply(&[Say::Text("Hi.")], End::Calls)]);
    assert_eq!(ask(&rig).succeeded().stdout, "Hi.\n");
    assert_eq!(rig.model.requests().len(), 1);
}

fn markup_in_the_text_is_read_as_reasoning_and_calls(api: Api) {
    let call = "<think>Hm.</think><function=write><parameter=file_path>a</parameter>\
        <parameter=content>b</parameter></function>";
    let rig = api.rig([api.text(call), api.text("<think>So.</think>Done.")]);
    let run = rig.run(&["run", "--model", &format!("{}/qwen", api.name()), "hi"]);
    assert_eq!(run.succeeded().stdout, "Done.\n");
    assert_eq!(rig.read("a"), "b");
    assert!(!rig.model.last().raw.contains("<function="));
}

fn pings_hide_neither_a_late_start_nor_a_stall(api: Api) {
    let pinging = |says| api.reply(says, End::Never).repeats(api.ping());
    for (limit, reply) in [
        ("firstTokenTimeoutMs", pinging(&[])),
        ("streamIdleTimeoutMs", pinging(&[Say::Text("Half")])),
    ] {
        let rig = api.rig(vec![reply; 3]);
        api.route(&rig, &format!("{limit}: 100"));
        ask(&rig).failed(1, &["TIMEOUT", limit]);
    }
}

fn the_key_goes_only_to_its_own_server(api: Api) {
    let (echo, elsewhere) = (format!("bad key {KEY}"), Model::start([]));
    let away = Reply::status(307, "").header("location", &elsewhere.url);
    let rig = api.rig([api.reply(&[], End::Error(&echo)), api.refusal(401, &echo), away]);
    let run = ask(&rig).failed(1, &["AUTH", "bad key [hidden]", "MOCK_KEY"]);
    assert_lacks(run.stderr + &json!(rig.log()).to_string(), KEY);
    ask(&rig).failed(1, &["redirects to"]);
    assert!(elsewhere.requests().is_empty());

    let (path, header) = match api {
        Api::Completions => ("/v1/chat/completions", "authorization"),
        Api::Responses => ("/v1/responses", "authorization"),
        Api::Azure => ("/v1/responses", "api-key"),
        Api::Messages => ("/v1/messages", "x-api-key"),
        Api::Gemini => ("/v1/models/claude-x:streamGenerateContent?alt=sse", "x-goog-api-key"),
        Api::Vertex => (
            "/v1/publishers/google/models/claude-x:streamGenerateContent?alt=sse",
            "x-goog-api-key",
        ),
        Api::Converse => ("/v1/model/claude-x/converse-stream", "authorization"),
    };
    let request = rig.model.last();
    assert_eq!(
        (&*request.path, request.headers[header].trim_start_matches("Bearer ")),
        (path, KEY)
    );
}
