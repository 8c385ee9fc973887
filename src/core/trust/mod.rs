//! Project trust. Files that came with a folder do nothing until the user has agreed to exactly
//! what they say.
//!
//! A plugin reads the files that it would act on, puts them in a [`Claim`], and goes ahead only if
//! [`Trust::admits`] it. It acts on the text that it claimed, never on a second reading, and it
//! claims again on [`TrustChanged`].

mod files;
mod ledger;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

pub use self::files::{TrustedFiles, TrustedVersions};
use self::ledger::{Decision, Digests, TrustLedger};
use crate::kernel::{Event, Parallel, Service};
use crate::seams::launch::Notices;

/// What one plugin would take from one folder.
pub struct Claim {
    /// Identifies these files from run to run. It is shown after the words "this folder's", so it
    /// reads like `MCP servers`.
    pub name: &'static str,
    /// The workspace.
    pub folder: PathBuf,
    /// Each file's text, as [`crate::support::file::read_plain`] gives it.
    pub files: BTreeMap<PathBuf, String>,
    /// What would happen, a line to each: ``runs `npx server` ``.
    pub effects: Vec<String>,
}

/// A claim's folder and name.
type ClaimKey = (PathBuf, &'static str);

impl Claim {
    fn key(&self) -> ClaimKey {
        (self.folder.clone(), self.name)
    }

    /// Makes `path` relative to the folder, if it lies inside it.
    pub fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.folder).unwrap_or(path)
    }
}

/// A claim that was not admitted.
pub struct Held {
    pub claim: Claim,
    /// The files that differ from what the user last trusted. `None` if they never have.
    pub changed: Option<Vec<PathBuf>>,
    /// What to tell a user who cannot be asked.
    pub notice: String,
    digests: Digests,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrustAnswer {
    /// Trust exactly these files from now on.
    Trust,
    /// Trust these files, and also whatever they are changed to before the process ends.
    TrustWithEdits,
    /// Do not use these files, and do not ask about them again.
    Refuse,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrustPolicy {
    Ask,
    /// `--trust-project`: admit each claim as it is first made. Later changes may be the model's.
    OnSight,
    /// `--safe-mode`: admit nothing, and do not ask.
    Closed,
}

pub struct TrustOptions {
    pub trust_policy: TrustPolicy,
    /// Where held claims are reported when the app has no way to ask the user.
    pub notices: Option<Arc<Notices>>,
}

pub struct Trust {
    options: TrustOptions,
    state: Mutex<TrustState>,
    wanted: Notify,
}

struct TrustState {
    ledger: TrustLedger,
    /// Each claim's files as they were when this process first saw the claim.
    first_seen: HashMap<ClaimKey, Digests>,
    /// The claims that the user answered with [`TrustAnswer::TrustWithEdits`].
    editable: HashSet<ClaimKey>,
    held: IndexMap<ClaimKey, Arc<Held>>,
    /// The held claims that have yet to be put to the user.
    unasked: HashSet<ClaimKey>,
}

impl Service for Trust {
    const NAME: &str = "trust";
}

impl Trust {
    /// Reads the user's earlier answers now, before any model can have added to them.
    pub fn open(home: &Path, options: TrustOptions) -> Self {
        let state = TrustState {
            ledger: TrustLedger::read(home),
            first_seen: HashMap::new(),
            editable: HashSet::new(),
            held: IndexMap::new(),
            unasked: HashSet::new(),
        };
        Self { options, state: state.into(), wanted: Notify::new() }
    }

    /// Whether the claim's files may be acted on. If not, the user is asked or told.
    ///
    /// A claim without files is admitted. Make it all the same when the plugin loads, or
    /// `--trust-project` would cover files that turn up later.
    pub fn admits(&self, claim: Claim) -> bool {
        if self.options.trust_policy == TrustPolicy::Closed {
            return claim.files.is_empty();
        }
        let key = claim.key();
        let digests = Digests::of(&claim);
        let state = &mut *self.state.lock();
        let first_seen = state.first_seen.entry(key.clone()).or_insert_with(|| digests.clone());
        let as_first_seen = *first_seen == digests;
        let earlier = state.ledger.decision(&key);
        let decision_on_these_files = earlier.filter(|decision| decision.files == digests);

        let has_no_files = claim.files.is_empty();
        // Files that were emptied later do need an answer, since they may have held a guard.
        let was_always_empty = earlier.is_none() && as_first_seen && digests.is_empty();
        let trusted_by_user = decision_on_these_files.is_some_and(|decision| decision.trusted);
        let trusted_by_flag = self.options.trust_policy == TrustPolicy::OnSight && as_first_seen;
        let edits_are_trusted = state.editable.contains(&key);
        if has_no_files
            || was_always_empty
            || trusted_by_user
            || trusted_by_flag
            || edits_are_trusted
        {
            state.held.shift_remove(&key);
            return true;
        }

        let already_held = state.held.get(&key).is_some_and(|held| held.digests == digests);
        if already_held {
            return false;
        }
        let notice = why_held(&claim, as_first_seen);
        if let Some(notices) = &self.options.notices {
            notices.post(&notice);
        }
        if decision_on_these_files.is_none() && self.options.notices.is_none() {
            state.unasked.insert(key.clone());
            self.wanted.notify_one();
        } else {
            state.unasked.remove(&key);
        }
        let last_trusted = earlier.filter(|decision| decision.trusted);
        let changed = last_trusted.map(|decision| digests.differing_files(&decision.files));
        state.held.insert(key, Arc::new(Held { claim, changed, notice, digests }));
        false
    }

    /// In safe mode even the user's own hooks and servers are left out.
    pub fn is_closed(&self) -> bool {
        self.options.trust_policy == TrustPolicy::Closed
    }

    pub fn held(&self) -> Vec<Arc<Held>> {
        self.state.lock().held.values().cloned().collect()
    }

    /// The held claims that have not been put to the user. Each is given once.
    pub fn take_unasked(&self) -> Vec<Arc<Held>> {
        let TrustState { held, unasked, .. } = &mut *self.state.lock();
        let mut to_ask = Vec::new();
        for (key, claim) in held.iter() {
            if unasked.remove(key) {
                to_ask.push(claim.clone());
            }
        }
        to_ask
    }

    /// Returns when [`Self::take_unasked`] may have something.
    pub async fn wanted(&self) {
        self.wanted.notified().await;
    }

    /// The names of the claims in `folder` that the user has trusted.
    pub fn trusted(&self, folder: &Path) -> Vec<String> {
        self.state.lock().ledger.trusted(folder)
    }

    /// Blocks. The answer is to the files that the user was shown, whatever is on disk by now, and
    /// it holds in this process even if it cannot be saved. Dispatch [`TrustChanged`] afterwards.
    pub fn answer(&self, shown: &[Arc<Held>], answer: TrustAnswer) -> anyhow::Result<()> {
        let decision = |held: &Arc<Held>| {
            let trusted = answer != TrustAnswer::Refuse;
            (held.claim.key(), Decision { trusted, files: held.digests.clone() })
        };
        let state = &mut *self.state.lock();
        if answer == TrustAnswer::TrustWithEdits {
            state.editable.extend(shown.iter().map(|held| held.claim.key()));
        }
        let decisions: Vec<_> = shown.iter().map(decision).collect();
        state.ledger.record(&decisions)
    }

    /// Blocks. Forgets every answer about `folder`, from the next start on.
    pub fn forget(&self, folder: &Path) -> anyhow::Result<()> {
        self.state.lock().ledger.forget(folder)
    }
}

fn why_held(claim: &Claim, as_first_seen: bool) -> String {
    let files = claim.files.keys().map(|path| claim.shorten(path).to_string_lossy());
    let files = files.collect::<Vec<_>>().join(", ");
    let name = claim.name;
    if as_first_seen {
        format!(
            "not using this folder's {name} ({files}), which you have not trusted as they are; \
             read them, then pass --trust-project, or trust them in the terminal UI"
        )
    } else {
        format!(
            "not applying a change to {files}, since the model could have made it; \
             check it, then start dsh again"
        )
    }
}

/// The user has answered. It is dispatched in the agent's scope, and their next prompt waits for it.
#[derive(Serialize)]
pub struct TrustChanged;

impl Event for TrustChanged {
    const NAME: &str = "trust/changed";
}

impl Parallel for TrustChanged {}
