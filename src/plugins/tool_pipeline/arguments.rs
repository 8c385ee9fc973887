//! Reads arguments as models really write them. Broken JSON is reported, never repaired.

use serde_json::{Map, Value, json};

use super::shapes::PATCH_START;
use crate::seams::tools::ToolError;

pub fn parse(text: &str) -> Result<Value, ToolError> {
    if text.trim().is_empty() {
        return Ok(Map::new().into());
    }
    // Codex's models are used to sending a patch with no JSON round it.
    if text.trim_start().starts_with(PATCH_START) {
        return Ok(json!({ "patch": text }));
    }
    let problem = match serde_json::from_str(text) {
        Ok(object @ Value::Object(_)) => return Ok(object),
        Ok(Value::Null) => return Ok(Map::new().into()),
        // Some gateways encode the object twice.
        Ok(Value::String(inner)) if inner.starts_with('{') || inner.starts_with(PATCH_START) => {
            return parse(&inner);
        }
        Ok(_) => "are not a JSON object".to_owned(),
        Err(error) => format!("are not valid JSON ({error})"),
    };
    Err(ToolError::invalid_args(format!("the arguments {problem}; send the call again")))
}

/// Takes `null` as absent, `"10"` and `10.0` as `10`, quoted JSON as the value that it spells, and
/// one text as a list of it, wherever the schema leaves no doubt.
pub fn coerce(arguments: &mut Value, schema: &Value) {
    let Some(arguments) = arguments.as_object_mut() else { return };
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in arguments {
        let declared = &schema["properties"][name];
        let wanted = declared["type"].as_str().unwrap_or("string");
        let wants_texts = wanted == "array" && declared["items"]["type"] == "string";
        if wanted != "string"
            && let Some(text) = value.as_str()
        {
            match serde_json::from_str::<Value>(text) {
                Ok(spelled) if !wants_texts || spelled.is_array() => *value = spelled,
                _ if wants_texts => *value = json!([text]),
                _ => {}
            }
        }
        if value.is_f64()
            && let Some(Ok(whole)) = value.as_f64().map(|float| float.to_string().parse::<i64>())
        {
            *value = whole.into();
        }
    }
}

/// Removes the arguments that the schema does not declare, at every depth, and returns them.
pub fn remove_unknown(arguments: &mut Value, schema: &Value) -> Vec<(String, Value)> {
    let mut unknown = Vec::new();
    match arguments {
        Value::Array(items) => {
            for item in items {
                unknown.extend(remove_unknown(item, &schema["items"]));
            }
        }
        Value::Object(given) => {
            let Some(declared) = schema["properties"].as_object() else { return unknown };
            given.retain(|name, value| {
                match declared.get(name) {
                    Some(its_schema) => unknown.extend(remove_unknown(value, its_schema)),
                    None if value.is_null() => {}
                    None => unknown.push((name.clone(), value.take())),
                }
                declared.contains_key(name)
            });
        }
        _ => {}
    }
    unknown
}

/// `{file_path: string, offset?: integer}`
pub fn signature(schema: &Value) -> String {
    if let Some(values) = schema["enum"].as_array() {
        return values.iter().map(Value::to_string).collect::<Vec<_>>().join("|");
    }
    if schema["type"] == "array" {
        return format!("[{}]", signature(&schema["items"]));
    }
    let Some(declared) = schema["properties"].as_object() else {
        return schema["type"].as_str().unwrap_or("any").to_owned();
    };
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mut fields = Vec::new();
    for (name, its_schema) in declared {
        let is_required = required.iter().any(|field| field == name);
        let optional = if is_required { "" } else { "?" };
        fields.push(format!("{name}{optional}: {}", signature(its_schema)));
    }
    format!("{{{}}}", fields.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_coerced_only_where_the_schema_asks_for_another_type() {
        let texts = json!({"type": "array", "items": {"type": "string"}});
        let schema = json!({"properties": {
            "text": {"type": "string"}, "limit": {"type": "integer"},
            "offset": {"type": "integer"}, "all": {"type": "boolean"}, "todos": {"type": "array"},
            "queries": texts, "keys": texts,
        }});
        let mut arguments = json!({
            "text": "10", "limit": "10", "offset": 3.0, "all": "true", "todos": "[1]", "gone": null,
            "queries": "404", "keys": "[\"up\"]",
        });
        coerce(&mut arguments, &schema);
        let expected = json!({
            "text": "10", "limit": 10, "offset": 3, "all": true, "todos": [1],
            "queries": ["404"], "keys": ["up"],
        });
        assert_eq!(arguments, expected);
    }
}
