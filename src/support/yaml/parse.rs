//! Text to values, with errors that say what to change and quote no value.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use serde_yaml::Value as Yaml;
use serde_yaml::value::{Tag, TaggedValue};

use super::SCRIPT;
use super::outline::YamlOutline;
use crate::support::file::{Fault, line_at};

/// Text copied from a web page brings these, and they look like spaces in every editor.
const NO_BREAK: char = '\u{a0}';
const HAS_NO_BREAK: &str = "this line has a no-break space (U+00A0); type a plain space instead";

/// The parser refuses far fewer, but only after a time that grows with their square.
const MOST_OPEN_BRACKETS: usize = 2000;

pub fn parse(file: &Path, text: &str) -> Result<Value, Fault> {
    if let Some(at) = too_deep_at(text) {
        let message = "brackets are nested too deeply here; close them";
        return Err(Fault::new(file, Some(line_at(text.as_bytes(), at)), message));
    }
    let mut yaml = only_document(file, text)?;
    if text.contains(SCRIPT) {
        // The parser drops a `!!` tag that it does not know and keeps a `!` tag, so a second
        // reading tells the tags from the same letters in a string.
        copy_tags(&only_document(file, &text.replace(SCRIPT, "!js"))?, &mut yaml);
    }
    let mut path = Vec::new();
    to_json(yaml, &mut path).map_err(|message| {
        Fault::new(file, YamlOutline::of(text).and_then(|outline| outline.line(&path)), message)
    })
}

/// With one after its colon, what was meant as a map reads as text.
pub fn blame_no_break(text: &str) -> Option<&'static str> {
    let advice =
        "a colon here is followed by a no-break space (U+00A0); type a plain space instead";
    text.contains(&format!(":{NO_BREAK}")).then_some(advice)
}

fn too_deep_at(text: &str) -> Option<usize> {
    let mut open = 0_usize;
    text.bytes().position(|byte| {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        open > MOST_OPEN_BRACKETS
    })
}

fn only_document(file: &Path, text: &str) -> Result<Yaml, Fault> {
    let mut only = Yaml::Null;
    for document in serde_yaml::Deserializer::from_str(text) {
        match Yaml::deserialize(document).map_err(|error| explain(file, text, &error))? {
            Yaml::Null => {}
            yaml if only.is_null() => only = yaml,
            _ => {
                let line = YamlOutline::of(text).and_then(|outline| outline.second_document());
                let message = "a second YAML document starts here; remove the `---` line";
                return Err(Fault::new(file, line, message));
            }
        }
    }
    Ok(only)
}

fn explain(file: &Path, text: &str, error: &serde_yaml::Error) -> Fault {
    let said = error.to_string();
    let line = error.location().map(|location| location.line());
    let written = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
    let indent = &written[..written.len() - written.trim_start().len()];
    if said.contains("duplicate entry") {
        return match YamlOutline::of(text).and_then(|outline| outline.duplicate_key()) {
            Some((key, line)) => {
                let message = format!("duplicate key `{key}`; merge the two or remove one");
                Fault::new(file, Some(line), message)
            }
            None => Fault::new(file, line, "this map has a duplicate key; remove one of the two"),
        };
    }
    // The parser reads on past one of these, and stumbles only on a later line.
    let mut read = text.lines().take(line.unwrap_or_default());
    if let Some(at) =
        read.position(|it| it.contains(&format!(":{NO_BREAK}")) || it.starts_with(NO_BREAK))
    {
        return Fault::new(file, Some(at + 1), HAS_NO_BREAK);
    }
    let message = if written.starts_with("```") {
        "this is a Markdown fence, not YAML; remove the lines of backticks".to_owned()
    } else if indent.contains('\t') {
        "this line is indented with a tab; YAML needs spaces".to_owned()
    } else if said.contains("invalid type") || said.contains("invalid value") {
        "this value cannot be read as written; put it in quotes".to_owned()
    } else {
        format!("invalid YAML: {said}; check the indentation, quotes and brackets")
    };
    Fault::new(file, line, message)
}

fn copy_tags(from: &Yaml, to: &mut Yaml) {
    match (from, to) {
        (Yaml::Tagged(tagged), to) if !matches!(to, Yaml::Tagged(_)) => {
            let value = std::mem::take(to);
            *to = Yaml::Tagged(Box::new(TaggedValue { tag: tagged.tag.clone(), value }));
        }
        (Yaml::Sequence(from), Yaml::Sequence(to)) => {
            from.iter().zip(to).for_each(|(from, to)| copy_tags(from, to));
        }
        (Yaml::Mapping(from), Yaml::Mapping(to)) => {
            from.values().zip(to.values_mut()).for_each(|(from, to)| copy_tags(from, to));
        }
        _ => {}
    }
}

/// On `Err`, `path` is left at the value to blame.
fn to_json(yaml: Yaml, path: &mut Vec<String>) -> Result<Value, &'static str> {
    Ok(match yaml {
        Yaml::Null => Value::Null,
        Yaml::Bool(flag) => flag.into(),
        Yaml::Number(number) if number.is_finite() => json!(number),
        Yaml::Number(number) => number.to_string().into(),
        Yaml::String(text) => text.into(),
        Yaml::Tagged(tagged) if tagged.tag == "js" => json!({SCRIPT: to_json(tagged.value, path)?}),
        Yaml::Tagged(_) => {
            return Err("YAML takes a leading `!` for a tag; put the value in quotes");
        }
        Yaml::Sequence(items) => (items.into_iter().enumerate())
            .map(|(index, item)| to_json_at(index.to_string(), item, path))
            .collect::<Result<_, _>>()?,
        Yaml::Mapping(mapping) => map_to_json(mapping, path)?,
    })
}

fn to_json_at(key: String, yaml: Yaml, path: &mut Vec<String>) -> Result<Value, &'static str> {
    path.push(key);
    let value = to_json(yaml, path)?;
    path.pop();
    Ok(value)
}

/// Resolves `<<` from the inside out, since `apply_merge` misses a merge within a merged map.
fn map_to_json(
    mapping: serde_yaml::Mapping,
    path: &mut Vec<String>,
) -> Result<Value, &'static str> {
    let mut map = serde_json::Map::new();
    for (key, value) in mapping {
        let key = match to_json(key, path)? {
            Value::String(key) if key.contains(NO_BREAK) => {
                path.push(key);
                return Err(HAS_NO_BREAK);
            }
            Value::String(key) => key,
            Value::Array(_) | Value::Object(_) => {
                return Err("YAML takes a leading `{` or `[` for a collection; put it in quotes");
            }
            scalar => scalar.to_string(),
        };
        map.insert(key.clone(), to_json_at(key, value, path)?);
    }
    let merged = match map.shift_remove("<<") {
        Some(Value::Array(maps)) => maps,
        one => one.into_iter().collect(),
    };
    for other in merged {
        let Value::Object(other) = other else {
            path.push("<<".to_owned());
            return Err("`<<` merges maps only; point it at one, as in `<<: *name`");
        };
        for (key, value) in other {
            map.entry(key).or_insert(value);
        }
    }
    Ok(map.into())
}

pub fn to_yaml(value: &Value) -> Yaml {
    match value {
        Value::Array(items) => items.iter().map(to_yaml).collect(),
        Value::Object(map) => match map.get(SCRIPT) {
            Some(source) => Yaml::Tagged(Box::new(TaggedValue {
                // The writer takes one `!` off.
                tag: Tag::new(format!("!{SCRIPT}")),
                value: to_yaml(source),
            })),
            None => Yaml::Mapping(map.iter().map(|(k, v)| ((&**k).into(), to_yaml(v))).collect()),
        },
        scalar => serde_yaml::to_value(scalar).unwrap_or_default(),
    }
}
