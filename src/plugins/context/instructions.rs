//! Loads AGENTS.md and its kin at the start of each turn.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kernel::{Context, Next, Plugin};
use crate::seams::agent::PreStep;
use crate::seams::launch::{Launch, Notices};
use crate::session::{History, Message};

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
            let cwd = agent.cwd().to_owned();
            let files = tokio::task::spawn_blocking(move || self.load(&cwd)).await.ok()?;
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
    fn load(&self, cwd: &Path) -> Vec<(PathBuf, String)> {
        let mut files: Vec<(PathBuf, String)> = Vec::new();
        for (path, within) in self.candidates(cwd).filter(|(path, _)| path.is_file()) {
            match self.read(&path, within) {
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

    /// The home's, then each folder's from the repository's root down to the workspace. Each
    /// comes with the folder that it may link into.
    fn candidates<'a>(&self, cwd: &'a Path) -> impl Iterator<Item = (PathBuf, &'a Path)> {
        let depth = cwd.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let folders: Vec<_> = cwd.ancestors().take(depth + 1).collect();
        let root = folders[depth];
        let project = folders.into_iter().rev().flat_map(|folder| NAMES.map(|it| folder.join(it)));
        let own = (self.launch.home.join(NAMES[0]), Path::new("/"));
        [own].into_iter().chain(project.map(move |path| (path, root)))
    }

    fn read(&self, path: &Path, within: &Path) -> io::Result<String> {
        let path = path.canonicalize()?;
        // A cloned project must not get one of the user's files sent, unseen, as instructions.
        if !path.starts_with(within.canonicalize()?) {
            let message = format!("it links to {}, outside the project", path.display());
            return Err(io::Error::other(message));
        }
        let mut bytes = Vec::new();
        // Twice the limit, since CRLF shrinks, and a file that is over it must still seem so.
        let most = (self.config.max_bytes as u64).saturating_mul(2).saturating_add(8);
        File::open(path)?.take(most).read_to_end(&mut bytes)?;
        if bytes.contains(&0) {
            return Err(io::Error::other("it is UTF-16 or binary; save it as UTF-8"));
        }
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
    }
}

fn render(files: &[(PathBuf, String)]) -> String {
    let files = files
        .iter()
        .map(|(path, text)| format!("\n\n<instructions path={path:?}>\n{text}\n</instructions>"));
    [PREFACE.to_owned()].into_iter().chain(files).collect()
}
