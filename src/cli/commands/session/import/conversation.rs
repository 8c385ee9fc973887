//! A session of Claude Code or Codex, in the one form that both are read into.

use std::path::PathBuf;

use serde_json::Value;

use crate::log::{Millis, SessionId};
use crate::support::secrets::{NamedSecret, is_env_file, secrets_in_shown_env};

pub struct Conversation {
    /// The name of the program that it comes from.
    pub program: &'static str,
    pub id: SessionId,
    pub workspace: Option<PathBuf>,
    /// The folder that its commands had moved to.
    pub folder: Option<PathBuf>,
    pub title: Option<String>,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub time: Option<Millis>,
    pub kind: EntryKind,
}

pub enum EntryKind {
    /// What the user typed.
    Prompt(Vec<Part>),
    /// What the program added in the user's role, such as a command's text or a mentioned file.
    Context(String),
    Reply(Reply),
    /// It stands for all that came before, except for the entries at the places in `kept`.
    Summary {
        text: String,
        kept: Vec<usize>,
    },
    Interrupted,
    Failed(String),
}

pub enum Part {
    Text(String),
    Thought(String),
    /// In Base64.
    Image(String),
}

#[derive(Default)]
pub struct Reply {
    pub model: String,
    pub parts: Vec<Part>,
    pub calls: Vec<Call>,
}

/// A call holds its own result, since the programs log results in whatever order they come.
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    pub result: Option<CallResult>,
}

pub struct CallResult {
    pub parts: Vec<Part>,
    pub is_error: bool,
}

impl Conversation {
    pub fn new(program: &'static str, id: &str) -> Self {
        let id = SessionId(id.trim().to_owned());
        Self { program, id, workspace: None, folder: None, title: None, entries: Vec::new() }
    }

    /// Both programs give each line of a log a `timestamp`.
    pub fn add(&mut self, line: &Value, kind: EntryKind) {
        let time = line["timestamp"].as_str().and_then(|it| it.parse::<jiff::Timestamp>().ok());
        self.entries.push(Entry { time: time.map(|it| it.as_millisecond()), kind });
    }

    pub fn reply_at(&mut self, place: usize) -> Option<&mut Reply> {
        match &mut self.entries.get_mut(place)?.kind {
            EntryKind::Reply(reply) => Some(reply),
            _ => None,
        }
    }

    /// Answers the newest call that has this id and no result. Without one, the result is dropped.
    pub fn answer(&mut self, id: &str, result: CallResult) {
        for place in (0..self.entries.len()).rev() {
            let mut calls = self.reply_at(place).into_iter().flat_map(|reply| &mut reply.calls);
            if let Some(call) = calls.find(|call| call.id == id && call.result.is_none()) {
                call.result = Some(result);
                return;
            }
        }
    }

    pub fn messages_after(&self, time: Millis) -> usize {
        let newer = self.entries.iter().filter(|entry| entry.time.is_some_and(|it| it > time));
        newer.filter(|it| matches!(it.kind, EntryKind::Prompt(_) | EntryKind::Reply(_))).count()
    }

    /// The secrets of each `.env` that a call read. The file may have changed or gone since.
    pub fn secrets_read(&self) -> Vec<NamedSecret> {
        let mut secrets = Vec::new();
        for entry in &self.entries {
            let EntryKind::Reply(reply) = &entry.kind else { continue };
            let reads = reply.calls.iter().filter(|call| call.names_env_file());
            for part in reads.flat_map(|call| &call.result).flat_map(|result| &result.parts) {
                if let Part::Text(shown) = part {
                    secrets.extend(secrets_in_shown_env(shown));
                }
            }
        }
        secrets
    }

    pub fn has_prompt(&self) -> bool {
        let is_said =
            |it: &Entry| matches!(it.kind, EntryKind::Prompt(_) | EntryKind::Summary { .. });
        self.entries.iter().any(is_said)
    }
}

impl Call {
    fn names_env_file(&self) -> bool {
        ["file_path", "path", "command", "cmd"].into_iter().any(|key| {
            let named = self.arguments[key].to_string();
            named.split([' ', '/', '\\', '"', '\'', ':', ';']).any(is_env_file)
        })
    }
}

/// The text of a field, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a field, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

pub fn absolute_path(value: &Value) -> Option<PathBuf> {
    value.as_str().map(PathBuf::from).filter(|path| path.is_absolute())
}
