//! Offers the user the changes that a worker has put back, and tells the model what became of them.

use std::io::Write;
use std::sync::Arc;

use super::{Inspected, ask};
use crate::log::Body;
use crate::plugins::world::protocol::{InspectOp, PutBack};
use crate::seams::approval::{ApprovalRequest, Approvals, Question, Verdict};
use crate::seams::launch::Notices;
use crate::seams::sandbox::OutsideCode;
use crate::seams::tools::Execution;
use crate::support::saved_output;
use crate::support::secrets::Redactor;
use crate::support::words::hex;

/// Returns what to add to the call's result.
pub async fn offer(call: &Arc<Execution>, Inspected { report, worker }: &Inspected) -> String {
    let changes = &report.put_back[..];
    if changes.is_empty() {
        return String::new();
    }
    let ctx = call.agent().ctx();
    let verdict = match ctx.get::<dyn Approvals>() {
        Some(approvals) => approvals.request(request(call, changes)).await,
        None => Verdict::Unavailable,
    };
    let advice = match verdict {
        Verdict::AllowedOnce | Verdict::AllowedForSession => {
            let paths = changes.iter().map(|change| change.path.clone()).collect();
            if let Err(error) = ask::<()>(worker, InspectOp::Reapply { paths }).await {
                return format!("[sandbox: {}, and cannot be redone: {error}]", describe(changes));
            }
            if let Some(code) = ctx.get::<OutsideCode>() {
                code.accept_all();
            }
            return String::new();
        }
        Verdict::Rejected(Some(words)) => format!("The user said: {words}"),
        Verdict::Rejected(None) => "The user did not agree to it; do not repeat it".to_owned(),
        _ => "Nobody could approve it; do not repeat it, and tell the user".to_owned(),
    };
    let whereabouts = match save(call, changes) {
        Ok(path) => format!(" (the diff is in {path})"),
        Err(_) => String::new(),
    };
    if let Some(notices) = ctx.get::<Notices>() {
        notices.post(format!("{}{whereabouts}", describe(changes)));
    }
    format!("[sandbox: {}. {advice}]", describe(changes))
}

pub fn describe(changes: &[PutBack]) -> String {
    let mut text = format!(
        "the change to {} was put back, since that runs outside the sandbox",
        names_of(changes)
    );
    for PutBack { shown, failure, .. } in changes {
        if let Some(failure) = failure {
            text += &format!("; but that failed for {shown}, which is still changed ({failure})");
        }
    }
    text
}

fn names_of(changes: &[PutBack]) -> String {
    const MOST_NAMES: usize = 6;

    let names: Vec<_> = changes.iter().take(MOST_NAMES).map(|change| &*change.shown).collect();
    match changes.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

fn request(call: &Arc<Execution>, changes: &[PutBack]) -> ApprovalRequest {
    let whole = as_one_diff(changes);
    let question = Question {
        reason: format!(
            "A command changed {}, which runs outside the sandbox. Keep the change?",
            names_of(changes)
        ),
        grant_label: "this change".to_owned(),
        grant_key: format!("put back {}", hex(blake3::hash(whole.as_bytes()).as_bytes())),
    };
    let preview = match changes {
        [only] => Body::Diff { path: only.shown.clone(), unified: only.unified.clone() },
        _ => Body::Code { language: "diff".to_owned(), text: whole },
    };
    ApprovalRequest { call: call.clone(), question, preview: Some(preview), offers: Vec::new() }
}

fn as_one_diff(changes: &[PutBack]) -> String {
    let with_header = |PutBack { shown, unified, .. }: &PutBack| {
        format!("--- a/{shown}\n+++ b/{shown}\n{unified}")
    };
    changes.iter().map(with_header).collect()
}

/// While a job runs, the change may have been the user's own, and this is then its only copy.
fn save(call: &Execution, changes: &[PutBack]) -> std::io::Result<String> {
    let mut diff = as_one_diff(changes);
    if let Some(redactor) = call.agent().ctx().get::<Redactor>() {
        redactor.mask_in_place(&mut diff);
    }
    let (mut file, path) = saved_output::create()?;
    file.write_all(diff.as_bytes())?;
    Ok(path.display().to_string())
}
