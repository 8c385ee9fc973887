//! Markdown as terminal lines, whole or as it streams in.
//!
//! Prose is wrapped to the width. Code, and a code span or URL too wide for a line, are left long:
//! the terminal soft-wraps them, so they copy as one line. `text::fold` turns them into rows.

mod cjk;
mod code;
mod inline;
mod layout;
mod stream;
mod table;
#[cfg(test)]
mod tests;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::text::Line;

use self::layout::{Resume, Styling};
pub use self::stream::{MarkdownStream, StreamedRows};
use super::highlight::Highlighter;
use super::theme::Theme;
use crate::support::text::{one_line, printable};

/// A whole document. Code whose grammar is not ready is plain.
pub fn render(
    text: &str,
    width: usize,
    theme: &Theme,
    highlighter: &Highlighter,
) -> Vec<Line<'static>> {
    let styling = Styling { width, theme, highlighter };
    let page = layout::lay_out(&printable(text), Resume::default(), styling);
    page.rows.into_iter().map(|row| row.line).collect()
}

/// A block of code as it was written, tabs and all.
#[derive(Debug, PartialEq, Eq)]
pub struct CodeBlock {
    pub language: Option<String>,
    /// Has no final newline, which would run a pasted command.
    pub source: String,
}

pub fn code_blocks(text: &str) -> Vec<CodeBlock> {
    let text = printable(text);
    let mut events = parser(&text);
    let mut blocks = Vec::new();
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(kind)) = event {
            let mut source = code_text(&mut events);
            source.truncate(source.trim_end_matches('\n').len());
            blocks.push(CodeBlock { language: fence_tag(&kind), source });
        }
    }
    blocks
}

fn parser(text: &str) -> Parser<'_> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(text, options)
}

/// Takes the rest of a code block from `events`.
fn code_text<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let mut code = String::new();
    for event in events.take_while(|event| *event != Event::End(TagEnd::CodeBlock)) {
        if let Event::Text(text) = event {
            code.push_str(&text);
        }
    }
    code
}

/// The `rust` of a fence marked `rust,ignore` or `rust title="a.rs"`.
fn fence_tag(kind: &CodeBlockKind) -> Option<String> {
    let CodeBlockKind::Fenced(info) = kind else { return None };
    one_line(info).split([' ', ',']).next().filter(|tag| !tag.is_empty()).map(str::to_owned)
}

/// Where the line that holds `at` starts.
fn line_start(source: &str, at: usize) -> usize {
    source[..at].rfind('\n').map_or(0, |newline| newline + 1)
}
