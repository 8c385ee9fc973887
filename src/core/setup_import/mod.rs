//! Copies into the user's settings what Claude Code or Codex has that gives the agent something:
//! MCP servers, routes and allow rules. What only takes rights away is read in place.

mod claude;
mod codex;
mod found;
mod own_asks;
mod shown;

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use self::found::{Destination, Found};
use self::own_asks::OwnAsks;
use crate::core::llm::{DefaultModel, Llm};
use crate::kernel::Context;
use crate::seams::credentials::Credentials;
use crate::seams::launch::Launch;
use crate::seams::settings::{SettingChange, Settings};
use crate::support::task;

/// The provider that is the default until the user chooses one.
const SHIPPED_PROVIDER: &str = "deepseek-official";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Program {
    Claude,
    Codex,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemStatus {
    New,
    Added,
    /// The settings have just this.
    HereAlready,
    LeftOut,
}

impl fmt::Display for ItemStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::New => "new",
            Self::Added => "added",
            Self::HereAlready => "here already",
            Self::LeftOut => "left out",
        })
    }
}

/// One thing of the other program's, as the user is shown it. It holds no secret.
#[derive(Clone, Serialize)]
pub struct ImportItem {
    pub status: ItemStatus,
    /// `server`, `route`, `model`, `allow` or `file`.
    pub kind: &'static str,
    pub name: String,
    /// What it would do here, or why it is left out.
    pub detail: String,
    #[serde(skip)]
    destination: Option<Destination>,
}

impl ImportItem {
    fn leave_out(&mut self, reason: &str) {
        self.status = ItemStatus::LeftOut;
        self.detail = shown::without_secrets(reason);
    }
}

pub struct SetupImport {
    pub items: Vec<ImportItem>,
    settings: Arc<dyn Settings>,
    credentials: Arc<dyn Credentials>,
}

impl SetupImport {
    /// Nothing is written. Where two programs have a thing of one name, the first one's counts.
    pub async fn find(ctx: &Context, programs: Vec<Program>) -> anyhow::Result<Self> {
        let launch = ctx.need::<Launch>()?;
        let read = move |program: &Program| match program {
            Program::Claude => claude::find(&launch),
            Program::Codex => codex::find(&launch),
        };
        let found: Vec<_> =
            task::spawn_blocking(move || programs.iter().flat_map(read).collect()).await?;
        let mut this = Self { items: Vec::new(), settings: ctx.need()?, credentials: ctx.need()? };
        let has_model = has_chosen_model(ctx).await;
        let asks = OwnAsks::read(&*this.settings);
        for found in found {
            let item = this.judge(found, has_model, &asks).await;
            let is_twin =
                |it: &ImportItem| it.destination.is_some() && it.destination == item.destination;
            if !this.items.iter().any(is_twin) {
                this.items.push(item);
            }
        }
        Ok(this)
    }

    async fn judge(&self, found: Found, has_model: bool, asks: &OwnAsks) -> ImportItem {
        let mut item = ImportItem {
            status: ItemStatus::New,
            kind: found.kind,
            name: shown::without_secrets(&found.name),
            detail: shown::without_secrets(&found.detail),
            destination: found.destination.clone(),
        };
        let Some(destination) = found.destination else {
            item.status = ItemStatus::LeftOut;
            return item;
        };
        let own = self.settings.own(&destination.path);
        let is_here = match &own {
            Value::Array(list) if destination.is_list_item => list.contains(&destination.value),
            Value::Object(fields) if !destination.is_list_item => {
                let mut wanted = destination.value.as_object().into_iter().flatten();
                wanted.all(|(key, value)| fields.get(key) == Some(value))
            }
            _ => false,
        };
        let has_same_path = |it: &ImportItem| {
            it.status == ItemStatus::New
                && it.destination.as_ref().is_some_and(|it| it.path == destination.path)
        };
        let is_taken = !destination.is_list_item && self.items.iter().any(has_same_path);
        if is_here {
            item.status = ItemStatus::HereAlready;
        } else if found.kind == found::ALLOW {
            if let Some(asked) = asks.lifted_by(&destination) {
                item.leave_out(&format!("it could lift your own ask rule for {asked}"));
            }
        } else if found.kind == found::MODEL {
            if has_model || is_taken {
                item.leave_out("you have a default model; --model chooses this one");
            }
        } else if is_taken || (!destination.is_list_item && !own.is_null()) {
            item.leave_out("you have another of this name, which is kept");
        } else if let Some((name, key)) = &destination.key
            && self.credentials.resolve(name).await.is_some_and(|stored| stored != *key)
        {
            item.leave_out(&format!("you have another {name}, which is kept"));
        }
        item
    }

    pub fn count(&self, status: ItemStatus) -> usize {
        self.items.iter().filter(|item| item.status == status).count()
    }

    /// Saves what is new. What the settings refuse is left out, and the first such error is returned.
    pub async fn save(&mut self) -> anyhow::Result<()> {
        let new: Vec<_> =
            (0..self.items.len()).filter(|&at| self.items[at].status == ItemStatus::New).collect();
        if new.is_empty() || self.save_items(&new).await.is_ok() {
            return Ok(());
        }
        // One bad item must not keep out the rest.
        let mut first_error = None;
        for at in new {
            if let Err(error) = self.save_items(&[at]).await {
                self.items[at].leave_out(&format!("{error:#}"));
                let ImportItem { name, detail, .. } = &self.items[at];
                first_error.get_or_insert(anyhow::anyhow!("{name} is not saved: {detail}"));
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    async fn save_items(&mut self, places: &[usize]) -> anyhow::Result<()> {
        let mut values = IndexMap::new();
        for destination in places.iter().filter_map(|&at| self.items[at].destination.clone()) {
            let Destination { path, value, is_list_item, key, .. } = destination;
            if let Some((name, key)) = key {
                self.credentials.store(&name, key).await?;
            }
            if is_list_item {
                let own =
                    || self.settings.own(&path).as_array().cloned().unwrap_or_default().into();
                if let Value::Array(list) = values.entry(path.clone()).or_insert_with(own) {
                    list.push(value);
                }
                continue;
            }
            // Key by key, so that the other keys of a section stay.
            for (key, value) in value.as_object().cloned().unwrap_or_default() {
                values.insert([&path[..], &[key]].concat(), value);
            }
        }
        let changes =
            values.into_iter().map(|(path, value)| SettingChange { path, value: Some(value) });
        self.settings.save(changes.collect()).await?;
        for &at in places {
            self.items[at].status = ItemStatus::Added;
        }
        Ok(())
    }
}

/// The shipped default counts as chosen only once it has a key.
async fn has_chosen_model(ctx: &Context) -> bool {
    let Some((default, llm)) = ctx.get::<dyn DefaultModel>().zip(ctx.get::<Llm>()) else {
        return true;
    };
    let provider = default.choice().provider;
    match llm.adapter(ctx, &provider) {
        Ok(adapter) if provider == SHIPPED_PROVIDER => adapter.check_credentials().await.is_ok(),
        _ => true,
    }
}
