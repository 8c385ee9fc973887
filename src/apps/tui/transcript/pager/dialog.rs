//! The pager's side on the screen: it hears the keys, and shows the latest page.

use std::sync::Arc;

use parking_lot::Mutex;
use ratatui::text::Line;
use tokio::sync::mpsc::UnboundedSender;

use super::{Page, PagerRequest};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::concat;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{
    Dialog, Panel, Placement, Reaction, Stroke, TextSearch, Typed, WHEEL_ROWS,
};
use crate::apps::tui::widgets::surroundings::Surroundings;

/// The rule and the row under it.
const FOOT_ROWS: usize = 2;
const WIDTH_FOR_HINTS: usize = 72;

pub struct TranscriptDialog {
    title: &'static str,
    requests: UnboundedSender<PagerRequest>,
    page: Arc<Mutex<Page>>,
    /// The columns and rows that the reader was last told of.
    size: Option<(usize, usize)>,
    search: TextSearch,
}

impl TranscriptDialog {
    /// Whoever receives the requests puts each new page in the slot that this returns.
    pub fn new(
        title: &'static str,
        requests: UnboundedSender<PagerRequest>,
    ) -> (Self, Arc<Mutex<Page>>) {
        let page = Arc::<Mutex<Page>>::default();
        (
            Self { title, requests, page: page.clone(), size: None, search: TextSearch::default() },
            page,
        )
    }

    fn request(&self, request: PagerRequest) {
        // If the reader has failed, this dialog is about to be closed.
        let _ = self.requests.send(request);
    }

    /// Tells the reader if the canvas has another size than it knows of. Returns the page's height.
    pub fn fit(&mut self, canvas: &Canvas) -> usize {
        let height = canvas.height.saturating_sub(FOOT_ROWS).max(1);
        if self.size.replace((canvas.width, height)) != Some((canvas.width, height)) {
            let mut resources = canvas.resources();
            resources.highlighter = resources.highlighter.waiting();
            // A folded entry would otherwise name the key that opens the pager.
            resources.keys = Arc::default();
            self.request(PagerRequest::Resize(resources, height));
        }
        height
    }

    fn with_matches_marked(&self, page: &Page, canvas: &Canvas) -> Lines {
        let mark = |(index, row): (usize, &Line<'static>)| {
            let plain = row.to_string();
            if !self.search.is_in(&plain) {
                return row.clone();
            }
            let scope = if page.match_row == Some(index) { "ui.selected" } else { "ui.item" };
            canvas.matched(scope, &plain, &self.search.positions(&plain))
        };
        page.rows.iter().enumerate().map(mark).collect()
    }
}

/// Hints of the keys that no other dialog has, if there is room for them.
fn own_keys(canvas: &Canvas) -> Line<'static> {
    let hint = |commands: &[&str], word: &str| {
        let keys = commands.iter().filter_map(|id| canvas.keys.key_of(id));
        let keys: String = keys.map(|key| format!("{key} ")).collect();
        let hint = [canvas.styled("ui.key", &keys), canvas.styled("ui.hint", word)];
        (!keys.is_empty() && canvas.width >= WIDTH_FOR_HINTS).then(|| concat(hint))
    };
    let prompts = hint(&["transcript.previous-prompt", "transcript.next-prompt"], "prompts");
    canvas.dotted(prompts.into_iter().chain(hint(&["transcript.unfold-all"], "unfold all")))
}

impl Dialog for TranscriptDialog {
    type Answer = ();

    fn input(&mut self, stroke: &Stroke, _: &mut Surroundings) -> Reaction<()> {
        match (self.search.input(stroke), stroke.nav()) {
            (Some(Typed::Changed { .. }), _) => {
                self.request(PagerRequest::Find(self.search.needle().to_owned()));
            }
            (Some(Typed::Kept), _) => {}
            (Some(Typed::Unused), _) | (None, None) => return Reaction::Pass,
            (None, Some(Nav::Close)) => return Reaction::Close,
            (None, Some(nav)) => {
                if nav == Nav::Search {
                    self.search.begin(0);
                }
                let times = if matches!(stroke, Stroke::Wheel(_)) { WHEEL_ROWS } else { 1 };
                for _ in 0..times {
                    self.request(PagerRequest::Move(nav));
                }
            }
        }
        Reaction::Stay
    }

    fn view(&mut self, canvas: &Canvas) -> Panel {
        let height = self.fit(canvas);
        let page = self.page.lock();
        let mut frame = Frame::from(self.with_matches_marked(&page, canvas));
        if !canvas.plain {
            frame.fit(height);
            frame.stack(vec![canvas.rule()]);
        }
        let found = match page.matches {
            _ if self.search.is_empty() => own_keys(canvas),
            Some((number, total)) => canvas.styled("accent", format!("match {number} of {total}")),
            None => canvas.styled("accent", "no match"),
        };
        let place = canvas.styled("muted", format!("{} ", page.place));
        let place = canvas.dotted([found, place]);
        frame.stack(self.search.foot(self.title, &place, canvas));
        let mut hints = vec![
            (Nav::Search, "search"),
            (Nav::Accept, "unfold"),
            (Nav::Advance, "next item"),
            (Nav::Close, "close"),
        ];
        if !self.search.is_empty() {
            hints.insert(0, (Nav::NextMatch, "next"));
        }
        Panel { frame, hints: self.search.hints(&hints) }
    }

    fn placement(&self) -> Placement {
        Placement::WholeScreen
    }
}
