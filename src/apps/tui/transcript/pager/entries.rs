//! A session's entries by number. A long log is cut into sections, and each is read when it is needed.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Context;

use crate::apps::tui::transcript::changed::PendingChanges;
use crate::apps::tui::transcript::{RunningTurn, Transcript, TranscriptEntry};
use crate::core::session::{Flow, SessionStore};
use crate::log::{Seq, SessionId};

/// A section ends at the first place after this many bytes of the log where no entry can still change.
const SECTION_BYTES: usize = 256 << 10;
/// How many sections stay in memory.
const LOADED: usize = 3;

type Entries = Vec<Arc<TranscriptEntry>>;

#[derive(Default)]
pub struct PagedEntries {
    /// Without a log, the one section that is loaded has every entry.
    log: Option<SectionedLog>,
    /// Each with the number of its first entry, oldest use first.
    loaded: VecDeque<(usize, Entries)>,
    count: usize,
    /// The numbers of the user's prompts.
    prompts: Vec<usize>,
}

struct SectionedLog {
    store: Arc<dyn SessionStore>,
    session: SessionId,
    sections: Vec<SectionStart>,
    /// Events that were logged after the pager opened are left out.
    end: Seq,
}

/// All that is needed to fold the log from one of its events on.
#[derive(Clone, Default)]
struct SectionStart {
    event: Seq,
    entry: usize,
    turn: Option<RunningTurn>,
    pending: PendingChanges,
}

impl PagedEntries {
    /// Those of a transcript that has let none go. It also has what was never logged.
    pub fn of_transcript(transcript: &Transcript) -> Self {
        let entries: Entries = transcript.entries().cloned().map(Arc::new).collect();
        let mut this = Self::default();
        this.count_in(&entries);
        this.loaded.push_back((0, entries));
        this
    }

    /// Reads the whole log once, and keeps only where its sections and prompts are. It blocks.
    pub fn of_log(store: Arc<dyn SessionStore>, session: SessionId) -> anyhow::Result<Self> {
        let mut this = Self::default();
        let mut log = SectionedLog { store, session, sections: Vec::new(), end: Seq::MAX };
        let mut sections = Vec::new();
        log.end = log.walk(SectionStart::default(), &mut |start, entries| {
            this.count_in(&entries);
            sections.push(start);
            Flow::Continue(())
        })?;
        log.sections = sections;
        Ok(Self { log: Some(log), ..this })
    }

    fn count_in(&mut self, entries: &Entries) {
        for entry in entries {
            if matches!(**entry, TranscriptEntry::User(_)) {
                self.prompts.push(self.count);
            }
            self.count += 1;
        }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn prompts(&self) -> &[usize] {
        &self.prompts
    }

    pub(super) fn get(&mut self, number: usize) -> anyhow::Result<Arc<TranscriptEntry>> {
        if self.find_loaded(number).is_none()
            && let Some(log) = &self.log
        {
            let section = log.sections.iter().rfind(|start| start.entry <= number);
            log.walk(section.cloned().unwrap_or_default(), &mut |start, entries| {
                self.loaded.push_back((start.entry, entries));
                Flow::Break(())
            })?;
            self.loaded.drain(..self.loaded.len().saturating_sub(LOADED));
        }
        self.find_loaded(number).context("the session's log changed while the pager was open")
    }

    fn find_loaded(&self, number: usize) -> Option<Arc<TranscriptEntry>> {
        let mut sections = self.loaded.iter();
        sections.find_map(|(first, entries)| entries.get(number.checked_sub(*first)?)).cloned()
    }

    /// Visits every entry in order, with its number.
    pub(super) fn each(
        &self,
        visit: &mut dyn FnMut(usize, &TranscriptEntry),
    ) -> anyhow::Result<()> {
        let mut visit_all = |first: usize, entries: &Entries| {
            for (number, entry) in (first..).zip(entries) {
                visit(number, entry);
            }
        };
        let Some(log) = &self.log else {
            for (first, entries) in &self.loaded {
                visit_all(*first, entries);
            }
            return Ok(());
        };
        log.walk(SectionStart::default(), &mut |start, entries| {
            visit_all(start.entry, &entries);
            Flow::Continue(())
        })?;
        Ok(())
    }
}

impl SectionedLog {
    /// Folds section after section, always cut at the same places. Returns the end of what it read.
    fn walk(
        &self,
        mut start: SectionStart,
        visit: &mut dyn FnMut(SectionStart, Entries) -> Flow,
    ) -> anyhow::Result<Seq> {
        let mut transcript = start.transcript();
        let mut next = start.event;
        let mut bytes = 0;
        let mut flow = Flow::Continue(());
        self.store.read_from(&self.session, start.event, &mut |event| {
            if event.seq >= self.end {
                return Flow::Break(());
            }
            transcript.apply(&event);
            next = event.seq + 1;
            bytes += event.data.get().len();
            let is_waiting = transcript.pending.holds(transcript.end());
            if bytes > SECTION_BYTES && !is_waiting && !transcript.is_moving() {
                let following = SectionStart {
                    event: next,
                    entry: start.entry + transcript.entries.len(),
                    turn: transcript.turn.take(),
                    pending: transcript.pending.clone(),
                };
                let ended = std::mem::replace(&mut transcript, following.transcript());
                flow = visit(std::mem::replace(&mut start, following), entries_of(ended));
                bytes = 0;
            }
            flow
        })?;
        if flow.is_continue() {
            // This is the last section, so there is nothing left to stop.
            let _ = visit(start, entries_of(transcript));
        }
        Ok(next)
    }
}

impl SectionStart {
    fn transcript(&self) -> Transcript {
        Transcript {
            turn: self.turn.clone(),
            pending: self.pending.clone(),
            ..Transcript::default()
        }
    }
}

fn entries_of(transcript: Transcript) -> Entries {
    transcript.entries.into_iter().map(Arc::new).collect()
}
