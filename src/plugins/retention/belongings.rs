//! Finds what a log names.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::core::session::{Flow, SessionStore};
use crate::log::{Header, prompt_in};
use crate::seams::checkpoints::TreeId;
use crate::seams::retention::Belonging;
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
}

impl Contents {
    /// Blocks. Of a damaged log, it adds what comes before the damage.
    pub fn add(&mut self, store: &dyn SessionStore, header: &Header) {
        self.belongings.extend(named_in(&header.cwd.to_string_lossy()));
        let _ = store.read(&header.id, &mut |event| {
            self.belongings.extend(named_in(event.data.get()));
            self.prompts.extend(prompt_in(&event));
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
