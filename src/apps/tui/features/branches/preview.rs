//! What a change to the files would do, shown before it is made.

use futures::{StreamExt, stream};
use ratatui::text::Line;

use super::Branches;
use crate::apps::tui::render::diff::{self, name};
use crate::apps::tui::render::text::concat;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::seams::changes::{ChangeKind, FileChange};
use crate::seams::checkpoints::{Goal, Kept, RepositoryChange, RestorePlan};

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
    pub rows: Lines,
}

impl Branches {
    /// `None` if the user gives up waiting. `caveats` are sentences for the top.
    pub(super) async fn preview(
        &self,
        screen: &Screen,
        goal: &Goal,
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
            let mut files = Vec::new();
            let mut kept = std::collections::BTreeMap::new();
            let mut repositories = Vec::new();
            let mut remarks = Vec::new();
            if let Some(plan) = &plan {
                files.clone_from(&plan.careful.files);
                kept = plan.kept.clone();
                repositories.clone_from(&plan.repositories);
                remarks.clone_from(&plan.caveats);
            }
            let changes_nothing = plan.as_ref().is_none_or(|plan| plan.careful.change.is_empty());
            let diffs = fetch(&files).await;
            let view = move |canvas: &Canvas| {
                let canvas = &canvas.readable().narrowed(MARGIN);
                let warn = |text: &String| canvas.paragraph(Line::default(), "warning", text);
                let mut rows: Lines = caveats.iter().flat_map(warn).collect();
                if changes_nothing && rows.is_empty() {
                    let covered = if remarks.is_empty() { "" } else { " in the checkpoints" };
                    rows.push(canvas.styled("muted", format!("No file{covered} would change.")));
                }
                rows.extend(
                    remarks.iter().flat_map(|it| canvas.paragraph(Line::default(), "muted", it)),
                );
                rows.extend(repositories.iter().flat_map(|it| repository_rows(it, canvas)));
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
    let scope = match file.kind {
        ChangeKind::Added => "diff.added",
        ChangeKind::Deleted => "diff.removed",
        ChangeKind::Modified | ChangeKind::Renamed { .. } => "muted",
    };
    let (word, path) = file.action();
    let left = concat([canvas.styled(scope, format!("{word:<8}")), name(&path).into()]);
    canvas.spread(
        left,
        file.lines.map(|it| diff::counts(it.added, it.removed, canvas.theme)).unwrap_or_default(),
    )
}

fn kept_row(path: &str, why: Kept, canvas: &Canvas) -> Line<'static> {
    let scope = if matches!(why, Kept::Others | Kept::Skipped) { "muted" } else { "warning" };
    let left = concat([canvas.styled(scope, "keep    "), name(path).into()]);
    canvas.spread(left, canvas.styled(scope, why.reason()))
}

fn repository_rows(repository: &RepositoryChange, canvas: &Canvas) -> Lines {
    let RepositoryChange { path, effects, is_included } = repository;
    let effects = effects.join(", ");
    if *is_included {
        canvas.paragraph(
            canvas.styled("accent", "git     "),
            "ui.item",
            &format!("{path}: {effects}"),
        )
    } else {
        let text = format!("{path}, unless you include git's history: {effects}");
        canvas.paragraph(canvas.styled("warning", "keep    "), "ui.item", &text)
    }
}
