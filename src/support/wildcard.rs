//! Patterns in which `*` stands for any text, and nothing else is special.

pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut text) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) else {
        return false;
    };
    for piece in middle.split('*') {
        let Some((_, after)) = text.split_once(piece) else { return false };
        text = after;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_spans_anything_and_pieces_do_not_overlap() {
        assert!(matches("*", "") && matches("git * main", "git push a/b main"));
        assert!(matches("*a*b*", "xaybz") && matches("a**", "a") && matches("[a]", "[a]"));
        assert!(!matches("ab*ba", "aba") && !matches("*b*a*", "ab") && !matches("a", "ab"));
    }
}
