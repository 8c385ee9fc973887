//! Finds the programs that a script runs, as opposed to the words that it merely mentions.
//!
//! It serves hints and defaults. It can be fooled, so nothing is allowed or refused by it.

use tree_sitter::Node;

use crate::support::language::Language;

/// Programs that run the command in their arguments.
const WRAPPERS: [&str; 9] =
    ["builtin", "command", "env", "exec", "nice", "stdbuf", "sudo", "time", "timeout"];
const SHELLS: [&str; 4] = ["bash", "dash", "sh", "zsh"];
const DETACHING: [&str; 3] = ["nohup", "setsid", "disown"];

pub struct SimpleCommand<'a> {
    /// Without its folder.
    pub program: &'a str,
    pub arguments: Vec<&'a str>,
}

pub fn commands_in(script: &str) -> Vec<SimpleCommand<'_>> {
    let Some(tree) = Language::from_tag("bash").and_then(|bash| bash.parse(script.as_bytes()))
    else {
        return Vec::new();
    };
    let mut commands = Vec::new();
    let mut unvisited = vec![tree.root_node()];
    while let Some(node) = unvisited.pop() {
        if node.kind() == "command" {
            commands.extend(simple_command(node, script));
        }
        unvisited.extend(node.named_children(&mut node.walk()));
    }
    commands
}

/// The process itself may show no sign of it: `disown` leaves none, and Node undoes `nohup`.
pub fn asks_to_detach(script: &str) -> bool {
    // Most scripts need not be parsed.
    if !DETACHING.iter().any(|word| script.contains(word)) {
        return false;
    }
    commands_in(script).iter().any(|command| {
        DETACHING.contains(&command.program) || inner_script(command).is_some_and(asks_to_detach)
    })
}

fn simple_command<'a>(node: Node, script: &'a str) -> Option<SimpleCommand<'a>> {
    let mut cursor = node.walk();
    let name = node.child_by_field_name("name")?;
    let nodes = std::iter::once(name).chain(node.children_by_field_name("argument", &mut cursor));
    let words: Vec<&str> = nodes.map(|word| unquoted(&script[word.byte_range()])).collect();
    // `command -v` only looks a program up.
    let is_lookup = matches!(words[..], ["command", "-v" | "-V", ..]);
    let start =
        if is_lookup { 0 } else { words.iter().position(|word| !precedes_program(word))? };
    let program = words[start].rsplit('/').next()?;
    Some(SimpleCommand { program, arguments: words[start + 1..].to_vec() })
}

/// As do the first words of `env A=1 timeout -v 5 make`.
fn precedes_program(word: &str) -> bool {
    let is_option_or_number = word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    WRAPPERS.contains(&word) || is_option_or_number || word.contains('=')
}

/// The script in `sh -c SCRIPT`.
fn inner_script<'a>(command: &SimpleCommand<'a>) -> Option<&'a str> {
    if !SHELLS.contains(&command.program) {
        return None;
    }
    let option =
        command.arguments.iter().position(|it| it.starts_with('-') && it.ends_with('c'))?;
    command.arguments.get(option + 1).copied()
}

fn unquoted(word: &str) -> &str {
    let inside = |quote: char| word.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_of_that_name_asks_to_detach() {
        for script in [
            "cd app && PORT=1 /usr/bin/nohup node server.js >log 2>&1 &",
            "serve & disown",
            "(env A=1 nice -n 5 setsid serve &)",
            "bash -lc 'nohup serve &'",
        ] {
            assert!(asks_to_detach(script), "{script}");
        }
        for script in [
            "sleep 303 & grep -c nohup FILE",
            "serve & echo 'a; nohup b' # disown",
            "serve & command -v setsid",
            "cat >start.sh <<EOF\nnohup serve &\nEOF\n",
        ] {
            assert!(!asks_to_detach(script), "{script}");
        }
    }
}
