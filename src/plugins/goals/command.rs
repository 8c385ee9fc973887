//! `/goal`

use std::num::NonZeroU64;
use std::sync::{Arc, LazyLock};

use anyhow::{Context as _, anyhow, ensure};
use async_trait::async_trait;
use regex::Regex;

use super::goal::{Goals, goal_of};
use crate::core::agent::{Agent, Queue};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Message;
use crate::seams::commands::{Commands, Handler, Invocation, PluginCommand};
use crate::seams::goal::{Goal, Phase};

const USAGE: &str = "/goal OBJECTIVE [--check COMMAND] [--max-rounds N] [--max-cost USD], or edit with any of those, or pause, resume or clear";

pub struct GoalCommand(Arc<Goals>);

impl Plugin for GoalCommand {
    const NAME: &str = "command-goal";
    const ABOUT: &str = "The /goal command";
    type Inject = (Arc<Goals>, Arc<Commands>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (goals, commands): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        commands.add(
            ctx,
            PluginCommand::new(
                "goal",
                "Keep working until something is done",
                "[objective]",
                Arc::new(Self(goals)),
            ),
        )
    }
}

#[async_trait]
impl Handler for GoalCommand {
    async fn run(
        &self,
        Invocation { agent, input, .. }: Invocation,
    ) -> anyhow::Result<Option<String>> {
        let (goals, is_open) = (&self.0, goal_of(&agent).is_some_and(|goal| goal.is_open()));
        let goal = match (input.as_str(), input.strip_prefix("edit ")) {
            ("", _) => goal_of(&agent),
            ("pause" | "resume", _) if !is_open => goal_of(&agent),
            ("pause", _) => goals.change(&agent, |goal| goal.phase = Phase::Paused),
            ("clear", _) => goals.change(&agent, |goal| goal.phase = Phase::Cleared),
            ("resume", _) => goals.resume(&agent).inspect(|_| Goals::set_going(&agent)),
            (_, Some(words)) => {
                let edited =
                    read(&agent, words, goal_of(&agent).context("there is no goal to edit")?)?;
                goals.change(&agent, |goal| *goal = edited)
            }
            (words, None) => {
                let goal = read(&agent, words, goals.draft(&agent, ""))?;
                ensure!(
                    !goal.objective.is_empty() && words != "edit",
                    "say what to reach: {USAGE}"
                );
                agent.session().append(&goal);
                agent.send(Queue::NextStep, Message::user(goal.objective));
                return Ok(None);
            }
        };
        let Some(goal) = goal else { return Ok(Some(format!("There is no goal. {USAGE}"))) };
        let check =
            goal.check.as_ref().map(|check| format!("\nCheck: {check}")).unwrap_or_default();
        Ok(Some(format!("The goal is {goal}\n{}{check}", goal.objective)))
    }
}

/// `goal` with what the words say. An option's value runs up to the next option, so needs no quotes.
fn read(agent: &Agent, words: &str, mut goal: Goal) -> anyhow::Result<Goal> {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|\s)--(check|max-rounds|max-cost)(?:[\s=]|$)").expect("it is valid")
    });
    let mut parts = OPTION.split(words).map(str::trim);
    if let Some(objective) = parts.next().filter(|it| !it.is_empty()) {
        objective.clone_into(&mut goal.objective);
    }
    for (option, value) in OPTION.captures_iter(words).zip(parts) {
        let unquoted = ['\'', '"'].iter().find_map(|&quote| {
            value.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote))
        });
        match (&option[1], unquoted.unwrap_or(value)) {
            ("check", "") => anyhow::bail!("--check needs a command"),
            ("check", command) => goal.check = Some(command.to_owned()),
            ("max-rounds", count) => {
                let rounds = count.parse().map(NonZeroU64::get).ok();
                goal.max_rounds = rounds
                    .with_context(|| format!("--max-rounds needs a number from 1, not `{count}`"))?
            }
            (_, usd) => {
                goal.until_usd = Some(Goals::allowing(
                    agent,
                    usd.parse().map_err(|why| anyhow!("--max-cost: {why}"))?,
                ))
            }
        }
    }
    Ok(Goal { by_user: true, ..goal })
}
