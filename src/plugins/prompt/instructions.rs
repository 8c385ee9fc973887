//! Loads AGENTS.md and its kin at the start of each turn, and deeper ones as their folders are entered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::{Agent, PreStep};
use crate::kernel::{Context, Next, Plugin};
use crate::log::{History, Message};
use crate::seams::fs::{Fs, Observed};
use crate::seams::launch::{Launch, Notices};
use crate::support::project::{self, Page};
use crate::support::task;

const NAMES: [&str; 5] =
    ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"];
const NESTED: &str = "nested-instructions";
const NESTED_PREFACE: &str = "Also follow these, for the files in their folders.";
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
    /// The folders below the agent's own in which it has touched a file since the last step.
    entered: Mutex<BTreeSet<PathBuf>>,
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
        let this = Arc::new(Self { launch, notices, config, entered: Mutex::default() });
        ctx.intercept(this.clone(), Self::add);
        ctx.intercept(this.clone(), Self::add_nested);
        ctx.on(move |Observed { agent, file }: &Observed| {
            let is_below =
                |folder: &&Path| folder.starts_with(agent.cwd()) && *folder != agent.cwd();
            let folders = Path::new(&file.path).ancestors().skip(1).take_while(is_below);
            this.entered.lock().extend(folders.map(Path::to_owned));
        });
        Ok(())
    }
}

impl Instructions {
    async fn add(self: Arc<Self>, mut event: PreStep, next: Next<PreStep>) -> Option<Vec<Message>> {
        let agent = event.step.agent.clone();
        if event.step.at.step == 1 {
            let files = match event.step.cancel.run_until_cancelled(self.find(&agent, None)).await {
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
                event.state(Self::NAME, &render(PREFACE, &files));
            } else if agent.session().history(told) {
                event.state(Self::NAME, WITHDRAWN);
            }
        }
        next.run(event).await
    }

    /// A file is given again if it has changed, or compaction has taken it away.
    async fn add_nested(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let (agent, entered) =
            (event.step.agent.clone(), std::mem::take(&mut *self.entered.lock()));
        if !entered.is_empty()
            && let Some(Ok(pages)) =
                event.step.cancel.run_until_cancelled(self.find(&agent, Some(entered))).await
        {
            let mut files = self.choose(pages);
            agent.session().history(|history| {
                let told =
                    history.messages().filter(|it| it.is_from(NESTED) || it.is_from(Self::NAME));
                let told = Vec::from_iter(told.map(|message| message.text()));
                files.retain(|file| {
                    let tagged = tagged(file);
                    let masked = agent.session().masked(&tagged);
                    !told.iter().any(|text| text.contains(&*masked))
                });
            });
            event.messages.extend(
                (!files.is_empty())
                    .then(|| Message::context(NESTED, render(NESTED_PREFACE, &files))),
            );
        }
        next.run(event).await
    }

    /// Broadest first. A text that was already loaded is not loaded again.
    fn choose(&self, pages: Vec<Page>) -> Vec<(PathBuf, String)> {
        let mut files: Vec<(PathBuf, String)> = Vec::new();
        for Page { path, text, problem } in pages {
            if let Some(problem) = problem {
                self.notices.post(problem);
            }
            let Some(text) = text else { continue };
            if !text.is_empty() && !files.iter().any(|(_, seen)| *seen == text) {
                files.push((path, text));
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

    /// Those of some folders, or else the user's and then the project's. A project on this machine
    /// does not wait for a worker.
    async fn find(
        &self,
        agent: &Agent,
        folders: Option<BTreeSet<PathBuf>>,
    ) -> anyhow::Result<Vec<Page>> {
        // Twice the limit, since CRLF shrinks, and a file that is over it must still seem so.
        let most = (self.config.max_bytes as u64).saturating_mul(2).saturating_add(8);
        let launch = &self.launch;
        let (homes, names) = match folders {
            Some(folders) => {
                let paths = folders.iter().flat_map(|folder| NAMES.map(|name| folder.join(name)));
                (Vec::new(), paths.map(|path| path.to_string_lossy().into_owned()).collect())
            }
            None => {
                let homes =
                    [(&launch.home, 0), (&launch.claude_home(), 1), (&launch.codex_home(), 0)];
                (
                    homes.map(|(home, name)| home.join(NAMES[name])).into(),
                    Vec::from(NAMES.map(str::to_owned)),
                )
            }
        };
        let remote = agent.machine().and_then(|_| agent.ctx().get::<dyn Fs>());
        let local = remote.is_none().then(|| (agent.cwd().to_owned(), names.clone()));
        let reading = task::spawn_blocking(move || {
            // The first that there is, so that nobody's instructions come twice.
            let own = homes.into_iter().find(|path| path.is_file());
            let own =
                own.into_iter().flat_map(|path| project::with_imports(path, Path::new("/"), most));
            Vec::from_iter(
                own.chain(local.iter().flat_map(|(cwd, names)| project::gather(cwd, names, most))),
            )
        });
        let mut pages = reading.await?;
        if let Some(fs) = remote {
            pages.extend(
                fs.gather(agent, &Vec::from_iter(names.iter().map(String::as_str)), most).await?,
            );
        }
        Ok(pages)
    }
}

fn tagged((path, text): &(PathBuf, String)) -> String {
    format!("\n\n<instructions path={path:?}>\n{text}\n</instructions>")
}

fn render(preface: &str, files: &[(PathBuf, String)]) -> String {
    [preface.to_owned()].into_iter().chain(files.iter().map(tagged)).collect()
}
