//! Tells the files that the text tools cannot handle from those that they can.

/// Why a file that starts with these bytes is not plain text, and what to do instead.
pub fn why_not_text(start: &[u8], size: u64) -> Option<String> {
    if start.starts_with(b"%PDF-") {
        let advice = "get its text in bash with `pdftotext -layout FILE -` (from poppler), \
            or with Python's pypdf";
        return Some(format!("is a PDF; {advice}"));
    }
    if start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]) {
        return Some("is UTF-16 text; use `iconv -f UTF-16 -t UTF-8` on it in bash".to_owned());
    }
    if start[..start.len().min(8192)].contains(&0) {
        let advice = "inspect it with `file` or `od` in bash";
        return Some(format!("is a binary file of {size} bytes; {advice}"));
    }
    None
}
