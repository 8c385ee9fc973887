//! Says, for the user, what checkpoints leave out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::listing::spell;
use super::tree::{Kind, Snapshot};

const MOST_NAMES: usize = 6;

/// What a setting could have kept, which the user is told of at once.
pub fn missed(snapshot: &Snapshot) -> Vec<String> {
    let is_news =
        |kind| matches!(kind, Kind::TooLarge | Kind::OverBudget | Kind::Unread | Kind::NoProject);
    sentences(snapshot.left_out.iter().filter(|(_, kind)| is_news(**kind)))
}

/// A sentence for each reason.
pub fn sentences<'a>(left_out: impl Iterator<Item = (&'a PathBuf, &'a Kind)>) -> Vec<String> {
    let mut names = BTreeMap::<&str, BTreeSet<String>>::new();
    for (path, kind) in left_out {
        names.entry(reason(*kind)).or_default().insert(name(path));
    }
    let sentence = |(reason, names): (&str, BTreeSet<String>)| {
        let more = names.len().saturating_sub(MOST_NAMES);
        let mut names: Vec<_> = names.into_iter().take(MOST_NAMES).collect();
        if more > 0 {
            names.push(format!("and {more} more"));
        }
        format!("Not in the checkpoints, {reason}: {}.", names.join(", "))
    };
    names.into_iter().map(sentence).collect()
}

fn reason(kind: Kind) -> &'static str {
    match kind {
        Kind::Rebuildable => "as it can be made again",
        Kind::TooLarge => "being over `changes.maxFileBytes`",
        Kind::OverBudget => "being over `changes.maxFiles` or `maxBytes`",
        Kind::Unread => "as reading it passed `changes.timeoutMs`; the next step goes on",
        Kind::NoProject => "but for what file tools change, as it holds your home or temp folder",
        _ => "as it cannot be read",
    }
}

fn name(path: &Path) -> String {
    if path.as_os_str().is_empty() {
        "the workspace".to_owned()
    } else if path.ends_with("__pycache__") {
        // There is one beside every Python file.
        "__pycache__".to_owned()
    } else {
        spell(path)
    }
}
