//! The events that a script may listen for and will not hear, and why.

/// Those that scripts hear, be it from the kernel or as `runtime/events.ts` makes them.
const HEARD: &str = "\
    agent/chunk agent/created agent/disposed agent/error agent/pre-step agent/request \
    agent/request-error agent/session-start agent/status agent/turn-stopping approval/request \
    fs/observed internal/service llm/stream session/created session/disposed session/event \
    system-prompt/assemble tools/execute tools/guard tools/post-execute tools/pre-execute \
    tools/progress tools/result";

/// The kernel's events that have no form for scripts. A test holds this to the source.
const CLOSED: &str = "\
    agent/cancelled agent/hand-over agent/prepare agent/reply-cut agent/route agent/step-guard \
    app/clean-exit approval/wait changes/changed commands/sought compaction/carry-over \
    compaction/request compaction/shorten compaction/summarised compaction/summarising \
    definitions/found display/shown fs/saved fs/saving fs/searched guards/check guards/list \
    host/busy host/describe host/order host/resting host/woken jobs/ended llm/aside-error \
    llm/call-as-text llm/usage loader/swapped mcp/elicit plan/review run/ended run/limit-reached run/starting \
    sandbox/approval-policy sandbox/ceiling sandbox/default-mode sandbox/offline \
    sandbox/ran-between-calls script/event secrets/are-tracked secrets/files-named \
    secrets/key-variables session/deleted session/sweeping skills/gather skills/list \
    subagent/progress terminals/attended terminals/changed tools/revise tools/sought \
    trust/changed tui/abandoned tui/attention tui/closing tui/complete tui/moving-on tui/pasted \
    tui/quitting tui/started tui/submitted tui/unsent usage/billed user-questions/ask";

/// The types of event in the log that are most often taken for events of their own.
const LOGGED: &str = "\
    turn/start turn/end step/start step/end tool/call tool/result user/message assistant/message \
    system/message request/header request/context approval/asked approval/decided llm/retry \
    compaction/start compaction/summary compaction/end session/title sandbox/mode model/selection \
    todo/write plan/mode agent-preset/selected subagent/started subagent/finished";

/// Upstream's, where their first word does not give them away.
const UPSTREAM_ONLY: &str = "\
    command/executed commands/change credentials/updated goal/changed settings/updated \
    settings/document-updated skills/change subagent/provider-added subagent/provider-removed \
    workflow/start workflow/end workflow/phase workflow/log workflow/agent-start workflow/agent-end";

/// A name that starts with one of these is never a plugin's own.
const RESERVED: [&str; 8] =
    ["agent/", "approval/", "fs/", "internal/", "llm/", "session/", "system-prompt/", "tools/"];

/// `None` if scripts hear it, or if it is left for plugins to send.
pub fn why_unheard(event: &str) -> Option<&'static str> {
    let is_in = |list: &str| list.split(' ').any(|name| name == event);
    if is_in(HEARD) {
        None
    } else if is_in(CLOSED) {
        Some("dsh sends, but scripts cannot hear")
    } else if is_in(LOGGED) {
        Some("is logged and not sent; listen for `session/event` and look at its `type`")
    } else if is_in(UPSTREAM_ONLY) || RESERVED.iter().any(|prefix| event.starts_with(prefix)) {
        Some("dsh never sends")
    } else {
        None
    }
}
