//! The conversation as Claude Code writes it, for hooks that read their `transcript_path`.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::core::agent::Agent;
use crate::log::{Block, Message, Role, Source};
use crate::seams::tools::aliases;

/// What the model now sees, less the system prompt.
pub fn messages_of(agent: &Agent) -> Vec<Arc<Message>> {
    agent.session().history(|history| {
        history.messages().filter(|message| message.role != Role::System).cloned().collect()
    })
}

/// One line of JSON to a message.
pub fn lines(messages: &[Arc<Message>]) -> String {
    let mut text = String::new();
    for message in messages {
        let content = match message.source {
            Source::User | Source::Plugin { .. } => message.text().into(),
            _ => Value::from_iter(message.content.iter().filter_map(block)),
        };
        let line = json!({
            "type": message.role,
            "uuid": message.id,
            "isMeta": matches!(message.source, Source::Plugin { .. }),
            "message": {"role": message.role, "content": content},
        });
        text += &format!("{line}\n");
    }
    text
}

fn block(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text { text } => json!({"type": "text", "text": text}),
        Block::ToolCall(call) => json!({
            "type": "tool_use",
            "id": call.id,
            "name": aliases(&call.name).first().copied().unwrap_or(&call.name),
            "input": serde_json::from_str::<Value>(&call.arguments).unwrap_or_else(|_| json!({})),
        }),
        Block::ToolResult(result) => json!({
            "type": "tool_result",
            "tool_use_id": result.tool_call_id,
            "content": result.text(),
            "is_error": result.is_error,
        }),
        _ => return None,
    })
}
