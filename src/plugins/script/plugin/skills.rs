//! `ctx.skills`: the skills that a script offers, and those that an agent has.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::call_frame::{CallContext, Callback};
use crate::core::agent::Agent;
use crate::kernel::{Context, Next};
use crate::seams::definitions::{GatherSkills, ListSkills};
use crate::support::markdown_file::MarkdownFile;

/// A session waits for this as it opens, when the user cannot yet interrupt it.
const LISTING: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Skill {
    name: String,
    description: String,
    when_to_use: Option<String>,
    content: String,
    /// Where the files that it names are.
    folder: Option<PathBuf>,
    model_invocable: bool,
    user_invocable: bool,
}

impl Skill {
    /// Only these keys are set, so that a script cannot bring a skill's `hooks`.
    fn into_file(self) -> MarkdownFile {
        let head = [
            ("description", json!(self.description)),
            ("whenToUse", json!(self.when_to_use)),
            ("disable-model-invocation", json!(!self.model_invocable)),
            ("user-invocable", json!(self.user_invocable)),
        ];
        let head = Map::from_iter(head.map(|(key, value)| (key.to_owned(), value)));
        let path = self.folder.map_or_else(|| self.name.clone().into(), |it| it.join("SKILL.md"));
        MarkdownFile::made(self.name, path, head, self.content)
    }
}

pub fn provide(ctx: &Context, callback: Callback) -> anyhow::Result<()> {
    ctx.intercept(callback, gather);
    Ok(())
}

async fn gather(
    callback: Callback,
    mut event: GatherSkills,
    next: Next<GatherSkills>,
) -> Vec<MarkdownFile> {
    let arguments = json!([event.agent.local_cwd().to_string_lossy()]);
    let call_context = CallContext::of(Some(&event.agent));
    match timeout(LISTING, callback.call::<Vec<Skill>>(call_context, "list", arguments)).await {
        Ok(Ok(skills)) => event.skills.extend(skills.into_iter().map(Skill::into_file)),
        Ok(Err(error)) => callback.bridge.report("listing its skills", &error),
        Err(_) => callback.bridge.warn(&format!("it did not list its skills in {LISTING:?}")),
    }
    next.run(event).await
}

/// All that the agent has, in upstream's shape.
pub fn of(agent: &Arc<Agent>) -> Value {
    let found = agent.ctx().bail(&ListSkills(agent.clone())).unwrap_or_default();
    let shown = |skill: &MarkdownFile| {
        let folder = skill.path.parent().map(|folder| folder.to_string_lossy());
        json!({
            "name": skill.name,
            "description": skill.about(usize::MAX),
            "content": skill.body,
            "provider": "filesystem",
            "source": "custom",
            "resourceBase": { "kind": "directory", "path": folder },
            "invocation": {
                "modelInvocable": skill.flag("disable-model-invocation") != Some(true),
                "userInvocable": skill.flag("user-invocable") != Some(false),
            },
        })
    };
    found.markdown_files.values().map(shown).collect()
}
