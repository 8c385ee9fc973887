//! `/finish`: merges, keeps or discards the work of a task that has a worktree.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use ratatui::text::Line;

use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::events::{Quitting, UiStarted};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::core::agent::{AgentOptions, Agents, Queue};
use crate::core::session::{SessionStore, Start};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::fork::carry_over;
use crate::seams::host::Busy;
use crate::seams::launch::Launch;
use crate::seams::task_worktrees::{
    Finish, FinishChoice, Finished, TaskWorktrees, Work, WorktreeEntered,
};
use crate::support::task;
use crate::support::text::{one_line, visible};

const SAVING: Duration = Duration::from_secs(5);

const MOST_NAMED: usize = 8;

pub struct FinishTask {
    launch: Arc<Launch>,
    agents: Arc<dyn Agents>,
    worktrees: Arc<dyn TaskWorktrees>,
}

/// How the dialogs ended.
enum Outcome {
    /// With a sentence for the user.
    Finished(String),
    /// The user wants the worktree to stay as it is.
    Left,
    /// The user backed out, or the agent has been given more to do.
    GoingOn,
}

/// What the user may do about a conflict or a refused commit.
enum Remedy {
    AskAgent,
    Retry(Finish),
}

impl Plugin for FinishTask {
    const NAME: &str = "tui-worktree";
    const ABOUT: &str = "Offers to merge, keep or discard the work in a task's worktree";
    type Inject = (Arc<Ui>, Arc<Launch>, Arc<dyn Agents>, Arc<dyn TaskWorktrees>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, services: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (ui, launch, agents, worktrees) = services;
        let this = Arc::new(Self { launch, agents, worktrees });
        ctx.on_serial((), introduce);
        ctx.on_serial(this.clone(), Self::offer_on_quitting);
        let about = "Merge, keep or discard the work in this task's worktree";
        ui.add(ctx, [Command::flow("worktree.finish", about, this, Self::run).slash("finish", "")])
    }
}

async fn introduce((): (), started: Arc<UiStarted>) -> Option<()> {
    let WorktreeEntered { name, branch, .. } =
        WorktreeEntered::of(started.screen.agent().session())?;
    let place = match branch {
        Some(branch) => format!("a worktree, on the branch {branch}"),
        None => format!("{name}, a copy of the folder"),
    };
    started.screen.tell(Tone::Info, format!("This task works in {place}. /finish merges it."));
    None
}

impl FinishTask {
    async fn run(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        // The screen shows a turn's end a moment before the agent has saved it.
        let _ = tokio::time::timeout(SAVING, screen.agent().idle()).await;
        let busy = Busy::ask(screen.ctx());
        ensure!(busy.is_empty(), "still busy with {}; end that first", busy.join(", "));
        let Some(work) = self.read_work(&screen).await? else { return Ok(()) };
        let Outcome::Finished(news) = self.ask(&screen, &work, None).await? else { return Ok(()) };
        let before = screen.agent();
        let leaving = async {
            let next = self.agents.open(Start::New, AgentOptions::default()).await?;
            screen.switch_to(next, &self.launch).await?;
            screen.with_agent(move |agent| carry_over(&before, agent)).await
        };
        let left = screen.run_to_completion("Removing the worktree", leaving).await;
        screen.tell(Tone::Info, news);
        left?;
        let folder = self.launch.abbreviate(&self.launch.cwd);
        screen.tell(Tone::Info, format!("This is a new session in {folder}."));
        Ok(())
    }

    async fn offer_on_quitting(self: Arc<Self>, quitting: Arc<Quitting>) -> Option<()> {
        let screen = &quitting.screen;
        screen.agent().worktree()?;
        if screen.ensure_idle().is_err() || !Busy::ask(screen.ctx()).is_empty() {
            return None;
        }
        // Trouble with git must not keep the user from quitting, which leaves the worktree alone.
        let work = self.read_work(screen).await.ok()??;
        if work.is_untouched || work.is_shared {
            return None;
        }
        let leave = Item::new(None, "Leave it for later").detail("`dsh -c` comes back to it");
        match self.ask(screen, &work, Some(leave)).await {
            Ok(Outcome::Finished(news)) => {
                screen.tell(Tone::Info, news);
                screen.request(ScreenRequest::Quit);
            }
            Ok(Outcome::Left) => screen.request(ScreenRequest::Quit),
            Ok(Outcome::GoingOn) => {}
            Err(error) => screen.tell(Tone::Error, format!("{error:#}")),
        }
        Some(())
    }

    /// `None` if the user gives up.
    async fn read_work(&self, screen: &Screen) -> anyhow::Result<Option<Work>> {
        let worktrees = self.worktrees.clone();
        let agent = screen.agent();
        let reading = task::spawn(async move { worktrees.work(&agent).await });
        screen.wait("Looking at the worktree", reading).await.transpose()?.transpose()
    }

    async fn ask(
        &self,
        screen: &Screen,
        work: &Work,
        leave: Option<Item<Option<FinishChoice>>>,
    ) -> anyhow::Result<Outcome> {
        let Some(picked) = screen.ask(choices(work, leave)).await else {
            return Ok(Outcome::GoingOn);
        };
        let Some(choice) = picked.value else { return Ok(Outcome::Left) };
        if choice == FinishChoice::Discard && !work.is_untouched {
            let items = [Item::new(false, "Keep it"), Item::new(true, "Discard it")];
            let picker = Picker::new("Discard the work for good?", items).note(&work.summary());
            if !screen.ask(picker).await.is_some_and(|picked| picked.value) {
                return Ok(Outcome::GoingOn);
            }
        }
        let title = screen
            .with_agent(|agent| agent.ctx().get::<dyn SessionStore>()?.title(agent.session().id()));
        let finish = Finish { choice, message: title.await?, skips_checks: false };
        self.carry_out(screen, work, finish).await
    }

    async fn carry_out(
        &self,
        screen: &Screen,
        work: &Work,
        mut finish: Finish,
    ) -> anyhow::Result<Outcome> {
        loop {
            // A turn may have begun while a dialog was open, as a schedule's does.
            screen.ensure_idle()?;
            let worktrees = self.worktrees.clone();
            let agent = screen.agent();
            let asked = finish.clone();
            let finishing = task::spawn(async move { worktrees.finish(&agent, &asked).await });
            let finished = screen.run_to_completion("Finishing", finishing).await??;
            let picker = match &finished {
                Finished::Done(news) => return Ok(Outcome::Finished(news.clone())),
                Finished::Conflict(files) => conflict_remedies(work, files, &finish),
                Finished::CommitRefused(complaint) => commit_remedies(complaint, &finish),
            };
            match screen.ask(picker.closing("leave it")).await.map(|picked| picked.value) {
                Some(Remedy::Retry(otherwise)) => finish = otherwise,
                Some(Remedy::AskAgent) => {
                    self.ask_agent(screen, finished).await?;
                    return Ok(Outcome::GoingOn);
                }
                None => return Ok(Outcome::GoingOn),
            }
        }
    }

    async fn ask_agent(&self, screen: &Screen, trouble: Finished) -> anyhow::Result<()> {
        let prompt = match trouble {
            Finished::Conflict(files) => {
                let worktrees = self.worktrees.clone();
                let agent = screen.agent();
                let handing = task::spawn(async move { worktrees.hand_over(&agent, &files).await });
                screen.run_to_completion("Starting the merge", handing).await??
            }
            Finished::CommitRefused(complaint) => {
                format!("Committing your work failed. Fix the cause. Git said:\n{complaint}")
            }
            Finished::Done(_) => return Ok(()),
        };
        screen.tell(Tone::Info, "When the agent is done, /finish again.");
        // A branch may have any name, and this must not be taken for a command.
        screen.submit(format!("Help me finish this task. {prompt}"), Queue::NextTurn).await
    }
}

fn choices(work: &Work, leave: Option<Item<Option<FinishChoice>>>) -> Picker<Option<FinishChoice>> {
    let merge = format!("Merge into {}", work.target);
    let mut items =
        vec![Item::new(Some(FinishChoice::Merge), &merge).detail("and remove the worktree")];
    if work.branch.is_some() {
        let keep = Item::new(Some(FinishChoice::KeepBranch), "Keep the branch");
        items.push(keep.detail("commit, and remove the worktree"));
    }
    items.push(Item::new(Some(FinishChoice::Discard), "Discard").detail("delete the work"));
    items.extend(leave);
    let title = format!("Finish {}", work.branch.as_ref().unwrap_or(&work.name));
    let files = work.files.clone();
    let ignored = work.ignored.clone();
    Picker::new(&title, items).note(&work.summary()).intro(move |canvas| {
        [listing(canvas, "Changed", &files), listing(canvas, "Ignored, so not committed", &ignored)]
            .concat()
    })
}

fn conflict_remedies(work: &Work, files: &[String], finish: &Finish) -> Picker<Remedy> {
    let mut items =
        vec![Item::new(Remedy::AskAgent, "Have the agent resolve it").detail("in the worktree")];
    if work.branch.is_none() {
        let overwrite = Finish { choice: FinishChoice::Overwrite, ..finish.clone() };
        let item = Item::new(Remedy::Retry(overwrite), "Use the task's versions");
        items.push(item.detail("they replace the original's"));
    }
    let files = files.to_vec();
    Picker::new(&format!("The work conflicts with {}", work.target), items)
        .note("nothing is merged")
        .intro(move |canvas| listing(canvas, "In", &files))
}

fn commit_remedies(complaint: &str, finish: &Finish) -> Picker<Remedy> {
    let unchecked = Finish { skips_checks: true, ..finish.clone() };
    let items = [
        Item::new(Remedy::AskAgent, "Have the agent fix it"),
        Item::new(Remedy::Retry(unchecked), "Commit anyway").detail("no hooks, no signature"),
    ];
    let lines: Vec<_> = complaint.lines().map(|line| one_line(&visible(line))).collect();
    Picker::new("Git refused to commit the work", items)
        .intro(move |canvas| lines.iter().map(|line| canvas.clip(line.clone())).collect())
}

fn listing(canvas: &Canvas, label: &str, files: &[String]) -> Lines {
    if files.is_empty() {
        return Lines::new();
    }
    let mut text = format!("{label}: {}", files[..files.len().min(MOST_NAMED)].join(", "));
    if files.len() > MOST_NAMED {
        text += &format!(" and {} more", files.len() - MOST_NAMED);
    }
    canvas.paragraph(Line::default(), "muted", &one_line(&visible(&text)))
}
