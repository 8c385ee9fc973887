//! Finds the files in which long output was saved, so that their paths outlive the results.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::history_split::Placed;
use crate::log::{Message, Role};
use crate::seams::compaction::SavedOutput;
use crate::support::saved_output::{self, PREFIX};
use crate::support::text::{one_line, shortened};

/// More paths than this in one text are a listing of their folder.
const MOST_IN_A_TEXT: usize = 8;
const ORIGIN_BYTES: usize = 100;

/// Our own folder is named, since it may have spaces in it. Another machine's is not known here.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let local = regex::escape(&saved_output::folder().join(PREFIX).to_string_lossy());
    let pattern = format!(r#"(?:{local}|/[^\s"'`=:]*{PREFIX})[[:alnum:]]+"#);
    Regex::new(&pattern).expect("the folder's name is escaped")
});

pub fn paths_in(text: &str) -> IndexSet<&str> {
    let mut paths: IndexSet<&str> = PATH.find_iter(text).map(|found| found.as_str()).collect();
    paths.truncate(MOST_IN_A_TEXT);
    paths
}

/// Adds the files that `messages` name to those `known` before, and keeps the newest that fit in
/// `room` bytes.
pub fn gather(mut known: Vec<SavedOutput>, messages: &[Placed], room: usize) -> Vec<SavedOutput> {
    for (_, message) in messages {
        // A summary's own list has come in `known`.
        if message.role == Role::Assistant || message.is_from(super::SOURCE) {
            continue;
        }
        let text = message.result().map_or_else(|| message.text(), |result| result.text());
        for path in paths_in(&text) {
            if !known.iter().any(|saved| saved.path == path) {
                known.push(SavedOutput { path: path.to_owned(), call: call_of(message, messages) });
            }
        }
    }
    let mut bytes = 0;
    let fitting = known.iter().rev().take_while(|saved| {
        bytes += saved.path.len() + saved.call.len();
        bytes <= room
    });
    let first = known.len() - fitting.count();
    known.split_off(first)
}

/// The call that `message` answers, in a few words. It is empty if the message is no result.
fn call_of(message: &Message, messages: &[Placed]) -> String {
    let Some(result) = message.result() else { return String::new() };
    let mut calls = messages.iter().flat_map(|(_, earlier)| earlier.calls());
    let Some(call) = calls.find(|call| call.id == result.tool_call_id) else {
        return String::new();
    };
    shortened(&one_line(&format!("{} {}", call.name, call.arguments)), ORIGIN_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_without_what_surrounds_it() {
        let text =
            r#"[in /far/dsh-output-a1]. {"a":"b/c","d":"/t/dsh-output-B2"} /far/dsh-output-a1"#;
        assert_eq!(Vec::from_iter(paths_in(text)), ["/far/dsh-output-a1", "/t/dsh-output-B2"]);
    }
}
