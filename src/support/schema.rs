//! Checks a value against a JSON Schema, and says what is wrong in words that a model can act on.

use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::paths::LocationSegment;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

/// More than these would only crowd the model's context.
const MOST_VIOLATIONS: usize = 20;

pub struct Schema(Validator);

impl Schema {
    /// The draft is the one that `$schema` names, or else 2020-12. No reference is fetched.
    pub fn compile(schema: &Value) -> anyhow::Result<Self> {
        let validator = jsonschema::options().offline().build(schema).map_err(|error| {
            let place = error.instance_path();
            let place = if place.is_empty() { String::new() } else { format!(" at {place}") };
            anyhow::anyhow!("the JSON Schema is not valid{place}: {error}")
        })?;
        Ok(Self(validator))
    }

    /// What is wrong with `value`, which is called `name`. A tool's arguments have an empty name.
    pub fn violations(&self, value: &Value, name: &str) -> Vec<String> {
        let errors = self.0.iter_errors(value);
        errors.flat_map(|error| describe(&error, name)).take(MOST_VIOLATIONS).collect()
    }
}

/// For the schema of somebody else's tool. One that is not valid holds nothing back, since the tool
/// may work all the same.
pub fn violations(schema: &Value, value: &Value, name: &str) -> Vec<String> {
    Schema::compile(schema).map(|schema| schema.violations(value, name)).unwrap_or_default()
}

fn describe(error: &ValidationError, name: &str) -> Vec<String> {
    let mut path = name.to_owned();
    for segment in error.instance_path() {
        path = match segment {
            LocationSegment::Property(key) => member(&path, &key),
            LocationSegment::Index(index) => format!("{path}[{index}]"),
        };
    }
    let subject = if path.is_empty() { "the arguments".to_owned() } else { format!("`{path}`") };
    let sentence = match error.kind() {
        ValidationErrorKind::Required { property } => {
            format!("`{}` is missing", member(&path, property.as_str().unwrap_or_default()))
        }
        // Other plugins add parameters of their own to a tool's arguments.
        ValidationErrorKind::AdditionalProperties { .. } if path.is_empty() => return Vec::new(),
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            let refuse = |key: &String| format!("`{}` is not expected", member(&path, key));
            return unexpected.iter().map(refuse).collect();
        }
        ValidationErrorKind::Type { kind } => {
            let types: Vec<_> = match kind {
                TypeKind::Single(only) => vec![only.to_string()],
                TypeKind::Multiple(types) => types.iter().map(|it| it.to_string()).collect(),
            };
            format!("{subject} must be of type {}", types.join(" or "))
        }
        ValidationErrorKind::Enum { options } => format!("{subject} must be one of {options}"),
        ValidationErrorKind::Constant { expected_value } => {
            format!("{subject} must be {expected_value}")
        }
        // The library's own sentence would quote the value, which may be long.
        _ => format!("{subject}: {}", error.masked_with("it")),
    };
    vec![sentence]
}

fn member(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

/// Follows references and leaves out "or null", in a schema that a type of ours gave.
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_keyword_tells_a_value_that_fits_from_one_that_does_not() {
        let cases = [
            (json!({"exclusiveMinimum": 0}), json!(1), json!(0)),
            (json!({"multipleOf": 0.01}), json!(19.99), json!(0.015)),
            (json!({"uniqueItems": true}), json!([1, 2]), json!([1, 1.0])),
            (
                json!({"prefixItems": [{"type": "integer"}], "items": false}),
                json!([1]),
                json!([1, 2]),
            ),
            (json!({"not": {"type": "string"}}), json!(1), json!("a")),
            (json!({"oneOf": [{"minimum": 0}, {"maximum": 5}]}), json!(9), json!(3)),
            (json!({"enum": [1]}), json!(1.0), json!(2)),
            (json!({"pattern": "^(?!x)"}), json!("a"), json!("x")),
            (
                json!({"patternProperties": {"^x-": {}}, "additionalProperties": false}),
                json!({"x-a": 1}),
                json!({"a": 1}),
            ),
            (json!({"if": {"const": 1}, "then": false}), json!(2), json!(1)),
        ];
        for (schema, fits, breaks) in cases {
            let compiled = Schema::compile(&schema).unwrap();
            assert_eq!(compiled.violations(&fits, "it"), [""; 0], "{schema}");
            assert_eq!(compiled.violations(&breaks, "it").len(), 1, "{schema}");
        }
    }

    #[test]
    fn a_violation_names_its_place() {
        let schema = json!({
            "items": {"$ref": "#/$defs/user"},
            "$defs": {"user": {"required": ["id"], "properties": {"name": {"type": "string"}}}},
        });
        let mut found = violations(&schema, &json!([{"id": 1}, {"name": 3}]), "users");
        found.sort();
        assert_eq!(found, ["`users[1].id` is missing", "`users[1].name` must be of type string"]);
    }

    #[test]
    fn a_schema_that_is_wrong_or_points_elsewhere_is_refused() {
        for schema in [json!({"type": "text"}), json!({"$ref": "file:///etc/passwd"})] {
            assert!(Schema::compile(&schema).is_err(), "{schema}");
        }
    }
}
