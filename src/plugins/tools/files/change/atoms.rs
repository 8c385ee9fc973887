//! Reads bytes as the characters that a model sees, each with the bytes that it stands for.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// As `read` shows it: CRLF is a newline, and what is not UTF-8 is U+FFFD.
    Exact,
    /// Also: quotes are straight, a run of blanks is one, and those that end a line are not there.
    Loose,
}

#[derive(Clone, Copy)]
pub struct Atom<'a> {
    pub seen: char,
    pub bytes: &'a [u8],
}

pub fn atoms(mut rest: &[u8], reading: Reading) -> impl Iterator<Item = Atom<'_>> {
    std::iter::from_fn(move || {
        let (seen, length) = match reading {
            Reading::Exact => exact(rest)?,
            Reading::Loose => loose(rest)?,
        };
        Some(Atom { seen, bytes: rest.split_off(..length)? })
    })
}

pub fn seen(bytes: &[u8], reading: Reading) -> String {
    match reading {
        Reading::Exact => String::from_utf8_lossy(bytes).replace("\r\n", "\n"),
        Reading::Loose => atoms(bytes, reading).map(|atom| atom.seen).collect(),
    }
}

fn exact(bytes: &[u8]) -> Option<(char, usize)> {
    match bytes {
        [b'\r', b'\n', ..] => Some(('\n', 2)),
        [ascii @ ..0x80, ..] => Some((char::from(*ascii), 1)),
        _ => {
            let chunk = bytes[..bytes.len().min(4)].utf8_chunks().next()?;
            let valid = chunk.valid().chars().next().map(|c| (c, c.len_utf8()));
            Some(valid.unwrap_or((char::REPLACEMENT_CHARACTER, chunk.invalid().len())))
        }
    }
}

fn loose(bytes: &[u8]) -> Option<(char, usize)> {
    let mut blanks = 0;
    while let Some((' ' | '\t' | '\u{a0}' | '\u{202f}', length)) = exact(&bytes[blanks..]) {
        blanks += length;
    }
    match exact(&bytes[blanks..]) {
        Some(('\n', length)) => Some(('\n', blanks + length)),
        _ if blanks > 0 => Some((' ', blanks)),
        Some(('‘' | '’', length)) => Some(('\'', length)),
        Some(('“' | '”', length)) => Some(('"', length)),
        other => other,
    }
}
