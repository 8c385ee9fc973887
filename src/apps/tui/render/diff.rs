//! Draws the hunks of a unified diff, with line numbers, syntax colours and changed words marked.

use std::time::{Duration, Instant};

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use similar::DiffTag;
use unicode_segmentation::UnicodeSegmentation;

use super::highlight::{Highlighter, Language};
use super::text::{self, concat, flow};
use super::theme::Theme;
use crate::support::text::visible;

/// How long one diff may spend looking for changed words.
const WORD_BUDGET: Duration = Duration::from_millis(200);
/// The hunks after this much text are not highlighted.
const HIGHLIGHT_BUDGET: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum DiffRowKind {
    Context,
    Removed,
    Added,
    /// Not a line of the file: "No newline at end of file", or junk.
    Note,
}

impl DiffRowKind {
    fn tint(self, theme: &Theme) -> Option<Style> {
        match self {
            Self::Removed => theme.tint("tint.removed"),
            Self::Added => theme.tint("tint.added"),
            Self::Context | Self::Note => None,
        }
    }

    /// The style of the changed words in a line that was added or removed.
    fn word_style(self, theme: &Theme) -> Style {
        let side = if self == Self::Added { "added" } else { "removed" };
        let on_tint = self.tint(theme).and_then(|_| theme.tint(&format!("tint.{side}.word")));
        on_tint.unwrap_or_else(|| theme.style(&format!("diff.{side}.word")))
    }
}

#[derive(Clone)]
pub struct DiffRow {
    pub kind: DiffRowKind,
    /// In the old file if removed, and otherwise in the new.
    pub number: Option<u64>,
    pub text: String,
    line: Line<'static>,
}

/// The rows of `unified`, with no indent and none wider than `width`. Nothing in it is hidden.
///
/// Code is plain if its grammar is not ready; `Highlighter::prepare` tells beforehand.
pub fn render(
    path: &str,
    unified: &str,
    width: usize,
    theme: &Theme,
    highlighter: &Highlighter,
) -> Vec<Line<'static>> {
    let hunks = styled_hunks(path, unified, theme, highlighter);
    let digits = digits(&hunks);
    let gap = Span::styled(format!("{:>digits$}", theme.glyphs.ellipsis), theme.style("muted"));
    let mut lines = Vec::new();
    for hunk in hunks {
        if !lines.is_empty() {
            lines.push(text::clip(gap.clone(), width, theme));
        }
        lines.extend(hunk.into_iter().flat_map(|row| draw(row, digits, width, theme)));
    }
    lines
}

/// Like [`render`], with only the lines that changed. Lines that were added or removed with nothing
/// in their place keep the line above, which tells where they are.
pub fn render_changed_lines(
    path: &str,
    unified: &str,
    width: usize,
    theme: &Theme,
    highlighter: &Highlighter,
) -> Vec<Line<'static>> {
    let hunks = styled_hunks(path, unified, theme, highlighter);
    let digits = digits(&hunks);
    let rows: Vec<_> = hunks.into_iter().flatten().collect();
    let is_kept = |at: usize| {
        if rows[at].kind != DiffRowKind::Context {
            return true;
        }
        let change = rows[at + 1..].iter().take_while(|row| row.kind != DiffRowKind::Context);
        let has = |kind| change.clone().any(|row| row.kind == kind);
        has(DiffRowKind::Added) != has(DiffRowKind::Removed) && !rows[at].text.trim().is_empty()
    };
    let kept: Vec<_> = (0..rows.len()).map(is_kept).collect();
    let rows = rows.into_iter().zip(kept).filter(|(_, is_kept)| *is_kept);
    rows.flat_map(|(row, _)| draw(row, digits, width, theme)).collect()
}

/// The lines of each hunk, for a view that arranges them itself and has [`draw`] draw each.
pub fn styled_hunks(
    path: &str,
    unified: &str,
    theme: &Theme,
    highlighter: &Highlighter,
) -> Vec<Vec<DiffRow>> {
    let mut hunks = parse(unified);
    if let Some(language) = Language::from_path(path) {
        let mut bytes = 0;
        for hunk in &mut hunks {
            bytes += hunk.iter().map(|row| row.text.len()).sum::<usize>();
            if bytes <= HIGHLIGHT_BUDGET {
                highlight(hunk, language, theme, highlighter);
            }
        }
    }
    let deadline = Instant::now() + WORD_BUDGET;
    for hunk in &mut hunks {
        mark_words(hunk, deadline, theme);
    }
    hunks
}

/// The width of the highest line number.
fn digits(hunks: &[Vec<DiffRow>]) -> usize {
    let highest = hunks.iter().flatten().filter_map(|row| row.number).max();
    highest.map_or(0, |number| number.to_string().len())
}

/// The first `most` lines of `unified`, and a note of how many more there are.
pub fn shortened(unified: &str, most: usize) -> String {
    let mut lines = unified.split_inclusive('\n');
    let mut start: String = lines.by_ref().take(most).collect();
    if let more @ 1.. = lines.count() {
        start += &format!("\\ {more} more lines\n");
    }
    start
}

/// `+3 -1`
pub fn counts(added: u64, removed: u64, theme: &Theme) -> Line<'static> {
    Line::from(vec![
        Span::styled(format!("+{added}"), theme.style("diff.added")),
        Span::styled(format!(" -{removed}"), theme.style("diff.removed")),
    ])
}

/// A path on one line, with nothing hidden in it.
pub fn name(path: &str) -> String {
    visible(path).replace('\n', "\\n").replace('\t', "\\t")
}

fn parse(unified: &str) -> Vec<Vec<DiffRow>> {
    let mut hunks = Vec::new();
    let mut hunk = Vec::new();
    let (mut old, mut new) = (None, None);
    let count =
        |next: &mut Option<u64>| std::mem::replace(next, next.and_then(|n| n.checked_add(1)));
    for line in unified.lines() {
        if let Some(starts) = header(line) {
            (old, new) = (Some(starts.0), Some(starts.1));
            hunks.push(std::mem::take(&mut hunk));
            continue;
        }
        let (kind, number, text) = match line.split_at_checked(1) {
            Some(("-", text)) => (DiffRowKind::Removed, count(&mut old), text),
            Some(("+", text)) => (DiffRowKind::Added, count(&mut new), text),
            Some((" ", text)) => {
                count(&mut old);
                (DiffRowKind::Context, count(&mut new), text)
            }
            _ => (DiffRowKind::Note, None, line),
        };
        let text = text::expand_tabs(&visible(text));
        hunk.push(DiffRow { kind, number, line: Line::raw(text.clone()), text });
    }
    hunks.push(hunk);
    hunks.retain(|hunk| !hunk.is_empty());
    hunks
}

/// The first old and new line numbers of `@@ -a,b +c,d @@`.
fn header(line: &str) -> Option<(u64, u64)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let start = |range: &str| range.split(',').next()?.parse().ok();
    Some((start(old)?, start(new)?))
}

/// Highlights the old and the new text apart, since together they are not a program.
fn highlight(hunk: &mut [DiffRow], language: Language, theme: &Theme, highlighter: &Highlighter) {
    for side in [DiffRowKind::Removed, DiffRowKind::Added] {
        let rows: Vec<&mut DiffRow> = hunk
            .iter_mut()
            .filter(|row| row.kind == side || row.kind == DiffRowKind::Context)
            .collect();
        let source: Vec<&str> = rows.iter().map(|row| row.text.as_str()).collect();
        let Ok(lines) = highlighter.highlight(language, &source, theme) else { return };
        let on_tint = side
            .tint(theme)
            .and_then(|_| highlighter.highlight(language, &source, &theme.on_tint()).ok());
        let mut on_tint = on_tint.into_iter().flatten();
        for (row, line) in rows.into_iter().zip(lines) {
            row.line = on_tint.next().filter(|_| row.kind == side).unwrap_or(line);
        }
    }
}

/// Pairs each run of removed lines with the added lines after it, and marks what differs.
fn mark_words(hunk: &mut [DiffRow], deadline: Instant, theme: &Theme) {
    for change in hunk.split_mut(|row| row.kind == DiffRowKind::Context) {
        let (removed, added): (Vec<_>, Vec<_>) = (change.iter_mut())
            .filter(|row| row.kind != DiffRowKind::Note)
            .partition(|row| row.kind == DiffRowKind::Removed);
        for (old, new) in removed.into_iter().zip(added).take_while(|_| Instant::now() < deadline) {
            if let Some([gone, come]) = changed_bytes(&old.text, &new.text, deadline) {
                old.line = emphasise(&old.line, &gone, old.kind.word_style(theme));
                new.line = emphasise(&new.line, &come, new.kind.word_style(theme));
            }
        }
    }
}

/// For each byte of each line, whether it changed. Lines with little in common have no answer.
fn changed_bytes(old: &str, new: &str, deadline: Instant) -> Option<[Vec<bool>; 2]> {
    let (old, new) = (words(old), words(new));
    let ops = crate::support::diff::operations(&old, &new, Some(deadline));
    let mut changed = [Vec::new(), Vec::new()];
    let (mut same, mut all) = (0, 0);
    for (tag, old_range, new_range) in ops.iter().map(|op| op.as_tag_tuple()) {
        for (flags, words) in changed.iter_mut().zip([&old[old_range], &new[new_range]]) {
            for word in words {
                flags.extend(std::iter::repeat_n(tag != DiffTag::Equal, word.len()));
                all += word.trim().len();
                same += if tag == DiffTag::Equal { word.trim().len() } else { 0 };
            }
        }
    }
    (same * 2 >= all).then_some(changed)
}

/// Identifiers, and every other character alone.
fn words(text: &str) -> Vec<&str> {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let joins = |at: usize| text.as_bytes()[at - 1..=at].iter().copied().all(is_word);
    let starts = text.grapheme_indices(true).map(|(at, _)| at).filter(|&at| at == 0 || !joins(at));
    let bounds: Vec<usize> = starts.chain([text.len()]).collect();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

fn emphasise(line: &Line, changed: &[bool], style: Style) -> Line<'static> {
    let mut cells = flow::cells(line);
    let mut at = 0;
    for cell in &mut cells {
        if changed.get(at) == Some(&true) {
            cell.style = style;
        }
        at += cell.text.len();
    }
    flow::join(&cells).into()
}

pub fn draw(row: DiffRow, digits: usize, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let (sign, style) = match row.kind {
        DiffRowKind::Context => (' ', Style::new()),
        DiffRowKind::Removed => ('-', theme.style("diff.removed")),
        DiffRowKind::Added => ('+', theme.style("diff.added")),
        DiffRowKind::Note => (' ', theme.style("muted")),
    };
    let tint = row.kind.tint(theme);
    let style = tint.unwrap_or(style);
    let gutter_style = theme.style(if tint.is_some() { "tint.gutter" } else { "diff.gutter" });
    let gutter = |number: Option<u64>| {
        let number = number.map(|number| number.to_string()).unwrap_or_default();
        let number = Span::styled(format!("{number:>digits$} "), gutter_style);
        Line::from(vec![number, Span::styled(sign.to_string(), style)])
    };
    let code = concat([row.line.style(style)]);
    let room = width.saturating_sub(digits + 2);
    let lines = if room < 2 {
        text::fold(concat([gutter(row.number), code]), width)
    } else {
        let numbers = std::iter::once(row.number).chain(std::iter::repeat(None));
        let rows = numbers.zip(text::fold(code, room));
        rows.map(|(number, code)| concat([gutter(number), code])).collect()
    };
    match tint {
        Some(tint) => lines.into_iter().map(|line| text::tinted(line, tint, width)).collect(),
        None => lines,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apps::tui::render::sketch;
    use crate::apps::tui::render::theme::DrawingSupport;

    fn rendered(path: &str, unified: &str, width: usize) -> Vec<Line<'static>> {
        let theme = Theme::fallback(DrawingSupport::default());
        render(path, unified, width, &theme, &Highlighter::new(|| ()).waiting())
    }

    #[test]
    fn a_diff_shows_numbers_syntax_and_changed_words() {
        let filler = "// filler\n".repeat(9);
        let old = format!("fn wait() {{\n\tlet now = Instant::now();\n}}\n{filler}old();");
        let new = format!(
            "fn wait() {{\n\tlet now = clock.now();\n}}\n{filler}\
             something_else(\"that is much too long for a row\");\n"
        );
        let unified =
            similar::TextDiff::from_lines(&old, &new).unified_diff().context_radius(1).to_string();
        insta::assert_snapshot!(sketch(&rendered("src/retry.rs", &unified, 40)));
    }

    #[test]
    fn in_brief_only_an_insertion_keeps_the_line_above() {
        let unified = "@@ -1,5 +1,6 @@\n a\n-b\n+B\n c\n d\n+new\n e\n";
        let theme = Theme::fallback(DrawingSupport::default());
        let lines = render_changed_lines("a", unified, 40, &theme, &Highlighter::new(|| ()));
        assert_eq!(
            Vec::from_iter(lines.iter().map(Line::to_string)),
            ["2 -b", "2 +B", "4  d", "5 +new"]
        );
    }

    #[test]
    fn controls_are_spelled_out_but_a_line_ending_is_not() {
        let lines = rendered("a", "@@ -0,0 +1 @@\r\n+rm x\rls\x1b[K\u{202e}\r\n", 80);
        assert_eq!(lines[0].to_string(), r"1 +rm x\rls\x1b[K\u{202e}");
    }

    #[test]
    fn junk_is_shown_at_any_width() {
        let junk =
            "+a\n@@ -x +y @@\n你好\n\n@@ -18446744073709551615 +1 @@\n-b\n-c\n+\n@@ -1 +1 @@";
        for width in 0..30 {
            let lines = rendered("a.json", junk, width);
            assert!(lines.iter().all(|line| text::line_width(line) <= width.max(2)));
            let all: String = lines.iter().map(Line::to_string).collect();
            assert!(
                ["+a", "@@-x+y@@", "你好", "-b", "-c"]
                    .iter()
                    .all(|part| all.replace(' ', "").contains(part))
            );
        }
    }
}
