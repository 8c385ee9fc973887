//! A log that is being put together, and is not yet stored.

use std::sync::Arc;

use serde_json::Value;

use crate::log::{Event, Header, History, Millis, Record, Seq, SurfaceOp};

/// Each event is folded as it is added, so what is here always opens.
pub struct DraftLog {
    pub header: Header,
    pub events: Vec<Arc<Event>>,
    pub history: History,
    /// The time that the next record gets.
    pub time: Millis,
}

impl DraftLog {
    pub fn new(header: Header) -> Self {
        Self { time: header.created_at, header, events: Vec::new(), history: History::default() }
    }

    pub fn append<R: Record>(&mut self, record: &R) -> anyhow::Result<Seq> {
        self.push(Event::new(self.history.next_seq(), self.time, record)?)
    }

    pub fn place<R: Record>(&mut self, record: &R, op: SurfaceOp) -> anyhow::Result<Seq> {
        let event = Event::new(self.history.next_seq(), self.time, record)?;
        self.push(Event { surface_op: Some(op), ..event })
    }

    pub fn push(&mut self, event: Event) -> anyhow::Result<Seq> {
        let event = Arc::new(event);
        self.history.apply(&event)?;
        self.time = event.time;
        self.events.push(event.clone());
        Ok(event.seq)
    }
}

/// What another program's call acts on, for its card.
pub fn title_of_call(arguments: &Value) -> Option<&str> {
    let subjects =
        ["command", "cmd", "file_path", "pattern", "path", "query", "url", "cd", "description"];
    subjects.iter().find_map(|name| arguments[name].as_str())
}
