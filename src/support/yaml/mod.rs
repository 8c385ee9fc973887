//! YAML files as JSON values that remember where they were written.

mod edit;
mod outline;
mod parse;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use self::outline::Outline;
use super::file::{self, Fault};

/// The only key of the map that stands for a `!!js` expression. Its value is the source.
const SCRIPT: &str = "!!js";

struct Document {
    file: PathBuf,
    text: String,
    value: Value,
}

/// A value in a file. Its line is looked for only when a [`Fault`] needs it.
#[derive(Clone)]
pub struct Node {
    document: Arc<Document>,
    /// The keys and list positions that lead here from the top of the file.
    path: Vec<String>,
}

impl Node {
    /// The top of `text`, which is null if there are only comments.
    pub fn parse(file: impl Into<PathBuf>, text: impl Into<String>) -> Result<Self, Fault> {
        let (file, text) = (file.into(), text.into());
        let value = parse::parse(&file, file::without_bom(&text))?;
        Ok(Self { document: Arc::new(Document { file, text, value }), path: Vec::new() })
    }

    /// `None` if there is no such file.
    pub fn read(file: &Path) -> Result<Option<Self>, Fault> {
        file::read(file)?.map(|text| Self::parse(file, text)).transpose()
    }

    /// A missing file reads as an empty one.
    pub fn read_or_empty(file: &Path) -> Result<Self, Fault> {
        Self::parse(file, file::read(file)?.unwrap_or_default())
    }

    pub fn file(&self) -> &Path {
        &self.document.file
    }

    /// The whole file.
    pub fn text(&self) -> &str {
        &self.document.text
    }

    pub fn value(&self) -> &Value {
        lookup(&self.document.value, &self.path).unwrap_or(&Value::Null)
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        step(self.value(), key).map(|_| self.child(key))
    }

    pub fn at(&self, path: &[String]) -> Option<Self> {
        path.iter().try_fold(self.clone(), |node, key| node.get(key))
    }

    /// The entries of a map. Null is an empty map, and anything else fails with `otherwise`.
    pub fn entries(&self, otherwise: &str) -> Result<Vec<(&str, Self)>, Fault> {
        match self.value() {
            Value::Null => Ok(Vec::new()),
            Value::Object(map) if map.contains_key(SCRIPT) => Err(self.script_fault()),
            Value::Object(map) => Ok(map.keys().map(|key| (&**key, self.child(key))).collect()),
            _ => Err(self.fault(otherwise)),
        }
    }

    /// The items of a list. Null is an empty list, and anything else fails with `otherwise`.
    pub fn items(&self, otherwise: &str) -> Result<Vec<Self>, Fault> {
        match self.value() {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok((0..items.len()).map(|index| self.child(index)).collect()),
            Value::Object(map) if map.contains_key(SCRIPT) => Err(self.script_fault()),
            _ => Err(self.fault(otherwise)),
        }
    }

    /// The value as a `T`, or a fault that says `otherwise`. The value is never quoted.
    pub fn to<T: DeserializeOwned>(&self, otherwise: &str) -> Result<T, Fault> {
        self.refuse_scripts()?;
        T::deserialize(self.value()).map_err(|_| self.fault(otherwise))
    }

    /// Fails at the first `!!js` here or below.
    pub fn refuse_scripts(&self) -> Result<(), Fault> {
        let script = find_script(self.value()).and_then(|path| self.at(&path));
        script.map_or(Ok(()), |script| Err(script.script_fault()))
    }

    pub fn line(&self) -> Option<usize> {
        Outline::of(file::without_bom(&self.document.text))?.line(&self.path)
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.file(), self.line(), message)
    }

    fn script_fault(&self) -> Fault {
        // Those that upstream's presets use, and so the copies that people make of them.
        let advice = match self.value()[SCRIPT].as_str().unwrap_or_default().trim() {
            "process.platform === 'win32'" => "write `false` in its place",
            "process.platform !== 'win32'" => "write `true` in its place",
            source if source.ends_with("process.cwd()") => {
                "write the path itself, or remove the line to get the default"
            }
            _ => "write the value itself in its place",
        };
        self.fault(format!("this version cannot evaluate `!!js`; {advice}"))
    }

    fn child(&self, key: impl ToString) -> Self {
        let mut child = self.clone();
        child.path.push(key.to_string());
        child
    }
}

/// The value that these keys and list positions lead to.
pub fn lookup<'a>(value: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| step(value, key))
}

/// Takes the key at `path` out of its map.
pub fn remove(value: &mut Value, path: &[String]) -> Option<Value> {
    let (key, parents) = path.split_last()?;
    lookup_mut(value, parents)?.as_object_mut()?.shift_remove(key)
}

fn lookup_mut<'a>(value: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, key| match value {
        Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
        _ => value.get_mut(key),
    })
}

fn step<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    }
}

fn find_script(value: &Value) -> Option<Vec<String>> {
    let below = |key: &dyn ToString, value| {
        find_script(value).map(|path| [vec![key.to_string()], path].concat())
    };
    match value {
        Value::Object(map) if map.contains_key(SCRIPT) => Some(Vec::new()),
        Value::Object(map) => map.iter().find_map(|(key, value)| below(key, value)),
        Value::Array(items) => items.iter().enumerate().find_map(|(at, item)| below(&at, item)),
        _ => None,
    }
}

/// `value` in block style, ending in a newline, with each `!!js` as it was written.
pub fn render(value: &Value) -> String {
    let text =
        serde_yaml::to_string(&parse::to_yaml(value)).expect("every JSON value is also YAML");
    // The writer has no way to spell a `!!` tag, and escapes the second mark.
    text.replace("!%21js", SCRIPT)
}
