//! Asks the terminal for its background and its kind, and keeps what it answers.
//!
//! Terminals answer in order, and nearly all say what kind they are. So that is asked last, and its
//! answer tells that no other is still on its way to whichever program has the keyboard next.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::seams::terminal::{Answers, Facts};

pub const BACKGROUND_QUERY: &[u8] = b"\x1b]11;?\x1b\\";
pub const VERSION_QUERY: &[u8] = b"\x1b[>c";
/// Other terminals give one or the other of these two answers, but not both.
const KIND_OF_MOSH: &str = "62";
const VERSION_OF_MOSH: &str = "1;10;0";

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Background {
        is_light: bool,
    },
    /// The primary device attributes.
    Kind(String),
    /// The secondary ones.
    Version(String),
}

impl Answer {
    /// Reads one whole escape sequence.
    pub fn parse(sequence: &[u8]) -> Option<Self> {
        let text = str::from_utf8(sequence).ok()?;
        if let Some(colour) = text.strip_prefix("\x1b]11;") {
            let colour = colour.strip_suffix('\x07').or_else(|| colour.strip_suffix("\x1b\\"))?;
            return Some(Self::Background { is_light: is_light(colour)? });
        }
        let attributes = text.strip_prefix("\x1b[")?.strip_suffix('c')?;
        match attributes.split_at_checked(1)? {
            ("?", kind) => Some(Self::Kind(kind.to_owned())),
            (">", version) => Some(Self::Version(version.to_owned())),
            _ => None,
        }
    }
}

/// For X11's `rgb:R/G/B`, with one to four hexadecimal digits in each part. Some add an alpha.
fn is_light(colour: &str) -> Option<bool> {
    const LUMA_WEIGHTS: [f64; 3] = [0.299, 0.587, 0.114];

    let channels = colour.strip_prefix("rgb:").or_else(|| colour.strip_prefix("rgba:"))?;
    let mut channels = channels.split('/');
    let mut luma = 0.0;
    for weight in LUMA_WEIGHTS {
        let digits = channels.next().filter(|digits| (1..=4).contains(&digits.len()))?;
        let highest = (1_u32 << (4 * digits.len())) - 1;
        luma += weight * f64::from(u16::from_str_radix(digits, 16).ok()?) / f64::from(highest);
    }
    Some(luma > 0.5)
}

/// Some terminals would print the query. GNU screen passes it on to the terminal outside and says
/// its own kind at once, so there the answer could come at any time.
pub fn may_ask(Facts { term, tmux, .. }: &Facts) -> bool {
    let is_simple = ["linux", "dumb", "vt", "Eterm"].iter().any(|name| term.starts_with(name));
    let is_screen = term.starts_with("screen") && !tmux;
    !term.is_empty() && !is_simple && !is_screen
}

#[derive(Default)]
pub struct Inquiry {
    state: Mutex<InquiryState>,
    ended: Condvar,
}

#[derive(Default)]
struct InquiryState {
    answers: Answers,
    awaited: Awaited,
    /// Until when the rest is worth waiting for.
    due: Option<Instant>,
}

#[derive(Clone, Copy, Default)]
enum Awaited {
    #[default]
    Nothing,
    Kind,
    Version,
}

/// What follows from an answer.
#[derive(Debug, PartialEq, Eq)]
pub enum Consequence {
    Tell(Answers),
    AskForVersion,
}

impl Inquiry {
    /// Call it before the queries are written.
    pub fn begin(&self, due: Instant) {
        let mut state = self.state.lock();
        state.awaited = Awaited::Kind;
        state.due = Some(due);
    }

    pub fn answers(&self) -> Answers {
        self.state.lock().answers
    }

    pub fn hear(&self, answer: &Answer) -> Option<Consequence> {
        let mut state = self.state.lock();
        let before = state.answers;
        match (answer, state.awaited) {
            (Answer::Background { is_light }, _) => {
                state.answers.has_light_background = Some(*is_light);
            }
            (Answer::Kind(kind), Awaited::Kind) if kind == KIND_OF_MOSH => {
                state.awaited = Awaited::Version;
                return Some(Consequence::AskForVersion);
            }
            (Answer::Kind(_), Awaited::Kind) => state.awaited = Awaited::Nothing,
            (Answer::Version(version), Awaited::Version) => {
                state.answers.is_mosh = version == VERSION_OF_MOSH;
                state.awaited = Awaited::Nothing;
            }
            _ => {}
        }
        if matches!(state.awaited, Awaited::Nothing) {
            state.due = None;
            self.ended.notify_all();
        }
        (state.answers != before).then_some(Consequence::Tell(state.answers))
    }

    /// Nobody reads the terminal any more, so no answer can be heard.
    pub fn give_up(&self) {
        self.state.lock().due = None;
        self.ended.notify_all();
    }

    /// Blocks while an answer may still come.
    pub fn wait(&self) {
        let mut state = self.state.lock();
        while let Some(due) = state.due.filter(|due| *due > Instant::now()) {
            self.ended.wait_until(&mut state, due);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_is_read_in_each_form_and_nonsense_is_not() {
        let cases = [
            ("rgb:ffff/ffff/ffff\x1b\\", Some(true)),
            ("rgb:fd/f6/e3\x07", Some(true)),
            ("rgba:f/f/f/0\x07", Some(true)),
            ("rgb:0000/2b2b/3636\x07", Some(false)),
            ("rgb:00ff/00ff/00ff\x07", Some(false)),
            ("rgb:0/0/f\x07", Some(false)),
            ("rgb:ffff/ffff\x07", None),
            ("rgb:fffffffff//é\x07", None),
            ("rgb:ffff/ffff/f", None),
            ("?\x07", None),
        ];
        for (colour, expected) in cases {
            let expected = expected.map(|is_light| Answer::Background { is_light });
            assert_eq!(Answer::parse(format!("\x1b]11;{colour}").as_bytes()), expected, "{colour}");
        }
    }

    #[test]
    fn mosh_is_known_by_both_of_its_answers() {
        let is_mosh = |kind: &str, version: &str| {
            let inquiry = Inquiry::default();
            inquiry.begin(Instant::now());
            inquiry.hear(&Answer::Kind(kind.to_owned()));
            inquiry.hear(&Answer::Version(version.to_owned()));
            inquiry.answers().is_mosh
        };
        assert!(is_mosh("62", "1;10;0"));
        assert!(!is_mosh("62", "0;10;1") && !is_mosh("62;22", "1;10;0"));
    }
}
