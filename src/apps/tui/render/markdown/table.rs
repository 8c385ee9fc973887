//! Lays a table out in aligned columns, or as records when the columns cannot fit.

use pulldown_cmark::Alignment;
use ratatui::text::{Line, Span};

use crate::apps::tui::render::text::{concat, hang, line_width, wrap};
use crate::apps::tui::render::theme::Theme;

/// No column is squeezed below this.
const NARROWEST: usize = 10;
/// A bar with a space on each side.
const GAP: usize = 3;

pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The header and then the body, with a cell for every column.
    pub rows: Vec<Vec<Line<'static>>>,
}

impl Table {
    pub fn lines(&self, width: usize, theme: &Theme) -> Vec<Line<'static>> {
        match self.columns(width) {
            Some(columns) => self.grid(&columns, theme),
            None => self.records(width, theme),
        }
    }

    /// The width of each column. The widest give way first.
    fn columns(&self, width: usize) -> Option<Vec<usize>> {
        let mut natural = vec![1; self.alignments.len()];
        for row in &self.rows {
            for (widest, cell) in natural.iter_mut().zip(row) {
                *widest =
                    wrap(cell.clone(), usize::MAX).iter().map(line_width).fold(*widest, usize::max);
            }
        }
        let room = width.checked_sub(GAP * natural.len().saturating_sub(1))?;
        let capped = |cap: usize| natural.iter().map(move |&wanted| wanted.min(cap));
        let widest = natural.iter().copied().fold(NARROWEST, usize::max);
        let cap =
            (NARROWEST..=widest).take_while(|&cap| capped(cap).sum::<usize>() <= room).last()?;
        Some(capped(cap).collect())
    }

    fn grid(&self, columns: &[usize], theme: &Theme) -> Vec<Line<'static>> {
        let (glyphs, border) = (theme.glyphs, theme.style("markup.rule"));
        let dashes: Vec<String> = columns.iter().map(|&width| glyphs.rule.repeat(width)).collect();
        let rule =
            Span::styled(dashes.join(&[glyphs.rule, glyphs.cross, glyphs.rule].concat()), border);
        let bar = Span::styled(format!(" {} ", glyphs.bar), border);

        let rows: Vec<Vec<Vec<Line>>> = (self.rows.iter())
            .map(|row| {
                row.iter().zip(columns).map(|(cell, &width)| wrap(cell.clone(), width)).collect()
            })
            .collect();
        // Where cells wrap, only a rule shows which lines belong together.
        let ruled = rows.iter().skip(1).flatten().any(|cell| cell.len() > 1);
        let mut lines = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            if index == 1 || (index > 1 && ruled) {
                lines.push(rule.clone().into());
            }
            for depth in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
                let mut parts: Vec<Line> = Vec::new();
                for ((cell, &width), alignment) in row.iter().zip(columns).zip(&self.alignments) {
                    let text = cell.get(depth).cloned().unwrap_or_default();
                    let spare = width.saturating_sub(line_width(&text));
                    let before = match alignment {
                        Alignment::Right => spare,
                        Alignment::Center => spare / 2,
                        Alignment::Left | Alignment::None => 0,
                    };
                    let after = " ".repeat(spare - before);
                    parts.extend([
                        " ".repeat(before).into(),
                        text,
                        after.into(),
                        bar.clone().into(),
                    ]);
                }
                // The last column needs neither padding nor a bar.
                parts.truncate(parts.len().saturating_sub(2));
                lines.push(concat(parts));
            }
        }
        lines
    }

    fn records(&self, width: usize, theme: &Theme) -> Vec<Line<'static>> {
        let Some((header, body)) = self.rows.split_first() else { return Vec::new() };
        if body.is_empty() {
            return header.iter().flat_map(|name| wrap(name.clone(), width)).collect();
        }
        let rule = Span::styled(
            theme.glyphs.rule.repeat(width.min(NARROWEST)),
            theme.style("markup.rule"),
        );
        let record = |row: &Vec<Line<'static>>| -> Vec<Line<'static>> {
            let fields = header.iter().zip(row).flat_map(|(name, value)| {
                let colon = if name.spans.is_empty() { "" } else { ": " };
                hang(concat([name.clone(), colon.into(), value.clone()]), width, "", "  ")
            });
            fields.collect()
        };
        body.iter().map(record).collect::<Vec<_>>().join(&Line::from(rule))
    }
}
