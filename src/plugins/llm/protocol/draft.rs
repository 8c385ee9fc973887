//! Reads a reply that comes in blocks.
//!
//! A logged message has one run of reasoning, one of text, and its calls. Signed blocks must go
//! back as they came, so the reply's layout is kept beside it: each block's kind and length, and
//! its seal, which is whatever the protocol needs to send that block again.

use std::mem::take;

use serde::Serialize;
use serde_json::{Value, json};

use super::loose;
use crate::core::llm::{Chunk, FinishReason};
use crate::log::{CallId, Failure, RequestHeader, ToolCall, Usage};
use crate::plugins::llm::transport::{Decoder, Framing, Progress, ServerEvent, Splitter};

/// One protocol's events.
pub trait Dialect: Send + 'static {
    fn read(&mut self, name: &str, event: &Value, draft: &mut Draft) -> Result<(), Failure>;

    fn framing(&self) -> Box<dyn Framing> {
        Box::new(Splitter::default())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Thought,
    Text,
    Call,
}

#[derive(Serialize)]
pub struct Piece {
    pub kind: Kind,
    pub bytes: usize,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub seal: Value,
    /// What the server's events call the block.
    #[serde(skip)]
    key: String,
    #[serde(skip)]
    call_id: String,
}

#[derive(Default)]
pub struct Draft {
    pub pieces: Vec<Piece>,
    pub usage: Option<Usage>,
    progress: Progress,
    cut_off: bool,
    chunks: Vec<Chunk>,
}

impl Draft {
    pub fn think(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.piece(Kind::Thought, key).bytes += text.len();
            self.chunks.push(Chunk::ReasoningDelta { text: text.to_owned() });
        }
    }

    pub fn say(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.piece(Kind::Text, key).bytes += text.len();
            self.chunks.push(Chunk::TextDelta { text: text.to_owned() });
        }
    }

    /// Opens a call, even under a key that has been used. Returns its place among the pieces.
    pub fn call(&mut self, key: &str, id: &str, name: &str) -> usize {
        let place = self.open(Kind::Call, key);
        id.clone_into(&mut self.pieces[place].call_id);
        let (id, name) = (CallId(id.to_owned()), name.to_owned());
        self.push_call(place, ToolCall { id, name, arguments: String::new() });
        place
    }

    /// The call with that id, or else the newest with that key.
    pub fn find_call(&self, key: &str, id: &str) -> Option<usize> {
        let last = |fits: &dyn Fn(&Piece) -> bool| {
            self.pieces.iter().rposition(|piece| piece.kind == Kind::Call && fits(piece))
        };
        last(&|call| call.key == key && (id.is_empty() || call.call_id == id))
            .or_else(|| last(&|call| !id.is_empty() && call.call_id == id))
    }

    /// Adds to the arguments of the call with that key, or else of the last call.
    pub fn add_arguments(&mut self, key: &str, arguments: &str) {
        let last = || self.pieces.iter().rposition(|piece| piece.kind == Kind::Call);
        if let Some(place) = self.find_call(key, "").or_else(last) {
            self.add_arguments_at(place, arguments);
        }
    }

    pub fn add_arguments_at(&mut self, place: usize, arguments: &str) {
        if !arguments.is_empty() {
            self.pieces[place].bytes += arguments.len();
            let arguments = arguments.to_owned();
            self.push_call(place, ToolCall { arguments, ..ToolCall::default() });
        }
    }

    /// The newest block of that kind and key, which is opened if there is none.
    pub fn piece(&mut self, kind: Kind, key: &str) -> &mut Piece {
        let found = self.pieces.iter().rposition(|it| it.kind == kind && it.key == key);
        let place = found.unwrap_or_else(|| self.open(kind, key));
        &mut self.pieces[place]
    }

    /// A signature may come in parts, like any other text.
    pub fn sign(&mut self, key: &str, signature: &str) {
        if !signature.is_empty() {
            let seal = &mut self.piece(Kind::Thought, key).seal;
            match seal.get_mut("signature") {
                Some(Value::String(so_far)) => so_far.push_str(signature),
                _ => *seal = json!({"signature": signature}),
            }
        }
    }

    /// The model has stopped, if `reason` is a reason.
    pub fn stop(&mut self, reason: &str) -> Result<(), Failure> {
        if let Some(ending) = loose::ending(reason)? {
            (self.progress, self.cut_off) = (Progress::Whole, ending == FinishReason::MaxTokens);
        }
        Ok(())
    }

    /// The server has no more to say.
    pub fn close(&mut self) {
        self.progress = Progress::Done;
    }

    pub fn is_whole(&self) -> bool {
        self.progress != Progress::Open
    }

    fn open(&mut self, kind: Kind, key: &str) -> usize {
        let (key, call_id) = (key.to_owned(), String::new());
        self.pieces.push(Piece { kind, bytes: 0, seal: Value::Null, key, call_id });
        self.pieces.len() - 1
    }

    fn push_call(&mut self, place: usize, call: ToolCall) {
        let index = self.pieces[..place].iter().filter(|it| it.kind == Kind::Call).count();
        self.chunks.push(Chunk::ToolCallDelta { index, call });
    }
}

/// Ends a reply where its second call begins, if it may have only one.
#[derive(Clone, Copy, Default)]
pub struct ParallelCalls(pub Option<bool>);

impl ParallelCalls {
    /// The small models that llama.cpp mostly serves go on from one call to the next, guessing at
    /// results, for as long as they are let. It does not hold them to `parallel_tool_calls`.
    pub fn served_by(&mut self, server: &str) {
        if server.starts_with("llama.cpp") {
            self.0.get_or_insert(false);
        }
    }

    /// Whether the reply ends here.
    pub fn cut(self, chunks: &mut Vec<Chunk>) -> bool {
        let is_second = |it: &Chunk| matches!(it, Chunk::ToolCallDelta { index: 1.., .. });
        let second = chunks.iter().position(is_second).filter(|_| self.0 == Some(false));
        second.inspect(|&second| chunks.truncate(second)).is_some()
    }
}

struct Reading<D> {
    dialect: D,
    draft: Draft,
    api: Value,
    parallel_calls: ParallelCalls,
}

pub fn decoder(header: &RequestHeader, dialect: impl Dialect) -> Box<dyn Decoder> {
    let parallel_calls = ParallelCalls(header.wire["parallelToolCalls"].as_bool());
    let api = header.wire["api"].clone();
    Box::new(Reading { dialect, draft: Draft::default(), api, parallel_calls })
}

impl<D: Dialect> Decoder for Reading<D> {
    fn framing(&self) -> Box<dyn Framing> {
        self.dialect.framing()
    }

    fn served_by(&mut self, server: &str) {
        self.parallel_calls.served_by(server);
    }

    fn event(&mut self, event: &ServerEvent) -> Result<Vec<Chunk>, Failure> {
        let draft = &mut self.draft;
        self.dialect.read(&event.name, &loose::parse(event)?, draft)?;
        let mut chunks = take(&mut draft.chunks);
        if self.parallel_calls.cut(&mut chunks) {
            // Seals come at the ends of blocks, so those of a reply that we ended are not whole.
            (draft.pieces, draft.cut_off) = (Vec::new(), false);
            draft.close();
        }
        Ok(chunks)
    }

    fn progress(&self) -> Progress {
        self.draft.progress
    }

    fn finish(&mut self) -> Option<Vec<Chunk>> {
        let Draft { pieces, usage, cut_off, .. } = &self.draft;
        let matters = pieces.iter().any(|it| it.kind == Kind::Thought || !it.seal.is_null());
        let finish = Chunk::Finish {
            reason: if *cut_off { FinishReason::MaxTokens } else { FinishReason::Stop },
            replay_state: matters.then(|| json!({"api": self.api, "layout": pieces})),
        };
        // All zeros is how some servers say that they did not count.
        let usage = usage.filter(|it| it.context_tokens() > 0).map(|usage| Chunk::Usage { usage });
        self.draft.is_whole().then(|| usage.into_iter().chain([finish]).collect())
    }
}
