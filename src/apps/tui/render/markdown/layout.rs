//! Turns blocks into rows, and says which rows no further source could change.
//!
//! Progress is kept as a place in the source, not a count of rows, so it survives a change of
//! width. Nesting is kept on a stack, not in calls, so any depth is safe.

use std::iter::Peekable;
use std::ops::Range;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::inline::Inline;
use super::table::Table;
use super::{cjk, code, code_text, fence_tag, line_start, parser};
use crate::apps::tui::render::highlight::{Highlighter, Language};
use crate::apps::tui::render::text::{self, concat, flow, line_width};
use crate::apps::tui::render::theme::Theme;

const GUTTER: &str = "  ";
/// A shorter paragraph stays live, since an underline may yet make it a heading.
const LONGEST_TITLE: usize = 80;

#[derive(Clone, Copy)]
pub struct Styling<'a> {
    pub width: usize,
    pub theme: &'a Theme,
    pub highlighter: &'a Highlighter,
}

/// What is carried from one layout of a growing source to the next.
#[derive(Clone, Copy, Default)]
pub struct Resume {
    /// Everything before this has been shown.
    pub from: usize,
    /// The number of the item that the source starts with, which may not be the one written.
    pub number: Option<u64>,
}

pub struct MarkdownRow {
    pub line: Line<'static>,
    /// Where its source starts.
    pub at: usize,
}

#[derive(Default)]
pub struct MarkdownPage {
    pub rows: Vec<MarkdownRow>,
    /// The rows that start before this are final.
    pub settled: usize,
    /// The first row of the first code block that has no grammar yet.
    pub awaits_grammar: Option<usize>,
    /// The places where parsing could start afresh.
    pub restarts: Vec<Restart>,
    /// A settled stretch of the last block that the rest of it reads the same without.
    pub spent: Range<usize>,
}

/// An outermost block, or an item of an outermost list.
pub struct Restart {
    pub start: usize,
    pub number: Option<u64>,
    pub first_row: usize,
}

enum Container {
    Quote,
    List {
        next: Option<u64>,
    },
    /// The marker is taken by the item's first row.
    Item {
        marker: Option<String>,
        indent: usize,
    },
}

/// The start of a block that holds text, and what goes before each of its rows.
struct Leaf {
    at: usize,
    first: Line<'static>,
    rest: Line<'static>,
    /// The width that the prefixes leave.
    room: usize,
}

/// Each event comes with the bytes of the source that it stands for.
type Events<'a> = Box<dyn Iterator<Item = (Event<'a>, Range<usize>)> + 'a>;

struct MarkdownLayout<'a> {
    source: &'a str,
    events: Peekable<Events<'a>>,
    styling: Styling<'a>,
    resume: Resume,
    containers: Vec<Container>,
    quotes: usize,
    /// The restart that has no row yet.
    opened: Option<(usize, Option<u64>)>,
    /// Whether the next leaf is set off by a blank row, whatever the source has.
    set_off: bool,
    page: MarkdownPage,
}

pub fn lay_out(source: &str, resume: Resume, styling: Styling) -> MarkdownPage {
    let disguised = cjk::disguise(source);
    let events = parser(&disguised).into_offset_iter();
    let events: Events = Box::new(
        events
            .map(|(event, bytes)| (cjk::restore(event, bytes.clone(), &disguised, source), bytes)),
    );
    let mut layout = MarkdownLayout {
        source,
        events: events.peekable(),
        styling,
        resume,
        containers: Vec::new(),
        quotes: 0,
        opened: None,
        set_off: false,
        page: MarkdownPage::default(),
    };
    let mut covered = 0;
    while let Some((_, range)) = layout.events.peek() {
        if layout.containers.is_empty() {
            let range = range.clone();
            layout.definitions(covered..range.start);
            covered = range.end;
            layout.open(range.start, None);
        }
        layout.block();
    }
    layout.definitions(covered..source.len());
    layout.page
}

impl<'a> MarkdownLayout<'a> {
    fn open(&mut self, at: usize, number: Option<u64>) {
        self.opened = Some((line_start(self.source, at), number));
        self.set_off |= self.containers.is_empty();
    }

    fn block(&mut self) {
        // The text of a tight list's item has no paragraph around it.
        if let Some((_, range)) = self.events.peek().filter(|(event, _)| Inline::accepts(event)) {
            let start = range.start;
            return self.paragraph(start);
        }
        let Some((event, range)) = self.events.next() else { return };
        match event {
            Event::Start(Tag::Paragraph) => self.paragraph(range.start),
            Event::Start(Tag::Heading { level, .. }) => {
                let inline = self.inline(self.style(&format!("markup.heading.{}", level as u8)));
                self.prose(range.start, &inline);
            }
            Event::Start(Tag::HtmlBlock) => {
                let inline = self.inline(Style::new());
                self.prose(range.start, &inline);
            }
            Event::Start(Tag::CodeBlock(kind)) => self.code(&kind, range),
            Event::Start(Tag::Table(alignments)) => self.table(alignments, range.start),
            Event::Rule => {
                let leaf = self.leaf(range.start);
                let rule = self.styling.theme.glyphs.rule.repeat(leaf.room);
                self.whole(&leaf, [Span::styled(rule, self.style("markup.rule")).into()]);
            }
            Event::Start(Tag::BlockQuote(_)) => {
                self.quotes += 1;
                self.containers.push(Container::Quote);
            }
            Event::Start(Tag::List(written)) => {
                let carried = self.resume.number.take();
                self.containers.push(Container::List { next: carried.or(written) });
            }
            Event::Start(Tag::Item) => self.item(range.start),
            Event::End(TagEnd::Item | TagEnd::List(_) | TagEnd::BlockQuote(_)) => {
                if let Some(Container::Item { marker: Some(_), .. }) = self.containers.last() {
                    let leaf = self.leaf(range.start);
                    self.whole(&leaf, [Line::default()]);
                }
                self.quotes -= usize::from(matches!(self.containers.pop(), Some(Container::Quote)));
            }
            _ => {}
        }
    }

    fn item(&mut self, at: usize) {
        let Some(Container::List { next }) = self.containers.last_mut() else { return };
        let number = *next;
        *next = number.map(|number| number + 1);
        if self.containers.len() == 1 {
            self.open(at, number);
        }
        let bullet = self.styling.theme.glyphs.bullet;
        let marker = number.map_or_else(|| format!("{bullet} "), |number| format!("{number}. "));
        self.containers
            .push(Container::Item { indent: text::width(&marker), marker: Some(marker) });
    }

    fn paragraph(&mut self, start: usize) {
        let glyphs = self.styling.theme.glyphs;
        let task = self.events.next_if(|(event, _)| matches!(event, Event::TaskListMarker(_)));
        if let Some((Event::TaskListMarker(done), _)) = task
            && let Some(Container::Item { marker: Some(marker), indent }) =
                self.containers.last_mut()
        {
            let number = if marker.starts_with(glyphs.bullet) { "" } else { marker.as_str() };
            *marker = format!("{number}{} ", if done { glyphs.checked } else { glyphs.unchecked });
            *indent = text::width(marker);
        }
        let inline =
            self.inline(if self.quotes > 0 { self.style("markup.quote") } else { Style::new() });
        self.prose(start, &inline);
        self.page.spent = inline.spent(self.page.settled).unwrap_or_default();
    }

    /// Shows the link definitions between blocks, which the parser keeps to itself. A stream has
    /// printed `[text][1]` before it learns the address, and would otherwise lose it.
    fn definitions(&mut self, gap: Range<usize>) {
        let Some(text) = self.source.get(gap.clone()) else { return };
        if !text.trim_start().starts_with('[') {
            return;
        }
        self.open(gap.end - text.trim_start().len(), None);
        let mut start = gap.start;
        for line in text.split_inclusive('\n') {
            if !line.trim().is_empty() {
                let mut inline = Inline::new(self.source, self.styling.theme, self.style("muted"));
                inline.take(Event::Text(line.into()), start..start + line.len());
                self.prose(start, &inline);
            }
            start += line.len();
        }
    }

    fn inline(&mut self, style: Style) -> Inline<'a> {
        let mut inline = Inline::new(self.source, self.styling.theme, style);
        while let Some((event, range)) = self.events.next_if(|(event, _)| Inline::accepts(event)) {
            inline.take(event, range);
        }
        inline
    }

    fn prose(&mut self, start: usize, inline: &Inline) {
        let leaf = self.leaf(start);
        let fresh = leaf.at >= self.resume.from;
        let (cells, places) = inline.cells(self.resume.from);
        if cells.is_empty() && !fresh {
            return;
        }
        let first = self.page.rows.len();
        for (index, row) in flow::rows(&cells, leaf.room).into_iter().enumerate() {
            let (prefix, at) = match index {
                0 if fresh => (&leaf.first, leaf.at),
                _ => (&leaf.rest, places[row.start]),
            };
            self.row(at, concat([prefix.clone(), flow::join(&cells[row]).into()]));
        }
        // A row depends on the first word of the next, so the row above any doubt stays live too.
        let short = fresh && self.source.len() - start < LONGEST_TITLE;
        let unsure = if short { start } else { inline.unsure().unwrap_or(usize::MAX) };
        let rows = &self.page.rows[first..];
        self.page.settled = rows[rows.partition_point(|row| row.at <= unsure).saturating_sub(2)].at;
    }

    fn table(&mut self, alignments: Vec<Alignment>, start: usize) {
        let mut table = Table { alignments, rows: Vec::new() };
        while let Some((event, _)) = self.events.next() {
            match event {
                Event::Start(Tag::TableHead | Tag::TableRow) => table.rows.push(Vec::new()),
                Event::Start(Tag::TableCell) => {
                    let style = if table.rows.len() == 1 {
                        self.style("markup.bold")
                    } else {
                        Style::new()
                    };
                    let cell = self.inline(style).into_line();
                    if let Some(row) = table.rows.last_mut() {
                        row.push(cell);
                    }
                }
                Event::End(TagEnd::Table) => break,
                _ => {}
            }
        }
        let leaf = self.leaf(start);
        if leaf.at >= self.resume.from {
            self.whole(&leaf, table.lines(leaf.room, self.styling.theme));
        }
    }

    fn code(&mut self, kind: &CodeBlockKind, range: Range<usize>) {
        let code = code_text(self.events.by_ref().map(|(event, _)| event));
        let lines: Vec<String> = code.lines().map(text::expand_tabs).collect();
        let tag = fence_tag(kind);
        let marked =
            matches!(self.containers.last(), Some(Container::Item { marker: Some(_), .. }));
        self.set_off |= !marked;
        let leaf = self.leaf(range.start);
        self.set_off = true;
        if (marked || tag.is_some()) && leaf.at >= self.resume.from {
            let label = Span::styled(tag.clone().unwrap_or_default(), self.style("markup.label"));
            let gutter = if marked { leaf.first } else { Line::default() };
            self.row(leaf.at, concat([gutter, label.into()]));
        }

        // Where each line starts, and then where the next would, if the last has its newline.
        let breaks =
            self.source[leaf.at..].match_indices('\n').map(|(index, _)| leaf.at + index + 1);
        let places = std::iter::once(leaf.at).chain(breaks).skip(usize::from(kind.is_fenced()));
        let places: Vec<usize> = places.take(lines.len() + 1).collect();
        let lines = &lines[..lines.len().min(places.len())];
        let first = places.partition_point(|&at| at < self.resume.from).min(lines.len());
        let language = tag.as_deref().and_then(Language::from_tag);
        let painted =
            code::paint(lines, first, places.len().saturating_sub(1), language, self.styling);
        for (line, &at) in painted.lines.into_iter().zip(&places[first..]) {
            self.row(at, line);
        }

        let (Some(&top), Some(&settled)) = (places.first(), places.get(painted.settled)) else {
            return;
        };
        let closed = places.get(lines.len()).is_some_and(|&fence| fence < range.end);
        self.page.settled = if closed { range.end } else { settled };
        if painted.awaits_grammar {
            self.page.awaits_grammar.get_or_insert(settled);
        } else if kind.is_fenced() {
            self.page.spent = top..places[painted.spent];
        }
    }

    /// Starts a block: sets it off from the last, and gives it the markers that are waiting.
    fn leaf(&mut self, start: usize) -> Leaf {
        let at = line_start(self.source, start);
        let Styling { width, theme, .. } = self.styling;
        let (mut first, mut rest) = (Vec::new(), Vec::new());
        // When deep nesting would crowd out the text, the outermost levels are left out.
        let mut indented = 0;
        for container in self.containers.iter_mut().rev() {
            let (head, tail) = match container {
                Container::List { .. } => continue,
                Container::Quote => {
                    let bar =
                        Span::styled(format!("{} ", theme.glyphs.bar), theme.style("markup.rule"));
                    (bar.clone(), bar)
                }
                Container::Item { marker, indent } => {
                    let spaces = Span::raw(" ".repeat(*indent));
                    let marker =
                        marker.take().map(|text| Span::styled(text, theme.style("markup.list")));
                    (marker.unwrap_or_else(|| spaces.clone()), spaces)
                }
            };
            indented += tail.width();
            if first.is_empty() || indented <= width / 2 {
                first.push(head);
                rest.push(tail);
            }
        }
        let prefix = |spans: Vec<Span<'static>>| -> Line<'static> {
            std::iter::once(Span::raw(GUTTER)).chain(spans.into_iter().rev()).collect()
        };
        let (first, rest) = (prefix(first), prefix(rest));

        // Spacing follows the line above, since a list that turned out loose could not be redrawn.
        let above = self.source[..at].lines().next_back();
        let spaced = above.is_some_and(|line| line.trim_matches([' ', '\t', '>']).is_empty());
        let leads = self.page.restarts.is_empty();
        if (std::mem::take(&mut self.set_off) || spaced) && !leads && at >= self.resume.from {
            let quoted = spaced && above.is_some_and(|line| line.contains('>'));
            let mut blank = if quoted { rest.spans.clone() } else { Vec::new() };
            while blank.pop_if(|span| span.content.trim().is_empty()).is_some() {}
            self.row(at, blank.into());
        }
        if let Some((start, number)) = self.opened.take() {
            self.page.restarts.push(Restart { start, number, first_row: at });
        }
        self.resume.number = None;
        self.page.settled = at;
        self.page.spent = 0..0;
        Leaf { at, room: width.saturating_sub(line_width(&rest)).max(1), first, rest }
    }

    /// Adds rows that are settled all together or not at all.
    fn whole(&mut self, leaf: &Leaf, lines: impl IntoIterator<Item = Line<'static>>) {
        if leaf.at >= self.resume.from {
            let prefixes = std::iter::once(&leaf.first).chain(std::iter::repeat(&leaf.rest));
            for (prefix, line) in prefixes.zip(lines) {
                self.row(leaf.at, concat([prefix.clone(), line]));
            }
        }
    }

    fn row(&mut self, at: usize, line: Line<'static>) {
        self.page.rows.push(MarkdownRow { line, at });
    }

    fn style(&self, scope: &str) -> Style {
        self.styling.theme.style(scope)
    }
}
