//! The rules of docs/architecture.md that a program can check, and the manual's links.

use std::fs;
use std::path::{Path, PathBuf};

use tree_sitter::{Node, Parser};

/// The folders of each layer. A layer may use only itself and those after it.
const LAYERS: [&[&str]; 8] = [
    &["cli"],
    &["compose"],
    &["apps"],
    &["plugins"],
    &["seams", "core"],
    &["log"],
    &["kernel"],
    &["support"],
];

fn rank(path: &[&str]) -> Option<usize> {
    LAYERS.iter().position(|layer| path.first().is_some_and(|folder| layer.contains(folder)))
}

/// The parts of the interface, by the same rule.
const TUI_PARTS: [&str; 8] =
    ["features", "runtime", "state", "transcript", "widgets", "composer", "render", "input"];

fn part_rank(part: &str) -> Option<usize> {
    TUI_PARTS.iter().position(|it| *it == part)
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| if path.is_dir() { files(&path, extension) } else { vec![path] };
    paths
        .flat_map(below)
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .collect()
}

/// Why the module `from` may not use `to`, if it may not.
fn objection(from: &[&str], to: &[&str]) -> Option<&'static str> {
    match (from, to) {
        _ if rank(to)? < rank(from)? => Some("imports point down"),
        (["apps", ..], ["plugins", ..]) => Some("an app meets providers at a seam"),
        ([layer @ ("plugins" | "apps"), ours, ..], [its, theirs, ..])
            if layer == its && ours != theirs =>
        {
            Some("families meet at a seam")
        }
        (["apps", "tui", ours, ..], ["apps", "tui", theirs, ..])
            if part_rank(theirs)? < part_rank(ours)? =>
        {
            Some("the interface's parts point down")
        }
        (["log", ..], ["kernel", ..]) => Some("the log's vocabulary needs no kernel"),
        _ => None,
    }
}

/// Every path in the tree, with `use` lists spread out and `crate` and `super` resolved.
fn paths<'a>(
    node: Node,
    text: &'a str,
    module: &[&'a str],
    prefix: &[&'a str],
    found: &mut Vec<Vec<&'a str>>,
) {
    let words = |node: Node| text[node.byte_range()].split("::").map(str::trim).collect::<Vec<_>>();
    let (mut module, mut prefix) = (module.to_vec(), prefix.to_vec());
    match node.kind() {
        "scoped_identifier" | "scoped_type_identifier" | "identifier" | "use_wildcard" => {
            let path = [prefix, words(node)].concat();
            let ups = path.iter().take_while(|word| **word == "super").count();
            match path.first() {
                Some(&"crate") => found.push(path[1..].to_vec()),
                Some(&"super") => {
                    found.push([&module[..module.len().saturating_sub(ups)], &path[ups..]].concat())
                }
                _ => {}
            }
            return;
        }
        "scoped_use_list" => {
            prefix.extend(node.child_by_field_name("path").map(words).unwrap_or_default());
            return paths(node.child_by_field_name("list").unwrap(), text, &module, &prefix, found);
        }
        "mod_item" => module.extend(words(node.child_by_field_name("name").unwrap())),
        _ => {}
    }
    for child in node.named_children(&mut node.walk()) {
        paths(child, text, &module, &prefix, found);
    }
}

fn violations(file: &str, text: &str) -> Vec<String> {
    let module: Vec<_> =
        file.trim_end_matches(".rs").split('/').filter(|part| *part != "mod").collect();
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_rust::LANGUAGE.into()).unwrap();
    let mut used = Vec::new();
    paths(parser.parse(text, None).unwrap().root_node(), text, &module, &[], &mut used);
    let judge = |to: &Vec<&str>| {
        Some(format!("{file} uses {}: {}", to.join("::"), objection(&module, to)?))
    };
    used.iter().filter_map(judge).collect()
}

#[test]
fn imports_point_down_and_every_file_says_what_it_is_for() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut problems = Vec::new();
    for path in files(&root, "rs") {
        let (file, text) = (
            path.strip_prefix(&root).unwrap().to_str().unwrap(),
            fs::read_to_string(&path).unwrap(),
        );
        let layer = file.split('/').next().unwrap();
        let is_root = ["main.rs", "lib.rs"].contains(&file);
        assert!(is_root || rank(&[layer]).is_some(), "{file} is in no layer");
        problems.extend(violations(file, &text));
        if !text.starts_with("//! ") {
            problems.push(format!("{file} does not start with a `//!` line"));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn the_import_check_sees_every_spelling() {
    let cases = [
        ("kernel/fiber.rs", "use crate::core::agent::Agent;", 1),
        ("core/agent/mod.rs", "use crate::seams::tools; use crate::plugins::agent;", 1),
        ("log/history.rs", "use crate::kernel::Context;", 1),
        ("seams/llm.rs", "use crate::{kernel, plugins::{llm, world}};", 2),
        ("plugins/tools/bash.rs", "use super::super::world::Worker;", 1),
        ("plugins/tools/mod.rs", "mod tests { fn f() { super::super::world::start() } }", 1),
        ("apps/tui/runtime/run.rs", "fn f(_: crate::plugins::llm::Http) {}", 1),
        ("apps/tui/runtime/run.rs", "use crate::apps::tui::features::chat::*;", 1),
        ("apps/tui/widgets/canvas.rs", "use crate::apps::tui::state::screen::Screen;", 1),
        ("plugins/tools/bash.rs", "use super::todo; use crate::seams::{fs, shell};", 0),
    ];
    for (file, text, count) in cases {
        assert_eq!(violations(file, text).len(), count, "{text}");
    }
}

#[test]
fn each_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        kept.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in files(&root.join("docs"), "md").into_iter().chain([root.join("README.md")]) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |wanted: regex::Match| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_architecture_page_has_a_line_for_each_family_and_no_other() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Families")).unwrap();
    let mut listed: Vec<_> = (section.lines())
        .filter_map(|line| line.strip_prefix("| `")?.split(['`', '/']).next())
        .chain(["mod.rs"])
        .collect();
    let mut present: Vec<_> = (fs::read_dir(root.join("src/plugins")).unwrap())
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    listed.sort_unstable();
    present.sort_unstable();
    assert_eq!(listed, present);
}
