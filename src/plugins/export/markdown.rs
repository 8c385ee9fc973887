//! A session as Markdown. Its text keeps code, lists and emphasis, and can bring no HTML, image or
//! link, nor pass for the export's own headings.

use super::Document;
use crate::log::PassageRole;

pub struct Markdown;

impl Document for Markdown {
    fn start(title: &str, facts: &[(&str, String)]) -> String {
        let fact = |(name, value): &(&str, String)| format!("- {name}: {}\n", escape(value));
        format!("# {}\n\n{}", escape(title), String::from_iter(facts.iter().map(fact)))
    }

    fn passage(voice: &PassageRole, label: &str, text: &str) -> String {
        let label = escape(label.trim());
        match voice {
            PassageRole::User | PassageRole::Assistant => {
                format!("\n## {label}\n\n{}", prose(text))
            }
            PassageRole::Trouble => {
                format!("\n**{label}:** {}\n", escape(&text.replace('\n', " ")))
            }
            _ => format!("\n**{label}**\n\n{}", fenced("", text)),
        }
    }
}

fn escape(text: &str) -> String {
    escape_all_of("\\`<[&~*", text)
}

fn escape_all_of(special: &str, text: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn fenced(language: &str, text: &str) -> String {
    crate::support::text::fenced(language, text) + "\n"
}

/// Each fence is written afresh and every other backtick is paired or escaped, so that no reader
/// can take for markup what was left alone here as code.
fn prose(text: &str) -> String {
    let (mut written, mut lines) = (String::new(), text.lines());
    while let Some(line) = lines.next() {
        let info = line.trim_start().trim_start_matches('`');
        let ticks = line.trim_start().len() - info.len();
        if ticks < 3 || info.contains('`') {
            written += &prose_line(line);
            continue;
        }
        let closes =
            |line: &str| line.trim().len() >= ticks && line.trim().chars().all(|c| c == '`');
        let code: Vec<_> = lines.by_ref().take_while(|line| !closes(line)).collect();
        let language: String =
            info.trim().chars().take_while(char::is_ascii_alphanumeric).collect();
        written += &fenced(&language, &code.join("\n"));
    }
    written
}

fn prose_line(line: &str) -> String {
    let plain = |text: &str| escape_all_of("\\`<[&~", text);
    let start = line.trim_start();
    let is_underline = !start.is_empty() && start.trim_end().chars().all(|c| c == '=' || c == '-');
    if is_underline {
        return format!("\\{start}\n");
    }
    let (mut written, mut rest) = (String::new(), line);
    if start.starts_with('#') && !start.starts_with("###") {
        (written, rest) = ("##".to_owned(), start);
    }
    while let Some((before, after)) = rest.split_once('`')
        && let Some((code, after)) = after.split_once('`')
    {
        written += &plain(before);
        // A bare URL would swallow the first backtick, and a table's `|` would part the two.
        let word = written.rsplit(' ').next().unwrap_or_default();
        let is_safe = !code.is_empty() && !code.contains('|') && !word.contains(['.', ':', '`']);
        let span = format!("`{code}`");
        written += &if is_safe && !after.starts_with('`') { span } else { plain(&span) };
        rest = after;
    }
    written + &plain(rest) + "\n"
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn ordinary_markdown_is_kept() {
        let text = "Use **`Vec<T>`**:\n\n- one\n\n```rust\nlet a = b[0] < 1;\n```\n### Done\n";
        assert_eq!(prose(text), text);
    }

    #[test]
    fn no_mixture_brings_markup_or_swallows_what_follows() {
        let parts = [
            "`", "`", "```", "~~~", "\n", "\n", " ", "    ", "\t", "<b>", "<!--", "![a](b)", "\\",
            "|", "- ", "> ", "x", "[a]: b", "<a:b>", "|-|",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..14).filter_map(|_| rng.choice(parts)).collect();
            let page = [PassageRole::Assistant, PassageRole::Reasoning, PassageRole::Trouble]
                .map(|voice| Markdown::passage(&voice, &text.replace('\n', " "), &text))
                .concat()
                + "\nthe end";
            let events: Vec<_> = Parser::new_ext(&page, Options::ENABLE_TABLES).collect();
            let is_markup = |event: &Event| {
                matches!(event, Event::Html(_) | Event::InlineHtml(_))
                    || matches!(event, Event::Start(Tag::Link { .. } | Tag::Image { .. }))
            };
            assert!(!events.iter().any(is_markup), "{text:?}");
            assert_eq!(events[events.len() - 3], Event::Start(Tag::Paragraph), "{text:?}");
        }
    }
}
