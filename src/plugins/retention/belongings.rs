//! Finds what a log names.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::core::session::{Flow, SessionStore};
use crate::log::{Header, prompt_in};
use crate::seams::checkpoints::TreeId;
use crate::seams::race::RaceEntered;
use crate::seams::retention::Belonging;
use crate::seams::subagents::ChildWorktree;
use crate::seams::task_worktrees::WorktreeEntered;
use crate::support::saved_output::PREFIX;

/// The names are looked for in every event, so that one which a plugin or a summary passed on is
/// found too.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let tree = TreeId::PREFIX;
    let pattern = format!("(sha256:|{tree})[0-9a-f]{{64}}|{PREFIX}[[:alnum:]]+|dsh-[0-9a-f]{{12}}");
    Regex::new(&pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub struct Contents {
    pub belongings: BTreeSet<Belonging>,
    pub prompts: HashSet<String>,
    /// The worktrees that were made for it. It may only have seen the others, as in a listing.
    pub own_worktrees: BTreeSet<Belonging>,
}

impl Contents {
    /// Blocks. Of a damaged log, it adds what comes before the damage.
    pub fn add(&mut self, store: &dyn SessionStore, header: &Header) {
        let folder = header.cwd.to_string_lossy();
        self.belongings.extend(named_in(&folder));
        let _ = store.read(&header.id, &mut |event| {
            self.belongings.extend(named_in(event.data.get()));
            self.prompts.extend(prompt_in(&event));
            let given = event.read::<ChildWorktree>().map(|child| child.worktree);
            let entered = event.read::<WorktreeEntered>().map(|entered| entered.id);
            self.own_worktrees.extend(given.or(entered).map(Belonging::Worktree));
            if event.read::<RaceEntered>().is_some() {
                self.own_worktrees.extend(named_in(&folder));
            }
            Flow::Continue(())
        });
    }
}

fn named_in(text: &str) -> impl Iterator<Item = Belonging> {
    NAME.find_iter(text).map(|found| {
        let name = found.as_str().to_owned();
        if let Some(digest) = name.strip_prefix("sha256:") {
            Belonging::Image(digest.to_owned())
        } else if name.starts_with(TreeId::PREFIX) {
            Belonging::Checkpoint(name)
        } else if name.starts_with(PREFIX) {
            Belonging::SavedOutput(name)
        } else {
            Belonging::Worktree(name)
        }
    })
}
