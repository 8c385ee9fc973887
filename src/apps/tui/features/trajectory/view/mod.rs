//! How the pane looks: the totals, the list, and the selected row. Only rows in sight are touched.

pub mod bars;
pub mod detail;
mod rows;

use ratatui::text::Line;

use self::detail::Detail;
use self::rows::Columns;
use super::browser::Browser;
use super::fold::{RowKind, Trajectory};
use crate::apps::tui::composer::Editor;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent};
use crate::apps::tui::widgets::draft::field;
use crate::apps::tui::widgets::list::Pointer;
use crate::support::text::one_line;

/// In fewer rows than this the legends are left out, and in half as many the selected row too.
const TALL: usize = 16;

pub struct Drawn {
    pub frame: Frame,
    pub list_top: usize,
}

pub fn draw(
    trajectory: &Trajectory,
    browser: &mut Browser,
    typing: Option<&mut Editor>,
    canvas: &Canvas,
) -> Drawn {
    let mut frame = Frame::from(indent(totals(trajectory, &canvas.narrowed(2)), 1));
    frame.stack(status(browser, typing, canvas));
    let list_top = frame.rows.len();
    let room = canvas.height.saturating_sub(list_top);
    let below = if canvas.height < TALL / 2 { 0 } else { (room / 3).max(2) };
    browser.scroll((room - below).max(1));

    let row_at = |place: usize| &trajectory.rows[browser.shown[place]];
    let rows: Vec<_> = browser.list.in_sight().map(row_at).collect();
    let columns = Columns::new(trajectory, &rows, browser.needle(), canvas);
    let selected = browser.place();
    let line = |place, selected, canvas: &Canvas| columns.line(row_at(place), selected, canvas);
    frame.stack(browser.list.view(Pointer::Tight, canvas, &line));
    if rows.is_empty() {
        frame.stack(vec![canvas.styled("muted", " Nothing matches")]);
    }
    frame.fit(canvas.height - below);

    if let Some(row) = browser.selected(trajectory).filter(|_| below > 0) {
        let inner = Canvas { height: below - 1, ..canvas.narrowed(2) };
        let detail = Detail::of(row, trajectory, inner.width * below * 4);
        let place = if browser.is_following() {
            "following".to_owned()
        } else {
            format!("{}/{}", selected + 1, browser.shown.len())
        };
        let title = canvas.styled("ui.title", &detail.title);
        let heading = ruled(title, canvas.styled("muted", place), &inner);
        frame.stack(indent([heading].into_iter().chain(detail.body(&inner)).take(below), 1));
    }
    Drawn { frame, list_top }
}

fn totals(trajectory: &Trajectory, canvas: &Canvas) -> Lines {
    let (ledger, total) = (&trajectory.ledger, &trajectory.total);
    let mut rows = vec![bars::context(ledger, canvas)];
    if canvas.height >= TALL {
        let figures = format!(" {}  {}", bars::took(total.time()), detail::cost(total));
        let label = canvas.styled("muted", "time    ");
        let lead = text::line_width(&label);
        let width =
            if canvas.plain { 0 } else { canvas.width.saturating_sub(lead + figures.len()) };
        // A narrow legend needs its columns more than it needs to line up.
        let lead = if canvas.width < 70 { 0 } else { lead };
        let under = |legend| concat([" ".repeat(lead).into(), legend]);
        rows.extend([
            under(bars::context_legend(ledger, &canvas.narrowed(lead))),
            concat([label, bars::time(total, total.time(), width, canvas), figures.into()]),
            under(bars::time_legend(total, &canvas.narrowed(lead))),
        ]);
    }
    rows
}

/// What the list leaves out, or the search that is being typed.
fn status(browser: &Browser, typing: Option<&mut Editor>, canvas: &Canvas) -> Frame {
    if let Some(editor) = typing {
        let layout = editor.layout(canvas.narrowed(3).width, 1);
        return field(layout, canvas.styled("accent", " /"), canvas);
    }
    let filter = browser.filter();
    let scope = match filter.down_to {
        RowKind::Turn | RowKind::Step if !filter.is_narrow() => "timeline",
        RowKind::Bookkeeping => "every event",
        _ => "",
    };
    let origins = filter.origins.iter().map(|it| &**it).collect::<Vec<_>>().join(", ");
    let query = browser.needle().map(|_| format!("/{}", one_line(&filter.query)));
    let parts = [scope.to_owned(), origins, query.unwrap_or_default()];
    indent([canvas.narrowed(2).clip(canvas.dotted(parts.map(|it| canvas.styled("accent", it))))], 1)
        .into()
}

/// `left ──────── right`
fn ruled(left: Line<'static>, right: Line<'static>, canvas: &Canvas) -> Line<'static> {
    let used = text::line_width(&left) + text::line_width(&right) + 2;
    if canvas.plain || used >= canvas.width {
        return canvas.spread(left, right);
    }
    let rule = canvas.theme.glyphs.rule.repeat(canvas.width - used);
    concat([left, canvas.styled("ui.rule", format!(" {rule} ")), right])
}
