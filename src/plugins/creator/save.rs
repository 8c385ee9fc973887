//! `cordis_save`: writes a package into the user's home, where it loads like any of their own.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::draft_store::{DraftStore, Package};
use super::run::way_to;
use super::{consent, failed};
use crate::core::agent::Agent;
use crate::log::Body;
use crate::seams::loader::{Saved, UnsavedPlugin};
use crate::seams::scripts::Script;
use crate::seams::settings::Settings;
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool};
use crate::support::file;
use crate::support::task;

pub struct Save(pub Arc<DraftStore>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Saving {
    plugin_id: String,
    package_id: String,
    /// Its lasting id, of `a-z`, `0-9` and `-`. Saving under the same id again replaces it.
    id: String,
}

#[async_trait]
impl Tool for Save {
    const NAME: &str = "cordis_save";
    const DESCRIPTION: &str = "Keep a package for later sessions, if the user agrees. \
        A plugin then loads in every mode, and a mode gets a hotkey.";
    const ACCESS: Access = Access::Session;
    type Args = Saving;

    fn title(args: &Saving) -> String {
        format!("{} {} as {}", args.plugin_id, args.package_id, args.id)
    }

    async fn preview(&self, args: Saving, call: &Execution) -> Option<Body> {
        let package = self.0.bench(call.agent()).package(&args.plugin_id, &args.package_id).ok()?;
        let files = destination(&self.0, &package, &args.id).map(|it| it.files).unwrap_or_default();
        let heading = files.iter().map(|(path, _)| {
            format!("{} {}", if path.exists() { "replaces" } else { "writes" }, path.display())
        });
        Some(consent::preview(&package, heading))
    }

    async fn run(&self, args: Saving, call: &Execution) -> Outcome {
        let (draft_store, agent) = (self.0.clone(), call.agent().clone());
        // A task, so that a cancelled call cannot leave half of the files written.
        let text = task::spawn(async move { save(&draft_store, &agent, args).await }).await;
        Ok(Output::new(text.map_err(failed)?.map_err(failed)?, "saved"))
    }
}

fn destination(draft_store: &DraftStore, package: &Package, id: &str) -> anyhow::Result<Saved> {
    draft_store.loader.files_of(&UnsavedPlugin { id: id.to_owned(), ..package.draft.clone() })
}

async fn save(draft_store: &DraftStore, agent: &Agent, args: Saving) -> anyhow::Result<String> {
    let bench = draft_store.bench(agent);
    let package = bench.package(&args.plugin_id, &args.package_id)?;
    let Saved { files, script, row } = destination(draft_store, &package, &args.id)?;
    let paths = Vec::from_iter(files.iter().map(|(path, _)| path.display().to_string())).join(", ");
    let (scripts, permissions) = (draft_store.scripts.clone(), package.permissions.clone());
    let writing = task::spawn_blocking(move || {
        files.iter().try_for_each(|(path, text)| write(path, text))?;
        script.map_or(Ok(()), |path| scripts.grant(&Script::Path(path), &permissions))
    });
    writing.await??;
    // The saved copy takes the draft's place.
    bench.set(&args.plugin_id, None).await?;
    if let Some(settings) = agent.ctx().get::<dyn Settings>() {
        settings.refresh().await;
    }
    let state = match agent.ctx().rows().into_iter().find(|it| it.id == row).map(|it| it.problem) {
        None => "It is not loaded yet: it is disabled, or waits for the user's trust.".to_owned(),
        Some(Some(problem)) => bail!("it is saved as {paths}, but {problem}"),
        Some(None) if package.draft.preset.is_some() => way_to(&args.id, agent),
        Some(None) => format!("It runs as row `{row}`."),
    };
    Ok(format!("Saved as {paths}. {state}"))
}

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| file::replace(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
