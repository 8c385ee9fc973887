//! Joins a character that a server cut in two between the strings of two events.
//!
//! A relay written in JavaScript or Java cuts between the two escapes of a surrogate pair, and one
//! that works on bytes cuts inside a UTF-8 sequence. Neither half is valid JSON text by itself.

use std::borrow::Cow;
use std::mem::take;

const ESCAPE_BYTES: usize = 6;
const REPLACEMENT: &[u8] = br"\ufffd";

#[derive(Default)]
pub struct SplitCharacters {
    /// The start of a character, as the server wrote it at the end of a string.
    held: Vec<u8>,
}

#[derive(PartialEq)]
enum Surrogate {
    High,
    Low,
}

impl SplitCharacters {
    /// The line as text, in which a half that has no partner is a replacement character.
    pub fn mend<'a>(&mut self, line: &'a [u8]) -> Cow<'a, str> {
        if let Ok(text) = str::from_utf8(line)
            && !text.contains(r"\ud")
            && !text.contains(r"\uD")
        {
            return text.into();
        }
        // Some servers send the same text under two names, so it may be needed twice.
        let earlier = take(&mut self.held);
        let joined = self.join_sequences(line, &earlier);
        String::from_utf8_lossy(&self.join_surrogates(&joined, &earlier)).into_owned().into()
    }

    fn join_sequences(&mut self, line: &[u8], earlier: &[u8]) -> Vec<u8> {
        let is_sequence = earlier.first().is_some_and(|byte| !byte.is_ascii());
        let mut joined = Vec::new();
        for (index, between_quotes) in line.split(|&byte| byte == b'"').enumerate() {
            if index > 0 {
                joined.push(b'"');
            }
            let is_continued = between_quotes.first().is_some_and(|byte| byte & 0xc0 == 0x80);
            let start = if is_sequence && is_continued { earlier } else { &[] };
            let mut bytes = [start, between_quotes].concat();
            if let Err(error) = str::from_utf8(&bytes)
                && error.error_len().is_none()
            {
                self.held = bytes.split_off(error.valid_up_to());
            }
            joined.extend(bytes);
        }
        joined
    }

    fn join_surrogates(&mut self, mut rest: &[u8], earlier: &[u8]) -> Vec<u8> {
        let mut joined = Vec::new();
        while let Some(&first) = rest.first() {
            let Some(half) = surrogate(rest) else {
                // An escaped backslash must not be taken for the start of an escape.
                let length = if first == b'\\' { rest.len().min(2) } else { 1 };
                joined.extend(&rest[..length]);
                rest = &rest[length..];
                continue;
            };
            let (escape, after) = rest.split_at(ESCAPE_BYTES);
            rest = after;
            match half {
                Surrogate::High if surrogate(after) == Some(Surrogate::Low) => {
                    joined.extend([escape, &after[..ESCAPE_BYTES]].concat());
                    rest = &after[ESCAPE_BYTES..];
                }
                Surrogate::High if after.starts_with(b"\"") => self.held = escape.to_vec(),
                Surrogate::Low if joined.ends_with(b"\"") && surrogate(earlier).is_some() => {
                    joined.extend([earlier, escape].concat());
                }
                _ => joined.extend(REPLACEMENT),
            }
        }
        joined
    }
}

/// Which half the escape at the start of `bytes` is, if it is one.
fn surrogate(bytes: &[u8]) -> Option<Surrogate> {
    let digits = bytes.get(..ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    match u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()? {
        0xd800..0xdc00 => Some(Surrogate::High),
        0xdc00..0xe000 => Some(Surrogate::Low),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, soup};

    #[test]
    fn fuzz_a_text_is_whole_wherever_a_relay_cuts_its_bytes_or_its_escapes() {
        each_seed(1000, |rng| {
            let text = soup(rng, &["a", "é", "你", "😀", "ud8"], 12);
            let size = rng.usize(1..6);
            let escapes: Vec<_> = text.encode_utf16().map(|it| format!("\\u{it:04x}")).collect();
            let pieces: Vec<Vec<u8>> = if rng.bool() {
                text.as_bytes().chunks(size).map(Vec::from).collect()
            } else {
                escapes.chunks(size).map(|it| it.concat().into_bytes()).collect()
            };
            let mut characters = SplitCharacters::default();
            let mut joined = String::new();
            for piece in pieces {
                let line = [&b"[\""[..], &piece[..], &b"\"]"[..]].concat();
                let [part]: [String; 1] = serde_json::from_str(&characters.mend(&line)).unwrap();
                joined += &part;
            }
            assert_eq!(joined, text);
        });
    }
}
