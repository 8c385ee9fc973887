//! Script plugins, written as a user would write them and mounted by a patch.

mod bad_input;
mod events;
mod examples;
mod hooks;
mod node;
mod permissions;
mod services;
mod upstream_packages;
mod upstream_services;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Reply, Rig};

impl Rig {
    /// Saves a plugin in the home, and gives it its config in the home's patch.
    fn plugin_with(&self, id: &str, source: &str, config: Value) -> &Self {
        self.home_file(&format!("plugins/{id}.ts"), source)
            .patching(json!({"id": id, "config": config}))
    }

    fn plugin(&self, id: &str, source: &str) -> &Self {
        self.plugin_with(id, source, json!({}))
    }

    /// A plugin with this body for `apply`. `tool(name, execute)` adds a tool there.
    fn applying(&self, id: &str, inject: &[&str], permissions: Value, body: &str) -> &Self {
        let source = format!(
            "export const inject = {inject:?}, permissions = {permissions}
export function apply(ctx: any) {{
const tool = (name: string, execute: Function) => ctx.tools.register({{ name, execute }})
{body}
}}"
        );
        self.plugin(id, &source).granting(id, permissions)
    }

    fn patching(&self, entry: Value) -> &Self {
        let earlier = fs::read_to_string(self.home.join("cordis.patch.yml")).unwrap_or_default();
        self.home_file("cordis.patch.yml", format!("{earlier}- {entry}\n"))
    }

    fn granting(&self, id: &str, permissions: Value) -> &Self {
        let earlier = fs::read(self.home.join("plugin-grants.json"));
        let mut all = earlier.map_or(json!({}), |it| serde_json::from_slice(&it).unwrap());
        all[self.home.join(format!("plugins/{id}.ts")).to_str().unwrap()] = permissions;
        self.home_file("plugin-grants.json", all.to_string())
    }
}

fn call(name: &str) -> Reply {
    Reply::call(name, json!({}))
}

#[track_caller]
fn assert_each_has(results: &[String], parts: &[&str]) {
    assert_eq!(results.len(), parts.len(), "{results:#?}");
    for (result, part) in results.iter().zip(parts) {
        crate::harness::assert_has(result, part);
    }
}
