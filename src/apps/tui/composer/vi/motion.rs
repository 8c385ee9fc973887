//! Where a motion leads, and what an operator's target covers.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::super::{folds, text};
use super::command::{
    Brackets, Direction, Find, Motion, Object, Operator, OperatorTarget, WordSeparators,
};

pub enum MotionSpan {
    Characters(Range<usize>),
    /// Without the last line's newline.
    Lines(Range<usize>),
}

/// A place in a draft.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub draft: &'a str,
    pub at: usize,
    pub last_find: Option<Find>,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Newline,
    Blank,
    Word,
    Punctuation,
    Fold(char),
}

impl WordSeparators {
    fn class(self, c: char) -> Class {
        match c {
            '\n' => Class::Newline,
            _ if c.is_whitespace() => Class::Blank,
            _ if folds::is_marker(c) => Class::Fold(c),
            _ if self == Self::Spaces || text::is_word(c) => Class::Word,
            _ => Class::Punctuation,
        }
    }
}

pub fn is_blank(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}

/// The first character that is not blank on the line around `at`.
pub fn indent(draft: &str, at: usize) -> usize {
    text::skip_forward(draft, text::line(draft, at).start, is_blank)
}

impl Cursor<'_> {
    /// `None` where vi would beep.
    pub fn follow(self, motion: Motion, count: Option<usize>) -> Option<usize> {
        let Self { draft, at, .. } = self;
        let (line, times) = (self.line(), count.unwrap_or(1));
        let repeat = |step: &dyn Fn(Self) -> usize| (0..times).fold(at, |at, _| step(self.to(at)));
        Some(match motion {
            Motion::Left => repeat(&|from| text::previous(draft, from.at)).max(line.start),
            Motion::Right => repeat(&|from| text::next(draft, from.at)).min(line.end),
            Motion::Up => draft[..at].rmatch_indices('\n').take(times).last()?.0,
            Motion::Down => at + draft[at..].match_indices('\n').take(times).last()?.0 + 1,
            Motion::NextWord(words) => repeat(&|from| from.next_word(words)),
            Motion::PreviousWord(words) => repeat(&|from| from.previous_word(words)),
            Motion::WordEnd(words) => repeat(&|from| from.word_end(words)),
            Motion::LineStart => line.start,
            Motion::Indent => indent(draft, at),
            Motion::LineEnd => self.end_of_lines(times),
            Motion::LastLine if count.is_none() => indent(draft, draft.len()),
            Motion::FirstLine | Motion::LastLine => indent(draft, self.to(0).end_of_lines(times)),
            Motion::Find(find) => self.find(find, times)?,
            Motion::FindAgain(direction) => self.find_again(direction, times)?,
            Motion::MatchingBracket => self.matching_bracket()?,
        })
    }

    pub fn span(
        self,
        operator: Operator,
        target: OperatorTarget,
        count: Option<usize>,
    ) -> Option<MotionSpan> {
        let times = count.unwrap_or(1);
        match target {
            OperatorTarget::Lines => {
                Some(MotionSpan::Lines(self.line().start..self.end_of_lines(times)))
            }
            OperatorTarget::Motion(Motion::NextWord(words)) => {
                Some(MotionSpan::Characters(self.at..self.end_of_words(operator, words, times)))
            }
            OperatorTarget::Motion(motion) => self.motion_span(motion, count),
            OperatorTarget::Inner(Object::Word(words)) => {
                Some(MotionSpan::Characters(self.runs(words, times)))
            }
            OperatorTarget::Around(Object::Word(words)) => {
                Some(MotionSpan::Characters(self.around_words(words, times)))
            }
            OperatorTarget::Inner(Object::Quotes(quote)) => Some(self.inside(self.quoted(quote)?)),
            OperatorTarget::Around(Object::Quotes(quote)) => {
                Some(MotionSpan::Characters(self.with_blanks(self.quoted(quote)?)))
            }
            OperatorTarget::Inner(Object::Brackets(pair)) => {
                Some(self.inside(self.block(pair, times)?))
            }
            OperatorTarget::Around(Object::Brackets(pair)) => {
                self.block(pair, times).map(MotionSpan::Characters)
            }
        }
    }

    pub fn line(self) -> Range<usize> {
        text::line(self.draft, self.at)
    }

    /// The end of the last of `count` lines that start with this one.
    pub fn end_of_lines(self, count: usize) -> usize {
        let newline = self.draft[self.at..].match_indices('\n').nth(count - 1);
        newline.map_or(self.draft.len(), |(offset, _)| self.at + offset)
    }

    fn to(self, at: usize) -> Self {
        Self { at, ..self }
    }

    fn motion_span(self, motion: Motion, count: Option<usize>) -> Option<MotionSpan> {
        let to = self.follow(motion, count)?;
        let (start, end) = (self.at.min(to), self.at.max(to));
        let takes_last = match motion {
            Motion::Up | Motion::Down | Motion::FirstLine | Motion::LastLine => {
                return Some(MotionSpan::Lines(
                    self.to(start).line().start..self.to(end).line().end,
                ));
            }
            Motion::WordEnd(_) | Motion::MatchingBracket => true,
            Motion::Find(find) => find.direction == Direction::Forward,
            Motion::FindAgain(direction) => self.last_find?.direction == direction,
            _ => false,
        };
        Some(MotionSpan::Characters(
            start..if takes_last { text::next(self.draft, end) } else { end },
        ))
    }

    /// The graphemes around the cursor that are of its class. Empty at the end of a line.
    fn run(self, words: WordSeparators) -> Range<usize> {
        let class = text::char_at(self.draft, self.at).map(|c| words.class(c));
        let alike = |c| c != '\n' && Some(words.class(c)) == class;
        text::skip_back(self.draft, self.at, alike)..text::skip_forward(self.draft, self.at, alike)
    }

    fn runs(self, words: WordSeparators, count: usize) -> Range<usize> {
        self.run(words).start..(0..count).fold(self.at, |at, _| self.to(at).run(words).end)
    }

    /// Passes any space, and then one word.
    fn past_word(self, words: WordSeparators) -> usize {
        self.to(text::skip_forward(self.draft, self.at, char::is_whitespace)).run(words).end
    }

    fn next_word(self, words: WordSeparators) -> usize {
        text::skip_forward(self.draft, self.run(words).end, char::is_whitespace)
    }

    fn previous_word(self, words: WordSeparators) -> usize {
        let end = text::skip_back(self.draft, self.at, char::is_whitespace);
        self.to(text::previous(self.draft, end)).run(words).start
    }

    fn word_end(self, words: WordSeparators) -> usize {
        let end = self.to(text::next(self.draft, self.at)).past_word(words);
        text::previous(self.draft, end).max(self.at)
    }

    /// After an operator `w` stays on the last word's line, and `cw` spares the space after it.
    fn end_of_words(self, operator: Operator, words: WordSeparators, count: usize) -> usize {
        let last = self.to((1..count).fold(self.at, |at, _| self.to(at).next_word(words)));
        match operator {
            Operator::Change => last.run(words).end,
            Operator::Delete | Operator::Yank => last.next_word(words).min(last.line().end),
        }
    }

    fn around_words(self, words: WordSeparators, count: usize) -> Range<usize> {
        let end = (0..count).fold(self.at, |at, _| self.to(at).past_word(words));
        let range = self.run(words).start..end;
        if self.draft[self.at..].starts_with(is_blank) { range } else { self.with_blanks(range) }
    }

    /// Adds the blanks after `range`, or those before it if there are none.
    fn with_blanks(self, range: Range<usize>) -> Range<usize> {
        match text::skip_forward(self.draft, range.end, is_blank) {
            end if end > range.end => range.start..end,
            end => text::skip_back(self.draft, range.start, is_blank)..end,
        }
    }

    fn find(self, find: Find, count: usize) -> Option<usize> {
        let Self { draft, at, .. } = self;
        let line = self.line();
        let hits = draft[line.clone()]
            .grapheme_indices(true)
            .filter(|(_, grapheme)| grapheme.starts_with(find.wanted))
            .map(|(offset, _)| line.start + offset);
        let (hit, short_of): (_, fn(&str, usize) -> usize) = match find.direction {
            Direction::Forward => (hits.filter(|&hit| hit > at).nth(count - 1)?, text::previous),
            Direction::Backward => (hits.filter(|&hit| hit < at).nth_back(count - 1)?, text::next),
        };
        Some(if find.stops_short { short_of(draft, hit) } else { hit })
    }

    fn find_again(self, wanted: Direction, count: usize) -> Option<usize> {
        let last = self.last_find?;
        let direction =
            if last.direction == wanted { Direction::Forward } else { Direction::Backward };
        let find = Find { direction, ..last };
        // A repeated `t` would otherwise stay stuck beside the character that it found.
        self.find(find, count).filter(|&to| to != self.at).or_else(|| self.find(find, count + 1))
    }

    fn matching_bracket(self) -> Option<usize> {
        let rest = &self.draft[self.at..self.line().end];
        let at = self.at + rest.find(['(', ')', '[', ']', '{', '}'])?;
        let block = self.to(at).block(Brackets::of(text::char_at(self.draft, at)?)?, 1)?;
        Some(if block.start == at { block.end - 1 } else { block.start })
    }

    /// The `count`th pair of brackets around the cursor, or else the first pair after it.
    fn block(self, pair: Brackets, count: usize) -> Option<Range<usize>> {
        let mut open = Vec::new();
        let mut blocks = Vec::new();
        for (at, bracket) in self.draft.match_indices([pair.open, pair.close]) {
            if bracket.starts_with(pair.open) {
                open.push(at);
            } else if let Some(start) = open.pop()
                && at >= self.at
            {
                blocks.push(start..at + 1);
            }
        }
        let (around, after): (Vec<_>, Vec<_>) =
            blocks.into_iter().partition(|block| block.start <= self.at);
        if around.is_empty() {
            return after.into_iter().min_by_key(|block| block.start);
        }
        around.into_iter().nth(count - 1)
    }

    /// The quotation on this line that holds the cursor, or else the first after it.
    fn quoted(self, quote: char) -> Option<Range<usize>> {
        let line = self.line();
        let quotes: Vec<_> = self.draft[line.clone()]
            .match_indices(quote)
            .map(|(offset, _)| line.start + offset)
            .filter(|&at| !self.draft[..at].ends_with('\\'))
            .collect();
        let before = quotes.partition_point(|&at| at < self.at);
        // On a quote, only counting from the start of the line tells whether it opens or closes.
        let first = match quotes.get(before) {
            Some(&at) if at == self.at => before - before % 2,
            _ => before.saturating_sub(1),
        };
        Some(*quotes.get(first)?..quotes.get(first + 1)? + 1)
    }

    /// What lies between two delimiters: whole lines, if each delimiter has a line to itself.
    fn inside(self, outer: Range<usize>) -> MotionSpan {
        let inner = outer.start + 1..outer.end - 1;
        let body = self.draft[inner.clone()].trim_end_matches(is_blank).strip_prefix('\n');
        match body.and_then(|body| body.strip_suffix('\n')) {
            Some(lines) => MotionSpan::Lines(inner.start + 1..inner.start + 1 + lines.len()),
            None => MotionSpan::Characters(inner),
        }
    }
}
