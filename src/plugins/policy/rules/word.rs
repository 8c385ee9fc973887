//! The words of a command, as far as they can be known before it runs.

use tree_sitter::Node;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShellWord {
    /// With its quotes and escapes removed.
    Literal(String),
    /// The shell puts the names of files in its place.
    Wildcard(String),
    /// It comes from a variable or a command, and may be any number of words. This is its source.
    Unknown(String),
    /// It sets variables in a way that no rule can spell: `X=$(date)`, `((i++))`, a loop's head.
    /// This is its source, if it is an assignment.
    Setting(String),
}

impl ShellWord {
    pub fn of(node: Node, source: &str) -> Self {
        Self::known(node, source).unwrap_or_else(|| Self::Unknown(source[node.byte_range()].into()))
    }

    fn known(node: Node, source: &str) -> Option<Self> {
        let text = &source[node.byte_range()];
        let inside = || text.get(1..text.len() - 1).unwrap_or_default();
        let is_list = text.contains(',') || text.contains("..");
        let mut cursor = node.walk();
        let mut pieces = node.named_children(&mut cursor);
        Some(match node.kind() {
            "word" | "number" | "variable_name" if node.child_count() == 0 => Self::unquoted(text),
            "=" | "+=" | "==" | "=~" | "export" | "declare" | "typeset" | "readonly" | "local"
            | "unset" | "unsetenv" => Self::Literal(text.to_owned()),
            "raw_string" => Self::Literal(inside().to_owned()),
            "string" if pieces.all(|it| it.kind() == "string_content") => {
                Self::Literal(unescape(inside(), |c| "$`\"\\".contains(c)))
            }
            // `{a,b}` and `{a..c}` are several words.
            "concatenation" if has_bare_brace(node, source) && is_list => return None,
            "concatenation" | "command_name" | "variable_assignment" => {
                let mut cursor = node.walk();
                let mut pieces = node.children(&mut cursor).map(|piece| Self::known(piece, source));
                let first = pieces.next()??;
                pieces.try_fold(first, |word, piece| word.join(piece?))?
            }
            _ => return None,
        })
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Literal(text) | Self::Wildcard(text) | Self::Unknown(text) => text,
            Self::Setting(_) => "",
        }
    }

    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            _ => None,
        }
    }

    /// The program's name without its folder: `rm` for `/bin/rm`.
    pub fn program(&self) -> Option<&str> {
        self.literal()?.rsplit('/').next()
    }

    pub fn is_option(&self) -> bool {
        self.literal().is_some_and(|text| text.starts_with(['-', '+']))
    }

    fn unquoted(text: &str) -> Self {
        let plain = unescape(text, |_| true);
        if has_unescaped(text, &["*", "?", "["]) {
            Self::Wildcard(plain)
        } else {
            Self::Literal(plain)
        }
    }

    fn join(self, next: Self) -> Option<Self> {
        match (self, next) {
            (Self::Literal(a), Self::Literal(b)) => Some(Self::Literal(a + &b)),
            (Self::Literal(a) | Self::Wildcard(a), Self::Literal(b) | Self::Wildcard(b)) => {
                Some(Self::Wildcard(a + &b))
            }
            _ => None,
        }
    }
}

fn has_bare_brace(node: Node, source: &str) -> bool {
    node.children(&mut node.walk()).any(|piece| &source[piece.byte_range()] == "{")
}

/// Whether one of `signs` is in `text` with no backslash to disarm it.
pub fn has_unescaped(text: &str, signs: &[&str]) -> bool {
    let mut escaped = false;
    for (at, c) in text.char_indices() {
        if !escaped && signs.iter().any(|sign| text[at..].starts_with(sign)) {
            return true;
        }
        escaped = !escaped && c == '\\';
    }
    false
}

fn unescape(text: &str, is_special: fn(char) -> bool) -> String {
    let mut plain = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|&next| c == '\\' && (next == '\n' || is_special(next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

/// Joins and quotes words as one would type them.
pub fn spell<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(words.into_iter().map(crate::support::words::shell_word)).join(" ")
}
