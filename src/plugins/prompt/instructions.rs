//! Loads AGENTS.md and its kin at the start of each turn, and deeper ones as their folders are entered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::closed_imports;
use super::path_rules::{self, PathRule};
use crate::core::agent::{Agent, PreStep};
use crate::kernel::{Context, Next, Plugin};
use crate::log::{History, Message};
use crate::seams::fs::{Fs, Observed};
use crate::seams::launch::{Launch, Notices};
use crate::support::project::{self, INSTRUCTION_FILES, Page, PageKind};
use crate::support::task;
use crate::support::words::counted;

const NESTED: &str = "nested-instructions";
const NESTED_PREFACE: &str = "Also follow these, for the files in their folders or of their kind.";
const PREFACE: &str = "Follow these instruction files. Later ones take precedence.";
const WITHDRAWN: &str = "The instruction files given earlier have been removed.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The most instruction text to send. Past it, rules are left out first, and then the broadest files.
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
    /// The files that the agent has touched since the last step.
    touched: Mutex<BTreeSet<PathBuf>>,
    /// Those of the user's rules and the workspace's that have `paths`, as of the turn's start.
    path_rules: Mutex<Vec<PathRule>>,
    /// The folder that the agent was in at the last step, if it had moved.
    last_folder: Mutex<Option<PathBuf>>,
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
        let this = Arc::new(Self {
            launch,
            notices,
            config,
            touched: Mutex::default(),
            path_rules: Mutex::default(),
            last_folder: Mutex::default(),
        });
        ctx.intercept(this.clone(), Self::add);
        ctx.intercept(this.clone(), Self::add_nested);
        ctx.on(move |Observed { file, .. }: &Observed| {
            this.touched.lock().insert(file.path.clone().into());
        });
        Ok(())
    }
}

impl Instructions {
    async fn add(self: Arc<Self>, mut event: PreStep, next: Next<PreStep>) -> Option<Vec<Message>> {
        let agent = event.step.agent.clone();
        if event.step.at.step == 1 {
            let files = match event.step.cancel.run_until_cancelled(self.find(&agent, None)).await {
                Some(Ok(mut pages)) => {
                    *self.path_rules.lock() = path_rules::take_from(&mut pages);
                    self.choose(pages)
                }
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
        let agent = event.step.agent.clone();
        let finding = self.find_nested(&agent, event.step.at.step == 1);
        if let Some(Ok(pages)) = event.step.cancel.run_until_cancelled(finding).await
            && !pages.is_empty()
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

    /// What holds for the files that were touched, and for the folder that the agent has moved to.
    async fn find_nested(&self, agent: &Agent, is_first_step: bool) -> anyhow::Result<Vec<Page>> {
        let touched = std::mem::take(&mut *self.touched.lock());
        let here = agent.has_moved().then(|| agent.here());
        let last_folder = std::mem::replace(&mut *self.last_folder.lock(), here.clone());
        let entered = here.filter(|here| is_first_step || last_folder.as_ref() != Some(here));

        let is_below = |folder: &&Path| folder.starts_with(agent.cwd()) && *folder != agent.cwd();
        let mut folders = BTreeSet::new();
        for folder in touched.iter().filter_map(|file| file.parent()).chain(entered.as_deref()) {
            folders.extend(folder.ancestors().take_while(is_below).map(Path::to_owned));
        }
        let mut nested = Vec::new();
        if !folders.is_empty() {
            nested = self.find(agent, Some(folders)).await?;
        }
        let nested_rules = path_rules::take_from(&mut nested);
        let mut pages = Vec::new();
        for rule in self.path_rules.lock().iter().chain(&nested_rules) {
            if touched.iter().any(|file| rule.is_for(file)) {
                pages.extend(rule.pages.iter().cloned());
            }
        }
        pages.extend(nested);
        Ok(pages)
    }

    /// Broadest first. A text that was already loaded is not loaded again.
    fn choose(&self, pages: Vec<Page>) -> Vec<(PathBuf, String)> {
        let mut files: Vec<(PathBuf, String)> = Vec::new();
        let mut main_texts = BTreeSet::new();
        let mut is_rule = false;
        for Page { path, text, problem, kind, .. } in pages {
            // An import counts as what named it.
            if kind != PageKind::Import {
                is_rule = kind != PageKind::Plain;
            }
            if let Some(problem) = problem {
                self.notices.post(problem);
            }
            let Some(text) = text else { continue };
            if !is_rule {
                main_texts.insert(text.clone());
            }
            if !text.is_empty() && !files.iter().any(|(_, seen)| *seen == text) {
                files.push((path, text));
            }
        }
        if files.len() > 1 {
            self.drop_rules_without_room(&mut files, &main_texts);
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

    /// Rules get the room that the main files leave. The user's own come first in `files`, so a
    /// project's cannot push them out.
    fn drop_rules_without_room(
        &self,
        files: &mut Vec<(PathBuf, String)>,
        main_texts: &BTreeSet<String>,
    ) {
        let most = self.config.max_bytes;
        let mut room = most.saturating_sub(main_texts.iter().map(String::len).sum());
        let mut dropped = Vec::new();
        files.retain(|(path, text)| {
            if main_texts.contains(text) {
                return true;
            }
            let fits = text.len() <= room;
            if fits {
                room -= text.len();
            } else {
                dropped.push(self.launch.abbreviate(path));
            }
            fits
        });
        if !dropped.is_empty() {
            self.notices.post(format!(
                "{} left out: instructions pass {most} bytes; raise `agent-instructions.maxBytes` \
                to send {}",
                counted(dropped.len(), ["rule is", "rules are"]),
                dropped.join(", ")
            ));
        }
    }

    /// Those of some folders, or else the user's and then the project's. A project on this machine
    /// does not wait for a worker to read them.
    async fn find(
        &self,
        agent: &Agent,
        folders: Option<BTreeSet<PathBuf>>,
    ) -> anyhow::Result<Vec<Page>> {
        // Twice the limit, since CRLF shrinks, and a file that is over it must still seem so.
        let most = (self.config.max_bytes as u64).saturating_mul(2).saturating_add(8);
        let launch = folders.is_none().then(|| self.launch.clone());
        let names: Vec<String> = match folders {
            Some(folders) => {
                let paths = folders
                    .iter()
                    .flat_map(|folder| INSTRUCTION_FILES.map(|name| folder.join(name)));
                paths.map(|path| path.to_string_lossy().into_owned()).collect()
            }
            None => INSTRUCTION_FILES.map(str::to_owned).into(),
        };
        let remote = agent.machine().and_then(|_| agent.ctx().get::<dyn Fs>());
        let local_names = remote.is_none().then(|| names.clone());
        let workspace = agent.cwd().to_owned();
        let original =
            agent.worktree().filter(|_| launch.is_some()).map(|_| agent.project().to_owned());
        let reading = task::spawn_blocking(move || {
            let users = launch.map(|it| of_user(&it, &workspace, most)).unwrap_or_default();
            let mut pages = Vec::new();
            if let Some(names) = local_names {
                pages.extend(project::gather(&workspace, &names, most));
                if let Some(original) = original {
                    pages.extend(left_in_original(&original, &workspace, &names, most));
                }
            }
            (users, pages)
        });
        let (users, mut pages) = reading.await?;
        if let Some(fs) = remote {
            pages.extend(
                fs.gather(agent, &Vec::from_iter(names.iter().map(String::as_str)), most).await?,
            );
        }
        closed_imports::withhold(agent, &mut pages).await;
        Ok(users.into_iter().chain(pages).collect())
    }
}

/// Blocks.
fn of_user(launch: &Launch, workspace: &Path, most: u64) -> Vec<Page> {
    let anywhere = Path::new("/");
    let mut pages =
        project::rules_in(&launch.claude_home().join("rules"), workspace, anywhere, most);
    if let Some(path) = launch.own_instructions() {
        pages.extend(project::with_imports(path, anywhere, most));
    }
    pages
}

/// Blocks. A worktree lacks the files that are not committed, as `CLAUDE.local.md` never is.
fn left_in_original(original: &Path, workspace: &Path, names: &[String], most: u64) -> Vec<Page> {
    let original_top = project::root(original);
    let top = project::root(workspace);
    let counterpart = |path: &Path| Some(top.join(path.strip_prefix(original_top).ok()?));
    let mut pages = project::gather(original, names, most);
    pages.retain(|page| counterpart(&page.path).is_some_and(|path| !path.exists()));
    for page in &mut pages {
        if let PageKind::Rule { base } = &mut page.kind
            && let Some(moved) = counterpart(base)
        {
            *base = moved;
        }
    }
    pages
}

fn tagged((path, text): &(PathBuf, String)) -> String {
    format!("\n\n<instructions path={path:?}>\n{text}\n</instructions>")
}

fn render(preface: &str, files: &[(PathBuf, String)]) -> String {
    [preface.to_owned()].into_iter().chain(files.iter().map(tagged)).collect()
}
