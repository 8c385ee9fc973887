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

use crate::kernel::Context;
use crate::seams::commands::{Choice, Commands, Handler, Invocation, PluginCommand};
use crate::seams::scripts::{Permissions, Script};
use crate::support::file::{self, Fault, without_bom};
use crate::support::task;

const FILE: &str = "plugin-grants.json";

pub struct Grants {
    ctx: Context,
    home: PathBuf,
    waiting: Mutex<Vec<GrantRequest>>,
}

/// A row that failed for want of a grant.
#[derive(Clone)]
pub struct GrantRequest {
    pub row: Context,
    pub script: Script,
    pub wanted: Permissions,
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
    pub fn grant_request(self: &Arc<Self>, grant_request: GrantRequest) {
        let mut waiting = self.waiting.lock();
        waiting.retain(|it| it.row.failure().is_some() && it.script != grant_request.script);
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
        for GrantRequest { row, script, wanted } in
            waiting.into_iter().filter(|it| it.row.failure().is_some())
        {
            let (id, origin) = (row.row_id(), key(&script));
            let text = format!("{origin} asks to\n  {}", wanted.lines().join("\n  "));
            let options = vec!["Not now".to_owned(), "Grant, and load it".to_owned()];
            if user.choose(Choice { title: format!("Plugin {id}"), text, options }).await != Some(1)
            {
                outcomes.push(format!("{id} stays unloaded"));
                continue;
            }
            self.set(&script, &wanted)?;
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
