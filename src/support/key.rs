//! A key chord, and its spelling in a keymap.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyModifiers};

/// One physical chord is one value, whichever protocol reported it. Build it with [`Key::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

/// Where two names mean the same, the first is the one shown.
const MODIFIERS: &[(&str, KeyModifiers)] = &[
    ("ctrl", KeyModifiers::CONTROL),
    ("alt", KeyModifiers::ALT),
    ("super", KeyModifiers::SUPER),
    ("shift", KeyModifiers::SHIFT),
    ("control", KeyModifiers::CONTROL),
    ("meta", KeyModifiers::ALT),
    ("option", KeyModifiers::ALT),
    ("cmd", KeyModifiers::SUPER),
];
const NAMES: &[(&str, KeyCode)] = &[
    ("enter", KeyCode::Enter),
    ("tab", KeyCode::Tab),
    ("esc", KeyCode::Esc),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
    ("return", KeyCode::Enter),
    ("escape", KeyCode::Esc),
    ("del", KeyCode::Delete),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
];

impl Key {
    /// Folds Shift into the character, and chords that a plain terminal cannot tell apart (Ctrl+M
    /// and Enter, say) into one, so that a keymap means the same everywhere.
    pub fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        let KeyCode::Char(mut character) = code else { return Self { code, modifiers } };
        if modifiers.contains(KeyModifiers::SHIFT) && character.to_uppercase().len() == 1 {
            character = character.to_uppercase().next().unwrap_or(character);
        }
        let modifiers = modifiers - KeyModifiers::SHIFT;
        let bare = modifiers - KeyModifiers::CONTROL;
        let (code, modifiers) = match character {
            _ if modifiers == bare => (KeyCode::Char(character), modifiers),
            'h' => (KeyCode::Backspace, bare),
            'i' => (KeyCode::Tab, bare),
            'm' => (KeyCode::Enter, bare),
            '[' => (KeyCode::Esc, bare),
            '@' => (KeyCode::Char(' '), modifiers),
            '/' | '-' => (KeyCode::Char('_'), modifiers),
            _ => (KeyCode::Char(character), modifiers),
        };
        Self { code, modifiers }
    }

    pub fn with(self, modifiers: KeyModifiers) -> Self {
        Self::new(self.code, self.modifiers | modifiers)
    }
}

impl From<KeyCode> for Key {
    fn from(code: KeyCode) -> Self {
        Self::new(code, KeyModifiers::NONE)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mut code, mut modifiers } = *self;
        if let KeyCode::Char(letter @ 'A'..='Z') = code
            && !modifiers.is_empty()
        {
            code = KeyCode::Char(letter.to_ascii_lowercase());
            modifiers |= KeyModifiers::SHIFT;
        }
        let mut text = String::new();
        for &(name, modifier) in MODIFIERS {
            if modifiers.contains(modifier) {
                modifiers -= modifier;
                text.extend([name, "+"]);
            }
        }
        match (NAMES.iter().find(|(_, named)| *named == code), code) {
            (Some((name, _)), _) => text += name,
            (None, KeyCode::Char(character)) => text.push(character),
            (None, other) => text += &other.to_string().to_lowercase(),
        }
        f.pad(&text)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseKeyError {
    #[error("{0:?} is not a modifier; use ctrl, alt, shift or super, as in `ctrl+x`")]
    Modifier(String),
    #[error(
        "{0:?} is not a key; use one character, f1 to f24, enter, tab, esc, space, backspace, \
         delete, insert, up, down, left, right, home, end, pageup or pagedown, as in `alt+enter`"
    )]
    Name(String),
}

impl FromStr for Key {
    type Err = ParseKeyError;

    /// Case matters only in a bare character: `G` is Shift+G, but `Ctrl+G` is `ctrl+g`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut modifiers = KeyModifiers::NONE;
        let mut name = text.trim();
        while let Some((modifier, rest)) = name.split_once('+').filter(|_| name != "+") {
            let modifier = modifier.trim();
            modifiers |= lookup(MODIFIERS, modifier)
                .ok_or_else(|| ParseKeyError::Modifier(modifier.into()))?;
            name = rest.trim();
        }
        let code = match name.parse::<char>() {
            Ok(character) if character.is_control() => None,
            Ok(character) if modifiers.is_empty() => Some(KeyCode::Char(character)),
            Ok(character) => Some(KeyCode::Char(character.to_ascii_lowercase())),
            Err(_) => lookup(NAMES, name).or_else(|| {
                let number = name.strip_prefix(['f', 'F'])?.parse().ok()?;
                (1..=24).contains(&number).then_some(KeyCode::F(number))
            }),
        };
        code.map(|code| Self::new(code, modifiers)).ok_or_else(|| ParseKeyError::Name(name.into()))
    }
}

fn lookup<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, value)| value)
}
