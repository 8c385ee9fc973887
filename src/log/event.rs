//! A log's first line, and the envelope of every line after it.

use std::fmt;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::support::words::local_time;

/// Numbered after the upstream format whose envelope and messages it shares.
pub const FORMAT_VERSION: u32 = 3;

/// An event's position in its log: dense, from 0.
pub type Seq = u64;

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionId(pub String);

impl SessionId {
    /// Enough of it to resume by.
    pub fn short(&self) -> String {
        format!("{:.13}", self.0)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "session", rename_all = "camelCase")]
pub struct Header {
    pub version: u32,
    pub id: SessionId,
    pub created_at: Millis,
    pub cwd: PathBuf,
    #[serde(default)]
    pub is_seeded: bool,
    #[serde(default)]
    pub delegation_depth: u32,
    /// The session that this one was forked from, or works for. It may have been deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<SessionId>,
    /// How many events a fork shares with its parent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed_length: Option<Seq>,
}

impl Header {
    pub fn new(cwd: PathBuf, created_at: Millis) -> Self {
        let id = SessionId(Uuid::new_v4().to_string());
        Self {
            version: FORMAT_VERSION,
            id,
            created_at,
            cwd,
            is_seeded: false,
            delegation_depth: 0,
            parent_session: None,
            seed_length: None,
        }
    }

    pub fn is_subagent(&self) -> bool {
        self.delegation_depth > 0
    }

    /// Labels and values that describe the session to a person.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = vec![
            ("Session", self.id.to_string()),
            ("Folder", self.cwd.display().to_string()),
            ("Started", local_time(self.created_at)),
        ];
        if let Some(parent) = &self.parent_session {
            facts.push(("Parent", parent.to_string()));
        }
        facts
    }
}

/// The `data` of one type of event. Any module may define more.
pub trait Record: Serialize + DeserializeOwned {
    const TYPE: &'static str;
    /// Whether the model sees it.
    const VISIBLE: bool = false;
}

/// `data` stays as the bytes that were logged, so every reader sees what the file holds, and a
/// type that nobody here knows passes through whole.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub seq: Seq,
    pub time: Millis,
    pub data: Box<RawValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surface_op: Option<SurfaceOp>,
}

impl Event {
    pub fn new<R: Record>(seq: Seq, time: Millis, record: &R) -> serde_json::Result<Self> {
        Ok(Self {
            kind: R::TYPE.to_owned(),
            seq,
            time,
            data: serde_json::value::to_raw_value(record)?,
            surface_op: R::VISIBLE.then_some(SurfaceOp::Append),
        })
    }

    pub fn is<R: Record>(&self) -> bool {
        self.kind == R::TYPE
    }

    /// Whether it takes the place of earlier messages, and so is no news of its own.
    pub fn replaces(&self) -> bool {
        matches!(self.surface_op, Some(SurfaceOp::Replace(_)))
    }

    /// The record, if the event is of that type. One that is malformed is passed over, and reported
    /// as an error, which reaches the user as a notice.
    pub fn read<R: Record>(&self) -> Option<R> {
        if !self.is::<R>() {
            return None;
        }
        self.decode().inspect_err(|error| self.report_malformed(error)).ok()
    }

    fn report_malformed(&self, error: &serde_json::Error) {
        let Self { kind, seq, .. } = self;
        tracing::error!("event {seq} of the log, `{kind}`, cannot be read and is ignored: {error}");
    }

    pub(super) fn decode<R: Record>(&self) -> serde_json::Result<R> {
        serde_json::from_str(self.data.get())
    }
}

/// How a visible event changes the list of messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SurfaceOp {
    Append,
    #[serde(untagged)]
    Replace(Replace),
}

/// The inclusive span to replace, taken by position in the list and not by `seq` value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename = "replace", rename_all = "camelCase")]
pub struct Replace {
    pub start_seq: Seq,
    pub end_seq: Seq,
}

impl SurfaceOp {
    pub fn replace(seq: Seq) -> Self {
        Self::Replace(Replace { start_seq: seq, end_seq: seq })
    }
}
