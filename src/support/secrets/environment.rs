//! Which variables go to a program that has not been trusted with secrets.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::is_common;
use super::shapes::{self, Passwords};
use super::{NamedSecret, PLAIN_STAND_IN};

/// Tells a worker which variables were held back, with commas between.
pub const WITHHELD_VARIABLE: &str = "DSH_WITHHELD";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EnvironmentRules {
    /// Secret variables that commands get all the same, masked in results: [NPM_TOKEN, AWS_*]
    pub pass: Vec<String>,
    /// More variables that commands do not get.
    pub withhold: Vec<String>,
    /// Variables to set, by name.
    pub set: BTreeMap<String, String>,
}

impl EnvironmentRules {
    /// This process's variables, as a program under these rules gets them.
    pub fn apply(&self) -> BTreeMap<OsString, OsString> {
        let mut variables = BTreeMap::new();
        let mut withheld = Vec::new();
        for (name, value) in env::vars_os() {
            let label = name.to_string_lossy().into_owned();
            if label.starts_with("DSH_") {
                continue;
            }
            match self.judge(&label, &value.to_string_lossy()) {
                Fate::Passed => drop(variables.insert(name, value)),
                Fate::Withheld => withheld.push(label),
                Fate::Blanked(rest) => {
                    variables.insert(name, rest.into());
                    withheld.push(label);
                }
            }
        }
        withheld.retain(|name| !self.set.contains_key(name));
        withheld.sort_unstable();
        if !withheld.is_empty() {
            variables.insert(WITHHELD_VARIABLE.into(), withheld.join(",").into());
        }
        variables.extend(self.set.iter().map(|(name, value)| (name.into(), value.into())));
        variables
    }

    pub(super) fn judge(&self, name: &str, value: &str) -> Fate {
        let fits = |listed: &String| match listed.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == listed,
        };
        let is_in = |list: &[String]| list.iter().any(fits);
        if is_in(&self.pass) {
            return Fate::Passed;
        }
        if is_in(&self.withhold) {
            return Fate::Withheld;
        }
        let secrets = NamedSecret::all_in(name, value);
        // Without its proxy a command has no network at all.
        if secrets.is_empty() || name.to_ascii_lowercase().ends_with("_proxy") {
            return Fate::Passed;
        }
        let is_local = value.contains("@localhost") || value.contains("@127.0.0.1");
        if is_local && secrets.iter().all(|secret| is_common(&secret.value)) {
            return Fate::Passed;
        }
        without_passwords(name, value).map_or(Fate::Withheld, Fate::Blanked)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Passed,
    Withheld,
    /// It goes without its passwords. With no address at all, a package manager would quietly turn
    /// to the public registry.
    Blanked(String),
}

/// `None` unless the passwords of URLs are the value's only secrets.
fn without_passwords(name: &str, value: &str) -> Option<String> {
    let mut rest = value.to_owned();
    for span in shapes::find(value.as_bytes(), Passwords::All).into_iter().rev() {
        if value[span.range.end..].starts_with('@') {
            rest.replace_range(span.range, PLAIN_STAND_IN);
        }
    }
    (rest != value && NamedSecret::all_in(name, &rest).is_empty()).then_some(rest)
}
