//! The marks that stand where text was left out. They are for reading, and no file may get one.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// Every mark that `dsh` puts in a result has a line here.
const PATTERNS: &[&str] = &[
    r"\[line cut; it has [0-9]+ bytes\]",
    r"\[[0-9]+ bytes omitted[;\]]",
    r"\[binary output, [0-9]+ bytes; ",
    r"\[long lines were cut; ",
    r"\[[0-9]+ characters left out to save room",
    r"\(Lines [0-9]+-[0-9]+ of (?:[0-9]+|a huge file)\.",
    r"\(Only the first [0-9]+ (?:entries|files|matches|lines)\.",
];

static ANY_MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&PATTERNS.join("|")).expect("the patterns are valid"));

/// Ends a line of `bytes` bytes that is shown only in part.
pub fn line_cut(bytes: usize) -> String {
    format!("… [line cut; it has {bytes} bytes]")
}

/// A mark that `after` has more often than `before`.
pub fn added(before: &[u8], after: &[u8]) -> Option<String> {
    let mut gained: Vec<&[u8]> = ANY_MARK.find_iter(after).map(|mark| mark.as_bytes()).collect();
    if gained.is_empty() {
        return None;
    }
    for kept in ANY_MARK.find_iter(before) {
        if let Some(index) = gained.iter().position(|mark| *mark == kept.as_bytes()) {
            gained.swap_remove(index);
        }
    }
    gained.first().map(|mark| String::from_utf8_lossy(mark).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_mark_that_the_file_did_not_have_counts() {
        let cut = format!("abc{}\n", line_cut(9000));
        assert_eq!(added(b"abc", cut.as_bytes()).unwrap(), "[line cut; it has 9000 bytes]");
        assert_eq!(added(cut.as_bytes(), format!("new\n{cut}").as_bytes()), None);
        assert!(added(cut.as_bytes(), cut.repeat(2).as_bytes()).is_some());
        assert_eq!(added(b"", b"format!(\"[{count} bytes omitted; \")"), None);
    }
}
