//! The agent's background jobs: their count, their ends, their output, and a key to make one.

use std::sync::Arc;
use std::time::Duration;

use ratatui::style::Style;

use crate::apps::tui::render::text;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::sender::ScreenSender;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, clock};
use crate::apps::tui::widgets::dialog::{Item, Pager, Picker};
use crate::core::session::now;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::jobs::{Job, JobEnded, Jobs};
use crate::support::text::one_line;
use crate::support::words::counted;

const PREVIEW_ROWS: usize = 8;
const REFRESH: Duration = Duration::from_millis(500);

pub struct JobList;

impl Plugin for JobList {
    const NAME: &str = "tui-jobs";
    const ABOUT: &str = "Lists background jobs, and moves a running command to the background";
    type Inject = (Arc<Ui>, Arc<dyn Jobs>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, jobs): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let shown = ui.clone();
        ctx.on(move |ended: &JobEnded| {
            if let Some(screen) = shown.screen()
                && *screen.agent().session().id() == ended.session
            {
                announce(screen, ended);
            }
        });
        let counted_jobs = jobs.clone();
        ui.show(ctx, "jobs", WidgetSlot::StatusRight(12), move |state, canvas| {
            let count =
                counted_jobs.list(&state.agent).iter().filter(|job| job.is_running()).count();
            (count > 0).then(|| canvas.styled("accent", counted(count, ["job", "jobs"])))
        })?;
        let list = Command::flow("jobs.list", "List background jobs", jobs.clone(), list);
        let about = "Background the running command";
        let background = Command::flow("jobs.background", about, jobs.clone(), background)
            .keys(&["ctrl+x b"])
            .hint(32, "background")
            .when(move |state| jobs.offered(&state.agent).is_some());
        ui.add(ctx, [list.keys(&["ctrl+x j"]).slash("jobs", ""), background])
    }
}

fn announce(screen: &ScreenSender, JobEnded { id, title, ending, .. }: &JobEnded) {
    let tone = if ending.is_failure() { Tone::Warning } else { Tone::Info };
    let title = one_line(&title[..title.floor_char_boundary(100)]);
    screen.tell(tone, format!("Job {id} ended: {ending} ({title})"));
}

async fn background(jobs: Arc<dyn Jobs>, screen: Screen, _: String) -> anyhow::Result<()> {
    let agent = screen.agent();
    jobs.admit(&agent)?;
    jobs.offered(&agent).inspect(|offer| offer.notify_one());
    Ok(())
}

async fn list(jobs: Arc<dyn Jobs>, screen: Screen, _: String) -> anyhow::Result<()> {
    let listed = jobs.list(&screen.agent());
    if listed.is_empty() {
        screen.with(|state| state.flash("There are no jobs"));
        return Ok(());
    }
    let picker = Picker::new("Jobs", listed.into_iter().rev().map(item)).note("newest first");
    // A job's output is not announced, so its preview is looked at again now and then.
    let refresh = async {
        loop {
            tokio::time::sleep(REFRESH).await;
            screen.repaint();
        }
    };
    let picked = tokio::select! {
        picked = screen.ask(picker.preview(preview)) => picked,
        never = refresh => never,
    };
    let Some(job) = picked.map(|picked| picked.value) else { return Ok(()) };
    let chosen = if job.is_running() {
        let items =
            [Item::new(JobAction::Read, "Read its output"), Item::new(JobAction::Kill, "Kill it")];
        screen.ask(Picker::new(&job.id, items).note(&job.title)).await.map(|it| it.value)
    } else {
        Some(JobAction::Read)
    };
    match chosen {
        Some(JobAction::Read) => {
            let lines = text::lines(job.output.recent().trim_end(), Style::new());
            screen.ask(Pager::new("Job output", lines).at_end()).await;
        }
        Some(JobAction::Kill) => job.stop.cancel(),
        None => {}
    }
    Ok(())
}

enum JobAction {
    Read,
    Kill,
}

fn item(job: Arc<Job>) -> Item<Arc<Job>> {
    let until = job.end.borrow().as_ref().map_or_else(now, |(_, at)| *at);
    let state = format!("{} {}", job.status(), clock(until - job.since));
    let title = &job.title[..job.title.floor_char_boundary(500)];
    Item::new(job.clone(), &job.id).detail(title).aside(&state)
}

fn preview(job: &Arc<Job>, canvas: &Canvas) -> Lines {
    let recent = job.output.recent();
    let row = |line: &str| {
        canvas.clip(
            canvas.styled("muted", text::expand_tabs(&line[..line.floor_char_boundary(1000)])),
        )
    };
    let mut rows: Lines = recent.lines().rev().take(PREVIEW_ROWS).map(row).collect();
    rows.reverse();
    rows
}
