//! Tells the model which skills there are, and loads one when it asks.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Library, listing, loaded};
use crate::core::agent::{Agent, PreStep};
use crate::core::llm::{DefaultModel, Llm};
use crate::kernel::{Context, Next, Plugin};
use crate::log::Message;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};
use crate::support::markdown_file::{FoundFiles, MarkdownFile};
use crate::support::spelling::guess_or;
use crate::support::words::counted;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    /// The most that the list of skills may take. Unset, 2% of the window, from 2000 to 32000.
    max_list_bytes: Option<usize>,
}

pub(super) struct SkillTool {
    library: Arc<Library>,
    config: Config,
}

impl Plugin for SkillTool {
    const NAME: &str = "tool-skill";
    const ABOUT: &str = "The skill tool, and the list of skills";
    type Inject = (Arc<dyn Tools>, Arc<Library>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (tools, library): Self::Inject,
        config: Config,
    ) -> anyhow::Result<()> {
        let this = Arc::new(Self { library, config });
        ctx.intercept(this.clone(), Self::list);
        tools.add(ctx, this)
    }
}

impl SkillTool {
    async fn list(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        let plugin = <Self as Plugin>::NAME;
        let agent = event.step.agent.clone();
        let was_listed = agent.stateful_plugins().contains(plugin);
        let is_news = self.library.take_news(&agent);
        if !is_news && was_listed {
            return next.run(event).await;
        }
        let found = self.library.skills(&agent);
        let skills = for_model(&found);
        if !skills.is_empty() {
            event.state(plugin, &self.list_within_budget(&agent, &skills));
        } else if was_listed {
            event.state(plugin, "There are no skills any more.");
        }
        next.run(event).await
    }

    fn list_within_budget(&self, agent: &Agent, skills: &[&MarkdownFile]) -> String {
        let by_window = || listing::default_budget(window_of(agent).unwrap_or(0));
        let budget = self.config.max_list_bytes.unwrap_or_else(by_window);
        let listing = listing::within(skills, budget);
        if let Some(loss) = listing.loss {
            self.library.notices.post(format!(
                "the list of {} passes {budget} bytes, so {loss}; remove some, or raise \
                `tool-skill.maxListBytes`",
                counted(skills.len(), ["skill", "skills"])
            ));
        }
        listing.text
    }
}

/// `None` if the agent's model cannot be used, which its request will report.
fn window_of(agent: &Agent) -> Option<u64> {
    let ctx = agent.ctx();
    let choice = ctx.get::<dyn DefaultModel>()?.choice_of(agent);
    let adapter = ctx.get::<Llm>()?.adapter(ctx, &choice.provider).ok()?;
    Some(adapter.resolve(&choice).ok()?.context_window)
}

fn for_model(found: &FoundFiles) -> Vec<&MarkdownFile> {
    found.markdown_files.values().filter(|skill| is_for_model(skill)).collect()
}

fn is_for_model(skill: &MarkdownFile) -> bool {
    skill.flag("disable-model-invocation") != Some(true)
}

/// Its text, with where to find the files that it names.
pub fn text_of(markdown_file: &MarkdownFile) -> String {
    let folder = markdown_file.path.parent().unwrap_or(Path::new(".")).display().to_string();
    let body = markdown_file.body.replace("${CLAUDE_SKILL_DIR}", &folder);
    let mut text = if markdown_file.path.ends_with("SKILL.md") {
        format!("(The files of this skill are in {folder})\n\n{body}")
    } else {
        body
    };
    // It needs no trust, so it must run nothing by itself.
    if text.contains("!`") {
        text += "\n\n(Each !`command` above has not been run. Run it yourself to see its output.)";
    }
    text
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The skill to load
    name: Option<String>,
    /// Or words to search the skills for
    query: Option<String>,
}

#[async_trait]
impl Tool for SkillTool {
    const NAME: &str = "skill";
    const DESCRIPTION: &str = "Load a skill's instructions, or search for a skill.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Unlisted;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.name.clone().or_else(|| args.query.clone()).unwrap_or_default()
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        let found = self.library.skills(call.agent());
        let skills = for_model(&found);
        let Some(name) = args.name.filter(|name| !name.trim().is_empty()) else {
            let query = args.query.ok_or_else(|| {
                ToolError::invalid_args(
                    "give the `name` of a skill, or a `query` to search for one",
                )
            })?;
            return Ok(Output::new(listing::search(&skills, &query), "searched"));
        };
        let name = name.trim().trim_start_matches('/');
        let skill = found.named(name).filter(|skill| is_for_model(skill)).ok_or_else(|| {
            let names = skills.iter().map(|skill| skill.name.as_str());
            let advice = guess_or(name, names, "use one that was listed, or search with `query`");
            ToolError::new("SKILL_NOT_FOUND", format!("there is no skill `{name}`; {advice}"))
        })?;
        loaded::remember(call.agent(), &skill.name);
        Ok(Output::new(text_of(skill), counted(skill.body.lines().count(), ["line", "lines"])))
    }
}
