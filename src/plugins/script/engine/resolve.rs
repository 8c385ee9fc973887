//! What an import stands for: a module of ours, a file of the plugin's, or nothing it may have.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::node_modules::{NODE, node_module};
pub use super::node_modules::{is_node_module, node_lacks};
use crate::plugins::script::packages;
use crate::support::file::{self, without_bom};
use crate::support::path::tidy;

pub const BUILT_IN: &str = "dsh:";
/// Goes before a name that is given to `require`, for which a package may have another file.
pub const REQUIRED: &str = "require:";

const EXTENSIONS: [&str; 6] = ["ts", "mts", "js", "mjs", "cjs", "json"];

/// The folder of the package whose `package.json` is beside `main` or just above, or else its own.
pub fn package_of(main: &Path) -> &Path {
    let mut folders = main.ancestors().skip(1).take(4).take_while(|it| !it.ends_with("plugins"));
    let is_part_of = |package: &Path| {
        let first = main.strip_prefix(package).ok().and_then(|inside| inside.iter().next());
        first.is_some_and(|first| ["src", "lib", "dist", "build"].iter().any(|it| first == *it))
            || manifest_in(package)["dsh"]["bundle"].is_object()
    };
    let package = folders.find(|folder| folder.join("package.json").is_file());
    package.filter(|package| is_part_of(package)).or(main.parent()).unwrap_or(main)
}

fn manifest_in(folder: &Path) -> Value {
    let text = file::read_plain(&folder.join("package.json")).ok().flatten().unwrap_or_default();
    serde_json::from_str(without_bom(&text)).unwrap_or_default()
}

/// The nearest folder above the file that has a `package.json`, and what that says.
pub fn manifest_above(file: &Path) -> Option<(&Path, Value)> {
    let folder = file.ancestors().skip(1).find(|it| it.join("package.json").is_file())?;
    Some((folder, manifest_in(folder)))
}

pub fn resolve(root: Option<&Path>, base: &str, name: &str) -> Result<String, String> {
    let (name, condition) = match name.strip_prefix(REQUIRED) {
        Some(name) => (name, "require"),
        None => (name, "import"),
    };
    if base.is_empty() || base.starts_with(BUILT_IN) {
        // Ours import one another, and the main module by the name that Rust gave them.
        if !name.starts_with('.') {
            return Ok(name.to_owned());
        }
        let importer = Path::new(base.strip_prefix(BUILT_IN).unwrap_or_default());
        let sibling = tidy(&Path::new("/").join(importer).with_file_name(name));
        return Ok(format!("{BUILT_IN}{}", sibling.to_string_lossy().trim_start_matches('/')));
    }
    if let Some(file) = packages::file_of(name) {
        return Ok(format!("{BUILT_IN}{file}"));
    }
    if let Some(module) = node_module(name) {
        return Ok(format!("{NODE}{module}"));
    }
    if name.ends_with(".node") {
        return Err("it is a native addon, which only Node itself can load".to_owned());
    }
    let root = root.ok_or("only a plugin in a file can import other files and packages")?;
    let folder = Path::new(base).parent().unwrap_or(root);
    let found = if name.starts_with(['.', '/']) {
        let path = folder.join(name);
        module_at(&path)
            .or_else(|| entry_of(&path, "", condition))
            .ok_or("there is no such module")?
    } else if name.starts_with("file:") {
        let path = url::Url::parse(name).ok().and_then(|url| url.to_file_path().ok());
        path.and_then(|path| module_at(&path)).ok_or("there is no such module")?
    } else if name.starts_with('#') {
        let (package, manifest) = manifest_above(base.as_ref()).ok_or("it has no package.json")?;
        let target = mapped(&manifest["imports"], name, condition);
        let found = target.and_then(|target| module_at(&package.join(target)));
        found.ok_or("it is not among the `imports` of its package.json")?
    } else {
        in_packages(root, folder, name, condition)
            .ok_or("it is neither built in nor in the plugin's own `node_modules`")?
    };
    match found.strip_prefix(root) {
        Ok(inside) if !is_hidden(inside) => Ok(found.to_string_lossy().into_owned()),
        _ => Err(format!("a plugin can import only what is in {} and not hidden", root.display())),
    }
}

/// pnpm keeps a package's dependencies in a hidden folder, which holds nothing of the user's.
pub fn is_hidden(inside: &Path) -> bool {
    inside.iter().any(|name| name.as_encoded_bytes().starts_with(b".") && name != ".pnpm")
}

pub fn is_built_in(package: &str) -> bool {
    packages::file_of(package).is_some()
}

/// Every name that `text` imports in quotes. One that it only mentions may be among them.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:from|import)[ \t\r\n(]*['"`]([^'"`\n]+)['"`]"#).expect("it is valid")
    });
    IMPORT.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// Likewise each name that it gives to `require`, marked as such for [`file_of`].
pub fn required_in(text: &str) -> impl Iterator<Item = String> {
    text.match_indices("require").filter_map(|(at, word)| {
        let after = &text[at + word.len()..];
        // Bundlers number the function.
        let after = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == '$');
        let quoted = after.strip_prefix('(')?.trim_start();
        let quote = quoted.chars().next().filter(|c| "'\"`".contains(*c))?;
        let (name, _) = quoted[1..].split_once(quote)?;
        (!name.is_empty() && !name.contains('\n')).then(|| format!("{REQUIRED}{name}"))
    })
}

/// The file that `name` stands for in `module`, of the plugin whose main module is `main`.
pub fn file_of(main: &Path, module: &Path, name: &str) -> Option<PathBuf> {
    let found = resolve(Some(package_of(main)), &module.to_string_lossy(), name).ok()?;
    found.starts_with('/').then(|| found.into())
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
    entry_of(place, inside, "import")
}

fn entry_of(package: &Path, inside: &str, condition: &str) -> Option<PathBuf> {
    if !package.is_dir() {
        return None;
    }
    let manifest = manifest_in(package);
    let subpath = format!(".{inside}");
    let mut target = mapped(&manifest["exports"], &subpath, condition);
    if inside.is_empty() {
        let module = manifest["module"].as_str().filter(|_| condition == "import");
        let main = module.or(manifest["main"].as_str()).unwrap_or("index");
        target = target.or_else(|| chosen(&manifest["exports"], condition).map(str::to_owned));
        target = target.or_else(|| Some(main.to_owned()));
    }
    let target = target.unwrap_or(subpath);
    module_at(&package.join(&target)).or_else(|| packages::source_of(package, &target))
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

fn in_packages(root: &Path, from: &Path, name: &str, condition: &str) -> Option<PathBuf> {
    let (package, inside) = split_package(name);
    let mut folders = from.ancestors().take_while(|folder| folder.starts_with(root));
    folders.find_map(|it| entry_of(&it.join("node_modules").join(package), inside, condition))
}

/// Looks `name` up in a package's `exports` or `imports`, whose keys may have one `*`.
fn mapped(map: &Value, name: &str, condition: &str) -> Option<String> {
    if let Some(target) = map.get(name) {
        return chosen(target, condition).map(str::to_owned);
    }
    let patterns = map.as_object()?.iter().filter_map(|(key, target)| {
        let (start, end) = key.split_once('*')?;
        Some((start.len(), name.strip_prefix(start)?.strip_suffix(end)?, target))
    });
    let (_, rest, target) = patterns.max_by_key(|(length, ..)| *length)?;
    Some(chosen(target, condition)?.replace('*', rest))
}

/// The first target whose conditions hold.
fn chosen<'a>(target: &'a Value, condition: &str) -> Option<&'a str> {
    match target {
        Value::Array(choices) => choices.iter().find_map(|choice| chosen(choice, condition)),
        Value::Object(choices) => {
            let holds = |key: &str| [condition, "node", "default"].contains(&key);
            let mut fitting = choices.iter().filter(|(key, _)| holds(key));
            fitting.find_map(|(_, choice)| chosen(choice, condition))
        }
        _ => target.as_str(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, soup, spoilt_json};

    #[test]
    fn fuzz_no_manifest_leads_an_import_out_of_the_plugin() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("plugin");
        std::fs::create_dir_all(root.join("node_modules/kit")).unwrap();
        for name in ["../a.js", ".hidden.js", "a.js", "node_modules/kit/a.js"] {
            std::fs::write(root.join(name), "").unwrap();
        }
        let main = root.join("a.js");
        let mut found = 0;
        each_seed(300, |rng| {
            let target =
                soup(rng, &["./", "../"], 4) + ["a.js", "*", "*.js", ".hidden.js"][rng.usize(..4)];
            let map = serde_json::json!({".": {"import": [target]}, "./*": target, "#*": target});
            let manifest = serde_json::json!({"main": target, "exports": map, "imports": map});
            for package in [root.clone(), root.join("node_modules/kit")] {
                std::fs::write(package.join("package.json"), spoilt_json(rng, &manifest)).unwrap();
            }
            for name in ["kit", "kit/a", "kit/你", "#a", "require:kit"] {
                if let Ok(path) = resolve(Some(&root), main.to_str().unwrap(), name) {
                    assert!(
                        Path::new(&path).starts_with(&root) && path.ends_with("/a.js"),
                        "{path}"
                    );
                    found += 1;
                }
            }
        });
        assert!(found > 30, "{found}");
    }
}
