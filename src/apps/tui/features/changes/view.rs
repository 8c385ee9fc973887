//! How the Changes pane looks. Only the rows in sight are touched.

use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;

use super::{ChangeListing, ChangesPane, Focus};
use crate::apps::tui::input::Nav;
use crate::apps::tui::render::diff;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent};
use crate::apps::tui::widgets::dialog::Panel;
use crate::apps::tui::widgets::list::Pointer;
use crate::seams::changes::{self, ChangeKind, FileChange};

/// The widest word for a kind of change, and a space.
const LEAD: usize = 9;
/// A diff of fewer lines is there so soon that a word about the wait would only flicker.
const SLOW_FROM: u64 = 2000;

impl ChangesPane {
    pub(super) fn draw(&mut self, canvas: &Canvas) -> Panel {
        let (at, count) = (self.place(), self.files().len());
        let height = if self.focus == Focus::List { (canvas.height / 3).max(1) } else { 0 };
        self.file_list.select(at);
        self.file_list.scroll(count, height);
        let inner = canvas.narrowed(1);
        let (mut rows, mut caveats) = match self.listing.latest() {
            None => (remark("muted", "Looking for changes", canvas), Vec::new()),
            Some((_, Err(reason))) => (remark("error", reason, canvas), Vec::new()),
            Some((_, Ok(_))) if self.focus == Focus::Diff => Default::default(),
            Some((_, Ok(listing))) => {
                let files = &listing.report.files;
                let row = |index, chosen, canvas: &Canvas| file_row(&files[index], chosen, canvas);
                let rows = self.file_list.view(Pointer::Indented, &inner, &row);
                let caveats = listing.report.caveats.iter();
                (
                    [summary(listing, at, &inner)].into_iter().chain(rows).collect(),
                    caveats.flat_map(|it| remark("muted", it, &inner)).collect(),
                )
            }
        };
        if count > 0 {
            caveats.truncate(canvas.height / 4);
            let height = canvas.height.saturating_sub(rows.len() + caveats.len());
            rows.extend(self.diff_rows(height, canvas));
        }
        rows.extend(caveats);
        let hints = match self.focus {
            _ if count == 0 => vec![(Nav::Close, "close")],
            Focus::List => {
                vec![(Nav::Next, "file"), (Nav::Accept, "read"), (Nav::Close, "close")]
            }
            Focus::Diff => {
                vec![(Nav::Next, "scroll"), (Nav::Advance, "next file"), (Nav::Close, "list")]
            }
        };
        Panel { frame: rows.into(), hints }
    }

    /// The chosen file's heading and diff, in exactly `height` rows.
    fn diff_rows(&mut self, height: usize, canvas: &Canvas) -> Lines {
        let room = height.saturating_sub(1);
        self.page = room.saturating_sub(1).max(1);
        let lines = self.files()[self.place()].lines.unwrap_or_default();
        let is_slow = lines.added.saturating_add(lines.removed) > SLOW_FROM;
        let current = self.diff.latest().filter(|(it, _)| Some(&it.path) == self.chosen.as_ref());
        let (body, place) = match current.map(|(_, made)| made) {
            None if is_slow => (remark("muted", "Laying out a long diff", canvas), String::new()),
            None => Default::default(),
            Some(Err(reason)) => (remark("error", reason, canvas), String::new()),
            Some(Ok(lines)) if lines.is_empty() => {
                (remark("muted", "No line differs", canvas), String::new())
            }
            Some(Ok(lines)) => {
                self.top = self.top.min(lines.len().saturating_sub(room));
                let end = lines.len().min(self.top + room);
                let place = format!(" {}-{end} of {} ", self.top + 1, lines.len());
                let body = indent(lines[self.top..end].iter().cloned(), 1);
                (body, if lines.len() > room { place } else { String::new() })
            }
        };
        let mut rows = vec![heading(&self.files()[self.place()], &place, canvas)];
        rows.extend(body);
        rows.resize(height, Line::default());
        rows
    }
}

fn remark(scope: &str, text: &str, canvas: &Canvas) -> Lines {
    canvas.paragraph(" ".into(), scope, text)
}

fn summary(
    ChangeListing { report, total }: &ChangeListing,
    at: usize,
    canvas: &Canvas,
) -> Line<'static> {
    let (title, place) = match report.files.len() {
        0 => return canvas.styled("ui.title", " No changes yet"),
        1 => (" 1 file changed".to_owned(), String::new()),
        count if count <= canvas.height / 3 => (format!(" {count} files changed"), String::new()),
        count => (format!(" {count} files changed"), format!("  {}/{count}", at + 1)),
    };
    let left = concat([canvas.styled("ui.title", title), canvas.styled("muted", place)]);
    canvas.spread(left, counts(Some(*total), canvas))
}

fn file_row(file: &FileChange, chosen: bool, canvas: &Canvas) -> Line<'static> {
    let (word, scope) = match file.kind {
        ChangeKind::Added => ("added", "diff.added"),
        ChangeKind::Modified => ("modified", "muted"),
        ChangeKind::Deleted => ("deleted", "diff.removed"),
        ChangeKind::Renamed { .. } => ("renamed", "muted"),
    };
    let name_scope = if chosen { "ui.selected" } else { "ui.item" };
    let counts = counts(file.lines, canvas);
    let room = canvas.width.saturating_sub(LEAD + text::line_width(&counts) + 2);
    let left = concat([
        canvas.styled(scope, format!("{word:<LEAD$}")),
        canvas.styled(name_scope, name(&file.path, room, canvas)),
    ]);
    canvas.spread(left, counts)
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
