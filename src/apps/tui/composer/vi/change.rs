//! The normal-mode commands that alter a draft. `None` means that nothing could be done.

use unicode_segmentation::UnicodeSegmentation;

use super::super::editor::{Editor, Register};
use super::super::text;
use super::command::{Direction, InsertPosition, Operator};
use super::motion::{self, MotionSpan};

/// A count multiplies text only up to this many bytes.
const MAX_REPEATED: usize = 1 << 20;

pub fn operate(editor: &mut Editor, operator: Operator, span: MotionSpan) -> Option<()> {
    let (mut range, whole_lines) = match span {
        MotionSpan::Characters(range) => (range, false),
        MotionSpan::Lines(range) => (range, true),
    };
    if whole_lines || !range.is_empty() {
        editor.register = Register { text: editor.draft()[range.clone()].to_owned(), whole_lines };
    } else if operator != Operator::Change {
        return None;
    }
    match operator {
        Operator::Yank
            if whole_lines && text::line(editor.draft(), editor.caret()).start == range.start => {}
        Operator::Yank => editor.set_caret(range.start),
        Operator::Delete if whole_lines => {
            if range.end < editor.draft().len() {
                range.end += 1;
            } else {
                range.start = range.start.saturating_sub(1);
            }
            editor.splice(range, "");
            editor.set_caret(motion::indent(editor.draft(), editor.caret()));
        }
        Operator::Delete | Operator::Change => {
            editor.splice(range.clone(), "");
            editor.set_caret(range.start);
        }
    }
    Some(())
}

/// Takes the caret to where typing starts.
pub fn open(editor: &mut Editor, place: InsertPosition) {
    let (draft, caret) = (editor.draft(), editor.caret());
    let line = text::line(draft, caret);
    let at = match place {
        InsertPosition::Before => caret,
        InsertPosition::After => text::next(draft, caret).min(line.end),
        InsertPosition::Indent => motion::indent(draft, caret),
        InsertPosition::LineEnd => line.end,
        InsertPosition::LineAbove => {
            editor.splice(line.start..line.start, "\n");
            line.start
        }
        InsertPosition::LineBelow => {
            editor.splice(line.end..line.end, "\n");
            line.end + 1
        }
    };
    editor.set_caret(at);
}

pub fn put(editor: &mut Editor, direction: Direction, count: usize) -> Option<()> {
    let Register { text, whole_lines } = editor.register.clone();
    if text.is_empty() && !whole_lines {
        return None;
    }
    let place = match (whole_lines, direction) {
        (true, Direction::Forward) => InsertPosition::LineBelow,
        (true, Direction::Backward) => InsertPosition::LineAbove,
        (false, Direction::Forward) => InsertPosition::After,
        (false, Direction::Backward) => InsertPosition::Before,
    };
    open(editor, place);
    let at = editor.caret();
    let copies = vec![text.as_str(); affordable(count, editor.folds().expanded_len(&text))];
    editor.splice(at..at, &copies.join(if whole_lines { "\n" } else { "" }));
    if whole_lines {
        editor.set_caret(motion::indent(editor.draft(), at));
    } else {
        step_back(editor);
    }
    Some(())
}

/// Lowers a count so that as many copies of `bytes` stay a sensible size.
pub fn affordable(count: usize, bytes: usize) -> usize {
    count.min(1 + MAX_REPEATED / bytes.max(1))
}

pub fn replace(editor: &mut Editor, with: char, count: usize) -> Option<()> {
    let (draft, caret) = (editor.draft(), editor.caret());
    let rest = &draft[caret..text::line(draft, caret).end];
    let (offset, last) = rest.grapheme_indices(true).nth(count - 1)?;
    editor.replace(caret..caret + offset + last.len(), &with.to_string().repeat(count));
    step_back(editor);
    Some(())
}

pub fn switch_case(editor: &mut Editor, end: usize) -> Option<()> {
    let range = editor.caret()..end;
    let mut switched = String::new();
    for c in editor.draft()[range.clone()].chars() {
        if c.is_uppercase() {
            switched.extend(c.to_lowercase());
        } else {
            switched.extend(c.to_uppercase());
        }
    }
    editor.splice(range, &switched).then_some(())
}

/// Makes one line of `count` lines, and of two at least.
pub fn join(editor: &mut Editor, count: usize) -> Option<()> {
    let joined = (1..count.max(2)).map_while(|_| join_next(editor)).count();
    (joined > 0).then_some(())
}

fn join_next(editor: &mut Editor) -> Option<()> {
    let draft = editor.draft();
    let line = text::line(draft, editor.caret());
    let next = (line.end < draft.len()).then(|| motion::indent(draft, line.end + 1))?;
    let needs_space = draft[line.clone()].ends_with(|c| !motion::is_blank(c))
        && draft[next..].starts_with(|c| c != '\n' && c != ')');
    editor.splice(line.end..next, if needs_space { " " } else { "" });
    editor.set_caret(line.end);
    Some(())
}

/// Moves onto the character before the caret, without leaving the line.
pub fn step_back(editor: &mut Editor) {
    let (draft, caret) = (editor.draft(), editor.caret());
    editor.set_caret(text::previous(draft, caret).max(text::line(draft, caret).start));
}
