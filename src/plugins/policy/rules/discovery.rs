//! Gathers what Claude Code and Codex would deny or ask about in a workspace. These rules only take
//! rights away, so they need no trust.

use std::path::Path;

use serde_json::Value;

use super::judge::RuleSet;
use super::pattern::Pattern;
use super::rule::Rule;
use crate::core::other_agents::claude_rule::{
    Bases, ClaudeRule, Reading, mcp_tool_pattern, path_pattern,
};
use crate::core::other_agents::codex_rules::{self, CodexDecision, CodexRule};
use crate::core::other_agents::{
    Location, RuleSpec, RuleSubject, Scope, SettingsFile, claude, codex,
};
use crate::seams::guards::unreadable;
use crate::seams::launch::Launch;
use crate::support::file::{Fault, read_plain};
use crate::support::spelling::closest;
use crate::support::words::counted;

/// Limits that are no rules: the place of each, the value that makes it a limit if not every value
/// does, and what does its work here.
type Limit = (&'static str, Option<&'static str>, &'static str);

const CLAUDE_LIMITS: [Limit; 9] = [
    ("permissions.defaultMode", Some("plan"), "`--sandbox read-only`"),
    ("permissions.defaultMode", Some("dontAsk"), "`approval-rules`"),
    ("permissions.disableBypassPermissionsMode", Some("disable"), "`permission.presets`"),
    ("sandbox.credentials.envVars", None, "`secrets`"),
    ("sandbox.credentials.files", None, "`sandbox.hidden`"),
    ("sandbox.filesystem.denyRead", None, "`sandbox.hidden`"),
    ("sandbox.filesystem.denyWrite", None, "`sandbox.protected`"),
    ("sandbox.network.allowedDomains", None, "`--network`"),
    ("sandbox.network.deniedDomains", None, "`--network`"),
];
const CODEX_LIMITS: [Limit; 11] = [
    ("allowed_approval_policies", None, "`permission.presets`"),
    ("allowed_sandbox_modes", None, "`permission.presets`"),
    ("approval_policy", Some("untrusted"), "`approval-rules`"),
    ("default_permissions", None, "`sandbox`"),
    ("permissions.filesystem.deny_read", None, "`sandbox.hidden`"),
    ("sandbox_mode", Some("read-only"), "`--sandbox read-only`"),
    ("sandbox_workspace_write.network_access", Some("false"), "`--network off`"),
    ("shell_environment_policy.exclude", None, "`secrets`"),
    ("shell_environment_policy.include_only", None, "`secrets`"),
    ("shell_environment_policy.inherit", Some("core"), "`secrets`"),
    ("shell_environment_policy.inherit", Some("none"), "`secrets`"),
];

#[derive(Default)]
pub struct Discovered {
    /// For every tool. It allows nothing.
    pub rules: RuleSet,
    /// A line for each file whose rules apply.
    pub applied: Vec<String>,
    /// What was found and does not apply.
    pub unapplied: Vec<String>,
    /// Files and rules that cannot be read. Each may have been meant to stop a call.
    pub faults: Vec<String>,
}

impl Discovered {
    /// Blocks.
    pub fn find(launch: &Launch, workspace: &Path) -> Self {
        let mut found = Self::default();
        let settings = claude::settings(launch, workspace);
        let mut faults = settings.faults;
        for file in &settings.files {
            found.add_file(launch, &file.location, |it| it.claude_settings(file, workspace));
        }
        let settings = codex::settings(launch, workspace);
        faults.extend(settings.faults);
        for file in &settings.files {
            found.add_file(launch, &file.location, |it| it.codex_settings(file));
        }
        for location in codex::rule_files(launch, workspace) {
            match restrictions_in(&location.path) {
                Ok(rules) => found.add_file(launch, &location, |it| it.codex_rules(rules)),
                Err(fault) => faults.push(fault),
            }
        }
        found.faults.extend(faults.iter().map(unreadable));
        found
    }

    fn add_file(&mut self, launch: &Launch, at: &Location, read: impl FnOnce(&mut FileRules)) {
        let name = launch.abbreviate(&at.path);
        let mut file = FileRules { name: name.clone(), ..FileRules::default() };
        read(&mut file);
        if file.count > 0 {
            self.applied.push(format!("{name}: {}", counted(file.count, ["rule", "rules"])));
        }
        if !file.unapplied.is_empty() {
            self.unapplied.push(format!("{name}: not applied: {}", file.unapplied.join("; ")));
        }
        self.faults.extend(file.faults.iter().map(|fault| format!("{name}: {fault}")));
        self.rules.deny.extend(file.deny);
        self.rules.ask.extend(file.ask);
    }
}

/// Codex adds a line to its file for each command that the user allows, and most have no others.
fn restrictions_in(path: &Path) -> Result<Vec<CodexRule>, Fault> {
    let text = read_plain(path)?.unwrap_or_default();
    let only_allows = |line: &str| {
        let is_one_call = line.rfind("prefix_rule(") == Some(0);
        line.is_empty() || (is_one_call && line.ends_with(r#"decision="allow")"#))
    };
    if text.lines().all(only_allows) {
        return Ok(Vec::new());
    }
    codex_rules::parse(path, &text)
}

#[derive(Default)]
struct FileRules {
    name: String,
    deny: Vec<Rule>,
    ask: Vec<Rule>,
    count: usize,
    unapplied: Vec<String>,
    faults: Vec<String>,
}

impl FileRules {
    fn label(&self, written: &str) -> String {
        format!("`{written}` in {}", self.name)
    }

    fn claude_settings(&mut self, file: &SettingsFile, workspace: &Path) {
        let mut bases = vec![Bases::of(&file.location, workspace)];
        // Claude Code takes the paths of the root's local file from the folder that it starts in.
        let is_local = file.location.path.ends_with("settings.local.json");
        if file.location.scope == Scope::Project && is_local && bases[0] != Bases::workspace() {
            bases.push(Bases::workspace());
        }
        self.deny = self.claude_list(&file.value, "deny", &bases);
        self.ask = self.claude_list(&file.value, "ask", &bases);
        self.note_slips(&file.value);
        self.note_limits(&file.value, &CLAUDE_LIMITS);
    }

    fn claude_list(&mut self, settings: &Value, key: &str, bases: &[Bases]) -> Vec<Rule> {
        let items = match &settings["permissions"][key] {
            Value::Null => return Vec::new(),
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        };
        // Each is kept with its tool, since a `!` rule makes an exception to those of one tool.
        let mut rules: Vec<(String, Rule)> = Vec::new();
        for item in items {
            let Some(written) = item.as_str() else {
                self.faults.push(format!("{item} in `permissions.{key}` is no rule; write text"));
                continue;
            };
            match bases.iter().try_for_each(|bases| self.claude_rule(written, bases, &mut rules)) {
                Ok(()) => self.count += 1,
                Err(why) => self.unapplied.push(format!("`{written}`, since {why}")),
            }
        }
        rules.into_iter().map(|(_, rule)| rule).collect()
    }

    fn claude_rule(
        &self,
        written: &str,
        bases: &Bases,
        rules: &mut Vec<(String, Rule)>,
    ) -> Result<(), String> {
        let parsed = ClaudeRule::parse(written)?;
        let negated = parsed.specifier.as_deref().and_then(|it| it.strip_prefix('!'));
        if let Some(path) = negated.filter(|_| matches!(&*parsed.tool, "Read" | "Edit")) {
            let exception = Pattern::in_any_case(&path_pattern(path, Reading::Restrict, bases))?;
            for (_, rule) in rules.iter_mut().filter(|(tool, _)| *tool == parsed.tool) {
                let is_relative = rule.path.as_ref().is_some_and(|it| it.written.starts_with('.'));
                if is_relative && let Some(terms) = rule.foreign_terms_mut() {
                    terms.exceptions.push(exception.clone());
                }
            }
            return Ok(());
        }
        let spec = parsed.translate(Reading::Restrict, bases)?;
        rules.push((parsed.tool, Rule::foreign(spec, self.label(written))?));
        Ok(())
    }

    /// Claude Code passes over a misspelt key in silence, so its user may think that it holds.
    fn note_slips(&mut self, settings: &Value) {
        let places =
            [(settings, &["permissions"][..]), (&settings["permissions"], &["deny", "ask"])];
        for (section, known) in places {
            for key in section.as_object().into_iter().flat_map(|fields| fields.keys()) {
                let meant = closest(key, known.iter().copied()).filter(|meant| meant != key);
                self.unapplied.extend(meant.map(|it| format!("`{key}`; did you mean `{it}`?")));
            }
        }
    }

    fn note_limits(&mut self, settings: &Value, limits: &[Limit]) {
        for (key, limiting, instead) in limits {
            let value = key.split('.').fold(settings, |section, name| &section[name]);
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let is_set = !matches!(text.as_str(), "null" | "[]");
            if limiting.map_or(is_set, |limiting| text == limiting) {
                self.unapplied.push(format!("`{key}`, for which dsh has {instead}"));
            }
        }
    }

    fn codex_settings(&mut self, file: &SettingsFile) {
        for arguments in file.value["rules"]["prefix_rules"].as_array().into_iter().flatten() {
            match codex_rules::from_arguments(arguments) {
                Ok(rules) => self.codex_rules(rules),
                Err(why) => self.faults.push(format!("`rules.prefix_rules`: {why}")),
            }
        }
        for (name, server) in file.value["mcp_servers"].as_object().into_iter().flatten() {
            if let Err(why) = self.codex_server(name, server) {
                self.faults.push(format!("`mcp_servers.{name}`: {why}"));
            }
        }
        if file.value["web_search"] == "disabled" {
            let tool = Some("web_search".to_owned());
            let spec = RuleSpec { tool, subject: RuleSubject::EveryCall };
            self.deny.extend(Rule::foreign(spec, self.label("web_search = \"disabled\"")));
            self.count += 1;
        }
        self.note_limits(&file.value, &CODEX_LIMITS);
    }

    fn codex_server(&mut self, name: &str, server: &Value) -> Result<(), String> {
        let pattern = |tool: &str| mcp_tool_pattern(&format!("mcp__{name}__{tool}"));
        let rule = |tool: &str, key: &str| {
            let spec = RuleSpec { tool: Some(pattern(tool)), subject: RuleSubject::EveryCall };
            Rule::foreign(spec, self.label(&format!("mcp_servers.{name}.{key}")))
        };
        let listed = |key: &str| {
            Some(Vec::from_iter(server[key].as_array()?.iter().filter_map(Value::as_str)))
        };
        let all_but = |tools: Vec<&str>, key: &str| -> Result<Rule, String> {
            let mut others = rule("*", key)?;
            let exceptions = tools.into_iter().map(|tool| Pattern::try_from(pattern(tool)));
            if let Some(terms) = others.foreign_terms_mut() {
                terms.exceptions = exceptions.collect::<Result<_, _>>()?;
            }
            Ok(others)
        };

        let mut deny = Vec::new();
        for tool in listed("disabled_tools").unwrap_or_default() {
            deny.push(rule(tool, "disabled_tools")?);
        }
        if let Some(enabled) = listed("enabled_tools") {
            deny.push(all_but(enabled, "enabled_tools")?);
        }
        let mut ask = Vec::new();
        let mut with_own_mode = Vec::new();
        for (tool, entry) in server["tools"].as_object().into_iter().flatten() {
            if entry["approval_mode"] == "prompt" {
                ask.push(rule(tool, "tools")?);
            } else if entry["approval_mode"].is_string() {
                with_own_mode.push(tool.as_str());
            }
        }
        if server["default_tools_approval_mode"] == "prompt" {
            ask.push(all_but(with_own_mode, "default_tools_approval_mode")?);
        }
        self.count += deny.len() + ask.len();
        self.deny.extend(deny);
        self.ask.extend(ask);
        Ok(())
    }

    fn codex_rules(&mut self, rules: Vec<CodexRule>) {
        for CodexRule { spec, decision, justification } in rules {
            if decision == CodexDecision::Allow {
                continue;
            }
            let written = match &spec.subject {
                RuleSubject::Command { words, .. } => words.join(" "),
                RuleSubject::Host(host) => {
                    let gap = format!("the rule for {host}, to commands while the network is `on`");
                    self.unapplied.push(gap);
                    host.clone()
                }
                _ => String::new(),
            };
            let mut rule = match Rule::foreign(spec, self.label(&written)) {
                Ok(rule) => rule,
                Err(why) => return self.faults.push(format!("`{written}`: {why}")),
            };
            if let Some(terms) = rule.foreign_terms_mut() {
                terms.justification = justification;
            }
            self.count += 1;
            match decision {
                CodexDecision::Forbidden => self.deny.push(rule),
                _ => self.ask.push(rule),
            }
        }
    }
}
