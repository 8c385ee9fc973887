//! Rules as the user writes them.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::foreign::ForeignTerms;
use super::pattern::Pattern;
use super::prefix::Prefix;
use crate::seams::sandbox::SandboxMode;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Lists {
    pub allow: Vec<Checked>,
    pub ask: Vec<Checked>,
    pub deny: Vec<Checked>,
}

/// A misspelt key would make a rule cover more than was meant, so it is an error.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a rule such as {command: git push} or {path: .env}")]
pub struct Rule {
    /// A tool's name, or a pattern of names.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub tool: Option<Pattern>,
    /// The words that a command starts with.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub command: Option<Prefix>,
    /// No more words may follow those of `command`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// A file or folder, or a pattern of them.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub path: Option<Pattern>,
    /// The widest mode that an allowed call gets without a question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxMode>,
    #[serde(skip)]
    pub foreign: Option<Arc<ForeignTerms>>,
}

fn given<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    value: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

/// A rule that names something.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Rule")]
pub struct Checked(pub Rule);

impl TryFrom<Rule> for Checked {
    type Error = &'static str;

    fn try_from(rule: Rule) -> Result<Self, Self::Error> {
        match (&rule.tool, &rule.command, &rule.path) {
            (None, None, None) => Err("a rule must name a `tool`, a `command` or a `path`"),
            (_, Some(_), Some(_)) => Err("a rule names a `command` or a `path`; make two of it"),
            _ => Ok(Self(rule)),
        }
    }
}

impl Rule {
    pub fn is_for(&self, tool: &str) -> bool {
        // What may not be read may not be looked at either.
        let also = if tool == "read_image" { "read" } else { tool };
        let names_it = |pattern: &Pattern| pattern.matches_name(tool) || pattern.matches_name(also);
        let is_left_out = self.foreign.as_ref().is_some_and(|terms| terms.leaves_out_tool(tool));
        self.tool.as_ref().is_none_or(names_it) && !is_left_out
    }

    /// How it is named in a message.
    pub fn quoted(&self) -> String {
        match self.foreign.as_deref() {
            None => format!("`{self}`"),
            Some(ForeignTerms { label, justification: None, .. }) => label.clone(),
            Some(ForeignTerms { label, justification: Some(why), .. }) => {
                format!("{label} ({why})")
            }
        }
    }

    /// It names a tool and nothing more.
    pub fn is_blanket(&self) -> bool {
        self.command.is_none() && self.path.is_none()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = Vec::new();
        if let Some(tool) = &self.tool {
            words.push(tool.written.clone());
        }
        if let Some(command) = &self.command {
            let more = if self.exact { "" } else { " ..." };
            words.push(format!("{command}{more}"));
        }
        if let Some(path) = &self.path {
            words.push(path.written.clone());
        }
        f.write_str(&words.join(" "))
    }
}
