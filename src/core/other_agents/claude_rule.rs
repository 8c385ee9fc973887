//! One of Claude Code's permission rules, such as `Bash(git push *)` or `Read(./.env)`.

use std::path::Path;

use super::{FileUse, Location, RuleSpec, RuleSubject, Scope};
use crate::seams::sandbox::{PERMISSIONS, SandboxMode};
use crate::seams::subagents::Role;
use crate::support::wildcard;

/// Claude Code's tools, each with those of ours that do its work.
const TOOLS: [(&str, &str); 28] = [
    ("Agent", "subagent,subagent_fork,ralph,workflow"),
    ("AskUserQuestion", "ask_user_question"),
    ("Bash", "bash,terminal_open,terminal_send"),
    ("BashOutput", "job_output"),
    ("CronCreate", "schedule_create"),
    ("CronDelete", "schedule_delete"),
    ("CronList", "schedule_list"),
    ("Edit", "edit,str_replace_editor"),
    ("ExitPlanMode", "exit_plan_mode"),
    ("Glob", "glob"),
    ("Grep", "grep"),
    ("KillShell", "job_kill"),
    ("LSP", "lsp"),
    ("ListAgents", "list_agents"),
    ("ListMcpResourcesTool", "mcp_list"),
    ("PowerShell", "pwsh"),
    ("Read", "read,outline,str_replace_editor"),
    ("ReadMcpResourceTool", "mcp_read"),
    ("ScheduleWakeup", "schedule_create"),
    ("SendMessage", "send_message"),
    ("Skill", "skill"),
    ("TaskOutput", "job_output"),
    ("TaskStop", "job_kill,interrupt_agent"),
    ("TodoWrite", "todo_write"),
    ("WebFetch", "web_fetch"),
    ("WebSearch", "web_search"),
    ("Workflow", "workflow"),
    ("Write", "write,str_replace_editor"),
];
/// The names that tools used to have, and what they are called today.
const FORMER_NAMES: [(&str, &str); 4] =
    [("LS", "Glob"), ("MultiEdit", "Edit"), ("SlashCommand", "Skill"), ("Task", "Agent")];
/// The parameters that `Tool(name:value)` can be about, where the same form could also be a command,
/// a path or a name.
const PARAMETERS: &str = "dangerouslyDisableSandbox description isolation limit model offset \
    replace_all run_in_background subagent_type timeout";

/// What a rule is for, which decides how far a pattern reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Allow,
    /// `deny` or `ask`.
    Restrict,
    /// The `if` of a hook.
    Condition,
}

/// Where a rule's paths start, as the `path` of one of our rules would say it.
#[derive(Clone, PartialEq, Eq)]
pub struct Bases {
    /// For `/src`.
    pub of_slash: String,
    /// For `src` and `./src`.
    pub of_relative: String,
}

impl Bases {
    pub fn workspace() -> Self {
        Self { of_slash: ".".to_owned(), of_relative: ".".to_owned() }
    }

    /// A project's paths are given from the workspace, so that they hold in a copy of it too.
    pub fn of(location: &Location, workspace: &Path) -> Self {
        if location.scope != Scope::Project {
            let of_slash = globset::escape(&location.folder.to_string_lossy());
            return Self { of_slash, ..Self::workspace() };
        }
        let depth = workspace.strip_prefix(&location.folder).map_or(0, |it| it.iter().count());
        let up = if depth == 0 { ".".to_owned() } else { vec![".."; depth].join("/") };
        Self { of_slash: up.clone(), of_relative: up }
    }
}

#[derive(Clone)]
pub struct ClaudeRule {
    /// By the name that it has today. It may have a `*`.
    pub tool: String,
    /// What stands between the brackets, unless that is nothing or `*`.
    pub specifier: Option<String>,
}

impl ClaudeRule {
    pub fn parse(written: &str) -> Result<Self, String> {
        let written = written.trim();
        let (tool, rest) = written.split_once('(').unwrap_or((written, ")"));
        let inside = rest.strip_suffix(')').ok_or("it does not end with its closing bracket")?;
        let inside = inside.trim().replace(r"\(", "(").replace(r"\)", ")");
        let specifier = Some(inside).filter(|it| !matches!(it.as_str(), "" | "*"));
        let renamed = FORMER_NAMES.iter().find(|(former, _)| *former == tool.trim());
        let tool = renamed.map_or(tool.trim(), |(_, today)| today).to_owned();
        Ok(Self { tool, specifier })
    }

    /// Whether it is for the tool that Claude Code calls so.
    pub fn is_for(&self, name: &str) -> bool {
        let is_of_server = || name.strip_prefix(&self.tool).is_some_and(|it| it.starts_with("__"));
        wildcard::matches(&self.tool, name) || (self.tool.starts_with("mcp__") && is_of_server())
    }

    /// The error says why no rule of ours can stand for it.
    pub fn translate(&self, reading: Reading, bases: &Bases) -> Result<RuleSpec, String> {
        let of_its_tools = |subject| -> Result<RuleSpec, String> {
            Ok(RuleSpec { tool: Some(self.our_tools(reading)?), subject })
        };
        let Some(specifier) = self.specifier.as_deref() else {
            return match self.tool.as_str() {
                "NotebookEdit" => Ok(notebook_edits("*.ipynb".to_owned())),
                _ => of_its_tools(RuleSubject::EveryCall),
            };
        };
        if let Some(argument) = self.argument(specifier) {
            return of_its_tools(argument);
        }
        let pattern = || path_pattern(specifier, reading, bases);
        let path = |used| RuleSubject::Path { pattern: pattern(), used };
        let is_wide = reading == Reading::Restrict;
        match self.tool.as_str() {
            "Bash" => Ok(RuleSpec::for_any_tool(command(specifier))),
            "Read" if is_wide => Ok(RuleSpec::for_any_tool(path(FileUse::READ))),
            "Edit" if is_wide => Ok(RuleSpec::for_any_tool(path(FileUse::WRITE))),
            "Edit" => {
                Ok(RuleSpec { tool: Some("{edit,write}".into()), subject: path(FileUse::WRITE) })
            }
            "Write" => of_its_tools(path(FileUse::WRITE)),
            "Read" | "Glob" | "Grep" => of_its_tools(path(FileUse::READ)),
            "NotebookEdit" => Ok(notebook_edits(pattern())),
            "PowerShell" => of_its_tools(command(specifier)),
            "WebFetch" => {
                let host = specifier.strip_prefix("domain:").ok_or("it has no `domain:`")?;
                of_its_tools(RuleSubject::Host(host.trim().trim_end_matches('.').to_lowercase()))
            }
            "Agent" => {
                let subject = agent_named(specifier);
                Ok(RuleSpec { tool: Some("{subagent,subagent_fork}".into()), subject })
            }
            "Skill" => {
                let name = specifier.trim_start_matches('/').trim_end_matches(" *");
                of_its_tools(argument("name", &name.replace(":*", "*")))
            }
            _ => {
                self.our_tools(reading)?;
                Err("its tool takes nothing of that kind between the brackets".to_owned())
            }
        }
    }

    /// A pattern of their names.
    fn our_tools(&self, reading: Reading) -> Result<String, String> {
        if let Some(rest) = self.tool.strip_prefix("mcp__") {
            let is_whole_server = !rest.contains("__") && !rest.contains('*');
            let name =
                if is_whole_server { format!("{}__*", self.tool) } else { self.tool.clone() };
            return Ok(if reading == Reading::Allow { name } else { mcp_tool_pattern(&name) });
        }
        let named = TOOLS.iter().filter(|(theirs, _)| self.is_for(theirs));
        let mut names: Vec<&str> = named.flat_map(|(_, ours)| ours.split(',')).collect();
        if reading == Reading::Allow {
            // The others do more than the tool that was allowed.
            names.truncate(usize::from(!self.tool.contains('*')));
        } else if self.tool.contains('*') {
            names.push(&self.tool);
        }
        match names[..] {
            [] => Err("dsh has no such tool".to_owned()),
            [one] => Ok(one.to_owned()),
            _ => Ok(format!("{{{}}}", names.join(","))),
        }
    }

    /// For the form `Tool(name:value)`.
    fn argument(&self, specifier: &str) -> Option<RuleSubject> {
        const WITH_OWN_FORM: [&str; 11] = [
            "Agent",
            "Bash",
            "Edit",
            "Glob",
            "Grep",
            "NotebookEdit",
            "PowerShell",
            "Read",
            "Skill",
            "WebFetch",
            "Write",
        ];
        let (name, value) = specifier.split_once(':')?;
        let name = name.trim();
        let value = value.trim();
        let is_known = PARAMETERS.split_whitespace().any(|known| known == name);
        // `Bash(timeout:*)` is about the program of that name.
        let is_prefix = value == "*" && matches!(name, "timeout" | "description");
        if WITH_OWN_FORM.contains(&self.tool.as_str()) && (!is_known || is_prefix) {
            return None;
        }
        Some(match name {
            _ if self.tool.starts_with("mcp__") => argument(name, value),
            "dangerouslyDisableSandbox" => {
                argument(PERMISSIONS, &SandboxMode::DangerFullAccess.to_string())
            }
            "isolation" => argument("worktree", "true"),
            "model" => argument(name, &format!("*{value}*")),
            "subagent_type" => agent_named(value),
            "timeout" => argument("timeoutMs", value),
            _ => argument(name, value),
        })
    }
}

/// We add twelve digits to the name of an MCP tool that had to be changed or cut short.
pub fn mcp_tool_pattern(name: &str) -> String {
    const BEFORE_DIGITS: usize = 51;

    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-*".contains(c), "_");
    let start = &name[..name.len().min(BEFORE_DIGITS)];
    format!("{{{name},{start}_{}}}", "[0-9a-f]".repeat(12))
}

fn argument(name: &str, value: &str) -> RuleSubject {
    RuleSubject::Argument { name: name.to_owned(), value: value.to_owned() }
}

fn agent_named(name: &str) -> RuleSubject {
    argument("agent", if name == Role::USUAL { "" } else { name })
}

fn notebook_edits(pattern: String) -> RuleSpec {
    let subject = RuleSubject::Path { pattern, used: FileUse::WRITE };
    RuleSpec { tool: Some("edit".to_owned()), subject }
}

fn command(specifier: &str) -> RuleSubject {
    let start = specifier.strip_suffix(":*").or(specifier.strip_suffix(" *"));
    let text = start.unwrap_or(specifier);
    let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
    let is_plain = !text.contains(|c| "*?[]{}()<>$`'\"\\|&;#!\n".contains(c));
    match start {
        _ if is_plain && !words.is_empty() => {
            RuleSubject::Command { words, is_exact: start.is_none() }
        }
        Some(start) => RuleSubject::CommandText(format!("{start} *")),
        None => RuleSubject::CommandText(specifier.to_owned()),
    }
}

/// Claude Code's patterns are those of `.gitignore`, with `//` for the root and `~/` for the home.
pub fn path_pattern(specifier: &str, reading: Reading, bases: &Bases) -> String {
    if let Some(absolute) = specifier.strip_prefix("//") {
        return format!("/{absolute}");
    }
    if specifier == "~" || specifier.starts_with("~/") {
        return specifier.to_owned();
    }
    if specifier.starts_with('/') {
        return format!("{}{specifier}", bases.of_slash);
    }
    let relative = specifier.strip_prefix("./").unwrap_or(specifier);
    let name = match relative.strip_suffix("/**") {
        Some(folder) if reading == Reading::Restrict => folder,
        _ => relative.trim_end_matches('/'),
    };
    let is_at_any_depth = !name.contains('/') && !matches!(name, "" | "." | ".." | "**");
    let depth = if is_at_any_depth { "**/" } else { "" };
    format!("{}/{depth}{relative}", bases.of_relative)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::support::fuzz::{each_seed, soup};

    fn allowed(written: &str) -> Option<Value> {
        let rule = ClaudeRule::parse(written).ok()?;
        rule.translate(Reading::Allow, &Bases::workspace()).ok()?.to_config()
    }

    #[test]
    fn an_allow_rule_becomes_one_that_allows_no_more() {
        for (written, config) in [
            ("Bash(npm run test:*)", json!({"command": "npm run test"})),
            ("Bash(timeout:*)", json!({"command": "timeout"})),
            ("Bash(git status)", json!({"command": "git status", "exact": true})),
            ("Bash(*)", json!({"tool": "bash"})),
            ("Edit(src/**)", json!({"tool": "{edit,write}", "path": "./src/**"})),
            ("Read(//etc/hosts)", json!({"tool": "read", "path": "/etc/hosts"})),
            ("mcp__docs", json!({"tool": "mcp__docs__*"})),
        ] {
            assert_eq!(allowed(written), Some(config), "{written}");
        }
        for written in ["Bash(git * main)", "WebFetch(domain:a.test)", "*", "Bash(ls", "Nothing"] {
            assert_eq!(allowed(written), None, "{written}");
        }
    }

    #[test]
    fn fuzz_an_allow_rule_with_a_specifier_never_allows_every_call() {
        let pieces = [
            "git", " ", ":*", "*", "/", "~", "..", "'", "\"", "\\", "(", ")", ";", "#", "你",
            "domain:",
        ];
        each_seed(2000, |rng| {
            let tool = rng.choice(["Bash", "Edit", "Read", "WebFetch", "Skill", "mcp__a"]).unwrap();
            let written = format!("{tool}({})", soup(rng, &pieces, 5));
            let rule = ClaudeRule::parse(&written).unwrap();
            let _ = rule.translate(Reading::Restrict, &Bases::workspace());
            if let (Some(_), Some(config)) = (rule.specifier, allowed(&written)) {
                let narrows = |key: &str| config[key].as_str().is_some_and(|it| !it.is_empty());
                assert!(narrows("command") || narrows("path"), "{written}: {config}");
            }
        });
    }
}
