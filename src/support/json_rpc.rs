//! JSON-RPC 2.0 messages. How they are framed is up to each protocol.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, PartialEq)]
pub enum Message {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, outcome: Result<Value, RpcError> },
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(default)]
#[error("{message}")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

/// What is no message, with all that is needed to answer it.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct Malformed {
    pub id: Value,
    pub error: RpcError,
}

impl RpcError {
    pub fn no_such_method(method: &str) -> Self {
        Self { code: -32601, message: format!("there is no method `{method}`") }
    }
}

impl From<anyhow::Error> for RpcError {
    fn from(error: anyhow::Error) -> Self {
        Self { code: -32603, message: format!("{error:#}") }
    }
}

impl Message {
    pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Self {
        Self::Request { id: id.into(), method: method.to_owned(), params }
    }

    pub fn notification(method: &str, params: Value) -> Self {
        Self::Notification { method: method.to_owned(), params }
    }

    pub fn parse(text: &[u8]) -> Result<Self, Malformed> {
        let value = serde_json::from_slice(text).map_err(|error| Malformed {
            id: Value::Null,
            error: RpcError { code: -32700, message: format!("not JSON: {error}") },
        })?;
        Self::from_value(value)
    }

    pub fn from_value(mut value: Value) -> Result<Self, Malformed> {
        let mut take = |key: &str| value.get_mut(key).map(Value::take);
        let id = take("id").unwrap_or_default();
        let params = take("params").unwrap_or_default();
        let error = take("error").filter(|error| !error.is_null());
        match (take("method"), error, take("result")) {
            (Some(Value::String(method)), ..) if id.is_null() => {
                Ok(Self::Notification { method, params })
            }
            (Some(Value::String(method)), ..) => Ok(Self::Request { id, method, params }),
            (None, Some(error), _) => {
                let error = RpcError::deserialize(&error)
                    .unwrap_or_else(|_| RpcError { code: 0, message: error.to_string() });
                Ok(Self::Response { id, outcome: Err(error) })
            }
            (None, None, Some(result)) => Ok(Self::Response { id, outcome: Ok(result) }),
            _ => {
                let message = "a request needs a `method`".to_owned();
                Err(Malformed { id, error: RpcError { code: -32600, message } })
            }
        }
    }

    /// On one line.
    pub fn encode(self) -> String {
        let mut message = json!({"jsonrpc": "2.0"});
        match self {
            Self::Request { id, method, params } => {
                message["id"] = id;
                message["method"] = method.into();
                message["params"] = params;
            }
            Self::Notification { method, params } => {
                message["method"] = method.into();
                message["params"] = params;
            }
            Self::Response { id, outcome } => {
                message["id"] = id;
                match outcome {
                    Ok(result) => message["result"] = result,
                    Err(error) => message["error"] = json!(error),
                }
            }
        }
        message.to_string()
    }
}

pub fn read_params<T: DeserializeOwned>(params: &Value) -> Result<T, RpcError> {
    super::json_value::read(params)
        .map_err(|error| RpcError { code: -32602, message: format!("invalid params: {error}") })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoilt_json};

    #[test]
    fn each_kind_of_message_reads_back_as_itself() {
        let messages = || {
            [
                Message::request(1, "ask", json!({"a": 1})),
                Message::notification("tell", json!([])),
                Message::Response { id: "x".into(), outcome: Ok(Value::Null) },
                Message::Response { id: 2.into(), outcome: Err(RpcError::no_such_method("m")) },
            ]
        };
        let read = messages().map(|message| Message::parse(message.encode().as_bytes()).unwrap());
        assert_eq!(read, messages());
    }

    #[test]
    fn what_is_no_message_has_the_code_that_the_standard_gives() {
        let code = |text: &str| Message::parse(text.as_bytes()).unwrap_err().error.code;
        assert_eq!(["{", "[]", r#"{"id": 1, "method": 2}"#].map(code), [-32700, -32600, -32600]);
    }

    #[test]
    fn fuzz_what_is_read_of_a_spoilt_message_is_sent_on_unchanged() {
        let good = [
            json!({"jsonrpc": "2.0", "id": 1, "method": "ask", "params": {"a": ["你"]}}),
            json!({"jsonrpc": "2.0", "id": "x", "result": {"a": null}}),
            json!({"jsonrpc": "2.0", "id": 2, "error": {"code": -1, "message": "no"}}),
        ];
        each_seed(1000, |rng| {
            let good = rng.choice(&good).unwrap();
            let text = spoilt_json(rng, good);
            match Message::parse(text.as_bytes()) {
                Ok(message) => {
                    let line = message.encode();
                    assert!(!line.contains('\n'));
                    assert_eq!(
                        Message::parse(line.as_bytes()).ok(),
                        Message::parse(text.as_bytes()).ok()
                    );
                }
                Err(malformed) => assert!([-32700, -32600].contains(&malformed.error.code)),
            }
        });
    }
}
