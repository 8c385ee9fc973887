//! Runs a recording again in a worktree, turn by turn, and compares as it goes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use regex::Regex;
use tokio::sync::mpsc;

use super::Replay;
use super::compare::{Comparison, Mark};
use super::player::Player;
use super::recording::Recording;
use super::user_actions::{Files, UserActions};
use crate::core::agent::{Agent, Agents, Created};
use crate::core::llm::{Llm, ModelSelected};
use crate::core::session::{Logged, SessionStore, Start};
use crate::kernel::Service;
use crate::log::{History, SessionId, StepId};
use crate::seams::checkpoints::Checkpoint;
use crate::seams::machine::RemoteMachine;
use crate::seams::replay::{Difference, Log, ReplayFinding, ReplayOptions};
use crate::seams::retention::Retention;
use crate::seams::sandbox::{IsOffline, ModeSet, Network, SandboxMode};
use crate::seams::worktrees::{Refs, Removal, Worktree, WorktreePaths, Worktrees};
use crate::support::words::counted;

/// How long to wait for a turn that a background job began in the recording.
const WAKING: Duration = Duration::from_secs(60);
/// How long to wait for the log of the replay to be let go of.
const CLOSING: Duration = Duration::from_secs(20);

impl Replay {
    pub async fn run_check(
        &self,
        recording: Arc<Recording>,
        options: ReplayOptions,
    ) -> anyhow::Result<ReplayFinding> {
        ensure!(
            recording.recorded_steps.iter().any(|it| it.reply.is_some()),
            "the log has no reply to play"
        );
        let mut modes = recording.log.events.iter().filter_map(|event| event.read::<ModeSet>());
        ensure!(
            options.full_access || modes.all(|it| it.mode != SandboxMode::DangerFullAccess),
            "the session ran with no sandbox, so its commands would run again with none; \
            add --full-access if that is safe"
        );
        let (agents, mut finding) = (self.need::<dyn Agents>()?, ReplayFinding::default());
        // Nothing is said to it, so it leaves no log.
        let maker = agents.open(Start::New, self.launch.flags.agent.clone()).await?;
        let (worktree, files) = self.scratch(&maker, &recording, &options, &mut finding).await?;
        if self.is_offline() {
            // The agents' scopes all lie below this one, those of subagents too.
            let offline = self.ctx.part();
            offline.on_bail(|_: &IsOffline| Some(()));
            maker.ctx().defer(async move { offline.close().await });
        }
        // Also if the caller gives up. Removing it twice does no harm.
        let removed = worktree.clone();
        maker.ctx().defer(async move { _ = removed.remove(Removal::EvenWithWork).await });

        let own = worktree.place().clone();
        let is_home = options.folder == recording.workspace();
        let place = if is_home { own.clone() } else { recording.moved_to(&own.cwd) };
        let agent =
            agents.open(Start::NewIn(own.cwd.clone()), self.launch.flags.agent.clone()).await?;
        own.hold(&agent, &options.folder);
        let playing = async {
            let user_actions = self.cast(&agent, &recording, &place, options.full_access)?;
            user_actions.attach(&agent, files)?;
            play(&agent, &user_actions, options.ignored, &mut finding).await;
            anyhow::Ok(user_actions.progress.lock().copied.len())
        };
        let copied = playing.await;
        agent.close().await;
        worktree.remove(Removal::EvenWithWork).await;
        if let copied @ 1.. = copied? {
            let calls = counted(copied, ["call was", "calls were"]);
            finding.notes.push(format!(
                "{calls} answered from the log and not run: questions, calls that were stopped \
                or refused, those that you let out of the sandbox, and those of subagents, the web \
                and MCP"
            ));
        }
        let lacked_network = |it: &Difference| it.diff.contains("[sandbox: ");
        if self.is_offline() && finding.difference.as_ref().is_some_and(lacked_network) {
            finding.notes.push("a replay has no network unless you add `--network on`".to_owned());
        }
        let id = agent.session().id().clone();
        if !options.keep {
            drop(agent);
            self.until_closed(&id).await;
            if let Some(retention) = self.ctx.get::<dyn Retention>() {
                // One that differed before its first turn has no log.
                let _ = retention.delete(vec![id.0], Removal::EvenWithWork).await;
            }
        } else if self.ctx.get::<dyn SessionStore>().is_some() {
            finding.kept = Some(id);
        }
        Ok(finding)
    }

    /// A step's last checkpoint may still be under way, and keeps the log open until it is in it.
    async fn until_closed(&self, id: &SessionId) {
        let Some(store) = self.ctx.get::<dyn SessionStore>() else { return };
        let closed = async {
            while store.is_open(id) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let _ = tokio::time::timeout(CLOSING, closed).await;
    }

    /// A request that is sent again may well deploy or pay again.
    fn is_offline(&self) -> bool {
        self.launch.flags.agent.network.as_ref().is_none_or(|set| set.network != Network::On)
    }

    fn need<S: Service + ?Sized>(&self) -> anyhow::Result<Arc<S>> {
        self.ctx.need()
    }

    async fn scratch(
        &self,
        maker: &Arc<Agent>,
        recording: &Recording,
        options: &ReplayOptions,
        finding: &mut ReplayFinding,
    ) -> anyhow::Result<(Arc<dyn Worktree>, Files)> {
        let worktrees = self.need::<dyn Worktrees>()?;
        let elsewhere = self.ctx.get::<RemoteMachine>();
        let folder =
            elsewhere.as_ref().map_or(&*options.folder, |it| it.counterpart(&options.folder));
        let create = |state| worktrees.create(maker, folder, state, Refs::Own);
        let why = match recording.timeline.state_at(0) {
            None => "the log has no checkpoint".to_owned(),
            state => match create(state.cloned()).await {
                Ok(worktree) => return Ok((worktree, Files::FromStart)),
                Err(error) => format!("{error:#}"),
            },
        };
        if let Some(start) = recording.timeline.state_at(0)
            && let Some(commit) = &start.commit
            && let Ok(worktree) =
                create(Some(Checkpoint { tree: commit.clone(), ..start.clone() })).await
        {
            finding.notes.push(format!(
                "the files are those of the commit {:.8}, without what was uncommitted: {why}",
                &**commit
            ));
            return Ok((worktree, Files::AsNow));
        }
        finding.notes.push(format!("the files are copied as they are now: {why}"));
        Ok((create(None).await.context("cannot copy the workspace")?, Files::AsNow))
    }

    /// Puts the recording in the place of every provider, so that nothing reaches a real one.
    fn cast(
        &self,
        agent: &Arc<Agent>,
        recording: &Arc<Recording>,
        place: &WorktreePaths,
        full_access: bool,
    ) -> anyhow::Result<Arc<UserActions>> {
        let real = self.llm.adapters.all(&self.ctx);
        let headers = recording
            .recorded_steps
            .iter()
            .filter_map(|recorded| recorded.step_settings.header.as_ref());
        let chosen = recording.log.events.iter().filter_map(|it| it.read::<ModelSelected>());
        let mut providers: BTreeSet<_> = headers.map(|it| it.config.provider.clone()).collect();
        providers.extend(chosen.map(|it| it.0.provider).chain(real.keys().cloned()));
        // A recording in the config has claimed this name in each agent already.
        providers.retain(|it| self.recording.is_none() || it != super::PROVIDER);
        for provider in &providers {
            let player = Player { real: real.get(provider).cloned(), ..Player::new(recording) };
            player.stand_in(&self.llm, agent, provider, place.clone())?;
        }
        // An agent that this one starts has a log of its own, which is not at hand.
        let silence = Log { header: recording.log.header.clone(), events: Vec::new() };
        let others = (self.llm.clone(), Player::new(&Arc::new(Recording::new(silence))), providers);
        self.ctx.on_parallel(others, mute);
        Ok(Arc::new(UserActions {
            recording: recording.clone(),
            place: place.clone(),
            full_access,
            is_foreign: Box::new(move |provider| !real.contains_key(provider)),
            model_is_fixed: self.launch.flags.agent.model.is_some(),
            progress: Default::default(),
        }))
    }
}

async fn mute(
    (llm, player, providers): (Arc<Llm>, Player, BTreeSet<String>),
    created: Arc<Created>,
) -> anyhow::Result<()> {
    let (agent, place) = (&created.agent, player.recording.moved_to(created.agent.cwd()));
    providers.iter().try_for_each(|it| player.clone().stand_in(&llm, agent, it, place.clone()))
}

async fn play(
    agent: &Arc<Agent>,
    user_actions: &UserActions,
    ignored: Vec<Regex>,
    finding: &mut ReplayFinding,
) {
    let (sender, mut events) = mpsc::unbounded_channel();
    agent.ctx().on(move |logged: &Logged| drop(sender.send(logged.event.clone())));
    let begun = agent.session().history(History::clone);
    let mut comparison =
        Comparison::new(&user_actions.recording, begun, user_actions.place.clone(), ignored);
    let recorded_steps = user_actions.recording.recorded_steps.iter().enumerate();
    for (index, recorded) in recorded_steps.filter(|(_, recorded)| recorded.at.step == 1) {
        user_actions.feed(agent, index).await;
        loop {
            let next = tokio::time::timeout(WAKING, events.recv()).await.ok().flatten();
            let heard = match next {
                Some(event) => comparison.hear(&event),
                None if !agent.is_idle() => continue,
                None => Err(never_began(recorded.at)),
            };
            match heard {
                Ok(Some(Mark::Request(_))) => finding.requests += 1,
                Ok(Some(Mark::Result(..))) => finding.results += 1,
                Ok(Some(Mark::End(_))) => break,
                Ok(None) => {}
                Err(difference) => return finding.difference = Some(difference),
            }
        }
    }
}

fn never_began(at: StepId) -> Difference {
    let diff = "-something wakes the agent\n+nothing does\n".to_owned();
    Difference { at, what: "the start of the turn".to_owned(), diff }
}
