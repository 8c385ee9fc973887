//! The grammars that are built in, and the names that choose them.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};
use tree_sitter_highlight::HighlightConfiguration;

const PARSE_TIME: Duration = Duration::from_secs(2);

pub struct Grammar {
    /// Fence tags, file extensions and whole file names, in lower case.
    names: &'static [&'static str],
    language: fn() -> tree_sitter::Language,
    /// Joined in order. Where two patterns match, the later wins.
    queries: &'static [&'static str],
    line_comment: Option<&'static str>,
    /// What opens and closes the strings and comments that can span lines.
    literals: &'static [(&'static str, &'static str)],
}

const BLOCK_COMMENT: (&str, &str) = ("/*", "*/");
const BACKTICKS: (&str, &str) = ("`", "`");
const TRIPLE_QUOTES: [(&str, &str); 2] = [("\"\"\"", "\"\"\""), ("'''", "'''")];

pub static GRAMMARS: [Grammar; 15] = [
    Grammar {
        names: &["bash", "sh", "shell", "zsh", "bashrc", "zshrc", "profile"],
        language: || tree_sitter_bash::LANGUAGE.into(),
        queries: &[tree_sitter_bash::HIGHLIGHT_QUERY],
        line_comment: Some("#"),
        literals: &[],
    },
    Grammar {
        names: &["c", "h"],
        language: || tree_sitter_c::LANGUAGE.into(),
        queries: &[tree_sitter_c::HIGHLIGHT_QUERY],
        line_comment: Some("//"),
        literals: &[BLOCK_COMMENT],
    },
    Grammar {
        names: &["cpp", "c++", "cc", "cxx", "hpp", "hh", "hxx"],
        language: || tree_sitter_cpp::LANGUAGE.into(),
        queries: &[tree_sitter_c::HIGHLIGHT_QUERY, tree_sitter_cpp::HIGHLIGHT_QUERY],
        line_comment: Some("//"),
        literals: &[BLOCK_COMMENT],
    },
    Grammar {
        names: &["css"],
        language: || tree_sitter_css::LANGUAGE.into(),
        queries: &[tree_sitter_css::HIGHLIGHTS_QUERY, "(property_name) @key"],
        line_comment: None,
        literals: &[BLOCK_COMMENT],
    },
    Grammar {
        names: &["go", "golang"],
        language: || tree_sitter_go::LANGUAGE.into(),
        queries: &[tree_sitter_go::HIGHLIGHTS_QUERY],
        line_comment: Some("//"),
        literals: &[BLOCK_COMMENT, BACKTICKS],
    },
    Grammar {
        names: &["html", "htm"],
        language: || tree_sitter_html::LANGUAGE.into(),
        queries: &[tree_sitter_html::HIGHLIGHTS_QUERY],
        line_comment: None,
        literals: &[("<!--", "-->")],
    },
    Grammar {
        names: &["java"],
        language: || tree_sitter_java::LANGUAGE.into(),
        queries: &[tree_sitter_java::HIGHLIGHTS_QUERY],
        line_comment: Some("//"),
        literals: &[BLOCK_COMMENT, TRIPLE_QUOTES[0]],
    },
    Grammar {
        names: &["javascript", "js", "jsx", "mjs", "cjs"],
        language: || tree_sitter_javascript::LANGUAGE.into(),
        queries: &[
            tree_sitter_javascript::HIGHLIGHT_QUERY,
            tree_sitter_javascript::JSX_HIGHLIGHT_QUERY,
        ],
        line_comment: Some("//"),
        literals: &[BLOCK_COMMENT, BACKTICKS],
    },
    Grammar {
        names: &["json", "jsonc", "jsonl"],
        language: || tree_sitter_json::LANGUAGE.into(),
        queries: &[tree_sitter_json::HIGHLIGHTS_QUERY, "(pair key: (_) @key)"],
        line_comment: Some("//"),
        literals: &[],
    },
    Grammar {
        names: &["python", "python3", "py", "pyi"],
        language: || tree_sitter_python::LANGUAGE.into(),
        queries: &[tree_sitter_python::HIGHLIGHTS_QUERY],
        line_comment: Some("#"),
        literals: &TRIPLE_QUOTES,
    },
    Grammar {
        names: &["rust", "rs"],
        language: || tree_sitter_rust::LANGUAGE.into(),
        queries: &[tree_sitter_rust::HIGHLIGHTS_QUERY],
        line_comment: Some("//"),
        literals: &[BLOCK_COMMENT, ("r#\"", "\"#")],
    },
    Grammar {
        names: &["toml", "cargo.lock"],
        language: || tree_sitter_toml_ng::LANGUAGE.into(),
        queries: &[tree_sitter_toml_ng::HIGHLIGHTS_QUERY],
        line_comment: Some("#"),
        literals: &TRIPLE_QUOTES,
    },
    Grammar {
        names: &["typescript", "ts", "mts", "cts"],
        language: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        queries: &[
            tree_sitter_javascript::HIGHLIGHT_QUERY,
            tree_sitter_typescript::HIGHLIGHTS_QUERY,
        ],
        line_comment: Some("//"),
        literals: &[BLOCK_COMMENT, BACKTICKS],
    },
    Grammar {
        names: &["tsx"],
        language: || tree_sitter_typescript::LANGUAGE_TSX.into(),
        queries: &[
            tree_sitter_javascript::HIGHLIGHT_QUERY,
            tree_sitter_javascript::JSX_HIGHLIGHT_QUERY,
            tree_sitter_typescript::HIGHLIGHTS_QUERY,
        ],
        line_comment: Some("//"),
        literals: &[BLOCK_COMMENT, BACKTICKS],
    },
    Grammar {
        names: &["yaml", "yml"],
        language: || tree_sitter_yaml::LANGUAGE.into(),
        queries: &[
            tree_sitter_yaml::HIGHLIGHTS_QUERY,
            "(_ key: (flow_node (plain_scalar (string_scalar) @key)))",
        ],
        line_comment: Some("#"),
        literals: &[],
    },
];

/// A language that has a grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language(pub usize);

impl Language {
    /// The language that a fence's tag names.
    pub fn from_tag(tag: &str) -> Option<Self> {
        let tag = tag.to_ascii_lowercase();
        GRAMMARS.iter().position(|grammar| grammar.names.contains(&tag.as_str())).map(Self)
    }

    /// The language of a file, by its name or its extension.
    pub fn from_path(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let (_, extension) = name.rsplit_once('.')?;
        Self::from_tag(name).or_else(|| Self::from_tag(extension))
    }

    pub fn line_comment(self) -> Option<&'static str> {
        GRAMMARS[self.0].line_comment
    }

    pub fn literals(self) -> &'static [(&'static str, &'static str)] {
        GRAMMARS[self.0].literals
    }

    /// Blocks. `None` if it takes more than a moment, as text that is far from the language can.
    pub fn parse(self, text: &[u8]) -> Option<Tree> {
        let (mut parser, began) = (Parser::new(), Instant::now());
        parser.set_language(&(GRAMMARS[self.0].language)()).ok()?;
        let mut patience = |_: &ParseState| {
            if began.elapsed() < PARSE_TIME {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut patience);
        parser.parse_with_options(
            &mut |at, _| text.get(at..).unwrap_or_default(),
            None,
            Some(options),
        )
    }

    /// Takes up to 50 ms. Each highlight is the index of its capture's name.
    pub fn compile(self) -> HighlightConfiguration {
        let Grammar { names, language, queries, .. } = &GRAMMARS[self.0];
        let mut config =
            HighlightConfiguration::new(language(), names[0], &queries.join("\n"), "", "")
                .expect("the built-in queries suit their grammars");
        // Some queries end by calling every identifier a variable, which would undo the rest.
        config.query.disable_capture("variable");
        let captures: Vec<String> = config.names().iter().map(ToString::to_string).collect();
        config.configure(&captures);
        config
    }
}
