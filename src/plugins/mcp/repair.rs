//! Makes what a server sent into a message that the library can read.
//!
//! The library drops whatever it cannot decode, and a call would then wait out its time for an
//! answer that has come. So an answer is repaired, or else made into an error for the same request.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::support::file::without_bom;
use crate::support::json_rpc::{Message, RpcError};

/// JSON-RPC's code for text that cannot be parsed.
const PARSE_ERROR: i64 = -32700;

/// `None` for what is no message, such as a banner or a line of a log.
pub fn message(text: &str) -> Option<String> {
    decode(text, None).map(Message::encode)
}

/// For what came back from posting the request `asked`, and so needs no id to be its answer.
pub fn answer_to(asked: &Value, text: &str) -> Option<String> {
    let message = match decode(text, Some(asked))? {
        Message::Response { id: Value::Null, outcome } => {
            Message::Response { id: asked.clone(), outcome }
        }
        other => other,
    };
    Some(message.encode())
}

fn decode(text: &str, asked: Option<&Value>) -> Option<Message> {
    let text = without_bom(text).trim();
    if !text.starts_with('{') && !text.ends_with('}') {
        return None;
    }
    match serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend(text))) {
        Ok(value) => read(value),
        Err(error) => after_stray_output(text).or_else(|| {
            // A notification that is broken must not fail the call that it is about.
            let id = asked.filter(|_| !text.contains("\"method\"")).cloned();
            Some(unreadable(id_at_either_end(text).or(id)?, &format!("it is not JSON ({error})")))
        }),
    }
}

fn read(value: Value) -> Option<Message> {
    let fields = value.as_object()?;
    // A line of a JSON log may have an `id` and an `error` too, but it has more besides.
    let is_bare = fields.keys().all(|key| matches!(key.as_str(), "id" | "result" | "error"));
    if !fields.contains_key("jsonrpc") && !is_bare {
        return None;
    }
    let has_method = fields.contains_key("method");
    match Message::from_value(value) {
        Ok(Message::Request { id, method, params }) => {
            Some(Message::Request { id, method, params: or_empty(params) })
        }
        Ok(Message::Notification { method, params }) => {
            Some(Message::Notification { method, params: or_empty(params) })
        }
        Ok(Message::Response { id, outcome }) => {
            Some(Message::Response { id, outcome: outcome.map(or_empty).map_err(readable) })
        }
        Err(malformed) if has_method || malformed.id.is_null() => None,
        Err(malformed) => Some(unreadable(malformed.id, "it has no `result` and no `error`")),
    }
}

fn or_empty(value: Value) -> Value {
    if value.is_null() { Value::Object(Default::default()) } else { value }
}

/// The library takes only codes of 32 bits.
fn readable(error: RpcError) -> RpcError {
    let code = i32::try_from(error.code).map_or(0, i64::from);
    let message = if error.message.is_empty() { format!("error {code}") } else { error.message };
    RpcError { code, message }
}

fn unreadable(id: Value, why: &str) -> Message {
    let message =
        format!("the server's answer cannot be read, though the call may have taken effect: {why}");
    Message::Response { id, outcome: Err(RpcError { code: PARSE_ERROR, message }) }
}

/// A server that prints something with no line break leaves it in front of its next answer.
fn after_stray_output(text: &str) -> Option<Message> {
    let start = text.find("{\"").filter(|start| *start > 0)?;
    let value: Value = serde_json::from_str(&mend(&text[start..])).ok()?;
    value.get("jsonrpc")?;
    read(value).filter(|message| matches!(message, Message::Response { .. }))
}

/// Libraries write an answer's id before its result or after it.
fn id_at_either_end(text: &str) -> Option<Value> {
    static ENDS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"^\{ (?:VERSION , )?ID , (?:VERSION , )?"(?:result|error)"|(?:VERSION , ID|ID , VERSION) \}$|^\{ VERSION , "(?:result|error)".*, ID \}$"#;
        let pattern = pattern
            .replace("VERSION", r#""jsonrpc" : "2\.0""#)
            .replace("ID", r#""id" : "?([0-9]+)"?"#)
            .replace(' ', r"\s*");
        Regex::new(&format!("(?s){pattern}")).expect("it is valid")
    });
    let digits = ENDS.captures(text)?.iter().skip(1).flatten().next()?;
    digits.as_str().parse::<u64>().ok().map(Value::from)
}

/// Mends what JavaScript and Python write and JSON forbids: half of a surrogate pair, which cutting
/// a text short leaves, `NaN` and `Infinity`. Also control characters that were not escaped.
fn mend(text: &str) -> String {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).expect("it is valid")
    });
    let mend_token = |found: &Captures| {
        let token = &found[0];
        if token.starts_with('"') { mend_string(token) } else { "null".to_owned() }
    };
    TOKENS.replace_all(text, mend_token).into_owned()
}

fn mend_string(literal: &str) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}";
        let half = r"\\ud[89a-f][0-9a-f]{2}";
        Regex::new(&format!(r"(?is){pair}|(?<half>{half})|\\.|(?<control>[\x00-\x1f])"))
            .expect("it is valid")
    });
    let mend_escape = |found: &Captures| {
        if found.name("half").is_some() {
            char::REPLACEMENT_CHARACTER.to_string()
        } else if let Some(control) = found.name("control") {
            format!("\\u{:04x}", control.as_str().as_bytes()[0])
        } else {
            found[0].to_owned()
        }
    };
    ESCAPES.replace_all(literal, mend_escape).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, soup, spoilt_json};

    #[test]
    fn fuzz_whatever_is_passed_on_is_a_message_that_needs_no_more_repair() {
        let good = [
            serde_json::json!({"jsonrpc": "2.0", "id": 7, "result": {"content": [{"text": "你"}]}}),
            serde_json::json!({"id": 7, "error": {"code": -1, "message": "no"}}),
            serde_json::json!({"jsonrpc": "2.0", "method": "ping", "params": {}}),
        ];
        each_seed(1000, |rng| {
            let good = rng.choice(&good).unwrap();
            let Some(repaired) = message(&spoilt_json(rng, good)) else { return };
            let again = message(&repaired).unwrap();
            assert_eq!(
                Message::parse(again.as_bytes()).unwrap(),
                Message::parse(repaired.as_bytes()).unwrap()
            );
        });
    }

    #[test]
    fn fuzz_a_call_is_answered_whatever_its_result_holds() {
        let pieces = ["\"", "\\", r"\ud83d", r"\ude00", "\t", "NaN", "{", "}", "[", ",", "你"];
        each_seed(1000, |rng| {
            let result = soup(rng, &pieces, 8);
            let text =
                format!(r#"{{"jsonrpc": "2.0", "id": 7, "result": {{"text": "{result}"}}}}"#);
            let answer = Message::parse(message(&text).expect(&text).as_bytes()).unwrap();
            assert!(matches!(answer, Message::Response { id, .. } if id == 7), "{text}");
        });
    }
}
