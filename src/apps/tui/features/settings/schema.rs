//! Flattens a plugin's JSON Schema and its config into a list of single settings.

use anyhow::anyhow;
use serde_json::Value;

use crate::seams::settings::SettingsSection;
use crate::support::schema::resolve;
use crate::support::yaml::Node;

pub struct Setting {
    /// The section's id, then keys.
    pub path: Vec<String>,
    pub about: String,
    pub kind: SettingKind,
    pub value: Option<Value>,
    pub default: Option<Value>,
}

#[derive(Debug, PartialEq)]
pub enum SettingKind {
    Switch,
    OneOf(Vec<Value>),
    Text,
    /// A number, a list or a map, typed as it would be in the file.
    Yaml,
}

impl Setting {
    pub fn name(&self) -> String {
        self.path.join(".")
    }

    pub fn effective(&self) -> Option<&Value> {
        self.value.as_ref().or(self.default.as_ref())
    }

    /// Headers often carry keys, so a list that is being shared or recorded does not show them.
    pub fn shown(&self) -> String {
        match self.effective() {
            Some(_) if self.value.is_some() && self.path.iter().any(|key| key == "headers") => {
                "hidden".to_owned()
            }
            value => value.map(spell).unwrap_or_else(|| "unset".to_owned()),
        }
    }

    /// The value on one line, as [`Self::parse`] reads it back.
    pub fn editable(&self) -> String {
        match self.effective() {
            Some(text @ Value::String(its)) if its.contains('\n') => text.to_string(),
            value => value.map(spell).unwrap_or_default(),
        }
    }

    /// `None` stands for the default.
    pub fn parse(&self, typed: &str) -> anyhow::Result<Option<Value>> {
        Ok(match self.kind {
            _ if typed.is_empty() => None,
            SettingKind::Text => {
                Some(serde_json::from_str(typed).unwrap_or_else(|_| typed.to_owned()).into())
            }
            _ => Some(
                Node::parse("", typed).map_err(|fault| anyhow!(fault.message))?.value().clone(),
            ),
        })
    }
}

pub fn spell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn settings_of(section: &SettingsSection) -> Vec<Setting> {
    let root = section.schema.as_value();
    let mut walk = SchemaWalk { root, settings: Vec::new() };
    walk.visit(vec![section.id.clone()], root, &section.value, &Value::Null, section.about);
    walk.settings
}

struct SchemaWalk<'a> {
    root: &'a Value,
    settings: Vec<Setting>,
}

impl<'a> SchemaWalk<'a> {
    fn visit(
        &mut self,
        path: Vec<String>,
        schema: &'a Value,
        value: &Value,
        default: &Value,
        about: &str,
    ) {
        let about = schema["description"].as_str().unwrap_or(about).replace('\n', " ");
        let default = schema.get("default").unwrap_or(default);
        let schema = resolve(self.root, schema);
        let below = |key: &String| [path.clone(), vec![key.clone()]].concat();
        let entry = resolve(self.root, &schema["additionalProperties"]);
        if let Some(properties) = schema["properties"].as_object() {
            for (key, schema) in properties {
                self.visit(below(key), schema, &value[key], &default[key], &about);
            }
        } else if entry.get("properties").is_some() {
            // A map of named things, such as providers: each that exists has its own settings.
            for (key, value) in value.as_object().into_iter().flatten() {
                self.visit(below(key), entry, value, &Value::Null, &about);
            }
        } else {
            let set = |value: &Value| Some(value.clone()).filter(|value| !value.is_null());
            let (value, default) = (set(value), set(default));
            let kind = kind_of(schema, default.is_some());
            self.settings.push(Setting { path, about, kind, value, default });
        }
    }
}

fn kind_of(schema: &Value, has_default: bool) -> SettingKind {
    let is = |name: &str| schema["type"] == name || schema["type"][0] == name;
    let variants = schema["oneOf"].as_array().map_or(std::slice::from_ref(schema), Vec::as_slice);
    let values_of = |variant: &Value| match variant.get("const") {
        Some(value) => vec![value.clone()],
        None => variant["enum"].as_array().cloned().unwrap_or_default(),
    };
    let values: Vec<_> =
        variants.iter().flat_map(values_of).filter(|value| !value.is_null()).collect();
    match () {
        () if !values.is_empty() => SettingKind::OneOf(values),
        () if is("boolean") && has_default => SettingKind::Switch,
        // Unset is a third state, in which the plugin decides.
        () if is("boolean") => SettingKind::OneOf(vec![true.into(), false.into()]),
        () if is("string") => SettingKind::Text,
        () => SettingKind::Yaml,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use serde_json::json;

    use super::*;
    use crate::log::Effort;

    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    #[serde(default)]
    struct Route {
        /// Where it is.
        url: Option<String>,
        strict: Option<bool>,
    }

    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    #[serde(default)]
    struct Config {
        loud: bool,
        effort: Option<Effort>,
        tags: Vec<String>,
        routes: Option<BTreeMap<String, Option<Route>>>,
    }

    #[test]
    fn each_leaf_of_a_schema_is_one_setting() {
        let value = json!({"routes": {"near": {"url": "http://a"}}});
        let section = SettingsSection {
            id: "row".into(),
            about: "",
            schema: schemars::schema_for!(Config),
            value,
        };
        let settings = settings_of(&section);
        let listed: Vec<_> = settings.iter().map(|it| (it.name(), it.shown())).collect();
        let expected = [
            ("row.loud", "false"),
            ("row.effort", "unset"),
            ("row.tags", "[]"),
            ("row.routes.near.url", "http://a"),
            ("row.routes.near.strict", "unset"),
        ];
        assert_eq!(listed, expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(settings[0].kind, SettingKind::Switch);
        assert_eq!(
            settings[1].kind,
            SettingKind::OneOf(
                ["off", "minimal", "low", "medium", "high", "xhigh", "max"].map(Value::from).into()
            )
        );
        assert_eq!(settings[2].parse("[a, b]").unwrap(), Some(json!(["a", "b"])));
        assert_eq!(settings[3].about, "Where it is.");
        assert_eq!(settings[3].parse("123").unwrap(), Some(json!("123")));
        assert_eq!(settings[4].kind, SettingKind::OneOf(vec![json!(true), json!(false)]));
    }
}
