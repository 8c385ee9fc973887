//! The file of keys. No message quotes from it, since any word there may be a secret.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context as _, ensure};
use serde_json::{Value, json};

use crate::seams::credentials::Secret;
use crate::support::file::{self, Fault};
use crate::support::secrets::NamedSecret;
use crate::support::yaml::{self, Node};

const A_MAP: &str = "expected a map, with lines such as `DEEPSEEK_API_KEY: your-key`";

#[derive(Default)]
pub struct StoredKeys {
    /// By the name of the variable that each stands for.
    pub named: HashMap<String, Secret>,
    /// By the id of upstream's record.
    pub signed_in: HashMap<String, Secret>,
    /// The payloads of OAuth sign-ins, by the same ids.
    pub grants: HashMap<String, Value>,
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
                "records" => keys.read_records(&node)?,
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

    fn read_records(&mut self, records: &Node) -> Result<(), Fault> {
        for (id, record) in records.entries("`records` must be a map")? {
            match (record.value()["kind"].as_str(), record.get("key")) {
                (Some("api-key"), Some(key)) => {
                    self.signed_in.insert(id.to_owned(), secret(&key)?);
                }
                (Some("api-key"), None) => {}
                (Some("grant"), _) => {
                    self.grants.insert(id.to_owned(), record.value()["payload"].clone());
                }
                _ => return Err(record.fault("a record needs `kind: api-key` or `kind: grant`")),
            }
        }
        Ok(())
    }

    /// The secrets in the grants, with names such as `CHATGPT_ACCESS_TOKEN`.
    pub fn tokens(&self) -> Vec<NamedSecret> {
        let mut tokens = Vec::new();
        for (id, payload) in &self.grants {
            let provider = id.rsplit('/').next().unwrap_or(id).replace('-', "_");
            for kind in ["access", "refresh"] {
                let name = format!("{provider}_{kind}_token").to_uppercase();
                let token = payload[kind].as_str().filter(|token| !token.is_empty());
                tokens.extend(token.map(|token| NamedSecret::new(&name, token)));
            }
        }
        tokens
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
    let value = secret.expose().into();
    rewrite(path, &|top| {
        let top = if is_flat(top) { top.clone() } else { versioned(top)? };
        top.edited(&place_of_key(&top, name), Some(&value)).map(Some)
    })
    .map(drop)
}

/// Blocks.
pub fn store_grant(path: &Path, id: &str, payload: Value) -> anyhow::Result<()> {
    let record = json!({"kind": "grant", "payload": payload});
    rewrite(path, &|top| versioned(top)?.edited(&place_of_record(id), Some(&record)).map(Some))
        .map(drop)
}

/// Says whether it was there. Blocks.
pub fn remove_key(path: &Path, name: &str) -> anyhow::Result<bool> {
    rewrite(path, &|top| {
        let place = place_of_key(top, name);
        top.at(&place).map(|_| top.edited(&place, None)).transpose()
    })
}

/// Says whether it was there. Blocks.
pub fn remove_signed_in(path: &Path, id: &str) -> anyhow::Result<bool> {
    rewrite(path, &|top| {
        let place = place_of_record(id);
        let key = top.at(&place).and_then(|record| record.get("key"));
        key.map(|_| top.edited(&place, None)).transpose()
    })
}

fn place_of_key(top: &Node, name: &str) -> Vec<String> {
    if is_flat(top) { vec![name.to_owned()] } else { vec!["refs".to_owned(), name.to_owned()] }
}

fn place_of_record(id: &str) -> [String; 2] {
    ["records".to_owned(), id.to_owned()]
}

/// The file in the form that can hold records. A flat one moves under `refs`, with its comments
/// unless it is written in a way that cannot be indented.
fn versioned(top: &Node) -> Result<Node, Fault> {
    if !is_flat(top) {
        return top.edited(&["version".to_owned()], Some(&1.into()));
    }
    let wanted = json!({"version": 1, "refs": top.value()});
    let mut text = "version: 1\nrefs:\n".to_owned();
    for line in file::without_bom(top.text()).lines().filter(|line| line.trim_end() != "---") {
        text += &format!("  {line}\n");
    }
    match Node::parse(top.file(), text) {
        Ok(indented) if *indented.value() == wanted => Ok(indented),
        _ => Node::parse(top.file(), yaml::render(&wanted)),
    }
}

type Change<'a> = &'a dyn Fn(&Node) -> Result<Option<Node>, Fault>;

/// Replaces the file with what `change` makes of it, if it makes anything, and says whether it did.
fn rewrite(path: &Path, change: Change<'_>) -> anyhow::Result<bool> {
    let cannot_write = || format!("cannot write {}", path.display());
    let _lock = file::lock(path.parent().unwrap_or(path)).with_context(cannot_write)?;
    let top = Node::read_or_empty(path)?;
    if !is_flat(&top) {
        StoredKeys::parse(&top)?;
    }
    let Some(changed) = change(&top)? else { return Ok(false) };
    StoredKeys::parse(&changed)?;
    file::replace(path, changed.text()).with_context(cannot_write)?;
    Ok(true)
}
