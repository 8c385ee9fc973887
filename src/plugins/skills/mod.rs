//! Instructions that are loaded when they are wanted: skills, and commands that stand for a prompt.

mod commands;
mod listing;
mod loaded;
mod overview;
mod tool;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::{Agent, Created, PerAgent, Prepare};
use crate::core::other_agents::PluginFolders;
use crate::kernel::{Context, Definition, Live, Plugin, Service};
use crate::seams::commands::{Commands, PluginCommand};
use crate::seams::compaction::CarryOver;
use crate::seams::definitions::{DefinitionKind, DefinitionsFound, GatherSkills, ListSkills};
use crate::seams::fs::Observed;
use crate::seams::launch::{Launch, Notices};
use crate::support::markdown_file::{FolderLayout, FoundFiles, MarkdownFolder};
use crate::support::path::ConfigPath;
use crate::support::project;
use crate::support::secrets::FOLDERS_OF_OTHERS;
use crate::support::task;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<Library>(),
    Definition::of::<tool::SkillTool>(),
    Definition::of::<commands::Prompts>(),
];

const PROJECT_FOLDERS: [&str; 3] = [".dsh/skills", ".agents/skills", ".claude/skills"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    /// More folders of skills. They come after the project's and before your own.
    custom_skill_dirs: Vec<ConfigPath>,
}

struct Library {
    launch: Arc<Launch>,
    notices: Arc<Notices>,
    commands: Arc<Commands>,
    config: Live<Config>,
    each: PerAgent<SkillLibrary>,
}

struct SkillLibrary {
    ctx: Context,
    skills: Mutex<Arc<FoundFiles>>,
    /// What registers its commands.
    offered: Mutex<Option<Context>>,
    /// The skills have been found anew since the model was last told of them.
    has_news: AtomicBool,
    /// The folders below the project's own in which the agent has worked.
    visited: Mutex<BTreeSet<PathBuf>>,
    /// Those of them that have not been searched for skills.
    unsearched: Mutex<Vec<PathBuf>>,
}

impl Service for Library {
    const NAME: &str = "skills";
}

impl Plugin for Library {
    const NAME: &str = "skill-filesystem";
    const ABOUT: &str = "Finds skills and Markdown commands";
    const PROVIDES: &[&str] = &[<Self as Service>::NAME];
    type Inject = (Arc<Launch>, Arc<Notices>, Arc<Commands>);
    type Config = Config;

    async fn apply(ctx: &Context, services: Self::Inject, config: Config) -> anyhow::Result<()> {
        let (launch, notices, commands) = services;
        let this = Arc::new(Self {
            launch,
            notices,
            commands,
            config: ctx.live(config),
            each: PerAgent::new(ctx),
        });
        ctx.on_parallel(this.clone(), |this: Arc<Self>, created: Arc<Created>| async move {
            this.refresh(&created.agent).await
        });
        ctx.on_parallel(this.clone(), Self::prepare);
        let library = this.clone();
        ctx.on(move |Observed { agent, file }: &Observed| {
            library.visit(agent, Path::new(&file.path).parent().unwrap_or(agent.cwd()));
        });
        let library = this.clone();
        ctx.on(move |event: &CarryOver| loaded::carry_over(event, &library.skills(&event.agent)));
        let library = this.clone();
        ctx.on_bail(move |ListSkills(agent): &ListSkills| Some(library.skills(agent)));
        this.commands
            .add(ctx, PluginCommand::new("skills", "List the skills", "", this.clone()))?;
        Ok(ctx.provide(this)?)
    }
}

impl Library {
    fn skills(&self, agent: &Agent) -> Arc<FoundFiles> {
        self.each
            .get(agent.session().id())
            .map(|library| library.skills.lock().clone())
            .unwrap_or_default()
    }

    fn take_news(&self, agent: &Agent) -> bool {
        let library = self.each.get(agent.session().id());
        library.is_some_and(|it| it.has_news.swap(false, Ordering::Relaxed))
    }

    /// A folder of a large repository may have skills of its own, which count from then on.
    fn visit(&self, agent: &Agent, folder: &Path) {
        let Some(library) = self.each.get(agent.session().id()) else { return };
        let Ok(below) = folder.strip_prefix(agent.cwd()) else { return };
        for below in below.ancestors().filter(|it| !it.as_os_str().is_empty()) {
            let is_of_others =
                below.iter().any(|name| FOLDERS_OF_OTHERS.iter().any(|it| name == *it));
            let folder = agent.project().join(below);
            if !is_of_others && library.visited.lock().insert(folder.clone()) {
                library.unsearched.lock().push(folder);
            }
        }
    }

    async fn prepare(self: Arc<Self>, prepare: Arc<Prepare>) -> anyhow::Result<()> {
        let agent = &prepare.0.agent;
        if agent.has_moved() {
            self.visit(agent, &agent.here());
        }
        let library = self.each.get(agent.session().id());
        let unsearched =
            library.map(|it| std::mem::take(&mut *it.unsearched.lock())).unwrap_or_default();
        if prepare.0.at.step > 1 {
            let has_skills =
                |folder: &PathBuf| PROJECT_FOLDERS.iter().any(|it| folder.join(it).is_dir());
            if unsearched.is_empty()
                || !task::spawn_blocking(move || unsearched.iter().any(has_skills)).await?
            {
                return Ok(());
            }
        }
        self.refresh(agent).await
    }

    async fn refresh(self: Arc<Self>, agent: &Arc<Agent>) -> anyhow::Result<()> {
        let library = self.each.get_or_insert_with(agent, |ctx| SkillLibrary {
            ctx: ctx.clone(),
            skills: Mutex::default(),
            offered: Mutex::default(),
            has_news: AtomicBool::default(),
            visited: Mutex::default(),
            unsearched: Mutex::default(),
        });
        let this = self.clone();
        let project = agent.project().to_owned();
        let visited = library.visited.lock().clone();
        let (mut skills, commands) =
            task::spawn_blocking(move || this.find(&project, &visited)).await?;
        let gather = GatherSkills { agent: agent.clone(), skills: Vec::new() };
        for skill in agent.ctx().waterfall(gather, async |gather| gather.skills).await {
            skills.markdown_files.entry(skill.name.clone()).or_insert(skill);
        }
        skills
            .problems
            .iter()
            .chain(&commands.problems)
            .for_each(|problem| self.notices.post(problem));
        DefinitionsFound::announce(agent, DefinitionKind::Skill, &[&skills, &commands]).await;
        let ctx = library.ctx.part();
        let before = library.offered.lock().replace(ctx.clone());
        futures::future::OptionFuture::from(before.as_ref().map(Context::close)).await;
        let others = commands
            .markdown_files
            .values()
            .filter(|it| !skills.markdown_files.contains_key(&it.name));
        for markdown_file in skills
            .markdown_files
            .values()
            .chain(others)
            .filter(|it| it.flag("user-invocable") != Some(false))
        {
            let command = if skills.markdown_files.contains_key(&markdown_file.name) {
                commands::of_skill(markdown_file)
            } else {
                commands::of_prompt(markdown_file)
            };
            if let Err(error) = self.commands.add(&ctx, command) {
                self.notices.post(format!("{}: {error}", markdown_file.path.display()));
            }
        }
        *library.skills.lock() = Arc::new(skills);
        library.has_news.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Blocks.
    fn find(&self, workspace: &Path, visited: &BTreeSet<PathBuf>) -> (FoundFiles, FoundFiles) {
        let (launch, config) = (&self.launch, self.config.get());
        let shared = launch.home_of("DSH_AGENTS_HOME", ".agents");
        let root = project::root(workspace);
        let of_plugins = PluginFolders::find(launch, workspace);

        let mut skills = MarkdownFolder::from_workspace_up(workspace, &PROJECT_FOLDERS);
        for folder in visited {
            skills.extend(
                PROJECT_FOLDERS.map(|name| MarkdownFolder::of_project(root, folder.join(name))),
            );
        }
        skills.extend(
            config
                .custom_skill_dirs
                .iter()
                .map(|folder| MarkdownFolder::of_user(root.join(&**folder))),
        );
        let homes = [&launch.home, &shared, &launch.claude_home(), &launch.codex_home()];
        skills.extend(homes.map(|home| MarkdownFolder::of_user(home.join("skills"))));
        skills.extend(of_plugins.skills);
        skills.extend(launch.env.in_process("DSH_BUNDLED_SKILL_DIR").map(MarkdownFolder::of_user));

        let mut commands =
            MarkdownFolder::from_workspace_up(workspace, &[".dsh/commands", ".claude/commands"]);
        let own = [
            launch.home.join("commands"),
            launch.claude_home().join("commands"),
            launch.codex_home().join("prompts"),
        ];
        commands.extend(own.map(MarkdownFolder::of_user));
        commands.extend(of_plugins.commands);
        (
            FoundFiles::among(&skills, FolderLayout::Skills),
            FoundFiles::among(&commands, FolderLayout::Tree),
        )
    }
}
