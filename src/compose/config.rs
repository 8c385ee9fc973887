//! Merges the layers of one row's config, and blames the right one for a bad value.

use serde_json::Value;

use super::entry::Entry;
use super::safety;
use super::warnings::ComposeWarnings;
use crate::kernel::{ConfigError, Definition};
use crate::support::file::Fault;
use crate::support::spelling::guess_or;
use crate::support::yaml::{self, Node};

/// `layers` over `base`, lowest first.
pub fn merged(entry: &Entry, mut base: Value, layers: &[Node]) -> Result<Value, Fault> {
    for layer in layers {
        layer.refuse_scripts()?;
        layer.entries(&format!("the config of `{}` must be a map of `key: value`", entry.id))?;
        merge(&mut base, layer.value());
    }
    Ok(base)
}

/// The same, as a config that `plugin` accepts.
pub fn checked(
    entry: &Entry,
    plugin: Definition,
    base: Value,
    layers: &[Node],
    remarks: &mut ComposeWarnings,
) -> Result<Value, Fault> {
    let mut config = merged(entry, base, layers)?;
    let blame = |path: &[String], message: String| {
        let supplier = layers.iter().rev().find_map(|layer| layer.at(path));
        supplier.as_ref().unwrap_or(&entry.origin).fault(message)
    };
    let dotted = |path: &[String]| [std::slice::from_ref(&entry.id), path].concat().join(".");
    let unknown = loop {
        match (plugin.check)(&config) {
            Ok(unknown) => break unknown,
            Err(error) if drop_blank(&mut config, &error.path) => {}
            Err(error) => {
                let message = format!("`{}`: {}", dotted(&error.path), explain(&error, &config));
                return Err(blame(&error.path, message));
            }
        }
    };
    for path in unknown {
        let schema = (plugin.schema)();
        let key = path.last().map_or("", String::as_str);
        let advice =
            guess_or(key, keys_in(schema.as_value()), "remove it, or check its indentation");
        let message = format!("`{}` means nothing here and is ignored; {advice}", dotted(&path));
        let is_about_safety = [&*entry.id, key].into_iter().any(safety::is_about_safety);
        remarks.note_ignored(blame(&path, message), is_about_safety);
        // Left in, it would reload a row that has nothing to configure, such as the running agent.
        if path.len() == 1 {
            yaml::remove(&mut config, &path);
        }
    }
    Ok(config)
}

/// Maps by key, anything else whole. A key with nothing after it overrides nothing.
fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// A key whose lines are all commented out is null. Where null has no meaning, it is unset.
fn drop_blank(config: &mut Value, path: &[String]) -> bool {
    yaml::lookup(config, path).is_some_and(Value::is_null) && yaml::remove(config, path).is_some()
}

/// Serde's reason without Rust's type names, and what to do about it.
fn explain(error: &ConfigError, config: &Value) -> String {
    let reason = &error.reason;
    if reason.starts_with("missing field") {
        return format!("{reason}; add it");
    }
    let plain = reason.rsplit_once(", expected ").and_then(|(found, expected)| {
        let expected = match expected {
            "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
            "i32" | "i64" => "a whole number",
            "f32" | "f64" => "a number",
            "a boolean" => "true or false",
            "a string" => "text in quotes",
            "a sequence" => "a list",
            _ if expected.starts_with("a nonzero u") => "a whole number, 1 or more",
            _ if expected.starts_with("struct ") => "a map",
            _ => return None,
        };
        Some(format!("{found}, expected {expected}"))
    });
    let text = yaml::lookup(config, &error.path).and_then(Value::as_str).unwrap_or_default();
    let is_quoted = matches!(text.parse(), Ok(Value::Number(_) | Value::Bool(_)));
    let fix =
        if is_quoted && plain.is_some() { "remove the quotes" } else { "correct or remove it" };
    format!("{}; {fix}", plain.as_ref().unwrap_or(reason))
}

/// Every key that `schema` describes, at any depth.
fn keys_in(schema: &Value) -> Vec<&str> {
    let own = schema["properties"].as_object().into_iter().flat_map(|map| map.keys());
    let below = schema.as_object().into_iter().flat_map(|map| map.values());
    let below = below.chain(schema.as_array().into_iter().flatten());
    own.map(String::as_str).chain(below.flat_map(keys_in)).collect()
}
