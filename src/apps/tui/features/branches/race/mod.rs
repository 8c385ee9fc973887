//! `/race`: the commands and dialogs with which the user starts a race and applies one of its ways.

mod column;
mod pane;
mod variants;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use parking_lot::Mutex;
use ratatui::text::Line;
use tokio::sync::watch;

use self::pane::RacePane;
use self::variants::VariantDialogs;
use super::confirm::{PreviewQuestion, outcomes};
use super::points::{Point, PointKind, PointPurpose};
use super::{BranchServices, Branches};
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::State;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::WidgetSlot;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::llm::Llm;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Seq;
use crate::seams::checkpoints::RestoreOutcome;
use crate::seams::presets::Presets;
use crate::seams::race::{Race, RaceStatus, Races, Variant};
use crate::seams::worktrees::Removal;
use crate::seams::worktrees::Worktrees;

const PANE: &str = "race";
const ALREADY_OPEN: &str = "a race is open; apply one of its ways, or discard it, first";

#[derive(Clone)]
pub struct RaceUi {
    branches: Branches,
    races: Arc<dyn Races>,
    dialogs: VariantDialogs,
    /// The screen shows one race at a time, until a way is applied or the race is discarded.
    current: Arc<Mutex<Option<ShownRace>>>,
}

#[derive(Clone)]
struct ShownRace {
    race: Arc<dyn Race>,
    /// Where it started, in words that follow "from".
    place: String,
}

impl Plugin for RaceUi {
    const NAME: &str = "tui-race";
    const ABOUT: &str = "The /race command and the Race pane";
    // No race can start without worktrees, so the commands are not offered then.
    type Inject = (BranchServices, Arc<dyn Races>, Arc<Llm>, Arc<dyn Presets>, Arc<dyn Worktrees>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (services, races, llm, presets, _): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let this = Self {
            branches: Branches::new(ctx, services),
            dialogs: VariantDialogs { races: races.clone(), llm, presets },
            races,
            current: Arc::default(),
        };
        ctx.defer({
            let this = this.clone();
            async move { this.end(Removal::IfSpent).await }
        });
        let ui = &this.branches.ui;
        ui.own_panes(ctx, PANE);
        ui.show(ctx, "race", WidgetSlot::Dock(40), {
            let this = this.clone();
            move |state, canvas| this.reminder(state, canvas)
        })?;
        let own = || this.clone();
        let open = |this: Self, screen, prompt| this.open(screen, prompt, None);
        let here = |this: Self, screen, seq| this.open(screen, String::new(), Some(seq));
        ui.add(
            ctx,
            [
                Command::flow("branch.race", "Try several models, modes or prompts", own(), open)
                    .slash("race", "[prompt]"),
                Command::on_event("trajectory.race", "Race from before this step", own(), here)
                    .keys(&["R"])
                    .hint(6, "race"),
                Command::flow("race.apply", "Apply the chosen way", own(), Self::apply_chosen)
                    .keys(&["enter"])
                    .in_pane(PANE)
                    .hint(1, "apply"),
                Command::flow("race.stop", "Stop the chosen way", own(), Self::stop_chosen)
                    .keys(&["s"])
                    .in_pane(PANE)
                    .hint(2, "stop"),
                Command::flow("race.discard", "Discard the race", own(), Self::discard)
                    .keys(&["d"])
                    .in_pane(PANE)
                    .hint(3, "discard"),
            ],
        )
    }
}

impl RaceUi {
    fn current(&self) -> Option<ShownRace> {
        self.current.lock().clone()
    }

    /// The race, and the index of the lane that its pane is on.
    fn chosen_lane(&self, screen: &Screen) -> Option<(Arc<dyn Race>, usize)> {
        let race = self.current()?.race;
        let lane = screen.with(|state| Some(state.panes.front_as::<RacePane>()?.chosen()))?;
        Some((race, lane))
    }

    async fn open(self, screen: Screen, prompt: String, event: Option<Seq>) -> anyhow::Result<()> {
        if let Some(shown) = self.current() {
            open_pane(&screen, &shown);
            let wants_another = !prompt.is_empty() || event.is_some();
            ensure!(!wants_another, ALREADY_OPEN);
            return Ok(());
        }
        screen.ensure_idle()?;
        let agent = screen.agent();
        let point = if prompt.is_empty() {
            let wanted = PointPurpose { title: "Race from before", also: PointKind::Now, event };
            let Some(point) = self.branches.choose_point(&screen, &agent, wanted).await? else {
                return Ok(());
            };
            point
        } else {
            let mut point = Point::now(&agent);
            point.prompt = Some(prompt);
            point
        };
        let Some(variants) = self.dialogs.ask(&screen, &point).await? else { return Ok(()) };
        screen.run_to_completion("Making worktrees", self.start(&screen, &point, variants)).await
    }

    async fn start(
        &self,
        screen: &Screen,
        point: &Point,
        variants: Vec<Variant>,
    ) -> anyhow::Result<()> {
        let agent = screen.agent();
        let timeline = self.branches.timeline(&agent).await;
        for caveat in timeline.caveats_from(point.seq) {
            screen.tell(Tone::Warning, caveat);
        }
        let race = self.races.start(&agent, point.seq, variants).await?;
        // The user may have given up waiting for the worktrees, and started another race.
        if self.current().is_some() {
            race.close(Removal::EvenWithWork).await;
            bail!(ALREADY_OPEN);
        }
        let shown = ShownRace { race, place: point.place() };
        *self.current.lock() = Some(shown.clone());
        screen.spawn(repaint_until_over(screen.clone(), shown.race.status()));
        open_pane(screen, &shown);
        Ok(())
    }

    async fn stop_chosen(self, screen: Screen, _: String) -> anyhow::Result<()> {
        let Some((race, lane)) = self.chosen_lane(&screen) else { return Ok(()) };
        race.stop(lane).await
    }

    async fn apply_chosen(self, screen: Screen, _: String) -> anyhow::Result<()> {
        let Some((race, lane)) = self.chosen_lane(&screen) else { return Ok(()) };
        let is_running = race.status().borrow().lanes[lane].is_running();
        if is_running {
            screen.with(|state| state.flash("It is still running; stop it first"));
            return Ok(());
        }
        screen.ensure_idle()?;
        let agent = screen.agent();
        let Some(goal) = screen.wait("Comparing the files", race.goal(lane, &agent)).await else {
            return Ok(());
        };
        let title = format!("Apply way {}", lane + 1);
        let question = PreviewQuestion {
            title: &title,
            note: "the race ends",
            choices: &|plan| outcomes(plan, "Its chat and files", "Its chat only"),
        };
        let Some(files) =
            self.branches.ask_with_preview(&screen, goal?, Vec::new(), question).await?
        else {
            return Ok(());
        };
        let adopting = self.adopt(&screen, &*race, lane, files);
        screen.run_to_completion("Applying", adopting).await.context("nothing was applied")
    }

    async fn adopt(
        &self,
        screen: &Screen,
        race: &dyn Race,
        lane: usize,
        files: Option<RestoreOutcome>,
    ) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        let change = files.as_ref().map(|files| files.change.clone());
        let adopted = race.adopt(lane, &screen.agent(), change).await?;
        self.branches.show_branch(screen, adopted, files.as_ref()).await?;
        close_pane(screen);
        screen.tell(Tone::Info, format!("Applied way {}. /branches has the others.", lane + 1));
        self.end(Removal::EvenWithWork).await;
        Ok(())
    }

    async fn discard(self, screen: Screen, _: String) -> anyhow::Result<()> {
        let items = [
            Item::new(true, "Discard it").detail("its worktrees go; /branches keeps each way"),
            Item::new(false, "Keep it"),
        ];
        let picked = screen.ask(Picker::new("Discard the race?", items)).await;
        if picked.is_some_and(|picked| picked.value) {
            close_pane(&screen);
            screen.run_to_completion("Removing worktrees", self.end(Removal::EvenWithWork)).await;
        }
        Ok(())
    }

    async fn end(&self, removal: Removal) {
        let Some(shown) = self.current.lock().take() else { return };
        shown.race.close(removal).await;
    }

    /// The row above the composer, for while the pane is out of sight.
    fn reminder(&self, state: &State, canvas: &Canvas) -> Option<Line<'static>> {
        if state.panes.front() == Some(PANE) {
            return None;
        }
        let status = self.current()?.race.status();
        let progress = pane::progress(&status.borrow());
        Some(canvas.styled("muted", format!("  race: {progress} (/race)")))
    }
}

fn open_pane(screen: &Screen, shown: &ShownRace) {
    let pane = RacePane::new(shown.place.clone(), shown.race.status(), screen);
    screen.with(|state| {
        state.panes.open(PANE, || pane);
        // Diffs side by side need the whole width.
        state.panes.zoom_in();
    });
}

fn close_pane(screen: &Screen) {
    screen.with(|state| state.panes.close_if(|id| id == PANE));
}

/// Repaints whenever the status changes, and each second while a lane's clock is running.
async fn repaint_until_over(
    screen: Screen,
    mut changes: watch::Receiver<RaceStatus>,
) -> anyhow::Result<()> {
    loop {
        let status = changes.borrow_and_update().clone();
        screen.repaint();
        if status.is_over {
            return Ok(());
        }
        let is_running = status.finished() < status.lanes.len();
        tokio::select! {
            changed = changes.changed() => changed.context("the race has gone")?,
            () = tokio::time::sleep(Duration::from_secs(1)), if is_running => {}
        }
    }
}
