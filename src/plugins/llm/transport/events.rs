//! Splits a response into server-sent events, as loosely as servers write them.

use std::mem::take;

use serde::de::IgnoredAny;

use super::split_characters::SplitCharacters;
use crate::log::{Failure, FailureCode};
use crate::support::file::without_bom;

const MAX_EVENT_BYTES: usize = 16 << 20;
const MAX_STRAY_BYTES: usize = 4 << 10;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ServerEvent {
    pub name: String,
    pub data: String,
}

/// How a protocol's events are found in the bytes of a response.
pub trait Framing: Send {
    fn push(&mut self, bytes: &[u8]) -> Result<Vec<ServerEvent>, Failure>;

    /// The event that the end of the response completes. One that was cut off is none.
    fn finish(&mut self) -> Option<ServerEvent>;

    /// The start of whatever was not part of an event.
    fn stray(&self) -> &str;
}

/// An event is complete as soon as its data is, blank line or not. JSON without `data:` in front
/// is an event too: that is how unstreamed answers and some errors come.
#[derive(Default)]
pub struct Splitter {
    line: Vec<u8>,
    after_cr: bool,
    event: ServerEvent,
    /// The event began without `data:`, so it runs to the end of the response.
    bare: bool,
    stray: String,
    characters: SplitCharacters,
}

impl Framing for Splitter {
    fn push(&mut self, bytes: &[u8]) -> Result<Vec<ServerEvent>, Failure> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let ends_crlf = self.after_cr && piece == b"\n";
            self.after_cr = piece.ends_with(b"\r");
            match piece {
                _ if ends_crlf => {}
                [text @ .., b'\r' | b'\n'] => {
                    self.line.extend(text);
                    events.extend(self.end_line());
                }
                text => self.line.extend(text),
            }
            if self.line.len() + self.event.data.len() > MAX_EVENT_BYTES {
                let message =
                    format!("the server sent an event of over {} MiB", MAX_EVENT_BYTES >> 20);
                return Err(Failure::new(FailureCode::MalformedResponse, message));
            }
        }
        Ok(events)
    }

    fn finish(&mut self) -> Option<ServerEvent> {
        self.end_line().or_else(|| self.dispatch().filter(|event| !is_unfinished(&event.data)))
    }

    fn stray(&self) -> &str {
        self.stray.trim()
    }
}

impl Splitter {
    fn end_line(&mut self) -> Option<ServerEvent> {
        let bytes = take(&mut self.line);
        let line = self.characters.mend(&bytes);
        let line = without_bom(&line).trim();
        if self.bare {
            return self.add(line);
        }
        match line.split_once(':').map(|(field, value)| (field, value.trim_start())) {
            _ if line.is_empty() => return self.dispatch(),
            Some(("data", data)) => return self.add(data),
            Some(("error", data)) => {
                self.event.name = "error".to_owned();
                return self.add(data);
            }
            Some(("event", name)) => self.event.name = name.to_owned(),
            Some(("" | "id" | "retry", _)) => {}
            _ if line.starts_with('{') && self.stray.is_empty() => {
                self.bare = true;
                return self.add(line);
            }
            _ => {
                let room = MAX_STRAY_BYTES.saturating_sub(self.stray.len());
                self.stray.extend(line.chars().chain([' ']).take(room));
            }
        }
        None
    }

    fn add(&mut self, data: &str) -> Option<ServerEvent> {
        let first = self.event.data.is_empty();
        if !first {
            self.event.data.push('\n');
        }
        self.event.data.push_str(data);
        if first && !is_unfinished(data) { self.dispatch() } else { None }
    }

    fn dispatch(&mut self) -> Option<ServerEvent> {
        self.bare = false;
        Some(take(&mut self.event)).filter(|event| !event.data.is_empty())
    }
}

fn is_unfinished(data: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(data).is_err_and(|error| error.is_eof())
}
