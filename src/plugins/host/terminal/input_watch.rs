//! Tells the user's own keys and pastes from what the terminal says by itself.
//!
//! A host can make a terminal answer queries, so an answer must never count as the user's wish. What
//! a terminal says of its clipboard is taken out here, and reaches no host.

use super::inquiry::Answer;
use crate::seams::terminal::LONGEST_DROP;

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const CTRL_V: u8 = 0x16;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const KITTY_CLIPBOARD: &[u8] = b"\x1b]5522;";
const XTERM_CLIPBOARD: &[u8] = b"\x1b]52;";
/// The answer to `CSI 5 n`.
const STATUS_REPORT: &[u8] = b"\x1b[0n";
/// No more of one sequence is remembered.
const LONGEST_SEQUENCE: usize = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Seen {
    Key,
    /// Ctrl+V, or Alt+V for the terminals that keep Ctrl+V for themselves.
    ImageKey,
    Paste(String),
    /// What follows `OSC 5522;`.
    ClipboardPacket(String),
    StatusReport,
    Answer(Answer),
}

#[derive(Default)]
pub struct InputWatch {
    state: WatchState,
    /// The bytes of the sequence or the paste that has begun.
    sequence: Vec<u8>,
    /// How many of them have been passed on.
    passed: usize,
    /// The terminal is in the middle of sending its clipboard, so an ESC is the start of more.
    is_in_transfer: bool,
    kept: Vec<u8>,
    seen: Vec<Seen>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum WatchState {
    #[default]
    Keys,
    Escape,
    ControlSequence,
    ControlString,
    /// An ESC in a string, which a backslash makes its end.
    StringEscape,
    Paste,
}

impl InputWatch {
    /// Returns the bytes that are for the app, and what was in all of them.
    pub fn read(&mut self, input: &[u8]) -> (Vec<u8>, Vec<Seen>) {
        for &byte in input {
            self.step(byte);
        }
        if !self.is_clipboard() && !self.is_in_transfer {
            self.pass_on();
        }
        (std::mem::take(&mut self.kept), std::mem::take(&mut self.seen))
    }

    fn step(&mut self, byte: u8) {
        use WatchState::{ControlSequence, ControlString, Escape, Keys, Paste, StringEscape};
        match (self.state, byte) {
            (Paste, _) => self.in_paste(byte),
            (Keys, ESC) => self.go_on(Escape, byte),
            (Keys, _) => {
                self.kept.push(byte);
                // It is no transfer any more if keys come between its packets.
                self.is_in_transfer = false;
                self.note(if byte == CTRL_V { Seen::ImageKey } else { Seen::Key });
            }
            (Escape, b'[') => self.go_on(ControlSequence, byte),
            (Escape, b']' | b'P' | b'_' | b'^' | b'X') => self.go_on(ControlString, byte),
            (Escape, 0x20..) => {
                self.sequence.push(byte);
                self.end(Some(if byte == b'v' { Seen::ImageKey } else { Seen::Key }));
            }
            (ControlSequence, 0x20..0x40) => self.go_on(ControlSequence, byte),
            (ControlSequence, 0x40..0x7f) => {
                self.sequence.push(byte);
                if self.sequence == PASTE_START {
                    self.state = Paste;
                } else {
                    self.end(control_sequence(&self.sequence));
                }
            }
            (ControlString, ESC) => self.state = StringEscape,
            (ControlString, BEL) => self.end_string(&[BEL]),
            (ControlString, 0x20..) => self.go_on(ControlString, byte),
            (StringEscape, b'\\') => self.end_string(b"\x1b\\"),
            (StringEscape, _) => {
                self.end_string(b"");
                self.step(ESC);
                self.step(byte);
            }
            // A control key cuts any sequence short.
            (ControlString, _) => {
                self.end_string(b"");
                self.step(byte);
            }
            (Escape | ControlSequence, _) => {
                self.end(None);
                self.step(byte);
            }
        }
    }

    fn go_on(&mut self, state: WatchState, byte: u8) {
        self.state = state;
        if self.sequence.len() < LONGEST_SEQUENCE {
            self.sequence.push(byte);
        }
    }

    fn in_paste(&mut self, byte: u8) {
        self.sequence.push(byte);
        if let Some(whole) = self.sequence.strip_suffix(PASTE_END) {
            let text = whole.strip_prefix(PASTE_START).map(String::from_utf8_lossy);
            self.end(Some(text.map_or(Seen::Key, |text| Seen::Paste(text.into_owned()))));
        } else if self.sequence.len() > 2 * LONGEST_DROP {
            // It is too long to be a drop, so only its end is still of interest.
            self.pass_on();
            self.sequence.drain(..self.sequence.len() - PASTE_END.len());
            self.passed = self.sequence.len();
        }
    }

    fn end_string(&mut self, terminator: &[u8]) {
        if !self.is_clipboard() {
            self.sequence.extend(terminator);
            return self.end(Answer::parse(&self.sequence).map(Seen::Answer));
        }
        let packet = self.sequence.strip_prefix(KITTY_CLIPBOARD).map(String::from_utf8_lossy);
        let packet = packet.map(|packet| packet.into_owned());
        let goes_on =
            |packet: &String| packet.contains("status=OK") || packet.contains("status=DATA");
        self.is_in_transfer = packet.as_ref().is_some_and(goes_on);
        if self.passed > 0 {
            // The app has its first bytes, and must see it end.
            self.sequence.truncate(self.passed.max(XTERM_CLIPBOARD.len()));
            self.sequence.push(BEL);
        } else {
            self.sequence.clear();
        }
        self.end(packet.map(Seen::ClipboardPacket));
    }

    fn is_clipboard(&self) -> bool {
        let is_string = matches!(self.state, WatchState::ControlString | WatchState::StringEscape);
        is_string
            && [KITTY_CLIPBOARD, XTERM_CLIPBOARD].iter().any(|it| self.sequence.starts_with(it))
    }

    fn end(&mut self, seen: Option<Seen>) {
        self.pass_on();
        self.sequence.clear();
        self.passed = 0;
        self.state = WatchState::Keys;
        if let Some(seen) = seen {
            self.note(seen);
        }
    }

    fn pass_on(&mut self) {
        self.kept.extend(&self.sequence[self.passed..]);
        self.passed = self.sequence.len();
    }

    fn note(&mut self, seen: Seen) {
        if seen != Seen::Key || self.seen.last() != Some(&Seen::Key) {
            self.seen.push(seen);
        }
    }
}

/// `None` for an answer to any other query, and for a report of the mouse or the focus.
fn control_sequence(sequence: &[u8]) -> Option<Seen> {
    if sequence == STATUS_REPORT {
        return Some(Seen::StatusReport);
    }
    if let Some(answer) = Answer::parse(sequence) {
        return Some(Seen::Answer(answer));
    }
    let (last, parameters) = sequence[2..].split_last()?;
    let is_plain = parameters.iter().all(|byte| matches!(byte, b'0'..=b'9' | b';' | b':'));
    if !is_plain || !b"ABCDEFHPQSZ~u".contains(last) {
        return None;
    }
    let fields: Vec<_> = str::from_utf8(parameters).ok()?.split(';').collect();
    let (codes, modifiers) = match (last, &fields[..]) {
        (b'u', [codes, modifiers, ..]) | (b'~', ["27", modifiers, codes]) => (codes, modifiers),
        _ => return Some(Seen::Key),
    };
    const ALT: u32 = 2;
    const CONTROL: u32 = 4;
    const LOCKS: u32 = 64 | 128;
    const RELEASE: &str = ":3";
    let held = modifiers.split(':').next()?.parse::<u32>().unwrap_or(1).saturating_sub(1) & !LOCKS;
    // On a keyboard that is not Latin, the key's place is among its codes.
    let is_v = codes.split(':').any(|code| code == "118");
    let is_image_key = is_v && [ALT, CONTROL].contains(&held) && !modifiers.ends_with(RELEASE);
    Some(if is_image_key { Seen::ImageKey } else { Seen::Key })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, soup};

    /// What is passed on and seen of `input`, if it is cut in two at `cut`.
    fn watched(input: &str, cut: usize) -> (String, Vec<Seen>) {
        let mut watch = InputWatch::default();
        let (mut kept, mut seen) = watch.read(&input.as_bytes()[..cut]);
        let (more_kept, more_seen) = watch.read(&input.as_bytes()[cut..]);
        kept.extend(more_kept);
        seen.extend(more_seen);
        (String::from_utf8(kept).unwrap(), seen)
    }

    #[test]
    fn only_the_users_own_input_counts_wherever_it_is_cut() {
        let paste = || Seen::Paste("/a\x16.png".to_owned());
        let cases = [
            ("\x16", vec![Seen::ImageKey]),
            ("\x1bv", vec![Seen::ImageKey]),
            ("\x1b[1084::118;133u", vec![Seen::ImageKey]),
            ("\x1b[27;5;118~", vec![Seen::ImageKey]),
            ("\x1b[118;6u", vec![Seen::Key]),
            ("\x1b[200~/a\x16.png\x1b[201~", vec![paste()]),
            ("\x1b[?62;22c", vec![Seen::Answer(Answer::Kind("62;22".to_owned()))]),
            ("\x1b]11;rgb:f/f/f\x1b\\", vec![Seen::Answer(Answer::Background { is_light: true })]),
            ("\x1b[3;4R\x1b[?5u\x1b[I\x1b[<0;1;1M", vec![]),
            ("\x1b]lv /a.png\x1b\\\x1bP>|kitty\x1b\\\x1b]10;rgb:0/0/0\x07", vec![]),
            ("\x1b]11;cut\x1b[A", vec![Seen::Key]),
        ];
        for (input, expected) in cases {
            for cut in 0..=input.len() {
                let (kept, seen) = watched(input, cut);
                assert_eq!((kept.as_str(), &seen), (input, &expected), "cut at {cut}");
            }
        }
    }

    #[test]
    fn the_clipboard_is_never_passed_on() {
        let input =
            "\x1b]5522;status=DATA;SECRET\x1b\\\x1b]5522;status=DONE\x1b\\\x1b]52;c;SECRET\x07x";
        for cut in 0..=input.len() {
            let (kept, seen) = watched(input, cut);
            assert!(!kept.contains(['S', 'T']) && kept.ends_with('x'), "{kept:?}");
            assert_eq!(seen[0], Seen::ClipboardPacket("status=DATA;SECRET".to_owned()));
        }
    }

    #[test]
    fn a_long_paste_is_passed_on_whole() {
        let input = format!("\x1b[200~{}\x1b[201~", "/a.png\n".repeat(30_000));
        assert_eq!(watched(&input, 100), (input, vec![Seen::Key]));
    }

    /// What is passed on of `input`, if it comes in reads of `size` bytes.
    fn passed_on(input: &str, size: usize) -> String {
        let mut watch = InputWatch::default();
        let reads = input.as_bytes().chunks(size);
        String::from_utf8(reads.flat_map(|read| watch.read(read).0).collect()).unwrap()
    }

    #[test]
    fn fuzz_noise_is_passed_on_as_it_came_and_a_clipboard_among_it_is_not() {
        let noise =
            ["\x1b", "[", "]", "P", "\\", "\x07", "\x16", "118;5", "u", "~", "你", "\r", "\x1b[A"];
        let clipboards = ["\x1b]52;c;SECRET\x07", "\x1b]5522;status=DATA;SECRET\x1b\\"];
        each_seed(2000, |rng| {
            let size = rng.usize(1..12);
            // A control key ends any sequence that the noise has begun.
            let input = soup(rng, &noise, 12) + "\rz";
            assert_eq!(passed_on(&input, size), input);
            let input = soup(rng, &noise, 6) + rng.choice(clipboards).unwrap() + &input;
            let kept = passed_on(&input, size);
            assert!(!kept.contains(['S', 'T']) && kept.ends_with("\rz"), "{input:?}: {kept:?}");
        });
    }
}
