//! Where one key or escape sequence ends and the next begins.

use crossterm::event::{KeyCode, KeyModifiers};

use super::{Input, Key, sequence};

pub const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

pub enum InputToken {
    Input(Input),
    PasteStart,
    /// An answer to a query, a focus report, or something unknown or malformed.
    Ignored,
}

impl From<Option<Input>> for InputToken {
    fn from(input: Option<Input>) -> Self {
        input.map_or(Self::Ignored, Self::Input)
    }
}

impl From<Key> for InputToken {
    fn from(key: Key) -> Self {
        Self::Input(Input::Key(key))
    }
}

/// The first token of `bytes` and its length, or `None` if it takes more bytes to tell.
pub fn token(bytes: &[u8]) -> Option<(InputToken, usize)> {
    match bytes {
        [ESC] | [ESC, b'[' | b'O' | b']' | b'P' | b'_'] | [ESC, b'[', b'['] => None,
        [ESC, b'[', b'2', b'0', b'0', b'~', ..] => Some((InputToken::PasteStart, 6)),
        // The Linux console's F1 to F5.
        [ESC, b'[', b'[', letter @ b'A'..=b'E', ..] => {
            Some((Key::from(KeyCode::F(letter - b'@')).into(), 4))
        }
        // The mouse report of a terminal that lacks the SGR encoding.
        [ESC, b'[', b'M', report @ ..] => {
            let [button, x, y] =
                report.first_chunk()?.map(|byte| u32::from(byte.saturating_sub(32)));
            Some((sequence::mouse(button, x, y).into(), 6))
        }
        [ESC, b'[', body @ ..] => control_sequence(body, sequence::csi),
        [ESC, b'O', b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z', ..] => {
            control_sequence(&bytes[2..], sequence::ss3)
        }
        [ESC, b']', b'0'..=b'9', ..]
        | [ESC, b'P', b'0'..=b'9' | b'>' | b'!', ..]
        | [ESC, b'_', b'G', ..] => Some((InputToken::Ignored, control_string(bytes)?)),
        // rxvt and PuTTY send Alt with an arrow as ESC before the arrow's own sequence.
        [ESC, ESC, b'[' | b'O', ..] => match token(&bytes[1..])? {
            (InputToken::Input(Input::Key(key)), length) => {
                Some((key.with(KeyModifiers::ALT).into(), length + 1))
            }
            _ => Some((Key::from(KeyCode::Esc).into(), 1)),
        },
        [ESC, ESC, ..] => Some((Key::from(KeyCode::Esc).into(), 1)),
        [ESC, rest @ ..] => {
            character(rest, KeyModifiers::ALT).map(|(token, length)| (token, length + 1))
        }
        _ => character(bytes, KeyModifiers::NONE),
    }
}

/// Whether `bytes` start with the whole of an answer about the terminal's background or its kind.
pub fn starts_with_answer(bytes: &[u8]) -> bool {
    let Some((_, length)) = token(bytes) else { return false };
    matches!(
        bytes[..length],
        [ESC, b']', b'1', b'1', b';', .., BEL | b'\\'] | [ESC, b'[', b'?' | b'>', .., b'c']
    )
}

/// The keys that an unfinished token stands for if nothing follows. Empty if nobody types it.
pub fn typed(unfinished: &[u8]) -> Vec<Key> {
    match *unfinished {
        [ESC] => vec![KeyCode::Esc.into()],
        [ESC, byte @ ..0x80] => vec![Key::new(KeyCode::Char(byte.into()), KeyModifiers::ALT)],
        [ESC, ESC, byte] => [typed(&[ESC]), typed(&[ESC, byte])].concat(),
        _ => Vec::new(),
    }
}

fn character(bytes: &[u8], modifiers: KeyModifiers) -> Option<(InputToken, usize)> {
    let head = &bytes[..bytes.len().min(4)];
    let chunk = head.utf8_chunks().next()?;
    match chunk.valid().chars().next() {
        Some(character) => {
            let key = sequence::character(character).map(|key| Input::Key(key.with(modifiers)));
            Some((key.into(), character.len_utf8()))
        }
        None => Some((InputToken::Ignored, str::from_utf8(head).err()?.error_len()?)),
    }
}

/// Scans what follows `ESC [` or `ESC O`.
fn control_sequence(
    body: &[u8],
    decode: fn(&str, u8) -> Option<Input>,
) -> Option<(InputToken, usize)> {
    let digits = body.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let end = match body.get(digits) {
        // rxvt ends shifted keys with `$`, which elsewhere is not a final byte.
        Some(b'$') => digits,
        _ => body.iter().position(|byte| !(0x20..0x40).contains(byte))?,
    };
    Some(match body[end] {
        last @ 0x20..0x7f => (decode(&String::from_utf8_lossy(&body[..end]), last).into(), end + 3),
        // The sequence was cut short, and this byte starts something else.
        _ => (InputToken::Ignored, end + 2),
    })
}

/// The length of an OSC, DCS or APC string. Any control key ends one, so none can trap the user.
fn control_string(bytes: &[u8]) -> Option<usize> {
    let end = 2 + bytes[2..].iter().position(u8::is_ascii_control)?;
    match bytes[end..] {
        [ESC] => None,
        [ESC, b'\\', ..] => Some(end + 2),
        [BEL, ..] => Some(end + 1),
        _ => Some(end),
    }
}
