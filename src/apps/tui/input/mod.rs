//! Terminal bytes to keys, pastes and clicks.
//!
//! The decoder does no I/O and reads no clock. Its caller pushes each read, and calls
//! [`Decoder::tick`] when [`Decoder::deadline`] comes.

mod chord;
mod layouts;
mod names;
mod scan;
mod sequence;

use std::mem;
use std::time::{Duration, Instant};

use ratatui::layout::Position;

pub use self::chord::Chord;
pub use self::layouts::{latin, latin_key};
pub use self::names::{KeyNames, Nav};
use self::scan::InputToken;
pub use crate::support::key::Key;

/// How long an ESC waits to become Alt or a sequence: over a link's jitter, under what is noticed.
const ESCAPE_WAIT: Duration = Duration::from_millis(60);
/// How long the rest of a sequence or a character may take.
const REMAINDER_WAIT: Duration = Duration::from_secs(1);
/// How long a bracketed paste may stall before its end counts as lost.
const PASTE_WAIT: Duration = Duration::from_secs(2);
/// The pause that ends a paste without brackets.
const BURST_WAIT: Duration = Duration::from_millis(20);
/// How long the next piece of such a paste may take over a slow link.
const PIECE_WAIT: Duration = Duration::from_millis(300);
/// Even a slow link does not deliver this many typed characters in one read.
const LONG_LINE: usize = 16;
/// A paste is cut off at this many bytes, and an endless sequence is dropped.
const MAX_BYTES: usize = 8 << 20;
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Key(Key),
    /// Text whose lines end in LF. It may hold any other control character.
    Paste(String),
    Mouse(Mouse),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mouse {
    pub kind: MouseKind,
    /// The cell on the screen, counted from 0.
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MouseKind {
    /// A press of the left button.
    Click,
    WheelUp,
    WheelDown,
}

#[derive(Default)]
pub struct Decoder {
    state: DecoderState,
    /// Bytes that make no whole token yet.
    pending: Vec<u8>,
    /// Such bytes that waited in vain. They may yet prove to be the start of an answer.
    given_up: Vec<u8>,
    pasted: Vec<u8>,
    deadline: Option<Instant>,
    /// Until then, more text belongs to the paste without brackets that came last.
    pasting_until: Option<Instant>,
    /// Whether that paste has had several lines. After just one, a script may well send Enter.
    has_pasted_lines: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum DecoderState {
    #[default]
    Keys,
    BracketedPaste,
    /// A paste from a terminal that does not mark them.
    Burst,
    /// An Enter has come with a whole line, or just after a paste. It waits to see whether more of a paste follows.
    Line,
}

impl Decoder {
    /// Decodes the bytes of one read, which arrived at `now`.
    pub fn push(&mut self, bytes: &[u8], now: Instant) -> Vec<Input> {
        let mut inputs = self.tick(now);
        let given_up = mem::take(&mut self.given_up);
        if !given_up.is_empty() && scan::starts_with_answer(&[&given_up, bytes].concat()) {
            self.pending = given_up;
        }
        let is_pasting = self.pasting_until.is_some_and(|end| now < end);
        let has_lines = self.has_pasted_lines || self.state == DecoderState::Line;
        let is_next_piece = is_pasting && has_lines && is_piece(bytes);
        let may_be_pasted_enter = is_pasting
            && self.state != DecoderState::Line
            && if has_lines { bytes == b"\r" } else { is_piece(bytes) && bytes.ends_with(b"\r") };
        if self.state == DecoderState::Line {
            if is_next_piece {
                self.state = DecoderState::Keys;
                self.pasted.push(b'\r');
            } else {
                inputs.extend(self.release_enter());
            }
        }
        match self.state {
            DecoderState::Keys if !self.pending.is_empty() => {}
            DecoderState::Keys if is_burst(bytes) || is_next_piece => {
                self.state = DecoderState::Burst
            }
            DecoderState::Keys if may_be_pasted_enter || is_long_line(bytes) => {
                inputs.extend(self.push(&bytes[..bytes.len() - 1], now));
                self.state = DecoderState::Line;
                self.deadline = Some(now + PIECE_WAIT);
                self.pasting_until = self.deadline;
                return inputs;
            }
            DecoderState::Burst if !is_text(bytes) => inputs.extend(self.end_paste()),
            _ => {}
        }
        if self.state == DecoderState::Burst || is_long_text(bytes) {
            self.pasting_until = Some(now + PIECE_WAIT);
            self.has_pasted_lines = self.state == DecoderState::Burst;
        } else if !is_text(bytes) || bytes.ends_with(b"\r") {
            // One character may be a piece too, so it does not end a paste. Nor does it prolong one.
            self.pasting_until = None;
        }

        let mut buffer = mem::take(&mut self.pending);
        buffer.extend_from_slice(bytes);
        let mut used = 0;
        while let Some(length) = self.step(&buffer[used..], &mut inputs) {
            used += length;
        }
        if buffer.len() - used <= MAX_BYTES {
            self.pending = buffer.split_off(used);
        }
        self.deadline = self.patience().map(|wait| now + wait);
        inputs
    }

    /// When to call [`Self::tick`] if no more bytes come. `None` while nothing is held back.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Settles whatever has waited past the deadline.
    pub fn tick(&mut self, now: Instant) -> Vec<Input> {
        if self.deadline.take_if(|deadline| *deadline <= now).is_none() {
            return Vec::new();
        }
        let pending = mem::take(&mut self.pending);
        match self.state {
            DecoderState::Keys => {
                self.given_up = pending;
                scan::typed(&self.given_up).into_iter().map(Input::Key).collect()
            }
            DecoderState::Line => self.release_enter().into_iter().collect(),
            DecoderState::BracketedPaste | DecoderState::Burst => {
                self.end_paste().into_iter().collect()
            }
        }
    }

    /// Consumes the start of `bytes` and returns how much, or `None` if it must wait for more.
    fn step(&mut self, bytes: &[u8], inputs: &mut Vec<Input>) -> Option<usize> {
        if self.state == DecoderState::Keys {
            let (token, length) = scan::token(bytes)?;
            match token {
                InputToken::Input(input) => inputs.push(input),
                InputToken::PasteStart => self.state = DecoderState::BracketedPaste,
                InputToken::Ignored => {}
            }
            return Some(length);
        }
        if bytes.starts_with(PASTE_END) {
            inputs.extend(self.end_paste());
            return Some(PASTE_END.len());
        }
        if PASTE_END.starts_with(bytes) {
            return None;
        }
        let length = 1 + bytes[1..].iter().take_while(|&&byte| byte != scan::ESC).count();
        self.pasted.extend_from_slice(&bytes[..length.min(MAX_BYTES - self.pasted.len())]);
        Some(length)
    }

    fn release_enter(&mut self) -> Option<Input> {
        self.state = DecoderState::Keys;
        sequence::character('\r').map(Input::Key)
    }

    fn end_paste(&mut self) -> Option<Input> {
        self.state = DecoderState::Keys;
        let pasted = mem::take(&mut self.pasted);
        let text = String::from_utf8_lossy(&pasted).replace("\r\n", "\n").replace('\r', "\n");
        (!text.is_empty()).then_some(Input::Paste(text))
    }

    fn patience(&self) -> Option<Duration> {
        match self.state {
            DecoderState::Keys if self.pending.is_empty() => None,
            DecoderState::Keys if !scan::typed(&self.pending).is_empty() => Some(ESCAPE_WAIT),
            DecoderState::Keys => Some(REMAINDER_WAIT),
            DecoderState::BracketedPaste => Some(PASTE_WAIT),
            DecoderState::Burst => Some(BURST_WAIT),
            DecoderState::Line => Some(PIECE_WAIT),
        }
    }
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| !byte.is_ascii_control() || b"\t\r\n".contains(byte))
}

/// Whether a read holds more text than one key gives.
fn is_piece(bytes: &[u8]) -> bool {
    is_text(bytes) && String::from_utf8_lossy(bytes).chars().nth(1).is_some()
}

fn is_long_line(bytes: &[u8]) -> bool {
    bytes.strip_suffix(b"\r").is_some_and(is_long_text)
}

fn is_long_text(bytes: &[u8]) -> bool {
    let text = str::from_utf8(bytes).unwrap_or_default();
    text.chars().count() >= LONG_LINE && is_text(bytes) && !text.contains(['\r', '\n'])
}

/// Whether one read holds several lines. A single line and Enter is what fast typing looks like,
/// and so is Ctrl+J between lines that end with Enter.
fn is_burst(bytes: &[u8]) -> bool {
    let inner = bytes.trim_ascii();
    is_text(bytes)
        && (inner.contains(&b'\r') || (inner.contains(&b'\n') && !bytes.ends_with(b"\r")))
}

#[cfg(test)]
mod tests;
