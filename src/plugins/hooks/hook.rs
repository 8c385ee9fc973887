//! One hook: at which moment, for what, and what it does.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::dialect::Dialect;
use super::matcher::Matcher;
use super::moment::HookEvent;
use crate::core::agent::Agent;
use crate::support::text::{one_line, shortened};

/// What the hooks of one file share.
#[derive(Clone)]
pub struct HookOrigin {
    pub dialect: Dialect,
    pub path: PathBuf,
    /// The user cannot turn it off.
    pub is_managed: bool,
    pub plugin: Option<PluginOrigin>,
    pub project_dir: Option<PathBuf>,
    /// How many folders above the agent's own it runs.
    pub levels_up: usize,
    pub model: Option<String>,
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Default)]
pub struct PluginOrigin {
    /// It is empty for a row's file and a skill's hooks.
    pub id: String,
    pub root: PathBuf,
    pub data: Option<PathBuf>,
    /// What the user answered to the plugin's questions.
    pub options: IndexMap<String, String>,
}

impl HookOrigin {
    pub fn new(dialect: Dialect, path: &Path) -> Self {
        Self {
            dialect,
            path: path.to_owned(),
            is_managed: false,
            plugin: None,
            project_dir: None,
            levels_up: 0,
            model: None,
            timeout_ms: None,
        }
    }

    /// Where the user would look for it.
    pub fn place(&self) -> String {
        let path = self.path.display();
        match self.plugin.as_ref().filter(|plugin| !plugin.id.is_empty()) {
            Some(plugin) => format!("{path}, of the plugin {}", plugin.id),
            None => path.to_string(),
        }
    }
}

pub struct Hook {
    pub hook_event: HookEvent,
    pub matcher: Matcher,
    pub handler: Handler,
    pub origin: Arc<HookOrigin>,
    /// Of its group among the moment's, and its own within the group.
    pub position: [usize; 2],
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handler {
    #[serde(flatten)]
    pub action: Action,
    /// In seconds.
    #[serde(alias = "timeoutSec")]
    timeout: Option<f64>,
    /// Nothing waits for it. What it adds to the context comes with a later step.
    #[serde(default, rename = "async")]
    pub is_detached: bool,
    /// The same, and a block of its starts a turn.
    #[serde(default)]
    pub async_rewake: bool,
    /// In a skill: it runs once in a session.
    #[serde(default)]
    pub once: bool,
    /// Narrows the matcher: `Bash(git push *)`, `Edit(*.ts)`.
    #[serde(rename = "if")]
    pub condition: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    Command(CommandAction),
    Http(HttpAction),
    McpTool(McpAction),
    Prompt(ModelAction),
    Agent(ModelAction),
}

#[derive(Deserialize)]
pub struct CommandAction {
    #[serde(default)]
    pub command: String,
    /// With these, the command is a program and no shell is involved.
    pub args: Option<Vec<String>>,
    pub shell: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpAction {
    pub url: String,
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    #[serde(default)]
    pub allowed_env_vars: Vec<String>,
}

#[derive(Deserialize)]
pub struct McpAction {
    pub server: String,
    pub tool: String,
    #[serde(default)]
    pub input: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelAction {
    pub prompt: String,
    pub model: Option<String>,
    #[serde(default)]
    pub continue_on_block: bool,
}

impl Hook {
    /// What it runs, calls or asks.
    pub fn line(&self) -> String {
        match &self.handler.action {
            Action::Command(CommandAction { command, args, .. }) => {
                let words = [command].into_iter().chain(args.iter().flatten());
                Vec::from_iter(words.map(String::as_str)).join(" ")
            }
            Action::Http(action) => action.url.clone(),
            Action::McpTool(McpAction { server, tool, input }) => {
                format!("{server} {tool} {input}")
            }
            Action::Prompt(action) | Action::Agent(action) => action.prompt.clone(),
        }
    }

    /// For the question of trust.
    pub fn effect(&self) -> String {
        let line = self.line();
        let deed = match &self.handler.action {
            Action::Command(_) => format!("runs `{line}`"),
            Action::Http(action) if action.allowed_env_vars.is_empty() => {
                format!("posts to `{line}`")
            }
            Action::Http(action) => {
                format!("posts to `{line}`, with {},", action.allowed_env_vars.join(", "))
            }
            Action::McpTool(_) => format!("calls the MCP tool `{line}`"),
            Action::Prompt(_) | Action::Agent(_) => {
                format!("asks a model `{}`", shortened(&one_line(&line), 80))
            }
        };
        format!("{deed} at {}", self.hook_event)
    }

    /// Hooks with the same key run once. Two plugins may mean different scripts by the same words.
    pub fn key(&self) -> String {
        let root = self.origin.plugin.as_ref().map(|plugin| &plugin.root);
        format!("{} {root:?} {} {}", self.hook_event, self.origin.levels_up, self.line())
    }

    pub fn asks_model(&self) -> bool {
        matches!(self.handler.action, Action::Prompt(_) | Action::Agent(_))
    }

    pub fn timeout(&self) -> Duration {
        /// Nobody should have to wait to quit, unless they have said so.
        const PARTING: Duration = Duration::from_millis(1500);
        const LONGEST_PARTING: Duration = Duration::from_secs(60);

        let own = self.handler.timeout.and_then(|it| Duration::try_from_secs_f64(it).ok());
        if matches!(self.hook_event, HookEvent::SessionEnd | HookEvent::Interrupt) {
            return own.map_or(PARTING, |own| own.min(LONGEST_PARTING));
        }
        let usual_seconds = match self.handler.action {
            Action::Prompt(_) => 30,
            Action::Agent(_) => 60,
            _ => 600,
        };
        let of_row = self.origin.timeout_ms.map(Duration::from_millis);
        own.or(of_row).unwrap_or(Duration::from_secs(usual_seconds))
    }
}

/// What Claude Code's settings say about all of its hooks.
#[derive(Default)]
pub struct HookSettings {
    pub env: IndexMap<String, String>,
    /// `None` allows any.
    pub allowed_urls: Option<Vec<Value>>,
    pub allowed_variables: Option<Vec<Value>>,
    /// Only an administrator's hooks run, if any do.
    pub are_off: bool,
}

/// A hook, and the agent that it runs for.
#[derive(Clone)]
pub struct BoundHook {
    pub hook: Arc<Hook>,
    pub agent: Arc<Agent>,
    pub settings: Arc<HookSettings>,
}

impl BoundHook {
    /// Where its command runs.
    pub fn folder(&self) -> &Path {
        let own = self.agent.local_cwd();
        own.ancestors().nth(self.hook.origin.levels_up).unwrap_or(own)
    }

    /// What it has in its environment besides our own variables.
    pub fn variables(&self) -> IndexMap<String, PathBuf> {
        let origin = &*self.hook.origin;
        let mut variables = IndexMap::new();
        let mut set =
            |name: &str, value: &Path| variables.insert(name.to_owned(), value.to_owned());
        if origin.dialect == Dialect::Claude {
            for (name, value) in &self.settings.env {
                set(name, value.as_ref());
            }
            set("CLAUDECODE", "1".as_ref());
            set("CLAUDE_CODE_SESSION_ID", self.agent.root().session().id().0.as_ref());
        }
        set("CLAUDE_PROJECT_DIR", origin.project_dir.as_deref().unwrap_or(self.agent.project()));
        let Some(plugin) = &origin.plugin else { return variables };
        let prefixes: &[&str] = match origin.dialect {
            Dialect::Claude => &["CLAUDE_PLUGIN"],
            Dialect::Codex => &["CLAUDE_PLUGIN", "PLUGIN"],
        };
        for prefix in prefixes {
            set(&format!("{prefix}_ROOT"), &plugin.root);
            if let Some(data) = &plugin.data {
                set(&format!("{prefix}_DATA"), data);
            }
        }
        for (key, value) in &plugin.options {
            set(&format!("CLAUDE_PLUGIN_OPTION_{}", key.to_uppercase()), value.as_ref());
        }
        variables
    }
}
