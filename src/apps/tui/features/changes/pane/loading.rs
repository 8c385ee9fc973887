//! Asks for what the pane shows, in the scope and the form that the user has chosen: the files, those
//! that match the search, and the rows of the chosen one's diff.

use std::sync::atomic::Ordering;

use super::{ChangesPane, Focus};
use crate::apps::tui::features::changes::layout::{Columns, DiffLayout};
use crate::apps::tui::features::changes::notes::version;
use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::log::SessionId;
use crate::seams::changes::{ChangeKind, ChangeScope, Excerpt, FileChange};
use crate::support::task;

/// The steps of `+` and `-`. The last is more than any file that has a diff can hold.
const CONTEXTS: [usize; 4] = [3, 10, 30, 1 << 24];
/// From this width on, each of two columns holds an ordinary line of code.
const WIDE: usize = 130;

#[derive(PartialEq)]
pub struct ListingKey {
    session: SessionId,
    edition: u64,
    pub asked: Option<ChangeScope>,
}

/// All that the rows of a diff depend on.
#[derive(Clone)]
pub struct LayoutKey {
    pub path: String,
    version: u64,
    notes: u64,
    context: usize,
    columns: Columns,
    width: usize,
    theme: Theme,
}

impl PartialEq for LayoutKey {
    fn eq(&self, other: &Self) -> bool {
        let facts = |it: &Self| (it.version, it.notes, it.context, it.columns, it.width);
        self.path == other.path && facts(self) == facts(other) && self.theme.is(&other.theme)
    }
}

impl ChangesPane {
    pub(super) fn list(&mut self) {
        let session = self.agent.session().id().clone();
        let edition = self.review.edition.load(Ordering::Relaxed);
        let scope = self.asked.clone().or_else(|| Some(self.listed()?.scope.clone()));
        let key = ListingKey { session: session.clone(), edition, asked: self.asked.clone() };
        self.listing.want(key, self.review.clone().list(self.agent.clone(), scope));
        if !self.files().is_empty() {
            let changes = self.review.changes.clone();
            let agent = self.agent.clone();
            self.staging.want((session, edition), async move { changes.staging(&agent).await });
        }
        self.filter();
        self.choose(self.place());
        if self.shown.is_empty() {
            self.focus = Focus::List;
        }
    }

    fn filter(&mut self) {
        let compared = self.listed().and_then(|listing| listing.report.compared.clone());
        if let Some(compared) = compared.filter(|_| !self.search.is_empty()) {
            let needle = self.search.needle().to_owned();
            let changes = self.review.changes.clone();
            let agent = self.agent.clone();
            let key = (compared.clone(), needle.clone());
            self.found.want(key, async move { changes.search(&agent, compared, needle).await });
        }
        let found = self.found.latest().filter(|((_, needle), _)| needle == self.search.needle());
        let matches = |file: &FileChange| match found {
            // Until the lines have been searched, no file is ruled out.
            Some((_, Ok(found))) => found.contains(&file.path) || self.search.is_in(&file.path),
            _ => true,
        };
        let files = self.files().iter().enumerate();
        self.shown = files.filter(|(_, file)| matches(file)).map(|(index, _)| index).collect();
    }

    pub(super) fn lay_out(&mut self, canvas: &Canvas) {
        let Some(file) = self.file_at(self.place()).cloned() else { return };
        let inner = canvas.narrowed(1);
        let by_width = if inner.width >= WIDE { Columns::Two } else { Columns::One };
        self.drawn_in = self.columns.unwrap_or(by_width);
        let has_two_sides = !matches!(file.kind, ChangeKind::Added | ChangeKind::Deleted);
        let columns = if has_two_sides && !canvas.plain { self.drawn_in } else { Columns::One };
        let notebook = self.review.notebook(&self.agent);
        let notes = notebook.about(&file.path, self.files());
        let key = LayoutKey {
            path: file.path.clone(),
            version: version(&file),
            notes: notebook.edition,
            context: CONTEXTS[self.context],
            columns,
            width: inner.width,
            theme: canvas.theme.clone(),
        };
        drop(notebook);
        let places = notes.iter().filter_map(|note| note.place.as_ref());
        let around = places.filter(|place| !place.is_removed).map(|place| place.last).collect();
        let excerpt = Excerpt { context: key.context, around };
        let mut resources = inner.resources();
        resources.highlighter = resources.highlighter.waiting();
        let line_before = self.layout().and_then(|layout| layout.line_number_at(self.cursor));
        self.diff.want(key, async move {
            let mut unified = String::new();
            for patch in &file.patches {
                unified += &patch.excerpt(excerpt.clone()).await?;
            }
            let lay_out =
                move || DiffLayout::new(file, &unified, &notes, columns, &resources.canvas(1));
            Ok(task::spawn_blocking(lay_out).await?)
        });
        self.follow_layout(line_before);
    }

    pub fn set_scope(&mut self, scope: ChangeScope) {
        self.asked = Some(scope);
        self.shown.clear();
        self.counted_in = None;
        self.focus = Focus::List;
    }

    pub fn next_scope(&mut self) {
        let current = self.asked.as_ref().or(self.listed().map(|listing| &listing.scope));
        self.set_scope(match current {
            Some(ChangeScope::Turn) => ChangeScope::Session,
            Some(ChangeScope::Session) | None => ChangeScope::Uncommitted,
            Some(ChangeScope::Uncommitted) => ChangeScope::Branch(None),
            Some(ChangeScope::Branch(_)) => ChangeScope::Turn,
        });
    }

    pub fn more_context(&mut self) {
        self.context = (self.context + 1).min(CONTEXTS.len() - 1);
    }

    pub fn less_context(&mut self) {
        self.context = self.context.saturating_sub(1);
    }

    pub fn toggle_columns(&mut self) {
        self.drawn_in = if self.drawn_in == Columns::One { Columns::Two } else { Columns::One };
        self.columns = Some(self.drawn_in);
    }
}
