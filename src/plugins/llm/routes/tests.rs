//! From a route's settings to the body that it sends, as tables of YAML.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::*;
use crate::core::llm::{Adapter, Encoder};
use crate::kernel::Definition;
use crate::log::{Failure, Message, ModelChoice, Request, RequestHeader, Role, ToolSchema};
use crate::plugins::llm::transport::BaseUrl;
use crate::seams::credentials::Secret;

struct NoKeys;

#[async_trait]
impl Credentials for NoKeys {
    async fn resolve(&self, _: &str) -> Option<Secret> {
        None
    }

    async fn signed_in(&self, _: &str) -> Option<Secret> {
        None
    }

    async fn store(&self, _: &str, _: Secret) -> anyhow::Result<()> {
        anyhow::bail!("there is nowhere to store a key")
    }
}

/// Reads the inside of a flow map.
fn map<T: serde::de::DeserializeOwned>(inside: &str) -> T {
    serde_json::from_value(serde_yaml::from_str(&format!("{{{inside}}}")).unwrap()).unwrap()
}

pub(super) fn provider(id: &str, settings: &str) -> RouteAdapter {
    let services: RouteServices =
        (Arc::default(), Protocols::built_in(), Arc::new(NoKeys), Arc::default());
    RouteAdapter::new(id, map::<RouteConfig>(settings).with_catalogue(id), services)
}

pub(super) fn request(
    provider: &RouteAdapter,
    model: &str,
    effort: &str,
) -> Result<Request, Failure> {
    let (model, reasoning_effort) = (model.to_owned(), effort.parse().ok());
    let route = provider.resolve(&ModelChoice { provider: "p".into(), model, reasoning_effort })?;
    let tool = ToolSchema { name: "t".into(), description: "d".into(), parameters: json!({}) };
    let header = RequestHeader { config: route.config, tools: vec![tool.into()], wire: route.wire };
    let system = Message { id: "first".into(), role: Role::System, ..Message::user("Be brief.") };
    let messages = [system, Message::user("Hi"), Message::user("Hello")].map(Arc::new).into();
    Ok(Request { header: header.into(), messages })
}

fn body(provider: &RouteAdapter, model: &str, effort: &str) -> Result<Value, Failure> {
    let body = provider.protocols.body(&request(provider, model, effort)?);
    Ok(serde_json::from_slice(&body.unwrap()?).unwrap())
}

fn custom(settings: &str, effort: &str) -> Result<Value, Failure> {
    body(&provider("p", &format!("baseURL: 'http://a.test', {settings}")), "m", effort)
}

/// What a body has beyond the one for an unknown endpoint.
fn extras(mut body: Value) -> Value {
    let role = body["messages"][0]["role"].take();
    let strict = body["tools"][0]["function"]["strict"].take();
    let fields = body.as_object_mut().unwrap();
    fields.extend([("role".to_owned(), role), ("strict".to_owned(), strict)]);
    let usual = ["model", "stream", "stream_options", "tools", "messages"];
    fields.retain(|name, value| !usual.contains(&&**name) && !value.is_null() && value != "system");
    body
}

#[test]
fn an_unknown_endpoint_gets_the_plainest_request() {
    let expected: Value = map("model: m, stream: true, stream_options: {include_usage: true},
        tools: [{type: function, function: {name: t, description: d, parameters: {}}}],
        messages: [{role: system, content: Be brief.}, {role: user, content: Hi},
        {role: user, content: Hello}]");
    assert_eq!(custom("", "").unwrap(), expected);
    let without = custom("compat: {supportsUsageInStreaming: false}", "").unwrap();
    assert_eq!(without.get("stream_options"), None);
}

#[test]
fn every_dialect_switches_thinking_on_and_off() {
    let template = "{a: 1, on: {$var: thinking.enabled}, e: {$var: thinking.effort},
        b: {$var: thinking.budget}, o: {$var: thinking.enabled, omitWhenOff: true}}";
    let (filled, unfilled) = ("{a: 1, on: true, e: low, b: 2048, o: true}", "{a: 1, on: false}");
    #[rustfmt::skip]
    let dialects = [
        ("openai", "R", "reasoning_effort: none"),
        ("deepseek", "thinking: {type: enabled}, R", "thinking: {type: disabled}"),
        ("zai", "thinking: {type: enabled, clear_thinking: false}, R", "thinking: {type: disabled}"),
        ("qwen", "enable_thinking: true, R", "enable_thinking: false"),
        ("qwen-chat-template",
            "chat_template_kwargs: {enable_thinking: true, preserve_thinking: true}",
            "chat_template_kwargs: {enable_thinking: false, preserve_thinking: true}"),
        ("chat-template", "chat_template_kwargs: T", "chat_template_kwargs: T"),
        ("baseten", "chat_template_args: T, R", "chat_template_args: T"),
        ("openrouter", "reasoning: {effort: low}", "reasoning: {effort: none}"),
        ("together", "reasoning: {enabled: true}, R", "reasoning: {enabled: false}"),
        ("string-thinking", "thinking: low", "thinking: none"),
        ("ant-ling", "reasoning: {effort: low}", ""),
    ];
    for (format, on, off) in dialects {
        let settings = format!(
            "compat: {{thinkingFormat: {format}, chatTemplateKwargs: {template},
            chatTemplateArgs: {template}}}"
        );
        let sent = |effort| extras(custom(&settings, effort).unwrap());
        let on = on.replace('R', "reasoning_effort: low").replace('T', filled);
        assert_eq!(sent("low"), map::<Value>(&on), "{format}");
        assert_eq!(sent("off"), map::<Value>(&off.replace('T', unfilled)), "{format}");
        assert_eq!(
            sent(""),
            sent(if format == "deepseek" { "high" } else { "medium" }),
            "{format}"
        );
    }
}

#[test]
fn settings_shape_the_body() {
    let words = "models: [{id: m, reasoningEfforts: {off: nil, high: high, max: ultra}}]";
    #[rustfmt::skip]
    let cases = [
        ("defaultMaxTokens: 5", "", "max_tokens: 5"),
        ("defaultMaxTokens: 5, models: [{id: m, maxTokens: 6}]", "", "max_tokens: 6"),
        ("defaultMaxTokens: 5, models: [{id: other, maxTokens: 6}]", "", "max_tokens: 5"),
        ("modelOverrides: {m: {maxTokens: 6}}", "", "max_tokens: 6"),
        ("defaultMaxTokens: 5, compat: {maxTokensField: max_completion_tokens}", "", "max_completion_tokens: 5"),
        ("compat: {supportsStore: true, supportsStrictMode: true}", "", "store: false, strict: false"),
        ("compat: {supportsStore: true}, models: [{id: m, compat: {supportsStore: false}}]", "", ""),
        ("compat: {vllmPriority: -1}", "", "priority: -1"),
        ("cacheRetention: long", "", "prompt_cache_key: first, prompt_cache_retention: 24h"),
        ("cacheRetention: long, compat: {supportsLongCacheRetention: false}", "", ""),
        ("reasoning: high", "", ""),
        ("", "off", ""),
        ("W", "", "reasoning_effort: high"),
        ("W", "max", "reasoning_effort: ultra"),
        ("W", "off", "reasoning_effort: nil"),
        ("W, reasoning: xhigh", "", "reasoning_effort: ultra"),
        ("W, reasoning: high", "", "reasoning_effort: high"),
        ("W, compat: {thinkingFormat: openrouter}", "off", "reasoning: {effort: nil}"),
        ("W, compat: {supportsReasoningEffort: false, supportsDeveloperRole: true}", "high", "role: developer"),
        ("compat: {supportsDeveloperRole: true}", "", ""),
        ("compat: {thinkingFormat: qwen}, models: [{id: m, reasoningEfforts: false}]", "", ""),
        ("W, compat: {supportsThinkingTokenBudget: true}", "max", "reasoning_effort: ultra, thinking_token_budget: 16384"),
        ("W, B, thinkingBudgets: {high: 7}", "high", "thinking_budget: 7"),
        ("W, B, defaultMaxTokens: 2000", "high", "thinking_budget: 976, max_tokens: 2000"),
        ("W, B", "off", ""),
    ];
    let budget =
        "compat: {thinkingTokenBudgetField: thinking_budget, supportsReasoningEffort: false}";
    for (settings, effort, expected) in cases {
        let settings = settings.replacen("W, B", &format!("W, {budget}"), 1);
        let settings =
            settings.strip_prefix('W').map_or(settings.clone(), |it| format!("{words}{it}"));
        assert_eq!(
            extras(custom(&settings, effort).unwrap()),
            map::<Value>(expected),
            "{settings}"
        );
    }
}

#[test]
fn cache_marks_go_on_the_prompt_the_tools_and_the_last_message() {
    let body = custom("compat: {cacheControlFormat: anthropic}", "").unwrap();
    let (mark, messages) = (json!({"type": "ephemeral"}), &body["messages"]);
    assert_eq!(body["tools"][0]["cache_control"], mark);
    assert_eq!(messages[0]["content"][0]["cache_control"], mark);
    assert_eq!(messages[1]["content"], "Hi");
    assert_eq!(
        messages[2]["content"],
        json!([{"type": "text", "text": "Hello", "cache_control": mark}])
    );
    let unmarked = custom("cacheRetention: none, compat: {cacheControlFormat: anthropic}", "");
    assert_eq!(unmarked.unwrap(), custom("", "").unwrap());
}

#[test]
fn known_providers_get_what_they_need_by_name_or_by_host() {
    let openai = "max_completion_tokens: 5, store: false, strict: false, role: developer, \
        reasoning_effort: high, prompt_cache_key: first";
    #[rustfmt::skip]
    let cases = [
        ("openai", "api: openai-completions", "m", openai),
        ("p", "baseURL: 'https://mine.openai.azure.com/openai/v1'", "m", openai),
        ("openai", "baseURL: 'http://a.test'", "m", "max_tokens: 5, reasoning_effort: high"),
        ("p", "baseURL: 'https://api.deepseek.com'", "m", "max_tokens: 5, thinking: {type: enabled}, reasoning_effort: high"),
        ("zai", "", "m", "max_tokens: 5, thinking: {type: enabled, clear_thinking: false}, reasoning_effort: high, tool_stream: true"),
        ("together", "", "m", "max_tokens: 5, reasoning: {enabled: true}"),
        ("together", "compat: {thinkingFormat: qwen}", "m", "max_tokens: 5, enable_thinking: true"),
        ("xai", "api: openai-completions", "m", "max_completion_tokens: 5, reasoning_effort: high"),
        ("moonshotai-cn", "", "m", "max_tokens: 5, reasoning_effort: high, prompt_cache_key: first"),
        ("openrouter", "", "qwen/m", "max_tokens: 5, reasoning: {effort: high}"),
        ("openrouter", "", "openai/m", "max_tokens: 5, reasoning: {effort: high}, role: developer"),
    ];
    for (id, settings, model, expected) in cases {
        let body = body(&provider(id, &format!("defaultMaxTokens: 5, {settings}")), model, "high");
        assert_eq!(extras(body.unwrap()), map::<Value>(expected), "{id} {settings}");
    }
    assert_eq!(extras(body(&provider("openrouter", ""), "m", "").unwrap()), json!({}));
}

#[test]
fn each_claude_in_the_catalogue_is_told_to_think_in_the_way_that_it_takes() {
    let by_budget = regex::Regex::new(r"claude-3|-4$|-4[-.]([015]|2025)").unwrap();
    for id in ["anthropic", "amazon-bedrock", "vercel-ai-gateway"] {
        let provider = provider(id, "");
        let models: Vec<_> = provider
            .models()
            .into_iter()
            .filter(|model| model.id.contains("claude") && !provider.efforts(&model.id).is_empty())
            .collect();
        assert!(!models.is_empty(), "{id}");
        for model in models {
            let body = body(&provider, &model.id, "high").unwrap();
            let fields = body.get("additionalModelRequestFields").unwrap_or(&body);
            let expected = if by_budget.is_match(&model.id) { "enabled" } else { "adaptive" };
            assert_eq!(fields["thinking"]["type"], expected, "{}", model.id);
        }
    }
}

#[test]
fn the_catalogues_switches_and_inputs_hold_unless_the_settings_say_otherwise() {
    let own = "models: [{id: MiniMax-M4, maxTokens: 9000}]";
    for (settings, expected) in [
        ("", "adaptive"),
        (own, "adaptive"),
        ("modelOverrides: {MiniMax-M4: {compat: {supportsPromptCaching: false}}}", "adaptive"),
        ("compat: {forceAdaptiveThinking: false}", "enabled"),
    ] {
        let body = body(&provider("minimax", settings), "MiniMax-M4", "high").unwrap();
        assert_eq!(body["thinking"]["type"], expected, "{settings}");
    }
    for (id, settings, model, sees) in [
        ("minimax", own, "MiniMax-M4", true),
        ("minimax", "", "MiniMax-M2.7", false),
        ("minimax", "defaultInput: [text, image]", "MiniMax-M2.7", true),
        ("minimax", "modelOverrides: {MiniMax-M4: {input: [text]}}", "MiniMax-M4", false),
        ("deepseek", "models: [{id: deepseek-flash}]", "deepseek-flash", true),
        ("deepseek", "", "deepseek-v4-pro", false),
    ] {
        let choice =
            ModelChoice { provider: id.into(), model: model.into(), reasoning_effort: None };
        let route = provider(id, settings).resolve(&choice).unwrap();
        assert_eq!(route.wire["images"].is_object(), sees, "{model} {settings}");
    }
}

#[test]
fn a_cap_is_sent_where_the_servers_own_is_small_and_leaves_room_in_the_window() {
    for (id, settings, model, expected) in [
        ("fireworks", "", "accounts/fireworks/models/glm-5p3", Some(64_000)),
        ("fireworks", "", "unlisted", Some(32_000)),
        ("fireworks", "defaultContextWindow: 12000", "unlisted", Some(3000)),
        ("fireworks", "defaultMaxTokens: 99000", "unlisted", Some(99_000)),
        ("fireworks", "compat: {requiresMaxTokens: false}", "unlisted", None),
        ("anthropic", "", "claude-opus-9", Some(64_000)),
        ("openrouter", "", "z-ai/glm-5.4", None),
    ] {
        let sent = request(&provider(id, settings), model, "").unwrap();
        assert_eq!(sent.header.config.max_tokens, expected, "{id} {settings} {model}");
    }
}

#[test]
fn a_related_id_takes_the_traits_and_not_the_price() {
    let bedrock = provider("amazon-bedrock", "");
    let listed = "us.anthropic.claude-opus-5-5";
    let related = "xx.anthropic.claude-opus-5-9-v1:0";
    assert_eq!(bedrock.efforts(related), bedrock.efforts(listed));
    assert_eq!(bedrock.model(related).context_window, bedrock.model(listed).context_window);
    assert_eq!((bedrock.price(listed).is_some(), bedrock.price(related)), (true, None));
    assert!(provider("openai", "").price("o3").is_some(), "a retired model keeps its entry");
    let gateway = provider("p", "baseURL: 'http://a.test'");
    assert_eq!(gateway.model("Qwen3-14B-Claude-4.5-Opus").context_window, None);
    assert_eq!(provider("ollama", "").model("claude-opus-5-5").context_window, None);
}

#[test]
fn a_route_that_cannot_serve_says_why_when_it_is_used() {
    for (id, settings, effort, words) in [
        ("p", "api: smoke-signals", "", "no loaded protocol is named `smoke-signals`"),
        ("p", "", "", "needs a `baseURL`"),
        ("p", "baseURL: 'localhost:1'", "", "must start with http://"),
        ("p", "baseURL: 'https://max.ai'", "high", "give it `reasoningEfforts`"),
        ("deepseek", "", "medium", "it offers off, low, high, max"),
    ] {
        let failure = body(&provider(id, settings), "m", effort).unwrap_err();
        assert!(failure.message.contains(words), "{failure}");
    }
}

#[tokio::test]
async fn a_missing_key_is_named_unless_the_name_is_a_key() {
    let problem = async |id, settings| provider(id, settings).check_credentials().await.err();
    let failure = problem("openrouter", "").await.unwrap();
    assert!(failure.message.contains("export OPENROUTER_API_KEY"), "{failure}");
    let failure = problem("openrouter", "apiKeyEnv: sk-or-123456").await.unwrap();
    assert!(!failure.message.contains("123456"), "{failure}");
    assert_eq!(problem("openai", "baseURL: 'http://a.test'").await, None);
}

#[test]
fn slips_in_settings_are_refused_and_keys_for_other_protocols_are_not() {
    let check = |route: &str| {
        let config = json!({"providers": {"p": map::<Value>(route)}});
        (Definition::of::<ProvidersPlugin>().check)(&config).map_err(|error| error.to_string())
    };
    for (route, words) in [
        ("compat: {supportsStore: null}", "p.compat.supportsStore: give it a value"),
        ("compat: {suportsStore: true}", "unknown field `suportsStore`"),
        ("compat: {thinkingFormat: gpt}", "unknown variant `gpt`"),
        ("compat: {chatTemplateKwargs: {a: {$var: x}}}", "or `$var` with thinking.enabled"),
        ("models: [{id: m, reasoningEfforts: {high: null}}]", "write `high: high`"),
        ("models: [{id: m, reasoningEfforts: [hard]}]", "such as {off: null, high: high}"),
        ("models: [{name: m}]", "needs an `id`"),
        ("extraBody: {messages: []}", "`messages` is written by dsh"),
        ("streamIdleTimeoutMs: 0", "nonzero"),
    ] {
        let error = check(route).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    let foreign = "api: anthropic-messages, transport: auto, defaultInput: [text, image],
        maxRequestImageBytes: 1, compat: {forceAdaptiveThinking: true}, models: [{id: m, input: [text]}]";
    assert_eq!(check(foreign), Ok(Vec::new()));
    let images = map("maxImagesPerRequest: 1, models: [{id: m, inputModalities: [image]}]");
    assert!((Definition::of::<DeepSeekPlugin>().check)(&images).unwrap().is_empty());
}

#[test]
fn every_setting_has_help_for_the_settings_screen() {
    for plugin in [Definition::of::<ProvidersPlugin>(), Definition::of::<DeepSeekPlugin>()] {
        let schema = (plugin.schema)().to_value();
        let types = schema["$defs"].as_object().unwrap().values().chain([&schema]);
        let fields: Vec<_> =
            types.filter_map(|it| it["properties"].as_object()).flatten().collect();
        assert!(fields.iter().any(|(name, _)| *name == "baseURL"));
        for (name, field) in fields {
            assert!(field["description"].is_string(), "{name}");
        }
    }
}

#[test]
fn every_provider_in_the_catalogue_reads_and_no_key_travels_in_the_clear() {
    let mut with_models = 0;
    for id in catalog::names() {
        let known = catalog::find(id).unwrap();
        let link = RouteConfig::default().with_catalogue(id).catalogue.unwrap();
        let list = catalog::ModelList::built_in(&link.list);
        let models: Vec<config::ModelConfig> = list.entries();
        assert_eq!(models.len(), list.entries::<Value>().len(), "{id}");
        assert!(models.iter().all(|model| model.context_window.is_some()), "{id}");
        with_models += usize::from(!models.is_empty());
        let base = known.base_url.map(|url| BaseUrl::parse(&url).unwrap().to_string());
        let has_secret = known.key.is_some() || id == "chatgpt";
        let start = if has_secret { "https://" } else { "http://localhost:" };
        assert!(base.is_none_or(|base| base.starts_with(start)), "{id}");
    }
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/models")).unwrap();
    assert_eq!(
        with_models,
        files.count()
            + include_str!("../../../../assets/providers.yml").matches("modelsOf:").count()
    );
}
