//! Plugins as users get them: from files and packages, from `dsh plugin`, and from Creator mode.

mod command;
mod creator;
mod failures;
mod packages;
mod rows;

use serde_json::json;

use crate::harness::{Reply, Rig};

/// A plugin with one tool, whose result is the JavaScript expression `answer`.
fn tool(name: &str, answer: &str) -> String {
    format!(
        "export const inject = ['tools']
export function apply(ctx, config) {{
  ctx.tools.register({{
    name: '{name}', description: '', parameters: {{ type: 'object' }}, execute: () => {answer},
  }})
}}
"
    )
}

/// Runs a task in which the model calls `name`. Gives the result, and stderr.
#[track_caller]
fn call(rig: &Rig, name: &str, flags: &[&str]) -> (String, String) {
    rig.model.script([Reply::call(name, json!({ "who": "Ada" })), Reply::text("Done.")]);
    let run = rig.run(&[&["run", "go"], flags].concat()).succeeded();
    (rig.model.last().tool_results().pop().unwrap(), run.stderr)
}

/// `dsh plugin`, which must succeed. Gives stdout.
#[track_caller]
fn plugin(rig: &Rig, words: &[&str]) -> String {
    rig.run(&[&["plugin"], words].concat()).succeeded().stdout
}
