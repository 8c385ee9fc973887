//! Tells the model, once, what it would otherwise spend its first step to learn: the branch, the
//! uncommitted files and the names at the top of the workspace.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::core::agent::{Agent, PreStep};
use crate::kernel::{Context, Next, Plugin};
use crate::log::{AssistantMessage, Message, Source};
use crate::seams::fs::Fs;
use crate::seams::helper_program;
use crate::seams::prompt::FIRST_LOOK;
use crate::support::folder_summary::{self, FolderSummary};
use crate::support::task;
use crate::support::text::visible;

/// Together they come to about 100 tokens.
const NAMES_BYTES: usize = 240;
const CHANGES_BYTES: usize = 160;
/// About 10,000 files. With more, git would not answer within any wait that is worth it.
const QUICK_INDEX_BYTES: u64 = 1 << 20;
const GIT_TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// How long the first request may wait for `git status`. A later answer goes with a later one.
    wait_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { wait_ms: 100 }
    }
}

/// The row is mounted for each agent.
pub struct FirstLook {
    config: Config,
    /// Git's answer, if the first request went without it.
    late_status: Mutex<Option<oneshot::Receiver<String>>>,
    unloaded: CancellationToken,
}

impl Plugin for FirstLook {
    const NAME: &str = FIRST_LOOK;
    const ABOUT: &str = "Tells the model the branch, the uncommitted files and the top-level names";
    type Inject = ();
    type Config = Config;

    async fn apply(ctx: &Context, (): (), config: Config) -> anyhow::Result<()> {
        let unloaded = CancellationToken::new();
        let this = Self { config, late_status: Mutex::default(), unloaded: unloaded.clone() };
        ctx.defer(async move { unloaded.cancel() });
        ctx.intercept(Arc::new(this), Self::tell);
        Ok(())
    }
}

impl FirstLook {
    async fn tell(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let agent = event.step.agent.clone();
        let is_first = agent.session().history(|history| {
            history.count::<AssistantMessage>() == 0
                && !history.messages().any(|message| message.is_from(FIRST_LOOK))
        });
        let facts = if is_first {
            event.step.cancel.run_until_cancelled(self.look(&agent)).await.flatten()
        } else {
            self.take_late_status()
        };
        if let Some(facts) = facts {
            // It goes last but for the prompt, since sessions can share a cache of all before it.
            let prompt = event.messages.iter().position(|message| message.source == Source::User);
            let text = format!("<at-start>\n{facts}\n</at-start>");
            event.messages.insert(prompt.unwrap_or(0), Message::context(FIRST_LOOK, text));
        }
        next.run(event).await
    }

    async fn look(&self, agent: &Arc<Agent>) -> Option<String> {
        let FolderSummary { names, repository } = glance_of(agent).await?;
        let mut lines = Vec::new();
        if !names.is_empty() {
            lines.push(format!("Top level: {}", listed(&names, NAMES_BYTES)));
        }
        if let Some(repository) = repository {
            lines.extend(repository.branch.map(|name| format!("Branch: {}", visible(&name))));
            let is_quick = repository.index_bytes <= QUICK_INDEX_BYTES;
            // Subagents come many at a time, and may end before a slow git does.
            let is_worth_asking = is_quick || agent.parent().is_none();
            // With no index nothing is tracked, and git could only repeat the names.
            if repository.index_bytes > 0 && is_worth_asking {
                let wait = Duration::from_millis(if is_quick { self.config.wait_ms } else { 0 });
                lines.extend(self.status_within(wait, agent).await);
            }
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    async fn status_within(&self, wait: Duration, agent: &Arc<Agent>) -> Option<String> {
        let (sender, mut status) = oneshot::channel();
        let agent = agent.clone();
        task::spawn(self.unloaded.clone().run_until_cancelled_owned(async move {
            if let Ok(Some(line)) = timeout(GIT_TIME_LIMIT, git_status(&agent)).await {
                let _ = sender.send(line);
            }
        }));
        match timeout(wait, &mut status).await {
            Ok(answer) => answer.ok(),
            Err(_) => {
                *self.late_status.lock() = Some(status);
                None
            }
        }
    }

    fn take_late_status(&self) -> Option<String> {
        let mut late_status = self.late_status.lock();
        let answer = late_status.as_mut()?.try_recv();
        if answer != Err(TryRecvError::Empty) {
            *late_status = None;
        }
        answer.ok()
    }
}

/// A folder on this machine does not wait for a worker.
async fn glance_of(agent: &Agent) -> Option<FolderSummary> {
    if agent.machine().is_some() {
        return agent.ctx().get::<dyn Fs>()?.folder_summary(agent).await.ok();
    }
    let folder = agent.here();
    task::spawn_blocking(move || folder_summary::at(&folder)).await.ok()
}

/// Git runs programs that the repository's configuration names, so it runs in the sandbox.
async fn git_status(agent: &Agent) -> Option<String> {
    #[rustfmt::skip]
    let args = [
        "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false",
        "-c", "color.status=false", "-c", "status.relativePaths=true",
        "status", "--short", "--no-branch", "--no-renames", "--untracked-files=normal",
        "--ignore-submodules=dirty",
    ];
    let printed = helper_program::output(agent, "git", &args).await?;
    let printed = String::from_utf8_lossy(&printed);
    let changes: Vec<String> =
        printed.lines().map(|line| line.trim().replacen("  ", " ", 1)).collect();
    if changes.is_empty() {
        return Some("Uncommitted: none".to_owned());
    }
    Some(format!("Uncommitted: {}", listed(&changes, CHANGES_BYTES)))
}

/// As many as fit in `most_bytes`, and the number of the rest.
fn listed(items: &[String], most_bytes: usize) -> String {
    let mut shown = Vec::new();
    let mut bytes = 0;
    for item in items {
        bytes += item.len() + 2;
        if bytes > most_bytes {
            shown.push(format!("{} more", items.len() - shown.len()));
            break;
        }
        // A name must not be able to start a line of its own, or to close the tag.
        shown.push(visible(&item.replace('\n', "\\n").replace('<', "\\x3c")).into_owned());
    }
    shown.join(", ")
}
