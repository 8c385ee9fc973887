//! Agent definitions: Markdown files that give a subagent a prompt, tools and a model.

use std::path::Path;
use std::sync::Arc;

use super::manager::Order;
use crate::core::other_agents::PluginFolders;
use crate::seams::launch::Launch;
use crate::seams::tools::{Filter, aliases};
use crate::support::markdown_file::{FolderLayout, FoundFiles, MarkdownFile, MarkdownFolder};

/// Blocks.
pub fn find(launch: &Launch, folder: &Path) -> FoundFiles {
    let mut folders = MarkdownFolder::from_workspace_up(folder, &[".dsh/agents", ".claude/agents"]);
    let own = [&launch.home, &launch.claude_home()]
        .map(|home| MarkdownFolder::of_user(home.join("agents")));
    folders.extend(own);
    folders.extend(PluginFolders::find(launch, folder).agents);
    FoundFiles::among(&folders, FolderLayout::Tree)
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
