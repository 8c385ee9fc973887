//! The pager's place, its folds and its search. Every method may wait for the disk.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ratatui::text::Line;

use super::entries::PagedEntries;
use super::search::Matches;
use super::{Page, PagerRequest};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::transcript::Detail;
use crate::apps::tui::widgets::canvas::{CanvasResources, Lines};

pub struct Reader {
    entries: PagedEntries,
    resources: CanvasResources,
    height: usize,
    top: Place,
    /// The entry that a key would fold or unfold. It follows the page.
    selected: usize,
    unfolds_all: bool,
    /// The entries that are the other way than the rest.
    toggled: HashSet<usize>,
    /// The entry that is unfolded only to show a match.
    revealed: Option<usize>,
    /// The entries on the page.
    laid_out: HashMap<(usize, Detail), Arc<LaidOut>>,
    search_start: Place,
    matches: Matches,
    /// The match that the user is at, and its row.
    current_match: Option<(usize, Place)>,
}

/// A row of an entry.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    entry: usize,
    row: usize,
}

struct LaidOut {
    rows: Lines,
    /// The first row after the gap that sets the entry off.
    heading: usize,
    can_unfold: bool,
}

const END: Place = Place { entry: usize::MAX, row: usize::MAX };

impl Reader {
    /// Starts at the end, with everything folded.
    pub fn new(entries: PagedEntries, resources: CanvasResources) -> Self {
        Self {
            entries,
            resources,
            height: 1,
            top: END,
            selected: usize::MAX,
            unfolds_all: false,
            toggled: HashSet::new(),
            revealed: None,
            laid_out: HashMap::new(),
            search_start: END,
            matches: Matches::default(),
            current_match: None,
        }
    }

    /// Carries out the requests in order, and draws the page that they lead to.
    pub fn serve(&mut self, requests: Vec<PagerRequest>) -> anyhow::Result<Page> {
        if self.entries.count() == 0 {
            return Ok(Page::default());
        }
        let mut requests = requests.into_iter().peekable();
        while let Some(request) = requests.next() {
            match request {
                PagerRequest::Resize(resources, height) => {
                    self.resources = resources;
                    self.height = height.max(1);
                    self.laid_out.clear();
                }
                PagerRequest::Move(nav) => self.navigate(nav)?,
                PagerRequest::PreviousPrompt => {
                    self.jump(self.prompts().filter(|place| *place < self.top).max());
                }
                PagerRequest::NextPrompt => {
                    self.jump(self.prompts().filter(|place| *place > self.top).min())
                }
                PagerRequest::UnfoldAll => {
                    self.unfolds_all = !self.unfolds_all;
                    self.toggled.clear();
                    self.revealed = None;
                }
                // A search reads the whole log, so one that more typing has outdated is skipped.
                PagerRequest::Find(_) if matches!(requests.peek(), Some(PagerRequest::Find(_))) => {
                }
                PagerRequest::Find(needle) => self.find(needle)?,
            }
            self.settle()?;
        }
        self.page()
    }

    fn navigate(&mut self, nav: Nav) -> anyhow::Result<()> {
        let page = self.height.saturating_sub(1).max(1);
        let total = self.matches.total();
        let current = self.current_match.map_or(0, |(index, _)| index);
        match nav {
            Nav::Previous => self.scroll_up(1)?,
            Nav::Next => self.scroll_down(1)?,
            Nav::PageUp => self.scroll_up(page)?,
            Nav::PageDown | Nav::Toggle => self.scroll_down(page)?,
            Nav::First => self.jump(Some(Place::default())),
            Nav::Last => self.jump(Some(END)),
            Nav::Advance => self.select(self.selected.saturating_add(1)..self.entries.count())?,
            Nav::Retreat => self.select((0..self.selected.min(self.entries.count())).rev())?,
            Nav::Accept => self.toggle()?,
            Nav::Search => self.search_start = self.top,
            Nav::NextMatch if total > 0 => self.go_to_match((current + 1) % total)?,
            Nav::PreviousMatch if total > 0 => self.go_to_match((current + total - 1) % total)?,
            _ => {}
        }
        Ok(())
    }

    fn prompts(&self) -> impl Iterator<Item = Place> {
        self.entries.prompts().iter().map(|&entry| Place { entry, row: 0 })
    }

    fn detail(&self, entry: usize) -> Detail {
        let is_unfolded = self.unfolds_all != self.toggled.contains(&entry);
        if is_unfolded || self.revealed == Some(entry) { Detail::Full } else { Detail::Brief }
    }

    fn lay_out(&mut self, number: usize) -> anyhow::Result<Arc<LaidOut>> {
        let detail = self.detail(number);
        if let Some(known) = self.laid_out.get(&(number, detail)) {
            return Ok(known.clone());
        }
        let before = number.checked_sub(1).map(|number| self.entries.get(number)).transpose()?;
        let entry = self.entries.get(number)?;
        let canvas = self.resources.canvas(usize::MAX);
        let mut rows = entry.lead_in(before.as_deref(), &canvas);
        let heading = rows.len();
        let lines = entry.view(&canvas, detail).into_iter();
        rows.extend(lines.flat_map(|line| text::fold(line, canvas.width)));
        let laid_out = Arc::new(LaidOut { rows, heading, can_unfold: entry.can_unfold(&canvas) });
        self.laid_out.insert((number, detail), laid_out.clone());
        Ok(laid_out)
    }

    fn jump(&mut self, to: Option<Place>) {
        if let Some(place) = to {
            self.top = place;
            self.selected = place.entry;
        }
    }

    fn scroll_up(&mut self, mut rows: usize) -> anyhow::Result<()> {
        while rows > self.top.row && self.top.entry > 0 {
            rows -= self.top.row;
            let entry = self.top.entry - 1;
            self.top = Place { entry, row: self.lay_out(entry)?.rows.len() };
        }
        self.top.row = self.top.row.saturating_sub(rows);
        Ok(())
    }

    fn scroll_down(&mut self, rows: usize) -> anyhow::Result<()> {
        self.top.row += rows;
        loop {
            let length = self.lay_out(self.top.entry)?.rows.len();
            if self.top.row < length || self.top.entry + 1 == self.entries.count() {
                return Ok(());
            }
            self.top = Place { entry: self.top.entry + 1, row: self.top.row - length };
        }
    }

    /// The rows of the page, from the top.
    fn visible(&mut self) -> anyhow::Result<Vec<Place>> {
        let mut places = Vec::new();
        let mut first_row = self.top.row;
        for entry in self.top.entry..self.entries.count() {
            let rows = std::mem::take(&mut first_row)..self.lay_out(entry)?.rows.len();
            places.extend(rows.take(self.height - places.len()).map(|row| Place { entry, row }));
            if places.len() == self.height {
                break;
            }
        }
        Ok(places)
    }

    /// Keeps the page full and the selection on it, and forgets the entries that have left it.
    fn settle(&mut self) -> anyhow::Result<()> {
        self.top.entry = self.top.entry.min(self.entries.count() - 1);
        self.top.row = self.top.row.min(self.lay_out(self.top.entry)?.rows.len());
        let missing = self.height - self.visible()?.len();
        self.scroll_up(missing)?;
        let visible = self.visible()?;
        let mut choices = Vec::new();
        for place in &visible {
            let laid_out = self.lay_out(place.entry)?;
            if laid_out.can_unfold && place.row >= laid_out.heading {
                choices.push(place.entry);
            }
        }
        let nearest = choices.iter().find(|entry| **entry >= self.selected).or(choices.last());
        self.selected = nearest.copied().unwrap_or(self.top.entry);
        let on_page = self.top.entry..=visible.last().map_or(self.top.entry, |last| last.entry);
        self.laid_out.retain(|(entry, _), _| on_page.contains(entry));
        Ok(())
    }

    /// Scrolls to that row, unless it is on the page.
    fn bring_into_view(&mut self, place: Place) -> anyhow::Result<()> {
        if !self.visible()?.contains(&place) {
            self.top = place;
            self.scroll_up(self.height / 3)?;
        }
        Ok(())
    }

    /// Selects the first of these entries that can be unfolded.
    fn select(&mut self, among: impl Iterator<Item = usize>) -> anyhow::Result<()> {
        for entry in among {
            if self.entries.get(entry)?.can_unfold(&self.resources.canvas(1)) {
                self.selected = entry;
                let row = self.lay_out(entry)?.heading;
                return self.bring_into_view(Place { entry, row });
            }
        }
        Ok(())
    }

    fn toggle(&mut self) -> anyhow::Result<()> {
        let entry = self.selected;
        if !self.lay_out(entry)?.can_unfold {
            return self.scroll_down(1);
        }
        let was_revealed = self.revealed.take_if(|revealed| *revealed == entry).is_some();
        if !was_revealed && !self.toggled.remove(&entry) {
            self.toggled.insert(entry);
        }
        // As much of it as fits is shown, from its heading on.
        let start = Place { entry, row: 0 };
        let last = Place { entry, row: self.lay_out(entry)?.rows.len().saturating_sub(1) };
        self.top = self.top.min(start);
        if !self.visible()?.contains(&last) {
            self.top = last;
            self.scroll_up(self.height - 1)?;
            self.top = self.top.min(start);
        }
        Ok(())
    }

    /// Goes to the first match from the search's start on, or else to the last before it.
    fn find(&mut self, needle: String) -> anyhow::Result<()> {
        self.matches = Matches::find(needle, &self.entries)?;
        self.current_match = None;
        self.revealed = None;
        self.top = self.search_start;
        self.settle()?;
        let Some(last) = self.matches.total().checked_sub(1) else { return Ok(()) };
        let Place { entry, row } = self.top;
        let laid_out = self.lay_out(entry)?;
        let above = self.matches.rows(&laid_out.rows[..row]).len().min(self.matches.within(entry));
        self.go_to_match(last.min(self.matches.before(entry) + above))
    }

    fn go_to_match(&mut self, index: usize) -> anyhow::Result<()> {
        let Some(found) = self.matches.get(index) else { return Ok(()) };
        self.revealed = None;
        let folded = self.lay_out(found.entry)?;
        if folded.can_unfold && self.matches.rows(&folded.rows).len() < found.of {
            self.revealed = Some(found.entry);
        }
        let laid_out = self.lay_out(found.entry)?;
        let rows = self.matches.rows(&laid_out.rows);
        // A match that is broken over two rows is in neither of them.
        let row = rows.get(found.nth).or(rows.last()).copied().unwrap_or(laid_out.heading);
        let place = Place { entry: found.entry, row };
        self.current_match = Some((index, place));
        self.selected = found.entry;
        self.bring_into_view(place)
    }

    fn page(&mut self) -> anyhow::Result<Page> {
        let visible = self.visible()?;
        let mut rows = Vec::new();
        let mut share_read = 0.0;
        for place in &visible {
            let laid_out = self.lay_out(place.entry)?;
            let row = laid_out.rows[place.row].clone();
            let is_selected = place.entry == self.selected && laid_out.can_unfold;
            let has_pointer = is_selected && place.row == laid_out.heading;
            rows.push(if has_pointer { self.with_pointer(row) } else { row });
            let entries = place.entry as f64 + (place.row + 1) as f64 / laid_out.rows.len() as f64;
            share_read = entries / self.entries.count() as f64;
        }
        let prompts = self.entries.prompts();
        let prompt = prompts.partition_point(|entry| *entry <= self.top.entry).max(1);
        let percent = format!("{}%", (share_read * 100.0).floor());
        let place = match prompts.len() {
            0 => percent,
            count => format!("prompt {prompt} of {count}, {percent}"),
        };
        let current = self.current_match;
        Ok(Page {
            rows,
            match_row: current.and_then(|(_, at)| visible.iter().position(|place| *place == at)),
            matches: current.map(|(index, _)| (index + 1, self.matches.total())),
            place,
        })
    }

    /// The pointer takes the place of the row's first cell, which is a margin or a mark.
    fn with_pointer(&self, mut row: Line<'static>) -> Line<'static> {
        let canvas = self.resources.canvas(1);
        let pointer = canvas.styled("ui.selected", canvas.theme.glyphs.pointer);
        if canvas.plain {
            return concat([pointer, " ".into(), row]);
        }
        if let Some(first) = row.spans.first_mut() {
            first.content = first.content.chars().skip(1).collect::<String>().into();
        }
        concat([pointer, row])
    }
}
