//! Reads a log of Codex, which it calls a rollout.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use serde_json::{Value, json};

use super::conversation::{
    Call, CallResult, Conversation, EntryKind, Part, Reply, absolute_path, items, text,
};
use super::source::{self, LineReader};

const PROGRAM: &str = "Codex";
/// What Codex tells its model about itself, and the tags around an image. We say our own.
const OWN_NOTES: [&str; 7] = [
    "# AGENTS.md instructions",
    "<environment_context>",
    "<user_instructions>",
    "<turn_aborted>",
    "<image>",
    "<image name=",
    "</image>",
];
const CONTEXT: [&str; 3] = ["<user_shell_command>", "<skill>", "<subagent_notification>"];

pub fn is_first_line(line: &Value) -> bool {
    line["type"] == "session_meta"
}

/// The logs of the sessions that began in `folder` or below it.
pub fn logs(home: &Path, folder: Option<&Path>) -> Vec<PathBuf> {
    let began_in = |log: &Path| {
        let first = LineReader::open(log).ok()?.next_value().ok()??;
        absolute_path(&first["payload"]["cwd"])
    };
    let mut logs = source::logs_under(&home.join("sessions"));
    if let Some(folder) = folder {
        logs.retain(|log| began_in(log).is_some_and(|it| it.starts_with(folder)));
    }
    logs
}

/// `lines` are those of the file at `path`.
pub fn read(path: &Path, lines: &[Value]) -> anyhow::Result<Conversation> {
    let meta = &lines.first().context("the file is empty")?["payload"];
    let mut conversation = Conversation::new(PROGRAM, text(&meta["id"]));
    // A subagent's report is in the log of the session that it worked for.
    if !meta["source"]["subagent"].is_null() {
        return Ok(conversation);
    }
    let home = home_of(path);
    conversation.title = title(&home, text(&meta["id"]));
    let mut reader = Reader { conversation, model: String::new(), open_reply: None };
    for line in inherited(&home, meta)?.iter().chain(lines) {
        reader.line(line);
    }
    Ok(reader.conversation)
}

/// For a log that has been copied out of Codex's folders, it is the folder that the log is in.
fn home_of(log: &Path) -> PathBuf {
    let log = std::path::absolute(log).unwrap_or_default();
    let is_store =
        |folder: &&Path| folder.ends_with("sessions") || folder.ends_with("archived_sessions");
    log.ancestors().find(is_store).unwrap_or(&log).parent().unwrap_or(&log).to_owned()
}

fn title(home: &Path, id: &str) -> Option<String> {
    let (names, _) =
        LineReader::open(&home.join("session_index.jsonl")).ok()?.sound_values().ok()?;
    Some(names.iter().rfind(|it| it["id"] == id)?["thread_name"].as_str()?.to_owned())
}

/// The log of a fork, or of a session that was taken back, starts where another log leaves off.
fn inherited(home: &Path, meta: &Value) -> anyhow::Result<Vec<Value>> {
    let mut base = meta["history_base"].clone();
    let mut earlier = Vec::new();
    if !base.is_object() {
        return Ok(earlier);
    }
    let stores = ["sessions", "archived_sessions"].map(|name| home.join(name));
    let mut logs: Vec<_> = stores.iter().flat_map(|store| source::files_under(store)).collect();
    logs.extend(home.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    while let Some(id) = base["thread_id"].as_str() {
        let has_id = |log: &PathBuf| source::stem(log).is_some_and(|stem| stem.ends_with(id));
        let at = logs.iter().position(has_id);
        let at =
            at.with_context(|| format!("it goes on from Codex's log {id}, which is not there"))?;
        // Each log is taken once, so that a circle ends.
        let (mut lines, _) = LineReader::open(&logs.swap_remove(at))?.sound_values()?;
        let end = base["end_ordinal_exclusive"].as_u64();
        base = lines.first().map(|it| it["payload"]["history_base"].clone()).unwrap_or_default();
        lines.retain(|line| line["ordinal"].as_u64() < end);
        earlier.splice(..0, lines);
    }
    Ok(earlier)
}

struct Reader {
    conversation: Conversation,
    model: String,
    /// The place of the reply that the model's next item belongs to.
    open_reply: Option<usize>,
}

impl Reader {
    fn add(&mut self, line: &Value, kind: EntryKind) {
        self.open_reply = None;
        self.conversation.add(line, kind);
    }

    fn line(&mut self, line: &Value) {
        let payload = &line["payload"];
        match text(&line["type"]) {
            // Codex's folder is also its sandbox, and only the user moves it.
            "session_meta" | "turn_context" => {
                if let Some(folder) = absolute_path(&payload["cwd"]) {
                    self.conversation.workspace = Some(folder);
                }
                self.model = text(&payload["model"]).to_owned();
            }
            "response_item" if line["metadata"]["compaction_output"] != true => self.item(line),
            "compacted" => self.compaction(line),
            "event_msg" => self.event(line),
            _ => {}
        }
    }

    fn event(&mut self, line: &Value) {
        let event = &line["payload"];
        match text(&event["type"]) {
            "task_started" => self.open_reply = None,
            "turn_aborted" => self.add(line, EntryKind::Interrupted),
            "task_complete" if event["error"].is_object() => {
                self.add(line, EntryKind::Failed(text(&event["error"]["message"]).to_owned()));
            }
            "thread_rolled_back" => {
                let entries = &mut self.conversation.entries;
                for _ in 0..event["num_turns"].as_u64().unwrap_or(0) {
                    let prompt =
                        entries.iter().rposition(|it| matches!(it.kind, EntryKind::Prompt(_)));
                    let Some(prompt) = prompt else { break };
                    entries.truncate(prompt);
                }
                self.open_reply = None;
            }
            _ => {}
        }
    }

    fn item(&mut self, line: &Value) {
        let item = &line["payload"];
        let mut parts = Vec::new();
        let mut arguments = None;
        match text(&item["type"]) {
            "message" if item["role"] == "user" => return self.user(line),
            "message" if item["role"] == "assistant" => parts = parts_of(&item["content"]),
            "reasoning" => {
                // Where the reasoning itself is there, its summary adds nothing.
                let key = if items(&item["content"]).is_empty() { "summary" } else { "content" };
                let thoughts: Vec<_> =
                    items(&item[key]).iter().map(|it| text(&it["text"])).collect();
                parts.push(Part::Thought(thoughts.join("\n\n")));
            }
            "function_call" => {
                let written = text(&item["arguments"]);
                arguments = Some(serde_json::from_str(written).unwrap_or_else(|_| written.into()));
            }
            "custom_tool_call" => arguments = Some(json!({ "input": item["input"] })),
            "local_shell_call" => arguments = Some(json!({ "command": item["action"]["command"] })),
            "function_call_output" | "custom_tool_call_output" => {
                self.open_reply = None;
                let result = CallResult { parts: parts_of(&item["output"]), is_error: false };
                return self.conversation.answer(text(&item["call_id"]), result);
            }
            _ => return,
        }
        let place = self.open_reply.unwrap_or(self.conversation.entries.len());
        if self.open_reply.is_none() {
            self.add(
                line,
                EntryKind::Reply(Reply { model: self.model.clone(), ..Reply::default() }),
            );
            self.open_reply = Some(place);
        }
        let Some(reply) = self.conversation.reply_at(place) else { return };
        reply.parts.extend(parts);
        if let Some(arguments) = arguments {
            let id = text(&item["call_id"]).to_owned();
            reply.calls.push(Call { id, name: tool_name(item), arguments, result: None });
        }
    }

    fn user(&mut self, line: &Value) {
        for part in parts_of(&line["payload"]["content"]) {
            if let Part::Text(said) = part
                && starts_as(&said, &CONTEXT)
            {
                self.add(line, EntryKind::Context(said));
            }
        }
        let typed = typed_in(&line["payload"]);
        if !typed.is_empty() {
            self.add(line, EntryKind::Prompt(typed));
        }
    }

    fn compaction(&mut self, line: &Value) {
        let summary = text(&line["payload"]["message"]);
        // A summary that OpenAI's server made is encrypted, so the messages stay in its place.
        if summary.trim().is_empty() {
            return;
        }
        let mut whole = String::new();
        for item in items(&line["payload"]["replacement_history"]) {
            for part in typed_in(item) {
                if let Part::Text(said) = part
                    && said != summary
                {
                    whole += &format!("The user said earlier:\n<message>\n{said}\n</message>\n\n");
                }
            }
        }
        self.add(line, EntryKind::Summary { text: whole + summary, kept: Vec::new() });
    }
}

/// The parts of a message that a person wrote. Only newer logs say which those are.
fn typed_in(item: &Value) -> Vec<Part> {
    let kinds = &item["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    let mut typed = Vec::new();
    for (at, block) in items(&item["content"]).iter().enumerate() {
        let is_users =
            kinds[at].as_str().is_none_or(|it| it.starts_with("user.") || it == "unknown");
        let said = text(&block["text"]);
        if item["role"] == "user"
            && is_users
            && !starts_as(said, &OWN_NOTES)
            && !starts_as(said, &CONTEXT)
        {
            typed.extend(part_of(block));
        }
    }
    typed
}

fn starts_as(said: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| said.trim_start().starts_with(start))
}

fn parts_of(content: &Value) -> Vec<Part> {
    match content.as_str() {
        Some(text) => vec![Part::Text(text.to_owned())],
        None => items(content).iter().filter_map(part_of).collect(),
    }
}

fn part_of(block: &Value) -> Option<Part> {
    match block["image_url"].as_str() {
        Some(url) => Some(Part::Image(url.split_once(',').unwrap_or_default().1.to_owned())),
        None => Some(Part::Text(block["text"].as_str()?.to_owned())),
    }
}

fn tool_name(call: &Value) -> String {
    let name = call["name"].as_str().unwrap_or("shell");
    match call["namespace"].as_str().filter(|it| it.starts_with("mcp__")) {
        Some(server) => format!("{}__{name}", server.trim_end_matches('_')),
        None => name.to_owned(),
    }
}
