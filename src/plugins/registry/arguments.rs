//! Reads arguments as models really write them. Broken JSON is reported, never repaired.

use serde_json::{Map, Value};

use crate::seams::tools::ToolError;
use crate::session::ToolSchema;

pub fn parse(text: &str) -> Result<Value, ToolError> {
    if text.trim().is_empty() {
        return Ok(Map::new().into());
    }
    let problem = match serde_json::from_str(text) {
        Ok(object @ Value::Object(_)) => return Ok(object),
        Ok(Value::Null) => return Ok(Map::new().into()),
        // Some gateways encode the object twice.
        Ok(Value::String(inner)) if inner.starts_with('{') => return parse(&inner),
        Ok(_) => "are not a JSON object".to_owned(),
        Err(error) => format!("are not valid JSON ({error})"),
    };
    Err(ToolError::invalid_args(format!("the arguments {problem}; send the call again")))
}

/// Takes `null` as absent, `"10"` and `10.0` as `10`, and quoted JSON as the value that it spells,
/// wherever the schema leaves no doubt.
pub fn coerce(arguments: &mut Value, schema: &Value) {
    let Some(arguments) = arguments.as_object_mut() else { return };
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in arguments {
        let wanted = schema["properties"][name]["type"].as_str().unwrap_or("string");
        if wanted != "string"
            && let Some(Ok(spelled)) = value.as_str().map(serde_json::from_str)
        {
            *value = spelled;
        }
        if value.is_f64()
            && let Some(Ok(whole)) = value.as_f64().map(|it| it.to_string().parse::<i64>())
        {
            *value = whole.into();
        }
    }
}

/// `file_path (required), offset, limit`
pub fn outline(tool: &ToolSchema) -> String {
    let required = tool.parameters["required"].as_array();
    let names = tool.parameters["properties"].as_object().into_iter().flat_map(Map::keys);
    let describe = |name: &String| match required.into_iter().flatten().any(|it| it == name) {
        true => format!("{name} (required)"),
        false => name.clone(),
    };
    names.map(describe).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_coerced_only_where_the_schema_asks_for_another_type() {
        let schema = json!({"properties": {
            "text": {"type": "string"}, "limit": {"type": "integer"},
            "offset": {"type": "integer"}, "all": {"type": "boolean"}, "todos": {"type": "array"},
        }});
        let mut arguments = json!({
            "text": "10", "limit": "10", "offset": 3.0, "all": "true", "todos": "[1]", "gone": null,
        });
        coerce(&mut arguments, &schema);
        let expected = json!({"text": "10", "limit": 10, "offset": 3, "all": true, "todos": [1]});
        assert_eq!(arguments, expected);
    }
}
