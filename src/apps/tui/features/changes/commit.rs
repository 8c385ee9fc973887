//! Commits what is staged, with a message that the model drafts and the user agrees to.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, anyhow, bail, ensure};
use ratatui::text::Line;
use tokio::sync::oneshot;

use super::Review;
use super::git::{Git, withheld_from_model};
use crate::apps::tui::features::terminals::run_in_pane;
use crate::apps::tui::state::contents::ScreenRequest;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::core::agent::Agent;
use crate::core::llm::{DefaultModel, Llm, Purpose, SideRequest};
use crate::log::{Message, Source};
use crate::support::secrets::first_mark;
use crate::support::text::{fenced, printable, shortened};
use crate::support::words::shell_word;

const INSTRUCTIONS: &str = "Write the commit message for the change below. Give it a short subject \
    in the style of the earlier ones and, only if it needs one, a body that says why, wrapped at 72 \
    columns. Answer with the message alone.";
const MOST_DIFF_BYTES: usize = 24_000;
const MOST_DIFFED_FILES: usize = 100;
const MOST_PROMPTS: usize = 5;
const MOST_PROMPT_BYTES: usize = 600;
/// The user's settings must not change what these print, or leave a staged file out.
const STAGED: [&str; 8] = [
    "diff",
    "--cached",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-relative",
    "--ignore-submodules=none",
    "--no-abbrev",
];

enum Choice {
    Commit,
    Edit,
    Type,
}

impl Review {
    pub(super) async fn commit(self: Arc<Self>, screen: Screen, _: String) -> anyhow::Result<()> {
        match self.try_commit(&screen).await.transpose() {
            Some(outcome) => self.report(&screen, "Not committed", outcome),
            None => Ok(()),
        }
    }

    /// Returns what to tell the user, unless they gave up.
    async fn try_commit(self: &Arc<Self>, screen: &Screen) -> anyhow::Result<Option<String>> {
        let agent = screen.agent();
        let git = Git::of(&agent)?;
        if !self.stage_for_commit(screen, &git).await? {
            return Ok(None);
        }
        let staged = staged_diff(&git, &["--raw"]).await?;
        let kept = self.notebook(&agent).commit_message.clone();
        let preparing = async {
            refuse_marks(&git).await?;
            let files = staged_diff(&git, &["--stat=72,50,12"]).await?;
            let message = match kept {
                Some(message) => Ok(message),
                None => draft(&agent, &git, &files).await,
            };
            anyhow::Ok((files, message))
        };
        let Some(prepared) = screen.wait("Drafting the message", preparing).await else {
            return Ok(None);
        };
        let (files, drafted) = prepared?;
        let message = drafted.unwrap_or_else(|error| {
            screen.tell(Tone::Warning, format!("No message was drafted: {error:#}"));
            String::new()
        });
        self.notebook(&agent).commit_message = None;
        let Some(message) = agree_on_message(screen, message, files).await? else {
            return Ok(None);
        };
        self.notebook(&agent).commit_message = Some(message.clone());
        ensure!(
            staged == staged_diff(&git, &["--raw"]).await?,
            "what is staged has changed; look again"
        );
        git.guard_hooks().await?;

        // In a terminal, the hooks' output can be read and a signing key can ask for its passphrase.
        let script = format!("git commit --message={}", shell_word(&message));
        let ended = run_in_pane(screen, "git commit", script).await?;
        ensure!(ended.is_success(), "git refused, as its terminal shows; the message is kept");
        self.notebook(&agent).commit_message = None;
        screen.with(|state| self.show(screen, state));
        let made = git.run(&["log", "-1", "--no-show-signature", "--format=%h %s"]).await?;
        let told = format!("Committed {}", made.trim());
        screen.tell(Tone::Info, &told);
        Ok(Some(told))
    }
}

async fn staged_diff(git: &Git, options: &[&str]) -> anyhow::Result<String> {
    git.run(&[&STAGED, options].concat()).await
}

/// A command in the sandbox can copy a masked file, and that copy must not take the real one's place.
async fn refuse_marks(git: &Git) -> anyhow::Result<()> {
    // An attribute such as `-diff` would otherwise keep a file from being searched.
    let whole = ["--text", "--unified=0", "--no-prefix", r"-G\[secret:"];
    // With the usual `+`, a line that starts with `++` would pass for a file's heading.
    let diff = staged_diff(git, &[&whole[..], &["--output-indicator-new=>"]].concat()).await?;
    let mut file = "";
    for line in diff.lines() {
        if let Some(name) = line.strip_prefix("+++ ") {
            file = name.trim_end();
        } else if let Some(mark) = line.strip_prefix('>').and_then(first_mark) {
            bail!("{file} has {mark} in place of a real value; if that is meant, use !git commit");
        }
    }
    Ok(())
}

/// The staged diff of the files whose lines the model may be sent.
async fn diff_for_model(agent: &Arc<Agent>, git: &Git) -> anyhow::Result<String> {
    let top = git.run(&["rev-parse", "--show-toplevel"]).await?;
    let whole = |name: &str| Path::new(top.trim_end_matches('\n')).join(name);
    let names = staged_diff(git, &["--name-only", "-z", "--no-renames"]).await?;
    // The name of a file that became a folder would bring in all of that folder, withheld or not.
    let is_no_folder = |name: &&str| !names.contains(&format!("\0{name}/"));
    let names = names.split_terminator('\0').take(MOST_DIFFED_FILES).filter(is_no_folder);
    let files: Vec<_> = names.map(whole).collect();

    // Each of these is a status, an old name and a new one.
    let moves = ["--name-status", "-z", "--find-copies", "--diff-filter=RC"];
    let moves = staged_diff(git, &moves).await?;
    let moves: Vec<_> = moves.split_terminator('\0').map(whole).collect();
    let (moves, _) = moves.as_chunks();
    let sources = moves.iter().map(|[_, from, _]| from);
    let judged: Vec<_> = files.iter().chain(sources).cloned().collect();
    let mut withheld = withheld_from_model(agent, &judged).await?;
    for [_, from, to] in moves {
        if withheld.contains(from) {
            withheld.insert(to.clone());
        }
    }
    let open: Vec<_> =
        files.iter().filter(|it| !withheld.contains(*it)).filter_map(|it| it.to_str()).collect();
    git.run_on(&STAGED, &open).await
}

async fn draft(agent: &Arc<Agent>, git: &Git, summary: &str) -> anyhow::Result<String> {
    let diff = diff_for_model(agent, git).await?;
    // A repository with no commit has no log.
    let earlier =
        git.run(&["log", "-10", "--no-show-signature", "--format=%s"]).await.unwrap_or_default();
    let mut prompts = agent.session().history(|history| {
        let prompts = history.messages().rev().filter(|message| message.source == Source::User);
        Vec::from_iter(
            prompts.take(MOST_PROMPTS).map(|it| shortened(&it.text(), MOST_PROMPT_BYTES)),
        )
    });
    prompts.reverse();

    let mut request = INSTRUCTIONS.to_owned();
    let parts = [
        ("Earlier subjects", earlier),
        ("What the user asked for", prompts.join("\n")),
        ("The files", summary.to_owned()),
        ("The diff", diff),
    ];
    for (title, text) in parts.iter().filter(|(_, text)| !text.trim().is_empty()) {
        // A secret that had been cut in two would no longer be known for one.
        let text = shortened(&agent.session().masked(text), MOST_DIFF_BYTES);
        request += &format!("\n\n{title}:\n{}", fenced("", text.trim_end()));
    }
    let request = SideRequest {
        choice: agent.ctx().need::<dyn DefaultModel>()?.choice_of(agent),
        messages: vec![Arc::new(Message::user(request))],
        tools: Vec::new(),
        max_tokens: None,
    };
    let answer = agent.ctx().need::<Llm>()?.ask(agent, Purpose::Question, request).await?.text;
    let lines = answer.lines().filter(|line| !line.starts_with("```"));
    let mut message = printable(lines.collect::<Vec<_>>().join("\n").trim()).into_owned();
    while let Some(mark) = first_mark(&message).map(str::to_owned) {
        message = message.replace(&mark, mark.trim_start_matches("[secret:").trim_end_matches(']'));
    }
    Ok(message)
}

async fn agree_on_message(
    screen: &Screen,
    mut message: String,
    files: String,
) -> anyhow::Result<Option<String>> {
    loop {
        let mut items =
            Vec::from_iter((!message.is_empty()).then(|| Item::new(Choice::Commit, "Commit")));
        items.push(Item::new(Choice::Edit, "Edit the message").detail("in $EDITOR"));
        items.push(Item::new(Choice::Type, "Type another").detail("of one line"));
        let shown = message.clone();
        let files = files.clone();
        let picker = Picker::new("Commit", items).note("git's hooks run outside the sandbox");
        let picker = picker.intro(move |canvas| {
            let mut rows = canvas.paragraph(Line::default(), "ui.item", &shown);
            rows.push(Line::default());
            rows.extend(canvas.paragraph(Line::default(), "muted", &files));
            rows
        });
        match screen.ask(picker).await.map(|picked| picked.value) {
            None => return Ok(None),
            Some(Choice::Commit) => return Ok(Some(message)),
            Some(Choice::Edit) => {
                let (sender, edited) = oneshot::channel();
                screen.request(ScreenRequest::Edit(message.clone(), sender));
                match edited.await.context("the editor has gone")? {
                    Ok(text) => text.trim().clone_into(&mut message),
                    Err(reason) => return Err(anyhow!(reason)),
                }
            }
            Some(Choice::Type) => {
                let form = FormDialog::new("Commit message", [Field::new("", "")]);
                if let Some([typed]) = screen.ask(form).await.filter(|[typed]| !typed.is_empty()) {
                    message = typed;
                }
            }
        }
    }
}
