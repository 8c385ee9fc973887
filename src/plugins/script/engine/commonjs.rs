//! Tells CommonJS from ES modules, and lets an ES module import one by name.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::resolve::manifest_above;

/// Starts the name of a module that stands for a CommonJS file: `commonjs:a,b:/path`.
pub const STAND_IN: &str = "commonjs:";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}

/// As in Node, the file's extension decides, then its package's `type`, and then its syntax.
pub fn is_commonjs(path: &Path, text: &str) -> bool {
    static ES_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
        let exports = r"export(?: ?[{*]| (?:default|const|let|var|function|class|async)\b)";
        let imports = r#"import ?(?:[\w$*{}, ]+from ?)?['"]|import ?\{$"#;
        pattern(&format!(r"(?mR-u)(?:^[ \t]*|[;}}] ?)(?:{exports}|{imports})"))
    });
    static ASSIGNS_EXPORTS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?m-u)^(?:module\.exports\b|exports\.|['"]use strict['"])"#));
    match path.extension().and_then(|it| it.to_str()) {
        Some("cjs") => return true,
        Some("js") => {}
        _ => return false,
    }
    if !text.contains("exports") && !text.contains("require(") {
        return false;
    }
    if manifest_above(path).is_some_and(|(_, manifest)| manifest["type"] == "module") {
        return false;
    }
    // A compiler's own source has imports in its strings and comments.
    ASSIGNS_EXPORTS.is_match(text) && !text.contains("\nexport ") || !ES_SYNTAX.is_match(text)
}

/// The stand-in for the file at `path`, which `importer` names as `name`. It has the exports that
/// the importer asks for, since what CommonJS exports is known only once it has run.
pub fn stand_in_for(path: &str, text: &str, importer: &str, name: &str) -> String {
    static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:\{([^{}]*)\}|(?-u:\b)import [\w$]+)\s*from\s*['"]([^'"\n]+)['"]"#)
    });
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?-u)exports(?:\.|, ?['"])([\w$]+)|([\w$]+): \(\) =>|module\.exports ?= ?\{([\w$,:\s]*)"#,
        )
    });
    let mut lists = Vec::new();
    for clause in CLAUSE.captures_iter(importer).filter(|clause| &clause[2] == name) {
        lists.push(clause.get(1).map_or("", |it| it.as_str()));
    }
    // A namespace import or a dynamic one names nothing, so the file is searched as Node does.
    if lists.len()
        < importer.matches(&format!("'{name}'")).count()
            + importer.matches(&format!("\"{name}\"")).count()
    {
        let members = MEMBER.captures_iter(text);
        lists.extend(members.filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str())));
    }
    let items = lists.into_iter().flat_map(|list| list.split(','));
    let names: BTreeSet<_> = items.filter_map(first_name).filter(|it| *it != "default").collect();
    format!("{STAND_IN}{}:{path}", Vec::from_iter(names).join(","))
}

/// `a` of `a as b` or `a: b`, after any comment lines.
fn first_name(item: &str) -> Option<&str> {
    let line = item.lines().map(str::trim).find(|it| !it.is_empty() && !it.starts_with("//"))?;
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
    line.split(|c| !is_in_name(c)).next().filter(|name| !name.is_empty())
}

/// An ES module whose default export is what `require` gives for `id`, and that has these members
/// of it by name.
pub fn facade(id: &str, names: &[&str]) -> String {
    let mut code = format!(
        "import {{ load }} from 'dsh:host.ts'\n\
        const all = load('node/require.ts').exportsOf({})\n\
        export default all\n",
        json!(id)
    );
    for (index, name) in names.iter().enumerate() {
        let name = json!(name);
        code += &format!("const _{index} = all?.[{name}]; export {{ _{index} as {name} }}\n");
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_no_package_is_told_by_its_syntax() {
        let cases = [
            ("module.exports = 1", true),
            ("const a = require('a')\n// import b from 'b' is the other way", true),
            ("'use strict'\nconst help = `\nimport a from 'a'\n`\nexports.help = help", true),
            ("export const exports = 1", false),
            ("  import a from 'a'\nconst require = make(); require('b')", false),
            ("import {\r\n  a,\r\n} from 'a'\r\nconsole.log(a.exports)", false),
            ("var exports={};var a=1;export{a}", false),
            ("console.log(1)", false),
        ];
        for (text, expected) in cases {
            assert_eq!(is_commonjs("/nowhere/a.js".as_ref(), text), expected, "{text}");
        }
    }
}
