//! A reader's place in a transcript. It hands out each line once, when it can no longer change.

use super::{Detail, Passage, Transcript, TranscriptEntry};
use crate::apps::tui::render::markdown::{MarkdownStream, StreamedRows};
use crate::apps::tui::render::text;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, indent};

/// The bytes of an answer that are laid out at once. As lines, text takes several times its size.
const SLICE: usize = 32 << 10;

#[derive(Default)]
pub struct Printer {
    edition: Option<u64>,
    /// The entries before this one are skipped.
    from: usize,
    /// The number of the first entry that is not wholly printed.
    next: usize,
    /// That entry, if it is an answer, and how many of its bytes the stream has had.
    answer: Option<(MarkdownStream, usize)>,
    behind: bool,
}

impl Printer {
    /// One that starts near the end, for a view that is laid out again at every resize.
    pub fn recent(transcript: &Transcript) -> Self {
        Self { from: transcript.end().saturating_sub(200), ..Self::default() }
    }

    /// Whether the last [`advance`](Self::advance) stopped short, so that another has more to give.
    pub fn is_behind(&self) -> bool {
        self.behind
    }

    /// The cost is that of what is new and what is live, however long the transcript is.
    pub fn advance(&mut self, transcript: &Transcript, canvas: &Canvas) -> StreamedRows {
        let mut progress = StreamedRows::default();
        self.behind = false;
        if *self.edition.get_or_insert(transcript.edition) != transcript.edition {
            *self = Self { edition: Some(transcript.edition), ..Self::default() };
        }
        let first = transcript.opening.max(transcript.dropped).max(self.from);
        if self.next < first {
            let skipped = canvas.more(first - self.next, "earlier item", Some("transcript.pager"));
            progress.finished.extend(indent(["".into(), skipped], 2));
            (self.next, self.answer) = (first, None);
        }
        let mut number = self.next;
        while let Some(current) = transcript.entry(number) {
            let before = number.checked_sub(1).and_then(|number| transcript.entry(number));
            let lead_in = current.lead_in(before, canvas);
            let leading = number == self.next;
            if let (true, TranscriptEntry::Answer(passage)) = (leading, current) {
                if self.answer.is_none() {
                    progress.finished.extend(lead_in);
                }
                self.stream(passage, canvas, &mut progress);
                if self.behind {
                    break;
                }
                number += 1;
                continue;
            }
            let looks = transcript.looks_from(number);
            let rows = || match looks.as_ref().and_then(|looks| looks.row(canvas)) {
                Some(row) => vec![row],
                None => current.view(canvas, Detail::Brief),
            };
            let next = number + looks.as_ref().map_or(1, |looks| looks.entries);
            // Plain text cannot be replaced, so it tells of the first retry at once.
            let may_change = transcript.pending.holds(number)
                || looks.as_ref().is_some_and(|looks| looks.may_grow)
                || (transcript.is_latest_retry(number) && !canvas.plain);
            if leading && !may_change && is_settled(current, canvas) {
                progress.finished.extend([lead_in, rows()].concat());
                self.next = next;
            } else if !canvas.plain || is_worth_saying_early(current, transcript) {
                progress.live.extend([lead_in, rows()].concat());
            }
            number = next;
        }
        if canvas.plain {
            return progress;
        }
        let fold = |line| text::fold(line, canvas.width);
        StreamedRows { live: progress.live.into_iter().flat_map(fold).collect(), ..progress }
    }

    /// Advances to the end. Each batch of finished lines goes to `take`; the live ones are returned.
    pub fn catch_up(
        &mut self,
        transcript: &Transcript,
        canvas: &Canvas,
        mut take: impl FnMut(Lines),
    ) -> Lines {
        loop {
            let StreamedRows { finished, live } = self.advance(transcript, canvas);
            take(finished);
            if !self.behind {
                return live;
            }
        }
    }

    fn stream(&mut self, passage: &Passage, canvas: &Canvas, progress: &mut StreamedRows) {
        let Canvas { width, theme, highlighter, .. } = *canvas;
        let (stream, fed) = self.answer.get_or_insert_default();
        let end = passage.text.floor_char_boundary(*fed + SLICE);
        stream.push(&passage.text[*fed..end]);
        (*fed, self.behind) = (end, end < passage.text.len());
        let StreamedRows { finished, live } = stream.advance(width, theme, highlighter);
        progress.finished.extend(finished);
        if self.behind {
            return;
        }
        if passage.until.is_none() || stream.awaits_grammar() && !canvas.plain {
            return progress.live.extend(live);
        }
        progress.finished.extend(stream.finish(width, theme, highlighter));
        (self.next, self.answer) = (self.next + 1, None);
    }
}

/// Plain text is read out once, so what has ended waits for its turn unless the wait may be long.
fn is_worth_saying_early(entry: &TranscriptEntry, transcript: &Transcript) -> bool {
    entry.is_open() || (matches!(entry, TranscriptEntry::Notice { .. }) && transcript.is_moving())
}

fn is_settled(entry: &TranscriptEntry, canvas: &Canvas) -> bool {
    let language = if let TranscriptEntry::Tool(card) = entry { card.language() } else { None };
    // Plain text has no colours to wait for, and would be read out twice.
    !entry.is_open() && (canvas.plain || language.is_none_or(|it| canvas.highlighter.prepare(it)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apps::tui::widgets::canvas::with_canvas;
    use crate::core::llm::Chunk;
    use crate::log::Millis;
    use crate::seams::compaction::CompactionEnd;

    #[test]
    fn a_long_transcript_lets_its_start_go_and_prints_each_entry_once() {
        with_canvas(80, 24, |canvas| {
            let (mut transcript, mut printer) = (Transcript::default(), Printer::default());
            for number in 0..Transcript::KEPT * 2 {
                transcript.push(TranscriptEntry::User(number.to_string()));
                transcript.trim();
                let StreamedRows { finished, live } = printer.advance(&transcript, canvas);
                let printed: String = finished.iter().map(ToString::to_string).collect();
                assert_eq!((printed.trim(), live.len()), (&*format!("› {number}"), 0));
            }
            assert_eq!(transcript.entries().count(), Transcript::KEPT);
        });
    }

    #[test]
    fn a_log_with_absurd_counts_and_times_is_shown() {
        with_canvas(80, 24, |canvas| {
            let mut transcript = Transcript::default();
            transcript.chunk(&Chunk::ReasoningDelta { text: "Hm.".into() }, Millis::MIN);
            transcript.close_passage(Millis::MAX);
            let (pruned, summarised) = (usize::MAX, 1);
            transcript.add_compaction(&CompactionEnd { pruned, summarised, ..Default::default() });
            let StreamedRows { finished, .. } = Printer::default().advance(&transcript, canvas);
            let printed: String = finished.iter().map(ToString::to_string).collect();
            assert!(printed.contains("thought") && printed.contains("compacted"), "{printed}");
        });
    }

    #[test]
    fn a_huge_answer_comes_in_slices_and_whole() {
        with_canvas(80, 24, |canvas| {
            let paragraphs: Vec<_> = (0..9_000).map(|number| format!("段落{number}")).collect();
            let mut transcript = Transcript::default();
            transcript.chunk(&Chunk::TextDelta { text: paragraphs.join("\n\n") }, 0);
            transcript.close_passage(0);
            let mut batches = Vec::new();
            Printer::default().catch_up(&transcript, canvas, |lines| batches.push(lines));
            assert_eq!(batches.len(), 4);
            let printed = batches.iter().flatten().map(|line| line.to_string().trim().to_owned());
            assert_eq!(printed.filter(|line| !line.is_empty()).collect::<Vec<_>>(), paragraphs);
        });
    }
}
