//! How a file is named in a draft: `@path`, or `@"a path"`.

use unicode_width::UnicodeWidthChar;

use super::editor::Word;
use super::folds;

/// No path that is worth completing is longer.
const MAX_QUERY: usize = 1024;

pub fn mention(path: &str) -> String {
    if path.contains(|c: char| c.is_whitespace() || c == '"') {
        format!("@\"{}\"", path.replace('\\', r"\\").replace('"', r#"\""#))
    } else {
        format!("@{path}")
    }
}

/// The unfinished mention with which `typed` ends.
pub fn being_typed(typed: &str) -> Option<Word<'_>> {
    let from = typed.floor_char_boundary(typed.len().saturating_sub(MAX_QUERY));
    typed[from..].match_indices('@').map(|(at, _)| from + at).find_map(|at| {
        let rest = &typed[at + 1..];
        let (query, finished) = match rest.strip_prefix('"') {
            Some(quoted) => (quoted, quoted.contains(['"', '\n'])),
            None => (rest, rest.contains(char::is_whitespace)),
        };
        let open = !finished && !query.contains(folds::is_marker);
        (open && !typed[..at].ends_with(continues_address))
            .then_some(Word { text: query, range: at..typed.len() })
    })
}

/// Wide scripts put no space between words, so an `@` after one of their letters starts a mention.
fn continues_address(c: char) -> bool {
    (c.is_alphanumeric() && c.width() != Some(2)) || "._%+-/".contains(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_quoted_only_when_it_must_be() {
        assert_eq!(mention("src/main.rs"), "@src/main.rs");
        assert_eq!(mention("my notes/a.md"), r#"@"my notes/a.md""#);
        assert_eq!(mention(r#"a"b"#), r#"@"a\"b""#);
    }

    #[test]
    fn finds_the_query_being_typed() {
        for (typed, expected) in [
            ("@", Some((0, ""))),
            ("see @src/ma", Some((4, "src/ma"))),
            ("@a and (@b", Some((8, "b"))),
            ("看@src", Some((3, "src"))),
            ("@pkgs/@types/n", Some((0, "pkgs/@types/n"))),
            ("@\"my no", Some((0, "my no"))),
            ("@\"my notes\"", None),
            ("@src ", None),
            ("mail ann@example.com", None),
            ("josé@example", None),
        ] {
            let found = being_typed(typed).map(|word| (word.range.start, word.text));
            assert_eq!(found, expected, "{typed}");
        }
    }
}
