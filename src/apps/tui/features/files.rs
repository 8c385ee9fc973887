//! Completes `@path` from an index of the workspace that is built on first use.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::apps::tui::composer::{FileIndex, PathMatch, mention};
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::draft::{Complete, Menu, Suggestion};
use crate::kernel::{Context, NoConfig, Plugin};

pub struct FileMentions {
    ui: Arc<Ui>,
    index: Option<(PathBuf, FileIndex)>,
    /// What was last searched for, while a mention is being typed.
    query: Option<String>,
}

impl Plugin for FileMentions {
    const NAME: &str = "tui-files";
    const ABOUT: &str = "Completes @file";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        let this = Mutex::new(Self { ui, index: None, query: None });
        ctx.on_bail(move |typed: &Complete| this.lock().complete(typed));
        Ok(())
    }
}

impl FileMentions {
    fn complete(&mut self, typed: &Complete) -> Option<Menu> {
        let before = std::mem::replace(&mut self.query, typed.mention.clone());
        let query = self.query.as_deref()?;
        self.index.take_if(|(root, _)| *root != typed.cwd);
        // Files come and go, so each new mention looks again.
        if let (Some((_, index)), None) = (&self.index, &before) {
            index.refresh();
        }
        let screen = self.ui.screen()?.clone();
        let start = || (typed.cwd.clone(), FileIndex::start(&typed.cwd, move || screen.repaint()));
        let (_, index) = self.index.get_or_insert_with(start);
        if before.as_deref() != Some(query) {
            index.search(query);
        }
        let found = index.results();
        let searching = found.indexing || found.query != query;
        Some(Menu {
            suggestions: found.paths.iter().map(suggest).collect(),
            otherwise: if searching { "searching" } else { "no such file" }.to_owned(),
        })
    }
}

/// A folder is completed without a space, so that the user can go on into it.
fn suggest(PathMatch { path, positions }: &PathMatch) -> Suggestion {
    Suggestion {
        label: path.clone(),
        positions: positions.clone(),
        detail: String::new(),
        aside: String::new(),
        replacement: mention(path) + if path.ends_with('/') { "" } else { " " },
        sends: false,
    }
}
