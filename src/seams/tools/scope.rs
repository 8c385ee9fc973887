//! What the stages of one call leave for the later ones.

use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::log::Image;
use crate::seams::sandbox::{Denial, SandboxMode};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Model,
    /// A program in Code mode. Its result does not have to fit the model's context.
    Program,
    /// A plugin that acts by itself. The model neither sees the files nor must have seen them.
    Plugin,
}

/// It lasts as long as the call. Each part can be changed only by the methods that name it.
#[derive(Default)]
pub struct CallScope {
    widening: Mutex<Widening>,
    denial: Mutex<Option<Denial>>,
    remarks: Mutex<IndexSet<String>>,
    argument_hints: Mutex<IndexSet<String>>,
    images: Mutex<Vec<Image>>,
    is_value_wanted: AtomicBool,
    file_change: Mutex<Option<FileChange>>,
}

/// What a file tool made of a file.
#[derive(Clone)]
pub struct FileChange {
    /// With links resolved.
    pub path: String,
    /// `None` if the file is new.
    pub before: Option<Bytes>,
    pub after: Bytes,
}

/// How far a request for a wider sandbox has come.
#[derive(Clone, Copy, Default)]
enum Widening {
    #[default]
    None,
    Asked(SandboxMode),
    Granted(SandboxMode),
}

impl CallScope {
    /// For work that needs no approval: the user's own command, or part of an approved call.
    pub fn with_grant(mode: Option<SandboxMode>) -> Self {
        let widening = mode.map_or(Widening::None, Widening::Granted);
        Self { widening: Mutex::new(widening), ..Self::default() }
    }

    /// Records the mode that approving this call would grant.
    pub fn ask_for_sandbox(&self, mode: SandboxMode) {
        *self.widening.lock() = Widening::Asked(mode);
    }

    /// Only the stage that comes after approval may call this.
    pub fn grant_what_was_asked(&self) {
        let mut widening = self.widening.lock();
        if let Widening::Asked(mode) = *widening {
            *widening = Widening::Granted(mode);
        }
    }

    /// The wider mode that the call asked for, whether or not it got it.
    pub fn sandbox_asked(&self) -> Option<SandboxMode> {
        match *self.widening.lock() {
            Widening::None => None,
            Widening::Asked(mode) | Widening::Granted(mode) => Some(mode),
        }
    }

    /// The wider mode that the user agreed to, for this call only.
    pub fn sandbox_granted(&self) -> Option<SandboxMode> {
        match *self.widening.lock() {
            Widening::None | Widening::Asked(_) => None,
            Widening::Granted(mode) => Some(mode),
        }
    }

    /// What the sandbox refused the call, or seems to have.
    pub fn denial(&self) -> Option<Denial> {
        self.denial.lock().clone()
    }

    /// Returns the denial that was there before.
    pub fn replace_denial(&self, denial: Option<Denial>) -> Option<Denial> {
        std::mem::replace(&mut self.denial.lock(), denial)
    }

    /// Adds a sentence to the note on the call's card, which is shown however the call ends.
    pub fn remark(&self, text: String) {
        self.remarks.lock().insert(text);
    }

    /// Every remark, in the order made.
    pub fn remarks(&self) -> String {
        let remarks = self.remarks.lock();
        remarks.iter().map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// Tells the model, after the result, how arguments were taken otherwise than as written.
    pub fn add_argument_hints(&self, hints: IndexSet<String>) {
        self.argument_hints.lock().extend(hints);
    }

    pub fn argument_hints(&self) -> IndexSet<String> {
        self.argument_hints.lock().clone()
    }

    /// The model is shown it after the text of a result that is no error.
    pub fn attach_image(&self, image: Image) {
        self.images.lock().push(image);
    }

    /// A listener is going to read the result's value, so the tool should make one.
    pub fn want_value(&self) {
        self.is_value_wanted.store(true, Ordering::Relaxed);
    }

    pub fn is_value_wanted(&self) -> bool {
        self.is_value_wanted.load(Ordering::Relaxed)
    }

    /// It is kept only for a listener that wants the value.
    pub fn note_file_change(&self, change: FileChange) {
        if self.is_value_wanted() {
            *self.file_change.lock() = Some(change);
        }
    }

    /// Secrets in it are not masked.
    pub fn file_change(&self) -> Option<FileChange> {
        self.file_change.lock().clone()
    }

    pub fn take_images(&self) -> Vec<Image> {
        std::mem::take(&mut self.images.lock())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remarks_add_up_and_none_is_repeated() {
        let scope = CallScope::default();
        for text in ["One.", "Two.", "One."] {
            scope.remark(text.to_owned());
        }
        assert_eq!(scope.remarks(), "One. Two.");
    }

    #[test]
    fn only_a_mode_that_was_asked_for_is_granted() {
        let scope = CallScope::default();
        scope.grant_what_was_asked();
        scope.ask_for_sandbox(SandboxMode::WorkspaceWrite);
        assert_eq!(scope.sandbox_granted(), None);
        scope.grant_what_was_asked();
        assert_eq!(scope.sandbox_granted(), Some(SandboxMode::WorkspaceWrite));
    }
}
