//! For `dsh plugin check`: all that a plugin needs and dsh lacks. An import stops at the first such
//! thing, so this reads the plugin's text instead.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use super::call_frame::understood;
use super::{Loaded, event_names};
use crate::kernel::Context;
use crate::plugins::script::Engine;
use crate::plugins::script::engine::resolve::{
    BUILT_IN, is_node_module, node_lacks, package_of, resolve,
};
use crate::plugins::script::engine::{Snapshot, strip};
use crate::plugins::script::packages;
use crate::seams::scripts::Script;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// Its groups are the names in braces, and the module.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?m)(?:^|;)(?:import|export) *(?:[A-Za-z0-9_$*, ]*(?:\{([^{}]*)\})? *from *)?"#,
        r#"['"]([^'"\n]+)['"]"#
    ))
});
static INJECT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:const|let|var) inject *= *\[([^\]]*)\]"));
static LISTENER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\.(?:on|once)\([ \n\t]*['"`]([a-z/-]+)['"`]"#));

#[derive(Deserialize)]
struct Offered {
    services: Vec<String>,
    /// Of each module that was asked about.
    exports: Vec<Vec<String>>,
}

#[derive(Default)]
struct Needs {
    /// What is known to be lacking from the text alone.
    lacking: IndexSet<String>,
    /// The names that it imports from each of upstream's packages, and that package's module.
    of_upstream: IndexMap<(String, String), IndexSet<String>>,
    injected: Vec<String>,
}

impl Engine {
    /// A line to each thing. `injected` is what its import gave, if that worked.
    pub async fn lacks(
        &self,
        ctx: &Context,
        main: &Path,
        modules: &Snapshot,
        injected: Option<Vec<String>>,
    ) -> anyhow::Result<Vec<String>> {
        let mut needs = Needs::of(main, modules);
        let empty = Script::Source("export function apply() {}".to_owned());
        let (loaded, _) = Loaded::import(self, &Context::root(), &empty, None).await?;
        let files = Vec::from_iter(needs.of_upstream.keys().map(|(_, file)| file));
        let offered: Offered = understood(loaded.call("offered", json!([files])).await?)?;

        for (((package, _), names), exports) in needs.of_upstream.iter().zip(offered.exports) {
            let absent = names.iter().filter(|name| !exports.contains(name));
            let absent = Vec::from_iter(absent.map(String::as_str));
            if !absent.is_empty() {
                needs.lacking.insert(absent_from(package, &absent));
            }
        }
        for service in injected.unwrap_or(needs.injected) {
            if offered.services.contains(&service) {
                continue;
            }
            needs.lacking.insert(if ctx.has(&service) {
                format!("injects `{service}`, which scripts cannot use")
            } else {
                format!("waits for `{service}`, which is not built in")
            });
        }
        Ok(needs.lacking.into_iter().collect())
    }
}

fn absent_from(module: &str, names: &[&str]) -> String {
    format!("imports `{}` from `{module}`, which dsh lacks", names.join("`, `"))
}

impl Needs {
    fn of(main: &Path, modules: &Snapshot) -> Self {
        let mut needs = Self::default();
        let root = package_of(main);
        let main = main.to_string_lossy().into_owned();
        let mut seen = HashSet::from([main.clone()]);
        let mut open = vec![main.clone()];
        while let Some(module) = open.pop() {
            let Some(stored) = modules.get(&module) else { continue };
            // An import of types alone goes when they are stripped.
            let is_typescript = module.ends_with(".ts") || module.ends_with(".mts");
            let stripped = is_typescript.then(|| strip(&stored.text).ok()).flatten();
            let code = stripped.as_ref().map_or(&stored.text, |it| &it.code);
            if module == main
                && let Some(found) = INJECT.captures(code)
            {
                let names = found[1].split(['\'', '"']).skip(1).step_by(2);
                needs.injected = names.map(str::to_owned).collect();
            }
            if !Path::new(&module).starts_with(root.join("node_modules")) {
                needs.note_listeners(code);
            }
            for import in IMPORT.captures_iter(code) {
                let names = import.get(1).map_or("", |it| it.as_str()).split(',');
                let names = names.filter_map(|name| name.split_whitespace().next());
                match stored.imports.get(&import[2]) {
                    Some(file) if seen.insert(file.clone()) => open.push(file.clone()),
                    Some(_) => {}
                    None => needs.note_import(root, &module, &import[2], names.collect()),
                }
            }
        }
        needs
    }

    fn note_listeners(&mut self, code: &str) {
        for listener in LISTENER.captures_iter(code) {
            if let Some(why) = event_names::why_unheard(&listener[1]) {
                self.lacking.insert(format!("listens for `{}`, which {why}", &listener[1]));
            }
        }
    }

    fn note_node(&mut self, module: &str, mut names: Vec<&str>) {
        names.retain(|name| node_lacks(module, Some(name)));
        if node_lacks(module, None) {
            self.lacking.insert(format!("imports `{module}`, which dsh lacks"));
        } else if !names.is_empty() {
            self.lacking.insert(absent_from(module, &names));
        }
    }

    /// For an import that is no file of the plugin's.
    fn note_import(&mut self, root: &Path, module: &str, package: &str, names: Vec<&str>) {
        if let Some(file) = packages::file_of(package) {
            let key = (package.to_owned(), format!("{BUILT_IN}{file}"));
            self.of_upstream.entry(key).or_default().extend(names.into_iter().map(str::to_owned));
        } else if is_node_module(package) {
            self.note_node(package, names);
        } else if let Err(why) = resolve(Some(root), module, package) {
            self.lacking.insert(format!("imports `{package}`, but {why}"));
        }
    }
}
