//! Editing, folding and layout as a user sees them. `|` is the caret.

use unicode_width::UnicodeWidthStr;

use super::super::{EDIT_COMMANDS, Segment};
use super::Edit::*;
use super::*;

pub fn editor(marked: &str) -> Editor {
    let caret = marked.find('|').unwrap_or(marked.len());
    Editor { draft: marked.replace('|', ""), caret, ..Editor::default() }
}

pub fn shown(editor: &Editor) -> String {
    let (before, after) = editor.draft.split_at(editor.caret);
    format!("{before}|{after}")
}

fn rows(layout: &ComposerLayout) -> Vec<String> {
    let text = |(Segment::Text(text) | Segment::Fold(text)): &Segment| text.clone();
    layout.rows.iter().map(|row| row.iter().map(text).collect()).collect()
}

fn type_in(editor: &mut Editor, text: &str) {
    text.chars().for_each(|c| editor.insert(c));
}

fn apply(editor: &mut Editor, edits: &[Edit]) {
    for &edit in edits {
        assert!(editor.apply(edit), "{edit:?} did nothing to {:?}", shown(editor));
    }
}

#[test]
fn edits() {
    let cases: &[(&str, &[Edit], &str)] = &[
        ("a👩‍👩‍👧|", &[DeleteBack], "a|"),
        ("|e\u{301}x", &[DeleteForward], "|x"),
        ("🇫🇷🇯🇵|", &[Left], "🇫🇷|🇯🇵"),
        ("|e\u{301}x", &[Right], "e\u{301}|x"),
        ("src/my_file. |", &[WordLeft], "src/|my_file. "),
        ("| (cafe\u{301}) b", &[WordRight], " (cafe\u{301}|) b"),
        ("a\nb|c\nd", &[LineStart], "a\n|bc\nd"),
        ("a\nb|c\nd", &[LineEnd, Newline], "a\nbc\n|\nd"),
        ("see src/a.rs |", &[DeleteToSpace], "see |"),
        ("see src/a.rs|", &[DeleteWordBack], "see src/a.|"),
        ("a|b\nc", &[KillToLineEnd, KillToLineEnd], "a|c"),
        ("a\nb|c", &[KillToLineStart, KillToLineStart], "a|c"),
        ("a b| c", &[DeleteToSpace, DeleteWordForward, DeleteToSpace, Yank], "a b c|"),
        ("a b|", &[DeleteToSpace, Left, DeleteToSpace, DraftEnd, Yank], " a|"),
        ("a|好c", &[Transpose], "好a|c"),
        ("ab|\nc", &[Transpose], "ba|\nc"),
        ("ab|c", &[DeleteBack, DeleteBack, Undo], "ab|c"),
        ("a b|", &[DeleteToSpace, Undo, Redo], "a |"),
    ];
    for (before, edits, after) in cases {
        let mut editor = editor(before);
        apply(&mut editor, edits);
        assert_eq!(shown(&editor), *after, "{before:?} {edits:?}");
    }
}

#[test]
fn an_edit_with_nothing_to_do_says_so() {
    for command in EDIT_COMMANDS {
        assert_eq!(Editor::default().apply(command.edit), command.edit == Newline, "{command:?}");
    }
}

#[test]
fn default_keys_are_distinct_and_survive_a_multiplexer() {
    let mut seen = std::collections::HashSet::new();
    for command in EDIT_COMMANDS {
        assert!(
            command.keys.iter().all(|key| seen.insert(key.parse::<Key>().unwrap())),
            "{command:?}"
        );
        assert!(command.keys.iter().any(|key| !["ctrl+a", "ctrl+b"].contains(key)), "{command:?}");
    }
}

#[test]
fn only_printable_keys_are_typed() {
    let mut editor = Editor::default();
    let typed = ["A", "space", "alt+b", "enter"].map(|key| editor.key(key.parse().unwrap()));
    assert_eq!((typed, editor.text().as_str()), ([true, true, false, false], "A "));
}

#[test]
fn undo_goes_by_word_and_covers_whole_replacements() {
    let mut editor = Editor::default();
    type_in(&mut editor, "one two");
    editor.paste("!!");
    editor.set_text("other");
    editor.clear();
    for expected in ["other", "one two!!", "one two", "one ", ""] {
        apply(&mut editor, &[Undo]);
        assert_eq!(editor.text(), expected);
    }
    editor.insert('x');
    assert!(!editor.apply(Redo));
    assert_eq!(editor.take(), "x");
    assert!(!editor.apply(Undo));
}

#[test]
fn undo_forgets_the_oldest_of_many_huge_steps() {
    let mut editor = Editor::default();
    for letter in ["a", "b", "c", "d"] {
        editor.splice(0..editor.draft.len(), &letter.repeat(3 << 20));
    }
    apply(&mut editor, &[Undo, Undo]);
    assert!(editor.draft.starts_with('b') && !editor.apply(Undo));
}

#[test]
fn a_paste_keeps_its_lines_and_loses_its_controls() {
    let mut editor = Editor::default();
    editor.paste("\u{feff}a\rb\r\nc\td\x1b\x07\u{9b}\u{202e}");
    assert_eq!(editor.text(), "a\nb\nc\td\u{202e}");
    assert_eq!(rows(&editor.layout(20, 9)), ["a", "b", "c   d\u{fffd}"]);
}

#[test]
fn a_large_paste_is_one_token_until_it_is_opened() {
    let (mut editor, paste) = (editor("see |."), "line\n".repeat(240));
    editor.paste(&paste);
    let layout = editor.layout(80, 5);
    assert_eq!(layout.rows[0][1], Segment::Fold("[paste 1: 240 lines]".into()));
    assert_eq!(layout.caret, (24, 0));
    apply(&mut editor, &[Left]);
    assert_eq!(editor.layout(80, 5).caret, (4, 0));
    apply(&mut editor, &[Right, DeleteBack]);
    assert_eq!(editor.text(), "see .");
    apply(&mut editor, &[Undo, DeleteWordBack, DraftEnd, Yank]);
    assert_eq!(rows(&editor.layout(80, 5)), ["see .[paste 1: 240 lines]"]);
    apply(&mut editor, &[DraftStart, Unfold, DeleteBack]);
    assert_eq!(editor.text(), format!("see .{}", paste.trim_end()));
}

#[test]
fn only_a_real_fold_expands() {
    let (mut editor, paste) = (Editor::default(), "x".repeat(1001));
    editor.paste(&paste);
    let (label, marker) = (rows(&editor.layout(80, 1)).concat(), editor.draft.clone());
    assert_eq!(label, "[paste 1: 1001 chars]");
    type_in(&mut editor, &format!("{label}{marker}"));
    editor.paste(&marker);
    assert_eq!(editor.text(), paste + &label);
}

#[test]
fn a_cut_fold_outlives_its_draft_and_a_sent_one_does_not() {
    let (mut editor, cut) = (Editor::default(), "cut\n".repeat(11));
    editor.paste(&cut);
    apply(&mut editor, &[KillToLineStart]);
    editor.paste(&"sent\n".repeat(12));
    editor.take();
    editor.paste(&"new\n".repeat(13));
    apply(&mut editor, &[Yank]);
    assert_eq!(rows(&editor.layout(80, 1)), ["[paste 2: 13 lines][paste 1: 11 lines]"]);
    assert!(editor.text().ends_with(&cut));
}

#[test]
fn wraps_at_words_and_measures_in_cells() {
    let cases: &[(&str, usize, &[&str], _)] = &[
        ("|", 9, &[""], (0, 0)),
        ("one two |three", 9, &["one two ", "three"], (0, 1)),
        ("abcdefg|", 5, &["abcde", "fg"], (2, 1)),
        ("abcde|", 5, &["abcde", ""], (0, 1)),
        ("你好✅|", 80, &["你好✅"], (6, 0)),
        ("你好✅|", 5, &["你好", "✅"], (2, 1)),
        ("你|", 1, &["\u{fffd}", ""], (0, 1)),
        ("a\t|b\n", 9, &["a   b", ""], (4, 0)),
    ];
    for &(draft, width, expected, caret) in cases {
        let layout = editor(draft).layout(width, 9);
        assert_eq!(rows(&layout), expected);
        assert_eq!(layout.caret, caret, "{draft}");
    }
}

#[test]
fn up_and_down_follow_rows_and_keep_the_column() {
    let mut editor = editor("abcd e 你好好\nfghi|");
    editor.layout(8, 9);
    for expected in ["abcd e 你好|好\nfghi", "abcd| e 你好好\nfghi"] {
        apply(&mut editor, &[Up]);
        assert_eq!(shown(&editor), expected);
    }
    assert!(!editor.apply(Up));
    editor.set_text("abcd\n\nefg");
    apply(&mut editor, &[Up, Up]);
    assert_eq!(shown(&editor), "abc|d\n\nefg");
}

#[test]
fn scrolls_only_when_the_caret_leaves_the_rows() {
    let mut editor = editor("1\n2\n3\n4\n5\n6");
    editor.layout(9, 2);
    for (edit, expected, hidden) in
        [(Up, "56", (4, 0)), (Up, "45", (3, 1)), (Down, "45", (3, 1)), (DraftStart, "12", (0, 4))]
    {
        apply(&mut editor, &[edit]);
        let layout = editor.layout(9, 2);
        assert_eq!(rows(&layout).concat(), expected);
        assert_eq!((layout.hidden_above, layout.hidden_below), hidden);
    }
}

#[test]
fn a_line_of_many_blocks_is_shown_whole() {
    let line = "好e\u{301} ".repeat(6000);
    assert_eq!(rows(&editor(&line).layout(80, 1000)).concat(), line);
}

#[test]
fn a_field_holds_one_line_and_can_be_masked() {
    let mut field = Editor::single_line();
    field.paste(" sk-👩‍👧\r\n");
    assert!(!field.apply(Newline));
    assert_eq!(field.text(), "sk-👩‍👧");
    for (width, row, column) in [(9, "****", 4), (3, "**", 2), (0, "", 0)] {
        let layout = field.masked_layout(width, '*');
        assert_eq!((rows(&layout).concat().as_str(), layout.caret), (row, (column, 0)));
    }
    field.paste(&"k".repeat(2000));
    assert_eq!(field.draft, field.text());
}

#[test]
fn completion_replaces_what_precedes_the_caret() {
    assert_eq!(editor("/mo|").word_before_caret(), Word { text: "/mo", range: 0..3 });
    let mut editor = editor("see @ma| now");
    editor.replace(editor.mention_before_caret().unwrap().range, "@src/main.rs");
    assert_eq!(shown(&editor), "see @src/main.rs| now");
}

#[test]
fn any_draft_fits_any_size() {
    let large = "line\n".repeat(11);
    let pieces = ["a", "word ", "\t", "\n", "好", "\u{301}", "\u{200d}", "👩", "🇫", "\x1b", &large];
    for seed in 0..100 {
        let (mut random, mut editor) = (fastrand::Rng::with_seed(seed), Editor::default());
        for _ in 0..60 {
            editor.paste(pieces[random.usize(..pieces.len())]);
            editor.apply(EDIT_COMMANDS[random.usize(..EDIT_COMMANDS.len())].edit);
            let (width, height) = (random.usize(..12), random.usize(..4));
            let layout = editor.layout(width, height);
            let fits = |row: &String| row.width() <= width && !row.contains(char::is_control);
            assert!(rows(&layout).iter().all(fits), "{seed}: {layout:?}");
            assert!(layout.rows.len() <= height && layout.caret.1 < layout.rows.len().max(1));
            assert!(layout.caret.0 < width.max(1), "{seed}: {layout:?}");
        }
    }
}
