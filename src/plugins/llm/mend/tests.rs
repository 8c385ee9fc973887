//! Refusals in the words of the servers that give them.

use serde_json::json;

use super::*;
use crate::log::{Message, Request};
use crate::plugins::llm::transport::refusal;

fn request() -> Request {
    let config = json!({"provider": "p", "model": "m", "maxTokens": 32_000});
    let header = serde_json::from_value(json!({"config": config})).unwrap();
    Request { header, messages: vec![Message::user("Hi").into()] }
}

fn proposed(status: u16, error: &str) -> Vec<RequestFix> {
    let mut failure = refusal(Some(status), error);
    failure.message = format!("http://developer.test:4096/store answered {status}: {error}");
    changes(&request(), &failure)
}

#[test]
fn a_refusal_that_names_a_field_points_to_its_switch() {
    #[rustfmt::skip]
    let cases = [
        ("Unrecognized request argument: stream_options", "supportsUsageInStreaming: false"),
        ("unknown variant `developer`", "supportsDeveloperRole: false"),
        ("'messages[0].role' does not support 'system' with this model", "supportsDeveloperRole: true"),
        ("'max_tokens' is not supported. Use 'max_completion_tokens' instead.", "maxTokensField: max_completion_tokens"),
        ("Extra inputs are not permitted: max_completion_tokens", "maxTokensField: max_tokens"),
        ("Unsupported parameter: max_output_tokens", "supportsMaxOutputTokens: false"),
        ("Unknown name \"store\": Cannot find field.", "supportsStore: false"),
        ("Store must be set to false", "supportsStore: true"),
        ("tools.0.function.strict: Extra inputs are not permitted", "supportsStrictMode: false"),
        ("prompt_cache_retention is not supported on this model", "supportsLongCacheRetention: false"),
        ("your request did not allow prompt caching", "supportsPromptCaching: false"),
        ("tools.0.eager_input_streaming: Extra inputs", "supportsEagerToolInputStreaming: false"),
        ("The `reasoning_content` must be passed back", "requiresReasoningContentOnAssistantMessages: true"),
        ("The `content[].thinking` in the thinking mode must be passed back", "allowEmptySignature: true"),
        ("must be verified to generate reasoning summaries", "supportsReasoningSummary: false"),
        ("\"thinking.type.enabled\" is not supported. Use \"thinking.type.adaptive\"", "forceAdaptiveThinking: true"),
        ("Thinking level is not supported for this model.", "forceAdaptiveThinking: false"),
        ("property 'reasoning_content' is unsupported", "supportsReasoningReplay: false"),
        ("Unsupported parameter: 'reasoning.effort'", "supportsReasoningEffort: false"),
        ("messages.2.tool.name: Field required", "requiresToolResultName: true"),
        ("Unexpected role 'user' after role 'tool'", "requiresAssistantAfterToolResult: true"),
        ("messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'", "requiresShortCallIds: true"),
        ("Tool call id was toolu_1 but must be a-z, A-Z, 0-9, with a length of 9.", "requiresShortCallIds: true"),
        ("unknown variant `image_url`, expected `text`", "supportsImages: false"),
    ];
    for (error, switch) in cases {
        let change = proposed(400, error).swap_remove(0);
        assert_eq!(change.to_string(), format!("`{switch}`"), "{error}");
        let fixes = LearnedFixes::default().with(&change).unwrap();
        assert!(Compat::deserialize(&fixes.lasting.compat).is_ok(), "{switch}");
        assert!(fixes.with(&change).is_none());
    }
}

#[test]
fn other_failures_point_to_nothing() {
    for (status, error) in [
        (400, "Unsupported value: 'reasoning_effort' does not support 'none'"),
        (400, "unknown model"),
        (429, "stream_options"),
        (500, "unknown variant `developer`"),
        (400, "request (9071 tokens) exceeds the available context size (8192 tokens)"),
        (400, "input length and `max_tokens` exceed context limit: 198000 + 32000 > 200000"),
    ] {
        assert_eq!(proposed(status, error), [], "{error}");
    }
    assert_eq!(proposed(500, "image input is not supported - hint: mmproj").len(), 1);
}

#[test]
fn a_cap_is_lowered_to_the_models_limit() {
    for error in [
        "max_tokens: 32000 > 8192, which is the maximum allowed for claude-3-5-haiku-20241022",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "maxOutputTokens value of 32000 but the range is from 1 (inclusive) to 8193 (exclusive)",
    ] {
        assert_eq!(proposed(400, error), [RequestFix::Cap { tokens: 8192 }], "{error}");
    }
}
