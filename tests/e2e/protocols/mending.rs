//! Requests that are changed to fit what a server's refusal asks for.

use serde_json::json;

use super::{Api, ask};
use crate::harness::{assert_has, assert_lacks};

#[test]
fn several_refusals_are_mended_told_logged_and_remembered() {
    let api = Api::Completions;
    let rig = api.rig([
        api.refusal(400, "Unrecognized request argument: stream_options"),
        api.refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        api.refusal(
            400,
            "max_completion_tokens is too large: 9000. This model supports at most 4096",
        ),
    ]);
    rig.model.script(vec![api.text("Hi."); 4]);
    api.route(&rig, "defaultMaxTokens: 9000");
    let told = ask(&rig).succeeded().stderr;
    assert_eq!(told.lines().filter(|line| line.contains("sent again with")).count(), 3, "{told}");
    let change = json!({"kind": "switch", "name": "supportsUsageInStreaming", "value": false});
    let mended = rig.logged("llm/mended");
    assert_eq!((mended.len(), &mended[0]["change"]), (3, &change));

    assert_lacks(ask(&rig).succeeded().stderr, "refused");
    let sent = rig.model.request(4).body;
    assert_eq!((sent.get("stream_options"), &sent["max_completion_tokens"]), (None, &json!(4096)));

    // The user's word wins over what was learned, and another server starts afresh.
    api.route(&rig, "compat: {supportsUsageInStreaming: true}");
    ask(&rig).succeeded();
    assert_has(rig.model.last().raw, "stream_options");
    api.route(&rig, "defaultMaxTokens: 9000");
    rig.home_file("settings.yaml", rig.read(rig.home.join("settings.yaml")).replace("/v1", "/v2"));
    ask(&rig).succeeded();
    assert_eq!(rig.model.last().body["max_tokens"], 9000);
}

#[test]
fn each_protocol_drops_what_its_server_refuses() {
    #[rustfmt::skip]
    let cases = [
        (Api::Responses, "must be verified to generate reasoning summaries", "summary\":\"auto"),
        (Api::Azure, "Unsupported parameter: prompt_cache_key", "prompt_cache_key"),
        (Api::Messages, "system.0.cache_control: Extra inputs are not permitted", "cache_control"),
        (Api::Messages, "\"thinking.type.enabled\" is not supported for this model", "budget_tokens"),
        (Api::Gemini, "Thinking level is not supported for this model.", "thinkingLevel"),
        (Api::Converse, "your request did not allow prompt caching", "cachePoint"),
    ];
    for (api, error, refused) in cases {
        let rig = api.rig([api.refusal(400, error), api.text("Hi.")]);
        rig.run(&["run", "--effort", "high", "hi"]).succeeded();
        assert_has(rig.model.request(0).raw, refused);
        assert_lacks(rig.model.request(1).raw, refused);
    }
}

#[test]
fn a_guess_that_did_not_help_is_tried_once_and_forgotten() {
    let api = Api::Completions;
    let rig = api.rig(vec![api.refusal(400, "something about stream_options"); 9]);
    ask(&rig).failed(1, &["INVALID_REQUEST", "something about"]);
    assert_eq!(rig.model.requests().len(), 2);
    assert!(!rig.home.join("mended.json").exists());
}

#[test]
fn a_server_that_keeps_lowering_its_limit_is_given_up_on() {
    let lower = |step: u64| {
        Api::Messages.refusal(400, &format!("max_tokens must be at most {}", 9000 - step))
    };
    let rig = Api::Messages.rig((0..50).map(lower));
    ask(&rig).failed(1, &["INVALID_REQUEST"]);
    assert_eq!(rig.model.requests().len(), 13);
}

#[test]
fn a_damaged_memory_costs_only_the_lesson() {
    let api = Api::Completions;
    let rig = api.rig([api.refusal(400, "stream_options"), api.text("Hi.")]);
    rig.home_file("mended.json", "{\"cut");
    ask(&rig).succeeded();
    assert_has(rig.read(rig.home.join("mended.json")), "supportsUsageInStreaming");
}
