//! Checks a value against the part of JSON Schema that tools are declared in.

use serde_json::Value;

/// What is wrong with `value`, which is called `path`. Other keywords are not checked.
pub fn violations(schema: &Value, value: &Value, path: &str) -> Vec<String> {
    let list = |keyword: &str| schema[keyword].as_array();
    let shown = if path.is_empty() { "the arguments".to_owned() } else { format!("`{path}`") };
    let types = list("type").map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let types: Vec<_> = types.iter().filter_map(Value::as_str).collect();
    if !types.is_empty() && !types.iter().any(|name| is_a(value, name)) {
        return vec![format!("{shown} must be of type {}", types.join(" or "))];
    }
    if list("enum").is_some_and(|allowed| !allowed.contains(value)) {
        return vec![format!("{shown} must be one of {}", schema["enum"])];
    }
    if let Some(only) = schema.get("const").filter(|only| *only != value) {
        return vec![format!("{shown} must be {only}")];
    }
    let fits = |form: &Value| violations(form, value, path).is_empty();
    if list("oneOf").or(list("anyOf")).is_some_and(|forms| !forms.iter().any(fits)) {
        return vec![format!("{shown} has none of the forms that are allowed")];
    }

    let mut found = Vec::new();
    for (at, item) in value.as_array().into_iter().flatten().enumerate() {
        found.extend(violations(&schema["items"], item, &format!("{path}[{at}]")));
    }
    let Some(members) = value.as_object() else { return found };
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let required = list("required").into_iter().flatten().filter_map(Value::as_str);
    let missing = required.filter(|key| !members.contains_key(*key));
    found.extend(missing.map(|key| format!("`{}` is missing", below(key))));
    for (key, member) in members {
        match schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]) {
            // At the top, other plugins add parameters of their own.
            Value::Bool(false) if path.is_empty() => {}
            Value::Bool(false) => found.push(format!("`{}` is not expected", below(key))),
            its => found.extend(violations(its, member, &below(key))),
        }
    }
    found
}

fn is_a(value: &Value, name: &str) -> bool {
    match name {
        "string" => value.is_string(),
        "number" => value.is_number(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "boolean" => value.is_boolean(),
        "null" => value.is_null(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}
