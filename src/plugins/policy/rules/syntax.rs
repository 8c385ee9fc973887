//! Finds every command and redirection in a bash script, with tree-sitter.
//!
//! The grammar is made for editors, and reads some odd scripts otherwise than bash does. Those
//! are recognised here and called unclear, since a rule must never judge the wrong command.

use tree_sitter::Node;

use super::word::{ShellWord, has_unescaped};
use crate::support::language::Language;

const MAX_DEPTH: usize = 100;

#[derive(Debug, Default)]
pub struct Syntax {
    /// Each command has its assignments first, and none is empty.
    pub commands: Vec<Vec<ShellWord>>,
    pub read: Vec<ShellWord>,
    pub written: Vec<ShellWord>,
    /// The variable of each `for` loop, with each value that it takes.
    pub loop_values: Vec<(String, ShellWord)>,
    /// It may do more than the other fields say.
    pub unclear: bool,
}

impl Syntax {
    pub fn of(source: &str) -> Self {
        let Some(tree) = Language::from_tag("bash").and_then(|it| it.parse(source.as_bytes()))
        else {
            return Self { unclear: true, ..Self::default() };
        };
        let mut walk = SyntaxWalk { source, found: Self::default(), seen: 0 };
        walk.visit(tree.root_node(), SyntaxPosition::default());
        walk.skip_to(source.len(), SyntaxPosition::default());
        walk.found.unclear |= tree.root_node().has_error();
        walk.found
    }

    /// For another shell, of whose scripts only bare words mean what they seem to.
    pub fn of_plain_words(source: &str) -> Self {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_./:=".contains(c);
        let found = Self::of(source);
        Self { unclear: found.unclear || !source.trim().chars().all(is_plain), ..found }
    }

    /// The words of `source`, if it is one command with nothing to expand.
    pub fn simple(source: &str) -> Option<Vec<String>> {
        let Self { commands, read, written, unclear, .. } = Self::of(source);
        let [words] = &commands[..] else { return None };
        let has_redirection = !read.is_empty() || !written.is_empty();
        if has_redirection || unclear {
            return None;
        }
        words.iter().map(|word| word.literal().map(str::to_owned)).collect()
    }
}

#[derive(Clone, Copy, Default)]
struct SyntaxPosition {
    depth: usize,
    /// Here bash would end the command at a newline.
    in_command: bool,
    /// Here single quotes may be plain text.
    in_expansion: bool,
}

struct SyntaxWalk<'a> {
    source: &'a str,
    found: Syntax,
    /// Where the last token ended.
    seen: usize,
}

impl<'a> SyntaxWalk<'a> {
    fn text(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }

    fn visit(&mut self, node: Node, outer: SyntaxPosition) {
        let kind = node.kind();
        let text = self.text(node);
        if outer.depth > MAX_DEPTH {
            self.found.unclear = true;
            return;
        }
        if kind == "heredoc_redirect" {
            self.take_dash_before(node);
        }
        self.skip_to(node.start_byte(), outer);
        if kind == "heredoc_body" {
            return self.here_document(node, outer);
        }
        if node.child_count() == 0 {
            self.found.unclear |= self.hides_something(node, outer);
            self.seen = node.end_byte();
            return;
        }
        let place = SyntaxPosition {
            depth: outer.depth + 1,
            in_command: matches!(
                kind,
                "command"
                    | "declaration_command"
                    | "unset_command"
                    | "concatenation"
                    | "variable_assignment"
                    | "simple_expansion"
                    | "file_redirect"
                    | "herestring_redirect"
                    | "redirected_statement"
            ),
            in_expansion: outer.in_expansion || is_expression(node, text),
        };
        let children = Vec::from_iter(node.children(&mut node.walk()));
        // The command that a redirection belongs to is the last one before it.
        let mut owner = None;
        for &child in &children {
            let before = self.found.commands.len().checked_sub(1);
            self.visit(child, place);
            if matches!(child.kind(), "file_redirect" | "heredoc_redirect") {
                let strays = self.redirection(child);
                match owner.get_or_insert(before).filter(|_| kind == "redirected_statement") {
                    Some(index) => self.found.commands[index].extend(strays),
                    None => self.found.unclear |= !strays.is_empty(),
                }
            }
        }
        match kind {
            "command" | "declaration_command" | "unset_command" => self.command(&children),
            "variable_assignment" if !outer.in_command || is_redirected(node) => {
                self.command(&[node])
            }
            // Between backticks, bash removes backslashes and quotes do not hide the end.
            "command_substitution" if text.ends_with('`') => {
                self.found.unclear |= text.contains('\\') || text.matches('`').count() != 2;
            }
            _ if kind == "for_statement" || is_expression(node, text) => {
                self.found.commands.push(vec![ShellWord::Setting(String::new())]);
                self.note_loop_values(node);
            }
            _ => {}
        }
    }

    fn note_loop_values(&mut self, node: Node) {
        let Some(variable) = node.child_by_field_name("variable") else { return };
        for value in node.children_by_field_name("value", &mut node.walk()) {
            let name = self.text(variable).to_owned();
            self.found.loop_values.push((name, ShellWord::of(value, self.source)));
        }
    }

    fn command(&mut self, children: &[Node]) {
        let words = Vec::from_iter(children.iter().filter(|it| !it.kind().ends_with("_redirect")));
        let is_split = words.windows(2).any(|pair| pair[0].end_byte() == pair[1].start_byte());
        let word = |node: &&Node| match (ShellWord::of(**node, self.source), node.kind()) {
            (ShellWord::Unknown(_) | ShellWord::Wildcard(_), "variable_assignment") => {
                ShellWord::Setting(self.text(**node).to_owned())
            }
            (word, _) => word,
        };
        let words = Vec::from_iter(words.iter().map(word));
        // Where the grammar takes a keyword for a program, it has lost its way.
        let keywords = ["!", "{", "}", "do", "then", "else", "elif", "if", "while", "until"];
        let name = words.first().and_then(ShellWord::literal);
        let starts_with_keyword = name.is_some_and(|name| keywords.contains(&name));
        self.found.unclear |= is_split || starts_with_keyword;
        if !words.is_empty() {
            self.found.commands.push(words);
        }
    }

    /// Returns the command's own words, which the grammar puts here in `git >log push`.
    fn redirection(&mut self, node: Node) -> Vec<ShellWord> {
        let is_file = node.kind() == "file_redirect";
        let field = if is_file { "destination" } else { "argument" };
        let nodes: Vec<_> = node.children_by_field_name(field, &mut node.walk()).collect();
        let is_split = nodes.windows(2).any(|pair| pair[0].end_byte() == pair[1].start_byte());
        let mut words: Vec<_> =
            nodes.into_iter().map(|word| ShellWord::of(word, self.source)).collect();
        self.found.unclear |= is_split;
        let operator = node.children(&mut node.walk()).find(|it| !it.is_named());
        let operator = operator.map_or("", |it| it.kind());
        let closes_descriptor = operator.ends_with('-');
        if is_file && !closes_descriptor && !words.is_empty() {
            let target = words.remove(0);
            let name = target.literal().unwrap_or_default();
            let is_descriptor = operator.ends_with('&') && name.parse::<u8>().is_ok();
            if operator.starts_with('<') {
                self.found.read.push(target);
            } else if !is_descriptor && name != "/dev/null" {
                self.found.written.push(target);
            }
        }
        words
    }

    /// The grammar skips the `-` of `python3 - <<EOF`, which is the last word of the command.
    fn take_dash_before(&mut self, redirect: Node) {
        let gap = self.source.get(self.seen..redirect.start_byte()).unwrap_or_default();
        let is_lone_dash = gap.starts_with(' ') && gap.trim_matches(' ') == "-";
        if is_lone_dash && let Some(words) = self.found.commands.last_mut() {
            words.push(ShellWord::Literal("-".to_owned()));
            self.seen = redirect.start_byte();
        }
    }

    /// The grammar misses some substitutions in a body, and ends it at an indented delimiter.
    fn here_document(&mut self, body: Node, place: SyntaxPosition) {
        let siblings = std::iter::successors(body.prev_sibling(), Node::prev_sibling);
        let start = siblings.filter(|it| it.kind() == "heredoc_start").last();
        let delimiter = start.map_or("", |it| self.text(it));
        let name = delimiter.trim_matches(['\'', '"', '\\']);
        let after = self.source[body.end_byte()..].lines().next().unwrap_or_default();
        let ends_well = self.source[..body.end_byte()].ends_with('\n') && after == name;
        let expands =
            name == delimiter && has_unescaped(self.text(body), &["`", "$(", "${", "\\\n"]);
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let ends_early = self.text(body).lines().any(|line| line.trim() == name);
        self.found.unclear |= expands || ends_early || !ends_well || !is_plain;
        for child in body.named_children(&mut body.walk()) {
            self.seen = child.start_byte();
            if child.kind() == "command_substitution" {
                self.visit(child, SyntaxPosition { depth: place.depth + 1, ..place });
            }
        }
        self.seen = body.end_byte();
    }

    fn hides_something(&self, token: Node, place: SyntaxPosition) -> bool {
        let text = self.text(token);
        let substitutes = has_unescaped(text, &["`", "$(", "<(", ">("]);
        match token.kind() {
            "comment" => {
                let before = self.source[..token.start_byte()].chars().next_back();
                before.is_some_and(|c| !" \t\n;".contains(c))
            }
            "raw_string" => substitutes && place.in_expansion,
            "ansi_c_string" => text.contains("\\'") || (substitutes && place.in_expansion),
            "string_content" => has_unescaped(text, &["`", "$("]) || text.starts_with("\\\n"),
            "word" => substitutes || has_unescaped(text, &[" ", "\t", "\n", ";", "'", "\"", "$"]),
            "``" => true,
            _ if token.is_named() => substitutes || has_unescaped(text, &["\n", ";"]),
            _ => text.trim().contains(char::is_whitespace),
        }
    }

    /// What lies between two tokens must be what bash, too, takes for blank.
    fn skip_to(&mut self, start: usize, place: SyntaxPosition) {
        let Some(gap) = self.source.get(self.seen..start) else { return };
        let joined = gap.replace("\\\n", "");
        let is_blank = |c| c == ' ' || c == '\t' || (c == '\n' && !place.in_command);
        let has_skipped_text = !joined.chars().all(is_blank);
        // Bash joins two tokens into one word if only a line continuation lies between them.
        let is_only_continuation = joined.is_empty() && !gap.is_empty();
        self.found.unclear |= has_skipped_text || is_only_continuation;
        self.seen = start;
    }
}

fn is_redirected(node: Node) -> bool {
    node.parent().is_some_and(|parent| parent.kind() == "redirected_statement")
}

fn is_expression(node: Node, text: &str) -> bool {
    match node.kind() {
        "arithmetic_expansion" | "c_style_for_statement" | "test_command" | "subscript" => true,
        "compound_statement" => text.starts_with("(("),
        // A plain `${NAME}` has three children, so this one does more.
        "expansion" => node.child_count() > 3,
        _ => false,
    }
}
