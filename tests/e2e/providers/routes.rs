//! Choosing a route, a model and a key.

use serde_json::{Value, json};

use super::{ask, error, route};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn deepseek(script: impl IntoIterator<Item = Reply>) -> Rig {
    let rig = Rig::new(script);
    rig.home_file("settings.yaml", "");
    let base = rig.model.url.replace("/v1", "/anthropic");
    rig.with_env("DEEPSEEK_BASE_URL", base).with_env("DEEPSEEK_API_KEY", " deep-key\n")
}

#[test]
fn deepseek_needs_only_a_key_and_gets_its_reasoning_back_after_a_resume() {
    let call = Reply::stream().thinks("Look first.").calls("glob", json!({"pattern": "*"}));
    let rig = deepseek([call.finish("tool_calls"), Reply::text("Done."), Reply::text("Again.")]);
    ask(&rig).succeeded();
    rig.run(&["run", "--continue", "more"]).succeeded();

    let last = rig.model.last();
    assert_eq!(last.path, "/chat/completions");
    assert_eq!(last.headers["authorization"], "Bearer deep-key");
    let fields = ["model", "max_tokens", "thinking", "reasoning_effort"].map(|it| &last.body[it]);
    assert_eq!(json!(fields), json!(["deepseek-flash", 256_000, {"type": "enabled"}, "high"]));
    let replies = last.messages().iter().filter(|message| message["role"] == "assistant");
    let reasoning: Vec<_> = replies.map(|message| &message["reasoning_content"]).collect();
    assert_eq!(reasoning, ["Look first.", ""]);
    for [earlier, later] in rig.model.requests().array_windows() {
        assert!(later.raw.starts_with(earlier.raw.strip_suffix("]}").unwrap()), "{}", later.raw);
    }
}

#[test]
fn deepseek_stops_thinking_by_flag_or_by_setting() {
    let rig = deepseek([Reply::text("One."), Reply::text("Two.")]);
    rig.run(&["run", "--effort", "off", "hi"]).succeeded();
    rig.home_file("settings.yaml", "llm-deepseek: {thinking: disabled}");
    ask(&rig).succeeded();
    for request in [0, 1].map(|index| rig.model.request(index)) {
        assert_eq!(request.body["thinking"], json!({"type": "disabled"}));
        assert_eq!(request.body.get("reasoning_effort"), None);
    }
}

#[test]
fn the_model_flag_takes_a_route_or_a_bare_id() {
    let rig = Rig::new([]);
    let url = &rig.model.url;
    rig.settings(&format!("    other: {{baseURL: '{url}/other', models: [{{id: org/big}}]}}"));
    for (typed, path, model) in [
        ("mock/mock-2", "/v1", "mock-2"),
        ("mock/org/unlisted", "/v1", "org/unlisted"),
        ("mock-2", "/v1", "mock-2"),
        ("org/big", "/v1/other", "org/big"),
    ] {
        rig.model.script([Reply::text("Hi.")]);
        rig.run(&["run", "--model", typed, "hi"]).succeeded();
        let sent = rig.model.last();
        assert_eq!(sent.path, format!("{path}/chat/completions"));
        assert_eq!(sent.body["model"], model);
    }
    rig.run(&["run", "--model", "mokc/m", "hi"]).failed(1, &["`mokc`", "mock, other"]);
    rig.run(&["run", "--model", "mock", "hi"]).failed(1, &["mock/MODEL"]);
    rig.run(&["run", "--effort", "high", "hi"]).failed(1, &["UNSUPPORTED_REASONING_EFFORT"]);
    assert_eq!(rig.model.requests().len(), 4);
}

#[test]
fn a_default_effort_follows_only_to_models_that_offer_it() {
    let rig = Rig::new([Reply::text("One."), Reply::text("Two.")]);
    let settings = format!(
        "agent-default-model: {{provider: own, model: a, reasoningEffort: max}}
llm-pi-ai:
  providers:
    own:
      baseURL: {}
      models: [{{id: a, reasoningEfforts: {{max: ultra}}}}, {{id: b}}]",
        rig.model.url
    );
    rig.home_file("settings.yaml", settings);
    ask(&rig).succeeded();
    assert_eq!(rig.model.last().body["reasoning_effort"], "ultra");
    rig.run(&["run", "--model", "b", "hi"]).succeeded();
    assert_eq!(rig.model.last().body["reasoning_effort"], Value::Null);
}

#[test]
fn a_route_with_no_key_sends_none_and_logs_no_secret() {
    let rig = Rig::new([Reply::text("Hi.")]);
    let base = format!(" {}/chat/completions/?token=in-query ", rig.model.url);
    route(&rig, &format!("baseURL: '{base}', headers: {{X-Team: in-header}}"));
    ask(&rig).succeeded();
    let sent = rig.model.last();
    assert_eq!(sent.path, "/v1/chat/completions?token=in-query");
    assert_eq!(sent.headers["x-team"], "in-header");
    assert_eq!(sent.headers.get("authorization"), None);
    for secret in ["in-query", "in-header"] {
        assert_lacks(json!(rig.log()).to_string(), secret);
    }
}

#[test]
fn a_providers_name_brings_its_key_variable() {
    let rig = Rig::new([Reply::text("Hi.")]).with_env("OPENROUTER_API_KEY", "router-key");
    rig.settings(&format!("    openrouter: {{baseURL: '{}'}}\n    anthropic:", rig.model.url));
    rig.run(&["run", "--model", "openrouter/any/model", "hi"]).succeeded();
    assert_eq!(rig.model.last().headers["authorization"], "Bearer router-key");
    rig.run(&["run", "--model", "anthropic/any", "hi"]).failed(1, &["ANTHROPIC_API_KEY"]);
}

#[test]
fn a_key_that_is_missing_or_unsendable_is_named_and_never_shown() {
    let rig = Rig::new([]).with_env("MOCK_KEY", "");
    ask(&rig).failed(1, &["MISSING_CREDENTIAL", "MOCK_KEY", ".env"]);
    let rig = rig.with_env("MOCK_KEY", "top\nsecret");
    assert_lacks(ask(&rig).failed(1, &["INVALID_CREDENTIAL", "MOCK_KEY"]).stderr, "secret");
    assert!(rig.model.requests().is_empty());
}

#[test]
fn a_key_that_the_server_echoes_is_hidden() {
    let in_stream = Reply::stream().data(json!({"error": "bad key not-a-real-key"}));
    let rig = Rig::new([in_stream, error(401, "Incorrect key: not-a-real-key")]);
    let run = ask(&rig).failed(1, &["AUTH", "Incorrect key: [hidden]"]);
    assert_lacks(run.stderr + &json!(rig.log()).to_string(), "not-a-real-key");
}

#[test]
fn a_key_that_the_server_echoes_in_an_escaped_form_is_hidden() {
    let echoed = r"?key=madeup%2Fkey%2B1%3D, ?key=madeup/key%2B1%3D, madeup\/key+1=";
    let rig = Rig::new([error(401, echoed)]).with_env("MOCK_KEY", "madeup/key+1=");
    assert_lacks(ask(&rig).failed(1, &["AUTH", "[hidden]"]).stderr, "madeup");
}

#[test]
fn an_option_that_the_server_refuses_is_dropped_unless_the_user_set_it() {
    let refusal = error(400, "Extra inputs are not permitted: stream_options");
    let rig = Rig::new([refusal.clone(), Reply::text("Hi."), refusal]);
    assert_has(ask(&rig).succeeded().stderr, "supportsUsageInStreaming: false");
    assert_eq!(rig.model.last().body.get("stream_options"), None);
    assert_eq!(rig.logged("request/header").len(), 2);

    rig.settings("      compat: {supportsUsageInStreaming: true}");
    ask(&rig).failed(1, &["INVALID_REQUEST", "stream_options"]);
    assert_eq!(rig.model.requests().len(), 3);
}
