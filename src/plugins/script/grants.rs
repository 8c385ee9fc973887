//! What the user has granted to each plugin, and `/grant`, which asks them.
//!
//! Grants are in a file of their own. No row can give one, since a plugin may bring its own patch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};

use super::permits;
use crate::kernel::Context;
use crate::seams::commands::{Choice, Commands, Handler, Invocation, PluginCommand};
use crate::seams::scripts::{Permissions, Script};
use crate::support::file::{self, Fault, without_bom};
use crate::support::path::real;
use crate::support::task;

const FILE: &str = "plugin-grants.json";

pub struct Grants {
    ctx: Context,
    home: PathBuf,
    waiting: Mutex<Vec<GrantRequest>>,
}

/// A row that failed for want of a grant, or was refused something that it went to use.
#[derive(Clone)]
pub struct GrantRequest {
    pub row: Context,
    pub script: Script,
    pub wanted: Permissions,
    /// The plugin declares nothing, so `wanted` is added to what it has.
    pub is_first_use: bool,
}

impl GrantRequest {
    fn still_waits(&self) -> bool {
        self.is_first_use || self.row.failure().is_some()
    }
}

impl Grants {
    pub fn new(ctx: &Context, home: &Path) -> Self {
        Self { ctx: ctx.clone(), home: home.to_owned(), waiting: Mutex::default() }
    }

    pub fn of(&self, script: &Script) -> anyhow::Result<Permissions> {
        Ok(self.read()?.remove(&key(script)).unwrap_or_default())
    }

    pub fn set(&self, script: &Script, permissions: &Permissions) -> anyhow::Result<()> {
        self.edit(|all| drop(all.insert(key(script), permissions.clone())))
    }

    pub fn add(&self, script: &Script, more: &Permissions) -> anyhow::Result<()> {
        self.edit(|all| permits::extend(all.entry(key(script)).or_default(), more))
    }

    /// The command line that grants `wanted` to a plugin that declares nothing.
    pub fn command_for(&self, script: &Script, wanted: &Permissions) -> String {
        let main = key(script);
        let plugins = real(&self.home).join("plugins");
        let inside = Path::new(&main).strip_prefix(&plugins).ok();
        let installed = inside.and_then(|inside| match inside.iter().count() {
            1 => inside.file_stem(),
            _ => inside.iter().next(),
        });
        let name = installed.and_then(|name| name.to_str()).filter(|name| !name.starts_with('@'));
        let mut words = vec!["dsh", "plugin", "grant", name.unwrap_or(&main)];
        let kinds = [
            ("--read", &wanted.read),
            ("--write", &wanted.write),
            ("--host", &wanted.hosts),
            ("--command", &wanted.commands),
            ("--env", &wanted.env),
        ];
        for (flag, entries) in kinds {
            words.extend(entries.iter().flat_map(|entry| [flag, entry.as_str()]));
        }
        shell_words::join(words)
    }

    pub fn revoke_within(&self, path: &Path) -> anyhow::Result<()> {
        let path = key(&Script::Path(path.to_owned()));
        self.edit(|all| all.retain(|script, _| !Path::new(script).starts_with(&path)))
    }

    fn edit(&self, edit: impl FnOnce(&mut BTreeMap<String, Permissions>)) -> anyhow::Result<()> {
        let path = self.home.join(FILE);
        let unwritable = || format!("cannot write {}", path.display());
        let _lock = file::lock(&self.home).with_context(unwritable)?;
        let mut all = self.read()?;
        edit(&mut all);
        all.retain(|_, permissions| !permissions.is_empty());
        file::replace(&path, &(serde_json::to_string_pretty(&all)? + "\n")).with_context(unwritable)
    }

    fn read(&self) -> Result<BTreeMap<String, Permissions>, Fault> {
        let path = self.home.join(FILE);
        let Some(text) = file::read(&path)? else { return Ok(BTreeMap::new()) };
        serde_json::from_str(without_bom(&text)).map_err(|error| {
            let message = format!("{error}; mend the file, or delete it and grant again");
            Fault::new(&path, Some(error.line()), message)
        })
    }

    /// `/grant` exists from the first petition on.
    pub fn grant_request(self: &Arc<Self>, mut grant_request: GrantRequest) {
        let mut waiting = self.waiting.lock();
        let earlier =
            waiting.iter().find(|it| it.script == grant_request.script && it.is_first_use);
        if let Some(earlier) = earlier.filter(|_| grant_request.is_first_use) {
            permits::extend(&mut grant_request.wanted, &earlier.wanted);
        }
        waiting.retain(|it| it.still_waits() && it.script != grant_request.script);
        waiting.push(grant_request);
        let command = PluginCommand {
            name: "grant".to_owned(),
            about: "Review what plugins ask for".to_owned(),
            hint: String::new(),
            keys: Vec::new(),
            handler: self.clone(),
        };
        // An error means that it is there already.
        self.ctx.get::<Commands>().map(|commands| commands.add(&self.ctx, command));
    }
}

/// A file keeps its grants as it is edited. Text has no other identity than itself.
fn key(script: &Script) -> String {
    match script {
        Script::Path(path) => path.canonicalize().as_ref().unwrap_or(path).display().to_string(),
        Script::Source(text) => {
            format!("sha256:{}", BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes())))
        }
    }
}

#[async_trait]
impl Handler for Grants {
    async fn run(&self, Invocation { user, .. }: Invocation) -> anyhow::Result<Option<String>> {
        let (waiting, mut outcomes) = (self.waiting.lock().clone(), Vec::new());
        for request in waiting.into_iter().filter(GrantRequest::still_waits) {
            let GrantRequest { row, script, mut wanted, is_first_use } = request;
            if is_first_use {
                wanted = permits::beyond(&wanted, &self.of(&script)?);
            }
            if wanted.is_empty() {
                continue;
            }
            let (id, origin) = (row.row_id(), key(&script));
            let text = format!("{origin} asks to\n  {}", wanted.lines().join("\n  "));
            let options = vec!["Not now".to_owned(), "Grant, and load it".to_owned()];
            if user.choose(Choice { title: format!("Plugin {id}"), text, options }).await != Some(1)
            {
                let fate = if is_first_use { "goes without" } else { "stays unloaded" };
                outcomes.push(format!("{id} {fate}"));
                continue;
            }
            if is_first_use {
                self.add(&script, &wanted)?;
            } else {
                self.set(&script, &wanted)?;
            }
            // On a task, since a load that is dropped halfway would leave the row loading.
            let restarting = row.clone();
            task::spawn(async move { restarting.restart(&restarting.row_id()).await }).await?;
            outcomes.push(match row.failure() {
                None => format!("{id} has what it asked for"),
                Some(failure) => format!("{id} failed: {failure}"),
            });
        }
        let nothing = || "No plugin waits for a grant".to_owned();
        Ok(Some(outcomes.into_iter().reduce(|all, one| all + "\n" + &one).unwrap_or_else(nothing)))
    }
}
