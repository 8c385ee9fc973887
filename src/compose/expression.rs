//! `!!js` in patches and presets.

use std::collections::HashMap;

use serde_json::json;

use crate::plugins::script::{Surroundings, evaluate};
use crate::seams::launch::Launch;
use crate::support::file::Fault;
use crate::support::yaml::Node;

/// `node` with each expression's value in its place. `undefined` is as good as leaving the key out.
pub fn evaluated(node: &Node, launch: &Launch) -> Result<Node, Fault> {
    node.with_scripts_replaced(|source, place| {
        let Launch { home, cwd, env, .. } = launch;
        let env: HashMap<_, _> = env.files.clone().into_iter().chain(env.process.clone()).collect();
        let file = std::path::absolute(place.file()).unwrap_or_default();
        let around = Surroundings { env: &env, cwd, home, folder: file.parent().unwrap_or(cwd) };
        let value = evaluate(source, &around);
        value.map_err(|error| place.fault(format!("`!!js` failed: {error:#}")))
    })
}

/// An expression is a condition, as in JavaScript. A plain value must be `true` or `false`.
pub fn is_disabled(field: &Node, launch: &Launch) -> Result<bool, Fault> {
    if !field.is_script() {
        return field.to("`disabled` must be true or false");
    }
    let falsy = [json!(null), json!(false), json!(0), json!("")];
    Ok(!falsy.contains(evaluated(field, launch)?.value()))
}
