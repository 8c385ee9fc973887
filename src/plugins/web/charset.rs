//! A page's bytes as text, in the encoding that it declares.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

/// How far into a page its own declaration is looked for.
const HEAD_BYTES: usize = 4096;

static IN_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i-u)charset\s*=\s*["']?([\w.:-]+)"#).expect("it is valid"));
static IN_PAGE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i-u)<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["']?([\w.:-]+)"#;
    Regex::new(pattern).expect("it is valid")
});

/// Blocks. `content_type` is the whole header. A page that declares nothing is read as UTF-8.
pub fn decode(body: &[u8], content_type: &str) -> String {
    // Other encodings hardly ever make valid UTF-8 beyond ASCII, while wrong declarations are common.
    let is_plainly_utf8 = !body.is_ascii() && str::from_utf8(body).is_ok();
    let head = &body[..body.len().min(HEAD_BYTES)];
    let in_header = declared(&IN_HEADER, content_type.as_bytes());
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let in_page = declared(&IN_PAGE, head).filter(|label| !label.starts_with("utf-16"));
    let mut labels = in_header.into_iter().chain(in_page);
    let encoding = labels.find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let (text, ..) = encoding.filter(|_| !is_plainly_utf8).unwrap_or(UTF_8).decode(body);
    text.into_owned()
}

fn declared(pattern: &Regex, text: &[u8]) -> Option<String> {
    Some(String::from_utf8_lossy(&pattern.captures(text)?[1]).to_ascii_lowercase())
}
