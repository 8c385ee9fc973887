//! The pane's state, and what can be read from it.

mod comments;
mod loading;
mod movement;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use self::loading::{LayoutKey, ListingKey};
use super::Review;
use super::layout::{Columns, DiffLayout};
use super::listing::Listing;
use super::notes::Note;
use crate::apps::tui::composer::Editor;
use crate::apps::tui::state::background::Background;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke, TextSearch, Typed};
use crate::apps::tui::widgets::list::List;
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::core::agent::Agent;
use crate::log::SessionId;
use crate::seams::changes::{ChangeScope, FileChange, Staged};
use crate::seams::checkpoints::Move;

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
}
