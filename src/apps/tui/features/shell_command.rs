//! `!command`: the user's own command, outside the sandbox. The model hears of it with the next
//! message.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::terminals::run_in_pane;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::events::Submitted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::{Ui, WidgetSlot};
use crate::apps::tui::transcript::{ToolCard, TranscriptEntry};
use crate::core::agent::{Queue, Step};
use crate::core::session::now;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{Message, StepId};
use crate::seams::host::Busy;
use crate::seams::sandbox::SandboxMode;
use crate::seams::shell::{self, End, Ran, Shell};
use crate::seams::tools::{CallScope, Execution, ToolError};
use crate::support::text::shortened;

/// The shell's own ceiling applies.
const TIMEOUT: Duration = Duration::from_hours(24);

/// Of what a terminal held, the model is told this much.
const MOST_BYTES: usize = 16 << 10;
/// Programs that are of no use without a terminal.
const INTERACTIVE: &[&str] = &[
    "$EDITOR", "$VISUAL", "emacs", "htop", "hx", "lazygit", "less", "micro", "nano", "nvim",
    "sudo", "tig", "top", "vi", "vim",
];

pub struct Bang {
    shell: Arc<dyn Shell>,
    running: Mutex<Vec<CancellationToken>>,
}

impl Plugin for Bang {
    const NAME: &str = "tui-bang";
    const ABOUT: &str = "Runs !command";
    type Inject = (Arc<Ui>, Arc<dyn Shell>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, shell): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let this = Arc::new(Self { shell, running: Mutex::default() });
        ctx.on_serial(this.clone(), |this: Arc<Self>, submitted: Arc<Submitted>| async move {
            let script = submitted.text.strip_prefix('!')?.trim().to_owned();
            if !script.is_empty() {
                submitted.screen.spawn(this.run(submitted.screen.clone(), script));
            }
            Some(())
        });
        ui.show(ctx, "bang", WidgetSlot::Dock(40), |state, canvas| {
            let note =
                "  Your own command: it runs outside the sandbox, and the model sees its output";
            state.draft.editor.starts_with('!').then(|| canvas.clip(canvas.styled("muted", note)))
        })?;
        let asked = this.clone();
        ctx.on(move |busy: &Busy| {
            if !asked.running.lock().is_empty() {
                busy.with("your !command");
            }
        });
        let stopper = this.clone();
        let stop = Command::instant("chat.stop-command", "Stop your !command", move |_| {
            for token in stopper.running.lock().iter() {
                token.cancel();
            }
        });
        let stop = stop.keys(&["esc", "ctrl+c"]).hint(29, "stop");
        ui.add(ctx, [stop.when(move |_| !this.running.lock().is_empty())])
    }
}

impl Bang {
    async fn run(self: Arc<Self>, screen: Screen, script: String) -> anyhow::Result<()> {
        let cancel = CancellationToken::new();
        let step = Step { agent: screen.agent(), at: StepId::default(), cancel };
        let scope = Arc::new(CallScope::with_grant(Some(SandboxMode::DangerFullAccess)));
        let call = Execution { scope, ..Execution::of_command(step, "!", &script) };
        let id = call.call_id.clone();
        let mut card = ToolCard::new(id.clone(), "shell".to_owned(), script.clone(), now());
        card.generous = true;
        screen.with(|state| state.transcript.push(TranscriptEntry::Tool(Box::new(card))));

        let ran = if needs_terminal(&script) {
            run_in_terminal(&screen, &script).await
        } else {
            self.run_unattended(&call, &script).await
        };
        let outcome = ran.map(Ran::report);

        let shown =
            outcome.clone().map(|output| (output.text, output.card)).map_err(|it| it.message);
        screen.with(|state| state.transcript.card(&id).map(|card| card.finish(shown, now())));
        let Ok(output) = outcome else { return Ok(()) };
        let text = format!("The user ran this in the shell:\n$ {script}\n{}", output.text);
        let agent = call.step.agent;
        screen
            .with_agent(move |_| agent.send(Queue::NextStep, Message::context(Self::NAME, text)))
            .await
    }

    async fn run_unattended(&self, call: &Execution, script: &str) -> Result<Ran, ToolError> {
        self.running.lock().push(call.step.cancel.clone());
        let command = shell::Command {
            script: script.to_owned(),
            workdir: call.agent().users_workdir(),
            timeout: Some(TIMEOUT),
            place: shell::Place::Foreground,
            streams: shell::Streams::Interleaved,
        };
        let ran = self.shell.run(call, command).await;
        call.step.cancel.cancel();
        self.running.lock().retain(|other| !other.is_cancelled());
        ran
    }
}

async fn run_in_terminal(screen: &Screen, script: &str) -> Result<Ran, ToolError> {
    let agent = screen.agent();
    match run_in_pane(screen, script, script.to_owned()).await {
        Ok(ended) => Ok(Ran::new(
            shortened(&agent.session().masked(&ended.text), MOST_BYTES),
            End::Exited(ended.exit),
        )),
        Err(error) => Err(ToolError::new("NO_TERMINAL", format!("{error:#}"))),
    }
}

/// Whether any of the script's commands would open an editor or ask questions.
fn needs_terminal(script: &str) -> bool {
    let spaced = script.replace([';', '&', '|', '\n', '(', ')'], " ; ");
    let words = shell_words::split(&spaced).unwrap_or_default();
    words.split(|word| word == ";").any(|command| {
        let words: Vec<_> =
            command.iter().map(String::as_str).skip_while(|word| word.contains('=')).collect();
        match &words[..] {
            ["git", rest @ ..] => git_needs_terminal(rest),
            ["crontab", "-e"] | ["gh", "auth", "login", ..] | ["ssh", _] => true,
            [program, ..] => INTERACTIVE.contains(program),
            [] => false,
        }
    })
}

fn git_needs_terminal(words: &[&str]) -> bool {
    let (subcommand, arguments) = match words {
        ["-C" | "-c", _, rest @ ..] => return git_needs_terminal(rest),
        [option, rest @ ..] if option.starts_with('-') => return git_needs_terminal(rest),
        [subcommand, arguments @ ..] => (*subcommand, arguments),
        [] => return false,
    };
    let has = |letters: &str, names: &[&str]| {
        arguments.iter().any(|word| match word.strip_prefix("--") {
            Some(name) => names.contains(&name.split('=').next().unwrap_or(name)),
            None => word.strip_prefix('-').is_some_and(|short| {
                // What follows an `m` or an `F` is its value.
                let options = short.split_inclusive(['m', 'F']).next().unwrap_or_default();
                options.contains(|it| letters.contains(it))
            }),
        })
    };
    let has_message =
        has("mFC", &["message", "file", "reuse-message", "no-edit", "fixup", "dry-run"]);
    match subcommand {
        "commit" => !has_message || has("ep", &["edit", "patch", "interactive"]),
        "merge" | "revert" => !has("", &["no-edit", "abort", "ff-only"]),
        "tag" => has("as", &["annotate", "sign"]) && !has_message,
        "rebase" | "cherry-pick" => has("ie", &["interactive", "edit", "continue", "edit-todo"]),
        "add" | "checkout" | "reset" | "restore" | "stash" => has("p", &["patch", "interactive"]),
        "config" => has("e", &["edit"]),
        _ => matches!(subcommand, "difftool" | "mergetool"),
    }
}

#[cfg(test)]
mod tests {
    use super::needs_terminal;

    #[test]
    fn only_a_command_that_would_ask_gets_a_terminal() {
        for script in [
            "git commit",
            "git add -A&&git -C sub commit --amend",
            "git commit -em x",
            "git rebase -i main",
            "A=1 vim a",
        ] {
            assert!(needs_terminal(script), "{script}");
        }
        for script in [
            "git commit -am 'a; vim'",
            "git commit -mtext",
            "git log -p",
            "echo git commit",
            "git commit --amend --no-edit",
        ] {
            assert!(!needs_terminal(script), "{script}");
        }
    }
}
