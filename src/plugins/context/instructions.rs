//! Loads AGENTS.md and its kin at the start of each turn.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kernel::{Context, Next, Plugin};
use crate::seams::agent::{Agent, PreStep};
use crate::seams::fs::Fs;
use crate::seams::launch::{Launch, Notices};
use crate::session::{History, Message};
use crate::support::project::{self, Page};

const NAMES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"];
const PREFACE: &str = "Follow these instruction files. Later ones take precedence.";
const WITHDRAWN: &str = "The instruction files given earlier have been removed.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The most instruction text to send. Past it, the broadest files are left out first.
    max_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_bytes: 65_536 }
    }
}

pub struct Instructions {
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    config: Config,
}

impl Plugin for Instructions {
    const NAME: &str = "agent-instructions";
    const ABOUT: &str = "Gives the model AGENTS.md and CLAUDE.md";
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        ctx.intercept(Arc::new(Self { launch, notices, config }), Self::add);
        Ok(())
    }
}

impl Instructions {
    async fn add(self: Arc<Self>, mut event: PreStep, next: Next<PreStep>) -> Option<Vec<Message>> {
        let agent = event.step.agent.clone();
        if event.step.at.step == 1 {
            let files = match event.step.cancel.run_until_cancelled(self.find(&agent)).await {
                Some(Ok(pages)) => self.choose(pages),
                // What the model was told before still stands.
                unread => {
                    if let Some(Err(error)) = unread {
                        self.notices.post(format!("instruction files are not loaded: {error}"));
                    }
                    return next.run(event).await;
                }
            };
            let told =
                |history: &History| history.messages().any(|message| message.is_from(Self::NAME));
            if !files.is_empty() {
                event.state(Self::NAME, &render(&files));
            } else if agent.session().history(told) {
                event.state(Self::NAME, WITHDRAWN);
            }
        }
        next.run(event).await
    }

    /// Broadest first. A text that was already loaded is not loaded again.
    fn choose(&self, pages: Vec<Page>) -> Vec<(PathBuf, String)> {
        let mut files: Vec<(PathBuf, String)> = Vec::new();
        for (path, text) in pages {
            match text {
                Ok(text) if text.is_empty() || files.iter().any(|(_, seen)| *seen == text) => {}
                Ok(text) => files.push((path, text)),
                Err(error) => {
                    self.notices.post(format!("{} is not loaded: {error}", path.display()))
                }
            }
        }
        let most = self.config.max_bytes;
        while files.iter().map(|(_, text)| text.len()).sum::<usize>() > most {
            let (path, fate) = match files.as_mut_slice() {
                [(path, text)] => {
                    text.truncate(text.floor_char_boundary(most));
                    (path.clone(), "cut short")
                }
                _ => (files.remove(0).0, "left out"),
            };
            self.notices.post(format!(
                "{} is {fate}: instructions pass {most} bytes; raise `agent-instructions.maxBytes`",
                path.display()
            ));
        }
        files
    }

    /// The home's, then the project's. A project on this machine does not wait for a worker.
    async fn find(&self, agent: &Agent) -> anyhow::Result<Vec<Page>> {
        // Twice the limit, since CRLF shrinks, and a file that is over it must still seem so.
        let most = (self.config.max_bytes as u64).saturating_mul(2).saturating_add(8);
        let own = self.launch.home.join(NAMES[0]);
        let remote = agent.machine().and_then(|_| agent.ctx().get::<dyn Fs>());
        let local = remote.is_none().then(|| agent.cwd().to_owned());
        let reading = tokio::task::spawn_blocking(move || {
            let project = local.iter().flat_map(|cwd| project::gather(cwd, &NAMES, most));
            Vec::from_iter(project::page(own, Path::new("/"), most).into_iter().chain(project))
        });
        let mut pages = reading.await?;
        if let Some(fs) = remote {
            pages.extend(fs.gather(agent, &NAMES, most).await?);
        }
        Ok(pages)
    }
}

fn render(files: &[(PathBuf, String)]) -> String {
    let files = files
        .iter()
        .map(|(path, text)| format!("\n\n<instructions path={path:?}>\n{text}\n</instructions>"));
    [PREFACE.to_owned()].into_iter().chain(files).collect()
}
