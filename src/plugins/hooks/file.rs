//! A file of hooks: at which moments, for which tools, and what to run.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indexmap::IndexMap;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dialect::Dialect;
use crate::support::file::{Fault, parse_json};
use crate::support::spelling::closest;

const USUAL_TIMEOUT_MS: u64 = 600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    Notification,
    Stop,
    SubagentStart,
    SubagentStop,
    SessionEnd,
}

impl HookEvent {
    const ALL: [Self; 10] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::Notification,
        Self::Stop,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::SessionEnd,
    ];

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.to_string() == name)
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the hooks of one file share.
pub struct HookOrigin {
    pub dialect: Dialect,
    pub plugin_root: Option<PathBuf>,
    pub project_dir: Option<PathBuf>,
    pub model: Option<String>,
    pub timeout_ms: Option<u64>,
}

impl HookOrigin {
    pub fn of(dialect: Dialect) -> Self {
        Self { dialect, plugin_root: None, project_dir: None, model: None, timeout_ms: None }
    }
}

pub struct Hook {
    pub hook_event: HookEvent,
    /// `None` matches everything.
    matcher: Option<Regex>,
    pub handler: Handler,
    pub origin: Arc<HookOrigin>,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
pub struct Handler {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    pub command: String,
    /// With these, the command is a program and no shell is involved.
    pub args: Option<Vec<String>>,
    /// In seconds.
    #[serde(alias = "timeoutSec")]
    timeout: Option<f64>,
    /// Nothing waits for it, or hears what it says.
    #[serde(default, rename = "async")]
    pub is_detached: bool,
    /// Narrows the matcher: `Bash(git push *)`, `Edit(*.ts)`.
    #[serde(rename = "if")]
    condition: Option<String>,
}

pub fn parse(path: &Path, text: &str, origin: HookOrigin) -> Result<HooksFile, Fault> {
    let top: IndexMap<String, Value> = parse_json(path, text)?;
    let origin = Arc::new(origin);
    let mut file = HooksFile::default();
    if top.get("disableAllHooks") == Some(&Value::Bool(true)) {
        return Ok(file);
    }
    let nested = top.get("hooks").and_then(Value::as_object).into_iter().flatten();
    for (name, groups) in nested.chain(&top) {
        let Some(hook_event) = HookEvent::named(name) else {
            file.note_unknown(name, groups);
            continue;
        };
        let groups = Vec::<Group>::deserialize(groups)
            .map_err(|error| Fault::new(path, None, format!("{name}: {error}")))?;
        for group in groups {
            file.add(hook_event, group, &origin);
        }
    }
    Ok(file)
}

#[derive(Default)]
pub struct HooksFile {
    pub hooks: Vec<Arc<Hook>>,
    pub skipped: Vec<Skipped>,
}

/// Hooks that do not run.
pub struct Skipped {
    pub why: String,
    /// They were meant to be able to stop a call, and a slip keeps them from it.
    pub is_broken_guard: bool,
}

impl HooksFile {
    fn add(&mut self, hook_event: HookEvent, group: Group, origin: &Arc<HookOrigin>) {
        /// Claude Code has these too.
        const OTHER_KINDS: [&str; 4] = ["agent", "http", "mcp_tool", "prompt"];

        let is_guard = hook_event == HookEvent::PreToolUse;
        let written = group.matcher.unwrap_or_default();
        let Ok(matcher) = compile(written.trim()) else {
            let why = format!(
                "the matcher `{written}` is not a pattern that dsh can read, so its hooks do not run"
            );
            return self.skip(why, is_guard);
        };
        for handler in group.hooks {
            match handler.kind.as_deref().filter(|kind| *kind != "command") {
                Some(kind) => {
                    let why =
                        format!("a `{kind}` hook at {hook_event} does not run; only commands do");
                    self.skip(why, is_guard && !OTHER_KINDS.contains(&kind));
                }
                None if handler.command.trim().is_empty() => {
                    self.skip(format!("a hook at {hook_event} has no `command`"), is_guard);
                }
                None => {
                    let matcher = matcher.clone();
                    let origin = origin.clone();
                    self.hooks.push(Arc::new(Hook { hook_event, matcher, handler, origin }));
                }
            }
        }
    }

    /// A name that is like none of ours belongs to another program.
    fn note_unknown(&mut self, name: &str, value: &Value) {
        let known = HookEvent::ALL.map(|it| it.to_string());
        let known = known.iter().map(String::as_str).chain(["hooks"]);
        let Some(meant) = closest(name, known) else { return };
        let guard = HookEvent::PreToolUse.to_string();
        let why = format!("the hooks at `{name}` do not run; did you mean `{meant}`?");
        self.skip(why, meant == guard || value.get(&guard).is_some());
    }

    fn skip(&mut self, why: String, is_broken_guard: bool) {
        self.skipped.push(Skipped { why, is_broken_guard });
    }
}

/// Plain names must match whole, and anything else is a regular expression.
fn compile(matcher: &str) -> Result<Option<Regex>, regex::Error> {
    if matches!(matcher, "" | "*") {
        return Ok(None);
    }
    if matcher.chars().all(|c| c.is_alphanumeric() || "_-|, ".contains(c)) {
        let names = Vec::from_iter(matcher.split(['|', ',']).map(str::trim)).join("|");
        return Regex::new(&format!("^(?:{names})$")).map(Some);
    }
    Regex::new(matcher).map(Some)
}

impl Hook {
    pub fn line(&self) -> String {
        let words = [&self.handler.command].into_iter().chain(self.handler.args.iter().flatten());
        Vec::from_iter(words.map(String::as_str)).join(" ")
    }

    pub fn timeout(&self) -> Duration {
        let own =
            self.handler.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        own.unwrap_or(Duration::from_millis(self.origin.timeout_ms.unwrap_or(USUAL_TIMEOUT_MS)))
    }

    /// `names` are all that the subject goes by. With none, there is nothing to match.
    pub fn applies(&self, names: &[String], input: &Value) -> bool {
        let matches =
            |matcher: &Regex| names.is_empty() || names.iter().any(|name| matcher.is_match(name));
        self.matcher.as_ref().is_none_or(matches)
            && self
                .handler
                .condition
                .as_deref()
                .is_none_or(|condition| holds(condition, names, input))
    }
}

/// A condition that cannot be judged holds, since the hook may be a guard.
fn holds(condition: &str, names: &[String], input: &Value) -> bool {
    static BEFORE_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
        let assignment = r#"\w+=("[^"]*"|'[^']*'|\S)*"#;
        Regex::new(&format!(r"^(({assignment}|do|then|else|elif|if|while|until|time|!|\{{)\s+)*"))
            .expect("it is valid")
    });
    let (tool, pattern) = condition.trim().split_once('(').unwrap_or((condition.trim(), "*)"));
    if !names.iter().any(|name| name == tool) {
        return false;
    }
    let pattern = pattern.strip_suffix(')').unwrap_or(pattern).replace(":*", " *");
    let pattern = pattern.trim_start_matches("./").trim_start_matches("~/").trim_start_matches('/');
    let pattern = regex::escape(pattern).replace(r"\*\*/", r"\*");
    let pattern =
        pattern.strip_suffix(r" \*").map_or(pattern.clone(), |start| format!("{start}( .*)?"));
    let pattern = Regex::new(&format!("(?s)(^|/){}$", pattern.replace(r"\*", ".*")));
    let subject =
        if tool == "Bash" || input["file_path"].is_null() { "command" } else { "file_path" };
    let (Ok(pattern), Some(subject)) = (pattern, input[subject].as_str()) else { return true };
    let mut parts = subject.split(['&', '|', ';', '\n', '(', ')', '`']).chain([subject]);
    parts.any(|part| {
        [part.trim(), &BEFORE_PROGRAM.replace(part.trim(), "")]
            .iter()
            .any(|it| pattern.is_match(it))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn skipped_in(text: &str) -> Vec<(String, bool)> {
        let file = parse("a".as_ref(), text, HookOrigin::of(Dialect::Claude)).unwrap();
        assert!(file.hooks.is_empty());
        file.skipped.into_iter().map(|it| (it.why, it.is_broken_guard)).collect()
    }

    #[test]
    fn a_misspelt_command_is_named_and_not_passed_over() {
        let text = r#"{"hooks": {"Stop": [{"hooks": [{"comand": "./guard"}]}]}}"#;
        assert_eq!(skipped_in(text), [("a hook at Stop has no `command`".to_owned(), false)]);
    }

    #[test]
    fn a_misspelt_moment_is_named_and_another_programs_is_not() {
        let text = r#"{"env": {}, "hooks": {"preToolUse": [], "PreCompact": []}}"#;
        let why = "the hooks at `preToolUse` do not run; did you mean `PreToolUse`?";
        assert_eq!(skipped_in(text), [(why.to_owned(), true)]);
    }

    #[test]
    fn a_condition_finds_its_subject_however_it_is_put() {
        let commands = [
            "A=1 B='x y' rm a",
            "for a in *; do rm $a; done",
            "echo `rm a`",
            "if rm a; then :; fi",
        ];
        for command in commands {
            assert!(
                holds("Bash(rm *)", &["Bash".into()], &json!({"command": command})),
                "{command}"
            );
        }
        assert!(!holds("Bash(rm *)", &["Bash".into()], &json!({"command": "A=1 git rm a"})));
        let edit = json!({"command": "str_replace", "file_path": "/w/src/a.ts"});
        assert!(holds("Edit(/src/**)", &["Edit".into()], &edit));
        assert!(holds("WebFetch(domain:a.test)", &["WebFetch".into()], &json!({"url": "b"})));
    }

    #[test]
    fn matchers_and_conditions_choose_what_they_do_in_claude_code() {
        let matches = |matcher, name| compile(matcher).unwrap().is_none_or(|it| it.is_match(name));
        assert!(
            matches("Edit|Write", "Write")
                && matches("Edit, Write", "Write")
                && matches("*", "Read")
        );
        assert!(!matches("Write", "TodoWrite") && matches("mcp__.*__write", "mcp__fs__write_file"));

        let run =
            |condition, command| holds(condition, &["Bash".into()], &json!({"command": command}));
        assert!(
            run("Bash(git push *)", "make && git push")
                && run("Bash(rm:*)", "rm -rf a")
                && run("Bash", "ls")
        );
        assert!(!run("Bash(git push *)", "git pushd") && !run("Edit(*)", "ls"));
        let edit = |path| holds("Edit(src/**/*.ts)", &["Edit".into()], &json!({"file_path": path}));
        assert!(edit("/w/src/a.ts") && edit("/w/src/b/a.ts") && !edit("/w/lib/a.ts"));
    }
}
