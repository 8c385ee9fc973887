//! How each kind of entry looks.

use ratatui::text::Line;

use super::card::BODY_INDENT;
use super::detail::Detail;
use super::{Passage, Tone, TranscriptEntry};
use crate::apps::tui::render::markdown;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, Lines, clock, indent};
use crate::support::text::one_line;

const LONGEST_PROMPT: usize = 24;

#[cfg(test)]
impl super::Transcript {
    /// Everything, unfolded.
    pub fn unfold(entries: &[TranscriptEntry], canvas: &Canvas) -> Lines {
        entries.iter().flat_map(|entry| entry.view(canvas, Detail::Full)).collect()
    }
}

impl TranscriptEntry {
    /// What sets it off from the entry before.
    pub(super) fn lead_in(&self, before: Option<&Self>, canvas: &Canvas) -> Lines {
        let gap = match (before, self) {
            (Some(Self::Tool(_) | Self::Reasoning(_) | Self::Changed(_)), Self::Tool(_))
            | (Some(Self::Tool(_)), Self::Changed(_))
            | (Some(Self::Notice { .. }), Self::Notice { .. }) => None,
            _ => Some(Line::default()),
        };
        let label = (canvas.plain && matches!(self, Self::Answer(_))).then(|| "Answer:".into());
        gap.into_iter().chain(label).collect()
    }

    /// All the text that it can show.
    pub(super) fn texts(&self) -> Vec<&str> {
        match self {
            Self::Banner { folder: text } | Self::User(text) | Self::Notice { text, .. } => {
                vec![text]
            }
            Self::Reasoning(passage) | Self::Answer(passage) => vec![&passage.text],
            Self::Tool(card) => card.texts(),
            Self::Changed(changed) => changed.files.iter().map(|file| &*file.path).collect(),
            Self::Summary(_) => Vec::new(),
        }
    }

    /// Whether there may be more to it in full than in brief.
    pub(super) fn can_unfold(&self, canvas: &Canvas) -> bool {
        match self {
            Self::Tool(_) | Self::Reasoning(_) | Self::Changed(_) => true,
            Self::User(text) => {
                let rows = text.lines().map(|line| line.len() / canvas.width + 1);
                rows.sum::<usize>() > LONGEST_PROMPT / 2
            }
            _ => false,
        }
    }

    pub(super) fn view(&self, canvas: &Canvas, detail: Detail) -> Lines {
        match self {
            Self::Banner { folder } => {
                let name = canvas.styled("markup.heading.2", "  dsh");
                let rest = format!(" {}  {}", env!("CARGO_PKG_VERSION"), one_line(folder));
                vec![canvas.clip(concat([name, canvas.styled("muted", rest)]))]
            }
            Self::User(text) => prompt(text, canvas, detail),
            Self::Reasoning(passage) => reasoning(passage, canvas, detail),
            Self::Answer(Passage { text, .. }) => {
                markdown::render(text, canvas.width, canvas.theme, canvas.highlighter)
            }
            Self::Tool(card) => card.view(canvas, detail),
            Self::Changed(files) => {
                indent(files.view(&canvas.narrowed(BODY_INDENT), detail), BODY_INDENT)
            }
            Self::Summary(summary) => summary.view(canvas),
            Self::Notice { tone, text } => {
                let glyphs = canvas.theme.glyphs;
                let (mark_scope, scope, glyph, word) = match tone {
                    Tone::Info => ("muted", "muted", glyphs.separator, "Note:"),
                    Tone::Warning => ("warning", "ui.item", "!", "Warning:"),
                    Tone::Error => ("error", "error", glyphs.failed, "Error:"),
                };
                let mark = if canvas.plain { format!("{word} ") } else { format!("  {glyph} ") };
                canvas.notice(canvas.styled(mark_scope, mark), scope, text)
            }
        }
    }
}

fn prompt(text: &str, canvas: &Canvas, detail: Detail) -> Lines {
    let mark = if canvas.plain { "You:" } else { canvas.theme.glyphs.prompt };
    let band = canvas.theme.tint("tint.prompt");
    let paragraph = |text: &str| match band {
        Some(band) => {
            let lead = canvas.styled("tint.prompt.mark", format!("{mark} "));
            let rows = canvas.paragraph(lead, "tint.prompt", text).into_iter();
            rows.map(|row| text::tinted(row, band, canvas.width)).collect()
        }
        None => canvas.paragraph(canvas.styled("accent", format!("{mark} ")), "user", text),
    };
    if detail == Detail::Full {
        return paragraph(text);
    }
    // A paste can be megabytes, of which only the start is laid out.
    let start = &text[..text.floor_char_boundary(LONGEST_PROMPT * canvas.width * 4)];
    let mut rows: Lines = paragraph(start);
    if rows.len() > LONGEST_PROMPT {
        let unseen = rows.split_off(LONGEST_PROMPT / 2).len() + text[start.len()..].lines().count();
        rows.extend(indent([canvas.more(unseen, "more line", Some("transcript.pager"))], 2));
    }
    rows
}

fn reasoning(
    Passage { text, since, until, .. }: &Passage,
    canvas: &Canvas,
    detail: Detail,
) -> Lines {
    let glyphs = canvas.theme.glyphs;
    let (glyph, verb) =
        if until.is_some() { (glyphs.done, "thought") } else { (glyphs.running, "thinking") };
    let took = since
        .map(|since| until.unwrap_or(canvas.now).saturating_sub(since))
        .filter(|millis| *millis >= 1000);
    let heading = |gist: &str| {
        let mark = if canvas.plain { "Reasoning:".to_owned() } else { format!("  {glyph} {verb}") };
        let left =
            concat([canvas.styled("muted", mark), canvas.styled("reasoning", format!("  {gist}"))]);
        let canvas = canvas.readable();
        canvas
            .clip(canvas.spread(left, canvas.styled("muted", took.map(clock).unwrap_or_default())))
    };
    let (text, inner) = (text.trim(), canvas.narrowed(6));
    let body = match (detail, until) {
        (Detail::Full, _) => inner.paragraph(Line::default(), "reasoning", text),
        (Detail::Brief, Some(_)) => {
            return vec![heading(&one_line(&text[..text.floor_char_boundary(400)]))];
        }
        (Detail::Brief, None) => {
            // From the start of a line where there is one near, so that the rows do not shift.
            let near = text.ceil_char_boundary(text.len().saturating_sub(4000));
            let line = &text[text[near..].rfind('\n').map_or(near, |at| near + at + 1)..];
            let mut rows = text::wrap(inner.styled("reasoning", one_line(line)), inner.width);
            rows.split_off(rows.len().saturating_sub(2))
        }
    };
    [vec![heading("")], indent(body, 6)].concat()
}
