//! The names that upstream's users have in their files.

/// The rows that upstream's `settings.yaml` has a section for.
pub const SETTINGS_ROWS: &[&str] = &[
    "agent-default-model",
    "agent-loop",
    "agent-presets",
    "bash-sandbox",
    "llm-deepseek",
    "llm-pi-ai",
    "permission",
    "subagent-model-selection",
    "web-search-deepseek",
];

/// The first words of the ids and plugin names that upstream has. `a` covers `a` and `a-b`.
const FAMILIES: &str = "\
    acp api attachment client code-runtime command commands compaction \
    connection cordis deepseek-llm-api-extensions directory-picker goal headless-startup \
    hooks host locale mcp-client message-feedback modules plan-mode plugin-inventory \
    plugin-package-inventory pty pwsh repeat-tool-reminder sdk session-checkpoint-policy \
    session-log session-projection session-query session-stats session-telemetry session-title \
    shell-env skill spill-local storage subagent terminal-bash timeout-policy timer token-meter \
    tool-call-timeout-policy tool-cordis tool-goal tool-present tool-pwsh tool-ralph \
    tool-result-pruner tool-skill tool-subagent tool-web tool-workflow typert ui user-questions \
    web webserver workflow workspace";

/// Whether upstream has a row, plugin or settings section by this name.
pub fn has(name: &str) -> bool {
    let mut rests = FAMILIES.split(' ').filter_map(|family| name.strip_prefix(family));
    rests.any(|rest| rest.is_empty() || rest.starts_with(['-', '/']))
}

/// A package's name as a plugin or bundle is known here.
pub fn short_name(package: &str) -> &str {
    let unscoped = package.strip_prefix("@deepseek-ai/");
    unscoped.map_or(package, |name| name.strip_prefix("dsh-").unwrap_or(name))
}

/// The built-in bundle or profile that stands for `name`.
pub fn counterpart(name: &str) -> &str {
    match short_name(name) {
        "web" | "web-app" => "tui",
        name => name,
    }
}

/// The row that a settings section configures.
pub fn row_of_section(section: &str) -> &str {
    if section == "shell" { "bash-sandbox" } else { section }
}

pub fn section_of_row(row: &str) -> &str {
    if row == "bash-sandbox" { "shell" } else { row }
}
