//! What was passed over while composing, for the user to be told.

use std::path::PathBuf;

use indexmap::IndexSet;

use crate::support::file::Fault;

#[derive(Clone, Default)]
pub struct ComposeWarnings {
    faults: IndexSet<String>,
    /// Upstream's rows and sections that we lack. One file may hold dozens, so they share a line.
    foreign: IndexSet<String>,
    pub left_out: Vec<LeftOut>,
    /// The faults by which a guard or a limit that the user has written does not apply.
    pub unsafe_faults: IndexSet<String>,
}

/// A broken part, without which the rest still works.
#[derive(Clone)]
pub struct LeftOut {
    pub fault: Fault,
    /// Its files and folders, the main one first.
    pub paths: Vec<PathBuf>,
}

impl ComposeWarnings {
    pub fn note(&mut self, fault: Fault) {
        self.faults.insert(fault.to_string());
    }

    /// The same, for a fault that work must not go on past if `is_about_safety`.
    pub fn note_ignored(&mut self, fault: Fault, is_about_safety: bool) {
        if is_about_safety {
            self.unsafe_faults.insert(fault.to_string());
        }
        self.note(fault);
    }

    /// `part` says what it is: `preset`.
    pub fn leave_out(&mut self, part: &str, paths: Vec<PathBuf>, fault: Fault) {
        self.faults.insert(format!("{fault} (this {part} is left out)"));
        self.left_out.push(LeftOut { fault, paths });
    }

    pub fn foreign(&mut self, name: impl Into<String>) {
        self.foreign.insert(name.into());
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let names = Vec::from_iter(self.foreign.iter().map(String::as_str)).join(", ");
        let foreign = (!names.is_empty()).then(|| {
            format!("ignoring upstream's rows and sections that have no use here: {names}")
        });
        self.faults.iter().cloned().chain(foreign)
    }
}
