//! Makes one change in a file that somebody else has changed too.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::DiffTag;

use super::compare::Change;
use super::database::Store;
use super::tree::{Kind, Node};
use crate::support::diff;

/// A larger file is neither merged nor shown as a diff.
pub const MOST_TEXT_BYTES: u64 = 2 << 20;
const DIFF_LIMIT: Duration = Duration::from_secs(1);

impl Store {
    /// What `present` becomes with the change made in it, or `None` if the two clash.
    pub fn merge(
        &self,
        present: Node,
        Change { old, new }: Change,
    ) -> anyhow::Result<Option<Node>> {
        if present == old || present == new {
            return Ok(Some(new));
        }
        // Only the bits that the change set or cleared are set or cleared.
        let changed_bits = old.mode ^ new.mode;
        let mode = (present.mode & !changed_bits) | (new.mode & changed_bits);
        Ok(match (old.kind, present.kind, new.kind) {
            (Kind::Folder, Kind::Folder, Kind::Folder) => Some(Node::folder(mode)),
            (Kind::Folder, Kind::Folder, _) => Some(new),
            (_, Kind::Folder, Kind::Folder) | (Kind::Folder, Kind::Missing, Kind::Folder) => {
                Some(present)
            }
            (Kind::File, Kind::File, Kind::File) => {
                self.merge_content(old, present, new)?.map(|merged| Node { mode, ..merged })
            }
            (Kind::File, Kind::File, _) if old.digest == present.digest => Some(new),
            (_, Kind::File, Kind::File) if present.digest == new.digest => Some(present),
            _ => None,
        })
    }

    fn merge_content(&self, old: Node, present: Node, new: Node) -> anyhow::Result<Option<Node>> {
        if present.digest == old.digest || present.digest == new.digest {
            return Ok(Some(new));
        }
        if old.digest == new.digest {
            return Ok(Some(present));
        }
        let (Some(base), Some(ours), Some(theirs)) =
            (self.text(old)?, self.text(present)?, self.text(new)?)
        else {
            return Ok(None);
        };
        let Some(merged) = merge_text(&base, &ours, &theirs) else { return Ok(None) };
        Ok(Some(Node { size: merged.len() as u64, digest: self.put(&merged)?, ..present }))
    }

    /// `None` if it is binary or too large. What is no file has no text.
    pub fn text(&self, node: Node) -> anyhow::Result<Option<Vec<u8>>> {
        if node.is_left_out() || node.size > MOST_TEXT_BYTES {
            return Ok(None);
        }
        let bytes = if node.has_content() { self.get(node.digest)? } else { Vec::new() };
        Ok((!bytes.contains(&0)).then_some(bytes))
    }
}

pub fn merge_text(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if is_crlf(ours) && !base.contains(&b'\r') && !theirs.contains(&b'\r') {
        // Its line endings were converted since, as git does on a checkout.
        return merge_text(&with_crlf(base), ours, &with_crlf(theirs));
    }
    let [base, ours, theirs] = [base, ours, theirs].map(lines);
    let mut hunks = [hunks(&base, &ours), hunks(&base, &theirs)].concat();
    hunks.sort_by_key(|(replaced, _)| (replaced.start, replaced.end));
    hunks.dedup();
    // As in git, changes that touch clash too: there is no telling which should come first.
    if hunks.windows(2).any(|pair| pair[0].0.end >= pair[1].0.start) {
        return None;
    }
    let mut merged = Vec::new();
    let mut done = 0;
    for (replaced, replacement) in hunks {
        merged.extend(base[done..replaced.start].concat());
        merged.extend(replacement.concat());
        done = replaced.end;
    }
    merged.extend(base[done..].concat());
    Some(merged)
}

pub type Hunk<'a> = (Range<usize>, &'a [&'a [u8]]);

/// Each run of changed lines: the lines of `base` that go, and those that come in their place.
pub fn hunks<'a>(base: &[&'a [u8]], other: &'a [&'a [u8]]) -> Vec<Hunk<'a>> {
    let mut hunks = Vec::new();
    let mut base_done = 0;
    let mut other_done = 0;
    let operations = diff::operations(base, other, Some(Instant::now() + DIFF_LIMIT));
    let same = operations.iter().filter(|operation| operation.tag() == DiffTag::Equal);
    let end = (base.len()..base.len(), other.len()..other.len());
    for (in_base, in_other) in same.map(|it| (it.old_range(), it.new_range())).chain([end]) {
        if in_base.start > base_done || in_other.start > other_done {
            hunks.push((base_done..in_base.start, &other[other_done..in_other.start]));
        }
        base_done = in_base.end;
        other_done = in_other.end;
    }
    hunks
}

pub fn is_crlf(text: &[u8]) -> bool {
    text.contains(&b'\n') && lines(text).iter().all(|line| !ends_in_bare_lf(line))
}

pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

fn ends_in_bare_lf(line: &[u8]) -> bool {
    line.ends_with(b"\n") && !line.ends_with(b"\r\n")
}

pub fn with_crlf(text: &[u8]) -> Vec<u8> {
    text.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
}

#[cfg(test)]
mod tests {
    use crate::support::fuzz::{each_seed, edited, soup};

    fn merged(base: &str, ours: &str, theirs: &str) -> Option<String> {
        let bytes = super::merge_text(base.as_bytes(), ours.as_bytes(), theirs.as_bytes())?;
        String::from_utf8(bytes).ok()
    }

    #[test]
    fn changes_that_are_apart_are_merged_and_those_that_touch_are_not() {
        assert_eq!(merged("a\nb\nc", "A\nb\nc", "a\nb\nC").unwrap(), "A\nb\nC");
        assert_eq!(merged("a\nb\nc\n", "A\nb\nC\n", "A\nb\nc\n").unwrap(), "A\nb\nC\n");
        assert_eq!(merged("a\nb\n", "a\r\nb\r\n", "a\nB\n").unwrap(), "a\r\nB\r\n");
        assert_eq!(merged("a\nb\n", "A\nb\n", "a\nB\n"), None);
        assert_eq!(merged("a\nb\n", "a\nb\nc\n", "a\n"), None);
    }

    #[test]
    fn fuzz_a_merge_keeps_every_line_that_either_side_added() {
        each_seed(1000, |rng| {
            let base = soup(rng, &["a\n", "b\n", "\n"], 30);
            let ours = edited(rng, &base, &["ours\n"]);
            let theirs = edited(rng, &base, &["theirs\n"]);
            assert_eq!(merged(&base, &ours, &base).as_ref(), Some(&ours));
            assert_eq!(merged(&base, &ours, &ours).as_ref(), Some(&ours));
            assert_eq!(merged(&base, &ours, &theirs), merged(&base, &theirs, &ours));
            if let Some(both) = merged(&base, &ours, &theirs) {
                assert_eq!(both.matches("ours").count(), ours.matches("ours").count());
                assert_eq!(both.matches("theirs").count(), theirs.matches("theirs").count());
            }
        });
    }
}
