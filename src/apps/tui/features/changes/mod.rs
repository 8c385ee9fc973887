//! The Changes pane: the files that this session changed, and the diff of the chosen one.

mod view;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::{StreamExt, TryStreamExt, stream};

use crate::apps::tui::input::Nav;
use crate::apps::tui::render::diff;
use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::state::background::Background;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke, WHEEL_ROWS};
use crate::apps::tui::widgets::list::List;
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::SessionId;
use crate::seams::changes::{self, ChangeReport, ChangeReportUpdated, Changes, FileChange};
use crate::support::task;

/// Nobody reads more of one file's diff, and the next file would wait while it was laid out.
/// The first hunk's header is one more.
const MOST_LINES: usize = 1 + 20_000;

pub struct ChangesPane {
    changes: Arc<dyn Changes>,
    /// Counts the times that the files may have changed.
    edition: Arc<AtomicU64>,
    listing: Background<(SessionId, u64), ChangeListing>,
    diff: Background<DiffLayoutKey, Lines>,
    /// By path, so that it stays chosen as files come and go around it.
    chosen: Option<String>,
    focus: Focus,
    /// The diff's first row on show. Past the end it means the last page.
    top: usize,
    page: usize,
    file_list: List,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Focus {
    List,
    /// The diff has the whole pane.
    Diff,
}

struct ChangeListing {
    report: ChangeReport,
    total: changes::LineCounts,
}

/// All that the rows of a diff depend on.
#[derive(Clone)]
struct DiffLayoutKey {
    listing: (SessionId, u64),
    path: String,
    width: usize,
    theme: Theme,
}

impl PartialEq for DiffLayoutKey {
    fn eq(&self, other: &Self) -> bool {
        (&self.listing, &self.path, self.width) == (&other.listing, &other.path, other.width)
            && self.theme.is(&other.theme)
    }
}

impl Plugin for ChangesPane {
    const NAME: &str = "tui-changes";
    const ABOUT: &str = "Shows what the session changed, in a pane";
    type Inject = (Arc<Ui>, Arc<dyn Changes>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, changes): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let edition = Arc::new(AtomicU64::new(0));
        let (counted, shown) = (edition.clone(), ui.clone());
        ctx.on(move |_: &ChangeReportUpdated| {
            counted.fetch_add(1, Ordering::Relaxed);
            if let Some(screen) = shown.screen() {
                screen.repaint();
            }
        });
        let open = ui.pane(ctx, "changes", "Show this session's changes", move |screen| Self {
            changes: changes.clone(),
            edition: edition.clone(),
            listing: Background::new(screen),
            diff: Background::new(screen),
            chosen: None,
            focus: Focus::List,
            top: 0,
            page: 1,
            file_list: List::default(),
        });
        ui.add(ctx, [open.keys(&["ctrl+x g"]).slash("changes", "")])
    }
}

impl Pane for ChangesPane {
    fn title(&self) -> String {
        "Changes".to_owned()
    }

    fn view(&mut self, around: &Surroundings, canvas: &Canvas) -> Panel {
        self.list(around);
        self.lay_out(canvas);
        self.draw(canvas)
    }

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        let at = self.place();
        match (stroke, stroke.nav(), self.focus) {
            (Stroke::Click(row), ..) => {
                let clicked = row.checked_sub(1).and_then(|row| self.file_list.place_at(row));
                self.choose(clicked.unwrap_or(at));
            }
            (Stroke::Wheel(Nav::Previous), ..) => self.top = self.top.saturating_sub(WHEEL_ROWS),
            (Stroke::Wheel(_), ..) => self.top = self.top.saturating_add(WHEEL_ROWS),
            (_, None | Some(Nav::Search), _) => return Reaction::Pass,
            (_, Some(Nav::Close), Focus::List) => return Reaction::Close,
            (_, Some(Nav::Close), Focus::Diff) => self.focus = Focus::List,
            (_, Some(Nav::Accept), Focus::List) => self.focus = Focus::Diff,
            (_, Some(Nav::Next), Focus::List) | (_, Some(Nav::Advance | Nav::NextMatch), _) => {
                self.choose(at + 1);
            }
            (_, Some(Nav::Previous), Focus::List)
            | (_, Some(Nav::Retreat | Nav::PreviousMatch), _) => self.choose(at.saturating_sub(1)),
            (_, Some(Nav::First), Focus::List) => self.choose(0),
            (_, Some(Nav::Last), Focus::List) => self.choose(self.files().len().saturating_sub(1)),
            (_, Some(Nav::Previous), Focus::Diff) => self.top = self.top.saturating_sub(1),
            (_, Some(Nav::Next | Nav::Accept), Focus::Diff) => {
                self.top = self.top.saturating_add(1);
            }
            (_, Some(Nav::First), Focus::Diff) => self.top = 0,
            (_, Some(Nav::Last), Focus::Diff) => self.top = usize::MAX,
            (_, Some(Nav::PageUp), _) => self.top = self.top.saturating_sub(self.page),
            (_, Some(Nav::PageDown | Nav::Toggle), _) => {
                self.top = self.top.saturating_add(self.page);
            }
        }
        Reaction::Stay
    }
}

impl ChangesPane {
    fn files(&self) -> &[FileChange] {
        match self.listing.latest() {
            Some((_, Ok(listing))) => &listing.report.files,
            _ => &[],
        }
    }

    /// Where the chosen file is in the list, or its neighbour if it has gone.
    fn place(&self) -> usize {
        let files = self.files();
        let before = files.partition_point(|file| Some(&file.path) < self.chosen.as_ref());
        before.min(files.len().saturating_sub(1))
    }

    fn choose(&mut self, place: usize) {
        let path = self.files().get(place).map(|file| file.path.clone());
        if path.is_some() && path != self.chosen {
            (self.chosen, self.top) = (path, 0);
        }
    }

    fn list(&mut self, around: &Surroundings) {
        let wanted = (around.agent.session().id().clone(), self.edition.load(Ordering::Relaxed));
        let (changes, agent) = (self.changes.clone(), around.agent.clone());
        self.listing.want(wanted, async move {
            let report = changes.report(&agent).await?;
            Ok(ChangeListing {
                total: report.files.iter().filter_map(|file| file.lines).sum(),
                report,
            })
        });
        self.choose(self.place());
        if self.files().is_empty() {
            self.focus = Focus::List;
        }
    }

    fn lay_out(&mut self, canvas: &Canvas) {
        let (Some((listing, _)), Some(file)) =
            (self.listing.latest(), self.files().get(self.place()))
        else {
            return;
        };
        let FileChange { path, patches, .. } = file.clone();
        let (width, theme) = (canvas.narrowed(1).width, canvas.theme.clone());
        let layout = DiffLayoutKey { listing: listing.clone(), path, width, theme };
        let highlighter = canvas.highlighter.waiting();
        self.diff.want(layout.clone(), async move {
            let fetch = |index: usize| patches[index].unified();
            let unified: String = stream::iter(0..patches.len()).then(fetch).try_collect().await?;
            let DiffLayoutKey { path, width, theme, .. } = layout;
            let render = move || {
                diff::render(
                    &path,
                    &diff::shortened(&unified, MOST_LINES),
                    width,
                    &theme,
                    &highlighter,
                )
            };
            Ok(task::spawn_blocking(render).await?)
        });
    }
}
