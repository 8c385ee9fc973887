//! Tools' schemas as TypeScript declarations.

use serde_json::Value;

use crate::seams::tools::Declared;

/// Deeper than any schema that a model could use.
const DEEPEST: usize = 12;

pub fn declare(tools: &[Declared]) -> String {
    let method = |Declared { schema, returns }: &Declared| {
        let returns = returns.as_ref().map_or("string".to_owned(), |it| type_of(it, 0));
        let (about, name) = (comment(&schema.description), key(&schema.name));
        format!("{about}\n{name}(args: {}): Promise<{returns}>\n", type_of(&schema.parameters, 0))
    };
    format!("declare const tools: {{\n{}}}", tools.iter().map(method).collect::<String>())
}

fn type_of(schema: &Value, depth: usize) -> String {
    let inner = |schema: &Value| type_of(schema, depth + 1);
    let union = |members: Vec<String>| members.join(" | ");
    if depth > DEEPEST {
        return "unknown".to_owned();
    }
    if let Some(only) = schema.get("const") {
        return only.to_string();
    }
    if let Some(values) = schema["enum"].as_array().filter(|it| !it.is_empty()) {
        return union(values.iter().map(Value::to_string).collect());
    }
    if let Some(ways) = [&schema["anyOf"], &schema["oneOf"]].into_iter().find_map(Value::as_array) {
        return union(ways.iter().map(inner).collect());
    }
    let named = |name: &Value| match name.as_str() {
        Some(simple @ ("string" | "number" | "boolean" | "null")) => simple.to_owned(),
        Some("integer") => "number".to_owned(),
        Some("array") => match inner(&schema["items"]) {
            item if item.contains(" | ") => format!("Array<{item}>"),
            item => item + "[]",
        },
        _ if schema["properties"].is_object() => object(schema, depth),
        Some("object") => "object".to_owned(),
        _ => "unknown".to_owned(),
    };
    match &schema["type"] {
        Value::Array(names) => union(names.iter().map(named).collect()),
        name => named(name),
    }
}

fn object(schema: &Value, depth: usize) -> String {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let field = |(name, property): (&String, &Value)| {
        let optional = if required.iter().any(|it| it == name) { "" } else { "?" };
        let about = property["description"].as_str().map(|it| comment(it) + " ");
        let kind = type_of(property, depth + 1);
        format!("{}{}{optional}: {kind}", about.unwrap_or_default(), key(name))
    };
    let fields: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(field).collect();
    format!("{{{}}}", fields.join(", "))
}

fn comment(text: &str) -> String {
    format!("/** {} */", text.trim().replace("*/", "*\\/"))
}

fn key(name: &str) -> String {
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word { name.to_owned() } else { Value::from(name).to_string() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::log::ToolSchema;

    #[test]
    fn a_schema_from_anywhere_becomes_a_declaration() {
        let parameters = json!({
            "type": "object",
            "required": ["glob"],
            "properties": {
                "glob": {"type": "string", "description": "Like **/*.rs"},
                "max-depth": {"type": ["integer", "null"]},
                "kinds": {"type": "array", "items": {"enum": ["file", "dir"]}},
                "at": {"anyOf": [{"const": "now"}, {"properties": {"hour": {"type": "number"}}}]},
                "extra": {"$ref": "#/nowhere"},
            },
        });
        let schema =
            ToolSchema { name: "fs.find".into(), description: "Finds.".into(), parameters };
        let returns = Some(json!({"type": "array", "items": {"type": "string"}}));
        assert_eq!(
            declare(&[Declared { schema: &schema, returns }]),
            r#"declare const tools: {
/** Finds. */
"fs.find"(args: {/** Like **\/*.rs */ glob: string, "max-depth"?: number | null, kinds?: Array<"file" | "dir">, at?: "now" | {hour?: number}, extra?: unknown}): Promise<string[]>
}"#
        );
    }
}
