//! The user's files, as they are really written.

mod keys;
mod layers;
mod settings;
mod swap;
mod trust;

use crate::harness::{Reply, Request, Rig};

fn rig() -> Rig {
    Rig::new([])
}

/// Runs a task that must complete. Gives the request that it made, and its stderr.
#[track_caller]
fn ask(rig: &Rig, flags: &[&str]) -> (Request, String) {
    rig.model.script([Reply::text("Done.")]);
    let run = rig.run(&[&["run", "go"], flags].concat()).succeeded();
    (rig.model.last(), run.stderr)
}

/// A patch that puts `words` in the system prompt.
fn persona(words: &str) -> String {
    format!("- id: system-prompt\n  config: {{ personaPrefix: {words} }}\n")
}
