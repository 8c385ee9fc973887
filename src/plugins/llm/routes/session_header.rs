//! The header by which a host keeps a conversation on the machine that holds its cache.

use crate::plugins::llm::protocol::Host;

const AFFINITY: &str = "x-session-affinity";

#[rustfmt::skip]
const HEADERS: [(Host, &str); 8] = [
    (Host::new(&["baseten"], &["baseten.co"]), AFFINITY),
    (Host::new(&["cloudflare-ai-gateway", "cloudflare-workers-ai"], &["cloudflare.com"]), AFFINITY),
    (Host::new(&["fireworks"], &["fireworks.ai"]), AFFINITY),
    (Host::new(&["mistral"], &["mistral.ai"]), "x-affinity"),
    (Host::new(&[], &["api.openai.com", "chatgpt.com"]), "session-id"),
    (Host::new(&["opencode", "opencode-go"], &["opencode.ai"]), "x-opencode-session"),
    (Host::new(&["openrouter"], &["openrouter.ai"]), "x-session-id"),
    (Host::new(&["xai"], &["x.ai"]), "x-grok-conv-id"),
];

pub fn of(route: &str, host: &str) -> Option<String> {
    Host::find(&HEADERS, route, host).map(|name| (*name).to_owned())
}
