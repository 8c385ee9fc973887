//! Each case is a draft, keys typed in normal mode, and the result. `|` is the caret, `⎋` is Esc.

use super::super::editor::tests::{editor, shown};
use super::*;

fn press(vi: &mut Vi, editor: &mut Editor, keys: &str) -> ViOutcome {
    keys.chars().fold(ViOutcome::Handled, |_, c| {
        let code = if c == '⎋' { KeyCode::Esc } else { KeyCode::Char(c) };
        let outcome = vi.key(editor, code.into());
        if outcome == ViOutcome::Unhandled && c != '⎋' {
            editor.insert(c);
        }
        outcome
    })
}

fn normal() -> Vi {
    Vi { mode: ViMode::Normal, ..Vi::default() }
}

#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    let wrong: Vec<_> = cases
        .iter()
        .filter_map(|&(before, keys, after)| {
            let mut editor = editor(before);
            press(&mut normal(), &mut editor, keys);
            let got = shown(&editor);
            (got != after).then(|| format!("{before:?} {keys}: {got:?}, not {after:?}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn motions() {
    check(&[
        ("a\nb|cd", "9h", "a\n|bcd"),
        ("|ab\nc", "9l", "a|b\nc"),
        ("|👩‍👧e\u{301}x", "2l", "👩‍👧e\u{301}|x"),
        ("ab|c\nd\nefgh", "jj", "abc\nd\nef|gh"),
        ("abcd\n|ef", "$k", "abc|d\nef"),
        ("|a.b c", "w", "a|.b c"),
        ("|a.b\n  c", "W", "a.b\n  |c"),
        ("|ab cd", "9w", "ab c|d"),
        ("a.bc |d", "b", "a.|bc d"),
        ("a.bc |d", "B", "|a.bc d"),
        ("|ab cd.e", "ee", "ab c|d.e"),
        ("|ab.c d", "E", "ab.|c d"),
        ("  a|b", "0", "|  ab"),
        ("  a|b", "^", "  |ab"),
        (" a\nb\n|c", "gg", " |a\nb\nc"),
        ("|a\nb\n c", "G", "a\nb\n |c"),
        ("|a\nb\nc", "2G", "a\n|b\nc"),
        ("|a,b,c,d", "2f,;,", "a,b|,c,d"),
        ("|ab,cd,e", "t,;", "ab,c|d,e"),
        ("a,b,c|d", "F,;", "a|,b,cd"),
        ("a,bc|d", "T,", "a,|bcd"),
        ("|a\nz", "fz", "|a\nz"),
        ("|f(a(b))c", "%", "f(a(b)|)c"),
        ("f(a(b)|)c", "%", "f|(a(b))c"),
    ]);
}

#[test]
fn operators() {
    check(&[
        ("|a b c", "dw", "|b c"),
        ("a |b\nc", "dw", "a| \nc"),
        ("|a b c d e", "2d2w", "|e"),
        ("|a b", "cwx⎋", "|x b"),
        ("|ab cd ef", "c2wx⎋", "|x ef"),
        ("|ab cd", "de", "| cd"),
        ("ab |cd", "db", "|cd"),
        ("a|bc,d", "dt,", "a|,d"),
        ("a|bc,d", "df,", "a|d"),
        ("a,b|c", "dF,", "a|c"),
        ("a|(b)c", "d%", "a|c"),
        ("a\n|b\n c", "dd", "a\n |c"),
        ("a\nb\n|c", "dk", "|a"),
        ("a\n|b", "dj", "a\n|b"),
        ("|a\nb\nc", "2dd", "|c"),
        ("a\n|b\nc", "dG", "|a"),
        ("a\nb|b\nc", "ccx⎋", "a\n|x\nc"),
        ("|ab cd", "yeP", "a|bab cd"),
        ("a|b\nc", "yy2p", "ab\n|ab\nab\nc"),
        ("a\n|b", "ddP", "|b\na"),
        ("|ab", "d⎋l", "a|b"),
        ("|ab", "dzl", "a|b"),
    ]);
}

#[test]
fn text_objects() {
    check(&[
        ("a b|c d", "diw", "a | d"),
        ("a b|c d", "daw", "a |d"),
        ("a b|c", "daw", "|a"),
        ("a b|.c d", "ciWx⎋", "a |x d"),
        (r#"a "b|\"c" d"#, "di\"", r#"a "|" d"#),
        ("|a 'b' c", "da'", "a |c"),
        ("'a' 'b|'", "ci'x⎋", "'a' '|x'"),
        ("f(a, (|b))", "dib", "f(a, (|))"),
        ("f(a, (|b))", "2di(", "f(|)"),
        ("a[b|]c", "da]", "a|c"),
        ("|f()", "ci(x⎋", "f(|x)"),
        ("{\n  |a\n}", "ciBx⎋", "{\n|x\n}"),
        ("|a(b", "ci(x", "|(b"),
    ]);
}

#[test]
fn single_keys() {
    check(&[
        ("a|bc\nd", "9x", "|a\nd"),
        ("|ab", "xp", "b|a"),
        ("ab|c", "X", "a|c"),
        ("|abc", "2sx⎋", "|xc"),
        ("a|b\nc", "Sx⎋", "|x\nc"),
        ("a|bc", "D", "|a"),
        ("a|bc", "Cx⎋", "a|x"),
        ("|a", "YP", "|a\na"),
        ("|abc", "2r好", "好|好c"),
        ("|ab", "3rx", "|ab"),
        ("|aÉc", "2~", "Aé|c"),
        ("|a\n  b\nc", "3J", "a b| c"),
        ("|a", "3ix⎋", "xx|xa"),
        ("|ab", "ax⎋", "a|xb"),
        (" a|b", "Ix⎋Ay⎋", " xab|y"),
        ("|a\nb", "2ox⎋", "a\nx\n|x\nb"),
        ("|a", "Ox⎋", "|x\na"),
    ]);
}

#[test]
fn repeat_and_undo() {
    check(&[
        ("|a b c d", "dw2.", "|d"),
        ("|a b", "cwx y⎋w.", "x y x |y"),
        ("|a\nb", "A;⎋j.", "a;\nb|;"),
        ("|abc", "xyl.", "|c"),
        ("|a b", "cwx y z⎋u", "|a b"),
        ("|a b", "cwx y⎋uU", "x y| b"),
        ("|a", "ox y⎋.u", "a\nx |y"),
        ("|abc", "xx2u", "|abc"),
    ]);
}

#[test]
fn leaves_to_the_app_what_is_not_vi() {
    let (vi, editor) = (&mut Vi::default(), &mut Editor::default());
    assert_eq!(press(vi, editor, "hi"), ViOutcome::Unhandled);
    assert_eq!((press(vi, editor, "⎋"), vi.mode()), (ViOutcome::Handled, ViMode::Normal));
    assert_eq!(press(vi, editor, "d⎋"), ViOutcome::Handled);
    assert_eq!(press(vi, editor, "⎋"), ViOutcome::Unhandled);
    assert_eq!(press(vi, editor, "k"), ViOutcome::HistoryOlder);
    assert_eq!(press(vi, editor, "j"), ViOutcome::HistoryNewer);
    for key in ["enter", "ctrl+x"] {
        assert_eq!(vi.key(editor, key.parse().unwrap()), ViOutcome::Unhandled);
    }
    assert_eq!(shown(editor), "h|i");
    vi.reset();
    assert_eq!(vi.mode(), ViMode::Insert);
}

#[test]
fn a_fold_is_one_character() {
    let (mut editor, paste) = (editor("|x"), "line\n".repeat(20));
    editor.paste(&paste);
    press(&mut normal(), &mut editor, "0xp");
    assert_eq!(editor.text(), format!("x{paste}"));
}

#[test]
fn any_keys_can_be_undone() {
    const DRAFT: &str = "f(a, \"你 e\u{301}\")\n\n  {\u{301}👩‍👧 [x]\n}";
    let keys: Vec<_> =
        "⎋⎋⎋⎋hjklwbeWBE0^$gGfFtT;,%dcyxXsSDCYr~JpPiaIAoOuU.2(\"{ 你\u{301}".chars().collect();
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let typed: String = (0..40).map(|_| keys[random.usize(..keys.len())]).collect();
        let mut editor = editor(DRAFT);
        press(&mut normal(), &mut editor, &typed);
        while editor.text() != DRAFT {
            assert!(editor.apply(Edit::Undo), "{typed}");
        }
    }
}
