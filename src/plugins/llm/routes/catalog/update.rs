//! Writes the catalogue's lists from their public source. The built-in ones are made so too.

use std::path::Path;

use anyhow::{Context as _, ensure};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::convert::{SourceModel, Target};
use super::lists::{self, HEADING, ModelList};
use crate::support::file;

/// The npm package whose data files are read. None of its code is run.
pub const SOURCE: &str = "@earendil-works/pi-ai";
const DATA_FOLDER: &str = "dist/providers/data";
/// Our name, and the source's.
const SOURCE_NAMES: [(&str, &str); 2] = [("azure-openai-responses", "azure"), ("zai-api", "zai")];
/// The source lacks its off-peak prices.
const KEPT_BY_HAND: [&str; 1] = ["deepseek"];
/// They serve every model by chat completions, where the source would use Messages for some.
const SERVING_ALL: [&str; 2] = ["fireworks", "openrouter"];
/// Plans, and providers that bill in yuan. For these the source gives another service's prices.
const WITHOUT_PRICES: [&str; 6] =
    ["kimi-coding", "minimax-cn", "moonshotai-cn", "opencode-go", "zai", "zai-coding-cn"];

#[derive(Serialize)]
pub struct Updated {
    pub providers: usize,
    pub models: usize,
    /// When the source gathered its figures.
    pub date: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    generated_at: String,
}

/// `package` is the source, unpacked. Nothing is written unless all of it can be read.
pub fn update(package: &Path, home: &Path) -> anyhow::Result<Updated> {
    let unknown_form = || format!("this is not {SOURCE} in a form that this version of dsh reads");
    let data = package.join(DATA_FOLDER);
    let manifest: Manifest = read(&data.join(".manifest.json"))?.with_context(unknown_form)?;
    let time: Timestamp = manifest.generated_at.parse().ok().with_context(unknown_form)?;
    let heading = format!("{HEADING}{time:.0}, generated from {SOURCE} (MIT licence).\n");

    let mut converted = Vec::new();
    for name in super::names().filter(|name| !KEPT_BY_HAND.contains(name)) {
        let entries = entries_for(name, &data)?;
        if !entries.is_empty() {
            converted.push((name, entries));
        }
    }
    ensure!(!converted.is_empty(), unknown_form());

    for (name, entries) in &converted {
        let path = lists::updated_path(home, name);
        let lines: String = entries.iter().map(|entry| format!("- {entry}\n")).collect();
        file::create_folder(path.parent().unwrap_or(home))
            .and_then(|()| file::replace(&path, &format!("{heading}{lines}")))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(Updated {
        providers: converted.len(),
        models: converted.iter().map(|(_, entries)| entries.len()).sum(),
        date: time.strftime("%F").to_string(),
    })
}

/// In the order of their ids, but for the one that heads the built-in list.
fn entries_for(name: &str, data: &Path) -> anyhow::Result<Vec<Value>> {
    let Some(known) = super::find(name).filter(|known| known.models_of.is_none()) else {
        return Ok(Vec::new());
    };
    let renamed = SOURCE_NAMES.iter().find(|(ours, _)| *ours == name);
    let path = data.join(format!("{}.json", renamed.map_or(name, |(_, theirs)| theirs)));
    let by_api: IndexMap<String, IndexMap<String, Value>> = read(&path)?.unwrap_or_default();
    let models = by_api.values().flat_map(IndexMap::values);
    let mut models: Vec<_> = models.filter_map(|it| SourceModel::deserialize(it).ok()).collect();
    let first_id = ModelList::built_in(name).first_id();
    models.sort_by_cached_key(|model| (Some(model.id.as_str()) != first_id, model.id.clone()));
    let target = Target {
        api: &known.api,
        serves_all: SERVING_ALL.contains(&name),
        has_prices: !WITHOUT_PRICES.contains(&name),
    };
    Ok(models.iter().filter_map(|model| model.entry(&target)).collect())
}

fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let text = file::read(path)?;
    Ok(text.map(|text| file::parse_json(path, &text)).transpose()?)
}
