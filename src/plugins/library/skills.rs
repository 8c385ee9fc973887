//! Tells the model which skills there are, and loads one when it asks.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Library;
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::seams::agent::PreStep;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};
use crate::session::Message;
use crate::support::sheet::{Found, Sheet};
use crate::support::spelling::guess_or;
use crate::support::words::counted;

const ABOUT_CHARS: usize = 500;
const PREFACE: &str = "Skills. When one fits the task, load it first: \
    tool {\"name\": \"skill\", \"arguments\": {\"name\": NAME}}";

pub(super) struct SkillTool(Arc<Library>);

impl Plugin for SkillTool {
    const NAME: &str = "tool-skill";
    const ABOUT: &str = "The skill tool, and the list of skills";
    type Inject = (Arc<dyn Tools>, Arc<Library>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (tools, library): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        ctx.intercept(library.clone(), list);
        tools.add(ctx, Arc::new(Self(library)))
    }
}

fn for_model(skills: &Found) -> impl Iterator<Item = &Sheet> {
    skills.sheets.values().filter(|skill| skill.flag("disable-model-invocation") != Some(true))
}

async fn list(
    library: Arc<Library>,
    mut event: PreStep,
    next: Next<PreStep>,
) -> Option<Vec<Message>> {
    let (skills, plugin) = (library.skills(&event.step.agent), <SkillTool as Plugin>::NAME);
    let lines: String = for_model(&skills)
        .map(|it| format!("\n- {}: {}", it.name, it.about(ABOUT_CHARS)))
        .collect();
    if !lines.is_empty() {
        event.state(plugin, &format!("{PREFACE}{lines}"));
    } else if event.step.agent.stating().contains(plugin) {
        event.state(plugin, "There are no skills any more.");
    }
    next.run(event).await
}

/// Its text, with where to find the files that it names.
pub fn text_of(sheet: &Sheet) -> String {
    let folder = sheet.path.parent().unwrap_or(Path::new(".")).display().to_string();
    let body = sheet.body.replace("${CLAUDE_SKILL_DIR}", &folder);
    let mut text = match sheet.path.ends_with("SKILL.md") {
        true => format!("(The files of this skill are in {folder})\n\n{body}"),
        false => body,
    };
    // It needs no trust, so it must run nothing by itself.
    if text.contains("!`") {
        text += "\n\n(Each !`command` above has not been run. Run it yourself to see its output.)";
    }
    text
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    name: String,
}

#[async_trait]
impl Tool for SkillTool {
    const NAME: &str = "skill";
    const DESCRIPTION: &str = "Load a skill's instructions.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Unlisted;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.name.clone()
    }

    async fn run(&self, Args { name }: Args, call: &Execution) -> Outcome {
        let (skills, name) = (self.0.skills(call.agent()), name.trim().trim_start_matches('/'));
        let skill = for_model(&skills).find(|skill| skill.name == name).ok_or_else(|| {
            let advice = guess_or(
                name,
                for_model(&skills).map(|skill| &*skill.name),
                "use one that was listed",
            );
            ToolError::new("SKILL_NOT_FOUND", format!("there is no skill `{name}`; {advice}"))
        })?;
        Ok(Output::new(text_of(skill), counted(skill.body.lines().count(), ["line", "lines"])))
    }
}
