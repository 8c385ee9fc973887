//! What our tools are called in files that were written for Claude Code.

const ALIASES: [(&str, &[&str]); 17] = [
    ("bash", &["Bash"]),
    ("pwsh", &["PowerShell"]),
    ("terminal_send", &["Bash"]),
    ("read", &["Read"]),
    ("read_image", &["Read"]),
    ("write", &["Write"]),
    ("edit", &["Edit", "MultiEdit"]),
    ("glob", &["Glob"]),
    ("grep", &["Grep"]),
    ("todo_write", &["TodoWrite"]),
    ("web_fetch", &["WebFetch"]),
    ("web_search", &["WebSearch"]),
    ("subagent", &["Agent", "Task"]),
    ("subagent_fork", &["Agent", "Task"]),
    ("skill", &["Skill"]),
    ("ask_user_question", &["AskUserQuestion"]),
    ("exit_plan_mode", &["ExitPlanMode"]),
];

/// Claude Code's names for one of our tools. The name that it uses today comes first.
pub fn aliases(tool: &str) -> &'static [&'static str] {
    ALIASES.iter().find(|(ours, _)| *ours == tool).map_or(&[], |(_, theirs)| theirs)
}
