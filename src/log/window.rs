//! How a model's context window came to be known.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WindowSource {
    /// Nothing names it, so a default stands in.
    Guessed,
    // A server of one of these four kinds was asked.
    Ollama,
    LlamaCpp,
    LmStudio,
    Vllm,
    /// The settings, the catalogue or a refusal name it.
    #[default]
    #[serde(other)]
    Stated,
}

impl WindowSource {
    /// Below this window, the instructions and one long file leave no room to work.
    pub const CRAMPED_TOKENS: u64 = 16_384;

    pub fn is_stated(&self) -> bool {
        *self == Self::Stated
    }

    pub fn is_served(self) -> bool {
        !matches!(self, Self::Stated | Self::Guessed)
    }

    /// What follows a figure that rests on the window, where there is no room for words.
    pub fn mark(self) -> &'static str {
        if self == Self::Guessed { "?" } else { "" }
    }

    pub fn how_to_raise(self) -> Option<&'static str> {
        Some(match self {
            Self::Ollama => {
                "to raise the window, start Ollama with OLLAMA_CONTEXT_LENGTH=65536, or set the \
                context length in its app"
            }
            Self::LlamaCpp => "to raise the window, start llama-server with a larger --ctx-size",
            Self::LmStudio => {
                "to raise the window, load the model in LM Studio with a larger context length"
            }
            Self::Vllm => "to raise the window, start vLLM with a larger --max-model-len",
            Self::Guessed | Self::Stated => return None,
        })
    }
}
