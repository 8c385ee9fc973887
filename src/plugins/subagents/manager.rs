//! Opens subagents within the limits, and ends them with their parents.

use std::sync::Arc;

use anyhow::{Context as _, anyhow, ensure};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::apply::remove_when_spent;
use super::running::RunningSubagent;
use crate::core::agent::{Agent, Agents, Cancelled, FolderEntered, PerAgent, Queue};
use crate::core::answer_schema::{Answering, Form};
use crate::core::llm::{DefaultModel, ModelSelected, Purpose};
use crate::core::session::{Start, now};
use crate::kernel::{Context, Live, Next, NoConfig, Plugin, Service};
use crate::log::{Header, History, Message, ModelChoice, TurnEnd};
use crate::seams::host::Busy;
use crate::seams::prompt::Assemble;
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::subagents::{
    Child, ChildStarted, ChildWorktree, Delegation, Role, SubagentProvider, Subagents,
};
use crate::seams::tools::{Filter, Guard, ToolError, Tools};
use crate::seams::worktrees::{Refs, Worktree, Worktrees};
use crate::support::task;
use crate::support::text::shortened;
use crate::support::words::counted;

/// The names of the providers that work in this process.
pub const SPAWN: &str = "spawn";
pub const FORK: &str = "fork";

/// How many of an agent's children stay open once they have finished.
const KEPT: usize = 100;
const BRIEF: &str = "You are a subagent. Your last message is all that the agent who gave you \
    this task will see, so put in it what you found or did. You cannot ask the user anything.";

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// How many levels of subagents there may be.
    max_depth: u32,
    /// How many may work at once.
    max_running: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_depth: 3, max_running: 50 }
    }
}

#[derive(Clone, Default)]
pub struct Order {
    pub provider: String,
    pub title: String,
    pub prompt: String,
    pub group: Option<String>,
    pub model: Option<ModelChoice>,
    /// The name of its definition.
    pub role: Option<String>,
    /// Added to its system prompt.
    pub persona: Option<String>,
    pub filters: Vec<Filter>,
    pub is_read_only: bool,
    pub in_worktree: bool,
    /// What its answer must fit.
    pub schema: Option<Value>,
    pub max_depth: Option<u32>,
}

pub struct SubagentManager {
    pub subagents: Arc<Subagents>,
    agents: Arc<dyn Agents>,
    pub models: Arc<dyn DefaultModel>,
    tools: Arc<dyn Tools>,
    config: Live<Config>,
    families: Arc<PerAgent<Family>>,
    /// Held while one is opened, so that the limit and the numbering hold among parallel calls.
    opening: tokio::sync::Mutex<()>,
}

struct Family {
    ctx: Context,
    members: Arc<Mutex<Vec<Arc<RunningSubagent>>>>,
}

impl Service for SubagentManager {
    const NAME: &str = "subagentRoster";
}

impl Plugin for SubagentManager {
    const NAME: &str = "subagent";
    const ABOUT: &str = "Opens subagents, and keeps them within limits";
    const PROVIDES: &[&str] = &[Subagents::NAME, <dyn Delegation>::NAME, <Self as Service>::NAME];
    type Inject = (Arc<dyn Agents>, Arc<dyn DefaultModel>, Arc<dyn Tools>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let ((agents, models, tools), (subagents, opening)) = (services, Default::default());
        let (config, families) = (ctx.live(config), Arc::new(PerAgent::new(ctx)));
        let this = Arc::new(Self { subagents, agents, models, tools, config, families, opening });
        let asked = this.clone();
        ctx.on(move |busy: &Busy| {
            if let count @ 1.. = asked.running() {
                busy.with(counted(count, ["subagent", "subagents"]));
            }
        });
        ctx.provide(this.subagents.clone())?;
        ctx.provide::<dyn Delegation>(this.clone())?;
        Ok(ctx.provide(this)?)
    }
}

impl SubagentManager {
    pub fn members(&self, parent: &Agent) -> Vec<Arc<RunningSubagent>> {
        self.families
            .get(parent.session().id())
            .map(|it| it.members.lock().clone())
            .unwrap_or_default()
    }

    fn running(&self) -> usize {
        let count =
            |family: Arc<Family>| family.members.lock().iter().filter(|it| it.is_working()).count();
        self.families.all().into_iter().map(count).sum()
    }

    pub fn admit(&self) -> Result<(), ToolError> {
        let most = self.config.get().max_running;
        let full = || {
            ToolError::new(
                "SUBAGENT_LIMIT",
                format!("only {most} subagents may work at once; wait for one"),
            )
        };
        (self.running() < most).then_some(()).ok_or_else(full)
    }

    /// It is at work when this returns, and the caller must see it through. Not cancel safe.
    pub async fn start(
        &self,
        parent: &Arc<Agent>,
        order: Order,
    ) -> Result<Arc<RunningSubagent>, ToolError> {
        let most = order.max_depth.unwrap_or(u32::MAX).min(self.config.get().max_depth);
        if parent.session().header().delegation_depth >= most {
            let message = format!("subagents go only {most} deep; do this work yourself");
            return Err(ToolError::new("SUBAGENT_LIMIT", message));
        }
        self.admit()?;
        let name = &order.provider;
        let provider = self.subagents.providers.get(parent.ctx(), name).ok_or_else(|| {
            not_started(anyhow!("no row provides `{name}`; enable `subagent-{name}`"))
        })?;
        let ctx = self.family(parent).ctx.part();
        let starting = async {
            // A copy may take minutes, for which no other subagent should wait.
            let worktree = if order.in_worktree {
                Some(worktree_for(parent, &ctx).await.map_err(not_started)?)
            } else {
                None
            };
            let _opening = self.opening.lock().await;
            self.admit()?;
            self.open(parent, &ctx, order, provider, worktree).await.map_err(not_started)
        };
        let started = starting.await;
        if started.is_err() {
            ctx.close().await;
        }
        started
    }

    async fn open(
        &self,
        parent: &Arc<Agent>,
        ctx: &Context,
        mut order: Order,
        provider: SubagentProvider,
        worktree: Option<Arc<dyn Worktree>>,
    ) -> anyhow::Result<Arc<RunningSubagent>> {
        // Delegating is no way to a tool that the parent was denied.
        order.filters.extend(self.as_member(parent).iter().flat_map(|it| it.filters.clone()));
        let (family, header) =
            (self.family(parent), header_under(parent, &provider, worktree.as_deref()));
        let agent = self.agents.open_under(parent.clone(), Start::As(header.into())).await?;
        let closing = agent.clone();
        ctx.defer(async move { closing.close().await });
        self.equip(&agent, parent, &order, worktree.as_deref())?;
        let is_outside = matches!(provider, SubagentProvider::Outside(_));
        match provider {
            SubagentProvider::Outside(own) => agent.set_loop(own),
            _ => agent.send(Queue::NextStep, Message::context(<Self as Plugin>::NAME, BRIEF)),
        }
        let how = if is_outside { Answering::InText } else { Answering::ByTool };
        let form = order.schema.map(|schema| Form::hand_to(&agent, schema, how)).transpose()?;
        let (id, title) = (self.next_id(parent), shortened(order.title.trim(), 100));
        agent.set_label(format!("{id} ({title})"));
        if let Some(worktree) = &worktree {
            let worktree = worktree.name().to_owned();
            parent.session().append(&ChildWorktree { agent: id.clone(), worktree });
        }
        let child =
            Arc::new(Child { id, title, group: order.group, agent, progress: Mutex::default() });
        self.subagents.children.add(ctx, &child.id, child.clone())?;
        let member = Arc::new(RunningSubagent {
            child,
            parent: parent.clone(),
            ctx: ctx.clone(),
            provider: order.provider,
            is_outside,
            filters: order.filters,
            form,
            worktree,
            watched: Mutex::default(),
        });
        member.follow();
        member.tell(&order.prompt);
        let surplus = {
            let mut members = family.members.lock();
            members.push(member.clone());
            let excess = members.len().saturating_sub(KEPT);
            Vec::from_iter(
                members.extract_if(.., |it| !it.is_working() && it.worktree.is_none()).take(excess),
            )
        };
        task::join_all(surplus.iter().map(|old| old.ctx.close())).await;
        Ok(member)
    }

    fn family(&self, parent: &Agent) -> Arc<Family> {
        self.families.get_or_insert_with(parent, |ctx| {
            let members = Arc::<Mutex<Vec<Arc<RunningSubagent>>>>::default();
            let stopped = members.clone();
            ctx.on(move |_: &Cancelled| {
                let members = stopped.lock().clone();
                for member in &members {
                    drop(member.child.agent.cancel());
                }
            });
            Family { ctx: ctx.clone(), members }
        })
    }

    fn as_member(&self, agent: &Agent) -> Option<Arc<RunningSubagent>> {
        let mut siblings = self.members(agent.parent()?).into_iter();
        siblings.find(|it| it.child.agent.session().id() == agent.session().id())
    }

    fn next_id(&self, parent: &Agent) -> String {
        let number = parent.session().history(History::count::<ChildStarted>) + 1;
        match self.as_member(parent) {
            Some(own) => format!("{}.{number}", own.child.id),
            None => format!("agent-{number}"),
        }
    }

    fn equip(
        &self,
        agent: &Agent,
        parent: &Arc<Agent>,
        order: &Order,
        worktree: Option<&dyn Worktree>,
    ) -> anyhow::Result<()> {
        let ctx = agent.ctx();
        let usual = || self.models.for_purpose(parent, Purpose::Subagent);
        agent.session().append(&ModelSelected(order.model.clone().map_or_else(usual, Ok)?));
        // The paths in its task are those of the folder that its parent is in.
        if parent.session().latest::<FolderEntered>().is_some() {
            let workspace = Some(parent.cwd().to_owned());
            agent.session().append(&FolderEntered { cwd: parent.here(), workspace });
        }
        if let Some(name) = order.role.clone() {
            agent.session().append(&Role { name });
        }
        order.filters.iter().try_for_each(|filter| self.tools.restrict(ctx, filter.clone()))?;
        // Those in the parent's own scope would not hear this one's calls.
        let above = parent.ctx().clone();
        ctx.on_bail(move |guard: &Guard| above.bail(guard));
        if let Some(policy) = ctx.get::<dyn SandboxPolicy>().filter(|_| order.is_read_only) {
            policy.switch(agent, SandboxMode::ReadOnly);
        }
        if let Some(persona) = order.persona.clone() {
            ctx.intercept(
                persona,
                |persona, mut event: Assemble, next: Next<Assemble>| async move {
                    event.assembly.system += &format!("\n\n{persona}");
                    next.run(event).await
                },
            );
        }
        if let Some(place) = worktree.map(Worktree::place) {
            place.hold(agent, parent.project());
            let moved =
                format!("You work in {}, a copy of {}. Use that path.", place.top, place.original);
            agent.send(Queue::NextStep, Message::context(<Self as Plugin>::NAME, moved));
        }
        Ok(())
    }
}

fn not_started(error: anyhow::Error) -> ToolError {
    ToolError::new("SUBAGENT_FAILED", format!("no subagent was started: {error:#}"))
}

async fn worktree_for(parent: &Arc<Agent>, ctx: &Context) -> anyhow::Result<Arc<dyn Worktree>> {
    let policy = ctx.get::<dyn SandboxPolicy>();
    ensure!(
        policy.is_none_or(|policy| policy.mode(parent) != SandboxMode::ReadOnly),
        "nothing can be written in this sandbox, so leave out `worktree`"
    );
    let worktrees =
        ctx.get::<dyn Worktrees>().with_context(|| ctx.why_missing(<dyn Worktrees>::NAME))?;
    let worktree = worktrees.create(parent, parent.cwd(), None, Refs::Shared).await?;
    remove_when_spent(ctx, parent, worktree.clone());
    Ok(worktree)
}

fn header_under(
    parent: &Agent,
    provider: &SubagentProvider,
    worktree: Option<&dyn Worktree>,
) -> Header {
    let (session, cwd) =
        (parent.session(), worktree.map_or(parent.local_cwd(), |it| &it.place().cwd));
    let last_turn = session
        .history(History::latest_seq::<TurnEnd>)
        .filter(|_| matches!(provider, SubagentProvider::Fork));
    Header {
        parent_session: Some(session.id().clone()),
        delegation_depth: session.header().delegation_depth + 1,
        seed_length: last_turn.map(|seq| seq + 1),
        ..Header::new(cwd.to_owned(), now())
    }
}

pub struct InProcess<const FORKS: bool>;
pub type Spawning = InProcess<false>;
pub type Forking = InProcess<true>;

impl<const FORKS: bool> Plugin for InProcess<FORKS> {
    const NAME: &str = if FORKS { "subagent-fork-in-process" } else { "subagent-spawn-in-process" };
    const ABOUT: &str = if FORKS {
        "Subagents that start with their parent's history"
    } else {
        "Subagents that start afresh"
    };
    type Inject = Arc<Subagents>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, subagents: Arc<Subagents>, _: NoConfig) -> anyhow::Result<()> {
        let (name, provider) =
            if FORKS { (FORK, SubagentProvider::Fork) } else { (SPAWN, SubagentProvider::Spawn) };
        Ok(subagents.providers.add(ctx, name, provider)?)
    }
}
