//! Gathers the styled text of one paragraph, heading or table cell, and where each part came from.

use std::ops::Range;

use pulldown_cmark::{CowStr, Event, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use crate::apps::tui::render::link;
use crate::apps::tui::render::text::flow::FlowCell;
use crate::apps::tui::render::theme::Theme;
use crate::support::text::{one_line, printable};

/// A mark that has found no partner within this many bytes is taken to be plain text.
const LONGEST_SPAN: usize = 1024;

pub struct Inline<'a> {
    source: &'a str,
    theme: &'a Theme,
    base: Style,
    runs: Vec<InlineRun>,
    open: Vec<OpenStyle<'a>>,
    /// Where the first event starts.
    start: Option<usize>,
    /// Where the first text starts that more source could still turn into markup.
    unsure: Option<usize>,
}

struct InlineRun {
    text: String,
    style: Style,
    at: usize,
    kind: RunKind,
}

#[derive(Clone, Copy, PartialEq)]
enum RunKind {
    /// The same bytes as the source, outside any markup.
    Bare,
    /// The same bytes as the source.
    Marked,
    /// Other bytes than the source, such as an entity.
    Decoded,
    /// A code span or an address.
    Unbreakable,
}

struct OpenStyle<'a> {
    style: Style,
    /// A link's address and the first run of its text.
    link: Option<(CowStr<'a>, usize)>,
}

impl<'a> Inline<'a> {
    pub fn new(source: &'a str, theme: &'a Theme, base: Style) -> Self {
        Self { source, theme, base, runs: Vec::new(), open: Vec::new(), start: None, unsure: None }
    }

    pub fn accepts(event: &Event) -> bool {
        let end = match event {
            Event::Start(tag) => tag.to_end(),
            Event::End(end) => *end,
            other => return *other != Event::Rule,
        };
        use TagEnd::{Emphasis, Image, Link, Strikethrough, Strong};
        matches!(end, Emphasis | Strong | Strikethrough | Link | Image)
    }

    pub fn take(&mut self, event: Event<'a>, range: Range<usize>) {
        self.start.get_or_insert(range.start);
        if range.end == self.source.len() && matches!(event, Event::Start(_) | Event::Code(_)) {
            // The next character may show that this did not end here.
            self.unsure.get_or_insert(range.start);
        }
        match event {
            Event::Start(tag) => self.enter(tag),
            Event::End(_) => self.leave(range),
            Event::Code(code) => {
                let mut style = self.style().patch(self.theme.style("markup.code"));
                if link::looks_like_path(&code) {
                    style = self.theme.link(style);
                }
                self.push(&code, style, range.start, RunKind::Unbreakable);
            }
            Event::Text(text) => {
                self.find_openers(range.clone());
                self.text(&text, range);
            }
            // The only way to break a line in a table cell.
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => {
                self.push("\n", self.base, range.start, RunKind::Decoded);
            }
            Event::Html(text) | Event::InlineHtml(text) => self.text(&text, range),
            // In a chat, a line break is meant as one.
            Event::SoftBreak | Event::HardBreak => {
                self.push("\n", self.base, range.start, RunKind::Decoded)
            }
            _ => {}
        }
    }

    pub fn unsure(&self) -> Option<usize> {
        self.unsure
    }

    pub fn into_line(self) -> Line<'static> {
        self.runs.into_iter().map(|run| Span::styled(run.text, run.style)).collect()
    }

    /// The cells whose source is at or after `from`, and the place of each in the source.
    pub fn cells(&self, from: usize) -> (Vec<FlowCell<'_>>, Vec<usize>) {
        let (mut cells, mut places) = (Vec::new(), Vec::new());
        for run in &self.runs {
            let exact = matches!(run.kind, RunKind::Bare | RunKind::Marked);
            let unbreakable = run.kind == RunKind::Unbreakable;
            for (index, text) in run.text.grapheme_indices(true) {
                let at = if exact { run.at + index } else { run.at };
                if at >= from {
                    cells.push(FlowCell { unbreakable, ..FlowCell::new(text, run.style) });
                    places.push(at);
                }
            }
        }
        while cells.pop_if(|cell| cell.text == "\n").is_some() {}
        let is_word = |cell: &FlowCell| cell.width < 2 && !matches!(cell.text, " " | "\n");
        for word in cells.chunk_by_mut(|a, b| is_word(a) && is_word(b)) {
            if word.windows(3).any(|three| three.iter().map(|cell| cell.text).eq([":", "/", "/"])) {
                self.mark_address(word);
            }
        }
        (cells, places)
    }

    /// Keeps a word that holds an address in one piece, and makes a link of the address.
    fn mark_address(&self, word: &mut [FlowCell]) {
        let address = link::address_in(&String::from_iter(word.iter().map(|cell| cell.text)));
        let mut at = 0;
        for cell in word {
            cell.unbreakable = true;
            if address.as_ref().is_some_and(|bytes| bytes.contains(&at)) {
                cell.style = self.theme.link(cell.style.patch(self.theme.style("markup.link")));
            }
            at += cell.text.len();
        }
    }

    /// The longest stretch of source before `limit` that the rest reads the same without.
    ///
    /// It ends at a letter outside any markup, so what is left still opens a paragraph.
    pub fn spent(&self, limit: usize) -> Option<Range<usize>> {
        let mut bare = self.runs.iter().rev().filter(|run| run.kind == RunKind::Bare);
        let end = bare.find_map(|run| {
            let shown = run.text.get(..limit.checked_sub(run.at)?).unwrap_or(&run.text);
            Some(run.at + shown.rfind(char::is_alphabetic)?)
        })?;
        Some(self.start?..end)
    }

    fn style(&self) -> Style {
        self.open.last().map_or(self.base, |open| open.style)
    }

    fn enter(&mut self, tag: Tag<'a>) {
        let (scope, link) = match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                ("markup.link", Some((dest_url, self.runs.len())))
            }
            Tag::Strong => ("markup.bold", None),
            Tag::Strikethrough => ("markup.strikethrough", None),
            _ => ("markup.italic", None),
        };
        self.open.push(OpenStyle { style: self.style().patch(self.theme.style(scope)), link });
    }

    fn leave(&mut self, range: Range<usize>) {
        let Some(OpenStyle { link: Some((url, first)), .. }) = self.open.pop() else { return };
        let url = one_line(&url);
        let label = self.runs[first..].iter().flat_map(|run| run.text.chars());
        if !url.is_empty() && !label.eq(url.chars()) {
            let at = self.source.floor_char_boundary(range.end - 1);
            let style = self.style().patch(self.theme.style("muted"));
            self.push(" ", self.style(), at, RunKind::Decoded);
            self.push(&format!("({url})"), style, at, RunKind::Unbreakable);
        }
    }

    fn text(&mut self, text: &str, range: Range<usize>) {
        let kind = match (self.source[range.clone()] == *text, self.open.is_empty()) {
            (true, true) => RunKind::Bare,
            (true, false) => RunKind::Marked,
            (false, _) => RunKind::Decoded,
        };
        self.push(text, self.style(), range.start, kind);
    }

    fn push(&mut self, text: &str, style: Style, at: usize, kind: RunKind) {
        // The source is clean, but an entity can stand for any character.
        self.runs.push(InlineRun { text: printable(text).replace('\t', " "), style, at, kind });
    }

    /// Looks in plain text for a mark that may yet open a span, a link, a tag, an entity or a table.
    fn find_openers(&mut self, range: Range<usize>) {
        let bytes = self.source.as_bytes();
        let recent = range.start.max(bytes.len().saturating_sub(LONGEST_SPAN))..range.end;
        let opener = recent.into_iter().find(|&at| {
            let leads = bytes.get(at + 1).is_none_or(|next| !next.is_ascii_whitespace());
            match bytes[at] {
                b'`' | b'[' | b'|' => true,
                b'*' | b'~' | b'<' => leads,
                b'&' => bytes[at + 1..].iter().all(|b| b.is_ascii_alphanumeric() || *b == b'#'),
                b'_' => leads && !bytes[..at].last().is_some_and(u8::is_ascii_alphanumeric),
                _ => false,
            }
        });
        self.unsure = self.unsure.or(opener);
    }
}
