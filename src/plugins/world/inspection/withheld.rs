//! Says which variables a command that failed did not get.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::seams::secrets::KeyVariables;
use crate::seams::tools::{Execution, Outcome};
use crate::support::text::join_lines;

const MOST_NAMES: usize = 12;
/// Signs that a command was turned away for want of a secret.
const REFUSALS: [&str; 10] = [
    "401",
    "403",
    "api key",
    "api_key",
    "auth",
    "credential",
    "environ",
    "login",
    "password",
    "token",
];

/// Whether an agent has had the list. Most failures have other causes, so it is not given each time.
#[derive(Default)]
pub struct Told(AtomicBool);

pub fn explain(call: &Execution, outcome: &mut Outcome, mut withheld: Vec<String>, told: &Told) {
    let Some(output) = outcome.as_mut().ok().filter(|output| output.card.failed) else { return };
    let is_named = |name: &String| output.text.contains(name) || call.title.contains(name);
    if withheld.iter().any(is_named) {
        withheld.retain(is_named);
    } else {
        // A command that does not ask for the model's own key has no use for it.
        let own_keys = call.agent().ctx().bail(&KeyVariables).unwrap_or_default();
        withheld.retain(|name| !own_keys.contains(name));
        let text = output.text.to_ascii_lowercase();
        let was_refused = REFUSALS.iter().any(|sign| text.contains(sign));
        if withheld.is_empty() || (told.0.swap(true, Ordering::Relaxed) && !was_refused) {
            return;
        }
    }
    let more = if withheld.len() > MOST_NAMES { ", …" } else { "" };
    withheld.truncate(MOST_NAMES);
    let note = format!(
        "[sandbox: secrets withheld from commands: {}{more}. A call with full access gets them, \
        and so does any if the user lists them in `sandbox.env.pass`]",
        withheld.join(", ")
    );
    output.text = join_lines([&output.text, &note]);
}
