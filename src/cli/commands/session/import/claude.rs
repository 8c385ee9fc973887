//! Reads a log of Claude Code. Its messages form a tree, in which a rewind starts a new branch.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::conversation::{
    Call, CallResult, Conversation, EntryKind, Part, Reply, absolute_path, items, text,
};
use super::source;

const PROGRAM: &str = "Claude Code";
/// What Claude Code tells its model about itself. We say our own.
const OWN_NOTES: [&str; 3] =
    ["<system-reminder>", "<local-command-caveat>", "Caveat: The messages"];
const CONTEXT: [&str; 4] =
    ["<bash-input>", "<bash-stdout>", "<bash-stderr>", "<task-notification>"];
/// An editor says with these what the user was looking at.
const EDITOR_NOTES: [&str; 2] = ["<ide_opened_file>", "<ide_selection>"];
const COMMAND_OUTPUT: [&str; 2] = ["<local-command-stdout>", "<local-command-stderr>"];

pub fn is_first_line(line: &Value) -> bool {
    ["sessionId", "leafUuid", "messageId"].iter().any(|key| line[key].is_string())
}

/// The logs that may be of sessions in `folder` or below it. A project's are in a folder that is
/// named after its path.
pub fn logs(home: &Path, folder: Option<&Path>) -> Vec<PathBuf> {
    /// A longer name is cut here, and gets a digest.
    const LONGEST_NAME: usize = 200;

    let path = folder.unwrap_or(Path::new("")).to_string_lossy();
    let letter = |unit| char::from_u32(u32::from(unit)).filter(char::is_ascii_alphanumeric);
    let start: String =
        path.encode_utf16().take(LONGEST_NAME).map(|unit| letter(unit).unwrap_or('-')).collect();
    let projects = home.join("projects").read_dir().into_iter().flatten().flatten();
    let near = projects.filter(|project| project.file_name().to_string_lossy().starts_with(&start));
    near.flat_map(|project| source::logs_under(&project.path())).collect()
}

pub fn read(lines: &[Value]) -> Conversation {
    let mut seen = HashSet::new();
    // A side chain is a subagent's, whose report is in the result of the call that started it.
    let is_row = |line: &&Value| line["uuid"].is_string() && line["isSidechain"] != true;
    let rows: Vec<_> =
        lines.iter().filter(is_row).filter(|it| seen.insert(text(&it["uuid"]))).collect();
    let newest = |key: &str| lines.iter().rev().map(|line| &line[key]).find(|it| it.is_string());

    let mut conversation = Conversation::new(PROGRAM, newest("sessionId").map_or("", text));
    let title = newest("customTitle").or(newest("aiTitle")).or(newest("summary"));
    conversation.title = title.map(|it| text(it).to_owned());
    // A session that has entered a worktree belongs there, for as long as the worktree lasts.
    let relocated = newest("relocatedCwd").and_then(absolute_path).filter(|it| it.is_dir());
    let folders = || rows.iter().filter_map(|row| absolute_path(&row["cwd"]));
    conversation.workspace = relocated.or_else(|| folders().next());
    conversation.folder = folders().next_back();

    let branch = last_branch(&rows);
    let replies: HashSet<_> =
        branch.iter().filter_map(|&at| rows[at]["message"]["id"].as_str()).collect();
    let mut reader =
        Reader { conversation, places: HashMap::new(), kept: Vec::new(), is_after_command: false };
    for (at, row) in rows.iter().enumerate() {
        // A reply has a row for each block, and its parallel calls are branches too.
        if replies.contains(text(&row["message"]["id"])) {
            reader.reply(row);
            continue;
        }
        reader.results(row);
        if branch.contains(&at) {
            reader.row(row);
        }
    }
    reader.conversation
}

/// The places of the rows from the newest message back to the first, through any compaction.
fn last_branch(rows: &[&Value]) -> HashSet<usize> {
    let places: HashMap<_, _> =
        rows.iter().enumerate().map(|(at, row)| (text(&row["uuid"]), at)).collect();
    let mut branch = HashSet::new();
    let mut next = rows.iter().rposition(|row| row["message"].is_object());
    while let Some(at) = next.filter(|at| branch.insert(*at)) {
        let parent = rows[at]["parentUuid"].as_str().or(rows[at]["logicalParentUuid"].as_str());
        // One lost line must not take all that came before it.
        next = parent.and_then(|parent| places.get(parent).copied().or(at.checked_sub(1)));
    }
    branch
}

struct Reader<'a> {
    conversation: Conversation,
    /// Which entry each row went into, by the row's `uuid` and by the id of its reply.
    places: HashMap<&'a str, usize>,
    /// The entries that the coming summary leaves as they are.
    kept: Vec<usize>,
    is_after_command: bool,
}

impl<'a> Reader<'a> {
    fn add(&mut self, row: &'a Value, kind: EntryKind) {
        self.is_after_command = false;
        self.places.insert(text(&row["uuid"]), self.conversation.entries.len());
        self.conversation.add(row, kind);
    }

    fn row(&mut self, row: &'a Value) {
        match text(&row["type"]) {
            "user" => self.user(row),
            "assistant" => self.reply(row),
            "attachment" => self.attachment(row),
            "system" if row["subtype"] == "local_command" => self.drop_command(),
            "system" if row["subtype"] == "compact_boundary" => {
                let kept = items(&row["compactMetadata"]["preservedMessages"]["uuids"]);
                self.kept =
                    kept.iter().filter_map(|it| self.places.get(text(it)).copied()).collect();
            }
            _ => {}
        }
    }

    fn reply(&mut self, row: &'a Value) {
        let message = &row["message"];
        // Claude Code writes these itself, and no model said them.
        if message["model"] == "<synthetic>" {
            if row["isApiErrorMessage"] == true {
                self.add(row, EntryKind::Failed(text(&message["content"][0]["text"]).to_owned()));
            }
            return;
        }
        let id = message["id"].as_str().unwrap_or(text(&row["uuid"]));
        let next_place = self.conversation.entries.len();
        // Some gateways give every reply the same id, but no reply goes on past a prompt.
        let is_open = |place: &usize| {
            let mut since = self.conversation.entries.iter().skip(*place);
            !since.any(|it| matches!(it.kind, EntryKind::Prompt(_) | EntryKind::Summary { .. }))
        };
        let place = self.places.get(id).copied().filter(is_open).unwrap_or(next_place);
        self.places.insert(id, place);
        if place == next_place {
            let model = text(&message["model"]).to_owned();
            self.add(row, EntryKind::Reply(Reply { model, ..Reply::default() }));
        }
        self.places.insert(text(&row["uuid"]), place);
        let Some(reply) = self.conversation.reply_at(place) else { return };
        reply.parts.extend(parts(&message["content"]));
        for block in items(&message["content"]).iter().filter(|it| it["type"] == "tool_use") {
            reply.calls.push(Call {
                id: text(&block["id"]).to_owned(),
                name: text(&block["name"]).to_owned(),
                arguments: block["input"].clone(),
                result: None,
            });
        }
    }

    fn results(&mut self, row: &Value) {
        let blocks = items(&row["message"]["content"]);
        for block in blocks.iter().filter(|it| it["type"] == "tool_result") {
            let result =
                CallResult { parts: parts(&block["content"]), is_error: block["is_error"] == true };
            self.conversation.answer(text(&block["tool_use_id"]), result);
        }
    }

    fn user(&mut self, row: &'a Value) {
        let is_typed = row["isMeta"] != true;
        let mut typed = Vec::new();
        let mut is_command = false;
        for part in parts(&row["message"]["content"]).into_iter().flat_map(split_off_notes) {
            let Part::Text(said) = &part else {
                typed.push(part);
                continue;
            };
            let starts_as =
                |starts: &[&str]| starts.iter().any(|it| said.trim_start().starts_with(it));
            if row["isCompactSummary"] == true {
                let kept = std::mem::take(&mut self.kept);
                self.add(row, EntryKind::Summary { text: said.clone(), kept });
            } else if starts_as(&["[Request interrupted by user"]) {
                self.add(row, EntryKind::Interrupted);
            } else if starts_as(&COMMAND_OUTPUT) {
                self.drop_command();
            } else if starts_as(&["<command-name>", "<command-message>"]) {
                let command = [inside(said, "command-name"), inside(said, "command-args")];
                typed.push(Part::Text(command.join(" ").trim().to_owned()));
                is_command = true;
            } else if starts_as(&OWN_NOTES) {
                continue;
            } else if starts_as(&CONTEXT) || starts_as(&EDITOR_NOTES) || !is_typed {
                self.add(row, EntryKind::Context(said.clone()));
            } else {
                typed.push(part);
            }
        }
        if !typed.is_empty() {
            self.add(row, EntryKind::Prompt(typed));
            self.is_after_command = is_command;
        }
    }

    /// A command that has output, such as `/model`, was for Claude Code and not for the model.
    fn drop_command(&mut self) {
        if std::mem::take(&mut self.is_after_command) {
            self.conversation.entries.pop();
        }
    }

    fn attachment(&mut self, row: &'a Value) {
        let attachment = &row["attachment"];
        match text(&attachment["type"]) {
            "file" => {
                let Some(content) = attachment["content"]["file"]["content"].as_str() else {
                    return;
                };
                let path = text(&attachment["filename"]);
                self.add(
                    row,
                    EntryKind::Context(format!("<file path={path:?}>\n{content}\n</file>")),
                );
            }
            // It came while the model was at work.
            "queued_command" => {
                let is_typed = attachment["commandMode"].as_str().is_none_or(|it| it == "prompt");
                if is_typed && attachment["isMeta"] != true {
                    self.add(row, EntryKind::Prompt(parts(&attachment["prompt"])));
                } else {
                    self.add(row, EntryKind::Context(text(&attachment["prompt"]).to_owned()));
                }
            }
            _ => {}
        }
    }
}

fn parts(content: &Value) -> Vec<Part> {
    if let Some(text) = content.as_str() {
        return vec![Part::Text(text.to_owned())];
    }
    let part = |block: &Value| match text(&block["type"]) {
        "text" => Some(Part::Text(text(&block["text"]).to_owned())),
        "thinking" => Some(Part::Thought(text(&block["thinking"]).to_owned())),
        "image" => Some(Part::Image(text(&block["source"]["data"]).to_owned())),
        "document" => Some(Part::Text("[a document, which was not imported]".to_owned())),
        _ => None,
    };
    items(content).iter().filter_map(part).collect()
}

/// A note may stand before the user's words in the same text.
fn split_off_notes(part: Part) -> Vec<Part> {
    let Part::Text(said) = &part else { return vec![part] };
    let mut parts = Vec::new();
    let mut rest = said.as_str();
    let tags = || OWN_NOTES.iter().chain(&EDITOR_NOTES).filter(|it| it.starts_with('<'));
    while let Some(start) = tags().find(|start| rest.trim_start().starts_with(*start))
        && let end = start.replace('<', "</")
        && let Some(at) = rest.find(&end)
    {
        let (note, after) = rest.split_at(at + end.len());
        parts.push(Part::Text(note.to_owned()));
        rest = after.trim_start();
    }
    if parts.is_empty() || !rest.is_empty() {
        parts.push(Part::Text(rest.to_owned()));
    }
    parts
}

fn inside<'a>(text: &'a str, tag: &str) -> &'a str {
    let after = text.split_once(&format!("<{tag}>")).map_or("", |(_, after)| after);
    after.rsplit_once(&format!("</{tag}>")).map_or(after, |(inside, _)| inside)
}
