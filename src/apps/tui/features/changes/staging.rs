//! Puts hunks and files in git's index and takes them out, by key and before a commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{bail, ensure};
use ratatui::text::Line;

use super::Review;
use super::actions::Target;
use super::git::{Git, is_named_as_secret};
use super::pane::ChangesPane;
use crate::apps::tui::render::diff;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::seams::changes::{ChangeKind, FileChange, Staged};
use crate::support::words::counted;

const MOST_NAMED: usize = 5;

type Staging = BTreeMap<String, Staged>;

#[derive(Clone, Copy)]
enum Version {
    OnDisk,
    Staged,
}

impl Review {
    pub(super) async fn stage(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        let staging = async {
            let target = Target::of(&screen)?;
            let _turn = self.acting.lock().await;
            let is_staged = match (&target.hunk, &target.file.patches[..]) {
                (None, _) => self.toggle_file(&screen, &target.file).await?,
                (Some(hunk), [patch]) => patch.toggle_staged(hunk.clone()).await?,
                (Some(_), _) => {
                    bail!("some of this file's edits are in no checkpoint; stage all of it")
                }
            };
            Ok(format!("{} {}", if is_staged { "Staged" } else { "Unstaged" }, target.name()))
        };
        self.report(&screen, "Not staged", staging.await)
    }

    /// Returns whether it is staged now.
    async fn toggle_file(&self, screen: &Screen, file: &FileChange) -> anyhow::Result<bool> {
        let agent = screen.agent();
        let listed: Vec<_> = paths_of(file).map(str::to_owned).collect();
        let staging = self.changes.staging_of(&agent, listed.clone()).await?;
        ensure!(!staging.is_empty(), "git ignores it, or has it like this already");
        let git = Git::of(&agent)?;
        let unstaged = those(&staging, &[Staged::No, Staged::Partly, Staged::Conflict]);
        if unstaged.is_empty() {
            git.unstage(&those(&staging, &[Staged::Wholly, Staged::Removal])).await?;
            return Ok(false);
        }
        let has_conflict = !those(&staging, &[Staged::Conflict]).is_empty();
        if has_conflict && let Some(patch) = file.patches.last() {
            let has_markers = patch.unified().await?.contains("\n+<<<<<<< ");
            ensure!(!has_markers, "it still has the markers of a conflict; edit it first");
        }
        let outdated = git.with_outdated_staging(those(&staging, &[Staged::Partly])).await?;
        if !outdated.is_empty() {
            let version = choose_version(screen, &outdated, "Leave the staged version").await;
            ensure!(matches!(version, Some(Version::OnDisk)), "the staged version stays");
        }
        git.stage(&unstaged).await?;
        // A file that is as HEAD has it has nothing to stage.
        Ok(has_conflict || !self.changes.staging_of(&agent, listed).await?.is_empty())
    }

    /// What the user has staged is their choice, and nothing is added unasked. Returns whether to go on.
    pub(super) async fn stage_for_commit(
        &self,
        screen: &Screen,
        git: &Git,
    ) -> anyhow::Result<bool> {
        let files = screen.with(|state| {
            let pane = state.panes.front_as::<ChangesPane>()?;
            Some(Vec::from_iter((0..).map_while(|place| pane.file_at(place).cloned())))
        });
        let _turn = self.acting.lock().await;
        let agent = screen.agent();
        let staging = self.changes.staging(&agent).await?;
        if staging.is_empty() {
            return self.stage_listed(screen, git, &files.unwrap_or_default()).await;
        }
        let conflicts = those(&staging, &[Staged::Conflict]);
        ensure!(conflicts.is_empty(), "resolve and stage the conflict in {}", named(&conflicts));
        let outdated = git.with_outdated_staging(those(&staging, &[Staged::Partly])).await?;
        if outdated.is_empty() {
            return Ok(true);
        }
        match choose_version(screen, &outdated, "Commit the staged version").await {
            None => return Ok(false),
            Some(Version::Staged) => return Ok(true),
            Some(Version::OnDisk) => {}
        }
        screen.run_to_completion("Staging", git.stage(&outdated)).await?;
        self.look_again();
        ensure!(!self.changes.staging(&agent).await?.is_empty(), "nothing is staged now");
        Ok(true)
    }

    async fn stage_listed(
        &self,
        screen: &Screen,
        git: &Git,
        files: &[FileChange],
    ) -> anyhow::Result<bool> {
        let is_new_secret = |file: &&FileChange| {
            let was_open =
                file.renamed_from().is_some_and(|from| !is_named_as_secret(from.as_ref()));
            (file.kind == ChangeKind::Added || was_open) && is_named_as_secret(file.path.as_ref())
        };
        let (secret, open): (Vec<_>, Vec<_>) = files.iter().partition(is_new_secret);
        let listed = open.into_iter().flat_map(paths_of).map(str::to_owned).collect();
        let staging = self.changes.staging_of(&screen.agent(), listed).await?;
        let paths: Vec<_> = staging.keys().map(String::as_str).collect();
        let secret: Vec<_> = secret.iter().map(|file| file.path.as_str()).collect();
        let left_out = (!secret.is_empty())
            .then(|| format!("{} may hold secrets, and is staged only by itself", named(&secret)));
        if paths.is_empty() {
            let why = left_out.as_deref().unwrap_or("git has all that is listed");
            bail!("nothing is staged, and {why}");
        }
        let all = format!("Stage the {} in the list", counted(paths.len(), ["file", "files"]));
        let items = [Item::new(true, &all), Item::new(false, "Go back")];
        let question = Picker::new("Nothing is staged", items).intro(move |canvas| {
            let rows = |text: &String| canvas.paragraph(Line::default(), "warning", text);
            left_out.iter().flat_map(rows).collect()
        });
        if !screen.ask(question).await.is_some_and(|picked| picked.value) {
            return Ok(false);
        }
        screen.run_to_completion("Staging", git.stage(&paths)).await?;
        self.look_again();
        Ok(true)
    }
}

/// `keep` is what to call the choice that leaves git's index as it is.
async fn choose_version(screen: &Screen, paths: &[&str], keep: &str) -> Option<Version> {
    let told = format!("What was staged of {} has since been changed or reverted.", named(paths));
    let items = [
        Item::new(Version::OnDisk, "Stage the version on the disk").detail("the other is dropped"),
        Item::new(Version::Staged, keep).detail("the pane does not show it"),
    ];
    let question = Picker::new("Another version is staged", items)
        .intro(move |canvas| canvas.paragraph(Line::default(), "ui.item", &told));
    Some(screen.ask(question).await?.value)
}

fn those<'a>(staging: &'a Staging, states: &[Staged]) -> Vec<&'a str> {
    let found = staging.iter().filter(|(_, staged)| states.contains(staged));
    found.map(|(path, _)| path.as_str()).collect()
}

fn named(paths: &[&str]) -> String {
    let names: Vec<_> = paths.iter().take(MOST_NAMED).map(|path| diff::name(path)).collect();
    match paths.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// Both names of a file that was renamed.
fn paths_of(file: &FileChange) -> impl Iterator<Item = &str> {
    file.renamed_from().into_iter().chain([file.path.as_str()])
}
