//! `/skills`: which skills have been found, and where.

use async_trait::async_trait;

use super::Library;
use crate::seams::commands::{Handler, Invocation};
use crate::support::markdown_file::MarkdownFile;
use crate::support::table::table;

const ABOUT_CHARS: usize = 60;

#[async_trait]
impl Handler for Library {
    async fn run(&self, Invocation { agent, .. }: Invocation) -> anyhow::Result<Option<String>> {
        let row = |skill: &MarkdownFile| {
            let slash = if skill.flag("user-invocable") == Some(false) { "" } else { "/" };
            let place = match skill.path.strip_prefix(agent.project()) {
                Ok(within) => within.display().to_string(),
                Err(_) => self.launch.abbreviate(&skill.path),
            };
            [format!("{slash}{}", skill.name), place, skill.about(ABOUT_CHARS)]
        };
        let rows =
            table(["Skill", "File", "For"], self.skills(&agent).markdown_files.values().map(row));
        let none =
            "No skills were found. Each is a NAME/SKILL.md in .dsh/skills, here or in your home.";
        Ok(Some(if rows.is_empty() { none.to_owned() } else { rows }))
    }
}
