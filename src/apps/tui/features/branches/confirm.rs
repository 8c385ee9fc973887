//! Puts a preview to the user, who may leave files or git's history out of it before choosing.

use ratatui::text::Line;

use super::Branches;
use super::preview::{FILES, Preview};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::seams::changes::ChangeKind;
use crate::seams::checkpoints::{Goal, Kept, RestoreOutcome, RestorePlan};
use crate::support::words::counted;

pub struct PreviewQuestion<'a, T> {
    pub title: &'a str,
    pub note: &'a str,
    /// What can be done, given the plan for the files if there is one.
    pub choices: &'a (dyn Fn(Option<&RestorePlan>) -> Vec<Item<T>> + Sync),
}

enum Answer<T> {
    Chosen(T),
    History(bool),
    ChooseFiles,
}

impl Branches {
    /// `None` if the user gives up. `caveats` are sentences for the top.
    pub(super) async fn ask_with_preview<T: Send + 'static>(
        &self,
        screen: &Screen,
        mut goal: Goal,
        caveats: Vec<String>,
        question: PreviewQuestion<'_, T>,
    ) -> anyhow::Result<Option<T>> {
        loop {
            let Some(Preview { plan, rows }) = self.preview(screen, &goal, caveats.clone()).await?
            else {
                return Ok(None);
            };
            let choices = (question.choices)(plan.as_ref()).into_iter();
            let mut items: Vec<_> = choices.map(|item| item.map(Answer::Chosen)).collect();
            items.extend(plan.iter().flat_map(adjustments));
            let intro =
                move |canvas: &Canvas| rows.iter().map(|it| canvas.clip(it.clone())).collect();
            let picker = Picker::new(question.title, items).note(question.note).intro(intro);
            match (screen.ask(picker.closing("cancel")).await.map(|picked| picked.value), plan) {
                (Some(Answer::Chosen(choice)), _) => return Ok(Some(choice)),
                (Some(Answer::History(is_wanted)), _) => goal.history = Some(is_wanted),
                (Some(Answer::ChooseFiles), Some(plan)) => {
                    choose_files(screen, &plan, &mut goal).await
                }
                _ => return Ok(None),
            }
        }
    }
}

fn adjustments<T>(plan: &RestorePlan) -> Vec<Item<Answer<T>>> {
    let mut items = Vec::new();
    if plan.repositories.iter().any(|repository| !repository.is_included) {
        items.push(Item::new(Answer::History(true), "Include git's history"));
    }
    if plan.repositories.iter().any(|repository| repository.is_included) {
        items.push(Item::new(Answer::History(false), "Leave git's history alone"));
    }
    if !plan.careful.files.is_empty() || plan.kept.values().any(|why| can_be_chosen(*why)) {
        items.push(Item::new(Answer::ChooseFiles, "Choose the files"));
    }
    items
}

fn can_be_chosen(why: Kept) -> bool {
    matches!(why, Kept::OtherSession | Kept::LastCopy | Kept::Skipped)
}

/// Each item has the paths that it stands for, which are two for a rename.
async fn choose_files(screen: &Screen, plan: &RestorePlan, goal: &mut Goal) {
    let mut items = Vec::new();
    let mut offered = Vec::new();
    for (path, why) in plan.kept.iter().filter(|(_, why)| can_be_chosen(**why)) {
        offered.push(path.clone());
        items.push(Item::new(vec![path.clone()], path).aside(why.reason()));
    }
    for file in &plan.careful.files {
        let mut paths = vec![file.path.trim_end_matches('/').to_owned()];
        if let ChangeKind::Renamed { from } = &file.kind {
            paths.push(from.clone());
        }
        offered.extend(paths.clone());
        let (verb, name) = file.action();
        items.push(Item::new(paths, &name).aside(verb).current(true));
    }
    let intro = |canvas: &Canvas| {
        canvas.paragraph(Line::default(), "muted", "A file with no tick stays as it is.")
    };
    let Some(picked) =
        screen.ask(Picker::new("Files to change", items).several().intro(intro)).await
    else {
        return;
    };
    goal.skip.extend(offered);
    let ticked = picked.rest.into_iter().chain(picked.is_ticked.then_some(picked.value));
    for path in ticked.flatten() {
        goal.skip.remove(&path);
        goal.take.insert(path);
    }
}

/// The careful outcome, if it changes anything.
pub fn careful(plan: Option<&RestorePlan>) -> Option<&RestoreOutcome> {
    plan.map(|plan| &plan.careful).filter(|outcome| !outcome.change.is_empty())
}

/// The thorough outcome, and what it costs in words.
pub fn thorough(plan: Option<&RestorePlan>) -> Option<(&RestoreOutcome, String)> {
    let plan = plan?;
    let count = plan.kept.values().filter(|why| !why.is_final()).count();
    let mut costs = Vec::from_iter(
        (count > 0).then(|| format!("loses the edits kept in {}", counted(count, FILES))),
    );
    for repository in &plan.thorough_repositories {
        if repository.is_included && !plan.repositories.contains(repository) {
            costs.push(format!("{}: {}", repository.path, repository.effects.join(", ")));
        }
    }
    Some((plan.thorough.as_ref()?, costs.join("; ")))
}

/// The choices for taking a branch's chat: with its files, without them, and with them even where
/// that overwrites the user's edits.
pub fn outcomes(
    plan: Option<&RestorePlan>,
    with: &str,
    without: &str,
) -> Vec<Item<Option<RestoreOutcome>>> {
    let mut items = Vec::new();
    if let Some(outcome) = careful(plan) {
        items.push(Item::new(Some(outcome.clone()), with));
    }
    items.push(Item::new(None, without));
    if let Some((outcome, cost)) = thorough(plan) {
        items.push(Item::new(Some(outcome.clone()), &format!("{with}, overwriting")).detail(&cost));
    }
    items
}
