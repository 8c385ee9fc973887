//! The file of keys. No message quotes from it, since any word there may be a secret.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context as _, ensure};

use crate::seams::credentials::Secret;
use crate::support::file::{self, Fault};
use crate::support::yaml::Node;

const A_MAP: &str = "expected a map, with lines such as `DEEPSEEK_API_KEY: your-key`";

#[derive(Default)]
pub struct StoredKeys {
    /// By the name of the variable that each stands for.
    pub named: HashMap<String, Secret>,
    /// By the id of upstream's record.
    pub signed_in: HashMap<String, Secret>,
}

impl StoredKeys {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let Some(top) = Node::read(path)? else { return Ok(Self::default()) };
        if path.metadata().is_ok_and(|it| it.permissions().mode() & 0o077 != 0) {
            let fix = format!("others have access to it; run `chmod 600 {}`", path.display());
            return Err(Fault::new(path, None, fix));
        }
        Self::parse(&top)
    }

    fn parse(top: &Node) -> Result<Self, Fault> {
        if is_flat(top) {
            return Ok(Self { named: named(top)?, ..Self::default() });
        }
        let mut keys = Self::default();
        for (key, node) in top.entries(A_MAP)? {
            match key {
                "version" if node.value() == 1 || node.value() == "1" => {}
                "version" => return Err(node.fault("unknown version; only `version: 1` is read")),
                "refs" => keys.named = named(&node)?,
                "records" => keys.signed_in = signed_in(&node)?,
                _ => {
                    return Err(node.fault(
                        "only `version`, `refs` and `records` belong at the top; \
                         indent a key under `refs`",
                    ));
                }
            }
        }
        Ok(keys)
    }
}

/// The earlier form, which has nothing but `NAME: secret` lines.
fn is_flat(top: &Node) -> bool {
    !top.value().is_null()
        && ["version", "refs", "records"].iter().all(|key| top.get(key).is_none())
}

fn named(map: &Node) -> Result<HashMap<String, Secret>, Fault> {
    let entry = |(name, node): (&str, Node)| {
        if !is_variable(name) {
            return Err(node.fault("a key is named like a variable, with letters, digits and `_`"));
        }
        Ok((name.to_owned(), secret(&node)?))
    };
    map.entries(A_MAP)?.into_iter().map(entry).collect()
}

fn signed_in(records: &Node) -> Result<HashMap<String, Secret>, Fault> {
    let mut keys = HashMap::new();
    for (id, record) in records.entries("`records` must be a map")? {
        match (record.value()["kind"].as_str(), record.get("key")) {
            (Some("api-key"), Some(key)) => drop(keys.insert(id.to_owned(), secret(&key)?)),
            (Some("api-key" | "grant"), _) => {}
            _ => return Err(record.fault("a record needs `kind: api-key` or `kind: grant`")),
        }
    }
    Ok(keys)
}

fn secret(node: &Node) -> Result<Secret, Fault> {
    let text: Option<String> = node.to("a key must be text; put it in quotes")?;
    let secret = text.as_deref().map(Secret::new).filter(|secret| !secret.expose().is_empty());
    secret.ok_or_else(|| node.fault("this key is empty; fill it in or remove the line"))
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Saves one key, in whichever form the file has. Blocks.
pub fn store(path: &Path, name: &str, secret: &Secret) -> anyhow::Result<()> {
    ensure!(is_variable(name), "a key is named like a variable, with letters, digits and `_`");
    ensure!(!secret.expose().is_empty(), "the key is empty");
    let cannot_write = || format!("cannot write {}", path.display());
    let _lock = file::lock(path.parent().unwrap_or(path)).with_context(cannot_write)?;
    let top = Node::read_or_empty(path)?;
    let value = secret.expose().into();
    let top = if is_flat(&top) {
        top.edited(&[name.to_owned()], Some(&value))?
    } else {
        StoredKeys::parse(&top)?;
        let top = top.edited(&["version".to_owned()], Some(&1.into()))?;
        top.edited(&["refs".to_owned(), name.to_owned()], Some(&value))?
    };
    StoredKeys::parse(&top)?;
    file::replace(path, top.text()).with_context(cannot_write)
}
