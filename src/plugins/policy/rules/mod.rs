//! Approval rules: allow, ask and deny, by tool, path or command.

mod actions;
mod call_facts;
mod discovery;
mod file_programs;
mod foreign;
mod judge;
mod parts;
mod pattern;
mod prefix;
mod propose;
mod rule;
mod syntax;
#[cfg(test)]
mod tests;
mod variables;
mod word;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::discovery::Discovered;
use self::judge::{CallFacts, CallPart, RuleFinding, RuleSet, WholeCall};
use self::parts::{Mention, PartRole, Parts};
use self::propose::Proposer;
use self::rule::{Lists, Rule};
use crate::core::agent::{Agent, Created, Prepare};
use crate::core::other_agents::{FileUse, RuleSpec};
use crate::core::trust::Trust;
use crate::kernel::{Context, Live, Next, Plugin, Service};
use crate::log::{CallId, Record};
use crate::seams::approval::{
    Action, Effect, NOBODY_TO_ASK, Question, REJECTED, RuleOffer, Rules, SavedRule, Site,
};
use crate::seams::fs::Searched;
use crate::seams::guards::{CheckGuards, ListGuards};
use crate::seams::launch::{Launch, Notices};
use crate::seams::sandbox::{JUSTIFICATION, SandboxMode};
use crate::seams::settings::{SettingChange, Settings};
use crate::seams::tools::{
    Access, Decision, Execution, Outcome, PostExecute, PreExecute, ToolError,
};
use crate::support::path::expand;
use crate::support::task;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Exceptions to `ask`, and calls that may have a wider sandbox: [{command: git status}]
    allow: Vec<rule::Checked>,
    /// Calls that you want to be asked about: [{command: git push}, {tool: write}]
    ask: Vec<rule::Checked>,
    /// Calls that never run: [{path: .env}]
    deny: Vec<rule::Checked>,
    /// More rules for single workspaces, by their path. The approval dialog saves here.
    workspaces: BTreeMap<String, Lists>,
    /// Leave out what Claude Code's settings and Codex's rules deny or ask about.
    #[serde(rename = "ignoreOtherAgents")]
    ignore_other_agents: bool,
}

pub struct ApprovalRules {
    row: String,
    config: Live<Config>,
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    /// By workspace. They are read again whenever the user's own agent starts a turn.
    discovered: Mutex<HashMap<PathBuf, Arc<Discovered>>>,
    /// A save reads a list and writes it back, so two at once would lose a rule.
    saving: tokio::sync::Mutex<()>,
}

impl Plugin for ApprovalRules {
    const NAME: &str = "approval-rules";
    const ABOUT: &str = "Allows, asks about or denies calls by tool, path or command";
    const PROVIDES: &[&str] = &[<dyn Rules>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (launch, notices) = services;
        let row = ctx.row_id();
        let config = ctx.live(config);
        let this = Arc::new(Self {
            row,
            config,
            launch,
            notices,
            discovered: Mutex::default(),
            saving: Default::default(),
        });
        ctx.on_parallel(this.clone(), |this: Arc<Self>, created: Arc<Created>| async move {
            // One in a copy of the workspace has yet to be told whose copy that is.
            if created.agent.parent().is_none() && created.agent.session_folder() == this.launch.cwd
            {
                this.discover(created.agent.project()).await?;
            }
            Ok(())
        });
        ctx.on_parallel(this.clone(), Self::prepare);
        ctx.intercept(this.clone(), Self::check);
        ctx.intercept(this.clone(), Self::list);
        ctx.intercept(this.clone(), Self::admit);
        ctx.intercept(this.clone(), Self::explain);
        ctx.on_serial(this.clone(), Self::withhold);
        Ok(ctx.provide::<dyn Rules>(this)?)
    }
}

impl ApprovalRules {
    fn book(&self, agent: &Agent, tool: &str) -> RuleSet {
        self.book_for(agent.project(), tool)
    }

    fn book_for(&self, project: &Path, tool: &str) -> RuleSet {
        let config = self.config.get();
        let here = config.workspaces.iter().filter(|(folder, _)| lies_in(project, folder));
        let here = here.map(|(_, lists)| [&lists.allow[..], &lists.ask, &lists.deny]);
        let everywhere = [&config.allow[..], &config.ask, &config.deny];
        let mut book = RuleSet::new(here.chain([everywhere]), tool);
        if let Some(discovered) = self.discovered_for(project) {
            book.restrict(&discovered.rules, tool);
        }
        book
    }

    fn discovered_for(&self, project: &Path) -> Option<Arc<Discovered>> {
        let discovered = self.discovered.lock().get(project).cloned();
        discovered.filter(|_| !self.config.get().ignore_other_agents)
    }

    async fn read_other_agents(&self, workspace: &Path) -> anyhow::Result<Discovered> {
        if self.config.get().ignore_other_agents {
            return Ok(Discovered::default());
        }
        let launch = self.launch.clone();
        let workspace = workspace.to_owned();
        Ok(task::spawn_blocking(move || Discovered::find(&launch, &workspace)).await?)
    }

    async fn discover(&self, workspace: &Path) -> anyhow::Result<()> {
        let discovered = self.read_other_agents(workspace).await?;
        for line in discovered.unapplied.iter().chain(&discovered.faults) {
            self.notices.post(line);
        }
        self.discovered.lock().insert(workspace.to_owned(), Arc::new(discovered));
        Ok(())
    }

    async fn prepare(self: Arc<Self>, prepare: Arc<Prepare>) -> anyhow::Result<()> {
        let Prepare(step) = &*prepare;
        let starts_users_turn = step.at.step == 1 && step.agent.parent().is_none();
        if starts_users_turn || !self.discovered.lock().contains_key(step.agent.project()) {
            self.discover(step.agent.project()).await?;
        }
        Ok(())
    }

    async fn check(
        self: Arc<Self>,
        mut check: CheckGuards,
        next: Next<CheckGuards>,
    ) -> Vec<String> {
        // Safe mode is how the user gets in to mend such a file.
        let is_safe_mode = check.agent.ctx().get::<Trust>().is_some_and(|trust| trust.is_closed());
        if !is_safe_mode && let Some(discovered) = self.discovered_for(check.agent.project()) {
            check.broken.extend(discovered.faults.iter().cloned());
        }
        next.run(check).await
    }

    async fn list(self: Arc<Self>, mut list: ListGuards, next: Next<ListGuards>) -> ListGuards {
        match self.read_other_agents(&list.workspace).await {
            Ok(discovered) => {
                list.applied.extend(discovered.applied);
                list.unapplied.extend(discovered.unapplied);
                list.broken.extend(discovered.faults);
            }
            Err(error) => list.broken.push(error.to_string()),
        }
        next.run(list).await
    }

    /// `None` if no rule concerns the tool, in which case nothing is parsed.
    async fn hear(&self, call: &Execution) -> Result<Option<(RuleSet, CallFacts)>, ToolError> {
        let book = self.book(call.agent(), &call.name);
        if book.rules().next().is_none() {
            return Ok(None);
        }
        let case = facts_for(&book, call).await?;
        Ok(Some((book, case)))
    }

    async fn admit(self: Arc<Self>, event: PreExecute, next: Next<PreExecute>) -> Decision {
        let call = event.0.clone();
        let (book, case) = match self.hear(&call).await {
            Ok(Some(heard)) => heard,
            Ok(None) => return next.run(event).await,
            Err(error) => return Decision::Deny(error),
        };
        let reason = match book.judge(&case) {
            RuleFinding::Pass => return next.run(event).await,
            RuleFinding::Ask(rule) => format!("A rule asks about {}", rule.quoted()),
            RuleFinding::Doubt(rule) => {
                format!("It cannot be checked against the rule for {}", rule.quoted())
            }
            RuleFinding::Deny(rule) => return Decision::Deny(denial(rule)),
        };
        let mut arguments = call.arguments.clone();
        // Models word these afresh each time, so a grant that included them would never match.
        if let Some(arguments) = arguments.as_object_mut() {
            arguments.retain(|key, _| !matches!(key.as_str(), "description" | JUSTIFICATION));
        }
        let grant_key = format!("rule {}", json!([call.name, arguments]));
        let own = Question { reason, grant_label: "this call".to_owned(), grant_key };
        next.run(event).await.and(Decision::Ask(own))
    }

    /// A command that was only too tangled to judge can be written another way. And a user may not
    /// expect another program's rule here, so it is named.
    async fn explain(self: Arc<Self>, mut event: PostExecute, next: Next<PostExecute>) -> Outcome {
        if let Err(error) = &mut event.outcome
            && [NOBODY_TO_ASK, REJECTED].contains(&error.code)
            && let Ok(Some((book, case))) = self.hear(&event.call).await
        {
            let finding = book.judge(&case);
            if let RuleFinding::Ask(rule) | RuleFinding::Doubt(rule) = finding
                && rule.foreign.is_some()
            {
                error.message += &format!(". The rule is {}", rule.quoted());
            }
            if let RuleFinding::Doubt(_) = finding {
                error.message += ". It needed approval because the user's rules could not tell \
                    what it runs; plain commands with literal words can be checked";
            }
        }
        next.run(event).await
    }

    /// A search shows nothing of a file that could not simply be read.
    async fn withhold(self: Arc<Self>, searched: Arc<Searched>) -> Option<Vec<PathBuf>> {
        let Searched { agent, files, root } = &*searched;
        let books = ["grep", "read"].map(|tool| self.book(agent, tool));
        let has_path_rule = books.iter().flat_map(RuleSet::rules).any(|rule| rule.path.is_some());
        if !has_path_rule {
            return None;
        }
        let mention = |path: &PathBuf| Mention {
            path: path.clone(),
            role: PartRole::Implied,
            wild: false,
            used: FileUse::READ,
        };
        let paths = [root].into_iter().chain(files).map(mention).collect();
        let Ok(case) = CallFacts::resolved(Parts { paths, ..Parts::default() }, agent).await else {
            // The files cannot be checked against the rules, so all of them are withheld.
            return Some(files.clone());
        };
        let finding = |book, at: usize| {
            RuleSet::judge_part(book, &case.parts[at].0, PartRole::Implied, &case)
        };
        // The search has run, so if a rule asks about its root then the user has agreed.
        let agreed = matches!(finding(&books[0], 0), RuleFinding::Ask(_));
        let is_closed = |at| {
            books.iter().any(|book| match finding(book, at) {
                RuleFinding::Pass => false,
                RuleFinding::Ask(_) | RuleFinding::Doubt(_) => !agreed,
                RuleFinding::Deny(_) => true,
            })
        };
        let mut withheld = Vec::new();
        for (index, file) in files.iter().enumerate() {
            // The first part is the root of the search, and the files follow it.
            if is_closed(index + 1) {
                withheld.push(file.clone());
            }
        }
        Some(withheld)
    }
}

/// Works out no more about the call than these rules need.
async fn facts_for(book: &RuleSet, call: &Execution) -> Result<CallFacts, ToolError> {
    let mut case = if book.rules().any(|rule| rule.path.is_some()) {
        let resolving = CallFacts::resolved(Parts::of(call), call.agent());
        call.step.unless_cancelled(resolving).await??
    } else {
        CallFacts::unresolved(Parts::of(call))
    };
    if book.rules().flat_map(|rule| &rule.foreign).any(|terms| terms.is_about_whole_call()) {
        case.parts.push((CallPart::Whole(WholeCall::of(call)), PartRole::Implied));
    }
    Ok(case)
}

fn lies_in(project: &Path, folder: &str) -> bool {
    project.starts_with(expand(Path::new(folder.trim())))
}

fn denial(rule: &Rule) -> ToolError {
    let message = format!(
        "the user's rules deny {}. Do not look for a way round: go on without it, or tell them \
        what you need",
        rule.quoted()
    );
    ToolError::new("RULE_DENIED", message)
}

#[async_trait]
impl Rules for ApprovalRules {
    async fn may_describe(&self, spec: RuleSpec, call: &Execution) -> bool {
        let Ok(rule) = Rule::foreign(RuleSpec { tool: None, ..spec }, String::new()) else {
            return true;
        };
        let book = RuleSet { deny: vec![rule], ..RuleSet::default() };
        let Ok(mut case) = facts_for(&book, call).await else { return true };
        // A hook can look for itself, so any doubt is reason enough to run it.
        case.script = None;
        !matches!(book.judge(&case), RuleFinding::Pass)
    }

    fn admit_host(&self, call: &Execution, host: &str) -> Result<(), ToolError> {
        let book = self.book(call.agent(), &call.name);
        let part = CallPart::Whole(WholeCall { host: Some(host.to_owned()), ..Default::default() });
        match book.judge_part(&part, PartRole::Implied, &CallFacts::default()) {
            RuleFinding::Deny(rule) => Err(denial(rule)),
            // The user was asked about the host that the call names, and about no other.
            RuleFinding::Ask(rule) if WholeCall::of(call).host.as_deref() != Some(host) => {
                let rule = rule.quoted();
                let message = format!("it leads on to {host}, which {rule} asks about; fetch that");
                Err(ToolError::new("RULE_DENIED", message))
            }
            _ => Ok(()),
        }
    }

    async fn admit_action(&self, site: &Site, action: Action<'_>) -> Result<(), ToolError> {
        self.judge_action(site, action).await
    }

    async fn widen(&self, call: &Execution, mode: SandboxMode) -> bool {
        let heard = self.hear(call).await.ok().flatten();
        let widens = heard.is_some_and(|(book, case)| book.widens(&case, mode));
        if widens {
            call.agent().session().append(&Widened { call_id: call.call_id.clone(), mode });
        }
        widens
    }

    async fn names_for_full_access(&self, call: &Execution) -> bool {
        let mut book = self.book(call.agent(), &call.name);
        book.allow.retain(|rule| rule.command.is_some() && rule.sandbox.is_some());
        if book.allow.is_empty() {
            return false;
        }
        let case = CallFacts::unresolved(Parts::of(call));
        let mut parts = case.parts.iter();
        parts.any(|(part, _)| book.widens_part(part, SandboxMode::DangerFullAccess, &case.anchors))
    }

    fn allows_tool(&self, call: &Execution) -> bool {
        self.book(call.agent(), &call.name).allow.iter().any(Rule::is_blanket)
    }

    async fn offers(&self, call: &Execution) -> Vec<RuleOffer> {
        let book = self.book(call.agent(), &call.name);
        let parts = Parts::of(call);
        let runs_commands = !parts.commands.is_empty();
        let changes_files = call.access == Access::Write && !runs_commands;
        let Ok(case) = CallFacts::resolved(parts, call.agent()).await else { return Vec::new() };
        // Among commands, `bash PATH` would read as leave to run that file.
        let in_words = |rule: &Rule| match &rule.path {
            Some(path) if runs_commands => format!("the file {}", path.written),
            _ => rule.to_string(),
        };
        let wanted = call.scope.sandbox_asked();
        let proposer =
            Proposer { book: &book, case: &case, tool: &call.name, changes_files, wanted };
        let offer = |(effect, rules): (_, Option<Vec<Rule>>)| {
            let rules = rules?;
            let covers = Vec::from_iter(rules.iter().map(in_words)).join(", ");
            Some(RuleOffer {
                effect,
                covers,
                rules: rules.iter().map(|rule| json!(rule)).collect(),
            })
        };
        let proposals = [(Effect::Allow, proposer.allowing()), (Effect::Deny, proposer.denying())];
        proposals.into_iter().filter_map(offer).collect()
    }

    async fn save(&self, agent: &Agent, offer: RuleOffer) -> anyhow::Result<()> {
        let settings = agent.ctx().get::<dyn Settings>().context("the `settings` row is off")?;
        let _saving = self.saving.lock().await;
        let config = self.config.get();
        let folder = agent.project().to_string_lossy();
        let lists = config.workspaces.get(&*folder).cloned().unwrap_or_default();
        let (key, known) = match offer.effect {
            Effect::Allow => ("allow", lists.allow),
            Effect::Deny => ("deny", lists.deny),
        };
        let rules: Value = known.iter().map(|rule| json!(rule)).chain(offer.rules).collect();
        settings
            .save(vec![SettingChange::set(&[&self.row, "workspaces", &folder, key], rules)])
            .await
    }

    fn saved(&self, agent: &Agent) -> Vec<SavedRule> {
        let config = self.config.get();
        let here = config.workspaces.iter().filter(|(folder, _)| lies_in(agent.project(), folder));
        let here =
            here.map(|(folder, lists)| (Some(folder), [&lists.allow, &lists.ask, &lists.deny]));
        let everywhere = (None, [&config.allow, &config.ask, &config.deny]);
        let mut saved = Vec::new();
        for (workspace, lists) in here.chain([everywhere]) {
            for (list, rules) in ["allow", "ask", "deny"].into_iter().zip(lists) {
                for rule::Checked(rule) in rules {
                    let wider = rule.sandbox.map(|mode| format!(", with {}", mode.title()));
                    let covers = format!("{rule}{}", wider.unwrap_or_default());
                    saved.push(SavedRule {
                        list,
                        covers,
                        workspace: workspace.cloned(),
                        rule: json!(rule),
                    });
                }
            }
        }
        saved
    }

    async fn remove(&self, agent: &Agent, saved: &SavedRule) -> anyhow::Result<()> {
        let settings = agent.ctx().get::<dyn Settings>().context("the `settings` row is off")?;
        let _saving = self.saving.lock().await;
        let mut path = vec![self.row.clone()];
        if let Some(folder) = &saved.workspace {
            path.extend(["workspaces".to_owned(), folder.clone()]);
        }
        path.push(saved.list.to_owned());
        let mut rules = settings.own(&path).as_array().cloned().unwrap_or_default();
        let is_it =
            |written: &Value| Rule::deserialize(written).is_ok_and(|it| json!(it) == saved.rule);
        let at = rules.iter().position(is_it);
        rules.remove(at.context("that rule is not in your own settings; edit the project's")?);
        settings.save(vec![SettingChange { path, value: Some(rules.into()) }]).await
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Widened {
    call_id: CallId,
    mode: SandboxMode,
}

impl Record for Widened {
    const TYPE: &str = "approval/by-rule";
}
