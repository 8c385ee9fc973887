//! Checks a value against the part of JSON Schema that tools are declared in.

use std::cell::Cell;

use regex::Regex;
use serde_json::Value;

/// One inside another.
const MOST_REFERENCES: usize = 128;

/// What is wrong with `value`, which is called `path`. Other keywords are not checked.
pub fn violations(schema: &Value, value: &Value, path: &str) -> Vec<String> {
    check(schema, schema, value, path, &Cell::new(MOST_REFERENCES))
}

/// Sees through references and through "or null", in a schema that a type of ours gave.
pub fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    match (referred(root, schema), schema["anyOf"].as_array().map(Vec::as_slice)) {
        (Some(target), _) => resolve(root, target),
        (None, Some([only, null])) if null["type"] == "null" => resolve(root, only),
        _ => schema,
    }
}

fn referred<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn check(
    root: &Value,
    schema: &Value,
    value: &Value,
    path: &str,
    left: &Cell<usize>,
) -> Vec<String> {
    let violations =
        |schema: &Value, value: &Value, path: &str| check(root, schema, value, path, left);
    // A schema may refer to itself without end.
    if let Some(referred) = referred(root, schema).filter(|_| left.get() > 0) {
        let before = left.replace(left.get() - 1);
        let found = violations(referred, value, path);
        if left.get() > 0 {
            left.set(before);
        }
        return found;
    }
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

    let mut found = Vec::from_iter(
        out_of_bounds(schema, value).map(|rule| format!("{shown} must have {rule}")),
    );
    found
        .extend(list("allOf").into_iter().flatten().flat_map(|form| violations(form, value, path)));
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

fn out_of_bounds(schema: &Value, value: &Value) -> Option<String> {
    let (size, least, most) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum"),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems"),
        _ => return None,
    };
    let pattern = schema["pattern"].as_str().and_then(|it| Regex::new(it).ok()).zip(value.as_str());
    let broken = [
        (least, schema[least].as_f64().is_some_and(|it| size < it)),
        (most, schema[most].as_f64().is_some_and(|it| size > it)),
        ("pattern", pattern.is_some_and(|(pattern, text)| !pattern.is_match(text))),
    ];
    broken
        .into_iter()
        .find(|(_, is_broken)| *is_broken)
        .map(|(rule, _)| format!("{rule} {}", schema[rule]))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::violations;

    #[test]
    fn references_and_bounds_are_followed_and_a_circle_ends() {
        let schema = json!({
            "type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/code"},
            "$defs": {"code": {"type": "string", "pattern": "^[A-Z]+$"}},
        });
        assert!(violations(&schema, &json!(["A", "BC"]), "it").is_empty());
        let found = violations(&schema, &json!(["A", "b", 3]), "it");
        assert_eq!(
            found,
            [
                "`it` must have maxItems 2",
                "`it[1]` must have pattern \"^[A-Z]+$\"",
                "`it[2]` must be of type string"
            ]
        );
        assert!(
            violations(&json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}]}), &json!(1), "").is_empty()
        );
    }
}
