//! Goes on from one point in several ways at once, each in a worktree, and applies one of them.

mod lane;
mod pane;
mod variants;

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use futures::future::join_all;
use parking_lot::Mutex;
use ratatui::text::Line;

pub use self::lane::Entered;
use self::lane::Lane;
use self::pane::RacePane;
use self::variants::{Chooser, RaceVariant};
use super::points::{Point, PointKind, PointPurpose};
use super::rewind::caveats;
use super::tree::outcomes;
use super::{BranchServices, Branches};
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::{Screen, State};
use crate::apps::tui::state::ui::WidgetSlot;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::llm::{DefaultModel, Llm};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{History, Seq};
use crate::seams::checkpoints::{Cause, Goal, Move, Timeline};
use crate::seams::host::Busy;
use crate::seams::presets::Presets;
use crate::seams::worktrees::Worktrees;

const PANE: &str = "race";

#[derive(Clone)]
pub struct Races {
    branches: Branches,
    worktrees: Arc<dyn Worktrees>,
    chooser: Chooser,
    /// There is one at a time. It lasts until a way is applied, or it is discarded.
    current: Arc<Mutex<Option<Arc<Race>>>>,
}

struct Race {
    place: String,
    /// What had been done to the files by the point at which it starts.
    before: Vec<Move>,
    lanes: Vec<Arc<Lane>>,
}

impl Race {
    fn running(&self) -> usize {
        self.lanes.iter().filter(|lane| lane.is_running()).count()
    }
}

impl Plugin for Races {
    const NAME: &str = "tui-race";
    const ABOUT: &str = "Races models, modes or prompts from one step, each in a worktree";
    type Inject =
        (BranchServices, Arc<dyn Worktrees>, (Arc<Llm>, Arc<dyn DefaultModel>, Arc<dyn Presets>));
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (services, worktrees, (llm, default, presets)) = services;
        let (branches, chooser) = (Branches::new(ctx, services), Chooser { llm, default, presets });
        let this = Self { branches, worktrees, chooser, current: Arc::default() };
        let (ui, own) = (&this.branches.ui, || this.clone());
        let (ending, asked, shown) = (own(), own(), own());
        ctx.defer(async move { ending.end().await });
        ctx.on(move |busy: &Busy| {
            if asked.race().is_some() {
                busy.with("a race");
            }
        });
        ui.own_panes(ctx, PANE);
        ui.show(ctx, "race", WidgetSlot::Dock(40), move |state, canvas| {
            shown.reminder(state, canvas)
        })?;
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
                Command::instant("race.stop", "Stop the chosen way", stop)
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

impl Races {
    fn race(&self) -> Option<Arc<Race>> {
        self.current.lock().clone()
    }

    async fn open(self, screen: Screen, prompt: String, event: Option<Seq>) -> anyhow::Result<()> {
        if let Some(race) = self.race() {
            show(race, &screen);
            let is_new = !prompt.is_empty() || event.is_some();
            ensure!(!is_new, "a race is open; apply one of its ways, or discard it, first");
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
        let Some(variants) = self.chooser.ask(&screen, &point).await else { return Ok(()) };
        let starting = async {
            let timeline = self.branches.timeline(&agent).await;
            for it in caveats(&timeline, &point) {
                screen.tell(Tone::Warning, it);
            }
            let race = self.start(&screen, &point, &timeline, variants).await?;
            show(race, &screen);
            Ok(())
        };
        screen.run_to_completion("Making worktrees", starting).await
    }

    async fn start(
        &self,
        screen: &Screen,
        point: &Point,
        timeline: &Timeline,
        variants: Vec<RaceVariant>,
    ) -> anyhow::Result<Arc<Race>> {
        let (parent, state) = (&screen.agent(), timeline.state_at(point.seq));
        let prepare = |variant: RaceVariant| async move {
            let worktree = self.worktrees.create(parent, parent.cwd(), state.cloned()).await?;
            // The worktree has none of the later changes, and the fork may lack the last one's end.
            let ends =
                timeline.left_out(point.seq).filter(|it| it.cause != Cause::Parent).collect();
            match self.branches.open_fork(parent, point.seq, &worktree.place().cwd, ends).await {
                Ok(agent) => {
                    worktree.place().hold(&agent, parent.project());
                    Ok(Lane::new(variant, agent, worktree))
                }
                Err(error) => {
                    worktree.remove().await;
                    Err(error)
                }
            }
        };
        let (mut lanes, mut failure) = (Vec::new(), None);
        for prepared in join_all(variants.into_iter().map(prepare)).await {
            prepared.map_or_else(|error| failure = Some(error), |lane| lanes.push(lane));
        }
        if let Some(error) = failure {
            join_all(lanes.iter().map(|lane| lane.close())).await;
            return Err(error.context("the race cannot start"));
        }
        let mut before = timeline.moves_from(0);
        before.truncate(before.len() - timeline.moves_from(point.seq).len());
        let race = Arc::new(Race { place: point.place(), before, lanes });
        *self.current.lock() = Some(race.clone());
        for (index, lane) in race.lanes.iter().enumerate() {
            lane.agent.set_label(format!("Way {} of the race", index + 1));
            lane.run(screen);
        }
        Ok(race)
    }

    async fn apply_chosen(self, screen: Screen, _: String) -> anyhow::Result<()> {
        let Some((race, (number, lane))) = self.race().zip(screen.with(chosen)) else {
            return Ok(());
        };
        if lane.is_running() {
            screen.with(|state| state.flash("It is still running; stop it first"));
            return Ok(());
        }
        screen.ensure_idle()?;
        let agent = screen.agent();
        let comparing = async {
            let ours = self.branches.timeline(&agent).await.moves_from(0);
            let mut moves = Move::between(&ours, &race.before);
            moves.push(lane.worktree.changes().await?.change);
            anyhow::Ok(Goal { moves, exactly: None })
        };
        let Some(goal) = screen.wait("Comparing the files", comparing).await else { return Ok(()) };
        let Some(mut preview) = self.branches.preview(&screen, goal?, Vec::new()).await? else {
            return Ok(());
        };
        let items = outcomes(&preview, "Its chat and files", "Its chat only");
        let picker = preview.picker(&format!("Apply way {number}"), items).note("the race ends");
        let Some(picked) = screen.ask(picker).await else { return Ok(()) };
        let applying = async {
            let length = lane.agent.session().history(History::next_seq);
            let going_on =
                self.branches.open_fork(&lane.agent, length, agent.local_cwd(), Vec::new());
            self.branches.arrive(&screen, going_on.await?, picked.value).await?;
            screen.with(|state| state.panes.close_if(|id| id == PANE));
            screen.tell(Tone::Info, format!("Applied way {number}. /branches has the others."));
            self.end().await;
            anyhow::Ok(())
        };
        screen.run_to_completion("Applying", applying).await.context("nothing was applied")
    }

    async fn discard(self, screen: Screen, _: String) -> anyhow::Result<()> {
        let items = [
            Item::new(true, "Discard it").detail("its worktrees go; /branches keeps each way"),
            Item::new(false, "Keep it"),
        ];
        if screen.ask(Picker::new("Discard the race?", items)).await.is_some_and(|it| it.value) {
            screen.with(|state| state.panes.close_if(|id| id == PANE));
            screen.run_to_completion("Removing worktrees", self.end()).await;
        }
        Ok(())
    }

    async fn end(&self) {
        let Some(race) = self.current.lock().take() else { return };
        join_all(race.lanes.iter().map(|lane| lane.close())).await;
    }

    fn reminder(&self, state: &State, canvas: &Canvas) -> Option<Line<'static>> {
        let race = self.race().filter(|_| state.panes.front() != Some(PANE))?;
        let (all, done) = (race.lanes.len(), race.lanes.len() - race.running());
        Some(canvas.styled("muted", format!("  race: {done} of {all} finished (/race)")))
    }
}

/// Diffs side by side need the whole width.
fn show(race: Arc<Race>, screen: &Screen) {
    screen.with(|state| {
        state.panes.open(PANE, || RacePane::new(race, screen));
        state.panes.zoom_in();
    });
}

/// The way that the pane is on, and its number.
fn chosen(state: &mut State) -> Option<(usize, Arc<Lane>)> {
    state.panes.front_as::<RacePane>()?.chosen()
}

fn stop(state: &mut State) {
    if let Some((_, lane)) = chosen(state) {
        tokio::task::spawn_blocking(move || lane.agent.cancel());
    }
}
