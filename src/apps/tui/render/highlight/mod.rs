//! Syntax highlighting, with grammars compiled on first use and off the caller's thread.

mod unclosed;

use std::sync::{Arc, Once, OnceLock};

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent};

pub(super) use self::unclosed::Unclosed;
use super::theme::Theme;
use crate::support::language::GRAMMARS;
pub use crate::support::language::Language;

/// Longer code is left plain, since it would hold up a frame.
const MAX_BYTES: usize = 32 * 1024;

/// The grammar is still being compiled. The highlighter's `wake` is called when it is done.
#[derive(Debug, PartialEq, Eq)]
pub struct NotReady;

/// Clones share their compiled grammars.
#[derive(Clone)]
pub struct Highlighter {
    shared: Arc<HighlighterShared>,
    waits: bool,
}

struct HighlighterShared {
    slots: [GrammarSlot; GRAMMARS.len()],
    wake: Box<dyn Fn() + Send + Sync>,
}

struct GrammarSlot {
    requested: Once,
    config: OnceLock<HighlightConfiguration>,
}

impl HighlighterShared {
    fn compile(&self, language: Language) -> &HighlightConfiguration {
        self.slots[language.0].config.get_or_init(|| language.compile())
    }
}

impl Highlighter {
    /// Compiles nothing yet. `wake` is called from another thread as each grammar becomes ready.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        let slots = std::array::from_fn(|_| GrammarSlot {
            requested: Once::new(),
            config: OnceLock::new(),
        });
        Self { shared: Arc::new(HighlighterShared { slots, wake: Box::new(wake) }), waits: false }
    }

    /// A clone that blocks until a grammar is ready, for work off the UI's thread.
    pub fn waiting(&self) -> Self {
        Self { waits: true, ..self.clone() }
    }

    /// Whether `language` can be highlighted now. If not, its grammar starts compiling.
    pub fn prepare(&self, language: Language) -> bool {
        self.config(language).is_ok()
    }

    /// How many grammars are ready. Code that was left plain may have colours once this goes up.
    pub fn edition(&self) -> usize {
        self.shared.slots.iter().filter(|slot| slot.config.get().is_some()).count()
    }

    /// One styled line for each of `lines`, which must be clean text. They may stop in mid-code.
    pub fn highlight(
        &self,
        language: Language,
        lines: &[impl AsRef<str>],
        theme: &Theme,
    ) -> Result<Vec<Line<'static>>, NotReady> {
        let config = self.config(language)?;
        let lines = || lines.iter().map(AsRef::as_ref);
        let plain = || lines().map(|line| Line::raw(line.to_owned())).collect();
        let mut source: String = lines().flat_map(|line| [line, "\n"]).collect();
        if source.len() > MAX_BYTES {
            return Ok(plain());
        }
        let mut unclosed = Unclosed::new(language);
        lines().for_each(|line| unclosed.read(line));
        source.push_str(&unclosed.closers());
        let mut styled = paint(config, &source, theme).unwrap_or_else(plain);
        styled.truncate(lines().count());
        Ok(styled)
    }

    fn config(&self, language: Language) -> Result<&HighlightConfiguration, NotReady> {
        if self.waits {
            return Ok(self.shared.compile(language));
        }
        let slot = &self.shared.slots[language.0];
        slot.config.get().ok_or_else(|| {
            slot.requested.call_once(|| {
                let shared = Arc::clone(&self.shared);
                let compile = move || {
                    shared.compile(language);
                    (shared.wake)();
                };
                if std::thread::Builder::new()
                    .name("grammar".into())
                    .spawn(compile.clone())
                    .is_err()
                {
                    compile();
                }
            });
            NotReady
        })
    }
}

fn paint(
    config: &HighlightConfiguration,
    source: &str,
    theme: &Theme,
) -> Option<Vec<Line<'static>>> {
    let styles: Vec<Style> =
        config.names().iter().map(|name| theme.style(&format!("syntax.{name}"))).collect();
    let mut highlighter = tree_sitter_highlight::Highlighter::new();
    let mut open = Vec::new();
    let mut lines = vec![Line::default()];
    for event in highlighter.highlight(config, source.as_bytes(), None, None, |_| None).ok()? {
        match event.ok()? {
            HighlightEvent::HighlightStart(highlight) => open.push(styles[highlight.0]),
            HighlightEvent::HighlightEnd => drop(open.pop()),
            HighlightEvent::Source { start, end } => {
                let style = open.last().copied().unwrap_or_default();
                for (index, piece) in source.get(start..end)?.split('\n').enumerate() {
                    if index > 0 {
                        lines.push(Line::default());
                    }
                    let spans = &mut lines.last_mut()?.spans;
                    match spans.last_mut() {
                        _ if piece.is_empty() => {}
                        Some(last) if last.style == style => last.content.to_mut().push_str(piece),
                        _ => spans.push(Span::styled(piece.to_owned(), style)),
                    }
                }
            }
        }
    }
    Some(lines)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apps::tui::render::theme::DrawingSupport;

    fn assert_scope(tag: &str, code: &str, token: &str, scope: &str) {
        let theme = Theme::fallback(DrawingSupport::default());
        let language = Language::from_tag(tag).unwrap();
        let source: Vec<&str> = code.lines().collect();
        let lines = Highlighter::new(|| ()).waiting().highlight(language, &source, &theme).unwrap();
        assert_eq!(lines.iter().map(Line::to_string).collect::<Vec<_>>(), source);
        let wanted = Span::styled(token, theme.style(scope));
        assert!(lines.iter().flatten().any(|span| *span == wanted), "{tag}: {lines:?}");
    }

    #[test]
    fn every_grammar_highlights() {
        let cases: [_; GRAMMARS.len()] = [
            ("sh", "echo 'a'", "'a'", "syntax.string"),
            ("c", "int f() { return 1; }", "return", "syntax.keyword"),
            ("C++", "class A { int f() { return 1; } };", "return", "syntax.keyword"),
            ("css", "a { color: red }", "color", "syntax.key"),
            ("go", "func run() {}", "run", "syntax.function"),
            ("html", "<p>a</p>", "p", "syntax.tag"),
            ("java", "class A {}", "class", "syntax.keyword"),
            ("js", "run('a')", "run", "syntax.function"),
            ("json", r#"{"a": "b"}"#, r#""a""#, "syntax.key"),
            ("py", "def run(): pass", "run", "syntax.function"),
            ("rust", "let a = \"你\";", "\"你\"", "syntax.string"),
            ("toml", "a = 'b'", "'b'", "syntax.string"),
            ("ts", "const a: string = b", "string", "syntax.type"),
            ("tsx", "const a = <div />", "div", "syntax.tag"),
            ("yaml", "a: b", "a", "syntax.key"),
        ];
        for (tag, code, token, scope) in cases {
            assert_scope(tag, code, token, scope);
        }
    }

    #[test]
    fn unfinished_code_reads_as_it_will_when_whole() {
        assert_scope("py", "def f():\n  \"\"\"Doc.\n  if not", "  if not", "syntax.string");
        assert_scope("rust", "fn run() { // }\n  go('{', \"(\",", "run", "syntax.function");
    }

    #[test]
    fn the_first_use_compiles_elsewhere_and_wakes_the_caller() {
        let theme = Theme::fallback(DrawingSupport::default());
        let (sender, woken) = std::sync::mpsc::channel();
        let highlighter =
            Highlighter::new(move || sender.send(std::thread::current().id()).unwrap());
        let json = Language::from_path("a.b/c.JSON").unwrap();
        assert_eq!(highlighter.highlight(json, &["1"], &theme), Err(NotReady));
        assert_ne!(woken.recv().unwrap(), std::thread::current().id());
        assert!(highlighter.prepare(json));
        let huge = "1".repeat(MAX_BYTES);
        assert_eq!(
            highlighter.highlight(json, &[&huge], &theme),
            Ok(vec![Line::raw(huge.clone())])
        );
        assert_eq!(Language::from_path("bin/go"), None);
    }
}
