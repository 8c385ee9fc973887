//! What each vendor is sent: efforts, caps, the user's own fields, and what keeps a cache.

use serde_json::{Value, json};

use super::{ask, error};
use crate::harness::{Reply, Rig, assert_has, assert_lacks, wait_for};
use crate::protocols::Api;
use crate::protocols::script::{End, Say};

/// Makes `model` the default, on a route named `provider` that leads to the scripted server.
fn host(rig: &Rig, provider: &str, model: &str, settings: &str) {
    let url = &rig.model.url;
    let text = format!(
        "agent-default-model: {{provider: {provider}, model: '{model}'}}\n\
        compaction-basic: {{retainTokens: 1}}\n\
        llm-pi-ai: {{providers: {{{provider}: {{baseURL: '{url}', apiKeyEnv: MOCK_KEY, {settings}}}}}}}"
    );
    rig.home_file("settings.yaml", text);
}

fn glob() -> Reply {
    Reply::call("glob", json!({"pattern": "*"}))
}

/// The requests for a summary in plain text, which another model than the session's is asked for.
fn summary_requests(provider: &str, model: &str, script: Vec<Reply>) -> Vec<Value> {
    let rig = Rig::new([Reply::text(&"Many words. ".repeat(200)), Reply::text("More.")]);
    let url = &rig.model.url;
    rig.settings(&format!(
        "    {provider}: {{baseURL: '{url}', apiKeyEnv: MOCK_KEY}}\n\
        compaction-basic: {{retainTokens: 1, summarizationProvider: {provider}, \
        summarizationModel: '{model}'}}"
    ));
    rig.model.script(script);
    ask(&rig).succeeded();
    rig.run(&["run", "--continue", "again"]).succeeded();
    // A session that has just been opened is idle, so the command does not wait for a request.
    let mut tui = rig.tui(&["--continue"], 80, 24);
    tui.wait_for("More.").idle().keys("/compact<enter>");
    wait_for("the compaction", || !rig.logged("compaction/end").is_empty());
    assert_eq!(rig.logged("compaction/end")[0].get("error"), None);
    rig.model.requests().into_iter().skip(2).map(|request| request.body).collect()
}

#[test]
fn a_summary_asks_for_off_only_where_that_is_known_to_work() {
    let (thinking, on_bedrock) = ("/thinking/type", "/additionalModelRequestFields/thinking/type");
    #[rustfmt::skip]
    let cases = [
        (Api::Messages, "anthropic", "claude-haiku-5-5", thinking, "disabled"),
        (Api::Messages, "anthropic", "claude-haiku-9", thinking, "adaptive"),
        (Api::Converse, "amazon-bedrock", "xx.anthropic.claude-opus-5-5", on_bedrock, "adaptive"),
        (Api::Azure, "azure-openai-responses", "my-deployment", "/reasoning/effort", "low"),
        (Api::Completions, "openrouter", "someone/new", "/reasoning/effort", "low"),
    ];
    for (api, provider, model, field, expected) in cases {
        let sent = summary_requests(provider, model, vec![api.text("A summary.")]);
        assert_eq!(sent[0].pointer(field).unwrap(), expected, "{model}");
    }
}

#[test]
fn a_summary_whose_effort_is_refused_in_any_words_is_asked_for_without_it() {
    let script = vec![error(400, "Invalid parameters"), Reply::text("A summary.")];
    let sent = summary_requests("openrouter", "someone/new", script);
    assert_eq!((sent[0].get("reasoning").is_some(), sent[1].get("reasoning")), (true, None));
}

#[test]
fn a_refusal_of_off_is_mended_and_remembered() {
    let refusal = error(400, "Reasoning is mandatory for this endpoint and cannot be disabled.");
    let rig = Rig::new([refusal, Reply::text("One."), Reply::text("Two.")]);
    host(&rig, "openrouter", "someone/new", "");
    for _ in 0..2 {
        let told = rig.run(&["run", "--effort", "off", "hi"]).succeeded().stderr;
        assert_has(told, "has no effort `off` of its own, so it gets `low`");
    }
    let requests = rig.model.requests();
    let efforts: Vec<_> = requests.iter().map(|it| &it.body["reasoning"]["effort"]).collect();
    assert_eq!(efforts, ["none", "low", "low"]);
}

#[test]
fn a_refused_default_effort_is_given_up_and_a_chosen_one_is_not() {
    let refusal = || error(400, "`max_tokens` must be greater than `thinking.budget_tokens`");
    let rig = Rig::new([refusal(), refusal(), Reply::text("Done.")]);
    host(&rig, "gateway", "claude-opus-5-5", "");
    rig.run(&["run", "--effort", "medium", "hi"]).failed(1, &["INVALID_REQUEST"]);
    assert_has(ask(&rig).succeeded().stderr, "`reasonsByDefault: false`");
    assert_eq!(rig.model.last().body.get("reasoning_effort"), None);
}

#[test]
fn an_effort_that_the_server_takes_no_field_for_is_said_not_to_be_sent() {
    let refusal = error(400, "Function tools with reasoning_effort are not supported");
    let rig = Rig::new([refusal, Reply::text("One."), Reply::text("Two.")]);
    host(&rig, "gateway", "gpt-5.4", "");
    ask(&rig).succeeded();
    let told = rig.run(&["run", "--effort", "high", "hi"]).succeeded().stderr;
    assert_has(told, "so `high` is not sent; try `api: openai-responses`");
}

#[test]
fn a_model_with_only_a_switch_says_that_it_has_no_levels() {
    let rig = Rig::new([Reply::text("Done.")]);
    host(&rig, "moonshotai", "kimi-k2.6", "");
    assert_has(rig.run(&["run", "--effort", "low", "hi"]).succeeded().stderr, "so it gets `high`");
    assert_eq!(rig.model.last().body["thinking"], json!({"type": "enabled"}));
}

#[test]
fn a_session_keeps_one_key_through_its_steps_and_a_resume() {
    for (provider, settings, header) in [
        ("opencode-go", "cacheRetention: none", "x-opencode-session"),
        ("openrouter", "", "x-session-id"),
        ("own", "compat: {sessionHeader: X-Mine}", "x-mine"),
    ] {
        let rig = Rig::calling([glob()]);
        rig.model.script([Reply::text("Again."), Reply::text("Another.")]);
        host(&rig, provider, "m", settings);
        ask(&rig).succeeded();
        rig.run(&["run", "--continue", "again"]).succeeded();
        ask(&rig).succeeded();
        let keys: Vec<_> =
            rig.model.requests().iter().map(|it| it.headers[header].clone()).collect();
        assert_eq!([&keys[1], &keys[2]], [&keys[0]; 2], "{provider}");
        assert_ne!(keys[3], keys[0], "{provider}");
    }
}

#[test]
fn the_users_headers_win_and_betas_add_up() {
    let rig = Rig::new([Api::Messages.text("Done.")]);
    let settings = "compat: {sessionHeader: x-id}, headers: {X-Id: mine, Anthropic-Beta: my-beta}";
    host(&rig, "anthropic", "claude-opus-5-5", settings);
    ask(&rig).succeeded();
    let headers = rig.model.last().headers;
    assert_eq!(headers["x-id"], "mine");
    assert_eq!(headers["anthropic-beta"], "my-beta,thinking-binding-controls-2026-08-01");
}

#[test]
fn a_beta_that_a_gateway_refuses_is_dropped() {
    for (model, words) in [
        ("claude-opus-5-5", "thinking.adaptive.block_binding: Extra inputs are not permitted"),
        ("claude-haiku-4-5", "Unexpected value(s) for the `anthropic-beta` header"),
    ] {
        let rig = Rig::new([error(400, words), Api::Messages.text("Done.")]);
        host(&rig, "gateway", model, "api: anthropic-messages");
        ask(&rig).succeeded();
        let (before, after) = (rig.model.request(0), rig.model.request(1));
        assert!(before.headers.contains_key("anthropic-beta"), "{model}");
        assert!(!after.headers.contains_key("anthropic-beta"), "{model}");
        assert_eq!(after.body["thinking"]["type"], before.body["thinking"]["type"]);
    }
}

#[test]
fn claude_behind_a_gateway_is_cached_and_gets_its_thinking_back() {
    let block = |fields: Value| json!({"thinking_blocks": [fields]});
    let step = Reply::stream()
        .delta(block(json!({"type": "thinking", "thinking": "Pl"})))
        .delta(block(json!({"type": "thinking", "thinking": "an."})))
        .delta(block(json!({"type": "thinking", "thinking": "", "signature": "s1"})))
        .delta(block(json!({"type": "redacted_thinking", "data": "hidden"})))
        .delta(block(json!({"type": "thinking", "thinking": "Never signed."})))
        .calls("glob", json!({"pattern": "*"}))
        .finish("tool_calls");
    let rig = Rig::calling([step]);
    host(&rig, "gateway", "bedrock-claude-opus-5-5", "");
    ask(&rig).succeeded();
    let sent = rig.model.last();
    assert_eq!(sent.raw.matches("cache_control").count(), 3);
    assert_eq!(sent.body["reasoning_effort"], "medium");
    let reply = sent.messages().iter().find(|it| it["role"] == "assistant").unwrap();
    let expected = json!([
        {"type": "thinking", "thinking": "Plan.", "signature": "s1"},
        {"type": "redacted_thinking", "data": "hidden"},
    ]);
    assert_eq!(reply["thinking_blocks"], expected);
    assert_eq!(rig.logged("request/context")[0]["contextWindow"], 1_000_000);
}

#[test]
fn reasoning_that_came_as_content_goes_back_as_content() {
    let thought = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Plan."}]}]);
    let step = Reply::stream().delta(json!({"content": thought}));
    let rig = Rig::calling([step.calls("glob", json!({"pattern": "*"})).finish("tool_calls")]);
    host(&rig, "mistral", "mistral-medium-latest", "");
    ask(&rig).succeeded();
    let sent = rig.model.last();
    let reply = sent.messages().iter().find(|it| it["role"] == "assistant").unwrap();
    assert_eq!(reply["content"], thought);
}

#[test]
fn bedrock_gets_unsigned_reasoning_back_from_all_but_claude() {
    for (model, goes_back) in [("minimax.minimax-m2.5", true), ("anthropic.claude-opus-5-5", false)]
    {
        let step = [Say::Thought("MY-PLAN", ""), Say::Call("c", "glob", "{}")];
        let rig = Rig::new([Api::Converse.reply(&step, End::Stop), Api::Converse.text("Done.")]);
        host(&rig, "amazon-bedrock", model, "");
        ask(&rig).succeeded();
        let expected = r#"{"reasoningText":{"text":"MY-PLAN"}}"#;
        assert_eq!(rig.model.last().raw.contains(expected), goes_back, "{model}");
    }
}

#[test]
fn encrypted_reasoning_that_comes_only_with_the_whole_response_goes_back() {
    let mut thought = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let call = json!({"type": "function_call", "call_id": "c", "name": "glob", "arguments": "{}"});
    let done = |index: u8, item: &Value| json!({"type": "response.output_item.done", "output_index": index, "item": item});
    let step = Reply::stream().data(done(0, &thought)).data(done(1, &call));
    thought["encrypted_content"] = json!("sealed");
    let whole = json!({"status": "completed", "output": [thought, call]});
    let step = step.data(json!({"type": "response.completed", "response": whole}));
    let rig = Rig::new([step, Api::Azure.text("Done.")]);
    host(&rig, "azure-openai-responses", "gpt-6.2-sol", "");
    ask(&rig).succeeded();
    assert_has(rig.model.last().raw, r#""encrypted_content":"sealed""#);
}

#[test]
fn a_resumed_session_leaves_out_the_refused_reasoning_and_keeps_the_rest() {
    let api = Api::Messages;
    let step =
        |seal| api.reply(&[Say::Thought("Hm", seal), Say::Call("c", "glob", "{}")], End::Stop);
    let refusal = error(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let rig = Rig::new([step("s-old"), refusal, step("s-new"), api.text("One."), api.text("Two.")]);
    host(&rig, "gateway", "m", "api: anthropic-messages");
    ask(&rig).succeeded();
    rig.run(&["run", "--continue", "again"]).succeeded();
    assert_has(rig.model.last().raw, "s-new");
    assert_lacks(rig.model.last().raw, "s-old");
}

#[test]
fn temperature_and_extra_fields_reach_every_protocol() {
    for api in Api::ALL {
        let rig = Rig::new([api.text("Done.")]);
        let own = "temperature: 0.25, extraBody: {mine: {b: 3, c: null}, store: null}";
        let settings = format!(
            "api: {}, defaultMaxTokens: 77, temperature: 1, extraBody: {{mine: {{a: 1, b: 2, c: 2}}}}, \
            models: [{{id: m, {own}}}]",
            api.name()
        );
        host(&rig, "own", "m", &settings);
        ask(&rig).succeeded();
        let body = rig.model.last().body;
        let section = match api {
            Api::Gemini | Api::Vertex => &body["generationConfig"],
            Api::Converse => &body["inferenceConfig"],
            _ => &body,
        };
        assert_eq!(section["temperature"], 0.25, "{api:?}");
        assert!(section.as_object().unwrap().values().any(|it| *it == 77), "{api:?}");
        assert_eq!((&body["mine"], body.get("store")), (&json!({"a": 1, "b": 3}), None));
    }
}

#[test]
fn a_temperature_that_the_model_refuses_is_left_out_and_told() {
    let rig = Rig::new([Api::Messages.text("Done.")]);
    host(&rig, "anthropic", "claude-haiku-4-5", "temperature: 0");
    assert_has(ask(&rig).succeeded().stderr, "takes no `temperature`");
    assert_eq!(rig.model.last().body.get("temperature"), None);

    rig.model.script([error(400, "Unsupported parameter: 'temperature'"), Reply::text("Done.")]);
    host(&rig, "own", "m", "temperature: 0");
    assert_has(ask(&rig).succeeded().stderr, "takes no `temperature`");
    assert_eq!(rig.model.last().body.get("temperature"), None);
}
