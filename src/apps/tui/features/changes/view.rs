//! How the Changes pane looks. Only the rows in sight are touched.

use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;

use super::layout::DiffLayout;
use super::listing::Listing;
use super::notes::{Author, Notebook};
use super::pane::{ChangesPane, Focus};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::diff;
use crate::apps::tui::render::paint::Frame;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::Panel;
use crate::apps::tui::widgets::draft::field;
use crate::apps::tui::widgets::list::Pointer;
use crate::seams::changes::{self, ChangeKind, FileChange, Staged};
use crate::support::text::one_line;
use crate::support::words::counted;

/// The widest word for a kind of change, and a space.
const LEAD: usize = 9;
/// A diff of fewer lines is there so soon that a word about the wait would only flicker.
const SLOW_FROM: u64 = 2000;
const MOST_COMMENT_ROWS: usize = 4;

impl ChangesPane {
    pub(super) fn draw(&mut self, canvas: &Canvas) -> Panel {
        let count = self.shown.len();
        let height = if self.focus == Focus::List { (canvas.height / 3).max(1) } else { 0 };
        self.file_list.select(self.place());
        self.file_list.scroll(count, height);
        let mut rows = Vec::new();
        let mut caveats = Vec::new();
        match self.listing.latest().filter(|(key, _)| key.asked == self.asked) {
            None => rows = remark("muted", "Looking for changes", canvas),
            Some((_, Err(reason))) => rows = remark("error", reason, canvas),
            Some((_, Ok(_))) if self.focus == Focus::Diff => {}
            Some((_, Ok(listing))) => {
                let notebook = self.review.notebook(&self.agent);
                let inner = canvas.narrowed(1);
                let row = |place, chosen, canvas: &Canvas| {
                    let file = &listing.report.files[self.shown[place]];
                    file_row(file, self.marks(file, &notebook, canvas), chosen, canvas)
                };
                rows.push(self.summary(listing, &inner));
                rows.extend(self.file_list.view(Pointer::Indented, &inner, &row));
                caveats = below_the_list(listing, &notebook, &inner);
            }
        }
        let foot = self.foot(canvas);
        if count > 0 {
            caveats.truncate(canvas.height / 4);
            let height = canvas.height.saturating_sub(rows.len() + caveats.len() + foot.rows.len());
            self.diff_top = rows.len() + 1;
            rows.extend(self.diff_rows(height, canvas));
        }
        rows.extend(caveats);
        let mut frame = Frame::from(rows);
        frame.stack(foot);
        let hints = match self.focus {
            _ if self.comment.is_some() => vec![(Nav::Accept, "save"), (Nav::Close, "cancel")],
            Focus::Diff => vec![(Nav::Close, "list")],
            Focus::List if !self.search.is_empty() => {
                vec![(Nav::NextMatch, "next"), (Nav::Close, "all files")]
            }
            Focus::List if count == 0 => vec![(Nav::Close, "close")],
            Focus::List => vec![(Nav::Accept, "read"), (Nav::Close, "close")],
        };
        Panel { frame, hints: self.search.hints(&hints) }
    }

    /// The comment that is being written, or the search.
    fn foot(&mut self, canvas: &Canvas) -> Frame {
        if let Some((editor, note)) = &mut self.comment {
            let title = format!(
                " Comment on {}",
                name(&note.location(), canvas.width.saturating_sub(12), canvas)
            );
            let mut frame = Frame::from(vec![canvas.styled("ui.title", title)]);
            let lead = canvas.styled("accent", format!(" {} ", canvas.theme.glyphs.prompt));
            frame.stack(field(
                editor.layout(canvas.narrowed(4).width, MOST_COMMENT_ROWS),
                lead,
                canvas,
            ));
            return frame;
        }
        if self.search.is_empty() && !self.search.is_typing() {
            return Frame::default();
        }
        let title = format!("/{}", one_line(self.search.needle()));
        let outcome =
            match self.found.latest().filter(|((_, needle), _)| needle == self.search.needle()) {
                Some((_, Ok(_))) => format!("in {} ", counted(self.shown.len(), ["file", "files"])),
                Some((_, Err(reason))) => one_line(reason),
                None => String::new(),
            };
        self.search.foot(&title, &canvas.styled("muted", outcome), canvas)
    }

    fn summary(&self, listing: &Listing, canvas: &Canvas) -> Line<'static> {
        let scope = one_line(&listing.scope_words());
        if listing.report.files.is_empty() {
            return canvas.clip(canvas.styled("ui.title", format!(" No changes {scope}")));
        }
        let files = counted(listing.report.files.len(), ["file", "files"]);
        let count = self.shown.len();
        let is_cut = count > self.file_list.in_sight().len();
        let place = if is_cut { format!("  {}/{count}", self.place() + 1) } else { String::new() };
        let title = canvas.styled("ui.title", format!(" {files} changed {scope}"));
        canvas.spread(
            concat([title, canvas.styled("muted", place)]),
            counts(Some(listing.total), canvas),
        )
    }

    /// What the review has made of a file so far.
    fn marks(&self, file: &FileChange, notebook: &Notebook, canvas: &Canvas) -> Line<'static> {
        let notes = notebook.about(&file.path, self.files());
        let mut marks = Vec::new();
        for (author, scope, nouns) in [
            (Author::Review, "warning", ["finding", "findings"]),
            (Author::User, "accent", ["comment", "comments"]),
        ] {
            let count = notes.iter().filter(|note| note.author == author).count();
            marks.extend((count > 0).then(|| canvas.styled(scope, counted(count, nouns))));
        }
        match self.staged(file) {
            Some(Staged::Wholly) => marks.push(canvas.styled("success", "staged")),
            Some(Staged::Partly) => marks.push(canvas.styled("success", "part staged")),
            Some(Staged::Removal) => marks.push(canvas.styled("warning", "removal staged")),
            Some(Staged::Conflict) => marks.push(canvas.styled("error", "conflict")),
            Some(Staged::No) | None => {}
        }
        marks.extend(notebook.has_seen(file).then(|| canvas.styled("muted", "seen")));
        canvas.dotted(marks)
    }

    fn staged(&self, file: &FileChange) -> Option<Staged> {
        let (_, staging) = self.staging.latest()?;
        staging.as_ref().ok()?.get(&file.path).copied()
    }

    /// The chosen file's heading and diff, in exactly `height` rows.
    fn diff_rows(&mut self, height: usize, canvas: &Canvas) -> Lines {
        self.room = height.saturating_sub(1).max(1);
        let count = self.layout().map_or(0, |layout| layout.rows.len());
        self.cursor = self.cursor.min(count.saturating_sub(1));
        let lowest = (self.cursor + 1).saturating_sub(self.room);
        self.top = self.top.max(lowest).min(count.saturating_sub(self.room));
        let Some(file) = self.file_at(self.place()) else { return Vec::new() };
        let lines = file.lines.unwrap_or_default();
        let is_slow = lines.added.saturating_add(lines.removed) > SLOW_FROM;
        let end = count.min(self.top + self.room);
        let body = match self.diff.latest().filter(|(key, _)| key.path == file.path) {
            None if is_slow => remark("muted", "Laying out a long diff", canvas),
            None => Vec::new(),
            Some((_, Err(reason))) => remark("error", reason, canvas),
            Some((_, Ok(_))) if count == 0 && self.staged(file) == Some(Staged::Partly) => {
                remark("warning", "No line differs, but another version is staged", canvas)
            }
            Some((_, Ok(_))) if count == 0 => remark("muted", "No line differs", canvas),
            Some((_, Ok(layout))) => {
                (self.top..end).map(|row| self.diff_row(layout, row, canvas)).collect()
            }
        };
        let mut place = String::new();
        if count > self.room {
            place = format!(" {}-{end} of {count} ", self.top + 1);
        }
        let mut rows = vec![heading(file, &place, canvas)];
        rows.extend(body);
        rows.resize(height, Line::default());
        rows
    }

    /// A bar marks what a key would act on: the selection, or else the cursor's hunk.
    fn diff_row(&self, layout: &DiffLayout, at: usize, canvas: &Canvas) -> Line<'static> {
        let row = &layout.rows[at];
        let is_marked = match self.mark {
            Some(_) => self.selected_rows().contains(&at),
            None => {
                row.hunk.is_some() && row.hunk == layout.rows[self.cursor].hunk && !canvas.plain
            }
        };
        let glyphs = canvas.theme.glyphs;
        let sign = match self.focus {
            Focus::Diff if at == self.cursor => glyphs.pointer,
            Focus::Diff if is_marked => glyphs.bar,
            _ => " ",
        };
        let mut drawn = row.drawn.clone();
        if !self.search.is_empty() {
            drawn = with_matches(&drawn, &self.search.positions(&drawn.to_string()), canvas);
        }
        concat([canvas.styled("ui.selected", sign), drawn])
    }
}

/// The line in its own colours, with the characters at `positions` marked.
fn with_matches(line: &Line<'static>, positions: &[usize], canvas: &Canvas) -> Line<'static> {
    let mut start = 0;
    let mut parts = Vec::new();
    for span in &line.spans {
        let own: Vec<_> = positions.iter().filter_map(|at| at.checked_sub(start)).collect();
        parts.push(canvas.matched("", &span.content, &own).style(line.style.patch(span.style)));
        start += span.content.chars().count();
    }
    concat(parts)
}

/// The findings that have no file to stand in, and what the list does not cover.
fn below_the_list(listing: &Listing, notebook: &Notebook, canvas: &Canvas) -> Lines {
    let elsewhere = notebook.notes.iter().filter(|note| listing.elsewhere.contains(&note.id));
    let finding = |text: &str| {
        canvas
            .clip(concat([canvas.styled("warning", " review, elsewhere: "), one_line(text).into()]))
    };
    let caveats = listing.report.caveats.iter().flat_map(|it| remark("muted", it, canvas));
    elsewhere.map(|note| finding(&note.text)).chain(caveats).collect()
}

fn remark(scope: &str, text: &str, canvas: &Canvas) -> Lines {
    canvas.paragraph(" ".into(), scope, text)
}

fn file_row(
    file: &FileChange,
    marks: Line<'static>,
    chosen: bool,
    canvas: &Canvas,
) -> Line<'static> {
    let (word, scope) = match file.kind {
        ChangeKind::Added => ("added", "diff.added"),
        ChangeKind::Modified => ("modified", "muted"),
        ChangeKind::Deleted => ("deleted", "diff.removed"),
        ChangeKind::Renamed { .. } => ("renamed", "muted"),
    };
    let name_scope = if chosen { "ui.selected" } else { "ui.item" };
    let right = canvas.dotted([marks, counts(file.lines, canvas)]);
    let room = canvas.width.saturating_sub(LEAD + text::line_width(&right) + 2);
    let left = concat([
        canvas.styled(scope, format!("{word:<LEAD$}")),
        canvas.styled(name_scope, name(&file.path, room, canvas)),
    ]);
    canvas.spread(left, right)
}

fn heading(file: &FileChange, place: &str, canvas: &Canvas) -> Line<'static> {
    let path = match &file.kind {
        ChangeKind::Renamed { from } => format!("{from} -> {}", file.path),
        _ => file.path.clone(),
    };
    let name = name(&path, canvas.width.saturating_sub(place.len() + 4), canvas);
    if canvas.plain {
        return format!("Diff of {name}{place}").into();
    }
    let rule = |width| canvas.styled("ui.rule", canvas.theme.glyphs.rule.repeat(width));
    let rest = canvas.width.saturating_sub(text::width(&name) + place.len() + 3);
    let name = canvas.styled("ui.title", format!(" {name} "));
    concat([rule(1), name, rule(rest), canvas.styled("muted", place)])
}

fn counts(lines: Option<changes::LineCounts>, canvas: &Canvas) -> Line<'static> {
    let Some(changes::LineCounts { added, removed }) = lines else {
        return canvas.styled("muted", "no diff");
    };
    diff::counts(added, removed, canvas.theme)
}

/// A path with nothing hidden in it. One that is too long loses its start, which says least.
fn name(path: &str, room: usize, canvas: &Canvas) -> String {
    let name = diff::name(path);
    if canvas.plain || text::width(&name) <= room {
        return name;
    }
    let (ellipsis, mut used) = (canvas.theme.glyphs.ellipsis, 0);
    let fitting = name.grapheme_indices(true).rev().take_while(|(_, grapheme)| {
        used += text::width(grapheme);
        used + text::width(ellipsis) <= room
    });
    format!("{ellipsis}{}", &name[fitting.last().map_or(name.len(), |(start, _)| start)..])
}
