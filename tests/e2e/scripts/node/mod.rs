//! Node's modules, as a plugin that was written for upstream uses them.

mod confinement;
mod counterparts;
mod first_use;
mod loading;

use super::{assert_each_has, call};
use crate::harness::{Reply, Rig};

const IMPORTS: &str = "import fs from 'node:fs'; import os from 'os'; import path from 'node:path'
import cp from 'node:child_process'; import { DatabaseSync } from 'node:sqlite'";

impl Rig {
    /// Saves `p`, which declares nothing. Its tools `t0`, `t1`… give the expressions' values.
    fn trying(&self, expressions: &[&str]) -> &Self {
        let mut source = format!("{IMPORTS}\nexport const inject = ['tools', 'fs', 'shell']\n");
        source += "export function apply(ctx) {\n";
        for (at, expression) in expressions.iter().enumerate() {
            source += &format!(
                "ctx.tools.register({{ name: 't{at}', execute: async () => {expression} }})\n"
            );
        }
        self.home_file("plugins/p.js", source + "}")
    }

    /// Has the model call each expression, and checks that its result has the text beside it.
    #[track_caller]
    fn expect(&self, cases: &[(&str, &str)]) -> Vec<String> {
        let (expressions, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
        let calls = (0..cases.len()).map(|at| call(&format!("t{at}")));
        self.model.script(calls.chain([Reply::text("Done.")]));
        let results = self.trying(&expressions).results();
        assert_each_has(&results, &expected);
        results
    }

    #[track_caller]
    fn granted(&self, flags: &[&str]) -> &Self {
        self.trying(&[]).run(&[&["plugin", "grant", "p"], flags].concat()).succeeded();
        self
    }
}
