//! Makes text from a model, a tool or a file name safe to show, and cuts it to fit.

use std::borrow::Cow;

/// What a terminal would finally show for `text`, with no control left but newlines and tabs.
///
/// Each line is read afresh, so an escape sequence that is never ended costs one line at most.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return Cow::Borrowed(text);
    }
    text.split('\n').map(play).collect::<Vec<_>>().join("\n").into()
}

/// `text` with every control but newlines and tabs spelled out, for when nothing may be hidden.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(|c| is_control(c) || is_modifier(c)) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        // Emoji and some scripts need their modifiers. After ASCII, one can only be hiding.
        let hiding = is_modifier(c) && shown.chars().next_back().is_none_or(|last| last.is_ascii());
        match c {
            '\r' => shown.push_str("\\r"),
            _ if !is_control(c) && !hiding => shown.push(c),
            _ if c.is_ascii() => shown.push_str(&format!("\\x{:02x}", u32::from(c))),
            _ => shown.extend(c.escape_unicode()),
        }
    }
    shown.into()
}

/// Untrusted text as one line, with each run of whitespace made a single space.
pub fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether `c` acts on the terminal, reorders text or takes no room.
fn is_control(c: char) -> bool {
    match c {
        '\n' | '\t' => false,
        // Direction marks, overrides and isolates, and the line and paragraph separators.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{206f}' => {
            true
        }
        // Soft hyphen, zero-width spaces, invisible operators and the byte order mark.
        '\u{ad}' | '\u{180e}' | '\u{200b}' | '\u{2060}'..='\u{2065}' | '\u{feff}' => true,
        // Blank Hangul fillers, annotation marks and tags.
        '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' => true,
        '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}' => true,
        _ => c.is_control(),
    }
}

/// Whether `c` is a joiner or a variation selector, which shows only through its neighbours.
fn is_modifier(c: char) -> bool {
    matches!(c, '\u{34f}' | '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

fn play(line: &str) -> Cow<'_, str> {
    if !line.contains(is_control) {
        return Cow::Borrowed(line);
    }
    let mut row = OverwrittenLine::default();
    vte::Parser::new().advance(&mut row, line.as_bytes());
    row.chars.into_iter().map(|c| c.unwrap_or(' ')).collect()
}

/// One endless row of a terminal. `None` is a place that was erased or skipped.
#[derive(Default)]
struct OverwrittenLine {
    chars: Vec<Option<char>>,
    cursor: usize,
}

impl vte::Perform for OverwrittenLine {
    fn print(&mut self, c: char) {
        if is_control(c) {
            return;
        }
        if self.chars.len() <= self.cursor {
            self.chars.resize(self.cursor + 1, None);
        }
        self.chars[self.cursor] = Some(c);
        self.cursor += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.cursor = 0,
            0x08 => self.cursor = self.cursor.saturating_sub(1),
            b'\t' => self.print('\t'),
            _ => {}
        }
    }

    /// Follows the few sequences that progress bars redraw themselves with.
    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        let count = usize::from(params.iter().flatten().next().copied().unwrap_or(0));
        match (action, count) {
            ('K', 0) => self.chars.truncate(self.cursor),
            ('K', 2) => self.chars.clear(),
            ('G', _) => self.cursor = count.saturating_sub(1).min(self.chars.len()),
            ('D', _) => self.cursor = self.cursor.saturating_sub(count.max(1)),
            _ => {}
        }
    }
}

/// At most `most` bytes from the start, with an ellipsis if there was more.
pub fn shortened(text: &str, most: usize) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(most));
    if rest.is_empty() { kept.to_owned() } else { format!("{kept}…") }
}

/// Each part that is not empty, starting on a line of its own.
pub fn join_lines<const N: usize>(parts: [&str; N]) -> String {
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(part);
    }
    text
}

/// A Markdown block whose fence is longer than any that `text` could close it with.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printable_gives_the_final_text() {
        for (raw, shown) in [
            ("10%\r99%", "99%"),
            ("99%\r", "99%"),
            ("downloading\r\x1b[Kdone", "done"),
            ("downloading\x1b[2K\x1b[1Gdone", "done"),
            ("ab\x08c _\x08x", "ac x"),
            ("a\r\nb\tc\r\n", "a\nb\tc\n"),
            ("\x1b[2J\x1b[1;31mred\x1b[0m", "red"),
            ("\x1b]8;;http://a\x1b\\link\x1b]8;;\x07", "link"),
            ("a\x1bPq#0\x1b\\b", "ab"),
            ("a\u{9b}\u{85}\x07\x7f\0b", "ab"),
            ("\u{feff}a\u{202e}b\u{2066}\u{e0041}", "ab"),
            ("one\x1b]0;never ended\ntwo\x1b[\nthree", "one\ntwo\nthree"),
        ] {
            assert_eq!(printable(raw), shown, "{raw:?}");
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "你好\t👩‍👩‍👧 ❤️\nمی‌خواهم";
        assert!(matches!(printable(text), Cow::Borrowed(_)));
        assert_eq!(visible(text), text);
    }

    #[test]
    fn visible_hides_nothing() {
        assert_eq!(visible("rm x\rls\x1b[K\x08\n"), "rm x\\rls\\x1b[K\\x08\n");
        assert_eq!(visible("a\u{202e}\u{9b}b\u{200d}"), r"a\u{202e}\u{9b}b\u{200d}");
    }

    #[test]
    fn no_mixture_lets_a_control_through() {
        let alphabet: Vec<char> =
            "\x1b[]P\\0;2KGDm\r\n\x08\x07\u{9b}\u{9c}\u{202e}é你".chars().collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let raw: String = (0..24).filter_map(|_| rng.choice(&alphabet)).collect();
            let shown = printable(&raw);
            assert!(!shown.contains(is_control) && !visible(&raw).contains(is_control), "{raw:?}");
            assert_eq!(shown.matches('\n').count(), raw.matches('\n').count(), "{raw:?}");
        }
    }
}
