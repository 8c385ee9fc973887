//! Which rows and settings keep the user safe, and what a project may narrow without being trusted.

use serde_json::Value;

use crate::support::spelling::{closest, folded};
use crate::support::yaml::Node;

/// The rows that decide what may run, and with which rights.
const ROWS: &str = "approval approval-rules bash-sandbox broken-guards fs-sandbox hooks permission \
    sandbox sandbox-egress sandbox-escalation sandbox-inspection sandbox-policy secrets subprocess \
    user-approval world";
/// Keys that can only have been meant for one of those, wherever they are written.
const KEYS: &str = "allowedDomains defaultPreset deny hidden network protected";
/// Other programs' names for those, and words too common to guess at a slip in.
const EXACT_KEYS: [&str; 4] = ["approvalPolicy", "reads", "sandboxMode", "withhold"];
/// A plugin with one of these in its text can refuse a call or a step.
const GUARD_SIGNS: [&str; 5] =
    [".guard(", "tools/guard", "tools/pre-execute", "agent/step-guard", "approval/request"];

/// Whether the name is a row or a key for safety, or a slip of the keys away from one.
pub fn is_about_safety(name: &str) -> bool {
    let names = || ROWS.split(' ').chain(KEYS.split(' '));
    names().chain(EXACT_KEYS).any(|known| folded(known) == folded(name))
        || closest(name, names()).is_some()
}

/// The same for any key of a section, at any depth. Whatever is set to `read-only` is one too.
pub fn holds_safety_key(section: &Value) -> bool {
    if section == "read-only" {
        return true;
    }
    let mut fields = section.as_object().into_iter().flatten();
    fields.any(|(key, inner)| is_about_safety(key) || holds_safety_key(inner))
}

pub fn is_guard_plugin(text: &str) -> bool {
    GUARD_SIGNS.iter().any(|sign| text.contains(sign))
}

/// For a patch or settings that do not parse.
pub fn mentions_safety(text: &str) -> bool {
    let is_listed = |word: &str| ROWS.split(' ').chain(KEYS.split(' ')).any(|it| it == word);
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').any(is_listed)
}

/// The entries of a patch that bear on safety, or that start a program outside the sandbox.
pub fn changes_in(patch: &Value) -> Vec<&Value> {
    const ALSO: [&str; 8] = [
        "changes",
        "hooks-claude-code",
        "hooks-codex",
        "host",
        "loader",
        "mcp",
        "mcp-client",
        "settings",
    ];

    let mut found = Vec::new();
    for entry in patch.as_array().into_iter().flatten() {
        let names = ["id", "name"].into_iter().filter_map(|key| entry[key].as_str());
        let mut names = names.map(super::upstream::short_name);
        let bears = |name: &str| {
            ROWS.split(' ').chain(ALSO).any(|row| row == name) || name.starts_with("permission-")
        };
        if names.any(bears) || entry.get("isolate").is_some() {
            found.push(entry);
        } else {
            found.extend(changes_in(&entry["insert"]));
            found.extend(changes_in(&entry["config"]));
        }
    }
    found
}

/// Adds a section's lists of what is denied or closed to those in a row's config. Other lists
/// replace one another, but a project's limits must not lift the user's.
pub fn add_limits(row: &str, config: &mut Value, section: &Node) {
    let lists: &[&str] = match row {
        "approval-rules" => &["ask", "deny"],
        "sandbox" => &["hidden", "protected"],
        _ => return,
    };
    for key in lists {
        let Some(more) = section.value().get(key).filter(|more| !more.is_null()) else { continue };
        match (&mut config[key], more) {
            (Value::Array(own), Value::Array(more)) => {
                let missing: Vec<_> = more.iter().filter(|it| !own.contains(it)).cloned().collect();
                own.extend(missing);
            }
            (own @ Value::Null, more) => *own = more.clone(),
            _ => {}
        }
    }
}

/// Takes from a section those of its modes that only take rights away.
pub fn narrow_modes(row: &str, config: &mut Value, section: &Node) {
    let section = section.value();
    let values: &[(&str, &str)] = match row {
        "approval" => &[("policy", "never")],
        "sandbox" => &[("reads", "workspace")],
        "sandbox-policy" => &[("mode", "read-only"), ("network", "ask"), ("network", "off")],
        "permission" => &[("defaultPreset", "read-only")],
        _ => return,
    };
    for (key, value) in values {
        if section[key] == *value && config[key] != "off" {
            config[key] = Value::from(*value);
        }
    }
}
