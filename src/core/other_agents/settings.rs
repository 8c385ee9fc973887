//! One program's settings files, in JSON or TOML, from the weakest to the strongest.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::support::file::{Fault, line_at, parse_json, read_plain, without_bom};

/// Whose file it is. Where two files disagree, the later scope wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The machine's defaults.
    System,
    User,
    /// It may have come with a clone.
    Project,
    /// An administrator's, which the user cannot overrule.
    Managed,
}

/// Where a file would be. It need not exist.
#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    pub scope: Scope,
    /// For a project's file, the folder that it is for: the workspace or one above it. For any
    /// other, the folder that it lies in.
    pub folder: PathBuf,
}

impl Location {
    pub(super) fn new(folder: &Path, name: impl AsRef<Path>, scope: Scope) -> Self {
        Self { path: folder.join(name), scope, folder: folder.to_owned() }
    }

    /// `None` if there is no such file.
    pub fn read(&self) -> Result<Option<SettingsFile>, Fault> {
        read_plain(&self.path)?.map(|text| self.parse(&text)).transpose()
    }

    pub fn parse(&self, text: &str) -> Result<SettingsFile, Fault> {
        let is_toml = self.path.extension().is_some_and(|it| it == "toml");
        let fields: Map<String, Value> =
            if is_toml { parse_toml(&self.path, text)? } else { parse_json(&self.path, text)? };
        Ok(SettingsFile { location: self.clone(), value: fields.into() })
    }
}

fn parse_toml(path: &Path, text: &str) -> Result<Map<String, Value>, Fault> {
    let text = without_bom(text);
    toml::from_str(text).map_err(|error| {
        let line = error.span().map(|span| line_at(text.as_bytes(), span.start));
        Fault::new(path, line, format!("this is not TOML: {}", error.message()))
    })
}

#[derive(Clone)]
pub struct SettingsFile {
    pub location: Location,
    /// It is always an object.
    pub value: Value,
}

#[derive(Clone, Default)]
pub struct Settings {
    /// Those that exist and parse, with the strongest last.
    pub files: Vec<SettingsFile>,
    /// What is wrong with the others.
    pub faults: Vec<Fault>,
}

impl Settings {
    pub fn read(locations: impl IntoIterator<Item = Location>) -> Self {
        let mut settings = Self::default();
        for location in locations {
            match location.read() {
                Ok(file) => settings.files.extend(file),
                Err(fault) => settings.faults.push(fault),
            }
        }
        settings
    }

    pub fn only(&self, keeps: fn(Scope) -> bool) -> Self {
        let files = self.files.iter().filter(|file| keeps(file.location.scope));
        Self { files: files.cloned().collect(), faults: Vec::new() }
    }

    /// The files that no clone can have brought.
    pub fn without_project(&self) -> Self {
        self.only(|scope| scope != Scope::Project)
    }

    /// Each file that has a value at this JSON pointer, with the strongest last.
    pub fn all<'a>(&'a self, pointer: &str) -> Vec<(&'a SettingsFile, &'a Value)> {
        self.files.iter().filter_map(|file| Some((file, file.value.pointer(pointer)?))).collect()
    }

    /// The value that counts.
    pub fn strongest(&self, pointer: &str) -> Option<&Value> {
        self.files.iter().rev().find_map(|file| file.value.pointer(pointer))
    }

    /// The items of every file's list at this pointer. `None` if no file has such a list.
    pub fn merged_list(&self, pointer: &str) -> Option<Vec<Value>> {
        let lists = self.all(pointer).into_iter().filter_map(|(_, value)| value.as_array());
        lists.cloned().reduce(|all, list| [all, list].concat())
    }
}
