//! The definitions in a file, without their bodies.

use tree_sitter::Node;

use crate::support::language::Language;
use crate::support::text::shortened;

pub const EXTENSIONS: &str =
    "rs,py,pyi,js,jsx,mjs,cjs,ts,mts,cts,tsx,go,java,c,h,cpp,cc,cxx,hpp,hh,hxx,sh,bash";
const HEADING_BYTES: usize = 160;
const MOST_NESTING: usize = 40;

/// Kinds of node that hold more definitions, in any of the grammars.
const CONTAINERS: &str = "mod_item impl_item trait_item class_definition class_declaration abstract_class_declaration \
    interface_declaration internal_module record_declaration enum_declaration namespace_definition class_specifier struct_specifier";
/// And those that are not looked into.
const LEAVES: &str = "function_item function_signature_item struct_item enum_item union_item type_item const_item static_item \
    macro_definition function_definition function_declaration generator_function_declaration function_signature method_definition \
    method_signature abstract_method_signature type_alias_declaration method_declaration constructor_declaration \
    annotation_type_declaration type_spec type_alias const_spec enum_specifier union_specifier type_definition alias_declaration \
    preproc_function_def";

pub struct CodeDefinition {
    /// From 1, as is the next.
    pub first: usize,
    pub last: usize,
    pub depth: usize,
    pub heading: String,
}

/// Blocks. `None` if the text takes too long to parse.
pub fn of(language: Language, text: &[u8]) -> Option<Vec<CodeDefinition>> {
    let mut found = Vec::new();
    visit(language.parse(text)?.root_node(), text, (0, 0), &mut found);
    Some(found)
}

fn visit(
    parent: Node,
    text: &[u8],
    (depth, nesting): (usize, usize),
    found: &mut Vec<CodeDefinition>,
) {
    for node in parent.named_children(&mut parent.walk()).filter(|_| nesting < MOST_NESTING) {
        let is_among = |kinds: &str| kinds.split_whitespace().any(|kind| kind == node.kind());
        // In C, `struct x` with no body only names a type.
        let is_mention =
            node.kind().ends_with("_specifier") && node.child_by_field_name("body").is_none();
        let function = assigned_function(node);
        if !is_mention
            && (is_among(CONTAINERS)
                || is_among(LEAVES)
                || function.is_some()
                || is_prototype(node))
        {
            let (first, last) = (
                node.start_position().row + 1,
                node.end_position().row + usize::from(node.end_position().column > 0),
            );
            found.push(CodeDefinition {
                first,
                last,
                depth,
                heading: heading(node, function.unwrap_or(node), text),
            });
            if is_among(CONTAINERS) {
                visit(node, text, (depth + 1, nesting + 1), found);
            }
        } else if node.child_by_field_name("parameters").is_none() {
            visit(node, text, (depth, nesting + 1), found);
        }
    }
}

/// `const f = () => ...`
fn assigned_function(node: Node) -> Option<Node> {
    let holds = matches!(
        node.kind(),
        "variable_declarator" | "public_field_definition" | "field_definition"
    );
    node.child_by_field_name("value")
        .filter(|value| holds && matches!(value.kind(), "arrow_function" | "function_expression"))
}

fn is_prototype(node: Node) -> bool {
    let declarators = std::iter::successors(node.child_by_field_name("declarator"), |it| {
        it.child_by_field_name("declarator")
    });
    matches!(node.kind(), "declaration" | "field_declaration")
        && declarators.take(4).any(|it| it.kind() == "function_declarator")
}

/// From the start of `node` to the body of `owner`.
fn heading(node: Node, owner: Node, text: &[u8]) -> String {
    let body = owner.child_by_field_name("body").or_else(|| owner.child_by_field_name("value"));
    let end = body.map_or(node.end_byte(), |body| body.start_byte());
    let start = String::from_utf8_lossy(
        &text[node.start_byte()..end.min(node.start_byte() + 4 * HEADING_BYTES)],
    );
    let mut words = Vec::from_iter(start.split_whitespace()).join(" ");
    // A typedef or a Go type has its fields in the middle.
    if let Some((before, rest)) = words.split_once('{').filter(|_| body.is_none()) {
        words = format!(
            "{}{}",
            before.trim_end(),
            rest.rsplit_once('}').map_or("", |(_, after)| after)
        );
    }
    shortened(words.trim_end_matches("=>").trim_end_matches([' ', ':', ';', '=']), HEADING_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_gives_its_definitions_and_no_body() {
        let cases = [
            (
                "rs",
                "struct A { x: u8 }\nimpl A {\n  pub fn f(&self,\n  y: u8) -> Vec<u8> { fn inner() {} }\n}\nconst N: u8 = 1;",
                "1-1 struct A|2-5 impl A|3-4 .pub fn f(&self, y: u8) -> Vec<u8>|6-6 const N: u8",
            ),
            (
                "py",
                "class A(B):\n  @x\n  def f(self):\n    def inner(): pass\n",
                "1-4 class A(B)|3-4 .def f(self)",
            ),
            (
                "ts",
                "export class A { m(): void { run(() => { function no() {} }) } }\nexport const f = (a: number) => a\ntype T = { a: 1 }",
                "1-1 class A|1-1 .m(): void|2-2 f = (a: number)|3-3 type T",
            ),
            (
                "go",
                "package p\ntype A struct { x int }\nfunc (a A) F() int { return 1 }",
                "2-2 A struct|3-3 func (a A) F() int",
            ),
            (
                "c",
                "typedef struct { int x; } A;\nstruct B *g(void);\nint f(struct B b) { return 1; }",
                "1-1 typedef struct A|2-2 struct B *g(void)|3-3 int f(struct B b)",
            ),
            (
                "java",
                "class A { A() {} int f() { return 1; } }",
                "1-1 class A|1-1 .A()|1-1 .int f()",
            ),
        ];
        for (tag, code, expected) in cases {
            let found = of(Language::from_tag(tag).unwrap(), code.as_bytes()).unwrap();
            let lines = found.iter().map(|it| {
                format!("{}-{} {}{}", it.first, it.last, ".".repeat(it.depth), it.heading)
            });
            assert_eq!(Vec::from_iter(lines).join("|"), expected);
        }
    }
}
