//! Keeps the start and the end of a stream of any length, and saves the whole in a file.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::secrets::{MaskedStream, Redactor};
use super::text::{printable, visible};
use super::{file, saved_output};

/// Where the lines of a command's output are cut.
pub const MAX_LINE: usize = 4000;
/// The most that [`Capture::into_whole`] gives.
const MAX_WHOLE: u64 = 16 << 20;

/// `grep` follows each of its colours with an erase to the end of the line.
static COLOUR_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;:]*m(?:\x1b\[K)?").expect("the pattern is valid"));

#[derive(Clone, Copy)]
pub struct Limits {
    /// Bytes kept for the model.
    pub inline: usize,
    /// Bytes of one line kept for the model.
    pub line: usize,
    /// Bytes kept in the file.
    pub saved: u64,
}

pub struct Capture {
    limits: Limits,
    /// Secrets go first, since one that a cut had split would not be recognised.
    masking: MaskedStream,
    /// Everything, until that is too much. From then on, the start followed by the end.
    kept: Vec<u8>,
    /// The first bytes of a character whose rest has yet to come.
    unfinished: Vec<u8>,
    total: u64,
    spill: Option<io::Result<Spill>>,
}

struct Spill {
    file: File,
    path: PathBuf,
    len: u64,
}

/// Why a stream cannot be given as it was written. It reads on from the stream's name.
#[derive(Debug, thiserror::Error)]
pub enum NotWhole {
    #[error("is too large, at {bytes} bytes; {whereabouts}")]
    TooLarge { bytes: u64, whereabouts: String },
    #[error("is not UTF-8; {whereabouts}")]
    NotText { whereabouts: String },
}

impl Capture {
    pub fn new(limits: Limits, redactor: Option<Arc<Redactor>>) -> Self {
        let masking = MaskedStream::new(redactor);
        Self { limits, masking, kept: Vec::new(), unfinished: Vec::new(), total: 0, spill: None }
    }

    /// Call this only while it is empty, as after [`Self::take`].
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
    }

    /// How many bytes it has been given.
    pub fn total(&self) -> u64 {
        self.total + (self.unfinished.len() + self.masking.held_bytes()) as u64
    }

    pub fn push(&mut self, data: &[u8]) {
        let masked = self.masking.push(data);
        self.push_masked(&masked);
    }

    fn push_masked(&mut self, data: &[u8]) {
        let mut bytes = std::mem::take(&mut self.unfinished);
        bytes.extend_from_slice(data);
        self.unfinished = bytes.split_off(bytes.len() - unfinished_character(&bytes));
        self.keep(&bytes);
    }

    /// Says that the stream has ended, so a character that is not complete never will be.
    pub fn close(&mut self) {
        let mut rest = std::mem::take(&mut self.unfinished);
        rest.extend(self.masking.flush());
        self.keep(&rest);
    }

    /// Takes what has come so far of a stream that may go on. No character is split.
    pub fn take(&mut self) -> Self {
        let held = self.masking.flush();
        self.push_masked(&held);
        let unfinished = std::mem::take(&mut self.unfinished);
        let masking = std::mem::take(&mut self.masking);
        std::mem::replace(self, Self { unfinished, masking, ..Self::new(self.limits, None) })
    }

    pub fn finish(mut self) -> String {
        self.text()
    }

    /// Printable and bounded. Where it was cut it says so, and where the rest is.
    pub fn text(&mut self) -> String {
        self.bounded_text(as_terminal_shows)
    }

    /// Like [`Self::text`], for a stream that was not meant for a terminal. Only its colours are
    /// dropped: other controls, such as a carriage return, are spelled out.
    pub fn text_as_data(&mut self) -> String {
        self.bounded_text(with_controls_spelled_out)
    }

    fn bounded_text(&mut self, clean: fn(&[u8]) -> String) -> String {
        self.close();
        if is_binary(&self.kept) {
            let whereabouts = self.whereabouts();
            return format!("[binary output, {} bytes; {whereabouts}]\n", self.total);
        }
        let max_line = self.limits.line;
        if self.total > self.limits.inline as u64 {
            let (head, tail) = self.kept.split_at(self.limits.inline / 2);
            let head = end_cleanly(head);
            let tail = start_cleanly(tail);
            let omitted = self.total - (head.len() + tail.len()) as u64;
            let head = cap_lines(&clean(head), max_line);
            let tail = cap_lines(&clean(tail), max_line);
            let head = head.strip_suffix('\n').unwrap_or(&head);
            return format!("{head}\n[{omitted} bytes omitted; {}]\n{tail}", self.whereabouts());
        }
        let text = clean(&self.kept);
        if text.lines().all(|line| line.len() <= max_line) {
            return text;
        }
        let text = cap_lines(&text, max_line);
        format!("{}\n[long lines were cut; {}]\n", text.trim_end(), self.whereabouts())
    }

    /// Whether [`Self::text`] has left anything out.
    pub fn was_cut(&self) -> bool {
        self.spill.is_some()
    }

    /// Byte for byte, for a program.
    pub fn into_whole(mut self) -> Result<String, NotWhole> {
        self.close();
        let Some(bytes) = self.all_bytes() else {
            return Err(NotWhole::TooLarge { bytes: self.total, whereabouts: self.whereabouts() });
        };
        let Ok(text) = String::from_utf8(bytes) else {
            return Err(NotWhole::NotText { whereabouts: self.whereabouts() });
        };
        if let Some(Ok(spill)) = self.spill {
            // Nothing names the file. If it stays, it only takes up room.
            let _ = fs::remove_file(spill.path);
        }
        Ok(text)
    }

    fn all_bytes(&self) -> Option<Vec<u8>> {
        match &self.spill {
            None => Some(self.kept.clone()),
            Some(Ok(spill)) if spill.len == self.total && self.total <= MAX_WHOLE => {
                let mut bytes = vec![0; self.total as usize];
                spill.file.read_exact_at(&mut bytes, 0).ok()?;
                Some(bytes)
            }
            Some(_) => None,
        }
    }

    fn keep(&mut self, data: &[u8]) {
        self.total += data.len() as u64;
        self.kept.extend_from_slice(data);
        self.spill = match self.spill.take() {
            Some(spill) => Some(spill.and_then(|spill| spill.append(data, self.limits))),
            None if self.kept.len() > self.limits.inline => Some(self.save()),
            None => return,
        };
        let half = self.limits.inline / 2;
        let excess = self.kept.len().saturating_sub(self.limits.inline);
        if excess > 0 {
            self.kept.drain(half..half + excess);
        }
    }

    fn save(&self) -> io::Result<Spill> {
        let (file, path) = saved_output::create()?;
        Spill { file, path, len: 0 }.append(&self.kept, self.limits)
    }

    /// Saves the stream if that has not been done, and says where it is.
    pub fn whereabouts(&mut self) -> String {
        let spill = self.spill.take().unwrap_or_else(|| self.save());
        match self.spill.insert(spill) {
            Ok(Spill { path, len, .. }) if *len == self.total => {
                format!("the full output is in {}", path.display())
            }
            Ok(Spill { path, len, .. }) => format!("the first {len} are in {}", path.display()),
            Err(error) => format!("it could not be saved: {error}"),
        }
    }
}

impl Spill {
    fn append(mut self, data: &[u8], limits: Limits) -> io::Result<Self> {
        let fits = (limits.saved - self.len).min(data.len() as u64);
        self.file.write_all(&data[..fits as usize])?;
        Ok(Self { len: self.len + fits, ..self })
    }
}

/// A stray NUL in a log, or those of `find -print0`, do not make it binary.
fn is_binary(bytes: &[u8]) -> bool {
    let odd =
        |c: &char| matches!(*c, '\0'..='\x06' | '\x0e'..='\x1a' | char::REPLACEMENT_CHARACTER);
    bytes.contains(&0)
        && String::from_utf8_lossy(bytes).chars().filter(odd).count() * 5 > bytes.len()
}

fn with_controls_spelled_out(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let uncoloured = COLOUR_CODE.replace_all(file::without_bom(&text), "");
    visible(&uncoloured).into_owned()
}

fn as_terminal_shows(bytes: &[u8]) -> String {
    printable(&String::from_utf8_lossy(bytes).replace('\0', "\\0")).into_owned()
}

/// Up to the last whole line if that loses little, and otherwise the last whole character.
fn end_cleanly(head: &[u8]) -> &[u8] {
    let partial_line = head.iter().rev().take(MAX_LINE / 4).position(|byte| *byte == b'\n');
    let partial_char = || head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    &head[..head.len() - partial_line.unwrap_or_else(partial_char)]
}

fn start_cleanly(tail: &[u8]) -> &[u8] {
    let before_last = tail.len().saturating_sub(1).min(MAX_LINE / 4);
    let newline = tail[..before_last].iter().position(|byte| *byte == b'\n');
    let partial_char = || tail.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
    &tail[newline.map_or_else(partial_char, |at| at + 1)..]
}

/// How many bytes at the end begin a character without completing it.
fn unfinished_character(bytes: &[u8]) -> usize {
    let is_unfinished = |length: &usize| {
        let error = str::from_utf8(&bytes[bytes.len() - length..]).err();
        error.is_some_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_unfinished).unwrap_or(0)
}

fn cap_lines(text: &str, max_line: usize) -> String {
    text.split_inclusive('\n').map(|line| cap_line(line, max_line)).collect()
}

fn cap_line(line: &str, max_line: usize) -> Cow<'_, str> {
    if line.len() <= max_line + 1 {
        return line.into();
    }
    let from = line.floor_char_boundary(max_line / 2);
    let to = line.ceil_char_boundary(line.len() - max_line / 2);
    format!("{}[… {} bytes …]{}", &line[..from], to - from, &line[to..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the model is told, and what was in the file that it names.
    fn capture(inline: usize, saved: u64, stream: &[u8]) -> (String, Option<Vec<u8>>) {
        let mut capture = Capture::new(Limits { inline, line: MAX_LINE, saved }, None);
        stream.chunks(7).for_each(|chunk| capture.push(chunk));
        let text = capture.finish();
        let path = text.split_once(" in ").and_then(|(_, rest)| rest.split_once(']'));
        let file = path.map(|(path, _)| {
            let saved = std::fs::read(path).unwrap();
            std::fs::remove_file(path).unwrap();
            saved
        });
        (text, file)
    }

    #[test]
    fn short_output_is_only_cleaned() {
        assert_eq!(capture(100, 100, b"10%\r99%\n\x1b[1mok\x1b[0m\n"), ("99%\nok\n".into(), None));
        assert_eq!(capture(100, 100, b"./first\0./second\0").0, r"./first\0./second\0");
    }

    #[test]
    fn long_output_keeps_whole_lines_at_both_ends() {
        let stream: String = (1..=100).map(|number| format!("{number}\n")).collect();
        let (text, file) = capture(18, 1000, stream.as_bytes());
        assert!(text.starts_with("1\n2\n3\n4\n[277 bytes omitted; the full output"), "{text}");
        assert!(text.ends_with("]\n99\n100\n"), "{text}");
        assert_eq!(file.unwrap(), stream.as_bytes());
    }

    #[test]
    fn no_limit_splits_a_character() {
        for inline in 0..16 {
            let (text, file) = capture(inline, 10, "你😀é".repeat(20).as_bytes());
            assert!(!text.contains(char::REPLACEMENT_CHARACTER), "{text}");
            assert!(text.contains("the first 10 are in") && file.unwrap().len() == 10, "{text}");
        }
    }

    #[test]
    fn a_long_line_is_cut_and_saved() {
        let stream = format!("<{}>\nnext\n", "é".repeat(3000));
        let (text, file) = capture(24_000, 24_000, stream.as_bytes());
        assert!(text.contains("é[… 2004 bytes …]é") && text.contains("é>\nnext\n[long"), "{text}");
        assert_eq!(file.unwrap(), stream.as_bytes());
    }

    #[test]
    fn parts_of_a_stream_are_whole_wherever_it_is_taken() {
        let stream = "\x1b[1m你😀é\r\n".repeat(9);
        for size in 1..40 {
            let mut capture = Capture::new(Limits { inline: 10, line: 4, saved: 1000 }, None);
            let mut parts = String::new();
            for chunk in stream.as_bytes().chunks(size) {
                capture.push(chunk);
                parts += &capture.take().into_whole().unwrap();
            }
            assert_eq!(parts, stream);
        }
    }

    #[test]
    fn binary_output_is_named() {
        let stream: Vec<u8> = (0..=255).collect();
        let (text, file) = capture(1000, 1000, &stream);
        assert!(text.starts_with("[binary output, 256 bytes;"), "{text}");
        assert_eq!(file.unwrap(), stream);
    }
}
