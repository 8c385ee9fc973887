//! All that a view may depend on besides its own state. Time is part of it.

use std::sync::Arc;

use ratatui::text::{Line, Span};

use crate::apps::tui::input::KeyNames;
use crate::apps::tui::render::highlight::Highlighter;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::render::theme::Theme;
use crate::core::session::now;
use crate::log::Millis;

pub type Lines = Vec<Line<'static>>;

#[derive(Clone, Copy)]
pub struct Canvas<'a> {
    pub width: usize,
    /// The most rows that the view may take.
    pub height: usize,
    pub theme: &'a Theme,
    pub highlighter: &'a Highlighter,
    pub keys: &'a Arc<KeyNames>,
    /// For a screen reader: words in place of symbols, and nothing that ticks.
    pub plain: bool,
    pub now: Millis,
}

/// What a canvas borrows, held apart from the state so that views can change that.
pub struct CanvasResources {
    pub width: usize,
    pub theme: Theme,
    pub highlighter: Highlighter,
    pub keys: Arc<KeyNames>,
    pub plain: bool,
}

impl CanvasResources {
    pub fn canvas(&self, height: usize) -> Canvas<'_> {
        let Self { width, theme, highlighter, keys, plain } = self;
        Canvas {
            width: *width,
            height: height.max(1),
            theme,
            highlighter,
            keys,
            plain: *plain,
            now: now(),
        }
    }
}

impl Canvas<'_> {
    /// For drawing on another thread.
    pub fn resources(&self) -> CanvasResources {
        CanvasResources {
            width: self.width,
            theme: self.theme.clone(),
            highlighter: self.highlighter.clone(),
            keys: self.keys.clone(),
            plain: self.plain,
        }
    }

    /// A log may hold any time at all.
    pub fn since(&self, then: Millis) -> Millis {
        self.now.saturating_sub(then)
    }

    /// `text` must be clean: ours, or from [`crate::support::text::one_line`].
    pub fn styled(&self, scope: &str, text: impl Into<String>) -> Line<'static> {
        Span::styled(text.into(), self.theme.style(scope)).into()
    }

    pub fn narrowed(&self, by: usize) -> Self {
        Self { width: self.width.saturating_sub(by).max(1), ..*self }
    }

    /// No wider than is easy to read across, and clear of the right edge.
    pub fn readable(&self) -> Self {
        Self { width: self.narrowed(1).width.min(110), ..*self }
    }

    pub fn clip(&self, line: impl Into<Line<'static>>) -> Line<'static> {
        text::clip(line, self.width, self.theme)
    }

    pub fn spread(&self, left: Line<'static>, right: Line<'static>) -> Line<'static> {
        if self.plain {
            let gap = if text::line_width(&right) == 0 { "" } else { ", " };
            return concat([left, gap.into(), right]);
        }
        text::spread(left, right, self.width, self.theme)
    }

    /// A paragraph in which a line that is one long address is left whole, so that it can be copied.
    pub fn notice(&self, lead: Line<'static>, scope: &str, text: &str) -> Lines {
        let blank = Line::from(" ".repeat(text::line_width(&lead)));
        let leads = std::iter::once(lead).chain(std::iter::repeat(blank));
        let lay_out = |(lead, line): (Line<'static>, &str)| {
            let is_address = line.starts_with("http") && !line.contains(char::is_whitespace);
            if is_address && text::line_width(&lead) + text::width(line) > self.width {
                return text::lines(line, self.theme.style(scope));
            }
            self.paragraph(lead, scope, &format!("{line}\n"))
        };
        leads.zip(text.lines()).flat_map(lay_out).collect()
    }

    /// Untrusted text, word-wrapped, with `lead` before its first row and spaces before the rest.
    pub fn paragraph(&self, lead: Line<'static>, scope: &str, text: &str) -> Lines {
        let blank = Line::from(" ".repeat(text::line_width(&lead)));
        let mut lead = Some(lead);
        let lines = text::lines(text, self.theme.style(scope)).into_iter();
        let hang = |line| {
            text::hang(line, self.width, lead.take().unwrap_or(blank.clone()), blank.clone())
        };
        lines.flat_map(hang).collect()
    }

    /// The parts with a dot between them. Empty ones are left out.
    pub fn dotted(&self, parts: impl IntoIterator<Item = Line<'static>>) -> Line<'static> {
        let dot = self.styled("muted", format!(" {} ", self.theme.glyphs.separator));
        let parts = parts.into_iter().filter(|part| text::line_width(part) > 0);
        concat(parts.flat_map(|part| [dot.clone(), part]).skip(1))
    }

    pub fn rule(&self) -> Line<'static> {
        self.styled("ui.rule", self.theme.glyphs.rule.repeat(self.width))
    }

    /// How long something took, or has taken so far if the view may tick.
    pub fn elapsed(&self, began: Millis, ended: Option<Millis>) -> String {
        let end = ended.or((!self.plain).then_some(self.now));
        end.map(|end| clock(end - began)).unwrap_or_default()
    }

    /// `… 14 more lines (ctrl+o)`
    pub fn more(&self, count: usize, noun: &str, command: Option<&str>) -> Line<'static> {
        let key = command.and_then(|command| self.keys.key_of(command));
        let key = key.map(|key| format!(" ({key})")).unwrap_or_default();
        let plural = if count == 1 { "" } else { "s" };
        self.styled("muted", format!("{} {count} {noun}{plural}{key}", self.theme.glyphs.ellipsis))
    }

    /// Clean `text` with the characters at `positions` marked as matching a query.
    pub fn matched(&self, scope: &str, text: &str, positions: &[usize]) -> Line<'static> {
        let (style, marked) = (self.theme.style(scope), self.theme.style("ui.match"));
        let characters: Vec<_> =
            text.chars().enumerate().map(|(at, c)| (positions.contains(&at), c)).collect();
        let run = |run: &[(bool, char)]| {
            let style = if run[0].0 { style.patch(marked) } else { style };
            Span::styled(String::from_iter(run.iter().map(|(_, c)| c)), style)
        };
        // A mark or a joiner stays in the span of the character that it modifies.
        let joined = |a: &(bool, char), b: &(bool, char)| {
            a.0 == b.0 || a.1 == '\u{200d}' || text::width(b.1.encode_utf8(&mut [0; 4])) == 0
        };
        characters.chunk_by(joined).map(run).collect()
    }
}

/// Each line moved right by `columns`.
pub fn indent(lines: impl IntoIterator<Item = Line<'static>>, columns: usize) -> Lines {
    let indented = |line: Line<'static>| match text::line_width(&line) {
        0 => line,
        _ => concat([" ".repeat(columns).into(), line]),
    };
    lines.into_iter().map(indented).collect()
}

/// `line` with spaces after it, up to `width`.
pub fn pad(line: Line<'static>, width: usize) -> Line<'static> {
    let spaces = width.saturating_sub(text::line_width(&line));
    concat([line, " ".repeat(spaces).into()])
}

/// `4s`, `2m 05s`, `1h 12m`
pub fn clock(millis: Millis) -> String {
    match millis.max(0) / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `just now`, `5m ago`, `3d ago`
pub fn age(millis: Millis) -> String {
    match millis / 60_000 {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

/// `610`, `1.6k`, `128k`, `1M`
pub fn quantity(count: u64) -> String {
    let scaled = |unit: f64, suffix| {
        let value = count as f64 / unit;
        let digits = if value < 10.0 { format!("{value:.1}") } else { format!("{value:.0}") };
        format!("{}{suffix}", digits.trim_end_matches(".0"))
    };
    match count {
        ..1000 => count.to_string(),
        1000..999_500 => scaled(1e3, "k"),
        _ => scaled(1e6, "M"),
    }
}

/// The built-in theme and keys, at time 0.
#[cfg(test)]
pub fn with_canvas<T>(width: usize, height: usize, draw: impl FnOnce(&Canvas) -> T) -> T {
    let (theme, highlighter) = (
        &Theme::fallback(crate::apps::tui::render::theme::DrawingSupport::default()),
        &Highlighter::new(|| {}),
    );
    let keys = &Arc::default();
    draw(&Canvas { width, height, theme, highlighter, keys, plain: false, now: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short() {
        assert_eq!(
            [610, 1600, 10_000, 128_000, 999_999].map(quantity),
            ["610", "1.6k", "10k", "128k", "1M"]
        );
        assert_eq!([-5, 4_900, 125_000, 4_320_000].map(clock), ["0s", "4s", "2m 05s", "1h 12m"]);
    }
}
