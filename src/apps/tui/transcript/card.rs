//! A tool call: what ran, how it ended, and a few lines of what it showed. All of it is the tool's
//! own data.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Line;

use super::changed::ChangedFiles;
use super::detail::Detail;
use super::heading::Heading;
use crate::apps::tui::render::highlight::Language;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::render::{diff, link, markdown};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, clock, indent};
use crate::log::{Activity, Body, CallId, Card, CheckItem, CheckState, Millis};
use crate::seams::changes::LineCounts;
use crate::support::text::{one_line, visible};

pub(super) const BODY_INDENT: usize = 6;
const NEST_INDENT: usize = 4;
const MARKDOWN: &str = "markdown";
const RECENT_CALLS: usize = 5;
/// How much of a running call's output is kept for its last lines.
const LIVE_BYTES: usize = 4096;
/// While a call runs, its title is laid out for every frame, and only its end can be on the screen.
const LIVE_TITLE_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct ToolCard {
    pub id: CallId,
    name: String,
    pub(super) title: String,
    pub(super) since: Millis,
    output: String,
    /// Shared, so that the pager's copy of a card costs little.
    end: Option<Arc<CallEnd>>,
    pub(super) changed: Option<ChangedFiles>,
    /// The calls that it made, if it is a program.
    inner: Vec<Self>,
    /// The user ran it to see its output, so little of that is folded away.
    pub generous: bool,
    pub note: String,
}

struct CallEnd {
    time: Millis,
    /// What the model was told, or the error.
    told: Result<String, String>,
    card: Card,
}

impl ToolCard {
    pub fn new(id: CallId, name: String, title: String, since: Millis) -> Self {
        Self {
            id,
            name,
            title,
            since,
            output: String::new(),
            end: None,
            changed: None,
            inner: Vec::new(),
            generous: false,
            note: String::new(),
        }
    }

    pub(super) fn nest(&mut self, inner: Self) {
        self.inner.push(inner);
    }

    /// This card, or one inside it.
    pub(super) fn find(&mut self, id: &CallId) -> Option<&mut Self> {
        if self.id == *id { Some(self) } else { self.inner.iter_mut().rfind(|it| it.id == *id) }
    }

    pub fn is_running(&self) -> bool {
        self.end.is_none()
    }

    /// Time that the call spent waiting for the user is not its own.
    pub fn restart_clock(&mut self, now: Millis) {
        self.since = now;
    }

    pub fn progress(&mut self, text: &str) {
        self.output += text;
        let excess = self.output.ceil_char_boundary(self.output.len().saturating_sub(LIVE_BYTES));
        self.output.drain(..excess);
    }

    pub fn finish(&mut self, outcome: Result<(String, Card), String>, time: Millis) {
        let (told, card) = match outcome {
            // The body is shown in place of what the model was told.
            Ok((_, card)) if card.body.is_some() => (Ok(String::new()), card),
            Ok((text, card)) => (Ok(text), card),
            Err(error) => (Err(error), Card { failed: true, ..Card::default() }),
        };
        self.output.clear();
        for open in self.inner.iter_mut().filter(|inner| inner.is_running()) {
            open.finish(Err("interrupted".to_owned()), time);
        }
        self.end = Some(Arc::new(CallEnd { time, told, card }));
    }

    /// How it looked at the files, if that is all that there is to say of it.
    pub(super) fn look(&self) -> Option<Activity> {
        let card = &self.end.as_ref()?.card;
        let is_quiet = !card.failed && self.note.is_empty();
        card.activity.filter(|activity| is_quiet && *activity != Activity::Write)
    }

    fn body(&self) -> Option<&Body> {
        self.end.as_ref()?.card.body.as_ref()
    }

    /// All the text that it can show.
    pub(super) fn texts(&self) -> Vec<&str> {
        let mut texts = vec![&*self.name, &self.title, &self.output, &self.note];
        if let Some(CallEnd { told: Ok(told) | Err(told), card, .. }) = self.end.as_deref() {
            texts.extend([&**told, &card.summary]);
        }
        match self.body() {
            Some(Body::Output { text } | Body::Code { text, .. }) => texts.push(text),
            Some(Body::Diff { unified, .. }) => texts.push(unified),
            Some(Body::Checklist { items }) => texts.extend(items.iter().map(|it| &*it.content)),
            None => {}
        }
        texts.extend(self.changed.iter().flat_map(|it| &it.files).map(|file| &*file.path));
        texts.extend(self.inner.iter().flat_map(Self::texts));
        texts
    }

    /// The grammar that it should wait for, since a printed line cannot be coloured later.
    pub(super) fn language(&self) -> Option<Language> {
        let inner = || self.inner.iter().find_map(Self::language);
        inner().or_else(|| self.own_language())
    }

    fn own_language(&self) -> Option<Language> {
        match self.body()? {
            Body::Diff { path, .. } => Language::from_path(path),
            Body::Code { language, .. } => Language::from_tag(language),
            _ => None,
        }
    }

    pub(super) fn view(&self, canvas: &Canvas, detail: Detail) -> Lines {
        if let Some(Body::Checklist { items }) = self.body()
            && detail == Detail::Brief
            && self.note.is_empty()
        {
            return vec![progress_row(items, canvas)];
        }
        let inner = canvas.narrowed(BODY_INDENT);
        let mut body = match detail {
            Detail::Brief => self.brief_body(&inner),
            Detail::Full => self.full_body(&inner),
        };
        if canvas.plain && self.is_running() {
            body.clear();
        }
        body.extend(self.changed.iter().flat_map(|changed| changed.view(&inner, detail)));
        if !self.note.is_empty() {
            let note = one_line(&self.note.replace('\n', " "));
            body.extend(inner.paragraph(Line::default(), "warning", &note));
        }
        let nested = indent(self.nested(&canvas.narrowed(NEST_INDENT), detail), NEST_INDENT);
        [self.heading(canvas, detail), nested, indent(body, BODY_INDENT)].concat()
    }

    /// In brief, a long run of calls keeps its last few, and those with a change or a note.
    fn nested(&self, canvas: &Canvas, detail: Detail) -> Lines {
        if canvas.plain && self.is_running() {
            return Vec::new();
        }
        let recent = self.inner.len().saturating_sub(RECENT_CALLS);
        let is_edit =
            |card: &Self| matches!(card.body(), Some(Body::Diff { .. })) || card.changed.is_some();
        let shown = self.inner.iter().enumerate().filter(|(at, card)| {
            let matters = is_edit(card) || !card.note.is_empty();
            matches!(detail, Detail::Full) || *at >= recent || !self.is_running() && matters
        });
        let shown: Vec<_> = shown.map(|(_, card)| card.view(canvas, detail)).collect();
        let hidden = self.inner.len() - shown.len();
        let more = (hidden > 0).then(|| canvas.more(hidden, "more call", Some("transcript.pager")));
        [indent(more, 2), shown.concat()].concat()
    }

    fn heading(&self, canvas: &Canvas, detail: Detail) -> Lines {
        let glyphs = canvas.theme.glyphs;
        let (scope, glyph, word) = match &self.end {
            None => ("accent", glyphs.running, "Running"),
            Some(end) if end.card.failed => ("error", glyphs.failed, "Failed:"),
            Some(_) => ("success", glyphs.done, "Tool:"),
        };
        let mark = if canvas.plain { format!("{word} ") } else { format!("  {glyph} ") };
        let name = one_line(&self.name);
        let name = if self.title.is_empty() { name } else { format!("{name:<4}  ") };
        let lead = concat([canvas.styled(scope, mark), canvas.styled("tool.name", name)]);
        let (summary, time) = match &self.end {
            None if canvas.plain || canvas.since(self.since) < 1000 => Default::default(),
            None => (String::new(), clock(canvas.since(self.since))),
            Some(end) => {
                (one_line(&end.card.summary), duration(end.time.saturating_sub(self.since)))
            }
        };
        let gap = if summary.is_empty() || time.is_empty() { "" } else { "  " };
        let summary = match LineCounts::of_summary(&summary) {
            Some(lines) => diff::counts(lines.added, lines.removed, canvas.theme),
            None => canvas.styled(if scope == "error" { scope } else { "muted" }, summary),
        };
        let outcome = concat([summary, gap.into(), canvas.styled("muted", time)]);
        // What a program did is in the calls under it, so in brief its text can be cut.
        if detail == Detail::Brief && !self.inner.is_empty() {
            let title = one_line(&self.title[..self.title.floor_char_boundary(2000)]);
            return vec![canvas.readable().spread(concat([lead, title.into()]), outcome)];
        }
        let unseen = if self.is_running() && detail == Detail::Brief {
            self.title.ceil_char_boundary(self.title.len().saturating_sub(LIVE_TITLE_BYTES))
        } else {
            0
        };
        let title_style =
            if self.has_link_for_title() { canvas.theme.link(Style::new()) } else { Style::new() };
        Heading { lead, title: &self.title[unseen..], title_style, outcome }.rows(canvas)
    }

    fn has_link_for_title(&self) -> bool {
        let is_one_word = !self.title.contains(char::is_whitespace);
        match self.body() {
            Some(Body::Diff { path, .. }) => *path == self.title,
            _ if self.look() == Some(Activity::Read) => is_one_word,
            _ => is_one_word && link::address_in(&self.title) == Some(0..self.title.len()),
        }
    }

    fn brief_body(&self, canvas: &Canvas) -> Lines {
        let Some(CallEnd { told, card, .. }) = self.end.as_deref() else {
            return tail(&self.output, 4, "tool.output", canvas).1;
        };
        let more =
            |count| (count > 0).then(|| canvas.more(count, "more line", Some("transcript.pager")));
        let (mut rows, most) = match (told, &card.body) {
            // The rest is advice for the model, which the note gives in the user's terms.
            (Err(error), _) if !self.note.is_empty() => {
                let first = reason(error).lines().next().unwrap_or_default();
                (canvas.paragraph(Line::default(), "error", first), 6)
            }
            (Err(error), _) => (canvas.paragraph(Line::default(), "error", reason(error)), 6),
            (_, Some(Body::Output { text })) => {
                let most = if self.generous {
                    100
                } else if card.failed {
                    8
                } else {
                    4
                };
                // Why a command failed is worth reading, so it is not dimmed.
                let scope = if card.failed { "ui.item" } else { "tool.output" };
                let (hidden, rows) = tail(text, most, scope, canvas);
                return more(hidden).into_iter().chain(rows).collect();
            }
            (_, Some(Body::Diff { path, unified })) => {
                let Canvas { width, theme, highlighter, .. } = *canvas;
                (diff::render_changed_lines(path, unified, width, theme, highlighter), 30)
            }
            (_, Some(Body::Code { language, text })) if language == MARKDOWN => {
                return document(text, canvas);
            }
            (_, Some(body)) => (body_rows(body, canvas), 30),
            (_, None) => return Vec::new(),
        };
        if rows.len() > most + 1 {
            // A row that counts the lines which were not kept stands for all of them.
            let hidden =
                rows.split_off(most).len() + lines_not_kept(card.body.as_ref()).saturating_sub(1);
            rows.extend(more(hidden));
        }
        rows
    }

    fn full_body(&self, canvas: &Canvas) -> Lines {
        let output = |text: &str| body_rows(&Body::Output { text: text.to_owned() }, canvas);
        match self.end.as_ref().map(|end| (&end.told, &end.card.body)) {
            None => output(&self.output),
            Some((Err(error), _)) => canvas.paragraph(Line::default(), "error", reason(error)),
            Some((_, Some(Body::Code { language, text }))) if language == MARKDOWN => {
                document(text, canvas)
            }
            Some((_, Some(body))) => body_rows(body, canvas),
            Some((Ok(told), None)) => output(told),
        }
    }
}

/// A long diff is logged without its end, and says how much that was.
fn lines_not_kept(body: Option<&Body>) -> usize {
    let Some(Body::Diff { unified, .. }) = body else { return 0 };
    let last = unified.lines().next_back().and_then(|line| line.strip_prefix("\\ "));
    last.and_then(|remark| remark.strip_suffix(" more lines")?.parse().ok()).unwrap_or(0)
}

/// `✓ 2 of 3  Run the tests`
fn progress_row(items: &[CheckItem], canvas: &Canvas) -> Line<'static> {
    let with = |status| items.iter().filter(move |item| item.status == status);
    let done = with(CheckState::Completed).count();
    let next = with(CheckState::InProgress).chain(with(CheckState::Pending)).next();
    let next = next.map_or_else(|| "All done".to_owned(), |item| one_line(&item.content));
    let mark = if canvas.plain {
        "Tasks: ".to_owned()
    } else {
        format!("  {} ", canvas.theme.glyphs.tick)
    };
    let count = canvas.styled("muted", format!("{done} of {}  ", items.len()));
    canvas.narrowed(1).clip(concat([canvas.styled("accent", mark), count, next.into()]))
}

/// Markdown, such as a plan, rendered behind a bar.
fn document(text: &str, canvas: &Canvas) -> Lines {
    let width = canvas.narrowed(1).readable().width;
    let bar = canvas.styled("markup.rule", if canvas.plain { "" } else { canvas.theme.glyphs.bar });
    let lines = markdown::render(text, width, canvas.theme, canvas.highlighter);
    let rows = lines.into_iter().flat_map(|line| text::fold(line, width));
    rows.map(|row| concat([bar.clone(), row])).collect()
}

/// The whole of a body, in rows that fit the canvas.
pub fn body_rows(body: &Body, canvas: &Canvas) -> Lines {
    let Canvas { width, theme, highlighter, .. } = *canvas;
    let fold = |lines: Lines| lines.into_iter().flat_map(|line| text::fold(line, width)).collect();
    match body {
        Body::Output { text } => fold(text::lines(text.trim_end(), theme.style("tool.output"))),
        Body::Diff { path, unified } => diff::render(path, unified, width, theme, highlighter),
        Body::Code { language, text } => {
            let lines: Vec<_> = visible(text).lines().map(text::expand_tabs).collect();
            let coloured = Language::from_tag(language)
                .and_then(|language| highlighter.highlight(language, &lines, theme).ok());
            coloured.map_or_else(|| exact(text, canvas), fold)
        }
        Body::Checklist { items } => {
            let row = |item: &CheckItem| {
                let (glyph, scope) = match item.status {
                    CheckState::Pending => (theme.glyphs.unchecked, "ui.item"),
                    CheckState::InProgress => (theme.glyphs.in_progress, "accent"),
                    CheckState::Completed => (theme.glyphs.checked, "muted"),
                };
                canvas.paragraph(canvas.styled(scope, format!("{glyph} ")), scope, &item.content)
            };
            items.iter().flat_map(row).collect()
        }
    }
}

/// `text` with nothing hidden and nothing cut.
fn exact(text: &str, canvas: &Canvas) -> Lines {
    let lines: Vec<_> = visible(text).lines().map(text::expand_tabs).collect();
    lines.into_iter().flat_map(|line| text::fold(line, canvas.width)).collect()
}

/// How many lines come before the last `most`, and those, a row each.
fn tail(text: &str, most: usize, scope: &str, canvas: &Canvas) -> (usize, Lines) {
    let mut lines =
        text::lines(text.trim_end().trim_start_matches('\n'), canvas.theme.style(scope));
    // Saying that one line is hidden takes as much room as showing it.
    let hidden = if lines.len() == most + 1 { 0 } else { lines.len().saturating_sub(most) };
    (hidden, lines.drain(hidden..).map(|line| canvas.clip(line)).collect())
}

fn reason(error: &str) -> &str {
    error.strip_prefix("Error: ").unwrap_or(error)
}

/// Nothing for a call that was over in a blink.
fn duration(millis: Millis) -> String {
    match millis {
        ..100 => String::new(),
        100..10_000 => format!("{:.1}s", millis as f64 / 1000.0),
        _ => clock(millis),
    }
}
