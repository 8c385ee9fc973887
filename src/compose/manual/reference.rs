//! Makes the pages of `docs/reference` from the definitions, and fails if one is out of date.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::fields::fields;
use super::{DOCS, mount};
use crate::apps::tui::Ui;
use crate::compose::entry::{Entry, EntryKind};
use crate::compose::{Outline, Profile, catalog, shipped};
use crate::core::agent::{AgentOptions, Agents};
use crate::core::session::Start;
use crate::kernel::Context;
use crate::log::ToolSchema;
use crate::seams::presets::{PresetSelected, Presets};
use crate::seams::tools::Tools;

const AGAIN: &str = "DSH_TEST_UPDATE=1 cargo test reference";

#[tokio::test]
async fn the_reference_is_current() {
    let home = tempfile::tempdir().unwrap();
    let (root, rows) = (mount(home.path()).await, shipped_rows(home.path()));
    let pages = [
        ("Keys", keys(&root.get().unwrap())),
        ("Tools", tools(&root).await),
        ("Settings", settings(&rows)),
        ("Rows", row_list(&rows)),
    ];
    for (title, body) in pages {
        let page = format!("<!-- Made by `{AGAIN}`. -->\n# {title}\n\n{body}");
        let path = format!("{DOCS}/reference/{}.md", title.to_lowercase());
        if std::env::var_os("DSH_TEST_UPDATE").is_some() {
            fs::write(&path, &page).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == page, "{path} is out of date; run {AGAIN}");
    }
}

fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let cell = |text: String| text.replace('|', "\\|").replace('\n', " ");
    let line = |cells: [String; N]| format!("| {} |\n", cells.map(cell).join(" | "));
    let body: String = rows.into_iter().map(line).collect();
    format!("| {} |\n|{}\n{body}", heading.join(" | "), "---|".repeat(N))
}

pub fn code<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| format!("`{item}`"))).join(", ")
}

fn keys(ui: &Arc<Ui>) -> String {
    let keymap = ui.keymap();
    let mut all: Vec<_> = keymap.all().iter().collect();
    all.sort_by_key(|bound| bound.command.id.split('.').next());
    let rows = all.into_iter().map(|bound| {
        let command = &bound.command;
        let slash = command.slash.iter().map(|it| format!("/{} {}", it.name, it.arguments));
        let slash = code(slash.map(|it| it.trim_end().to_owned()));
        [code([&command.id]), code(&bound.keys), slash, command.about.clone()]
    });
    "Every command of [the interface](../interface.md), with the id by which a keymap names it.\n\
     Commands that a session brings, such as your skills and `/goal`, join them as it opens.\n\n"
        .to_owned()
        + &table(["Id", "Keys", "Command", "Does"], rows)
}

async fn tools(root: &Context) -> String {
    let (presets, tools) = (root.get::<dyn Presets>().unwrap(), root.get::<dyn Tools>().unwrap());
    let agent =
        root.get::<dyn Agents>().unwrap().open(Start::New, AgentOptions::default()).await.unwrap();
    let mut page =
        "The tools as the model is told of them; [Tools](../tools.md) has their limits.\n\
        `*` marks a required parameter. Each tool stands under the first mode that has it.\n"
            .to_owned();
    let mut seen: Vec<Arc<ToolSchema>> = Vec::new();
    for preset in presets.list() {
        agent.session().append(&PresetSelected { agent_preset: preset.id.clone() });
        presets.catch_up(&agent).await;
        let mut all = tools.all(agent.ctx());
        let sent = tools.schemas(agent.ctx());
        all.extend(sent.iter().cloned());
        write!(
            page,
            "\n## {}\n\nSent in full: {}.\n",
            preset.name,
            code(sent.iter().map(|it| &it.name))
        )
        .unwrap();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        for tool in all {
            if seen.iter().any(|it| (&it.name, &it.parameters) == (&tool.name, &tool.parameters)) {
                continue;
            }
            // What follows the first paragraph of `run_code` declares the other tools.
            let about = tool.description.split("\n\n").next().unwrap();
            write!(page, "\n### `{}`\n\n{about}\n", tool.name).unwrap();
            let rows = fields(&tool.parameters, &Value::Null);
            if !rows.is_empty() {
                let rows = rows.into_iter().map(|[name, kind, _, about]| [name, kind, about]);
                page += &format!("\n{}", table(["Parameter", "Type", "Meaning"], rows));
            }
            seen.push(tool);
        }
    }
    page
}

/// Each row once, with the bundle or preset that has it first.
fn shipped_rows(home: &Path) -> IndexMap<String, (String, Entry)> {
    let mut rows = IndexMap::new();
    let profiles = ["tui"].into_iter().chain(shipped::profiles());
    for entry in profiles
        .flat_map(|it| Outline::defaults(&Profile::open(home, it).unwrap()).unwrap().entries)
    {
        let own = if entry.kind == EntryKind::Plugin { vec![entry] } else { entry.children };
        for row in own {
            let file = row.origin.file();
            let place = match file.parent().unwrap() {
                folder if folder.ends_with("bundles") => {
                    format!("Bundle `{}`", file.file_stem().unwrap().display())
                }
                folder => format!("Preset `{}`", folder.file_name().unwrap().display()),
            };
            rows.entry(row.id.clone()).or_insert((place, row));
        }
    }
    rows
}

fn row_list(rows: &IndexMap<String, (String, Entry)>) -> String {
    let mut places: IndexMap<&str, Vec<[String; 3]>> = IndexMap::new();
    for (place, row) in rows.values() {
        let is_off = row.field("disabled").is_some_and(|it| it.value() == true);
        let id = code([&row.id]) + if is_off { " (off)" } else { "" };
        let name = code(Some(&row.name).filter(|name| **name != row.id));
        let about = catalog::find(&row.name).unwrap().about.to_owned();
        places.entry(place).or_default().push([id, name, about]);
    }
    let mut page = "The built-in [rows](../configuration.md#rows). \
        A plugin is named where its name is not the row's id.\n"
        .to_owned();
    for (place, rows) in places {
        write!(page, "\n## {place}\n\n{}", table(["Id", "Plugin", "Does"], rows)).unwrap();
    }
    let spare = catalog::all().filter(|it| rows.values().all(|(_, row)| row.name != it.name));
    let spare = spare.filter(|it| !it.name.starts_with("example-"));
    let spare = table(["Plugin", "Does"], spare.map(|it| [code([it.name]), it.about.to_owned()]));
    page + "\n## Plugins for rows of your own\n\n" + &spare
}

fn settings(rows: &IndexMap<String, (String, Entry)>) -> String {
    let mut page = "Each heading is a section of [`settings.yaml`](../configuration.md#settings). \
        `NAME` is a name of your choice,\nand `[]` an item of a list.\n"
        .to_owned();
    let mut rows: Vec<_> = rows.values().map(|(_, row)| row).collect();
    rows.sort_by_key(|row| &row.id);
    for row in rows {
        let schema = (catalog::find(&row.name).unwrap().schema)().to_value();
        let keys = fields(&schema, row.field("config").map_or(&Value::Null, |it| it.value()));
        if !keys.is_empty() {
            let keys = table(["Key", "Type", "Default", "Meaning"], keys);
            write!(page, "\n## `{}`\n\n{keys}", row.id).unwrap();
        }
    }
    page
}
