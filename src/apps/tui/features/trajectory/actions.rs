//! The pane's own commands. Other features add theirs with [`Command::on_event`].

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Context as _;

use super::fold::{RowKind, Trajectory, TrajectoryRow};
use super::pane::TrajectoryPane;
use super::request::{RequestSnapshot, json};
use super::view::detail::Detail;
use crate::apps::tui::state::command::{Command, TRAJECTORY};
use crate::apps::tui::state::contents::{ScreenRequest, State};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::llm::Llm;
use crate::log::Seq;

#[derive(Clone, Copy)]
enum RequestFormat {
    Readable,
    Compared,
    Bytes,
}

pub fn commands(ui: &Arc<Ui>) -> impl Iterator<Item = Command> {
    let request = |id, about, form| Command::on_event(id, about, (ui.clone(), form), show_request);
    let level = |id, about, kind| Command::instant(id, about, move |state| toggle(state, kind));
    let commands = [
        Command::on_event("trajectory.open", "Read the event", ui.clone(), open)
            .keys(&["enter"])
            .hint(7, "read"),
        Command::on_event("trajectory.raw", "Show the event as it is logged", ui.clone(), raw)
            .keys(&["o"])
            .hint(9, "raw"),
        request("trajectory.request", "Read the step's request", RequestFormat::Readable)
            .keys(&["r"])
            .hint(1, "request"),
        request(
            "trajectory.diff",
            "Compare the request with the one before",
            RequestFormat::Compared,
        )
        .keys(&["d"])
        .hint(2, "diff"),
        request("trajectory.bytes", "Show the body that was sent", RequestFormat::Bytes)
            .keys(&["x"]),
        Command::on_event("trajectory.copy", "Copy the event's text", (), copy).keys(&["y"]),
        Command::flow("trajectory.sources", "Show only some sources", (), choose_origins)
            .keys(&["s"])
            .hint(3, "source"),
        level("trajectory.timeline", "Show the timeline, or the events", RowKind::Step)
            .keys(&["t"])
            .hint(8, "timeline"),
        level("trajectory.all", "Show the bookkeeping too, or not", RowKind::Bookkeeping)
            .keys(&["a"]),
    ];
    commands.into_iter().map(|command| command.in_pane(TRAJECTORY))
}

fn toggle(state: &mut State, kind: RowKind) {
    if let Some(pane) = state.panes.front_as::<TrajectoryPane>() {
        pane.browser
            .refilter(|it| it.down_to = if it.down_to == kind { RowKind::Event } else { kind });
    }
}

/// Takes what is needed of the selected row, with the screen locked.
fn selected<T>(screen: &Screen, take: impl FnOnce(&TrajectoryRow, &Trajectory) -> T) -> Option<T> {
    let mut state = screen.lock();
    let pane = state.panes.front_as::<TrajectoryPane>()?;
    pane.with(|trajectory, browser| Some(take(browser.selected(trajectory)?, trajectory)))?
}

async fn open(ui: Arc<Ui>, screen: Screen, _: Seq) -> anyhow::Result<()> {
    let Some(detail) = selected(&screen, |row, all| Detail::of(row, all, usize::MAX)) else {
        return Ok(());
    };
    let view = move |canvas: &Canvas| {
        [vec![canvas.styled("ui.title", &detail.title)], detail.body(canvas)].concat()
    };
    screen.page(ui.keymap().names(), "Event", view).await
}

async fn raw(ui: Arc<Ui>, screen: Screen, _: Seq) -> anyhow::Result<()> {
    let events = selected(&screen, |row, trajectory| {
        let seqs = [row.seq].into_iter().chain(row.answer.filter(|answer| *answer != row.seq));
        seqs.filter_map(|seq| trajectory.event(seq).cloned()).collect::<Vec<_>>()
    });
    let view = move |canvas: &Canvas| {
        let lines = events.iter().flatten().filter_map(|event| serde_json::to_string(event).ok());
        lines.flat_map(|line| json(&line, canvas)).collect()
    };
    screen.page(ui.keymap().names(), "Logged event", view).await
}

async fn copy((): (), screen: Screen, _: Seq) -> anyhow::Result<()> {
    if let Some(detail) = selected(&screen, |row, all| Detail::of(row, all, usize::MAX)) {
        screen.request(ScreenRequest::Copy(detail.text()));
        screen.with(|state| state.flash("Sent to the terminal's clipboard"));
    }
    Ok(())
}

async fn show_request(
    (ui, form): (Arc<Ui>, RequestFormat),
    screen: Screen,
    _: Seq,
) -> anyhow::Result<()> {
    let asked =
        selected(&screen, RequestSnapshot::of).flatten().context("no request has been made yet")?;
    let ctx = screen.agent().ctx().clone();
    let lay_out = move |canvas: &Canvas| {
        let (before, request) = asked.rebuild()?;
        anyhow::Ok(match form {
            RequestFormat::Readable => asked.readable(&request, canvas),
            RequestFormat::Compared => asked.compared(before.as_ref(), &request, canvas),
            RequestFormat::Bytes => {
                let body =
                    ctx.get::<Llm>().context("no protocol is loaded")?.body(&ctx, &request)?;
                asked.bytes(&String::from_utf8_lossy(&body), canvas)
            }
        })
    };
    let view = move |canvas: &Canvas| {
        lay_out(canvas)
            .unwrap_or_else(|it| canvas.paragraph(" ".into(), "error", &format!("{it:#}")))
    };
    screen.page(ui.keymap().names(), "Request", view).await
}

async fn choose_origins((): (), screen: Screen, _: String) -> anyhow::Result<()> {
    let items = screen.with(|state| {
        state.panes.front_as::<TrajectoryPane>()?.with(|trajectory, browser| {
            let mut origins = Vec::from_iter(&trajectory.origins);
            origins.sort_by_key(|(_, rows)| Reverse(**rows));
            let items = origins.into_iter().map(|(origin, rows)| {
                let is_on = browser.filter().origins.contains(origin);
                Item::new(origin.clone(), origin).aside(&rows.to_string()).current(is_on)
            });
            items.collect::<Vec<_>>()
        })
    });
    let Some(items) = items.filter(|items| !items.is_empty()) else { return Ok(()) };
    if let Some(picked) = screen.ask(Picker::new("Show only", items).several()).await {
        screen.with(|state| {
            let origins = [picked.value].into_iter().chain(picked.rest).collect();
            let pane = state.panes.front_as::<TrajectoryPane>();
            pane.map(|pane| pane.browser.refilter(|filter| filter.origins = origins))
        });
    }
    Ok(())
}
