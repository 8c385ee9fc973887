//! Pure functions from content to styled lines. Nothing here knows the terminal or the session.

pub mod diff;
pub mod highlight;
pub mod link;
pub mod markdown;
pub mod paint;
pub mod text;
pub mod theme;

/// Lines as text for a snapshot, with each styled span written as `‹style|text›`.
#[cfg(test)]
pub fn sketch(lines: &[ratatui::text::Line]) -> String {
    let line = |line: &ratatui::text::Line| -> String {
        let spans = text::flow::join(&text::flow::cells(line)).into_iter().map(|span| {
            let colors =
                [span.style.fg, span.style.bg].into_iter().flatten().map(|c| c.to_string());
            let attributes = span.style.add_modifier.iter_names().map(|(name, _)| name.to_owned());
            let style = colors.chain(attributes).collect::<Vec<_>>().join(" ").to_lowercase();
            if style.is_empty() { span.to_string() } else { format!("‹{style}|{span}›") }
        });
        spans.collect()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}
