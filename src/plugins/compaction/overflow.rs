//! What a server's refusal of a long request says, and how long a reply there is room for.

use regex::Regex;

/// A reply that may be no longer than this is hardly worth asking for.
pub const LEAST_OUTPUT: u64 = 256;

const WINDOW: &str = concat!(
    r"(?:context (?:length|size|window)|(?:model|prompt|allowed input) length)",
    r"(?: is| of| of only)? \(?(\d{3,})",
    r"|(?:\d (?:tokens )?>|limit(?: of| is)|token limit:|\(tpm\): limit|tokens allowed|must be <=) \(?(\d{3,})",
    r"|should be \[1 ?(\d{3,})\]|(\d{3,}) maximum context length",
);
const INPUT: &str = concat!(
    r"(\d+) (?:input tokens|in the messages|of text input|`inputs` tokens)",
    r"|(?:request \(|prompt \(|too long: |context limit: |resulted in |input \(|input length \(?",
    r"|token count (?:of |\()|(?:prompt|request) (?:contains|has) |current length is )(\d+)",
);
/// Groq counts the reply's room against its limit on tokens per minute.
const OUTPUT: [&str; 6] =
    ["max_tokens", "max_new_tokens", "completion", "output tokens", "in the output", "(tpm)"];

#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub window: Option<u64>,
    /// The size of the request. Some servers stop counting at the limit, so it may be larger.
    pub input: Option<u64>,
    /// Whether the room asked for the reply was counted against the window.
    pub counts_output: bool,
}

impl Refusal {
    pub fn read(message: &str) -> Self {
        let message = message.to_lowercase().replace(',', "");
        let number = |pattern| {
            let found = Regex::new(pattern).ok()?.captures(&message)?;
            found.iter().skip(1).flatten().next()?.as_str().parse().ok()
        };
        if message.contains(" bytes") {
            return Self { window: None, input: None, counts_output: false };
        }
        let counts_output = OUTPUT.iter().any(|word| message.contains(word));
        Self { window: number(WINDOW), input: number(INPUT), counts_output }
    }
}

/// `cap`, halved until it fits beside a request of about `size`. Halving keeps it the same from
/// step to step, and so keeps new headers out of the log.
pub fn fit_output(mut cap: u64, size: u64, window: u64) -> u64 {
    let room = window.saturating_sub(size.saturating_add(size / 16));
    while cap > room && cap / 2 >= LEAST_OUTPUT {
        cap /= 2;
    }
    cap
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_are_found_in_each_servers_wording() {
        let said = |window, input, counts_output| Refusal { window, input, counts_output };
        for (message, expected) in [
            (
                "This model's maximum context length is 16384 tokens. However, you requested \
                20000 tokens (10000 in the messages, 10000 in the completion).",
                said(Some(16384), Some(10000), true),
            ),
            (
                "'max_tokens' is too large: 8192. This model's maximum context length is 8192 \
                tokens and your request has 1200 input tokens (8192 > 8192 - 1200).",
                said(Some(8192), Some(1200), true),
            ),
            (
                "maximum context length is 32768 tokens. However, you requested 8192 output \
                tokens and your prompt contains at least 24577 input tokens",
                said(Some(32768), Some(24577), true),
            ),
            (
                "request (9071 tokens) exceeds the available context size (8192 tokens)",
                said(Some(8192), Some(9071), false),
            ),
            (
                "prompt is too long: 214,431 tokens > 200,000 maximum",
                said(Some(200_000), Some(214_431), false),
            ),
            (
                "input length and `max_tokens` exceed context limit: 197000 + 8192 > 200000",
                said(Some(200_000), Some(197_000), true),
            ),
            (
                "Input prompt (35247 tokens) is too long and exceeds limit of 4096",
                said(Some(4096), Some(35247), false),
            ),
            (
                "Input length 300000 exceeds the maximum allowed input length of 262144 tokens.",
                said(Some(262_144), Some(300_000), false),
            ),
            (
                "The input token count (1196265) exceeds the maximum number of tokens allowed \
                (1048575)",
                said(Some(1_048_575), Some(1_196_265), false),
            ),
            (
                "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
                said(Some(32768), Some(40000), false),
            ),
            ("Range of input length should be [1, 129024]", said(Some(129_024), None, false)),
            (
                "Your request exceeded model token limit: 262144 (requested: 270000)",
                said(Some(262_144), None, false),
            ),
            (
                "Request too large for model `m` on tokens per minute (TPM): Limit 12000, \
                Requested 14137",
                said(Some(12000), None, true),
            ),
            ("the request body is over the limit of 1048576 bytes", said(None, None, false)),
            ("Context size has been exceeded.", said(None, None, false)),
        ] {
            assert_eq!(Refusal::read(message), expected, "{message}");
        }
    }

    #[test]
    fn the_reply_is_halved_into_the_room_that_is_left() {
        let caps = [0, 1200, 5000, 9000].map(|size| fit_output(8192, size, 8192));
        assert_eq!(caps, [8192, 4096, 2048, LEAST_OUTPUT]);
    }
}
