//! Turns the lines of upstream's formats 0 to 4 into events of ours, which is its format 3.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::{DraftLog, title_of_call};
use crate::core::agent::FolderEntered;
use crate::log::{
    Card, Effort, Event, FORMAT_VERSION, FoldError, Header, Message, Millis, Record, Resumed, Role,
    Seq, SessionId, StepId, StepStart, SurfaceOp, SystemMessage,
};
use crate::seams::presets::PresetSelected;
use crate::seams::sandbox::{ModeSet, Network, NetworkSet, SandboxMode};

const NEWEST: u64 = 4;
/// The fields of `data` that hold a `seq`, or a list of them.
const REFERENCES: [&str; 4] =
    ["/shadowedRange/start", "/shadowedRange/end", "/shadowedSeqs", "/messageSeqs"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TheirHeader {
    id: SessionId,
    created_at: Millis,
    cwd: Option<PathBuf>,
    #[serde(default)]
    delegation_depth: u32,
    parent_session: Option<SessionId>,
    #[serde(default)]
    is_seeded: bool,
    seed_length: Option<Seq>,
    agent_preset: Option<String>,
}

pub struct Converted {
    pub log: DraftLog,
    version: u64,
    their_seed_length: Option<Seq>,
    their_next: Seq,
    /// From their `seq` to ours. Chunks are left out, and system prompts put in.
    seqs: BTreeMap<Seq, Seq>,
}

impl Converted {
    pub fn start(line: Value, here: &Path) -> anyhow::Result<Self> {
        let version = line["version"].as_u64().filter(|_| line["type"] == "session");
        let version = version.context("its first line is not the header of a session log")?;
        ensure!(version <= NEWEST, "it is in format {version}, and this dsh knows 0 to {NEWEST}");
        let theirs = TheirHeader::deserialize(line)?;
        ensure!(!theirs.id.0.trim().is_empty(), "it has no id");
        let header = Header {
            version: FORMAT_VERSION,
            id: theirs.id,
            is_seeded: theirs.is_seeded || theirs.seed_length.is_some(),
            delegation_depth: theirs.delegation_depth,
            parent_session: theirs.parent_session,
            ..Header::new(theirs.cwd.unwrap_or_else(|| here.to_owned()), theirs.created_at)
        };
        let mut log = DraftLog::new(header);
        if let Some(preset) = theirs.agent_preset {
            log.append(&PresetSelected { agent_preset: preset })?;
        }
        let their_seed_length = theirs.seed_length;
        Ok(Self { log, version, their_seed_length, their_next: 0, seqs: BTreeMap::new() })
    }

    pub fn add(&mut self, mut line: Value) -> anyhow::Result<()> {
        let kind = line["type"].as_str().context("it has no `type`")?.to_owned();
        let found = line["seq"].as_u64().or(line["seq0"].as_u64()).context("it has no `seq`")?;
        ensure!(found == self.their_next, FoldError::Gap { expected: self.their_next, found });
        if line.get("seq0").is_some() {
            let run = line["data"]["texts"].as_array().or(line["data"]["args"].as_array());
            self.their_next += run.map_or(0, Vec::len) as Seq;
            return Ok(());
        }
        self.their_next += 1;
        if kind == "assistant/chunk" {
            return Ok(());
        }
        if self.version < 3 {
            self.lift_system_prompt(&kind, &mut line)?;
            line["type"] = kind.replace("tool/code-dispatch", "tool/ptc-dispatch").into();
        }
        if kind == "working-directory/change" && line["data"].is_object() {
            line["type"] = FolderEntered::TYPE.into();
            line["data"]["workspace"] = json!(self.log.header.cwd.to_string_lossy());
        }
        if let Some(data) = line.get_mut("data").filter(|data| data.is_object()) {
            adapt(&kind, data);
            for pointer in REFERENCES {
                if let Some(it) = data.pointer_mut(pointer) {
                    self.renumber(it);
                }
            }
        }
        if let Some(Value::Object(span)) = line.get_mut("surfaceOp") {
            for (old, name) in [("start", "startSeq"), ("end", "endSeq")] {
                let mut seq = span.remove(old).or_else(|| span.remove(name)).unwrap_or_default();
                self.renumber(&mut seq);
                span.insert(name.to_owned(), seq);
            }
        }
        let seq = self.log.history.next_seq();
        line["seq"] = seq.into();
        let event: Event = serde_json::from_str(&line.to_string())?;
        match self.their_seed_length {
            Some(length) if found < length => self.log.header.seed_length = Some(seq + 1),
            None if event.read().is_some_and(|it: Resumed| it.inherited) => {
                self.log.header.seed_length = Some(seq);
            }
            _ => {}
        }
        self.seqs.insert(found, seq);
        self.log.push(event)?;
        Ok(())
    }

    /// A log can come from anyone, so it does not get to open the sandbox. Says whether it had.
    pub fn withdraw_grants(&mut self) -> anyhow::Result<bool> {
        let mode = self.log.history.latest().map(|ModeSet { mode }| mode);
        let has_files = mode == Some(SandboxMode::DangerFullAccess);
        if has_files {
            self.log.append(&ModeSet { mode: SandboxMode::WorkspaceWrite })?;
        }
        let is_open = |set: NetworkSet| set.network == Network::On || !set.domains.is_empty();
        let has_network = self.log.history.latest().is_some_and(is_open);
        if has_network {
            self.log.append(&NetworkSet { network: Network::Ask, domains: Vec::new() })?;
        }
        Ok(has_files || has_network)
    }

    /// Before format 3 the prompt is in the request's header, which follows the first messages. An
    /// empty one keeps its place at the head of the list until then.
    fn lift_system_prompt(&mut self, kind: &str, line: &mut Value) -> anyhow::Result<()> {
        let header = line.pointer_mut("/data/header").filter(|_| kind == "request/header");
        let text = header.and_then(|it| it.as_object_mut()?.remove("system"));
        let text = text.as_ref().and_then(Value::as_str);
        let op = match self.log.history.system_prompt() {
            None if line.get("surfaceOp").is_some() || text.is_some() => SurfaceOp::Append,
            Some((seq, old)) if text.is_some_and(|it| it != old.text()) => SurfaceOp::replace(seq),
            _ => return Ok(()),
        };
        let mut message = Message::context("system-prompt", text.unwrap_or_default());
        message.role = Role::System;
        message.content.retain(|_| text.is_some());
        let at = self.log.history.latest().map_or_else(StepId::default, |StepStart(at)| at);
        self.log.place(&SystemMessage { at, message }, op)?;
        Ok(())
    }

    fn renumber(&self, reference: &mut Value) {
        if let Value::Array(references) = reference {
            for it in references {
                self.renumber(it);
            }
        } else if let Some(&ours) = reference.as_u64().and_then(|seq| self.seqs.get(&seq)) {
            *reference = ours.into();
        }
    }
}

/// Changes what we could not read as it is. `data` is an object.
fn adapt(kind: &str, data: &mut Value) {
    match kind {
        "tool/call" if data.get("title").is_none() => {
            let arguments = data["arguments"].as_str().unwrap_or_default();
            let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
            if let Some(title) = title_of_call(&arguments) {
                data["title"] = title.into();
            }
        }
        "tool/result" => {
            if let Some(message) = data.get_mut("message").filter(|it| it["role"] == "tool") {
                let result = json!({
                    "type": "tool-result",
                    "toolCallId": message["toolCallId"],
                    "content": message["content"],
                    "isError": message["isError"] == true,
                });
                let (id, source) = (&message["id"], &message["source"]);
                *message = json!({"id": id, "role": "user", "content": [result], "source": source});
            }
            // Each of upstream's tools has a shape of its own, which may clash with a card's.
            if let Some(meta) = data.get_mut("meta").filter(|it| Card::deserialize(&**it).is_err())
            {
                *meta = json!({"imported": meta.take()});
            }
        }
        "request/header" => {
            if let Some(effort) = data.pointer_mut("/header/config/reasoningEffort") {
                *effort = json!(Effort::deserialize(&*effort).ok());
            }
        }
        "llm/retry" => data["delayMs"] = (data["delayMs"].as_f64().unwrap_or(0.0) as u64).into(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::{EndReason, History, repairs};
    use crate::support::fuzz::{each_seed, spoilt_log};

    #[test]
    fn fuzz_what_is_imported_of_a_spoilt_log_opens_as_it_was_folded() {
        let mut whole = 0;
        each_seed(400, |rng| {
            let mut lines = spoilt_log(rng).into_iter();
            let mut header = lines.next().unwrap();
            if let Some(it) = header.get_mut("version") {
                *it = rng.u64(..=NEWEST).into();
            }
            let Ok(mut log) = Converted::start(header, Path::new("/")) else { return };
            whole += usize::from(lines.try_for_each(|line| log.add(line)).is_ok());
            log.withdraw_grants().unwrap();
            let log = log.log;
            let mut history = History::default();
            for event in &log.events {
                let stored = serde_json::from_str(&serde_json::to_string(event).unwrap());
                history.apply(&stored.unwrap()).unwrap();
            }
            let open = repairs(&history, EndReason::Interrupted);
            assert_eq!(open.len(), repairs(&log.history, EndReason::Interrupted).len());
            assert_eq!(history.tokens(), log.history.tokens());
        });
        assert!(whole > 40, "{whole}");
    }
}
