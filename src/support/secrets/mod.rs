//! Recognises secrets, and puts marks such as `[secret:API_KEY]` in their place.

mod environment;
mod names;
mod redactor;
mod settings_text;
mod shapes;
mod stream;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::environment::{EnvironmentRules, WITHHELD_VARIABLE};
pub use self::names::is_secret_name;
pub use self::redactor::{Redactor, StrayMark, first_mark};
pub use self::settings_text::{hidden_lines, masked_copy, secrets_in, secrets_in_shown_env};
pub use self::stream::MaskedStream;

/// These hold what was downloaded or built, and are not searched for a project's secrets.
pub const FOLDERS_OF_OTHERS: [&str; 7] =
    ["node_modules", "target", "__pycache__", "site-packages", ".venv", "venv", ".cache"];
const MARK_START: &str = "[secret:";
/// Stands for a secret where a mark's brackets would break the syntax, as in a URL.
const PLAIN_STAND_IN: &str = "withheld";

/// A secret, and the name that it goes by. It has no `Debug`, so that it cannot leak by accident.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedSecret {
    pub name: String,
    pub value: String,
}

impl NamedSecret {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.trim().to_owned() }
    }

    /// The secrets in one variable or setting, judged by its name and by its value.
    pub fn all_in(name: &str, value: &str) -> Vec<Self> {
        let value = value.trim();
        let value = value.strip_prefix("Bearer ").unwrap_or(value);
        if names::holds_secret(name, value) {
            // Output is read by the line, so each line of a long key must be known by itself.
            let lines = value.lines().filter(|line| !line.starts_with("-----"));
            return lines.map(|line| Self::new(name, line)).collect();
        }
        let found = settings_text::spans_in(value).into_iter();
        found.map(|span| Self::new(name, &value[span.range])).collect()
    }
}

/// Where a secret lies in a text.
struct Span {
    name: String,
    range: Range<usize>,
}

/// Whether a file of this name holds a project's variables. An example of one holds no secret.
pub fn is_env_file(name: &str) -> bool {
    const EXAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];

    let is_named = name.starts_with(".env") || name.ends_with(".env") || name == ".dev.vars";
    (is_named || name == ".npmrc") && !name.split(['.', '-', '_']).any(|it| EXAMPLES.contains(&it))
}

/// Whether a file of this name is likely to hold a private key.
pub fn is_key_file(name: &str) -> bool {
    let is_for_ssh = ["id_rsa", "id_ecdsa", "id_ed25519"].contains(&name);
    is_for_ssh || [".pem", ".key", ".p8"].iter().any(|ending| name.ends_with(ending))
}

/// What a mark may say of a name. A key can stand where a name does, as in `KEY:secret`.
fn label(name: &str) -> &str {
    let is_a_key = !shapes::find(name.as_bytes(), shapes::Passwords::default()).is_empty();
    if is_a_key { "SECRET" } else { name }
}

fn mark(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{MARK_START}{:.64}]", name.trim_matches('_'))
}

/// Visits each string with the name of the nearest field that holds it.
pub fn each_string(name: &str, value: &mut Value, visit: &mut dyn FnMut(&str, &mut String)) {
    match value {
        Value::String(text) => visit(name, text),
        Value::Array(items) => {
            for item in items {
                each_string(name, item, visit);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                each_string(name, field, visit);
            }
        }
        _ => {}
    }
}
