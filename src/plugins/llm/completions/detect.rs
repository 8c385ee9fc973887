//! What well-known servers need that an unknown one does not get.

use crate::plugins::llm::protocol::{CacheControlFormat, Compat, MaxTokensField, ThinkingFormat};

#[derive(Clone, Copy)]
enum Vendor {
    OpenAi,
    OpenRouter,
    DeepSeek,
    Zai,
    Together,
    AntLing,
    Xai,
    /// Takes `max_completion_tokens`.
    Modern,
    /// Refuses `reasoning_effort`.
    Effortless,
}

/// A route's name, and domains.
const VENDORS: [(&str, &[&str], Vendor); 14] = [
    ("openai", &["api.openai.com"], Vendor::OpenAi),
    ("azure", &["openai.azure.com", "cognitiveservices.azure.com"], Vendor::OpenAi),
    ("openrouter", &["openrouter.ai"], Vendor::OpenRouter),
    ("deepseek", &["deepseek.com"], Vendor::DeepSeek),
    ("zai", &["z.ai", "bigmodel.cn"], Vendor::Zai),
    ("together", &["together.ai", "together.xyz"], Vendor::Together),
    ("ant-ling", &["ant-ling.com"], Vendor::AntLing),
    ("xai", &["x.ai"], Vendor::Xai),
    ("groq", &["groq.com"], Vendor::Modern),
    ("cerebras", &["cerebras.ai"], Vendor::Modern),
    ("cloudflare-workers-ai", &["api.cloudflare.com"], Vendor::Modern),
    ("cloudflare-ai-gateway", &["gateway.ai.cloudflare.com"], Vendor::Effortless),
    ("moonshotai", &["moonshot.ai", "moonshot.cn"], Vendor::Effortless),
    ("nvidia", &["api.nvidia.com"], Vendor::Effortless),
];

/// The switches for a server that is known by its host, or else by the name of its route.
pub fn detect(route: &str, host: &str, model: &str) -> Option<Compat> {
    let within = |domain: &&str| {
        host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let by_host = VENDORS.iter().find(|(_, domains, _)| domains.iter().any(within));
    // People call any compatible server `openai`, so that name alone proves nothing.
    let by_name = || VENDORS.iter().find(|(id, ..)| *id == route && route != "openai");
    let (.., vendor) = by_host.or_else(by_name)?;

    let mut compat = Compat::default();
    if matches!(vendor, Vendor::OpenAi | Vendor::Xai | Vendor::Modern) {
        compat.max_tokens_field = MaxTokensField::MaxCompletionTokens.into();
    }
    if matches!(
        vendor,
        Vendor::Zai | Vendor::Together | Vendor::AntLing | Vendor::Xai | Vendor::Effortless
    ) {
        compat.supports_reasoning_effort = false.into();
    }
    match vendor {
        Vendor::OpenAi => {
            compat.supports_developer_role = true.into();
            compat.supports_store = true.into();
            compat.supports_strict_mode = true.into();
        }
        Vendor::OpenRouter => {
            let maker = model.split_once('/').map(|(maker, _)| maker);
            compat.thinking_format = ThinkingFormat::Openrouter.into();
            compat.supports_developer_role = matches!(maker, Some("anthropic" | "openai")).into();
            if maker == Some("anthropic") {
                compat.cache_control_format = CacheControlFormat::Anthropic.into();
            }
        }
        Vendor::DeepSeek => compat.thinking_format = ThinkingFormat::Deepseek.into(),
        Vendor::Zai => compat.thinking_format = ThinkingFormat::Zai.into(),
        Vendor::Together => compat.thinking_format = ThinkingFormat::Together.into(),
        Vendor::AntLing => compat.thinking_format = ThinkingFormat::AntLing.into(),
        Vendor::Xai | Vendor::Modern | Vendor::Effortless => {}
    }
    Some(compat)
}
