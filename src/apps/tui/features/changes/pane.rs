//! The pane's state, and how keys move about in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Review;
use super::layout::{Columns, DiffLayout};
use super::listing::Listing;
use super::notes::{Author, Note, version};
use crate::apps::tui::composer::Editor;
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::state::background::Background;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke, TextSearch, Typed, WHEEL_ROWS};
use crate::apps::tui::widgets::list::List;
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::core::agent::Agent;
use crate::log::SessionId;
use crate::seams::changes::{ChangeKind, ChangeScope, Excerpt, FileChange, Staged};
use crate::seams::checkpoints::Move;
use crate::support::task;

/// The steps of `+` and `-`. The last is more than any file that has a diff can hold.
const CONTEXTS: [usize; 4] = [3, 10, 30, 1 << 24];
/// From this width on, each of two columns holds an ordinary line of code.
const WIDE: usize = 130;
/// The rows that stay in sight above a place that the user jumps to.
const LEAD_IN: usize = 3;

pub struct ChangesPane {
    pub review: Arc<Review>,
    pub agent: Arc<Agent>,
    /// With none, the first listing chooses, and that choice stays.
    pub asked: Option<ChangeScope>,
    pub listing: Background<ListingKey, Listing>,
    pub staging: Background<(SessionId, u64), BTreeMap<String, Staged>>,
    pub found: Background<(Move, String), BTreeSet<String>>,
    pub diff: Background<LayoutKey, DiffLayout>,
    /// What the cursor's and the top's rows were counted in.
    counted_in: Option<LayoutKey>,
    /// The places in the listing of the files that match the search.
    pub shown: Vec<usize>,
    /// By path, so that it stays chosen as files come and go around it.
    pub chosen: Option<String>,
    pub focus: Focus,
    pub file_list: List,
    pub top: usize,
    /// How many rows of the diff are in sight, and the pane's row at which they start.
    pub room: usize,
    pub diff_top: usize,
    pub cursor: usize,
    /// The row at which a selection began.
    pub mark: Option<usize>,
    /// Where the cursor goes once the next file is laid out.
    landing: Landing,
    context: usize,
    /// With none, the width decides.
    columns: Option<Columns>,
    drawn_in: Columns,
    pub search: TextSearch,
    pub comment: Option<(Editor, Note)>,
    had_keys: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    List,
    /// The diff has the whole pane.
    Diff,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Landing {
    /// On the first match, or else the first note, or else the first hunk.
    Start,
    LastHunk,
}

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

impl Pane for ChangesPane {
    fn title(&self) -> String {
        "Changes".to_owned()
    }

    fn view(&mut self, around: &Surroundings, canvas: &Canvas) -> Panel {
        self.agent = around.agent.clone();
        // The user may have been in an editor or a shell meanwhile.
        if !std::mem::replace(&mut self.had_keys, around.pane_has_keys) && around.pane_has_keys {
            self.review.look_again();
        }
        self.list();
        self.lay_out(canvas);
        self.draw(canvas)
    }

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        if self.comment.is_some() {
            self.type_comment(stroke);
            return Reaction::Stay;
        }
        match self.search.input(stroke) {
            Some(Typed::Changed { .. }) => self.land(),
            Some(Typed::Kept | Typed::Unused) => {}
            None => return self.navigate(stroke),
        }
        Reaction::Stay
    }

    fn takes_every_key(&self) -> bool {
        self.comment.is_some() || self.search.is_typing()
    }
}

impl ChangesPane {
    pub fn new(review: Arc<Review>, screen: &Screen) -> Self {
        Self {
            review,
            agent: screen.agent(),
            asked: None,
            listing: Background::new(screen),
            staging: Background::new(screen),
            found: Background::new(screen),
            diff: Background::new(screen),
            counted_in: None,
            shown: Vec::new(),
            chosen: None,
            focus: Focus::List,
            file_list: List::default(),
            top: 0,
            room: 1,
            diff_top: 0,
            cursor: 0,
            mark: None,
            landing: Landing::Start,
            context: 0,
            columns: None,
            drawn_in: Columns::One,
            search: TextSearch::default(),
            comment: None,
            had_keys: true,
        }
    }

    fn navigate(&mut self, stroke: &Stroke) -> Reaction<()> {
        let at = self.place();
        let page = self.room.saturating_sub(1).max(1).cast_signed();
        let wheel = WHEEL_ROWS.cast_signed();
        let is_searching = !self.search.is_empty();
        match (stroke, stroke.nav(), self.focus) {
            (Stroke::Click(row), ..) => self.click(*row),
            (Stroke::Wheel(Nav::Previous), ..) => self.scroll(-wheel),
            (Stroke::Wheel(_), ..) => self.scroll(wheel),
            (_, None, _) => return Reaction::Pass,
            (_, Some(Nav::Search), _) => self.search.begin(0),
            (_, Some(Nav::Close), _) if self.mark.is_some() => self.mark = None,
            (_, Some(Nav::Close), Focus::Diff) => self.focus = Focus::List,
            (_, Some(Nav::Close), Focus::List) if is_searching => {
                self.search = TextSearch::default()
            }
            (_, Some(Nav::Close), Focus::List) => return Reaction::Close,
            (_, Some(Nav::NextMatch), _) if is_searching => self.jump(&self.matches(), 1),
            (_, Some(Nav::PreviousMatch), _) if is_searching => self.jump(&self.matches(), -1),
            (_, Some(Nav::Accept), Focus::List) => self.focus = Focus::Diff,
            (_, Some(Nav::Next), Focus::List) | (_, Some(Nav::Advance | Nav::NextMatch), _) => {
                self.choose(at + 1);
            }
            (_, Some(Nav::Previous), Focus::List)
            | (_, Some(Nav::Retreat | Nav::PreviousMatch), _) => self.choose(at.saturating_sub(1)),
            (_, Some(Nav::First), Focus::List) => self.choose(0),
            (_, Some(Nav::Last), Focus::List) => self.choose(self.shown.len().saturating_sub(1)),
            (_, Some(Nav::Previous), Focus::Diff) => self.move_to(self.cursor.saturating_sub(1)),
            (_, Some(Nav::Next | Nav::Accept), Focus::Diff) => self.move_to(self.cursor + 1),
            (_, Some(Nav::First), Focus::Diff) => self.move_to(0),
            (_, Some(Nav::Last), Focus::Diff) => self.move_to(usize::MAX),
            (_, Some(Nav::PageUp), _) => self.scroll(-page),
            (_, Some(Nav::PageDown | Nav::Toggle), _) => self.scroll(page),
        }
        Reaction::Stay
    }

    fn click(&mut self, row: usize) {
        if let Some(below) = row.checked_sub(self.diff_top) {
            self.move_to(self.top + below);
            self.focus = Focus::Diff;
        } else if let Some(place) = row.checked_sub(1).and_then(|row| self.file_list.place_at(row))
        {
            self.choose(place);
        }
    }

    /// `None` while another scope is on its way.
    pub fn listed(&self) -> Option<&Listing> {
        let (key, listing) = self.listing.latest()?;
        listing.as_ref().ok().filter(|_| key.asked == self.asked)
    }

    pub fn files(&self) -> &[FileChange] {
        self.listed().map_or(&[], |listing| &listing.report.files)
    }

    /// The file at that place among those that are shown.
    pub fn file_at(&self, place: usize) -> Option<&FileChange> {
        self.files().get(*self.shown.get(place)?)
    }

    /// Where the chosen file is among those that are shown, or its neighbour if it has gone.
    pub fn place(&self) -> usize {
        let path = |index: &usize| self.files().get(*index).map(|file| &file.path);
        let before = self.shown.partition_point(|index| path(index) < self.chosen.as_ref());
        before.min(self.shown.len().saturating_sub(1))
    }

    /// The chosen file's rows, once they have been on the screen.
    pub fn layout(&self) -> Option<&DiffLayout> {
        let (key, layout) = self.diff.latest()?;
        layout
            .as_ref()
            .ok()
            .filter(|_| Some(&key.path) == self.chosen.as_ref() && !self.shown.is_empty())
    }

    /// The selection, or else the cursor's row.
    pub fn selected_rows(&self) -> Range<usize> {
        let mark = self.mark.unwrap_or(self.cursor);
        mark.min(self.cursor)..mark.max(self.cursor) + 1
    }

    fn choose(&mut self, place: usize) {
        let path = self.file_at(place).map(|file| file.path.clone());
        if path.is_some() && path != self.chosen {
            self.chosen = path;
            self.counted_in = None;
            self.mark = None;
            self.landing = Landing::Start;
        }
    }

    fn list(&mut self) {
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

    fn lay_out(&mut self, canvas: &Canvas) {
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

    /// Puts the cursor where it belongs in rows that have just been laid out.
    fn follow_layout(&mut self, line_before: Option<usize>) {
        let (Some(layout), Some((key, _))) = (self.layout(), self.diff.latest()) else { return };
        if self.counted_in.as_ref() == Some(key) {
            return;
        }
        for (id, text) in &layout.anchors {
            self.review.notebook(&self.agent).anchor(*id, text.clone());
        }
        let reaches = |row: &usize| layout.line_number_at(*row) >= line_before;
        let same_line = (0..layout.rows.len()).find(reaches).unwrap_or(usize::MAX);
        let is_same_file = self.counted_in.replace(key.clone()).is_some();
        self.mark = None;
        if is_same_file {
            let height = self.cursor.saturating_sub(self.top);
            self.move_to(same_line);
            self.top = self.cursor.saturating_sub(height);
        } else {
            self.land();
        }
    }

    fn land(&mut self) {
        let Some(layout) = self.layout() else { return };
        let hunks = layout.hunk_starts();
        let row = match self.landing {
            Landing::LastHunk => hunks.last().copied(),
            Landing::Start => {
                let note = layout.rows.iter().position(|row| row.note.is_some());
                self.matches().first().copied().or(note).or(hunks.first().copied())
            }
        };
        self.top = 0;
        self.reveal(row.unwrap_or(0));
    }

    fn matches(&self) -> Vec<usize> {
        let Some(layout) = self.layout().filter(|_| !self.search.is_empty()) else {
            return Vec::new();
        };
        let holds_it = |line: &usize| self.search.is_in(&layout.lines[*line].text);
        layout.starts_where(|row| row.note.is_none() && row.lines.iter().any(holds_it))
    }

    /// Moves the cursor, and the view no more than it must.
    fn move_to(&mut self, row: usize) {
        let count = self.layout().map_or(0, |layout| layout.rows.len());
        self.cursor = row.min(count.saturating_sub(1));
        self.top = self.top.max((self.cursor + 1).saturating_sub(self.room)).min(self.cursor);
    }

    fn reveal(&mut self, row: usize) {
        if row < self.top || row + LEAD_IN >= self.top + self.room {
            self.top = row.saturating_sub(LEAD_IN);
        }
        self.cursor = row;
    }

    fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
        self.move_to(self.cursor.saturating_add_signed(rows));
    }

    /// Goes to the next or the previous of those rows, and after the last to the neighbouring file.
    fn jump(&mut self, rows: &[usize], direction: isize) {
        let next = rows.iter().find(|row| **row > self.cursor);
        let previous = rows.iter().rfind(|row| **row < self.cursor);
        self.focus = Focus::Diff;
        match if direction > 0 { next } else { previous } {
            Some(row) => self.reveal(*row),
            None => self.choose(self.place().saturating_add_signed(direction)),
        }
    }

    pub fn go_to_hunk(&mut self, direction: isize) {
        let starts = self.layout().map(DiffLayout::hunk_starts).unwrap_or_default();
        self.jump(&starts, direction);
        if direction < 0 && self.counted_in.is_none() {
            self.landing = Landing::LastHunk;
        }
    }

    /// Goes round to the first after the last.
    pub fn next_note(&mut self) {
        let rows =
            self.layout().map(|it| it.starts_where(|row| row.note.is_some())).unwrap_or_default();
        if let Some(row) = rows.iter().find(|row| **row > self.cursor) {
            self.focus = Focus::Diff;
            return self.reveal(*row);
        }
        let notebook = self.review.notebook(&self.agent);
        let has_notes = |place: &usize| {
            self.file_at(*place)
                .is_some_and(|file| !notebook.about(&file.path, self.files()).is_empty())
        };
        let at = self.place();
        let next = (at + 1..self.shown.len()).chain(0..=at).find(has_notes);
        drop(notebook);
        let Some(next) = next else { return };
        self.focus = Focus::Diff;
        self.choose(next);
        if let Some(row) = rows.first().filter(|_| next == at) {
            self.reveal(*row);
        }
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

    pub fn toggle_selection(&mut self) {
        self.focus = Focus::Diff;
        self.mark = if self.mark.is_some() { None } else { Some(self.cursor) };
    }

    pub fn toggle_seen(&mut self) {
        let at = self.place();
        let Some(file) = self.file_at(at) else { return };
        let mut notebook = self.review.notebook(&self.agent);
        let is_seen = notebook.toggle_seen(file);
        let is_unseen =
            |place: &usize| self.file_at(*place).is_some_and(|it| !notebook.has_seen(it));
        let next = (at + 1..self.shown.len()).chain(0..at).find(is_unseen);
        drop(notebook);
        if let Some(next) = next.filter(|_| is_seen) {
            self.choose(next);
        }
    }

    fn note_at_cursor(&self) -> Option<Note> {
        let id =
            self.layout()?.rows.get(self.cursor)?.note.filter(|_| self.focus == Focus::Diff)?;
        self.review.notebook(&self.agent).notes.iter().find(|note| note.id == id).cloned()
    }

    /// On a comment, this edits it.
    pub fn begin_comment(&mut self) {
        let Some(file) = self.file_at(self.place()) else { return };
        let in_diff = self.layout().filter(|_| self.focus == Focus::Diff);
        let place = in_diff.and_then(|layout| layout.place_of(self.selected_rows()));
        let new = Note {
            id: 0,
            author: Author::User,
            path: file.path.clone(),
            place,
            text: String::new(),
        };
        let note = self.note_at_cursor().filter(|note| note.author == Author::User).unwrap_or(new);
        let mut field = Editor::single_line();
        field.set_text(&note.text);
        self.comment = Some((field, note));
    }

    fn type_comment(&mut self, stroke: &Stroke) {
        let Some((mut field, note)) = self.comment.take() else { return };
        match stroke.nav_while_typing() {
            Some(Nav::Close) => {}
            Some(Nav::Accept) => {
                let text = field.text().trim().to_owned();
                let mut notebook = self.review.notebook(&self.agent);
                notebook.remove(|old| old.id == note.id);
                if !text.is_empty() {
                    notebook.add(Note { text, ..note });
                }
            }
            _ => {
                stroke.apply_to(&mut field);
                self.comment = Some((field, note));
            }
        }
    }

    pub fn delete_note(&mut self) {
        if let Some(note) = self.note_at_cursor() {
            self.review.notebook(&self.agent).remove(|other| other.id == note.id);
        }
    }
}
