//! `subagent` and its kin. Each row binds one tool to one provider.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::manager::{FORK, Order, SPAWN, SubagentManager};
use super::roles;
use crate::core::agent::{Agent, PreStep};
use crate::core::llm::{DEEPSEEK, Llm, Purpose};
use crate::core::session::Logged;
use crate::kernel::{Context, Next, Plugin};
use crate::log::{Body, Message, ModelChoice, ToolSchema};
use crate::seams::definitions::{DefinitionKind, DefinitionsFound};
use crate::seams::launch::{Launch, Notices};
use crate::seams::subagents::ChildActed;
use crate::seams::subagents::Role;
use crate::seams::tools::{
    self, Access, AnyTool, Execution, Exposure, Outcome, Output, Parameters, Progress, ToolError,
    Tools,
};
use crate::support::markdown_file::FoundFiles;
use crate::support::spelling::guess_or;
use crate::support::task;

const USUAL_NAME: &str = "subagent";
const ABOUT_CHARS: usize = 300;

// Left out of the schema: several rows have this plugin, each with a config of its own.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(with = "crate::kernel::NoConfig")]
pub struct Config {
    provider: Option<String>,
    tool_name: Option<String>,
    /// `continuable` runs in the background unless the call says otherwise.
    background_mode: Option<String>,
    enable_run_in_background: Option<bool>,
    /// A number, or upstream's `provider-managed`.
    max_depth: Value,
    agent_options: Option<AgentOptions>,
    persona: Option<String>,
    tool_filter: Option<ToolFilter>,
}

#[derive(Deserialize)]
struct AgentOptions {
    provider: Option<String>,
    model: Option<String>,
}

#[derive(Deserialize)]
struct ToolFilter {
    allow: Option<Vec<String>>,
    #[serde(default)]
    deny: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The task in a few words
    description: Option<String>,
    /// The whole task, and what to report
    prompt: String,
    /// Return at once. Its report comes as a message
    run_in_background: Option<bool>,
    /// One of the agent definitions, if you were told of any
    agent: Option<String>,
    /// PROVIDER/MODEL, if not the usual one
    model: Option<String>,
    /// Work in a copy of the repository, so that its edits clash with nobody's
    worktree: Option<bool>,
}

impl Args {
    fn title(&self) -> String {
        self.description
            .clone()
            .unwrap_or_else(|| self.prompt.lines().next().unwrap_or_default().to_owned())
    }
}

pub struct Delegate {
    manager: Arc<SubagentManager>,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    config: Config,
    roles: Mutex<Arc<FoundFiles>>,
}

impl Plugin for Delegate {
    const NAME: &str = "tool-subagent";
    const ABOUT: &str = "A tool that hands a task to a subagent";
    type Inject = (Arc<dyn Tools>, Arc<SubagentManager>, Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (tools, manager, launch, notices) = services;
        let this = Arc::new(Self { manager, launch, notices, config, roles: Mutex::default() });
        if this.name() == USUAL_NAME {
            ctx.intercept(this.clone(), Self::list_roles);
        }
        tools.add(ctx, this)
    }
}

impl Delegate {
    fn name(&self) -> &str {
        self.config.tool_name.as_deref().unwrap_or(USUAL_NAME)
    }

    fn provider(&self) -> &str {
        self.config.provider.as_deref().unwrap_or(SPAWN)
    }

    async fn list_roles(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let (launch, folder) = (self.launch.clone(), event.step.agent.project().to_owned());
        if event.step.at.step == 1
            && let Ok(found) = task::spawn_blocking(move || roles::find(&launch, &folder)).await
        {
            for problem in &found.problems {
                self.notices.post(problem);
            }
            DefinitionsFound::announce(&event.step.agent, DefinitionKind::Agent, &[&found]).await;
            let lines: String = found
                .markdown_files
                .values()
                .map(|it| format!("\n- {}: {}", it.name, it.about(ABOUT_CHARS)))
                .collect();
            if !lines.is_empty() {
                event.state(
                    Self::NAME,
                    &format!("Agent definitions, for the `agent` of {USUAL_NAME}:{lines}"),
                );
            }
            *self.roles.lock() = Arc::new(found);
        }
        next.run(event).await
    }

    fn order(&self, args: Args, parent: &Agent) -> Result<Order, ToolError> {
        if args.prompt.trim().is_empty() {
            return Err(ToolError::invalid_args("`prompt` is empty; give the whole task"));
        }
        let config = &self.config;
        let mut order = Order {
            provider: self.provider().to_owned(),
            title: args.title(),
            prompt: args.prompt,
            persona: config.persona.clone(),
            filters: config
                .tool_filter
                .iter()
                .map(|it| roles::filter(it.allow.clone(), it.deny.clone()))
                .collect(),
            in_worktree: args.worktree == Some(true),
            max_depth: config.max_depth.as_u64().and_then(|depth| depth.try_into().ok()),
            ..Order::default()
        };
        let mut model = None;
        let configured = config
            .agent_options
            .as_ref()
            .and_then(|it| typed_model(it.provider.as_deref(), it.model.as_deref()));
        if let Some(name) = args.agent.filter(|name| !["", Role::USUAL].contains(&name.trim())) {
            let roles = self.roles.lock().clone();
            let role = roles.named(name.trim()).ok_or_else(|| {
                let advice = guess_or(
                    &name,
                    roles.markdown_files.keys().map(String::as_str),
                    "leave out `agent`",
                );
                ToolError::invalid_args(format!("there is no agent definition `{name}`; {advice}"))
            })?;
            order.role = Some(role.name.clone());
            model = roles::apply(role, &mut order);
        }
        order.model = choose_model(&self.manager, parent, args.model.or(model))?;
        if let Some(typed) = configured.filter(|_| order.model.is_none()) {
            let models = &self.manager.models;
            let named = models.named(&typed, &models.choice_of(parent));
            let refuse = |error| ToolError::new("NO_ADAPTER", format!("`agentOptions`: {error}"));
            order.model = Some(named.map_err(refuse)?);
        }
        Ok(order)
    }
}

pub fn typed_model(provider: Option<&str>, model: Option<&str>) -> Option<String> {
    Some(Vec::from_iter(provider.into_iter().chain([model?])).join("/"))
}

/// A key that merely lies in the environment does not make its provider the model's to choose.
pub fn choose_model(
    manager: &SubagentManager,
    parent: &Agent,
    typed: Option<String>,
) -> Result<Option<ModelChoice>, ToolError> {
    let Some(typed) = typed.filter(|typed| !typed.trim().is_empty()) else { return Ok(None) };
    let own = manager.models.choice_of(parent);
    let refuse = |why| {
        ToolError::invalid_args(format!(
            "the model `{typed}` cannot be used: {why}; leave out `model`"
        ))
    };
    let choice =
        manager.models.named(&typed, &own).map_err(|error| refuse(format!("{error:#}")))?;
    // DeepSeek's route is there whether or not the user has ever asked for it.
    let is_set_up = |llm: Arc<Llm>| {
        choice.provider != DEEPSEEK && llm.adapters.get(parent.ctx(), &choice.provider).is_some()
    };
    let for_subagents = manager.models.set_for(Purpose::Subagent).ok().flatten();
    let mut in_use = [own, manager.models.choice()].into_iter().chain(for_subagents);
    if in_use.any(|it| it.provider == choice.provider) || parent.ctx().get().is_some_and(is_set_up)
    {
        Ok(Some(choice))
    } else {
        Err(refuse("its provider is not in the user's settings".to_owned()))
    }
}

/// Shows on the call's card what the chosen subagents do, until the result is closed.
pub fn relay_acts(
    call: &Execution,
    is_shown: impl Fn(&str) -> bool + Send + Sync + 'static,
) -> Context {
    let (ctx, call_id) = (call.agent().ctx().part(), call.call_id.clone());
    let shown = ctx.clone();
    ctx.on(move |Logged { event, .. }: &Logged| {
        if let Some(ChildActed { agent, act }) =
            event.read().filter(|it: &ChildActed| is_shown(&it.agent))
        {
            shown.emit(&Progress { call_id: call_id.clone(), text: format!("{agent}  {act}\n") });
        }
    });
    ctx
}

#[async_trait]
impl AnyTool for Delegate {
    fn parameters(&self) -> Parameters {
        Parameters::Closed { unsent: &[] }
    }

    fn schema(&self) -> ToolSchema {
        let who = match self.provider() {
            SPAWN => "a subagent that has your tools and none of this conversation".to_owned(),
            FORK => "a subagent that has your tools and this conversation up to the last turn"
                .to_owned(),
            other => format!("another program, {other}, which knows nothing of this conversation"),
        };
        let description = format!(
            "Hand a task to {who}, and get its report. Several calls in one reply run together."
        );
        ToolSchema {
            name: self.name().to_owned(),
            description,
            parameters: tools::schema_of::<Args>(),
        }
    }

    /// Each of the subagent's calls is judged by its own access.
    fn access(&self) -> Access {
        if matches!(self.provider(), SPAWN | FORK) { Access::Read } else { Access::Outsourced }
    }

    fn exposure(&self) -> Exposure {
        Exposure::Listed
    }

    fn title(&self, arguments: &Value) -> Result<String, ToolError> {
        tools::parse(arguments).map(|args: Args| args.title())
    }

    async fn preview(&self, _: &Execution) -> Option<Body> {
        None
    }

    async fn run(&self, call: &Execution) -> Outcome {
        let (args, config): (Args, _) = (tools::parse(&call.arguments)?, &self.config);
        let in_background = config.enable_run_in_background != Some(false)
            && args
                .run_in_background
                .unwrap_or(config.background_mode.as_deref() == Some("continuable"));
        let member = self.manager.start(call.agent(), self.order(args, call.agent())?).await?;
        let id = member.child.id.clone();
        if in_background && !call.step.cancel.is_cancelled() {
            member.report_later();
            return Ok(Output::new(
                format!("[running as {id}: its report will come as a message]"),
                id,
            ));
        }
        let own = id.clone();
        let relay = relay_acts(call, move |agent| {
            agent.strip_prefix(&own).is_some_and(|it| it.is_empty() || it.starts_with('.'))
        });
        let report = member.spoken_report(&call.step.cancel).await;
        relay.close().await;
        let mut output = Output::new(report?, &id).shown();
        if !member.is_outside && !call.is_from_program() {
            output.text += &format!("\n\n[from {id}; send_message goes on with it]");
        }
        Ok(output)
    }
}
