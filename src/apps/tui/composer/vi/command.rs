//! The grammar of normal mode: from the keys typed so far to a command.

use std::iter::Peekable;
use std::str::Chars;

const MAX_COUNT: usize = 9999;

#[derive(Debug, Clone, Copy)]
pub struct ViCommand {
    pub count: Option<usize>,
    pub action: ViAction,
}

#[derive(Debug, Clone, Copy)]
pub enum ViAction {
    Move(Motion),
    Operate(Operator, OperatorTarget),
    Insert(InsertPosition),
    Put(Direction),
    Replace(char),
    SwitchCase,
    Join,
    Undo,
    Redo,
    Repeat,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Delete,
    Change,
    Yank,
}

#[derive(Debug, Clone, Copy)]
pub enum OperatorTarget {
    Motion(Motion),
    Lines,
    Inner(Object),
    Around(Object),
}

#[derive(Debug, Clone, Copy)]
pub enum Object {
    Word(WordSeparators),
    Quotes(char),
    Brackets(Brackets),
}

#[derive(Debug, Clone, Copy)]
pub struct Brackets {
    pub open: char,
    pub close: char,
}

impl Brackets {
    /// The pair to which `c` belongs.
    pub fn of(c: char) -> Option<Self> {
        [('(', ')'), ('[', ']'), ('{', '}'), ('<', '>')]
            .into_iter()
            .find(|&(open, close)| c == open || c == close)
            .map(|(open, close)| Self { open, close })
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Motion {
    Left,
    Right,
    Up,
    Down,
    NextWord(WordSeparators),
    PreviousWord(WordSeparators),
    WordEnd(WordSeparators),
    LineStart,
    Indent,
    LineEnd,
    FirstLine,
    LastLine,
    Find(Find),
    /// The last find once more: forward goes its way, and backward against it.
    FindAgain(Direction),
    MatchingBracket,
}

/// What separates words.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WordSeparators {
    Punctuation,
    Spaces,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Find {
    pub wanted: char,
    pub direction: Direction,
    pub stops_short: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum InsertPosition {
    Before,
    After,
    Indent,
    LineEnd,
    LineAbove,
    LineBelow,
}

#[derive(Debug)]
pub enum Unparsed {
    Incomplete,
    Unknown,
}

pub fn parse(keys: &str) -> Result<ViCommand, Unparsed> {
    let mut keys = KeyReader(keys.chars().peekable());
    let mut count = keys.count();
    let over = |operator, motion| ViAction::Operate(operator, OperatorTarget::Motion(motion));
    let action = match keys.next()? {
        key @ ('d' | 'c' | 'y') => {
            if let Some(second) = keys.count() {
                count = Some((count.unwrap_or(1) * second).min(MAX_COUNT));
            }
            let operator = match key {
                'd' => Operator::Delete,
                'c' => Operator::Change,
                _ => Operator::Yank,
            };
            ViAction::Operate(operator, keys.target(key)?)
        }
        'x' => over(Operator::Delete, Motion::Right),
        'X' => over(Operator::Delete, Motion::Left),
        'D' => over(Operator::Delete, Motion::LineEnd),
        's' => over(Operator::Change, Motion::Right),
        'C' => over(Operator::Change, Motion::LineEnd),
        'S' => ViAction::Operate(Operator::Change, OperatorTarget::Lines),
        'Y' => ViAction::Operate(Operator::Yank, OperatorTarget::Lines),
        'i' => ViAction::Insert(InsertPosition::Before),
        'a' => ViAction::Insert(InsertPosition::After),
        'I' => ViAction::Insert(InsertPosition::Indent),
        'A' => ViAction::Insert(InsertPosition::LineEnd),
        'O' => ViAction::Insert(InsertPosition::LineAbove),
        'o' => ViAction::Insert(InsertPosition::LineBelow),
        'p' => ViAction::Put(Direction::Forward),
        'P' => ViAction::Put(Direction::Backward),
        'r' => ViAction::Replace(keys.next()?),
        '~' => ViAction::SwitchCase,
        'J' => ViAction::Join,
        'u' => ViAction::Undo,
        'U' => ViAction::Redo,
        '.' => ViAction::Repeat,
        key => ViAction::Move(keys.motion(key)?),
    };
    Ok(ViCommand { count, action })
}

struct KeyReader<'a>(Peekable<Chars<'a>>);

impl KeyReader<'_> {
    fn next(&mut self) -> Result<char, Unparsed> {
        self.0.next().ok_or(Unparsed::Incomplete)
    }

    fn count(&mut self) -> Option<usize> {
        self.0.peek().filter(|key| matches!(key, '1'..='9'))?;
        let digits = std::iter::from_fn(|| self.0.next_if(char::is_ascii_digit)?.to_digit(10));
        Some(digits.fold(0, |count, digit| (count * 10 + digit as usize).min(MAX_COUNT)))
    }

    fn target(&mut self, operator: char) -> Result<OperatorTarget, Unparsed> {
        match self.next()? {
            'i' => self.object().map(OperatorTarget::Inner),
            'a' => self.object().map(OperatorTarget::Around),
            key if key == operator => Ok(OperatorTarget::Lines),
            key => self.motion(key).map(OperatorTarget::Motion),
        }
    }

    fn object(&mut self) -> Result<Object, Unparsed> {
        let bracket = match self.next()? {
            'w' => return Ok(Object::Word(WordSeparators::Punctuation)),
            'W' => return Ok(Object::Word(WordSeparators::Spaces)),
            quote @ ('"' | '\'' | '`') => return Ok(Object::Quotes(quote)),
            'b' => '(',
            'B' => '{',
            key => key,
        };
        Brackets::of(bracket).map(Object::Brackets).ok_or(Unparsed::Unknown)
    }

    fn motion(&mut self, key: char) -> Result<Motion, Unparsed> {
        let (words, direction) = if key.is_uppercase() {
            (WordSeparators::Spaces, Direction::Backward)
        } else {
            (WordSeparators::Punctuation, Direction::Forward)
        };
        Ok(match key {
            'h' => Motion::Left,
            'l' | ' ' => Motion::Right,
            'k' => Motion::Up,
            'j' => Motion::Down,
            'w' | 'W' => Motion::NextWord(words),
            'b' | 'B' => Motion::PreviousWord(words),
            'e' | 'E' => Motion::WordEnd(words),
            '0' => Motion::LineStart,
            '^' => Motion::Indent,
            '$' => Motion::LineEnd,
            'g' if self.next()? == 'g' => Motion::FirstLine,
            'G' => Motion::LastLine,
            'f' | 'F' => Motion::Find(Find { wanted: self.next()?, direction, stops_short: false }),
            't' | 'T' => Motion::Find(Find { wanted: self.next()?, direction, stops_short: true }),
            ';' => Motion::FindAgain(Direction::Forward),
            ',' => Motion::FindAgain(Direction::Backward),
            '%' => Motion::MatchingBracket,
            _ => return Err(Unparsed::Unknown),
        })
    }
}
