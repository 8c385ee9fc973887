//! Every wire protocol, against stand-ins that follow the vendors' published APIs.

mod clouds;
mod contract;
mod history;
mod images;
mod mending;
mod recordings;
mod responses;
pub mod script;
mod switching;

use serde_json::{Value, json};

use self::script::{End, Say};
use crate::harness::{Reply, Rig, Run};

const KEY: &str = "not-a-real-key";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Completions,
    Responses,
    Azure,
    Messages,
    Gemini,
    Vertex,
    Converse,
}

impl Api {
    pub const ALL: [Self; 7] = [
        Self::Completions,
        Self::Responses,
        Self::Azure,
        Self::Messages,
        Self::Gemini,
        Self::Vertex,
        Self::Converse,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Completions => "openai-completions",
            Self::Responses => "openai-responses",
            Self::Azure => "azure-openai-responses",
            Self::Messages => "anthropic-messages",
            Self::Gemini => "google-generative-ai",
            Self::Vertex => "google-vertex",
            Self::Converse => "bedrock-converse-stream",
        }
    }

    /// A rig whose default route speaks this protocol.
    fn rig(self, script: impl IntoIterator<Item = Reply>) -> Rig {
        let rig = Rig::new(script);
        self.route(&rig, "");
        rig
    }

    /// Each protocol is a route of its own name, with `settings` added. This one is the default.
    fn route(self, rig: &Rig, settings: &str) {
        let (url, retry) =
            (&rig.model.url, "maxRetries: 2, backoff: {initialDelayMs: 1, maxDelayMs: 1}");
        let routes = Self::ALL.map(Self::name).map(|api| {
            format!("    {api}: {{api: {api}, baseURL: '{url}', apiKeyEnv: MOCK_KEY, retryPolicy: {{{retry}}}, {settings}}}\n")
        });
        // By chat completions, Claude's messages would be lists with cache marks.
        let model = if self == Self::Completions { "model-x" } else { "claude-x" };
        let default = format!("agent-default-model: {{provider: {}, model: {model}}}", self.name());
        rig.home_file(
            "settings.yaml",
            format!("{default}\nllm-pi-ai:\n  providers:\n{}", routes.concat()),
        );
    }

    pub fn text(self, text: &str) -> Reply {
        self.reply(&[Say::Text(text)], End::Stop)
    }

    fn call(self, name: &str, arguments: Value) -> Reply {
        self.reply(&[Say::Call("c1", name, &arguments.to_string())], End::Stop)
    }

    fn refusal(self, status: u16, message: &str) -> Reply {
        let body = match self {
            Self::Converse => json!({"message": message}),
            _ => json!({"error": {"message": message}}),
        };
        Reply::status(status, body)
    }
}

#[track_caller]
fn ask(rig: &Rig) -> Run {
    rig.run(&["run", "hi"])
}
