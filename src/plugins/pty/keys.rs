//! Keys and pastes, as the bytes that xterm would send a program for them.

use crossterm::event::{KeyCode, KeyModifiers};

use crate::seams::terminals::TerminalInput;
use crate::support::key::Key;

/// What the program has asked for.
#[derive(Clone, Copy, Default)]
pub struct KeyModes {
    pub application_cursor: bool,
    pub bracketed_paste: bool,
}

pub fn encode(input: &TerminalInput, modes: KeyModes) -> String {
    let typed = |text: &str| text.replace("\r\n", "\r").replace('\n', "\r");
    match input {
        TerminalInput::Text(text) => typed(text),
        TerminalInput::Key(key) => encode_key(*key, modes).unwrap_or_default(),
        TerminalInput::Paste(text) => {
            // A control in a paste could end it early, and have the rest taken as typed.
            let text = typed(text).replace(|c: char| c.is_control() && !"\r\t".contains(c), "");
            if modes.bracketed_paste { format!("\x1b[200~{text}\x1b[201~") } else { text }
        }
    }
}

fn encode_key(Key { code, modifiers }: Key, modes: KeyModes) -> Option<String> {
    let [shift, alt, control] = [KeyModifiers::SHIFT, KeyModifiers::ALT, KeyModifiers::CONTROL]
        .map(|modifier| modifiers.contains(modifier));
    let held = 1 + u8::from(shift) + 2 * u8::from(alt) + 4 * u8::from(control);
    let lettered = |letter: char, application: bool| match (held, application) {
        (1, true) => format!("\x1bO{letter}"),
        (1, false) => format!("\x1b[{letter}"),
        _ => format!("\x1b[1;{held}{letter}"),
    };
    let cursor = |letter| lettered(letter, modes.application_cursor);
    let numbered = |number: u8| match held {
        1 => format!("\x1b[{number}~"),
        _ => format!("\x1b[{number};{held}~"),
    };
    let plain = |c: char| if alt { format!("\x1b{c}") } else { c.into() };
    Some(match code {
        _ if modifiers.contains(KeyModifiers::SUPER) => return None,
        KeyCode::Char(c) if control => plain(with_control(c)),
        KeyCode::Char(c) => plain(c),
        KeyCode::Enter => plain('\r'),
        KeyCode::Tab if shift => "\x1b[Z".to_owned(),
        KeyCode::Tab => plain('\t'),
        KeyCode::Backspace => plain(if control { '\x08' } else { '\x7f' }),
        KeyCode::Esc => plain('\x1b'),
        KeyCode::Up => cursor('A'),
        KeyCode::Down => cursor('B'),
        KeyCode::Right => cursor('C'),
        KeyCode::Left => cursor('D'),
        KeyCode::End => cursor('F'),
        KeyCode::Home => cursor('H'),
        KeyCode::Insert => numbered(2),
        KeyCode::Delete => numbered(3),
        KeyCode::PageUp => numbered(5),
        KeyCode::PageDown => numbered(6),
        KeyCode::F(number @ 1..=4) => lettered(char::from(b'O' + number), true),
        KeyCode::F(number @ 5..=12) => {
            numbered([15, 17, 18, 19, 20, 21, 23, 24][usize::from(number - 5)])
        }
        KeyCode::F(number @ 13..) => {
            encode_key(Key::new(KeyCode::F(number - 12), modifiers | KeyModifiers::SHIFT), modes)?
        }
        _ => return None,
    })
}

fn with_control(c: char) -> char {
    match c {
        ' ' | '@'..='_' | 'a'..='z' => char::from(c as u8 & 0x1f),
        '?' => '\x7f',
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: KeyModes = KeyModes { application_cursor: true, bracketed_paste: true };

    #[test]
    fn a_key_follows_the_programs_modes() {
        for (name, plain, in_application) in [
            ("up", "\x1b[A", "\x1bOA"),
            ("home", "\x1b[H", "\x1bOH"),
            ("ctrl+left", "\x1b[1;5D", "\x1b[1;5D"),
        ] {
            let key = TerminalInput::Key(name.parse().unwrap());
            assert_eq!(
                [KeyModes::default(), ALL].map(|it| encode(&key, it)),
                [plain, in_application]
            );
        }
    }

    #[test]
    fn other_keys_are_as_xterm_sends_them() {
        for (name, bytes) in [
            ("é", "é"),
            ("ctrl+c", "\x03"),
            ("ctrl+space", "\0"),
            ("ctrl+]", "\x1d"),
            ("ctrl+alt+a", "\x1b\x01"),
            ("alt+backspace", "\x1b\x7f"),
            ("shift+enter", "\r"),
            ("shift+tab", "\x1b[Z"),
            ("f1", "\x1bOP"),
            ("f12", "\x1b[24~"),
            ("f13", "\x1b[1;2P"),
            ("alt+delete", "\x1b[3;3~"),
            ("super+c", ""),
        ] {
            assert_eq!(encode(&TerminalInput::Key(name.parse().unwrap()), ALL), bytes, "{name}");
        }
    }

    #[test]
    fn a_paste_cannot_end_itself() {
        let paste = TerminalInput::Paste("a\r\n\x1b[201~b\n".to_owned());
        assert_eq!(encode(&paste, ALL), "\x1b[200~a\r[201~b\r\x1b[201~");
        assert_eq!(encode(&paste, KeyModes::default()), "a\r[201~b\r");
    }
}
