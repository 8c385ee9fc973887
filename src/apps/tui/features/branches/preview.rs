//! What a change to the files would do, shown before it is made.

use futures::{StreamExt, stream};
use ratatui::text::Line;

use super::Branches;
use crate::apps::tui::render::diff::{self, name};
use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::seams::changes::{ChangeKind, FileChange};
use crate::seams::checkpoints::{Goal, Kept, RestoreOutcome, RestorePlan};
use crate::support::words::counted;

pub const FILES: [&str; 2] = ["file", "files"];
const MOST_NAMES: usize = 200;
const MOST_DIFFS: usize = 20;
const MOST_DIFF_LINES: usize = 300;
/// The picker's own margins.
const MARGIN: usize = 4;

/// A file's name, and the start of its diff.
pub type Diffs = Vec<(String, String)>;

pub struct Preview {
    /// `None` if there is nothing to do to the files, or no way to.
    pub plan: Option<RestorePlan>,
    rows: Lines,
}

impl Preview {
    pub fn picker<T>(&mut self, title: &str, items: Vec<Item<T>>) -> Picker<T> {
        let rows = std::mem::take(&mut self.rows);
        let intro = move |canvas: &Canvas| rows.iter().map(|it| canvas.clip(it.clone())).collect();
        Picker::new(title, items).intro(intro).closing("cancel")
    }

    /// What to call the files that only the thorough outcome changes.
    pub fn contested(&self) -> Option<String> {
        let plan = self.plan.as_ref().filter(|plan| plan.thorough.is_some())?;
        let count = plan.kept.values().filter(|why| **why != Kept::Unsaved).count();
        Some(format!("loses the edits kept in {}", counted(count, FILES)))
    }

    pub fn changes_files(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| !plan.careful.files.is_empty())
    }
}

impl Branches {
    /// `None` if the user gives up waiting. `caveats` are sentences for the top.
    pub(super) async fn preview(
        &self,
        screen: &Screen,
        goal: Goal,
        mut caveats: Vec<String>,
    ) -> anyhow::Result<Option<Preview>> {
        let making = async {
            let planning = async { self.checkpoints()?.plan(&screen.agent(), goal.clone()).await };
            let plan = if goal.moves.is_empty() && goal.exactly.is_none() {
                Ok(None)
            } else {
                planning.await.map(Some)
            };
            let plan = plan.unwrap_or_else(|error| {
                caveats.push(format!("The files cannot be changed: {error:#}."));
                None
            });
            let files = plan.as_ref().map(|it| it.careful.files.clone()).unwrap_or_default();
            let kept = plan.as_ref().map(|it| it.kept.clone()).unwrap_or_default();
            let diffs = fetch(&files).await;
            let view = move |canvas: &Canvas| {
                let canvas = &canvas.readable().narrowed(MARGIN);
                let warn = |text: &String| canvas.paragraph(Line::default(), "warning", text);
                let mut rows: Lines = caveats.iter().flat_map(warn).collect();
                if files.is_empty() && rows.is_empty() {
                    rows.push(canvas.styled("muted", "No file would change."));
                }
                // What is kept comes first: that is what one would not expect.
                rows.extend(capped(
                    kept.iter().map(|(path, why)| kept_row(path, *why, canvas)),
                    canvas,
                ));
                rows.extend(capped(files.iter().map(|file| file_row(file, canvas)), canvas));
                [rows, diff_rows(&diffs, canvas)].concat()
            };
            Ok(Preview { rows: screen.lay_out(self.ui.keymap().names(), view).await?, plan })
        };
        screen.wait("Comparing the files", making).await.transpose()
    }
}

/// The choices for taking a branch's chat: with its files, without them, and with them even where
/// that overwrites the user's edits.
pub fn outcomes(preview: &Preview, with: &str, without: &str) -> Vec<Item<Option<RestoreOutcome>>> {
    let mut items = Vec::new();
    if let Some(plan) = &preview.plan
        && preview.changes_files()
    {
        items.push(Item::new(Some(plan.careful.clone()), with));
    }
    items.push(Item::new(None, without));
    if let Some(plan) = &preview.plan
        && let Some(thorough) = &plan.thorough
        && let Some(cost) = preview.contested()
    {
        let label = format!("{with}, overwriting");
        items.push(Item::new(Some(thorough.clone()), &label).detail(&cost));
    }
    items
}

pub async fn fetch(files: &[FileChange]) -> Diffs {
    let one = |index: usize| async move {
        let (FileChange { path, patches, .. }, mut text) = (&files[index], String::new());
        for patch in patches {
            text += &patch.unified().await.unwrap_or_else(|error| format!("\\ {error:#}\n"));
        }
        (path.clone(), diff::shortened(&text, MOST_DIFF_LINES))
    };
    stream::iter(0..files.len().min(MOST_DIFFS)).map(one).buffered(4).collect().await
}

pub fn diff_rows(diffs: &Diffs, canvas: &Canvas) -> Lines {
    let one = |(path, unified): &(String, String)| {
        let rows = diff::render(path, unified, canvas.width, canvas.theme, canvas.highlighter);
        [Line::default(), canvas.clip(canvas.styled("ui.title", name(path)))]
            .into_iter()
            .chain(rows)
    };
    diffs.iter().flat_map(one).collect()
}

fn capped(rows: impl ExactSizeIterator<Item = Line<'static>>, canvas: &Canvas) -> Lines {
    let more = rows.len().checked_sub(MOST_NAMES).filter(|more| *more > 0);
    rows.take(MOST_NAMES).chain(more.map(|more| canvas.more(more, "more file", None))).collect()
}

fn file_row(file: &FileChange, canvas: &Canvas) -> Line<'static> {
    let (word, scope, path) = match &file.kind {
        ChangeKind::Added => ("create", "diff.added", name(&file.path)),
        ChangeKind::Modified => ("change", "muted", name(&file.path)),
        ChangeKind::Deleted => ("delete", "diff.removed", name(&file.path)),
        ChangeKind::Renamed { from } => {
            ("rename", "muted", name(&format!("{from} -> {}", file.path)))
        }
    };
    let left = concat([canvas.styled(scope, format!("{word:<8}")), path.into()]);
    canvas.spread(
        left,
        file.lines.map(|it| diff::counts(it.added, it.removed, canvas.theme)).unwrap_or_default(),
    )
}

fn kept_row(path: &str, why: Kept, canvas: &Canvas) -> Line<'static> {
    let (scope, why) = match why {
        Kept::Others => ("muted", "your edits stay"),
        Kept::Clash => ("warning", "left whole: your edits clash"),
        Kept::Unsaved => ("warning", "too large, or was ignored"),
    };
    let left = concat([canvas.styled(scope, "keep    "), name(path).into()]);
    canvas.spread(left, canvas.styled(scope, why))
}
