//! Guards that the user has set up and that do not hold. Work does not go on without them unasked.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::core::agent::Agent;
use crate::kernel::{Event, Waterfall};
use crate::support::file::Fault;

/// Comes before each step. Listeners add to `broken`, and must be quick.
#[derive(Serialize)]
pub struct CheckGuards {
    pub agent: Arc<Agent>,
    /// Each says what is wrong, and how to mend it.
    pub broken: Vec<String>,
}

impl Event for CheckGuards {
    const NAME: &str = "guards/check";
}

impl Waterfall for CheckGuards {
    type Output = Vec<String>;
}

/// Asks what the set-ups of other programs come to in a workspace. Listeners add lines.
#[derive(Default, Serialize)]
pub struct ListGuards {
    pub workspace: PathBuf,
    pub applied: Vec<String>,
    pub unapplied: Vec<String>,
    /// These stop a run.
    pub broken: Vec<String>,
}

impl Event for ListGuards {
    const NAME: &str = "guards/list";
}

impl Waterfall for ListGuards {
    type Output = Self;
}

/// Several plugins read the same file. With the same words for it, the user is told once.
pub fn unreadable(fault: &Fault) -> String {
    format!("{fault} (its rules and hooks are left out)")
}
