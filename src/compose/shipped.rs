//! The bundles, profiles and presets that are built into the binary.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::support::file::Fault;
use crate::support::yaml::Node;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/profiles");

const FOLDER: &str = "<built in>";

pub fn has(node: &Node) -> bool {
    node.file().starts_with(FOLDER)
}

pub fn text(path: &str) -> Option<&'static str> {
    FILES.get_file(path)?.contents_utf8()
}

pub fn read(path: &str) -> Result<Option<Node>, Fault> {
    text(path).map(|text| Node::parse(Path::new(FOLDER).join(path), text)).transpose()
}

/// The names in `folder`, without their extensions.
pub fn names(folder: &str) -> impl Iterator<Item = &'static str> + use<> {
    let entries = FILES.get_dir(folder).map(Dir::entries).unwrap_or_default();
    entries.iter().filter_map(|entry| entry.path().file_stem()?.to_str())
}

pub fn profiles() -> impl Iterator<Item = &'static str> {
    let folders = FILES.dirs().filter(|dir| dir.contains(dir.path().join("package.json")));
    folders.filter_map(|dir| dir.path().to_str())
}
