//! What well-known servers need that an unknown one does not get.

use crate::plugins::llm::protocol::{Compat, Host, MaxTokensField, ThinkingFormat};

#[derive(Clone, Copy)]
enum Vendor {
    OpenAi,
    OpenRouter,
    DeepSeek,
    Zai,
    Qwen,
    Moonshot,
    Mistral,
    Ollama,
    Together,
    /// Has DeepSeek's switch for thinking, and no levels.
    SwitchOnly,
    /// Takes `max_completion_tokens`.
    Modern,
    /// The same, and its own output cap may be a few thousand tokens or less.
    ModernWithSmallCap,
    SmallCap,
    /// Passes a request on to other hosts, whose caps may be small.
    Relay,
}

/// People call any compatible server `openai`, so that name alone proves nothing.
#[rustfmt::skip]
const VENDORS: [(Host, Vendor); 21] = [
    (Host::new(&[], &["api.openai.com"]), Vendor::OpenAi),
    (Host::new(&["azure"], &["openai.azure.com", "cognitiveservices.azure.com"]), Vendor::OpenAi),
    (Host::new(&["openrouter"], &["openrouter.ai"]), Vendor::OpenRouter),
    (Host::new(&["deepseek"], &["deepseek.com"]), Vendor::DeepSeek),
    (Host::new(&["zai", "zai-api", "zai-coding-cn"], &["z.ai", "bigmodel.cn"]), Vendor::Zai),
    (Host::new(&["qwen-token-plan"], &["maas.aliyuncs.com", "dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"]), Vendor::Qwen),
    (Host::new(&["moonshotai", "moonshotai-cn", "kimi-coding"], &["moonshot.ai", "moonshot.cn", "kimi.com"]), Vendor::Moonshot),
    (Host::new(&["mistral"], &["mistral.ai"]), Vendor::Mistral),
    (Host::new(&["ollama"], &["ollama.com"]), Vendor::Ollama),
    (Host::new(&["together"], &["together.ai", "together.xyz"]), Vendor::Together),
    (Host::new(&["ant-ling"], &["ant-ling.com"]), Vendor::SwitchOnly),
    (Host::new(&["xiaomi"], &["xiaomimimo.com"]), Vendor::SwitchOnly),
    (Host::new(&["xai"], &["x.ai"]), Vendor::Modern),
    (Host::new(&["cerebras"], &["cerebras.ai"]), Vendor::Modern),
    (Host::new(&["groq"], &["groq.com"]), Vendor::ModernWithSmallCap),
    (Host::new(&["cloudflare-workers-ai"], &["api.cloudflare.com"]), Vendor::ModernWithSmallCap),
    (Host::new(&["cloudflare-ai-gateway"], &["gateway.ai.cloudflare.com"]), Vendor::SmallCap),
    (Host::new(&["nvidia"], &["api.nvidia.com"]), Vendor::SmallCap),
    (Host::new(&["fireworks"], &["fireworks.ai"]), Vendor::SmallCap),
    (Host::new(&["baseten"], &["baseten.co"]), Vendor::SmallCap),
    (Host::new(&["huggingface", "opencode", "opencode-go"], &["router.huggingface.co", "opencode.ai"]), Vendor::Relay),
];

/// The switches for a server that is known by its host, or else by the name of its route.
pub fn detect(route: &str, host: &str, model: &str) -> Option<Compat> {
    let vendor = Host::find(&VENDORS, route, host)?;
    let mut compat = Compat::default();
    if matches!(vendor, Vendor::OpenAi | Vendor::Modern | Vendor::ModernWithSmallCap) {
        compat.max_tokens_field = MaxTokensField::MaxCompletionTokens.into();
    }
    match vendor {
        Vendor::OpenAi => {
            compat.supports_developer_role = true.into();
            compat.supports_store = true.into();
            compat.supports_strict_mode = true.into();
            compat.supports_prompt_cache_key = true.into();
        }
        Vendor::OpenRouter => {
            let maker = model.split_once('/').map(|(maker, _)| maker);
            compat.thinking_format = ThinkingFormat::Openrouter.into();
            compat.supports_developer_role = matches!(maker, Some("anthropic" | "openai")).into();
        }
        Vendor::DeepSeek => compat.thinking_format = ThinkingFormat::Deepseek.into(),
        Vendor::Zai => {
            compat.thinking_format = ThinkingFormat::Zai.into();
            compat.zai_tool_stream = true.into();
        }
        Vendor::Qwen => compat.thinking_format = ThinkingFormat::Qwen.into(),
        Vendor::Moonshot => {
            compat.supports_prompt_cache_key = true.into();
            compat.requires_max_tokens = true.into();
        }
        Vendor::Mistral => {
            compat.supports_prompt_cache_key = true.into();
            compat.supports_long_cache_retention = false.into();
        }
        // It takes `none` for any model, and refuses a level for one that cannot think.
        Vendor::Ollama => compat.supports_thinking_off = true.into(),
        Vendor::Together => {
            compat.thinking_format = ThinkingFormat::Together.into();
            compat.supports_reasoning_effort = false.into();
            compat.requires_max_tokens = true.into();
        }
        Vendor::SwitchOnly => {
            compat.thinking_format = ThinkingFormat::Deepseek.into();
            compat.supports_reasoning_effort = false.into();
        }
        Vendor::SmallCap => {
            compat.requires_max_tokens = true.into();
            compat.supports_long_cache_retention = false.into();
        }
        Vendor::ModernWithSmallCap | Vendor::Relay => compat.requires_max_tokens = true.into(),
        Vendor::Modern => {}
    }
    Some(compat)
}
