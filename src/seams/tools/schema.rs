//! JSON Schema for a tool's arguments, cut to the subset that every provider accepts.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

const KEPT: [&str; 6] = ["type", "description", "properties", "required", "items", "enum"];

pub fn parameters_of<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(simplify));
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("description");
    schema.to_value()
}

/// An optional parameter is one that is not required; saying that it may be null adds nothing.
fn simplify(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| KEPT.contains(&keyword.as_str()));
    if let Some(Value::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = keywords.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        keywords.insert("type".to_owned(), only);
    }
}
