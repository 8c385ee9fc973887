//! A reply's chunks with their times, packed into runs as upstream's logs have them.

use serde_json::{Value, json};

use crate::core::llm::Chunk;
use crate::log::{Failure, Millis, ToolCall};

/// How many chunks get a time of their own. Later ones are joined to the chunk before, because
/// recording a chunk costs many times the size of its text.
const MOST_TIMED: usize = 20_000;

#[derive(Default)]
pub struct StreamRecorder {
    done: Vec<Value>,
    chunks: usize,
    run: Option<ChunkRun>,
    /// The blocks seen so far. A block's index is its place here.
    blocks: Vec<ChunkKind>,
}

#[derive(Clone, Copy, PartialEq)]
enum ChunkKind {
    Text,
    Reasoning,
    Call(usize),
}

struct ChunkRun {
    kind: ChunkKind,
    /// For a call: its first delta, which names it.
    call: ToolCall,
    times: Vec<Millis>,
    pieces: Vec<String>,
}

impl StreamRecorder {
    pub fn push(&mut self, chunk: &Chunk, time: Millis) {
        let (kind, piece, call) = match chunk {
            Chunk::TextDelta { text } => (ChunkKind::Text, text, None),
            Chunk::ReasoningDelta { text } => (ChunkKind::Reasoning, text, None),
            Chunk::ToolCallDelta { index, call } => {
                (ChunkKind::Call(*index), &call.arguments, Some(call))
            }
            Chunk::TextWasReasoning | Chunk::Usage { .. } | Chunk::Finish { .. } => {
                return self.single(json!(chunk), time);
            }
        };
        if self.run.as_ref().is_some_and(|run| run.kind != kind) {
            self.end_run();
        }
        let run = self.run.get_or_insert_with(|| {
            let call = call.cloned().unwrap_or_default();
            ChunkRun { kind, call, times: Vec::new(), pieces: Vec::new() }
        });
        self.chunks += 1;
        if self.chunks > MOST_TIMED
            && let Some(last) = run.pieces.last_mut()
        {
            last.push_str(piece);
            return;
        }
        run.times.push(time);
        run.pieces.push(piece.clone());
    }

    /// How often the reply has gone from one of text, reasoning and a call to another.
    pub fn runs(&self) -> usize {
        self.done.len()
    }

    pub fn finish(mut self) -> Vec<Value> {
        self.end_run();
        self.done
    }

    pub fn ending_in(mut self, failure: &Failure, time: Millis) -> Vec<Value> {
        self.single(
            json!({"type": "finish", "reason": {"kind": "error", "failure": failure}}),
            time,
        );
        self.done
    }

    fn single(&mut self, chunk: Value, time: Millis) {
        self.end_run();
        self.done.push(json!({"type": "chunk", "time": time, "chunk": chunk}));
    }

    fn end_run(&mut self) {
        let Some(ChunkRun { kind, call, times, pieces }) = self.run.take() else { return };
        let index = match self.blocks.iter().position(|seen| *seen == kind) {
            Some(index) => index,
            None => {
                self.blocks.push(kind);
                self.blocks.len() - 1
            }
        };
        let (mut run, field) = match kind {
            ChunkKind::Text => (json!({"type": "text-chunks"}), "texts"),
            ChunkKind::Reasoning => (json!({"type": "reasoning-chunks"}), "texts"),
            ChunkKind::Call(_) => {
                (json!({"type": "tool-call-chunks", "id": call.id, "name": call.name}), "args")
            }
        };
        run[field] = pieces.into();
        run["index"] = index.into();
        run["time0"] = times.first().copied().into();
        run["dt"] = times.array_windows().map(|[earlier, later]| later - earlier).collect();
        self.done.push(run);
    }
}
