//! What a character or a whole escape sequence means, in the dialects of xterm, rxvt and kitty.

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::layout::Position;

use super::{Input, Key, Mouse, MouseKind};

const NONE: KeyModifiers = KeyModifiers::NONE;
const SHIFT: KeyModifiers = KeyModifiers::SHIFT;
const CONTROL: KeyModifiers = KeyModifiers::CONTROL;

pub fn character(character: char) -> Option<Key> {
    let control = |base: u8| Key::new(KeyCode::Char((character as u8 + base).into()), CONTROL);
    match character {
        '\x7f' => Some(KeyCode::Backspace.into()),
        '\x01'..='\x1a' => Some(control(b'`')),
        '\0'..='\x1f' => Some(control(b'@')),
        _ if character.is_control() => None,
        _ => Some(KeyCode::Char(character).into()),
    }
}

/// Decodes `ESC [ parameters last`.
pub fn csi(parameters: &str, last: u8) -> Option<Input> {
    if let Some(report) = parameters.strip_prefix('<') {
        let fields = Fields::parse(report).filter(|_| last == b'M')?;
        return mouse(fields.get(0, 0)?, fields.get(1, 0)?, fields.get(2, 0)?);
    }
    let fields = Fields::parse(parameters)?;
    const RELEASE: u32 = 3;
    if fields.get(1, 1) == Some(RELEASE) {
        return None;
    }
    let number = fields.get(0, 0).unwrap_or(1);
    let held = modifiers(fields.get(1, 0));
    let key = match last {
        b'u' => code_point(kitty_code(&fields, held)?)?,
        b'~' if number == 27 => code_point(fields.get(2, 0)?)?,
        b'~' => numbered(number)?.into(),
        b'$' => Key::new(numbered(number)?, SHIFT),
        b'^' => Key::new(numbered(number)?, CONTROL),
        b'@' => Key::new(numbered(number)?, CONTROL | SHIFT),
        b'Z' => Key::new(KeyCode::Tab, SHIFT),
        b'a'..=b'd' if parameters.is_empty() => {
            Key::new(lettered(last.to_ascii_uppercase())?, SHIFT)
        }
        // A cursor report, which a modified F3 cannot be told from.
        b'R' if !parameters.is_empty() => return None,
        _ => lettered(last)?.into(),
    };
    Some(Input::Key(key.with(held)))
}

/// Decodes `ESC O parameters last`.
pub fn ss3(parameters: &str, last: u8) -> Option<Input> {
    let key = match last {
        b'a'..=b'd' => Key::new(lettered(last.to_ascii_uppercase())?, CONTROL),
        // The keypad in application mode.
        b'M' | b'X' | b'j'..=b'y' => character((last - 0x40).into())?,
        _ => lettered(last)?.into(),
    };
    let held = modifiers(parameters.rsplit(';').next().and_then(|field| field.parse().ok()));
    Some(Input::Key(key.with(held)))
}

/// Decodes a press, at coordinates that count from 1.
pub fn mouse(button: u32, x: u32, y: u32) -> Option<Input> {
    const MODIFIER_BITS: u32 = 0b1_1100;
    let kind = match button & !MODIFIER_BITS {
        0 => MouseKind::Click,
        64 => MouseKind::WheelUp,
        65 => MouseKind::WheelDown,
        _ => return None,
    };
    let cell = |coordinate: u32| u16::try_from(coordinate.checked_sub(1)?).ok();
    Some(Input::Mouse(Mouse { kind, position: Position::new(cell(x)?, cell(y)?) }))
}

/// Numbers separated by `;`, each with further parts after `:`.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    /// Refuses the private markers and intermediate bytes that only answers to queries have.
    fn parse(text: &'a str) -> Option<Self> {
        text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b';' | b':')).then_some(Self(text))
    }

    fn get(&self, field: usize, part: usize) -> Option<u32> {
        self.0.split(';').nth(field)?.split(':').nth(part)?.parse().ok()
    }
}

fn modifiers(field: Option<u32>) -> KeyModifiers {
    let bits = field.unwrap_or(1).saturating_sub(1);
    [
        (1, SHIFT),
        (2, KeyModifiers::ALT),
        (4, CONTROL),
        (8, KeyModifiers::SUPER),
        (32, KeyModifiers::ALT),
    ]
    .into_iter()
    .filter(|(bit, _)| bits & bit != 0)
    .fold(NONE, |held, (_, modifier)| held | modifier)
}

/// Chooses among a key's own code, its shifted one and its place on a Latin layout, so that Ctrl+C
/// works on a Cyrillic keyboard too.
fn kitty_code(fields: &Fields, held: KeyModifiers) -> Option<u32> {
    let own = fields.get(0, 0)?;
    let shifted = fields.get(0, 1).filter(|_| held.contains(SHIFT));
    let latin = fields.get(0, 2).filter(|_| held.contains(CONTROL) && own > 0x7f);
    Some(latin.or(shifted).unwrap_or(own))
}

fn code_point(code: u32) -> Option<Key> {
    use KeyCode::{Delete, Down, End, Home, Insert, Left, PageDown, PageUp, Right, Up};
    // Kitty numbers keys without a character in the private use area.
    match code {
        57376..=57387 => Some(KeyCode::F((code - 57376) as u8 + 13).into()),
        57399..=57416 => character(b"0123456789./*-+\r=,"[code as usize - 57399].into()),
        57417..=57426 => {
            let keypad = [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete];
            Some(keypad[code as usize - 57417].into())
        }
        57344..=63743 => None,
        _ => character(char::from_u32(code)?),
    }
}

fn lettered(letter: u8) -> Option<KeyCode> {
    Some(match letter {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'F' => KeyCode::End,
        b'H' => KeyCode::Home,
        b'P'..=b'S' => KeyCode::F(letter - b'O'),
        _ => return None,
    })
}

fn numbered(number: u32) -> Option<KeyCode> {
    let number = u8::try_from(number).ok()?;
    Some(match number {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        11..=15 => KeyCode::F(number - 10),
        17..=21 => KeyCode::F(number - 11),
        23..=26 => KeyCode::F(number - 12),
        28 | 29 => KeyCode::F(number - 13),
        31..=34 => KeyCode::F(number - 14),
        _ => return None,
    })
}
