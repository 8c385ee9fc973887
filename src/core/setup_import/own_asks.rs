//! The user's own `ask` rules. Here a narrower `allow` is an exception to one, as it never was in the
//! other program, so an import must not add such an `allow`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::found::{Destination, RULES_ROW, fields};
use crate::seams::settings::Settings;
use crate::support::path::expand;

/// The tools that a rule with a `command` and no `tool` is about.
const SHELL_TOOLS: &str = "{bash,pwsh,terminal_open,terminal_send}";

pub struct OwnAsks(Vec<Ask>);

struct Ask {
    /// `None` if it holds everywhere.
    workspace: Option<PathBuf>,
    rule: Value,
}

impl OwnAsks {
    pub fn read(settings: &dyn Settings) -> Self {
        let section = settings.sections().into_iter().find(|it| it.id == RULES_ROW);
        let in_use = section.map(|it| it.value).unwrap_or_default();
        // This project's list may have taken the place of the user's, which still holds elsewhere.
        let own = settings.own(&[RULES_ROW.to_owned(), "ask".to_owned()]);
        let mut lists = vec![(None, &own), (None, &in_use["ask"])];
        for (folder, rules) in fields(&in_use["workspaces"]) {
            lists.push((Some(expand(Path::new(folder.trim()))), &rules["ask"]));
        }
        let mut asks = Vec::new();
        for (workspace, list) in lists {
            for rule in list.as_array().into_iter().flatten() {
                asks.push(Ask { workspace: workspace.clone(), rule: rule.clone() });
            }
        }
        Self(asks)
    }

    /// What an `ask` names, if this `allow` could be an exception to it. In doubt, it could.
    pub fn lifted_by(&self, allow: &Destination) -> Option<String> {
        let shares_a_folder = |ask: &&Ask| match (&ask.workspace, &allow.project) {
            (Some(asked), Some(allowed)) => {
                asked.starts_with(allowed) || allowed.starts_with(asked)
            }
            _ => true,
        };
        let mut asks = self.0.iter().filter(shares_a_folder);
        let ask = asks.find(|ask| may_lift(&allow.value, &ask.rule))?;
        let named = ["tool", "command", "path"].iter().filter_map(|key| ask.rule[key].as_str());
        Some(Vec::from_iter(named).join(" "))
    }
}

fn may_lift(allow: &Value, ask: &Value) -> bool {
    if let Some(asked) = ask["tool"].as_str()
        && !share_a_tool(asked.trim(), allow["tool"].as_str().unwrap_or(SHELL_TOOLS))
    {
        return false;
    }
    if let Some(asked) = ask["command"].as_str() {
        return allow["command"].as_str().is_some_and(|allowed| is_within(allowed, asked));
    }
    if ask["path"].is_string() {
        // Only a rule for one file is an exception to a rule for a path. Links can lead anywhere.
        let is_one_file = |path: &str| !path.trim_end_matches("/**").contains('*');
        return allow["path"].as_str().is_some_and(is_one_file);
    }
    true
}

/// `allowed` is a name, a name with a `*`, or several names in braces.
fn share_a_tool(asked: &str, allowed: &str) -> bool {
    let matches = |pattern: &str, name: &str| {
        globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name))
    };
    let mut names = allowed.trim_matches(['{', '}']).split(',');
    names.any(|name| {
        // What may not be read may not be looked at either.
        let is_image = name == "read_image" && matches(asked, "read");
        let may_overlap = name.contains('*') && asked.contains(['*', '{', '?', '[']);
        matches(asked, name) || matches(name, asked) || is_image || may_overlap
    })
}

/// An `ask` is read widely: its program may be in any folder, and its options have many spellings.
fn is_within(allowed: &str, asked: &str) -> bool {
    let words = |command: &str| -> Vec<String> {
        let unquoted = command.replace(['"', '\'', '\\'], "").to_lowercase();
        let last_part = |word: &str| word.rsplit('/').next().unwrap_or(word).to_owned();
        unquoted.split_whitespace().map(last_part).collect()
    };
    let has_option = allowed.contains('-');
    let allowed = words(allowed);
    let asked = words(asked);
    let is_there = |word: &String| allowed.contains(word) || (word.starts_with('-') && has_option);
    allowed.first() == asked.first() && asked.iter().all(is_there)
}
