//! What the scripted model answers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use super::PATIENCE;

#[derive(Clone)]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) parts: Vec<Part>,
}

#[derive(Clone)]
pub(super) enum Part {
    Bytes(Vec<u8>),
    Endless(Vec<u8>),
    Wait(Gate),
    HangUp,
}

/// Holds a reply back until the test lets it go.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub(super) fn wait(&self) {
        let (open, changed) = &*self.0;
        drop(changed.wait_timeout_while(open.lock().unwrap(), PATIENCE * 2, |open| !*open));
    }
}

impl Reply {
    /// A whole answer.
    pub fn text(text: &str) -> Self {
        Self::stream().says(text).finish("stop")
    }

    /// A whole reply with one call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::stream().calls(name, arguments).finish("tool_calls")
    }

    pub fn bash(command: &str) -> Self {
        Self::call("bash", json!({"command": command, "description": "Run it"}))
    }

    /// A response that is not a stream.
    pub fn status(status: u16, body: impl ToString) -> Self {
        let parts = vec![Part::Bytes(body.to_string().into_bytes())];
        Self { status, headers: Vec::new(), parts }.header("content-type", "application/json")
    }

    /// An event stream with nothing in it yet.
    pub fn stream() -> Self {
        Self { status: 200, headers: Vec::new(), parts: Vec::new() }
            .header("content-type", "text/event-stream")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(other, _)| other != name);
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn raw(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.parts.push(Part::Bytes(bytes.as_ref().to_vec()));
        self
    }

    pub fn data(self, value: Value) -> Self {
        self.raw(format!("data: {value}\n\n"))
    }

    pub fn delta(self, delta: Value) -> Self {
        self.data(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}))
    }

    /// Streams `text` a few characters at a time.
    pub fn says(self, text: &str) -> Self {
        let characters: Vec<char> = text.chars().collect();
        let pieces = characters.chunks(8).map(String::from_iter);
        pieces.fold(self, |reply, piece| reply.delta(json!({"content": piece})))
    }

    pub fn thinks(self, text: &str) -> Self {
        self.delta(json!({"reasoning_content": text}))
    }

    /// Adds a call with an id of its own.
    pub fn calls(self, name: &str, arguments: Value) -> Self {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let id = format!("call_{}", SERIAL.fetch_add(1, Ordering::Relaxed));
        self.calls_raw(&id, name, &arguments.to_string())
    }

    pub fn calls_raw(self, id: &str, name: &str, arguments: &str) -> Self {
        let is_call = |part: &&Part| match part {
            Part::Bytes(bytes) => String::from_utf8_lossy(bytes).contains(r#""tool_calls":["#),
            _ => false,
        };
        let index = self.parts.iter().filter(is_call).count();
        let function = json!({"name": name, "arguments": arguments});
        self.delta(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}))
    }

    pub fn finish(self, reason: &str) -> Self {
        self.data(json!({
            "choices": [{"index": 0, "delta": {}, "finish_reason": reason}],
            "usage": {"prompt_tokens": 1000, "completion_tokens": 10},
        }))
        .raw("data: [DONE]\n\n")
    }

    /// What it sends, for a server of another kind to send.
    pub fn bytes(&self) -> Vec<u8> {
        let sent = self.parts.iter().filter_map(|part| match part {
            Part::Bytes(bytes) => Some(bytes.as_slice()),
            _ => None,
        });
        sent.collect::<Vec<_>>().concat()
    }

    pub fn waits(mut self, gate: &Gate) -> Self {
        self.parts.push(Part::Wait(gate.clone()));
        self
    }

    /// Keeps the connection open and sends nothing more.
    pub fn stalls(self) -> Self {
        self.waits(&Gate::default())
    }

    /// Sends `text` again and again until the client hangs up.
    pub fn repeats(mut self, text: impl Into<Vec<u8>>) -> Self {
        self.parts.push(Part::Endless(text.into()));
        self
    }

    /// Closes the connection in mid-body.
    pub fn hangs_up(mut self) -> Self {
        self.parts.push(Part::HangUp);
        self
    }
}
