//! What a program's calls did, for the report if it fails. Nothing that it changed is undone, so the
//! model must know where to go on from.

use parking_lot::Mutex;

use crate::seams::tools::{APPLY_PATCH, Execution, Outcome, ToolError};
use crate::support::text::{one_line, shortened};

const TITLE_BYTES: usize = 200;
const LISTED_CHANGES: usize = 200;

#[derive(Default)]
pub struct Journal {
    changes: Mutex<Vec<String>>,
    failures: Mutex<Vec<FailedCall>>,
}

struct FailedCall {
    call: String,
    message: String,
}

impl Journal {
    pub fn note(&self, call: &Execution, outcome: &Outcome) {
        let title = shortened(&one_line(&call.title), TITLE_BYTES);
        let described = format!("{} {title}", call.name).trim_end().to_owned();
        match outcome {
            Ok(output) if call.access.writes() || call.name == APPLY_PATCH => {
                let summary = &output.card.summary;
                let line =
                    if summary.is_empty() { described } else { format!("{described} ({summary})") };
                self.changes.lock().push(line);
            }
            Ok(_) => {}
            Err(error) => {
                if may_have_acted(call, error) {
                    self.changes
                        .lock()
                        .push(format!("{described} (it failed, perhaps part of the way)"));
                }
                self.failures
                    .lock()
                    .push(FailedCall { call: described, message: error.message.clone() });
            }
        }
    }

    /// Names the call whose error ended the program, or else the last that failed, which the program
    /// may have caught and thrown again in other words.
    pub fn culprit(&self, error: &str) -> String {
        let failures = self.failures.lock();
        if let Some(failure) = failures.iter().rfind(|failure| error.contains(&failure.message)) {
            return format!("The call that failed: {}", failure.call);
        }
        let last = failures.last().map(|last| format!("The last call to fail: {}", last.call));
        last.unwrap_or_default()
    }

    pub fn changes(&self) -> String {
        let changes = self.changes.lock();
        if changes.is_empty() {
            return "It had changed nothing.".to_owned();
        }
        let mut text = "Already done, and not undone:".to_owned();
        for change in changes.iter().take(LISTED_CHANGES) {
            text += &format!("\n- {change}");
        }
        if let [_, .., last] | [last] = changes.get(LISTED_CHANGES..).unwrap_or_default() {
            text += &format!("\n- and {} more, up to {last}", changes.len() - LISTED_CHANGES);
        }
        text
    }
}

/// A file tool that fails has changed nothing, and nor has a call that was refused. A command may
/// fail after it has run, and a patch after its first file.
fn may_have_acted(call: &Execution, error: &ToolError) -> bool {
    let was_refused = ["FS_", "APPROVAL_", "INVALID_ARGS", "PLAN_MODE"]
        .iter()
        .any(|start| error.code.starts_with(start))
        || error.code.ends_with("_DENIED");
    call.name == APPLY_PATCH || call.access.writes() && !was_refused
}
