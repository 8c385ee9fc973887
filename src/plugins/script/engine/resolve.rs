//! What an import stands for: a module of ours, a file of the plugin's, or nothing it may have.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::file::{self, without_bom};

pub const BUILT_IN: &str = "dsh:";

const PROVIDED: [(&str, &str); 7] = [
    ("@deepseek-ai/cordis", "cordis.ts"),
    ("cordis", "cordis.ts"),
    ("@deepseek-ai/schemastery", "schemastery.ts"),
    ("schemastery", "schemastery.ts"),
    ("@deepseek-ai/dsh-tools", "define-tool.ts"),
    ("@deepseek-ai/dsh-llm", "llm.ts"),
    ("@deepseek-ai/dsh-session", "llm.ts"),
];
const NODE: [&str; 14] = [
    "fs",
    "path",
    "os",
    "child_process",
    "http",
    "https",
    "net",
    "crypto",
    "url",
    "util",
    "stream",
    "events",
    "process",
    "buffer",
];
const EXTENSIONS: [&str; 5] = ["ts", "mts", "js", "mjs", "json"];

/// The folder of the package whose `package.json` is beside `main` or just above, or else its own.
pub fn package_of(main: &Path) -> &Path {
    let mut folders = main.ancestors().skip(1).take(3);
    let in_a_build_folder = |package: &Path| {
        let first = main.strip_prefix(package).ok().and_then(|inside| inside.iter().next());
        first.is_some_and(|first| ["src", "lib", "dist", "build"].iter().any(|it| first == *it))
    };
    let package = folders.find(|folder| folder.join("package.json").is_file());
    package.filter(|package| in_a_build_folder(package)).or(main.parent()).unwrap_or(main)
}

pub fn resolve(root: Option<&Path>, base: &str, name: &str) -> Result<String, String> {
    if base.is_empty() || base.starts_with(BUILT_IN) {
        let sibling = name.strip_prefix("./").map(|file| format!("{BUILT_IN}{file}"));
        // Ours import one another, and the main module by the name that Rust gave them.
        return Ok(sibling.unwrap_or_else(|| name.to_owned()));
    }
    if let Some((_, file)) = PROVIDED.iter().find(|(package, _)| *package == name) {
        return Ok(format!("{BUILT_IN}{file}"));
    }
    if name.starts_with("node:") || NODE.iter().any(|it| name.split('/').next() == Some(it)) {
        return Err("scripts do not run in Node; a plugin has `ctx.fs`, `ctx.shell` and `fetch`, \
            and a program has the functions it is given"
            .to_owned());
    }
    let root = root.ok_or("only a plugin in a file can import other files and packages")?;
    let folder = Path::new(base).parent().unwrap_or(root);
    let found = if name.starts_with(['.', '/']) {
        module_at(&folder.join(name)).ok_or("there is no such module")?
    } else {
        in_packages(root, folder, name)
            .ok_or("it is neither built in nor in the plugin's own `node_modules`")?
    };
    let is_hidden = |inside: &Path| inside.iter().any(|it| it.as_encoded_bytes().starts_with(b"."));
    match found.strip_prefix(root) {
        Ok(inside) if !is_hidden(inside) => Ok(found.to_string_lossy().into_owned()),
        _ => Err(format!("a plugin can import only what is in {} and not hidden", root.display())),
    }
}

pub fn is_built_in(package: &str) -> bool {
    PROVIDED.iter().any(|(name, _)| *name == package)
}

/// Every name that `text` imports in quotes. One that it only mentions may be among them.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:from|import)[ \t\r\n(]*['"`]([^'"`\n]+)['"`]"#).expect("it is valid")
    });
    IMPORT.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The file that `name` stands for in `module`, of the plugin whose main module is `main`.
pub fn file_of(main: &Path, module: &Path, name: &str) -> Option<PathBuf> {
    let found = resolve(Some(package_of(main)), &module.to_string_lossy(), name).ok()?;
    (!found.starts_with(BUILT_IN)).then(|| found.into())
}

/// `@me/kit/a` is `@me/kit` and `/a`.
pub fn split_package(name: &str) -> (&str, &str) {
    let slash = name.match_indices('/').nth(usize::from(name.starts_with('@')));
    name.split_at(slash.map_or(name.len(), |(at, _)| at))
}

/// The module that a script or a package gives, or the one that is `inside` the package.
pub fn main_of(place: &Path, inside: &str) -> Option<PathBuf> {
    if !place.is_dir() {
        return module_at(place).filter(|_| inside.is_empty());
    }
    let manifest = file::read_plain(&place.join("package.json")).ok()?.unwrap_or_default();
    let manifest: Value = serde_json::from_str(without_bom(&manifest)).unwrap_or_default();
    let (exports, subpath) = (&manifest["exports"], format!(".{inside}"));
    let main = [exports, &manifest["module"], &manifest["main"]];
    let main = main.into_iter().filter(|_| inside.is_empty());
    let target = [&exports[&subpath]].into_iter().chain(main).find_map(for_import);
    module_at(&place.join(target.unwrap_or(if inside.is_empty() { "index" } else { &subpath })))
}

/// TypeScript names `x.ts` as `x.js`, and bundlers let the extension or `/index` go unsaid.
fn module_at(path: &Path) -> Option<PathBuf> {
    let added = EXTENSIONS.map(|extension| path.with_added_extension(extension));
    let indexes = EXTENSIONS.map(|extension| path.join("index").with_extension(extension));
    let candidates = [path.to_owned()].into_iter().chain(added).chain([path.with_extension("ts")]);
    let is_module = |it: &PathBuf| {
        it.is_file()
            && EXTENSIONS.iter().any(|known| it.extension().is_some_and(|its| its == *known))
    };
    candidates.chain(indexes).filter_map(|it| it.canonicalize().ok()).find(is_module)
}

fn in_packages(root: &Path, from: &Path, name: &str) -> Option<PathBuf> {
    let (package, inside) = split_package(name);
    let mut folders = from.ancestors().take_while(|folder| folder.starts_with(root));
    folders.find_map(|folder| main_of(&folder.join("node_modules").join(package), inside))
}

fn for_import(target: &Value) -> Option<&str> {
    let conditional = || ["import", "default"].iter().find_map(|it| for_import(target.get(it)?));
    target.as_str().or_else(conditional)
}
