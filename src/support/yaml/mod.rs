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

use self::outline::YamlOutline;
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
        self.scripts().first().map_or(Ok(()), |script| Err(script.script_fault()))
    }

    pub fn is_script(&self) -> bool {
        self.value().get(SCRIPT).is_some()
    }

    /// This node with what `evaluate` makes of each `!!js` in it. `None` takes its key away.
    pub fn with_scripts_replaced(
        &self,
        evaluate: impl Fn(&str, &Self) -> Result<Option<Value>, Fault>,
    ) -> Result<Self, Fault> {
        let scripts = self.scripts();
        if scripts.is_empty() {
            return Ok(self.clone());
        }
        let mut top = self.document.value.clone();
        for script in scripts {
            let value = evaluate(script.value()[SCRIPT].as_str().unwrap_or_default(), &script)?;
            if (value.is_some() || remove(&mut top, &script.path).is_none())
                && let Some(place) = lookup_mut(&mut top, &script.path)
            {
                *place = value.unwrap_or_default();
            }
        }
        let (file, text) = (self.file().to_owned(), self.text().to_owned());
        Ok(Self { document: Arc::new(Document { file, text, value: top }), ..self.clone() })
    }

    pub fn line(&self) -> Option<usize> {
        YamlOutline::of(file::without_bom(&self.document.text))?.line(&self.path)
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        let hidden = self.value().as_str().and_then(parse::blame_no_break);
        Fault::new(self.file(), self.line(), hidden.map_or_else(|| message.into(), str::to_owned))
    }

    fn scripts(&self) -> Vec<Self> {
        find_scripts(self.value()).iter().filter_map(|path| self.at(path)).collect()
    }

    fn script_fault(&self) -> Fault {
        self.fault("`!!js` is not evaluated here; write the value itself in its place")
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

fn find_scripts(value: &Value) -> Vec<Vec<String>> {
    let below = |key: &dyn ToString, value| {
        let mut paths = find_scripts(value);
        for path in &mut paths {
            path.insert(0, key.to_string());
        }
        paths
    };
    match value {
        Value::Object(map) if map.contains_key(SCRIPT) => vec![Vec::new()],
        Value::Object(map) => map.iter().flat_map(|(key, value)| below(key, value)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, it)| below(&at, it)).collect()
        }
        _ => Vec::new(),
    }
}

/// `value` in block style, ending in a newline, with each `!!js` as it was written.
pub fn render(value: &Value) -> String {
    let text =
        serde_yaml::to_string(&parse::to_yaml(value)).expect("every JSON value is also YAML");
    // The writer has no way to spell a `!!` tag, and escapes the second mark.
    text.replace("!%21js", SCRIPT)
}
