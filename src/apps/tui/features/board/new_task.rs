//! Starts a task from the board.

use std::path::{Path, PathBuf};

use super::actions::{Actions, Outcome};
use super::live::clean;
use crate::apps::tui::features::tasks::{Destination, is_busy_folder, offer_worktree, task_like};
use crate::apps::tui::widgets::dialog::{Field, FormDialog};
use crate::seams::tasks::NewTask;
use crate::support::path::{expand, real};
use crate::support::task;

const THIS_MACHINE: &str = "this machine";

/// The form's fields, as typed.
#[derive(Default)]
struct Wanted {
    machine: String,
    folder: String,
    prompt: String,
}

impl Actions {
    /// A task that has a prompt sets to work, and the board stays. One with none is opened.
    pub(super) async fn start(&self, in_worktree: bool) -> Outcome {
        let tasks = self.tasks()?;
        // For a task in a worktree, that is the original.
        let usual = self.stage.screen.agent().session_folder().to_owned();
        let mut wanted = Wanted { machine: THIS_MACHINE.to_owned(), ..Wanted::default() };
        let mut error = String::new();
        // A task that does not start must not cost the user their prompt, so the form comes back.
        loop {
            let Some(typed) = self.ask_for_task(&wanted, &usual, in_worktree, &error).await else {
                return Ok(None);
            };
            wanted = typed;
            error.clear();
            let Some(new) = self.plan(&wanted, &usual, in_worktree).await? else { continue };
            if new.prompt.is_none() {
                return self.go(Destination::New(new), None).await;
            }
            let heading = if new.in_worktree { "Starting it in a worktree" } else { "Starting it" };
            let tasks = tasks.clone();
            // It has a task of its own, so giving up the wait only frees the keys.
            let starting = task::spawn(async move { tasks.start(new).await });
            match self.stage.wait(heading, starting).await.transpose()? {
                Some(Ok(id)) => self.contents.lock().await_task(id),
                Some(Err(cause)) => {
                    error = format!("{cause:#}");
                    continue;
                }
                None => {}
            }
            return Ok(None);
        }
    }

    async fn ask_for_task(
        &self,
        wanted: &Wanted,
        usual: &Path,
        in_worktree: bool,
        error: &str,
    ) -> Option<Wanted> {
        let title = if in_worktree { "New task in a worktree" } else { "New task" };
        let usual = self.opener.launch.abbreviate(usual);
        let folder = Field::new("Folder", &wanted.folder);
        let prompt = Field::new("Prompt", "")
            .keeping_lines(&wanted.prompt)
            .placeholder("what to do, or nothing to open it empty");
        let board = self.contents.lock().board.clone();
        if board.machines.is_empty() {
            let form = FormDialog::new(title, [folder.placeholder(&usual), prompt]);
            let [folder, prompt] = self.stage.ask(form.starting_at(1).error(error)).await?;
            return Some(Wanted { machine: THIS_MACHINE.to_owned(), folder, prompt });
        }
        let others = board.machines.iter().map(|machine| clean(&machine.name));
        let names = std::iter::once(THIS_MACHINE.to_owned()).chain(others).collect();
        let machine = Field::new("Machine", &wanted.machine).one_of(names);
        let folder = folder.placeholder(&format!("{usual}, or another machine's usual one"));
        let form = FormDialog::new(title, [folder, machine, prompt])
            .intro("Up goes to the machine, where Left and Right choose one.");
        let [folder, machine, prompt] = self.stage.ask(form.starting_at(2).error(error)).await?;
        Some(Wanted { machine, folder, prompt })
    }

    /// `None` if the user goes back from the offer of a worktree.
    async fn plan(
        &self,
        wanted: &Wanted,
        usual: &Path,
        in_worktree: bool,
    ) -> anyhow::Result<Option<NewTask>> {
        let board = self.contents.lock().board.clone();
        let like = task_like(&self.stage.screen.agent());
        let machine = board.machines.iter().find(|it| clean(&it.name) == wanted.machine);
        let mut new = match machine {
            // That machine has models and modes of its own.
            Some(machine) => NewTask {
                machine: Some(machine.name.clone()),
                cwd: (!wanted.folder.is_empty()).then(|| PathBuf::from(&wanted.folder)),
                read_only: like.read_only,
                network: like.network,
                plan: like.plan,
                ..NewTask::default()
            },
            None => {
                let folder = usual.join(expand(wanted.folder.as_ref()));
                let resolving = task::spawn_blocking(move || real(&folder));
                let Some(folder) = self.stage.wait("New task", resolving).await else {
                    return Ok(None);
                };
                let machine = board.own.as_ref().and_then(|own| own.machine.clone());
                NewTask { machine, cwd: Some(folder?), ..like }
            }
        };
        new.prompt = Some(wanted.prompt.clone()).filter(|prompt| !prompt.is_empty());
        new.in_worktree = in_worktree;
        if !in_worktree && !new.read_only && is_busy_folder(&board, &new) {
            let Some(picked) = self.stage.ask(offer_worktree()).await else { return Ok(None) };
            new.in_worktree = picked.value;
        }
        Ok(Some(new))
    }
}
