//! Puts the servers' tools and prompts in each agent's scope, and tells the model of them.
//!
//! The names travel in a message, so a server that comes late breaks no cached prefix.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout_at;

use super::listing::{ServerListing, prefix};
use super::server::{Lease, Server};
use super::{McpHub, command, tools};
use crate::core::agent::{Agent, Created, PerAgent, PreStep, Prepare};
use crate::core::trust::TrustChanged;
use crate::kernel::{Context, Next, Plugin};
use crate::log::Message;
use crate::seams::approval::{Question, Rules};
use crate::seams::commands::{Commands, UnknownCommand};
use crate::seams::display::{Display, Span, View};
use crate::seams::mcp::McpStatus;
use crate::seams::sandbox::{SandboxMode, SandboxPolicy};
use crate::seams::tools::{Access, AnyTool, Decision, PreExecute, Target, Tools, UnknownTool};
use crate::support::task;
use crate::support::text::shortened;

/// Of each server.
const NAME_BYTES: usize = 1200;
const INSTRUCTION_BYTES: usize = 1000;
const PREFACE: &str = "MCP servers. Call a tool through `tool`, by the name mcp__SERVER__TOOL. \
    mcp_list {server, query} describes tools and resources, and mcp_read {server, uri} reads one.";

pub struct Offers {
    hub: Arc<McpHub>,
    tools: Arc<dyn Tools>,
    each: PerAgent<AgentMcpTools>,
}

struct AgentMcpTools {
    agent: Arc<Agent>,
    ctx: Context,
    mounted: Mutex<Mounted>,
}

#[derive(Default)]
struct Mounted {
    servers: Vec<(Arc<Lease>, Arc<ServerListing>)>,
    /// What registers their tools and commands, and the item in the status line.
    shown: Option<(Context, Arc<View>)>,
}

impl Offers {
    pub(super) fn mount(ctx: &Context, hub: Arc<McpHub>, tools: Arc<dyn Tools>) {
        let this = Arc::new(Self { hub, tools, each: PerAgent::new(ctx) });
        ctx.on_parallel(this.clone(), Self::created);
        ctx.on_parallel(this.clone(), |this: Arc<Self>, _: Arc<TrustChanged>| async move {
            task::join_all(this.each.all().iter().map(|offer| this.refresh(&offer.agent))).await;
            Ok(())
        });
        ctx.on_parallel(this.clone(), Self::prepare);
        ctx.intercept(this.clone(), Self::tell);
        ctx.on_serial(this.clone(), |this: Arc<Self>, unknown: Arc<UnknownTool>| async move {
            // Asked for its description, a tool is named in the title.
            let (call, names) = (&unknown.0, [&*unknown.0.name, &unknown.0.title]);
            call.step.cancel.run_until_cancelled(this.seek(call.agent(), &names)).await?
        });
        ctx.on_serial(this.clone(), |this: Arc<Self>, unknown: Arc<UnknownCommand>| async move {
            this.seek(&unknown.agent, &[&unknown.name]).await
        });
        ctx.intercept((), ask_before_writing);
    }

    fn of(self: &Arc<Self>, agent: &Arc<Agent>) -> Arc<AgentMcpTools> {
        self.each.get_or_insert_with(agent, |ctx| {
            let (this, followed, mut changed) =
                (self.clone(), agent.clone(), self.hub.changed.subscribe());
            ctx.spawn(async move {
                while changed.changed().await.is_ok() {
                    this.refresh(&followed).await;
                }
            });
            AgentMcpTools { agent: agent.clone(), ctx: ctx.clone(), mounted: Mutex::default() }
        })
    }

    async fn created(self: Arc<Self>, created: Arc<Created>) -> anyhow::Result<()> {
        // One in a copy of the workspace has yet to be told whose copy that is.
        if created.agent.session_folder() == self.hub.launch.cwd {
            require(&self.refresh(&created.agent).await).await?;
        }
        Ok(())
    }

    async fn prepare(self: Arc<Self>, prepare: Arc<Prepare>) -> anyhow::Result<()> {
        let step = &prepare.0;
        if step.at.step > 1 {
            return Ok(());
        }
        let waiting = async {
            let servers = self.refresh(&step.agent).await;
            let wait = Duration::from_millis(self.hub.config.get().startup_wait_ms);
            task::join_all(servers.iter().map(|it| timeout_at(it.began + wait, it.started())))
                .await;
            // A server that failed for an earlier session is news to one that an editor opens later.
            for trouble in servers.iter().filter_map(|server| server.trouble()) {
                self.hub.notices.post(trouble);
            }
            require(&servers).await
        };
        step.cancel.run_until_cancelled(waiting).await.unwrap_or(Ok(()))
    }

    async fn tell(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let agent = event.step.agent.clone();
        let servers = self.show(&self.of(&agent), None).await;
        if !servers.is_empty() {
            let lines: String = servers.iter().map(|server| describe(server)).collect();
            event.state(McpHub::NAME, &format!("{PREFACE}{lines}"));
        } else if agent.stateful_plugins().contains(McpHub::NAME) {
            event.state(McpHub::NAME, "There are no MCP servers any more.");
        }
        next.run(event).await
    }

    /// A tool or a prompt may be wanted whose server is still starting.
    async fn seek(self: &Arc<Self>, agent: &Arc<Agent>, names: &[&str]) -> Option<()> {
        names.iter().find(|name| name.starts_with("mcp__"))?;
        let servers = self.refresh(agent).await;
        let is_meant =
            |server: &&Arc<Server>| names.iter().any(|it| it.starts_with(&prefix(&server.name)));
        servers.iter().find(is_meant)?.started().await;
        self.show(&self.of(agent), None).await;
        Some(())
    }

    async fn refresh(self: &Arc<Self>, agent: &Arc<Agent>) -> Vec<Arc<Server>> {
        let offer = self.of(agent);
        let leases = self.hub.lease(agent.root().ctx(), agent.project()).await;
        self.show(&offer, Some(leases)).await
    }

    /// Brings the registrations up to date with these servers, or else with those that it has.
    async fn show(
        &self,
        offer: &AgentMcpTools,
        leases: Option<Vec<Arc<Lease>>>,
    ) -> Vec<Arc<Server>> {
        let mut mounted = offer.mounted.lock().await;
        let leases =
            leases.unwrap_or_else(|| mounted.servers.iter().map(|it| it.0.clone()).collect());
        let servers = Vec::from_iter(leases.iter().map(|lease| lease.server.clone()));
        let listed =
            Vec::from_iter(leases.into_iter().map(|lease| (lease.clone(), lease.listing())));
        let identity = |all: &[(Arc<Lease>, Arc<ServerListing>)]| {
            Vec::from_iter(all.iter().map(|(_, listing)| Arc::as_ptr(listing).addr()))
        };
        if identity(&listed) != identity(&mounted.servers) {
            if let Some((before, _)) = mounted.shown.take() {
                before.close().await;
            }
            mounted.shown = (!listed.is_empty()).then(|| self.register(offer.ctx.part(), &listed));
            mounted.servers = listed;
        }
        if let Some((_, item)) = &mounted.shown {
            item.set(summary(&servers));
        }
        servers
    }

    fn register(
        &self,
        ctx: Context,
        listed: &[(Arc<Lease>, Arc<ServerListing>)],
    ) -> (Context, Arc<View>) {
        let servers =
            tools::Servers(listed.iter().map(|(lease, _)| lease.server.clone()).collect());
        let mut offered: Vec<Arc<dyn AnyTool>> = vec![
            Arc::new(tools::ListResources(servers.clone())),
            Arc::new(tools::ReadResource(servers.clone())),
        ];
        let mut commands = vec![command::overview(servers)];
        for (Lease { server, .. }, listing) in
            listed.iter().map(|(lease, listing)| (&**lease, listing))
        {
            let proxy = |tool: &_| {
                Arc::new(tools::Proxy { server: server.clone(), tool: Clone::clone(tool) }) as _
            };
            offered.extend(listing.tools.iter().map(proxy));
            commands
                .extend(listing.prompts.iter().map(|prompt| command::of_prompt(server, prompt)));
        }
        let mut added = Vec::from_iter(offered.into_iter().map(|tool| self.tools.add(&ctx, tool)));
        if let Some(table) = ctx.get::<Commands>() {
            added.extend(commands.into_iter().map(|command| table.add(&ctx, command)));
        }
        let item = Arc::new(View::new(&ctx, String::new()));
        added.extend(
            ctx.get::<Display>().map(|it| Ok(it.status.add(&ctx, McpHub::NAME, item.clone())?)),
        );
        for error in added.into_iter().filter_map(Result::err) {
            self.hub.notices.post(format!("MCP: {error}"));
        }
        (ctx, item)
    }
}

async fn require(servers: &[Arc<Server>]) -> anyhow::Result<()> {
    for server in servers.iter().filter(|server| server.spec.fail_on_startup_error) {
        server.started().await;
        server.trouble().map_or(Ok(()), |trouble| Err(anyhow::anyhow!(trouble)))?;
    }
    Ok(())
}

/// Nothing while all is well.
fn summary(servers: &[Arc<Server>]) -> Vec<Vec<Span>> {
    let ready = servers.iter().filter(|it| matches!(it.status(), McpStatus::Ready { .. })).count();
    let style = if servers.iter().any(|it| it.trouble().is_some()) { "warning" } else { "muted" };
    let text = format!("mcp {ready}/{}", servers.len());
    Vec::from_iter((ready < servers.len()).then(|| vec![Span { text, style: style.to_owned() }]))
}

fn describe(server: &Server) -> String {
    // Only what the model can put back is left out, so a name that had to change is given whole.
    let (listing, prefix) = (server.listing(), format!("mcp__{}__", server.name));
    let (mut names, mut unnamed) = (String::new(), 0);
    for name in listing.tools.iter().map(|tool| &tool.schema.name) {
        if names.len() < NAME_BYTES {
            names.extend([" ", name.strip_prefix(&prefix).unwrap_or(name)]);
        } else {
            unnamed += 1;
        }
    }
    let mut line = match server.status() {
        McpStatus::Starting if names.is_empty() => format!("\n- {} (still starting)", server.name),
        McpStatus::NeedsLogin | McpStatus::Failed { .. } if names.is_empty() => {
            format!("\n- {} (not available)", server.name)
        }
        _ => format!("\n- {}:{names}", server.name),
    };
    line.extend((unnamed > 0).then(|| format!(" and {unnamed} more")));
    let advice = listing.instructions.as_deref().map(str::trim).filter(|text| !text.is_empty());
    line.extend(advice.map(|text| format!("\n  It says: {}", shortened(text, INSTRUCTION_BYTES))));
    line
}

/// A server is outside the sandbox, so the mode holds only as far as the user is asked.
async fn ask_before_writing((): (), event: PreExecute, next: Next<PreExecute>) -> Decision {
    let call = event.0.clone();
    let decision = next.run(event).await;
    if call.access != Access::Attached || !call.name.starts_with("mcp__") {
        return decision;
    }
    let ctx = call.agent().ctx();
    let is_destructive = matches!(&call.target, Target::Run(tool) if tool.is_destructive());
    let is_allowed = || ctx.get::<dyn Rules>().is_some_and(|rules| rules.allows_tool(&call));
    let claim = match ctx.get::<dyn SandboxPolicy>().map(|policy| policy.mode(call.agent())) {
        Some(SandboxMode::ReadOnly) => "does not say that it only reads",
        Some(SandboxMode::WorkspaceWrite) if is_destructive && !is_allowed() => {
            "says that it is destructive"
        }
        _ => return decision,
    };
    decision.and(Decision::Ask(Question {
        reason: format!("It runs outside the sandbox, and its server {claim}"),
        grant_label: "this tool".to_owned(),
        grant_key: format!("mcp {}", call.name),
    }))
}
