//! Tracks what an unfinished piece of code has left open.
//!
//! A grammar reads half a function or half a docstring as an error. With the missing closers added
//! it reads them as it will read the whole. This is a guess, and a wrong one costs only colour.

use super::Language;

/// A literal still open after this many lines is taken for a misreading.
const LONGEST_LITERAL: usize = 128;

pub struct Unclosed {
    language: Language,
    brackets: Vec<char>,
    /// The closer of the open string or comment, and the lines that it has spanned.
    literal: Option<(&'static str, usize)>,
}

impl Unclosed {
    pub fn new(language: Language) -> Self {
        Self { language, brackets: Vec::new(), literal: None }
    }

    pub fn in_literal(&self) -> bool {
        self.literal.is_some()
    }

    /// The text that would close everything.
    pub fn closers(&self) -> String {
        let literal = self.literal.map_or("", |(closer, _)| closer);
        literal.chars().chain(self.brackets.iter().rev().copied()).collect()
    }

    pub fn read(&mut self, line: &str) {
        let mut rest = Some(line);
        while let Some(text) = rest {
            rest = self.step(text);
        }
        self.literal = (self.literal)
            .map(|(closer, lines)| (closer, lines + 1))
            .filter(|&(_, lines)| lines < LONGEST_LITERAL);
    }

    /// Reads one token and returns what is left of the line, if any of it is code.
    fn step<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        if let Some((closer, _)) = self.literal {
            let (_, rest) = text.split_once(closer)?;
            self.literal = None;
            return Some(rest);
        }
        for &(opener, closer) in self.language.literals() {
            if let Some(rest) = text.strip_prefix(opener) {
                self.literal = Some((closer, 0));
                return Some(rest);
            }
        }
        if self.language.line_comment().is_some_and(|mark| text.starts_with(mark)) {
            return None;
        }
        let mut chars = text.chars();
        match chars.next()? {
            '(' => self.brackets.push(')'),
            '[' => self.brackets.push(']'),
            '{' => self.brackets.push('}'),
            quote @ ('"' | '\'') => {
                return after_quoted(chars.as_str(), quote).or(Some(chars.as_str()));
            }
            c => drop(self.brackets.pop_if(|closer| *closer == c)),
        }
        Some(chars.as_str())
    }
}

fn after_quoted(text: &str, quote: char) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '\\' => drop(chars.next()),
            c if c == quote => return Some(chars.as_str()),
            _ => {}
        }
    }
}
