//! Agent definitions: Markdown files that give a subagent a prompt, tools and a model.

use std::path::Path;
use std::sync::Arc;

use super::manager::Order;
use crate::seams::launch::Launch;
use crate::seams::tools::{Filter, aliases};
use crate::support::markdown_file::{FolderLayout, FoundFiles, MarkdownFile, MarkdownFolder};
use crate::support::project;

/// Blocks.
pub fn find(launch: &Launch, folder: &Path) -> FoundFiles {
    let in_project = [".dsh/agents", ".claude/agents"]
        .map(|it| MarkdownFolder::of_project(project::root(folder), it));
    let own = [&launch.home, &launch.claude_home()]
        .map(|home| MarkdownFolder::of_user(home.join("agents")));
    FoundFiles::among(&Vec::from_iter(in_project.into_iter().chain(own)), FolderLayout::Tree)
}

/// A definition needs no trust, so it can only take away. Returns the model that it names.
pub fn apply(role: &MarkdownFile, order: &mut Order) -> Option<String> {
    order.persona = Some(role.body.clone());
    order
        .filters
        .push(filter(role.list("tools"), role.list("disallowedTools").unwrap_or_default()));
    order.is_read_only = role.text("permissionMode").as_deref() == Some("plan");
    order.in_worktree |= role.text("isolation").as_deref() == Some("worktree");
    // `sonnet` and `inherit` name nothing here.
    role.text("model").filter(|model| model.contains('/'))
}

/// Names are ours or Claude Code's. One that ends in `*`, or names an MCP server, is a prefix.
pub fn filter(allowed: Option<Vec<String>>, denied: Vec<String>) -> Filter {
    Arc::new(move |tool: &str| {
        let names = |name: &String| {
            let name = name.split('(').next().unwrap_or(name);
            let is_prefix = name.strip_suffix('*').is_some_and(|start| tool.starts_with(start))
                || tool.strip_prefix(name).is_some_and(|rest| rest.starts_with("__"));
            name == tool || is_prefix || aliases(tool).contains(&name)
        };
        tool == crate::core::answer_schema::TOOL
            || allowed.as_ref().is_none_or(|it| it.iter().any(names)) && !denied.iter().any(names)
    })
}
