//! Where each key and value stands in the text, which the parser of values does not keep.

use std::collections::HashSet;

use tree_sitter::{Node, Parser, Tree};

pub struct YamlOutline<'a> {
    text: &'a str,
    tree: Tree,
}

impl<'a> YamlOutline<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_yaml::LANGUAGE.into()).ok()?;
        Some(Self { text, tree: parser.parse(text, None)? })
    }

    /// The map, list or scalar at the top.
    pub fn top(&self) -> Option<Node<'_>> {
        parts(self.tree.root_node()).into_iter().find_map(content)
    }

    /// The line of the key or item at `path`, or of the nearest one above it that is written out.
    pub fn line(&self, path: &[String]) -> Option<usize> {
        let mut node = self.top()?;
        for key in path {
            let Some(member) = self.member(node, key) else { break };
            node = member;
        }
        Some(line_of(node))
    }

    pub fn second_document(&self) -> Option<usize> {
        let documents = parts(self.tree.root_node()).into_iter();
        documents.filter(|&document| content(document).is_some()).nth(1).map(line_of)
    }

    /// The first key that its map already has, and its line.
    pub fn duplicate_key(&self) -> Option<(String, usize)> {
        self.every_node().filter(|&node| is_map(node)).find_map(|map| {
            let mut seen = HashSet::new();
            let mut keys = parts(map).into_iter().map(|pair| (self.key(pair), line_of(pair)));
            keys.find(|(key, _)| !seen.insert(key.clone()))
        })
    }

    /// The pair that `map` itself holds for `key`.
    pub fn pair<'t>(&self, map: Node<'t>, key: &str) -> Option<Node<'t>> {
        parts(map).into_iter().find(|&pair| self.key(pair) == key)
    }

    /// The pair or item that `node` has at `key`, through aliases and merges.
    fn member<'t>(&'t self, node: Node<'t>, key: &str) -> Option<Node<'t>> {
        let node = self.resolve(node)?;
        if is_list(node) {
            return parts(node).get(key.parse::<usize>().ok()?).copied();
        }
        self.pair(node, key).or_else(|| {
            let merged = self.resolve(self.pair(node, "<<")?)?;
            let maps = if is_list(merged) { parts(merged) } else { vec![merged] };
            maps.into_iter().find_map(|map| self.member(map, key))
        })
    }

    fn resolve<'t>(&'t self, node: Node<'t>) -> Option<Node<'t>> {
        let node = content(node)?;
        if node.kind() != "alias" {
            return Some(node);
        }
        let name = |node: Node<'_>| &self.text[node.byte_range()][1..];
        let before = self.every_node().take_while(|it| it.start_byte() < node.start_byte());
        content(
            before
                .filter(|&it| it.kind() == "anchor" && name(it) == name(node))
                .last()?
                .parent()?,
        )
    }

    fn key(&self, pair: Node<'_>) -> String {
        let written = &self.text[pair.child_by_field_name("key").unwrap_or(pair).byte_range()];
        serde_yaml::from_str(written).unwrap_or_else(|_| written.to_owned())
    }

    /// In the order written.
    fn every_node(&self) -> impl Iterator<Item = Node<'_>> {
        let mut stack = vec![self.tree.root_node()];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            stack.extend(parts(node).into_iter().rev());
            Some(node)
        })
    }
}

/// The map, list, scalar or alias inside a document, pair or item. `None` where nothing is written.
pub fn content(node: Node<'_>) -> Option<Node<'_>> {
    match node.kind() {
        "block_mapping_pair" | "flow_pair" => content(node.child_by_field_name("value")?),
        "document" | "block_node" | "flow_node" | "block_sequence_item" => {
            parts(node).into_iter().find_map(content)
        }
        "anchor" | "tag" | "yaml_directive" | "tag_directive" => None,
        _ => Some(node),
    }
}

/// The children of `node`, without punctuation and comments.
pub fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

pub fn is_map(node: Node<'_>) -> bool {
    matches!(node.kind(), "block_mapping" | "flow_mapping")
}

fn is_list(node: Node<'_>) -> bool {
    matches!(node.kind(), "block_sequence" | "flow_sequence")
}

fn line_of(node: Node<'_>) -> usize {
    node.start_position().row + 1
}
