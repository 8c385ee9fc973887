//! The pane itself: it ties a feed to a browser, and hears the keys that move about.

use std::sync::Arc;

use super::browser::{Browser, SeekDirection};
use super::feed::{EventTap, Feed};
use super::fold::{RowKind, Trajectory, TrajectoryRow};
use super::view;
use crate::apps::tui::composer::Editor;
use crate::apps::tui::input::Nav;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Panel, Reaction, Stroke, WHEEL_ROWS};
use crate::apps::tui::widgets::pane::Pane;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::log::Seq;

pub struct TrajectoryPane {
    screen: Screen,
    tap: EventTap,
    feed: Option<Feed>,
    pub browser: Browser,
    /// The search, while it is being typed.
    typing: Option<Editor>,
    /// The pane's row at which the list was last drawn.
    list_top: usize,
}

impl TrajectoryPane {
    pub fn new(screen: &Screen, tap: &EventTap) -> Self {
        let (feed, browser, typing, list_top) = Default::default();
        Self { screen: screen.clone(), tap: tap.clone(), feed, browser, typing, list_top }
    }

    /// `None` unless the log has been read.
    pub fn with<T>(&mut self, use_it: impl FnOnce(&Trajectory, &mut Browser) -> T) -> Option<T> {
        let fed = self.feed.as_ref()?.fed.lock();
        let trajectory = fed.as_ref()?.as_ref().ok()?;
        // Several keys may come between frames, and each must meet the list as it would be.
        self.browser.catch_up(trajectory);
        Some(use_it(trajectory, &mut self.browser))
    }

    fn type_query(&mut self, stroke: &Stroke) -> Option<()> {
        let field = self.typing.as_mut()?;
        let query = match stroke.nav_while_typing() {
            Some(Nav::Accept) => self.typing.take()?.text(),
            Some(Nav::Close) => self.typing.take().map(|_| String::new())?,
            _ => stroke.apply_to(field).then(|| field.text())?,
        };
        if query != self.browser.filter().query {
            self.browser.refilter(|filter| filter.query = query);
        }
        Some(())
    }

    fn navigate(&mut self, nav: Nav, rows: usize, around: &mut Surroundings) -> Reaction<()> {
        self.with(|_, _| ());
        let (at, page) = (self.browser.place(), self.browser.list.in_sight().len().max(2) - 1);
        let is_searching = self.browser.needle().is_some();
        let direction = if matches!(nav, Nav::Advance | Nav::NextMatch) {
            SeekDirection::On
        } else {
            SeekDirection::Back
        };
        let mut seek = |is_it: fn(&TrajectoryRow) -> bool, none: &str| {
            if self.with(|trajectory, browser| browser.seek(trajectory, direction, is_it))
                != Some(true)
            {
                around.flash(none);
            }
        };
        match nav {
            Nav::Advance | Nav::Retreat => {
                seek(|row| row.kind == RowKind::Turn, "There is no turn")
            }
            Nav::NextMatch | Nav::PreviousMatch if is_searching => {
                seek(|row| row.kind != RowKind::Turn, "Nothing matches");
            }
            Nav::NextMatch | Nav::PreviousMatch => {
                seek(TrajectoryRow::is_trouble, "Nothing here went wrong")
            }
            Nav::Previous => self.browser.go_to(at.saturating_sub(rows)),
            Nav::Next => self.browser.go_to(at + rows),
            Nav::PageUp => self.browser.go_to(at.saturating_sub(page)),
            Nav::PageDown | Nav::Toggle => self.browser.go_to(at + page),
            Nav::First => self.browser.go_to(0),
            Nav::Last => self.browser.go_to(usize::MAX),
            Nav::Search => {
                self.typing = Some(Editor::single_line());
                self.browser.refilter(|filter| filter.query.clear());
            }
            // The selection stays, so what was found is seen among its neighbours.
            Nav::Close if self.browser.filter().is_narrow() => {
                self.browser.go_to(at);
                self.browser.refilter(|filter| (filter.origins, filter.query) = Default::default());
            }
            Nav::Close => return Reaction::Close,
            Nav::Accept => return Reaction::Pass,
        }
        Reaction::Stay
    }

    fn hints(&self) -> Vec<(Nav, &'static str)> {
        match self.browser.filter() {
            _ if self.typing.is_some() => vec![(Nav::Accept, "keep"), (Nav::Close, "cancel")],
            filter if filter.is_narrow() => vec![(Nav::Close, "show all")],
            _ => vec![(Nav::NextMatch, "trouble"), (Nav::Search, "search")],
        }
    }
}

impl Pane for TrajectoryPane {
    fn title(&self) -> String {
        "Trajectory".to_owned()
    }

    fn view(&mut self, around: &Surroundings, canvas: &Canvas) -> Panel {
        let is_stale = |feed: &mut Feed| !Arc::ptr_eq(&feed.agent, around.agent);
        if self.feed.take_if(is_stale).is_some() {
            self.browser = Browser::default();
        }
        let hints = self.hints();
        let feed =
            self.feed.get_or_insert_with(|| Feed::start(&self.tap, around.agent, &self.screen));
        let remark = |scope, text: &str| canvas.paragraph(" ".into(), scope, text).into();
        let frame = match &*feed.fed.lock() {
            None => remark("muted", "Reading the log"),
            Some(Err(reason)) => remark("error", reason),
            Some(Ok(trajectory)) if trajectory.rows.is_empty() => {
                remark("muted", "Nothing yet. What the model is sent and says will be listed here.")
            }
            Some(Ok(trajectory)) => {
                if !self.browser.catch_up(trajectory) {
                    self.screen.repaint();
                }
                let drawn = view::draw(trajectory, &mut self.browser, self.typing.as_mut(), canvas);
                self.list_top = drawn.list_top;
                drawn.frame
            }
        };
        Panel { frame, hints }
    }

    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> Reaction<()> {
        if self.type_query(stroke).is_some() {
            return Reaction::Stay;
        }
        let nav = if self.typing.is_some() { stroke.nav_while_typing() } else { stroke.nav() };
        match (stroke, nav) {
            (Stroke::Click(row), _) => {
                let row = row.checked_sub(self.list_top);
                if let Some(place) = row.and_then(|row| self.browser.list.place_at(row)) {
                    self.browser.go_to(place);
                }
                Reaction::Stay
            }
            (Stroke::Wheel(nav), _) => self.navigate(*nav, WHEEL_ROWS, around),
            (_, Some(nav)) => self.navigate(nav, 1, around),
            (_, None) => Reaction::Pass,
        }
    }

    fn takes_every_key(&self) -> bool {
        self.typing.is_some()
    }

    fn selected(&self) -> Option<Seq> {
        let fed = self.feed.as_ref()?.fed.lock();
        Some(self.browser.selected(fed.as_ref()?.as_ref().ok()?)?.seq)
    }
}
