//! Keeps a write from losing what the model was never shown, or what has changed since.

mod printed;
mod sightings;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use self::printed::was_printed_whole;
use self::sightings::{Audience, Sightings};
use crate::core::agent::PerAgent;
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::log::{CallId, History, Seq};
use crate::seams::fs::{Excerpt, LineChanges, Opened, SeenFiles, Stamp, Version};
use crate::seams::tools::{Execution, ToolError};

const NAMED_RANGES: usize = 5;

/// It is kept in memory only, so a resumed session reads afresh. The keys are real paths.
pub struct Observations(PerAgent<Mutex<HashMap<String, SeenFile>>>);

/// What an agent knows of the last version of a file that it met.
#[derive(Clone, Default)]
struct SeenFile {
    version: Option<Version>,
    sightings: Sightings,
    readers: Vec<CallId>,
    /// Where the log stood when the agent last read or changed it.
    met_at: Seq,
}

impl Plugin for Observations {
    const NAME: &str = "fs-observation-policy";
    const ABOUT: &str = "Refuses a write that would lose lines which the model has not seen";
    const PROVIDES: &[&str] = &[<dyn SeenFiles>::NAME];
    type Inject = ();
    type Config = NoConfig;

    async fn apply(ctx: &Context, (): (), _: NoConfig) -> anyhow::Result<()> {
        Ok(ctx.provide::<dyn SeenFiles>(Arc::new(Self(PerAgent::new(ctx))))?)
    }
}

impl Observations {
    fn last_met(&self, call: &Execution, file: &Stamp) -> Option<SeenFile> {
        self.0.of(call.agent()).lock().get(&file.path).cloned()
    }

    /// If the file has changed, what was printed before the agent last met it is out of date.
    fn was_printed(&self, call: &Execution, file: &Opened) -> bool {
        let outdated =
            self.last_met(call, &file.stamp).filter(|seen| seen.version != file.stamp.version);
        was_printed_whole(call.agent(), file, outdated.map_or(0, |seen| seen.met_at))
    }

    /// What was known of any other version is forgotten first.
    fn update(&self, call: &Execution, file: &Stamp, change: impl FnOnce(&mut SeenFile)) {
        let now = call.agent().session().history(History::next_seq);
        let files = self.0.of(call.agent());
        let mut files = files.lock();
        let seen = files.entry(file.path.clone()).or_default();
        if seen.version != file.version {
            *seen = SeenFile { version: file.version, ..SeenFile::default() };
        }
        seen.met_at = now;
        change(seen);
    }
}

impl SeenFiles for Observations {
    fn note_read(&self, call: &Execution, file: &Stamp, excerpt: &Excerpt) {
        let audience = Audience::of(call);
        self.update(call, file, |seen| {
            let mut start = excerpt.first;
            for &cut_line in &excerpt.cut {
                seen.sightings.add(start..cut_line, audience);
                start = cut_line + 1;
            }
            seen.sightings.add(start..excerpt.numbers().end, audience);
            if !call.is_from_program() {
                seen.readers.push(call.call_id.clone());
            }
        });
    }

    fn note_change(&self, call: &Execution, before: &Opened, after: &Stamp, change: &LineChanges) {
        let known = self.last_met(call, &before.stamp);
        let known = known.filter(|seen| seen.version == before.stamp.version);
        let mut sightings = known.unwrap_or_default().sightings.after(change);
        // A program may have computed the content from text that the model never saw.
        let knows_all =
            !call.is_from_program() && (change.is_whole || self.was_printed(call, before));
        if knows_all && let Some(last) = change.runs.last() {
            sightings.add(1..last.after.end, Audience::Author);
        }
        self.update(call, after, |seen| seen.sightings = sightings);
    }

    fn readers(&self, call: &Execution, file: &Stamp) -> Vec<CallId> {
        let seen = self.last_met(call, file).filter(|seen| seen.version == file.version);
        seen.map(|seen| seen.readers).unwrap_or_default()
    }

    fn knows(&self, call: &Execution, file: &Opened, lines: &[Range<u64>]) -> bool {
        let seen =
            self.last_met(call, &file.stamp).filter(|seen| seen.version == file.stamp.version);
        seen.is_some_and(|seen| seen.sightings.missing(lines, |_| true).is_empty())
            || self.was_printed(call, file)
    }

    fn check_overwrite(
        &self,
        call: &Execution,
        file: &Opened,
        change: &LineChanges,
    ) -> Result<(), ToolError> {
        let path = &file.path;
        let seen = self.last_met(call, &file.stamp);
        if self.was_printed(call, file) {
            return Ok(());
        }
        // Even a write that keeps every line could put back one that somebody has removed.
        if seen.as_ref().is_some_and(|seen| seen.version != file.stamp.version) {
            let message = format!(
                "{path} has changed since you read it, so it was not replaced. \
                Use an edit, or read it again first"
            );
            return Err(ToolError::new("FS_STALE_VERSION", message));
        }
        let lost: Vec<_> = change.changed().map(|run| run.before.clone()).collect();
        let sightings = seen.unwrap_or_default().sightings;
        let unseen = sightings.missing(&lost, |audience| audience.includes(call));
        if unseen.is_empty() {
            return Ok(());
        }
        let advice = if call.is_from_program() {
            "read it in this program first"
        } else {
            "read those lines, wait for the result, and then write"
        };
        let message = format!(
            "{path} was not replaced: that would lose lines {}, which you have not seen whole. \
            Use an edit, or {advice}",
            in_words(&unseen)
        );
        Err(ToolError::new("FS_NOT_OBSERVED", message))
    }
}

/// Spells out ranges of lines, as in `3, 10-20`.
fn in_words(ranges: &[Range<u64>]) -> String {
    let mut words = Vec::new();
    for range in ranges.iter().take(NAMED_RANGES) {
        let last = range.end - 1;
        words.push(if last == range.start {
            last.to_string()
        } else {
            format!("{}-{last}", range.start)
        });
    }
    if ranges.len() > NAMED_RANGES {
        words.push("and more".to_owned());
    }
    words.join(", ")
}
