//! Which Latin key a character stands on, so that a shortcut works under another layout.

use crossterm::event::KeyCode;

use super::Key;

/// Each row of characters, and the keys of a US keyboard that type them.
const LAYOUTS: [(&str, &str); 8] = [
    // Russian, and then what Ukrainian and Belarusian have of their own.
    ("йцукенгшщзхъфывапролджэячсмитьбю", "qwertyuiop[]asdfghjkl;'zxcvbnm,."),
    ("іїєў", "s]'o"),
    ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
    ("קראטוןםפשדגכעיחלךזסבהנמצ", "ertyuiopasdfghjklzxcvbnm"),
    // Arabic, and then Persian's own.
    ("ضصثقفغعهخحشسيبلاتنمئءؤرىة", "qwertyuiopasdfghjklzxcvnm"),
    ("یظطزذ", "dzxcb"),
    ("ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡ", "qwertyuiopasdfghjklzxcvbnm"),
    ("ๆไำพะัีรนยฟหกดเ้่าสผปแอิืท", "qwertyuiopasdfghjklzxcvbnm"),
];

/// What an input method for Chinese or Japanese gives for the keys of `/`, `.`, `[` and `]`.
const PUNCTUATION: (&str, &str) = ("、・。【】「」", "//.[][]");
/// How far the full-width forms lie from ASCII.
const FULL_WIDTH: u32 = 0xFEE0;

/// The key as a US layout would have sent it. `None` if it is that already, or is not known.
pub fn latin_key(key: Key) -> Option<Key> {
    let KeyCode::Char(typed) = key.code else { return None };
    Some(Key::new(KeyCode::Char(latin(typed)?), key.modifiers))
}

pub fn latin(typed: char) -> Option<char> {
    if typed.is_ascii() {
        return None;
    }
    if ('！'..='～').contains(&typed) {
        return char::from_u32(u32::from(typed) - FULL_WIDTH);
    }
    let lower = typed.to_lowercase().next()?;
    let in_row =
        |(own, keys): (&str, &str)| own.chars().zip(keys.chars()).find(|(it, _)| *it == lower);
    let (_, key) = LAYOUTS.into_iter().chain([PUNCTUATION]).find_map(in_row)?;
    Some(if lower == typed { key } else { key.to_ascii_uppercase() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_character_has_its_key() {
        for (own, keys) in LAYOUTS.into_iter().chain([PUNCTUATION]) {
            assert_eq!(own.chars().count(), keys.len(), "{own}");
        }
        assert_eq!("сψבؤㅊแｃ".chars().map(latin).collect::<Vec<_>>(), [Some('c'); 7]);
        assert_eq!(['К', 'é', 'c'].map(latin), [Some('R'), None, None]);
    }
}
