//! Replies that end in something other than success, and what the user is told of them.

use serde_json::{Value, json};

use super::{ask, error, retried, route};
use crate::harness::{Reply, Rig};

/// A rig whose one route speaks `api`, and whose server sends these events.
fn streaming(api: &str, events: impl IntoIterator<Item = Value>) -> Rig {
    let rig = Rig::new([events.into_iter().fold(Reply::stream(), Reply::data)]);
    route(&rig, &format!("api: {api}, baseURL: '{}', apiKeyEnv: MOCK_KEY", rig.model.url));
    rig
}

fn responses_end(kind: &str, response: Value) -> [Value; 2] {
    let half = json!({"type": "response.output_text.delta", "delta": "Half"});
    [half, json!({"type": format!("response.{kind}"), "response": response})]
}

#[test]
fn an_unknown_reason_is_no_success_in_any_protocol() {
    let completions = json!({"choices": [{"delta": {"content": "Half"}, "finish_reason": "odd"}]});
    let messages = json!({"type": "message_delta", "delta": {"stop_reason": "odd"}});
    let gemini = json!({"content": {"parts": [{"text": "Half"}]}, "finishReason": "odd"});
    let incomplete = json!({"status": "incomplete", "incomplete_details": {"reason": "odd"}});
    for rig in [
        streaming("openai-completions", [completions]),
        streaming("anthropic-messages", [messages]),
        streaming("google-generative-ai", [json!({"candidates": [gemini]})]),
        streaming("openai-responses", responses_end("incomplete", incomplete)),
        streaming("openai-responses", responses_end("completed", json!({"status": "odd"}))),
    ] {
        assert_eq!(ask(&rig).failed(1, &["INCOMPLETE_RESPONSE", "`odd`"]).stdout, "");
    }
}

#[test]
fn a_call_in_such_a_reply_is_not_run_unless_the_route_has_no_finish_reasons() {
    let write = json!({"file_path": "a", "content": "b"});
    let odd = Reply::stream().calls("write", write).finish("odd");
    let rig = Rig::new([odd.clone(), odd, Reply::text("Done.")]);
    ask(&rig).failed(1, &["INCOMPLETE_RESPONSE"]);
    assert!(!rig.workspace.join("a").exists());
    rig.settings("      compat: {supportsFinishReason: false}");
    ask(&rig).succeeded();
    assert_eq!(rig.read("a"), "b");
}

#[test]
fn a_refusal_says_why_and_names_the_way_out() {
    let details = json!({"category": "cyber", "explanation": "The reason"});
    let delta = json!({"stop_reason": "refusal", "stop_details": details});
    let ratings = json!([{"category": "cyber", "blocked": true}, {"category": "other"}]);
    let gemini = json!({"finishReason": "SAFETY", "safetyRatings": ratings});
    let filters = json!({"cyber": {"filtered": true}, "other": {"filtered": false}});
    let azure = json!({"finish_reason": "content_filter", "content_filter_results": filters});
    let blocked = json!({"blockReason": "OTHER", "blockReasonMessage": "The reason"});
    let policy = json!({
        "code": "misalignment_policy_violation",
        "message": "Stopped",
        "misalignment": {"detailed_explanation": "The reason"},
    });
    let messages = json!({"type": "message_delta", "delta": delta});
    let litellm = [
        json!({"choices": [{"delta": {"provider_specific_fields": delta}}]}),
        json!({"choices": [{"finish_reason": "content_filter"}]}),
    ];
    for (rig, why) in [
        (streaming("openai-completions", litellm), "cyber: The reason"),
        (streaming("anthropic-messages", [messages]), "cyber: The reason"),
        (streaming("google-generative-ai", [json!({"candidates": [gemini]})]), "cyber;"),
        (streaming("google-generative-ai", [json!({"promptFeedback": blocked})]), "The reason"),
        (streaming("openai-completions", [json!({"choices": [azure]})]), "cyber;"),
        (
            streaming("openai-responses", responses_end("failed", json!({"error": policy}))),
            "reason",
        ),
    ] {
        ask(&rig).failed(1, &["CONTENT_FILTER", why, "/rewind"]);
    }
}

#[test]
fn a_policy_stop_is_not_retried_even_by_a_route_that_retries_everything() {
    let rig = Rig::new([error(400, "Content Exists Risk")]);
    let url = &rig.model.url;
    rig.settings(&format!("    eager: {{baseURL: '{url}', retryPolicy: {{mode: always}}}}"));
    rig.run(&["run", "--model", "eager/m", "hi"]).failed(1, &["CONTENT_FILTER", "/rewind"]);
    assert_eq!(rig.model.requests().len(), 1);
}

#[test]
fn a_failure_that_a_gateway_reports_as_stop_is_still_one() {
    let choice =
        json!({"finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"});
    let hidden = Reply::stream().says("I will").data(json!({"choices": [choice]}));
    let rig = Rig::new([hidden, Reply::text("Whole.")]);
    assert_eq!(ask(&rig).succeeded().stdout, "Whole.\n");
    assert_eq!(retried(&rig), ["MALFORMED_RESPONSE"]);
}

#[test]
fn a_wait_that_only_the_words_name_is_kept() {
    let limit = json!({"error": {"message": "Rate limit reached. Please try again in 0.12s."}});
    let rig = Rig::new([Reply::stream().data(limit), Reply::text("Hi.")]);
    ask(&rig).succeeded();
    assert_eq!(rig.logged("llm/retry")[0]["delayMs"], 120);
}

#[test]
fn a_rate_limit_gets_more_retries_than_other_failures() {
    for (first, later, requests) in [(429, 429, 13), (429, 500, 13), (500, 500, 6)] {
        let rig = Rig::new([error(first, "No")]);
        rig.model.script(vec![error(later, "No"); 20]);
        let url = &rig.model.url;
        let policy = "{backoff: {maxDelayMs: 1}}";
        rig.settings(&format!("    quick: {{baseURL: '{url}', retryPolicy: {policy}}}"));
        rig.run(&["run", "--model", "quick/m", "hi"]).failed(1, &["No"]);
        assert_eq!(rig.model.requests().len(), requests);
    }
}
