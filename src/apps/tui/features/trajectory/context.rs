//! `/context`: what fills the context, by origin.

use std::cmp::Reverse;
use std::sync::Arc;

use super::feed::{self, EventTap};
use super::fold::{RowOrigin, Trajectory};
use super::pane::TrajectoryPane;
use super::view::bars;
use crate::apps::tui::state::command::TRAJECTORY;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent, quantity};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::support::task;

/// How many of an origin's rows are named.
const LARGEST: usize = 5;
const BAR_CELLS: usize = 20;

struct Share {
    origin: RowOrigin,
    largest: Vec<(u64, String)>,
}

pub async fn show(tap: EventTap, screen: Screen, _: String) -> anyhow::Result<()> {
    let (agent, glyphs) = screen.with(|state| (state.agent.clone(), state.theme.glyphs));
    let reading = task::spawn_blocking(move || {
        let trajectory = feed::read(&agent)?;
        let items = items(&trajectory, glyphs.shades);
        anyhow::Ok((items, Arc::new(trajectory.ledger)))
    });
    let Some(read) = screen.wait("Reading the log", reading).await else { return Ok(()) };
    let (items, ledger) = read??;
    if items.is_empty() {
        screen.tell(Tone::Info, "Nothing has been sent to the model yet.");
        return Ok(());
    }
    let picker = Picker::new("Context", items)
        .note("shares are estimated")
        .intro(move |canvas| vec![bars::context(&ledger, &canvas.readable())])
        .preview(largest);
    let Some(picked) = screen.ask(picker).await else { return Ok(()) };
    screen.with(|state| {
        state.panes.open(TRAJECTORY, || TrajectoryPane::new(&screen, &tap));
        if let Some(pane) = state.panes.front_as::<TrajectoryPane>() {
            pane.browser.refilter(|filter| filter.origins = vec![picked.value.origin]);
        }
    });
    Ok(())
}

fn items(trajectory: &Trajectory, shades: [&str; 4]) -> Vec<Item<Share>> {
    let (ledger, whole) = (&trajectory.ledger, trajectory.ledger.estimate());
    let item = |(rank, (origin, tokens)): (usize, (RowOrigin, u64))| {
        let rows = ledger.rows().map(|row| &trajectory.rows[row]).filter(|it| it.origin == origin);
        let mut rows: Vec<_> = rows.map(|row| (row.tokens.unwrap_or(0), &row.gist)).collect();
        rows.sort_by_key(|(tokens, _)| Reverse(*tokens));
        let largest = rows.into_iter().take(LARGEST).map(|(it, gist)| (it, gist.clone())).collect();
        let bar = shades[rank.min(shades.len() - 1)].repeat(bars::cells(tokens, whole, BAR_CELLS));
        let percent = tokens as f64 * 100.0 / whole as f64;
        let figures = format!("{} tokens {percent:>5.1}%", quantity(tokens));
        Item::new(Share { origin: origin.clone(), largest }, &origin).detail(&bar).aside(&figures)
    };
    ledger.shares().into_iter().enumerate().map(item).collect()
}

fn largest(share: &Share, canvas: &Canvas) -> Lines {
    let row = |(tokens, gist): &(u64, String)| {
        let words = format!("{:>5}  {gist}", quantity(*tokens));
        canvas.readable().narrowed(1).clip(canvas.styled("muted", words))
    };
    indent(share.largest.iter().map(row), 1)
}
