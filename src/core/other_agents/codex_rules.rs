//! Codex's `.rules` files. They are programs in Starlark, whose syntax is part of Python's.
//!
//! Calls, names, strings, lists, `+` and `for` are understood, which is what such files are written
//! with. Anything else is a fault, since the rules that it makes could not be known.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};
use tree_sitter::Node;

use super::{RuleSpec, RuleSubject};
use crate::support::file::{Fault, without_bom};
use crate::support::language::Language;

/// These bound the work that a cloned project's file can cause.
const MOST_STEPS: usize = 2_000_000;
const MOST_DEPTH: usize = 40;
const MOST_PREFIXES: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CodexDecision {
    /// The command runs outside the sandbox, with no question.
    #[default]
    Allow,
    Prompt,
    #[serde(alias = "deny")]
    Forbidden,
}

/// A rule with alternatives among its words is several of these.
#[derive(Clone, Debug)]
pub struct CodexRule {
    pub spec: RuleSpec,
    pub decision: CodexDecision,
    pub justification: Option<String>,
}

/// The arguments of `prefix_rule` or `network_rule`, or an item of `rules.prefix_rules` in TOML.
#[derive(Deserialize)]
struct RuleArguments {
    #[serde(default)]
    pattern: Vec<PatternWord>,
    host: Option<String>,
    decision: Option<CodexDecision>,
    justification: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "each word of a pattern must be a string or a list of strings")]
enum PatternWord {
    One(String),
    Several(Vec<String>),
    Token { token: String },
    AnyOf { any_of: Vec<String> },
}

/// The rules that one call makes, given its arguments by name.
pub fn from_arguments(arguments: &Value) -> Result<Vec<CodexRule>, String> {
    let RuleArguments { pattern, host, decision, justification } =
        RuleArguments::deserialize(arguments).map_err(|error| error.to_string())?;
    let rule = |subject| CodexRule {
        spec: RuleSpec::for_any_tool(subject),
        decision: decision.unwrap_or_default(),
        justification: justification.clone(),
    };
    if let Some(host) = host {
        return Ok(vec![rule(RuleSubject::Host(host.to_lowercase()))]);
    }
    let mut prefixes = vec![Vec::new()];
    for word in pattern {
        let choices = match word {
            PatternWord::One(word) | PatternWord::Token { token: word } => vec![word],
            PatternWord::Several(words) | PatternWord::AnyOf { any_of: words } => words,
        };
        if prefixes.len() * choices.len() > MOST_PREFIXES {
            return Err("the pattern has too many alternatives".to_owned());
        }
        let mut longer = Vec::new();
        for prefix in &prefixes {
            for choice in &choices {
                longer.push([prefix.as_slice(), std::slice::from_ref(choice)].concat());
            }
        }
        prefixes = longer;
    }
    if prefixes.first().is_none_or(Vec::is_empty) {
        return Err("the pattern is empty".to_owned());
    }
    let command = |words| rule(RuleSubject::Command { words, is_exact: false });
    Ok(prefixes.into_iter().map(command).collect())
}

pub fn parse(path: &Path, text: &str) -> Result<Vec<CodexRule>, Fault> {
    let source = without_bom(text).replace("\r\n", "\n").replace('\r', "\n");
    let tree = Language::from_tag("python").and_then(|it| it.parse(source.as_bytes()));
    let tree = tree.ok_or_else(|| Fault::new(path, None, "this could not be parsed"))?;
    let mut program = Program {
        path,
        source: &source,
        variables: HashMap::new(),
        functions: HashMap::new(),
        rules: Vec::new(),
        steps: 0,
        depth: 0,
    };
    program.evaluate(tree.root_node())?;
    Ok(program.rules)
}

struct Program<'a> {
    path: &'a Path,
    source: &'a str,
    variables: HashMap<&'a str, Value>,
    functions: HashMap<&'a str, Node<'a>>,
    rules: Vec<CodexRule>,
    steps: usize,
    depth: usize,
}

impl<'a> Program<'a> {
    fn text(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }

    fn fault(&self, node: Node, message: impl Into<String>) -> Fault {
        Fault::new(self.path, Some(node.start_position().row + 1), message)
    }

    fn not_understood(&self, node: Node) -> Fault {
        let start = self.text(node).lines().next().unwrap_or_default();
        let start: String = start.chars().take(40).collect();
        self.fault(node, format!("dsh cannot read `{start}`; write plain `prefix_rule` calls"))
    }

    fn field(&self, node: Node<'a>, name: &str) -> Result<Node<'a>, Fault> {
        node.child_by_field_name(name).ok_or_else(|| self.not_understood(node))
    }

    fn evaluate_field(&mut self, node: Node<'a>, name: &str) -> Result<Value, Fault> {
        self.evaluate(self.field(node, name)?)
    }

    /// A statement gives `null`.
    fn evaluate(&mut self, node: Node<'a>) -> Result<Value, Fault> {
        self.depth += 1;
        self.steps += 1;
        if self.depth > MOST_DEPTH || self.steps > MOST_STEPS {
            return Err(self.fault(node, "this takes too long to work out"));
        }
        let value = self.evaluate_by_kind(node);
        self.depth -= 1;
        value
    }

    fn evaluate_by_kind(&mut self, node: Node<'a>) -> Result<Value, Fault> {
        if node.is_error() || node.children(&mut node.walk()).any(|child| child.is_missing()) {
            return Err(self.fault(node, "this is not valid Starlark"));
        }
        match node.kind() {
            "module" | "block" | "expression_statement" | "parenthesized_expression" => {
                Ok(self.evaluate_children(node)?.pop().unwrap_or_default())
            }
            "list" | "tuple" => Ok(self.evaluate_children(node)?.into()),
            "none" | "pass_statement" => Ok(Value::Null),
            "string" => self.string(node).map(Value::from),
            "concatenated_string" => {
                let pieces = self.evaluate_children(node)?;
                Ok(pieces.iter().filter_map(Value::as_str).collect::<String>().into())
            }
            "identifier" => {
                let name = self.text(node);
                let value = self.variables.get(name).cloned();
                let value =
                    value.ok_or_else(|| self.fault(node, format!("`{name}` is not set")))?;
                // A copy counts by its size, or a few lines could double a list without end.
                self.steps += value.to_string().len();
                Ok(value)
            }
            "assignment" => {
                let value = self.evaluate_field(node, "right")?;
                self.assign(self.field(node, "left")?, value)?;
                Ok(Value::Null)
            }
            "binary_operator" if self.text(self.field(node, "operator")?) == "+" => {
                let left = self.evaluate_field(node, "left")?;
                match (left, self.evaluate_field(node, "right")?) {
                    (Value::String(left), Value::String(right)) => Ok((left + &right).into()),
                    (Value::Array(left), Value::Array(right)) => Ok([left, right].concat().into()),
                    _ => Err(self.not_understood(node)),
                }
            }
            "for_statement" => self.repeat(node, self.field(node, "body")?),
            "list_comprehension" => match parts_of(node)[..] {
                [body, clause] => self.repeat(clause, body),
                _ => Err(self.not_understood(node)),
            },
            "function_definition" => {
                self.functions.insert(self.text(self.field(node, "name")?), node);
                Ok(Value::Null)
            }
            "call" => self.call(node),
            _ => Err(self.not_understood(node)),
        }
    }

    fn evaluate_children(&mut self, node: Node<'a>) -> Result<Vec<Value>, Fault> {
        parts_of(node).into_iter().map(|child| self.evaluate(child)).collect()
    }

    fn assign(&mut self, target: Node<'a>, value: Value) -> Result<(), Fault> {
        match (target.kind(), value) {
            ("identifier", value) => {
                self.variables.insert(self.text(target), value);
            }
            ("pattern_list" | "tuple_pattern", Value::Array(items)) => {
                for (name, item) in parts_of(target).into_iter().zip(items) {
                    self.assign(name, item)?;
                }
            }
            _ => return Err(self.not_understood(target)),
        }
        Ok(())
    }

    /// `head` is a `for`, of a statement or inside a list.
    fn repeat(&mut self, head: Node<'a>, body: Node<'a>) -> Result<Value, Fault> {
        let Value::Array(items) = self.evaluate_field(head, "right")? else {
            return Err(self.not_understood(head));
        };
        let mut results = Vec::new();
        for item in items {
            self.assign(self.field(head, "left")?, item)?;
            results.push(self.evaluate(body)?);
        }
        Ok(results.into())
    }

    fn string(&mut self, node: Node<'a>) -> Result<String, Fault> {
        let mut text = String::new();
        let mut is_raw = false;
        for piece in parts_of(node) {
            let written = self.text(piece);
            match piece.kind() {
                "string_start" => is_raw = written.contains('r'),
                "string_end" => {}
                "string_content" if is_raw => text += written,
                "string_content" => text += &unescaped(written),
                "interpolation" => match self.evaluate_field(piece, "expression")? {
                    Value::String(value) => text += &value,
                    _ => return Err(self.not_understood(piece)),
                },
                _ => return Err(self.not_understood(piece)),
            }
        }
        Ok(text)
    }

    fn call(&mut self, node: Node<'a>) -> Result<Value, Fault> {
        let name = self.text(self.field(node, "function")?);
        if let Some(definition) = self.functions.get(name).copied() {
            return self.call_defined(node, definition);
        }
        let parameters: &[&str] = match name {
            "prefix_rule" => &["pattern", "decision", "match", "not_match", "justification"],
            "network_rule" => &["host", "protocol", "decision", "justification"],
            // It limits the folders in which a rule finds its program. We find it in any.
            "host_executable" => return Ok(Value::Null),
            _ => return Err(self.not_understood(node)),
        };
        let arguments = self.arguments(node, parameters)?;
        let rules = from_arguments(&arguments.into()).map_err(|why| self.fault(node, why))?;
        self.steps += rules.len() * 10;
        self.rules.extend(rules);
        Ok(Value::Null)
    }

    fn call_defined(&mut self, call: Node<'a>, definition: Node<'a>) -> Result<Value, Fault> {
        let mut inner = self.variables.clone();
        let mut names = Vec::new();
        for parameter in parts_of(self.field(definition, "parameters")?) {
            let name = self.text(parameter.child_by_field_name("name").unwrap_or(parameter));
            if let Some(default) = parameter.child_by_field_name("value") {
                inner.insert(name, self.evaluate(default)?);
            }
            names.push(name);
        }
        let mut given = self.arguments(call, &names)?;
        inner.extend(names.into_iter().filter_map(|name| Some((name, given.remove(name)?))));
        let outer = std::mem::replace(&mut self.variables, inner);
        self.evaluate_field(definition, "body")?;
        self.variables = outer;
        Ok(Value::Null)
    }

    fn arguments(&mut self, call: Node<'a>, names: &[&str]) -> Result<Map<String, Value>, Fault> {
        let list = self.field(call, "arguments")?;
        if call.has_error() {
            return Err(self.fault(call, "this is not valid Starlark"));
        }
        let mut arguments = Map::new();
        for (position, argument) in parts_of(list).into_iter().enumerate() {
            let (name, value) = match argument.kind() {
                "keyword_argument" => {
                    (self.text(self.field(argument, "name")?), self.field(argument, "value")?)
                }
                _ => (names.get(position).copied().unwrap_or_default(), argument),
            };
            if !names.contains(&name) {
                let known = names.join(", ");
                return Err(self.fault(argument, format!("the arguments here are {known}")));
            }
            arguments.insert(name.to_owned(), self.evaluate(value)?);
        }
        Ok(arguments)
    }
}

fn parts_of(node: Node<'_>) -> Vec<Node<'_>> {
    let is_filler = |child: &Node| matches!(child.kind(), "comment" | "line_continuation");
    node.named_children(&mut node.walk()).filter(|child| !is_filler(child)).collect()
}

fn unescaped(written: &str) -> String {
    let mut text = String::new();
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            text.push(character);
            continue;
        }
        match characters.next() {
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some(quoted @ ('"' | '\'' | '\\')) => text.push(quoted),
            Some('\n') | None => {}
            Some(other) => text.extend(['\\', other]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_text};

    fn read(text: &str) -> Result<Vec<String>, String> {
        let rules = parse("a.rules".as_ref(), text).map_err(|fault| fault.to_string())?;
        let line = |rule: &CodexRule| {
            format!("{:?} {}", rule.decision, rule.spec.to_config().unwrap()["command"])
        };
        Ok(rules.iter().map(line).collect())
    }

    #[test]
    fn names_loops_and_functions_make_rules() {
        let text = r#"
VERBS = ["push", 'pull']  # A comment.
def forbid(words, why = "no"):
    prefix_rule(words, "forbidden", justification = f"{why}!")
prefix_rule(
    # Another.
    pattern = ["git", VERBS], decision = "prompt", match = ["git push"],
)
for name, option in [("rm", "-r")]:
    forbid([name] + [option])
[prefix_rule([name]) for name in ["a \"b\""]]
"#;
        let expected = [
            r#"Prompt "git push""#,
            r#"Prompt "git pull""#,
            r#"Forbidden "rm -r""#,
            r#"Allow "'a \"b\"'""#,
        ];
        assert_eq!(read(text).unwrap(), expected);
    }

    #[test]
    fn what_cannot_be_read_is_a_fault_with_its_line() {
        for (text, fault) in [
            ("\nprefix_rule(['a'], decison = 'prompt')", "a.rules:2: the arguments here are"),
            ("prefix_rule(['a'], 'never')", "a.rules:1: unknown variant `never`"),
            ("prefix_rule([])", "a.rules:1: the pattern is empty"),
            ("prefix_rule(['a'", "a.rules:1: this is not valid Starlark"),
            ("if True:\n  pass", "a.rules:1: dsh cannot read `if True:`"),
            ("def f():\n  f()\nf()", "a.rules:2: this takes too long"),
            (&format!("a = ['a']\n{}", "a = a + a\n".repeat(99)), "this takes too long"),
        ] {
            let found = read(text).unwrap_err();
            assert!(found.contains(fault), "{found}");
        }
    }

    #[test]
    fn fuzz_a_spoilt_file_is_blamed_by_name_or_means_the_same_from_any_editor() {
        let good = "V = ['push', \"你\"]\ndef no(words, why = 'a'):\n    prefix_rule(words, 'forbidden', \
        justification = f'{why}!')\nfor a, b in [('rm', r'-r')]:\n    no([a] + [b])\n\
        [prefix_rule(pattern = [it, V]) for it in ['git']]\n";
        assert_eq!(read(good).unwrap().len(), 3);
        each_seed(1000, |rng| {
            let text = spoil_text(rng, good).replace('\r', "");
            let rules = read(&text);
            assert!(rules.as_ref().err().is_none_or(|it| it.starts_with("a.rules")), "{rules:?}");
            assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), rules);
        });
    }
}
