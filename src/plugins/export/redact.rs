//! Takes keys out of what is exported: those that dsh knows, and whatever looks like one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::kernel::Context;
use crate::log::Event;
use crate::seams::credentials::Credentials;
use crate::seams::launch::Environment;
use crate::seams::settings::Settings;
use crate::support::{child, file};

const MARK: &str = "[redacted]";
/// A shorter value, such as a local server's `none`, is an ordinary word too.
const SHORTEST: usize = 8;

/// Each has a group for what to keep before the secret. In a call's arguments, which are JSON
/// within JSON, a word may start after `\n` and a quote may be `\"`.
static SHAPES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r#"()-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[^"]*?-----END [A-Z ]*PRIVATE KEY-----|(?:[A-Za-z0-9+/=\s]|\\n)*)"#,
        r"(?x) ((?-u:\b)|\\[nt]) (?:
            (?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|gsk_|xai-|npm_|AIza)
                [A-Za-z0-9_-]{16,}
            | A[KS]IA[A-Z0-9]{16}
            | eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+ )",
        r#"(?i)(authorization\\?["']?: *\\?["']?(?:bearer|basic|token) +)[A-Za-z0-9._~+/=-]{8,}"#,
        r#"((?:_KEY|SECRET|TOKEN|PASSWORD)(?:=|: )\\?["']?)[A-Za-z0-9+/][A-Za-z0-9._~+/=@!-]{7,}"#,
        r#"(://[^\s/:@"\\]+:)[^\s/@"\\]+(?<after>@)"#,
    ]
    .map(|shape| Regex::new(shape).expect("the shapes are valid"))
});

pub struct Redactor {
    /// Longest first, since one may hold another.
    known: Vec<String>,
}

impl Redactor {
    /// Knows the stored keys, and the variables and settings that are named like one or as one.
    pub fn of(
        ctx: &Context,
        credentials: &dyn Credentials,
        env: &Environment,
        workspace: &Path,
    ) -> Self {
        let mut found = Vec::new();
        for section in ctx.get::<dyn Settings>().map(|it| it.sections()).unwrap_or_default() {
            strings_in("", &section.value, &mut |name, text| {
                found.push((name.to_owned(), text.to_owned()));
            });
        }
        let named: Vec<_> = found.extract_if(.., |(name, _)| name.ends_with("Env")).collect();
        // The session's workspace need not be this folder. A line that does not parse gave no key.
        let dotenv = file::read_plain(&workspace.join(".env")).ok().flatten().unwrap_or_default();
        let project: HashMap<_, _> =
            dotenvy::from_read_iter(file::without_bom(&dotenv).as_bytes()).flatten().collect();
        let variables = env.process.iter().chain(&env.files).chain(&project);
        let is_named = |name: &str| named.iter().any(|(_, variable)| variable.trim() == name);
        let variables = variables.filter(|(name, _)| is_secret(name) || is_named(name));
        let settings = found.iter().filter(|(name, _)| is_secret(name) && !name.ends_with("Field"));
        let stored = credentials.saved();
        let values = (variables.map(|(_, value)| value.as_str()))
            .chain(settings.map(|(_, value)| value.trim_start_matches("Bearer ")))
            .chain(stored.iter().map(|secret| secret.expose()));
        Self::new(values)
    }

    fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let secrets = secrets.into_iter().map(str::trim).filter(|it| it.len() >= SHORTEST);
        let spellings = |secret: &str| {
            let quoted = Value::from(secret).to_string();
            [secret.to_owned(), quoted[1..quoted.len() - 1].to_owned()]
        };
        let mut known: Vec<_> = secrets.flat_map(spellings).collect();
        known.dedup();
        known.sort_by_key(|secret| Reverse(secret.len()));
        Self { known }
    }

    pub fn text(&self, text: &str) -> String {
        let text = self.known.iter().fold(text.to_owned(), |text, it| text.replace(it, MARK));
        let replacement = format!("${{1}}{MARK}${{after}}");
        SHAPES.iter().fold(text, |text, shape| shape.replace_all(&text, &replacement).into_owned())
    }

    /// The event's line. One with nothing to take out is as it was logged.
    pub fn event(&self, event: &Event) -> serde_json::Result<String> {
        let line = serde_json::to_string(event)?;
        let mut value: Value = serde_json::from_str(&line)?;
        // A streamed key is in pieces, of which none looks like one.
        let mut pieces = String::new();
        strings_in("", &value["data"]["stream"], &mut |name, piece| {
            if matches!(name, "texts" | "args" | "text" | "arguments") {
                pieces += piece;
            }
        });
        let is_streamed = self.text(&pieces) != pieces;
        if is_streamed {
            value["data"]["stream"] = Value::Array(Vec::new());
        }
        Ok(if self.value(&mut value["data"]) || is_streamed { value.to_string() } else { line })
    }

    /// Says whether anything changed.
    fn value(&self, value: &mut Value) -> bool {
        let each = |changed, inner| self.value(inner) || changed;
        match value {
            Value::String(text) => std::mem::replace(text, self.text(text)) != *text,
            Value::Array(items) => items.iter_mut().fold(false, each),
            Value::Object(fields) => fields.values_mut().fold(false, each),
            _ => false,
        }
    }
}

fn is_secret(name: &str) -> bool {
    child::looks_secret(name) || name.to_ascii_uppercase().contains("AUTHORIZATION")
}

/// Visits each string with the name of the nearest field that holds it.
fn strings_in(name: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::String(text) => visit(name, text),
        Value::Array(items) => {
            for item in items {
                strings_in(name, item, visit);
            }
        }
        Value::Object(fields) => {
            for (name, it) in fields {
                strings_in(name, it, visit);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_go_and_the_text_around_them_stays() {
        let redactor = Redactor::new(["short", " pa\"ss word\n"]);
        let filler = "a1".repeat(10);
        let block = |edge: &str| format!("-----{edge} RSA PRIVATE KEY-----");
        for (text, clean) in [
            (r#"pa"ss word, "pa\"ss word""#.to_owned(), r#"[redacted], "[redacted]""#),
            (format!("密钥sk-{filler}。"), "密钥[redacted]。"),
            (format!(r#""a\nghp_{filler}""#), r#""a\n[redacted]""#),
            (format!("Authorization: Bearer {filler}'"), "Authorization: Bearer [redacted]'"),
            (format!(r#"DB_PASSWORD=\"{filler}\""#), r#"DB_PASSWORD=\"[redacted]\""#),
            ("db://me:pw@host/x".to_owned(), "db://me:[redacted]@host/x"),
            (format!("{}\n2: {filler}\n{}.", block("BEGIN"), block("END")), "[redacted]."),
            (format!("{}\n{filler}…", block("BEGIN")), "[redacted]…"),
        ] {
            assert_eq!(redactor.text(&text), clean);
        }
        let plain = "a short task-with-a-very-long-name; API_KEY=$API_KEY_2; http://a:80/b@c";
        assert_eq!(redactor.text(plain), plain);
    }
}
