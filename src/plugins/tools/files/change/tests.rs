//! Changes to files as people really save them.

use super::atoms::{Reading, atoms, seen};
use super::*;
use crate::support::fuzz::seeds;

const ONE: Occurrences = Occurrences::Only { otherwise: "" };

fn replace(
    file: impl AsRef<[u8]>,
    old: &str,
    new: &str,
    which: Occurrences,
) -> Result<Vec<u8>, ToolError> {
    let change =
        Change::Replace(vec![Replacement { old: old.to_owned(), new: new.to_owned(), which }]);
    change.apply(file.as_ref()).map(|changed| changed.content)
}

#[track_caller]
fn check(cases: &[[&str; 4]]) {
    for [file, old, new, expected] in cases {
        assert_eq!(String::from_utf8(replace(file, old, new, ONE).unwrap()).unwrap(), *expected);
    }
}

#[test]
fn new_lines_get_the_ending_of_the_file_and_old_ones_keep_theirs() {
    check(&[
        ["a\nb\n", "a\r\nb", "a\r\nx\r\nb", "a\nx\nb\n"],
        ["\u{feff}a\r\nb\r\n", "a\nb", "a\nx\nb", "\u{feff}a\r\nx\r\nb\r\n"],
        ["\u{feff}a\r\n", "\u{feff}a", "b\nc", "\u{feff}b\r\nc\r\n"],
        ["a\r\nb\nc\r\nd\r\n", "a\nb\nc\n", "a\nb2\nc\nx\n", "a\r\nb2\nc\r\nx\r\nd\r\n"],
        ["a\r\nb\r\n", "\nb", "", "a\r\n"],
        ["a\rb", "b", "c", "a\rc"],
    ]);
}

#[test]
fn a_loose_match_changes_only_what_the_model_changed() {
    check(&[
        ["say(“it’s”, 1)\n", "say(\"it's\", 1)", "say(\"it's\", 2)", "say(“it’s”, 2)\n"],
        ["a  \r\nb \r\nc\r\n", "a\nb\nc", "a\nB\nc", "a  \r\nB \r\nc\r\n"],
        ["x\u{a0}=\t1\n", "x = 1", "x = 2", "x\u{a0}=\t2\n"],
        [
            "if a:\n\tb()\n\tc()\n",
            "    b()\n    c()",
            "    b()\n    if d:\n        c()",
            "if a:\n\tb()\n\tif d:\n\t\tc()\n",
        ],
        ["{\n  a;\n}\n", "{\n\ta;\n", "{\n\ta;\n\tb;\n", "{\n  a;\n  b;\n}\n"],
    ]);
}

#[test]
fn an_exact_match_wins_and_a_loose_one_must_be_certain() {
    check(&[["f(“a”) f(\"a\")", "f(\"a\")", "g", "f(“a”) g"]]);
    for (file, old) in [("“a” “a”", "\"a\""), ("if a:\n    b\n        c\n", "if a:\n    b\n    c")]
    {
        assert_eq!(
            replace(file, old, "x", Occurrences::All).unwrap_err().code,
            "FS_EDIT_NOT_FOUND"
        );
    }
}

#[test]
fn bytes_that_are_not_utf8_stay_or_the_change_is_refused() {
    let file = b"caf\xe9 = 1\nna\xefve = 2\n";
    assert_eq!(replace(file, "= 2", "= 3", ONE).unwrap(), b"caf\xe9 = 1\nna\xefve = 3\n");
    assert_eq!(replace(file, "caf� = 1", "caf� = 5", ONE).unwrap(), b"caf\xe9 = 5\nna\xefve = 2\n");
    assert_eq!(replace(file, "= 2", "= caf�", ONE).unwrap_err().code, "FS_NOT_TEXT");
    let rewritten = Change::Whole("new\ncaf� = 1\nna�ve = 4\n".to_owned()).apply(file).unwrap();
    assert_eq!(rewritten.content, b"new\ncaf\xe9 = 1\nna\xefve = 4\n");
}

#[test]
fn several_matches_are_listed_or_all_replaced() {
    let error = replace("x\ny\r\nx\n", "x", "z", ONE).unwrap_err();
    assert!(error.code == "FS_AMBIGUOUS_EDIT" && error.message.contains("lines 1, 3"), "{error}");
    assert_eq!(replace("aaa", "aa", "b", ONE).unwrap_err().code, "FS_AMBIGUOUS_EDIT");
    assert_eq!(
        replace("é\r\né\r\n", "é", "a\nb", Occurrences::All).unwrap(),
        b"a\r\nb\r\na\r\nb\r\n"
    );
}

#[test]
fn a_miss_shows_the_nearest_lines() {
    let file = "fn main() {\n    let total = 1;\n    print(total);\n}\n";
    for (old, shown) in [
        ("let totl = 1;", "is:\n2:     let total = 1;\nCopy"),
        (
            "    let sum = 2;\n    print(total);",
            "is:\n2:     let total = 1;\n3:     print(total);\n",
        ),
        ("3:     print(total);", "is:\n3:     print(total);\n"),
        ("zzzz", "are:\n1: fn main() {\n2: "),
        ("", "The first line is:\nfn main() {"),
    ] {
        let error = replace(file, old, "x", ONE).unwrap_err();
        assert!(error.message.contains(shown), "{error}");
    }
    let error = replace(file.repeat(20), "zzzz", "x", ONE).unwrap_err();
    assert!(error.message.contains("Nothing in it is close"), "{error}");
}

#[test]
fn a_rewrite_keeps_the_conventions_of_the_file() {
    for (file, new, expected) in [
        ("\u{feff}a\r\nb\r\n", "x\ny\n", "\u{feff}x\r\ny\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc\nd\n", "a\r\nb\nc\r\nd\r\n"),
        ("a\n", "a\r\n", "a\r\n"),
        ("", "\u{feff}a\n", "\u{feff}a\n"),
    ] {
        let changed = Change::Whole(new.to_owned()).apply(file.as_bytes()).unwrap();
        assert_eq!(changed.content, expected.as_bytes());
    }
}

#[test]
fn an_insert_makes_whole_lines() {
    let insert = |file: &str, after, text: &str| {
        let changed = Change::Insert { after, text: text.to_owned() }.apply(file.as_bytes());
        changed.ok().map(|changed| String::from_utf8(changed.content).unwrap())
    };
    assert_eq!(insert("\u{feff}a\r\n", 0, "x\ny").unwrap(), "\u{feff}x\r\ny\r\na\r\n");
    assert_eq!(insert("a\nb", 2, "x\n").unwrap(), "a\nb\nx");
    assert_eq!(insert("", 0, "x").unwrap(), "x\n");
    assert_eq!(insert("a\n", 2, "x"), None);
}

#[test]
fn fuzz_any_edit_reads_back_as_asked_and_writes_no_replacement_character() {
    let parts: [&[u8]; 10] =
        [b"a", b"b", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\xe9", b"\xf0\x9f", "“".as_bytes()];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut some = |most| {
        (0..rng.usize(1..most)).flat_map(|_| parts[rng.usize(..10)]).copied().collect::<Vec<_>>()
    };
    let mut edited = 0;
    for _ in seeds(20_000) {
        let file = some(14);
        let [old, new] = [4, 4].map(|most| seen(&some(most), Reading::Exact));
        let text = seen(&file, Reading::Exact);
        assert_eq!(atoms(&file, Reading::Exact).map(|atom| atom.seen).collect::<String>(), text);
        let Ok(after) = replace(&file, &old, &new, ONE) else { continue };
        let has_one = after.windows(3).any(|bytes| bytes == "\u{fffd}".as_bytes());
        assert!(!has_one || str::from_utf8(&file).is_ok(), "only in UTF-8 can one be meant");
        if text.contains(&old) && !format!("{text}{old}{new}").contains('\r') {
            assert_eq!(seen(&after, Reading::Exact), text.replacen(&old, &new, 1));
            edited += 1;
        }
    }
    assert!(edited > 500, "{edited}");
}

#[test]
fn a_long_diff_is_cut_at_a_line_and_counted_in_full() {
    let diff = Diff::between(b"old\r\n", "new\n".repeat(100).as_bytes(), 30);
    assert_eq!((diff.added, diff.removed), (100, 1));
    assert_eq!(diff.unified, "@@ -1 +1,100 @@\n-old\n+new\n\\ 99 more lines\n");
}
