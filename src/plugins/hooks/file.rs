//! Reads the hooks that a file lists, and notes those that cannot run.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::dialect::Dialect;
use super::hook::{Action, Handler, Hook, HookOrigin};
use super::matcher::Matcher;
use super::moment::HookEvent;
use crate::support::spelling::closest;

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

pub struct HooksFile {
    pub origin: Arc<HookOrigin>,
    pub hooks: Vec<Arc<Hook>>,
    pub skipped: Vec<Skipped>,
}

/// Hooks that do not run, or not whenever their own program would run them.
pub struct Skipped {
    pub why: String,
    /// They were meant to be able to stop a call, and a slip keeps them from it.
    pub is_broken_guard: bool,
}

impl HooksFile {
    /// The moments are under `hooks`, or else at the top.
    pub fn parse(top: &Value, origin: HookOrigin) -> Self {
        let mut file = Self { origin: Arc::new(origin), hooks: Vec::new(), skipped: Vec::new() };
        let nested = &top["hooks"];
        if !nested.is_object() && !nested.is_null() && nested.as_array() != Some(&Vec::new()) {
            file.skip("`hooks` is not a map of moments, so none of them runs".to_owned(), true);
        }
        let mut absent = Vec::new();
        for (section, is_nested) in [(nested, true), (top, false)] {
            for (name, groups) in section.as_object().into_iter().flatten() {
                if let Some(hook_event) = HookEvent::named(name) {
                    file.add_moment(hook_event, groups);
                } else if !file.note_slip(name, groups) && is_nested && groups.get(0).is_some() {
                    absent.push(name.as_str());
                }
            }
        }
        if !absent.is_empty() {
            let names = absent.join(", ");
            file.skip(format!("the hooks at {names} do not run; dsh has no such moment"), false);
        }
        let awaits_questions = |hook: &Arc<Hook>| hook.hook_event == HookEvent::PermissionRequest;
        if file.origin.dialect == Dialect::Claude && file.hooks.iter().any(awaits_questions) {
            let why = "the hooks at PermissionRequest run only when dsh would ask, and it does not \
                ask about a command in the sandbox; a hook at PreToolUse sees every call";
            file.skip(why.to_owned(), false);
        }
        file
    }

    fn add_moment(&mut self, hook_event: HookEvent, groups: &Value) {
        let is_guard = hook_event == HookEvent::PreToolUse;
        let groups = match Vec::<Group>::deserialize(groups) {
            Ok(groups) => groups,
            Err(error) => {
                return self
                    .skip(format!("the hooks at {hook_event} do not run: {error}"), is_guard);
            }
        };
        for (group_index, group) in groups.into_iter().enumerate() {
            let written = group.matcher.unwrap_or_default();
            let Some(matcher) = Matcher::parse(written.trim()) else {
                let why = format!(
                    "the matcher `{written}` is not a pattern that dsh can read, so its hooks do \
                    not run"
                );
                self.skip(why, is_guard);
                continue;
            };
            for (index, written) in group.hooks.into_iter().enumerate() {
                match handler_of(written) {
                    Ok(handler) => self.hooks.push(Arc::new(Hook {
                        hook_event,
                        matcher: matcher.clone(),
                        handler,
                        origin: self.origin.clone(),
                        position: [group_index, index],
                    })),
                    Err(why) => self.skip(format!("a hook at {hook_event} {why}"), is_guard),
                }
            }
        }
    }

    /// Whether the name is a slip of the keys away from one of ours.
    fn note_slip(&mut self, name: &str, value: &Value) -> bool {
        let known = HookEvent::ALL.map(|it| it.to_string());
        let known = known.iter().map(String::as_str).chain(["hooks"]);
        let Some(meant) = closest(name, known) else { return false };
        let guard = HookEvent::PreToolUse.to_string();
        let why = format!("the hooks at `{name}` do not run; did you mean `{meant}`?");
        self.skip(why, meant == guard || value.get(&guard).is_some());
        true
    }

    fn skip(&mut self, why: String, is_broken_guard: bool) {
        self.skipped.push(Skipped { why, is_broken_guard });
    }

    /// What the user is asked to trust, a line to each.
    pub fn effects(&self) -> Vec<String> {
        let runs = self.hooks.iter().map(|hook| hook.effect());
        runs.chain(self.skipped.iter().map(|it| it.why.clone())).collect()
    }

    /// Why hooks are skipped: for the broken guards, or for the others.
    pub fn problems(&self, of_guards: bool) -> impl Iterator<Item = String> {
        let chosen = self.skipped.iter().filter(move |it| it.is_broken_guard == of_guards);
        chosen.map(|it| format!("{}: {}", self.origin.path.display(), it.why))
    }
}

fn handler_of(mut written: Value) -> Result<Handler, String> {
    if let Some(fields) = written.as_object_mut() {
        fields.entry("type").or_insert("command".into());
    }
    let handler =
        Handler::deserialize(&written).map_err(|error| format!("does not run: {error}"))?;
    match &handler.action {
        Action::Command(action) if action.command.trim().is_empty() => {
            Err("has no `command`".to_owned())
        }
        _ => Ok(handler),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::fuzz::{each_seed, spoil_json};

    fn skipped_in(text: &str) -> Vec<(String, bool)> {
        let origin = HookOrigin::new(Dialect::Claude, "a".as_ref());
        let file = HooksFile::parse(&serde_json::from_str(text).unwrap(), origin);
        assert!(file.hooks.is_empty());
        file.skipped.into_iter().map(|it| (it.why, it.is_broken_guard)).collect()
    }

    #[test]
    fn a_misspelt_command_is_named_and_not_passed_over() {
        let text = r#"{"hooks": {"Stop": [{"hooks": [{"comand": "./guard"}]}]}}"#;
        assert_eq!(skipped_in(text), [("a hook at Stop has no `command`".to_owned(), false)]);
    }

    #[test]
    fn a_misspelt_moment_is_a_broken_guard_and_one_that_we_lack_is_only_named() {
        let text = r#"{"env": {}, "hooks": {"preToolUse": [], "Setup": [{}], "FileChanged": []}}"#;
        let slip = "the hooks at `preToolUse` do not run; did you mean `PreToolUse`?";
        let lacking = "the hooks at Setup do not run; dsh has no such moment";
        assert_eq!(skipped_in(text), [(slip.to_owned(), true), (lacking.to_owned(), false)]);
    }

    #[test]
    fn fuzz_a_spoilt_guard_runs_or_is_reported_as_broken() {
        let handlers = [
            json!({"type": "command", "command": "./guard", "timeout": 5, "if": "Bash(git *)"}),
            json!({"type": "http", "url": "https://a.test", "headers": {"A": "$A"}, "timeout": 5}),
            json!({"type": "mcp_tool", "server": "a", "tool": "b", "input": {"c": "${cwd}"}}),
            json!({"type": "prompt", "prompt": "Safe? $ARGUMENTS", "model": "m"}),
        ];
        each_seed(1000, |rng| {
            let mut group = json!({"matcher": "Bash|Ed.*", "hooks": [rng.choice(&handlers)]});
            spoil_json(rng, &mut group);
            let origin = HookOrigin::new(Dialect::Claude, "settings.json".as_ref());
            let file = HooksFile::parse(&json!({"hooks": {"PreToolUse": [group]}}), origin);
            for hook in &file.hooks {
                assert!(!hook.effect().is_empty(), "{group}");
                hook.timeout();
            }
            let is_reported = file.skipped.iter().any(|it| it.is_broken_guard);
            assert!(
                !file.hooks.is_empty() || is_reported || group["hooks"] == json!([]),
                "{group}"
            );
        });
    }
}
