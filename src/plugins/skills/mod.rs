//! Instructions that are loaded when they are wanted: skills, and commands that stand for a prompt.

mod commands;
mod listing;
mod loaded;
mod tool;

use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::agent::{Agent, Created, PerAgent, Prepare};
use crate::kernel::{Context, Definition, Live, Plugin, Service};
use crate::seams::commands::Commands;
use crate::seams::compaction::CarryOver;
use crate::seams::definitions::{DefinitionKind, DefinitionsFound};
use crate::seams::launch::{Launch, Notices};
use crate::support::markdown_file::{FolderLayout, FoundFiles, MarkdownFolder};
use crate::support::path::ConfigPath;
use crate::support::project;
use crate::support::task;

pub const PLUGINS: &[Definition] = &[
    Definition::of::<Library>(),
    Definition::of::<tool::SkillTool>(),
    Definition::of::<commands::Prompts>(),
];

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
        ctx.on_parallel(this.clone(), |this: Arc<Self>, prepare: Arc<Prepare>| async move {
            if prepare.0.at.step == 1 { this.refresh(&prepare.0.agent).await } else { Ok(()) }
        });
        let library = this.clone();
        ctx.on(move |event: &CarryOver| loaded::carry_over(event, &library.skills(&event.agent)));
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

    async fn refresh(self: Arc<Self>, agent: &Arc<Agent>) -> anyhow::Result<()> {
        let (this, project) = (self.clone(), agent.project().to_owned());
        let (skills, commands) =
            task::spawn_blocking(move || this.find(project::root(&project))).await?;
        skills
            .problems
            .iter()
            .chain(&commands.problems)
            .for_each(|problem| self.notices.post(problem));
        DefinitionsFound::announce(agent, DefinitionKind::Skill, &[&skills, &commands]).await;
        let library = self.each.get_or_insert_with(agent, |ctx| SkillLibrary {
            ctx: ctx.clone(),
            skills: Mutex::default(),
            offered: Mutex::default(),
        });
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
        Ok(())
    }

    /// Blocks.
    fn find(&self, root: &std::path::Path) -> (FoundFiles, FoundFiles) {
        let (launch, config) = (&self.launch, self.config.get());
        let shared = launch.home_of("DSH_AGENTS_HOME", ".agents");
        let in_project = |paths: &[&str]| {
            Vec::from_iter(paths.iter().map(|it| MarkdownFolder::of_project(root, it)))
        };

        let mut skills = in_project(&[".dsh/skills", ".agents/skills", ".claude/skills"]);
        skills.extend(
            config
                .custom_skill_dirs
                .iter()
                .map(|folder| MarkdownFolder::of_user(root.join(&**folder))),
        );
        let homes = [&launch.home, &shared, &launch.claude_home(), &launch.codex_home()];
        skills.extend(homes.map(|home| MarkdownFolder::of_user(home.join("skills"))));
        skills.extend(launch.env.in_process("DSH_BUNDLED_SKILL_DIR").map(MarkdownFolder::of_user));

        let mut commands = in_project(&[".dsh/commands", ".claude/commands"]);
        let own = [
            launch.home.join("commands"),
            launch.claude_home().join("commands"),
            launch.codex_home().join("prompts"),
        ];
        commands.extend(own.map(MarkdownFolder::of_user));
        (
            FoundFiles::among(&skills, FolderLayout::Skills),
            FoundFiles::among(&commands, FolderLayout::Tree),
        )
    }
}
