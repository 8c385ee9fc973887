//! Reads a reply that comes in blocks.
//!
//! A logged message has one run of reasoning, one of text, and its calls. Signed blocks must go
//! back as they came, so the reply's layout is kept beside it: each block's kind and length, and
//! its signature, which is whatever the protocol needs to send that block again.

use std::mem::take;

use serde::Serialize;
use serde_json::{Value, json};

use super::ending::ending;
use super::lenient_json;
use crate::core::llm::{Chunk, FinishReason};
use crate::log::{CallId, Failure, RequestHeader, ToolCall, Usage};
use crate::plugins::llm::transport::{Decoder, Framing, ReplyProgress, ServerEvent, Splitter};

/// One protocol's events.
pub trait EventReader: Send + 'static {
    fn read(
        &mut self,
        name: &str,
        event: &Value,
        partial: &mut PartialReply,
    ) -> Result<(), Failure>;

    fn framing(&self) -> Box<dyn Framing> {
        Box::new(Splitter::default())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PieceKind {
    Thought,
    Text,
    Call,
}

#[derive(Serialize)]
pub struct Piece {
    pub kind: PieceKind,
    pub bytes: usize,
    #[serde(skip_serializing_if = "Value::is_null")]
    #[serde(rename = "seal")]
    pub signature: Value,
    /// What the server's events call the block.
    #[serde(skip)]
    pub key: String,
    #[serde(skip)]
    call_id: String,
}

#[derive(Default)]
pub struct PartialReply {
    pub pieces: Vec<Piece>,
    pub usage: Option<Usage>,
    progress: ReplyProgress,
    cut_off: bool,
    chunks: Vec<Chunk>,
}

impl PartialReply {
    pub fn think(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.piece(PieceKind::Thought, key).bytes += text.len();
            self.chunks.push(Chunk::ReasoningDelta { text: text.to_owned() });
        }
    }

    pub fn say(&mut self, key: &str, text: &str) {
        if !text.is_empty() {
            self.piece(PieceKind::Text, key).bytes += text.len();
            self.chunks.push(Chunk::TextDelta { text: text.to_owned() });
        }
    }

    /// Opens a call, even under a key that has been used. Returns its place among the pieces.
    pub fn call(&mut self, key: &str, id: &str, name: &str) -> usize {
        let place = self.open(PieceKind::Call, key);
        id.clone_into(&mut self.pieces[place].call_id);
        let (id, name) = (CallId(id.to_owned()), name.to_owned());
        self.push_call(place, ToolCall { id, name, arguments: String::new() });
        place
    }

    /// The call with that id, or else the newest with that key and no other id.
    pub fn find_call(&self, key: &str, id: &str) -> Option<usize> {
        let last = |fits: &dyn Fn(&Piece) -> bool| {
            self.pieces.iter().rposition(|piece| piece.kind == PieceKind::Call && fits(piece))
        };
        last(&|call| call.key == key && (id.is_empty() || call.call_id == id))
            .or_else(|| last(&|call| !id.is_empty() && call.call_id == id))
            .or_else(|| last(&|call| call.key == key && call.call_id.is_empty()))
    }

    /// Adds to the arguments of the call with that key, or else of the last call.
    pub fn add_arguments(&mut self, key: &str, arguments: &str) {
        let last = || self.pieces.iter().rposition(|piece| piece.kind == PieceKind::Call);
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
    pub fn piece(&mut self, kind: PieceKind, key: &str) -> &mut Piece {
        let found = self.pieces.iter().rposition(|it| it.kind == kind && it.key == key);
        let place = found.unwrap_or_else(|| self.open(kind, key));
        &mut self.pieces[place]
    }

    /// A signature may come in parts, like any other text.
    pub fn sign(&mut self, key: &str, signature: &str) {
        if !signature.is_empty() {
            let kept = &mut self.piece(PieceKind::Thought, key).signature;
            match kept.get_mut("signature") {
                Some(Value::String(so_far)) => so_far.push_str(signature),
                _ => *kept = json!({"signature": signature}),
            }
        }
    }

    /// The model has stopped, if `reason` is a reason. `carrier` is the object that held it.
    pub fn stop(&mut self, reason: &str, carrier: &Value) -> Result<(), Failure> {
        if let Some(ending) = ending(reason, carrier)? {
            self.progress = ReplyProgress::Whole;
            self.cut_off = ending == FinishReason::MaxTokens;
        }
        Ok(())
    }

    /// The server has no more to say.
    pub fn close(&mut self) {
        self.progress = ReplyProgress::Done;
    }

    pub fn is_whole(&self) -> bool {
        self.progress != ReplyProgress::Open
    }

    fn open(&mut self, kind: PieceKind, key: &str) -> usize {
        let (key, call_id) = (key.to_owned(), String::new());
        self.pieces.push(Piece { kind, bytes: 0, signature: Value::Null, key, call_id });
        self.pieces.len() - 1
    }

    fn push_call(&mut self, place: usize, call: ToolCall) {
        let index = self.pieces[..place].iter().filter(|it| it.kind == PieceKind::Call).count();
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
    partial: PartialReply,
    api: Value,
    parallel_calls: ParallelCalls,
}

pub fn decoder(header: &RequestHeader, dialect: impl EventReader) -> Box<dyn Decoder> {
    let parallel_calls = ParallelCalls(header.wire["parallelToolCalls"].as_bool());
    let api = header.wire["api"].clone();
    Box::new(Reading { dialect, partial: PartialReply::default(), api, parallel_calls })
}

impl<D: EventReader> Decoder for Reading<D> {
    fn framing(&self) -> Box<dyn Framing> {
        self.dialect.framing()
    }

    fn served_by(&mut self, server: &str) {
        self.parallel_calls.served_by(server);
    }

    fn event(&mut self, event: &ServerEvent) -> Result<Vec<Chunk>, Failure> {
        let partial = &mut self.partial;
        self.dialect.read(&event.name, &lenient_json::parse(event)?, partial)?;
        let mut chunks = take(&mut partial.chunks);
        if self.parallel_calls.cut(&mut chunks) {
            // Signatures come at the ends of blocks, so those of a reply that we ended are not whole.
            (partial.pieces, partial.cut_off) = (Vec::new(), false);
            partial.close();
        }
        Ok(chunks)
    }

    fn progress(&self) -> ReplyProgress {
        self.partial.progress
    }

    fn finish(&mut self) -> Option<Vec<Chunk>> {
        let PartialReply { pieces, usage, cut_off, .. } = &self.partial;
        let matters =
            pieces.iter().any(|it| it.kind == PieceKind::Thought || !it.signature.is_null());
        let finish = Chunk::Finish {
            reason: if *cut_off { FinishReason::MaxTokens } else { FinishReason::Stop },
            replay_state: matters.then(|| json!({"api": self.api, "layout": pieces})),
        };
        // All zeros is how some servers say that they did not count.
        let usage = usage.filter(|it| it.context_tokens() > 0).map(|usage| Chunk::Usage { usage });
        self.partial.is_whole().then(|| usage.into_iter().chain([finish]).collect())
    }
}
