//! Keeps each agent's hooks, and runs those of a moment. The files below tie them to the moments.

mod calls;
mod compaction;
mod turns;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::dialect::Dialect;
use super::discovery::Found;
use super::file::HooksFile;
use super::handlers::{attend, is_verifier};
use super::hook::{BoundHook, Hook};
use super::moment::HookEvent;
use super::output::HookOutput;
use super::payload::{Subject, payload, role_of};
use super::{Sources, scripts};
use crate::core::agent::{Agent, Created, PerAgent, Queue};
use crate::core::trust::TrustChanged;
use crate::kernel::{Context, Next, Plugin};
use crate::log::{CallId, History, Message};
use crate::seams::definitions::{DefinitionKind, DefinitionsFound, SkillsLoaded};
use crate::seams::guards::CheckGuards;
use crate::support::task;

/// What the hooks of one moment said.
type Heard = Vec<(Dialect, HookOutput)>;

struct HookListeners {
    sources: Arc<Sources>,
    each: PerAgent<Kept>,
    /// A session of the user's has begun in this process, so a new one takes its place.
    has_had_session: AtomicBool,
}

struct Kept {
    agent: Arc<Agent>,
    has_begun: AtomicBool,
    state: Mutex<HookState>,
}

#[derive(Default)]
struct HookState {
    found: Arc<Found>,
    /// The commands that the user has given. The log has the skills.
    commands: HashSet<String>,
    /// The keys of the hooks that run once, and have.
    spent: HashSet<String>,
    /// The turn, and how often its end has been blocked.
    stops: (u32, u32),
    /// Why a guard had no say in the last step, if nobody could be asked about that.
    unheard: Option<String>,
    /// The patches that are being applied, each with the hooks and files that it has asked about.
    patches: HashMap<CallId, HashSet<String>>,
    /// The calls of the last step, if a hook wants them.
    batch: Vec<Value>,
}

pub(super) fn mount(ctx: &Context, sources: Arc<Sources>) {
    let each = PerAgent::new(ctx);
    let this = Arc::new(HookListeners { sources, each, has_had_session: AtomicBool::new(false) });
    ctx.on_parallel(this.clone(), |this: Arc<HookListeners>, created: Arc<Created>| async move {
        // So that the user is asked for trust at once. A copy of the workspace has none of its own.
        if created.agent.session_folder() == this.sources.launch.cwd {
            this.refresh(&created.agent).await;
        }
        Ok(())
    });
    ctx.on_parallel(this.clone(), |this: Arc<HookListeners>, _: Arc<TrustChanged>| async move {
        let sources = this.sources.clone();
        task::spawn_blocking(move || sources.definitions.claim_again()).await?;
        for kept in this.each.all() {
            this.refresh(&kept.agent).await;
        }
        Ok(())
    });
    ctx.on_parallel(this.clone(), HookListeners::definitions_found);
    ctx.intercept(this.clone(), HookListeners::check);
    turns::mount(ctx, &this);
    calls::mount(ctx, &this);
    compaction::mount(ctx, &this);
}

impl HookListeners {
    fn of(self: &Arc<Self>, agent: &Arc<Agent>) -> Arc<Kept> {
        self.each.get_or_insert_with(agent, |ctx| {
            let this = self.clone();
            let ending = agent.clone();
            ctx.defer(async move { this.end(&ending).await });
            Kept {
                agent: agent.clone(),
                has_begun: AtomicBool::new(false),
                state: Mutex::default(),
            }
        })
    }

    /// An agent that has no state yet, or none any more, is taken to have an empty one.
    fn with_state<T>(&self, agent: &Agent, use_it: impl FnOnce(&mut HookState) -> T) -> T {
        match self.each.get(agent.session().id()) {
            Some(kept) => use_it(&mut kept.state.lock()),
            None => use_it(&mut HookState::default()),
        }
    }

    async fn refresh(self: &Arc<Self>, agent: &Arc<Agent>) {
        let found = self.sources.find(agent.project()).await;
        self.sources.report(&found);
        self.of(agent).state.lock().found = Arc::new(found);
        self.guard_scripts(agent);
    }

    /// Those of a skill are guarded before it is loaded, or the agent could change them first.
    fn guard_scripts(&self, agent: &Arc<Agent>) {
        let mut hooks = self.hooks_of(agent);
        for kind in [DefinitionKind::Skill, DefinitionKind::Agent] {
            for (_, file) in self.sources.definitions.in_use(agent.project(), kind) {
                hooks.extend(self.bind(agent, file.hooks.iter()));
            }
        }
        scripts::guard(&hooks);
    }

    async fn definitions_found(
        self: Arc<Self>,
        found: Arc<DefinitionsFound>,
    ) -> anyhow::Result<()> {
        let agent = found.agent.clone();
        // One in a copy of the workspace is told whose copy that is before its first turn.
        let knows_project = agent.project() == self.sources.launch.cwd
            || agent.session().history(History::is_in_turn);
        if !knows_project || !self.sources.discovers() {
            return Ok(());
        }
        let sources = self.sources.clone();
        let update = move || {
            sources.definitions.update(found.agent.project(), found.kind, found.with_hooks.clone())
        };
        for problem in task::spawn_blocking(update).await? {
            self.sources.notices.post(problem);
        }
        self.guard_scripts(&agent);
        Ok(())
    }

    /// The hooks of the skills that it or an agent above it has loaded, and of its own definition.
    fn defined_for(&self, agent: &Arc<Agent>) -> Vec<Arc<HooksFile>> {
        let is_off = self.with_state(agent, |state| state.found.settings.are_off);
        if is_off || !self.sources.discovers() {
            return Vec::new();
        }
        let has_loaded = |agent: &Arc<Agent>, name: &String| {
            agent.session().latest::<SkillsLoaded>().is_some_and(|it| it.names.contains(name))
                || self.with_state(agent, |state| state.commands.contains(name))
        };
        let in_use = |kind| self.sources.definitions.in_use(agent.project(), kind);
        let mut files = in_use(DefinitionKind::Skill);
        files.retain(|(name, _)| agent.lineage().any(|above| has_loaded(above, name)));
        let roles = in_use(DefinitionKind::Agent).into_iter();
        files.extend(roles.filter(|(name, _)| role_of(agent).as_ref() == Some(name)));
        files.into_iter().map(|(_, file)| file).collect()
    }

    /// Those of the rows, and those that were found.
    fn found_for(&self, agent: &Agent) -> Vec<Arc<Found>> {
        let found = self.with_state(agent, |state| state.found.clone());
        self.sources.of_rows.all(agent.ctx()).into_values().chain([found]).collect()
    }

    fn bind<'a>(
        &self,
        agent: &Arc<Agent>,
        hooks: impl Iterator<Item = &'a Arc<Hook>>,
    ) -> Vec<BoundHook> {
        let settings = self.with_state(agent, |state| state.found.settings.clone());
        let bind = |hook: &Arc<Hook>| BoundHook {
            hook: hook.clone(),
            agent: agent.clone(),
            settings: settings.clone(),
        };
        hooks.map(bind).collect()
    }

    fn hooks_of(&self, agent: &Arc<Agent>) -> Vec<BoundHook> {
        let found = self.found_for(agent);
        let mut hooks = self.bind(agent, found.iter().flat_map(|found| found.hooks()));
        let defined = self.defined_for(agent);
        let spent = self.with_state(agent, |state| state.spent.clone());
        let is_spent = |hook: &Hook| hook.handler.once && spent.contains(&hook.key());
        let defined = defined.iter().flat_map(|file| &file.hooks);
        hooks.extend(self.bind(agent, defined.filter(|hook| !is_spent(hook))));
        // The guards on calls hold for a hook's own agent. Its other hooks would start it again.
        if !hooks.is_empty() && is_verifier(agent) {
            let is_at_call = |at| matches!(at, HookEvent::PreToolUse | HookEvent::PostToolUse);
            hooks.retain(|it| is_at_call(it.hook.hook_event) && !it.hook.asks_model());
        }
        hooks
    }

    fn has_hooks_at(&self, agent: &Arc<Agent>, hook_event: HookEvent) -> bool {
        self.hooks_of(agent).iter().any(|bound| bound.hook.hook_event == hook_event)
    }

    async fn check(
        self: Arc<Self>,
        mut check: CheckGuards,
        next: Next<CheckGuards>,
    ) -> Vec<String> {
        for found in self.found_for(&check.agent) {
            check.broken.extend(found.broken_guards());
        }
        for file in self.defined_for(&check.agent) {
            check.broken.extend(file.problems(true));
        }
        next.run(check).await
    }

    /// Runs the hooks in order. One that several files name runs once. `subject` gives `None` for a
    /// hook that is not to hear of this.
    async fn fire(
        &self,
        agent: &Arc<Agent>,
        cancel: &CancellationToken,
        hook_event: HookEvent,
        subject: &(dyn Fn(&Hook) -> Option<Subject> + Sync),
    ) -> Heard {
        let mut heard = Vec::new();
        let mut done = HashSet::new();
        let mut hooks = self.hooks_of(agent);
        hooks.retain(|bound| bound.hook.hook_event == hook_event);
        for bound in hooks {
            let hook = bound.hook.clone();
            let Some(subject) = subject(&hook) else { continue };
            if !hook.applies(&subject).await || !done.insert(hook.key()) {
                continue;
            }
            if !self.is_news_of_patch(&hook, &subject) {
                continue;
            }
            if hook.handler.once {
                self.with_state(agent, |state| state.spent.insert(hook.key()));
            }
            let payload = payload(&bound, subject.fields);
            let notices = self.sources.notices.clone();
            let running = async move { attend(&bound, payload, &notices).await };
            let is_detached = hook.handler.is_detached || hook.handler.async_rewake;
            if is_detached && hook_event != HookEvent::SessionEnd {
                let later = agent.clone();
                agent.ctx().spawn(async move { report_later(&later, &hook, running.await) });
            } else if let Some(said) = cancel.run_until_cancelled(running).await {
                heard.push((hook.origin.dialect, said));
            }
        }
        heard
    }

    /// For a moment that is about no call.
    async fn fire_named(
        &self,
        agent: &Arc<Agent>,
        cancel: &CancellationToken,
        hook_event: HookEvent,
        names: &[&str],
        fields: Value,
    ) -> Heard {
        self.fire(agent, cancel, hook_event, &|_| Some(Subject::named(names, &fields))).await
    }
}

/// For a hook that nothing waited for.
fn report_later(agent: &Agent, hook: &Hook, said: HookOutput) {
    if let Some(text) = said.additional_context {
        agent.send(Queue::NextStep, context(text));
    }
    if let Some(reason) = said.block.filter(|_| hook.handler.async_rewake) {
        agent.wake(context(format!("A hook that ran in the background objects: {reason}")));
    }
}

fn context(text: String) -> Message {
    Message::context(<Sources as Plugin>::NAME, text)
}

fn added_context(heard: Heard) -> impl Iterator<Item = Message> {
    heard.into_iter().filter_map(|(_, said)| said.additional_context).map(context)
}

/// The first reason that a hook gave to block, or to end the turn.
fn objection(heard: &Heard) -> Option<String> {
    heard.iter().find_map(|(_, said)| said.block.clone().or_else(|| said.halt.clone()))
}

/// What they add follows the step's results.
fn inform(agent: &Agent, heard: Heard) {
    for (_, HookOutput { block, additional_context, halt, .. }) in heard {
        let objection = block.map(|reason| format!("A hook objects to the last call: {reason}"));
        for text in objection.into_iter().chain(additional_context) {
            agent.send(Queue::NextStep, context(text));
        }
        if halt.is_some() {
            agent.cancel();
        }
    }
}
