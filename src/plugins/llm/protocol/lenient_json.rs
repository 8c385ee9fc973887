//! Events are read as loose JSON, since any field may be null, missing or of another type on some
//! server.

use serde_json::Value;

use crate::log::{Failure, FailureCode};
use crate::plugins::llm::transport::{ServerEvent, refusal};

/// Null for an event that is not JSON. One that reports an error is an `Err`.
pub fn parse(ServerEvent { name, data }: &ServerEvent) -> Result<Value, Failure> {
    if name == "error" {
        return Err(refusal(None, data));
    }
    if !data.starts_with('{') {
        return Ok(Value::Null);
    }
    let event = serde_json::from_str(data).map_err(|error| {
        let message = format!("the server sent broken JSON ({error}): {data}");
        Failure::new(FailureCode::MalformedResponse, message)
    })?;
    no_error(&event)?;
    Ok(event)
}

pub fn no_error(carrier: &Value) -> Result<(), Failure> {
    let error = &carrier["error"];
    let says = |value: &Value| !text(value).is_empty() || value.is_u64();
    let failed = error.as_object().is_some_and(|error| error.values().any(says))
        || !text(error).is_empty()
        || carrier["object"] == "error"
        || carrier["type"] == "error";
    if failed { Err(refusal(None, &carrier.to_string())) } else { Ok(()) }
}

/// A list, whether it came as one, as its only item or as null.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        item => std::slice::from_ref(item),
    }
}

/// Empty for anything but a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> Option<u64> {
    Some(value.as_f64()? as u64)
}

/// A call's arguments, whether they came as an object or as its text.
pub fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
