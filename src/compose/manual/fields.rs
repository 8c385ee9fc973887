//! A JSON Schema as the rows of a table.

use serde_json::Value;

use super::reference::code;
use crate::support::schema::resolve;

/// The name, type, default and meaning of every field in a JSON Schema, at any depth.
pub fn fields(schema: &Value, given: &Value) -> Vec<[String; 4]> {
    let mut walk = FieldWalk { root: schema, listed: Vec::new(), rows: Vec::new() };
    walk.below("", schema, given);
    walk.rows
}

struct FieldWalk<'a> {
    root: &'a Value,
    /// The maps whose fields are in `rows`, and under what name.
    listed: Vec<(&'a Value, String)>,
    rows: Vec<[String; 4]>,
}

impl<'a> FieldWalk<'a> {
    fn below(&mut self, path: &str, schema: &'a Value, given: &Value) {
        let schema = resolve(self.root, schema);
        for (inner, suffix) in
            [(&schema["items"], "[]"), (&schema["additionalProperties"], ".NAME")]
        {
            if inner.is_object() {
                self.below(&format!("{path}{suffix}"), inner, &Value::Null);
            }
        }
        let Some(properties) = schema["properties"].as_object() else { return };
        let name = |key: &str| format!("{path}.{key}").trim_start_matches('.').to_owned();
        if let Some((_, first)) = self.listed.iter().find(|(it, _)| std::ptr::eq(*it, schema)) {
            let same = format!("As in `{first}`");
            return self.rows.push([code([name("*")]), String::new(), String::new(), same]);
        }
        self.listed.push((schema, path.to_owned()));
        for (key, field) in properties {
            let is_required =
                schema["required"].as_array().is_some_and(|it| it.contains(&key.as_str().into()));
            let default = Some(&given[key]).filter(|it| !it.is_null()).unwrap_or(&field["default"]);
            let shown = Some(default.to_string()).filter(|it| {
                it.len() < 60 && !default.is_object() && !["null", "[]", "\"\""].contains(&&**it)
            });
            self.rows.push([
                code([name(key)]) + if is_required { "\\*" } else { "" },
                self.kind(field),
                code(shown),
                field["description"].as_str().unwrap_or_default().to_owned(),
            ]);
            self.below(&name(key), field, default);
        }
    }

    fn kind(&self, schema: &'a Value) -> String {
        let schema = resolve(self.root, schema);
        let list = |it: &'a Value| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice);
        let kinds: Vec<_> = match ["oneOf", "anyOf", "enum", "const"].map(|it| schema.get(it)) {
            [Some(alternatives), ..] | [_, Some(alternatives), ..] => {
                list(alternatives).iter().map(|it| self.kind(it)).collect()
            }
            [.., Some(values), _] | [.., Some(values)] => {
                let values = list(values).iter().filter(|it| !it.is_null());
                values.map(|it| code([it.as_str().map_or(it.to_string(), str::to_owned)])).collect()
            }
            _ => (list(&schema["type"]).iter().filter_map(Value::as_str))
                .map(|kind| match kind {
                    "null" => String::new(),
                    "array" => "list".to_owned(),
                    "object" => "map".to_owned(),
                    kind => kind.to_owned(),
                })
                .collect(),
        };
        Vec::from_iter(kinds.into_iter().filter(|it| !it.is_empty())).join(", ")
    }
}
