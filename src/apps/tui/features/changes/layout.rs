//! One file's diff as rows, in one column or two, with its notes below their lines. This is worked
//! out off the screen's thread, and it knows which line and hunk each row shows.

use std::ops::Range;

use ratatui::text::Line;

use super::notes::{Author, Note, Place};
use crate::apps::tui::render::diff::{self, DiffRow, DiffRowKind};
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, pad};
use crate::seams::changes::{FileChange, Hunk};

/// Nobody reads more of one file's diff, and the next file would wait while it was laid out.
/// The first hunk's header is one more.
const MOST_LINES: usize = 1 + 20_000;
const MOST_QUOTED: usize = 12;

pub struct DiffLayout {
    pub file: FileChange,
    pub rows: Vec<Row>,
    pub lines: Vec<SourceLine>,
    /// Each is one run of changed lines.
    pub hunks: Vec<Hunk>,
    /// The text of the line at which each note was put, by the note's id.
    pub anchors: Vec<(u64, String)>,
}

pub struct Row {
    pub drawn: Line<'static>,
    /// Places in `lines`: two if they stand side by side, and none in a gap between hunks.
    pub lines: Vec<usize>,
    pub hunk: Option<usize>,
    pub note: Option<u64>,
}

pub struct SourceLine {
    pub kind: DiffRowKind,
    /// Counted from 1. In the file that lacks the line, it is that of the line that follows there.
    pub old_number: usize,
    pub new_number: usize,
    pub text: String,
    hunk: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Columns {
    One,
    Two,
}

impl DiffLayout {
    pub fn new(
        file: FileChange,
        unified: &str,
        notes: &[Note],
        columns: Columns,
        canvas: &Canvas,
    ) -> Self {
        let unified = diff::shortened(unified, MOST_LINES);
        let sections = diff::styled_hunks(&file.path, &unified, canvas.theme, canvas.highlighter);
        let mut layout = Self {
            file,
            rows: Vec::new(),
            lines: Vec::new(),
            hunks: Vec::new(),
            anchors: Vec::new(),
        };
        let mut growth = 0;
        for row in sections.iter().flatten() {
            layout.number(row, &mut growth);
        }
        let highest = layout.lines.iter().map(|line| line.old_number.max(line.new_number)).max();
        let digits = highest.unwrap_or(0).to_string().len();
        let mut first = 0;
        for section in sections {
            if first > 0 {
                let gap =
                    canvas.styled("muted", format!("{:>digits$}", canvas.theme.glyphs.ellipsis));
                layout.push(vec![canvas.clip(gap)], Vec::new());
            }
            match columns {
                Columns::One => layout.draw_in_turn(&section, first, digits, canvas),
                Columns::Two => layout.draw_side_by_side(&section, first, digits, canvas),
            }
            first += section.len();
        }
        for note in notes {
            layout.insert_note(note, digits, canvas);
        }
        layout
    }

    /// `growth` is how many more lines the new file has had so far.
    fn number(&mut self, row: &DiffRow, growth: &mut isize) {
        let previous = self.lines.last();
        let number = row.number.unwrap_or(0) as usize;
        let (old_number, new_number) = match row.kind {
            DiffRowKind::Removed => (number, number.saturating_add_signed(*growth)),
            DiffRowKind::Added | DiffRowKind::Context => {
                (number.saturating_add_signed(-*growth), number)
            }
            DiffRowKind::Note => previous.map_or((0, 0), |it| (it.old_number, it.new_number)),
        };
        let mut hunk =
            previous.and_then(|line| line.hunk).filter(|_| row.kind != DiffRowKind::Context);
        if matches!(row.kind, DiffRowKind::Removed | DiffRowKind::Added) {
            let at = *hunk.get_or_insert(self.hunks.len());
            if at == self.hunks.len() {
                let empty = |number: usize| number.saturating_sub(1)..number.saturating_sub(1);
                self.hunks.push(Hunk { old: empty(old_number), new: empty(new_number) });
            }
            if row.kind == DiffRowKind::Removed {
                self.hunks[at].old.end += 1;
                *growth -= 1;
            } else {
                self.hunks[at].new.end += 1;
                *growth += 1;
            }
        }
        self.lines.push(SourceLine {
            kind: row.kind,
            old_number,
            new_number,
            text: row.text.clone(),
            hunk,
        });
    }

    fn push(&mut self, drawn: Lines, lines: Vec<usize>) {
        let hunk = lines.first().and_then(|line| self.lines[*line].hunk);
        self.rows.extend(drawn.into_iter().map(|drawn| Row {
            drawn,
            lines: lines.clone(),
            hunk,
            note: None,
        }));
    }

    fn draw_in_turn(&mut self, section: &[DiffRow], first: usize, digits: usize, canvas: &Canvas) {
        for (at, row) in (first..).zip(section) {
            self.push(diff::draw(row.clone(), digits, canvas.width, canvas.theme), vec![at]);
        }
    }

    fn draw_side_by_side(
        &mut self,
        section: &[DiffRow],
        first: usize,
        digits: usize,
        canvas: &Canvas,
    ) {
        let half = (canvas.width.saturating_sub(1) / 2).max(1);
        let bar = canvas.styled("ui.rule", canvas.theme.glyphs.bar);
        for (left, right) in pairs(section) {
            let draw = |row: DiffRow| diff::draw(row, digits, half, canvas.theme);
            let old_side = |at: usize| {
                let mut row = section[at].clone();
                row.number = row.number.map(|_| self.lines[first + at].old_number as u64);
                draw(row)
            };
            let old = left.map(old_side).unwrap_or_default();
            let new = right.map(|at| draw(section[at].clone())).unwrap_or_default();
            let cell = |side: &Lines, row: usize| side.get(row).cloned().unwrap_or_default();
            let join = |row| concat([pad(cell(&old, row), half), bar.clone(), cell(&new, row)]);
            let drawn = (0..old.len().max(new.len())).map(join).collect();
            let mut lines: Vec<_> = left.into_iter().chain(right).map(|at| first + at).collect();
            lines.dedup();
            self.push(drawn, lines);
        }
    }

    fn insert_note(&mut self, note: &Note, digits: usize, canvas: &Canvas) {
        let (label, scope) = match note.author {
            Author::User => ("you", "accent"),
            Author::Review => ("review", "warning"),
        };
        let line = note.place.as_ref().and_then(|place| self.line_at(place));
        let mut heading = format!("{label}: ");
        match (line, &note.place) {
            (Some(line), Some(Place { last_text: None, .. })) => {
                self.anchors.push((note.id, self.lines[line].text.clone()));
            }
            (Some(line), Some(Place { last_text: Some(text), .. }))
                if *text != self.lines[line].text =>
            {
                heading = format!("{label}, before the line changed: ");
            }
            (None, Some(place)) => heading = format!("{label}, on line {}: ", place.last),
            _ => {}
        }
        let bar = canvas.styled(scope, format!("{:digits$} {} ", "", canvas.theme.glyphs.bar));
        let mut paragraphs = text::lines(&note.text, canvas.theme.style("ui.item"));
        paragraphs.retain(|paragraph| text::line_width(paragraph) > 0);
        if let Some(opening) = paragraphs.first_mut() {
            *opening = concat([canvas.styled(scope, heading), opening.clone()]);
        }
        let hang = |paragraph| text::hang(paragraph, canvas.width, bar.clone(), bar.clone());
        let lines = Vec::from_iter(line);
        let after = match line {
            Some(line) => {
                self.rows.iter().rposition(|row| row.lines.contains(&line)).map_or(0, |at| at + 1)
            }
            None => 0,
        };
        let row = |drawn| Row { drawn, lines: lines.clone(), hunk: None, note: Some(note.id) };
        self.rows.splice(after..after, paragraphs.into_iter().flat_map(hang).map(row));
    }

    /// The nearest line with the same text, or else the one with the same number.
    fn line_at(&self, place: &Place) -> Option<usize> {
        let is_on_its_side = |(_, line): &(usize, &SourceLine)| {
            line.kind != DiffRowKind::Note
                && (line.kind == DiffRowKind::Removed) == place.is_removed
        };
        let mut lines = self.lines.iter().enumerate().filter(is_on_its_side);
        let same = lines.clone().filter(|(_, line)| place.last_text.as_ref() == Some(&line.text));
        let nearest = same.min_by_key(|(_, line)| line.own_number().abs_diff(place.last));
        nearest
            .or_else(|| lines.find(|(_, line)| line.own_number() == place.last))
            .map(|(at, _)| at)
    }

    /// From the first hunk that the rows touch to the last.
    pub fn hunk_in(&self, rows: Range<usize>) -> Option<Hunk> {
        let mut touched = self.rows.get(rows)?.iter().filter_map(|row| self.hunks.get(row.hunk?));
        let first = touched.next()?;
        let last = touched.next_back().unwrap_or(first);
        Some(Hunk { old: first.old.start..last.old.end, new: first.new.start..last.new.end })
    }

    pub fn place_of(&self, rows: Range<usize>) -> Option<Place> {
        let mut places: Vec<_> = self.rows.get(rows)?.iter().flat_map(|row| &row.lines).collect();
        places.sort_unstable();
        places.dedup();
        let mut lines: Vec<_> = places.into_iter().map(|at| &self.lines[*at]).collect();
        lines.retain(|line| line.kind != DiffRowKind::Note);
        let mut quoted: Vec<_> = lines.iter().take(MOST_QUOTED).map(|line| line.quoted()).collect();
        quoted.extend((lines.len() > MOST_QUOTED).then(|| "...".to_owned()));
        let is_removed = lines.iter().all(|line| line.kind == DiffRowKind::Removed);
        lines.retain(|line| is_removed || line.kind != DiffRowKind::Removed);
        let last = lines.last()?;
        Some(Place {
            first: lines.first()?.own_number(),
            last: last.own_number(),
            is_removed,
            last_text: Some(last.text.clone()),
            quote: quoted.join("\n"),
        })
    }

    /// The line of the new file that the row shows, or the next one if it shows none.
    pub fn line_number_at(&self, row: usize) -> Option<usize> {
        let line = self.rows.iter().skip(row).find_map(|row| row.lines.last())?;
        Some(self.lines[*line].new_number.max(1))
    }

    /// The first row of each hunk.
    pub fn hunk_starts(&self) -> Vec<usize> {
        let mut starts: Vec<_> =
            (0..).zip(&self.rows).filter_map(|(at, row)| Some((at, row.hunk?))).collect();
        starts.dedup_by_key(|(_, hunk)| *hunk);
        starts.into_iter().map(|(at, _)| at).collect()
    }

    /// The first row of each line or note for which `holds` is true.
    pub fn starts_where(&self, holds: impl Fn(&Row) -> bool) -> Vec<usize> {
        let continues = |at: usize| {
            let row = &self.rows[at];
            at > 0 && self.rows[at - 1].lines == row.lines && self.rows[at - 1].note == row.note
        };
        (0..self.rows.len()).filter(|at| !continues(*at) && holds(&self.rows[*at])).collect()
    }
}

impl SourceLine {
    fn own_number(&self) -> usize {
        if self.kind == DiffRowKind::Removed { self.old_number } else { self.new_number }
    }

    fn quoted(&self) -> String {
        let sign = match self.kind {
            DiffRowKind::Removed => '-',
            DiffRowKind::Added => '+',
            DiffRowKind::Context | DiffRowKind::Note => ' ',
        };
        format!("{sign}{}", self.text)
    }
}

/// The places of the rows that stand side by side. A remark stays on the side of the line before it.
fn pairs(section: &[DiffRow]) -> Vec<(Option<usize>, Option<usize>)> {
    let mut left = Vec::new();
    let mut right = Vec::new();
    let mut side = DiffRowKind::Context;
    for (at, row) in section.iter().enumerate() {
        if row.kind != DiffRowKind::Note {
            side = row.kind;
        }
        if side == DiffRowKind::Context {
            level(&mut left, &mut right);
        }
        if side != DiffRowKind::Added {
            left.push(Some(at));
        }
        if side != DiffRowKind::Removed {
            right.push(Some(at));
        }
    }
    level(&mut left, &mut right);
    left.into_iter().zip(right).collect()
}

fn level(left: &mut Vec<Option<usize>>, right: &mut Vec<Option<usize>>) {
    let rows = left.len().max(right.len());
    left.resize(rows, None);
    right.resize(rows, None);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apps::tui::widgets::canvas::with_canvas;
    use crate::seams::changes::ChangeKind;
    use crate::support::diff::LineDiff;
    use crate::support::fuzz::{each_seed, edited, soup, spoil_text};

    fn laid_out(unified: &str, columns: Columns, width: usize) -> DiffLayout {
        let path = "a.txt".to_owned();
        let file =
            FileChange { path, kind: ChangeKind::Modified, lines: None, patches: Vec::new() };
        let layout = with_canvas(width, 20, |it| DiffLayout::new(file, unified, &[], columns, it));
        for (at, row) in layout.rows.iter().enumerate() {
            assert!(text::line_width(&row.drawn) <= width, "{unified}");
            assert!(!row.drawn.to_string().contains(char::is_control), "{unified}");
            layout.place_of(at..at + 1);
        }
        layout
    }

    #[test]
    fn fuzz_the_hunks_on_the_screen_make_the_new_file_of_the_old() {
        let lines = [
            "a\n",
            "a\r\n",
            "\n",
            "\t你 \x1b[2J\n",
            "-- b\n",
            "@@ -1 +1 @@\n",
            "a b c d e f g h\n",
        ];
        each_seed(500, |rng| {
            let old = soup(rng, &lines, 30) + &soup(rng, &["end"], 1);
            let new = edited(rng, &old, &lines);
            let unified =
                LineDiff::between(&old, &new, None).unified_with_remarks(rng.usize(1..4), &[]);
            let columns = if rng.bool() { Columns::One } else { Columns::Two };
            let width = rng.usize(40..100);
            let new_lines: Vec<_> = new.split_inclusive('\n').collect();
            let mut made: Vec<_> = old.split_inclusive('\n').collect();
            for hunk in laid_out(&unified, columns, width).hunks.into_iter().rev() {
                made.splice(hunk.old, new_lines[hunk.new].iter().copied());
            }
            assert_eq!(made.concat(), new, "{unified}");
            laid_out(&spoil_text(rng, &unified), columns, width);
        });
    }
}
