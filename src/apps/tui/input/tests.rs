//! Bytes as terminals send them, and the inputs that they stand for.

use super::*;
use crate::support::fuzz::each_seed;
use crate::support::key::ParseKeyError;

/// Pushes each read at its time in milliseconds, and then lets every deadline pass.
fn timed(reads: &[(u64, &[u8])]) -> Vec<Input> {
    let (start, mut decoder) = (Instant::now(), Decoder::default());
    let mut inputs = Vec::new();
    for (time, bytes) in reads {
        inputs.extend(decoder.push(bytes, start + Duration::from_millis(*time)));
    }
    if let Some(deadline) = decoder.deadline() {
        inputs.extend(decoder.tick(deadline));
    }
    assert_eq!(decoder.deadline(), None);
    inputs
}

fn decode(bytes: &[u8]) -> Vec<Input> {
    timed(&[(0, bytes)])
}

/// Checks `bytes` in one read, and a byte at a time.
#[track_caller]
fn check(bytes: &[u8], expected: &[Input]) {
    assert_eq!(decode(bytes), expected, "{}", bytes.escape_ascii());
    let reads: Vec<_> = (0..).zip(bytes.chunks(1)).collect();
    assert_eq!(timed(&reads), expected, "split {}", bytes.escape_ascii());
}

fn keys(names: &str) -> Vec<Input> {
    names.split_whitespace().map(|name| Input::Key(name.parse().unwrap())).collect()
}

fn paste(text: &str) -> Vec<Input> {
    vec![Input::Paste(text.into())]
}

#[test]
fn every_dialect_of_a_chord_gives_one_key() {
    let cases: &[(&str, &[&str])] = &[
        ("A", &["A", "\x1b[97;2u", "\x1b[27;2;65~"]),
        ("你", &["你"]),
        ("space", &[" ", "\x1b[27;2;32~"]),
        ("enter", &["\r", "\x1bOM", "\x1b[13u", "\x1b[57414u", "\x1b[109;5u"]),
        ("shift+enter", &["\x1b[13;2u", "\x1b[27;2;13~"]),
        ("alt+enter", &["\x1b\r", "\x1b[13;3u", "\x1b[27;3;13~"]),
        ("ctrl+j", &["\n", "\x1b[106;5u"]),
        ("ctrl+c", &["\x03", "\x1b[99;5u", "\x1b[99;133u", "\x1b[27;5;99~", "\x1b[1089::99;5u"]),
        ("ctrl+shift+c", &["\x1b[99:67;6u", "\x1b[27;6;67~"]),
        ("ctrl+\\", &["\x1c", "\x1b[92;5u"]),
        ("ctrl+_", &["\x1f", "\x1b[45:95;6u", "\x1b[47;5u"]),
        ("ctrl+space", &["\0", "\x1b[32;5u"]),
        ("backspace", &["\x7f", "\x08", "\x1b[127u"]),
        ("alt+backspace", &["\x1b\x7f", "\x1b[127;3u"]),
        ("shift+tab", &["\x1b[Z", "\x1b[9;2u", "\x1b[27;2;9~"]),
        ("esc", &["\x1b", "\x1b[27u"]),
        ("alt+1", &["\x1b1", "\x1b[49;3u"]),
        ("alt+<", &["\x1b<", "\x1b[44:60;4u", "\x1b[27;4;60~"]),
        ("alt+é", &["\x1bé"]),
        ("alt+[", &["\x1b["]),
        ("alt+shift+o", &["\x1bO"]),
        ("up", &["\x1b[A", "\x1bOA", "\x1b[57419u"]),
        ("shift+up", &["\x1b[1;2A", "\x1b[a"]),
        ("ctrl+left", &["\x1b[1;5D", "\x1bOd", "\x1bO5D"]),
        ("home", &["\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~"]),
        ("shift+delete", &["\x1b[3;2~", "\x1b[3$"]),
        ("ctrl+pageup", &["\x1b[5;5~", "\x1b[5^"]),
        ("f1", &["\x1bOP", "\x1b[P", "\x1b[11~", "\x1b[[A"]),
        ("f3", &["\x1bOR", "\x1b[13~", "\x1b[[C"]),
        ("f6", &["\x1b[17~"]),
        ("f12", &["\x1b[24~"]),
    ];
    for (name, dialects) in cases {
        for bytes in *dialects {
            check(bytes.as_bytes(), &keys(name));
        }
        assert_eq!(name.parse::<Key>().unwrap().to_string(), *name);
    }
    assert_eq!(decode(b"\x1b\x1b[D"), keys("alt+left"));
}

#[test]
fn typed_keys_are_not_held_back() {
    let mut decoder = Decoder::default();
    assert_eq!(decoder.push(b"hi\r", Instant::now()), keys("h i enter"));
    assert_eq!(decoder.deadline(), None);
}

#[test]
fn escape_joins_only_a_key_that_follows_closely() {
    assert_eq!(timed(&[(0, b"\x1b"), (40, b"\r")]), keys("alt+enter"));
    assert_eq!(timed(&[(0, b"\x1b"), (200, b"\r")]), keys("esc enter"));
    check(b"\x1b\x1b", &keys("esc esc"));
    assert_eq!(timed(&[(0, b"\x1b[1;"), (400, b"5C")]), keys("ctrl+right"));
}

#[test]
fn answers_and_reports_never_become_keys() {
    for answer in [
        "\x1b[?64;1;2c",
        "\x1b[>41;390;0c",
        "\x1b[12;40R",
        "\x1b[1;2R",
        "\x1b[?1u",
        "\x1b[?2026;2$y",
        "\x1b]11;rgb:0000/0000/0000\x07",
        "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
        "\x1bP>|XTerm(390)\x1b\\",
        "\x1b_Gi=1;OK\x1b\\",
        "\x1b[I\x1b[O",
        "\x1b[97;1:3u",
        "\x1b[201~",
    ] {
        check(format!("a{answer}b").as_bytes(), &keys("a b"));
    }
}

#[test]
fn broken_input_does_not_swallow_what_follows() {
    check(b"\xff\xe4\xbda", &keys("a"));
    check(b"\x1b[1;\x03", &keys("ctrl+c"));
    check(b"\x1b]11;rgb\x03", &keys("ctrl+c"));
    assert_eq!(timed(&[(0, b"\x1b]11;rgb"), (5000, b"a")]), keys("a"));
}

#[test]
fn the_wheel_and_left_presses_are_reported() {
    let mouse = |kind| [Input::Mouse(Mouse { kind, position: Position::new(9, 4) })];
    check(b"\x1b[<0;10;5M\x1b[<0;10;5m", &mouse(MouseKind::Click));
    check(b"\x1b[<64;10;5M", &mouse(MouseKind::WheelUp));
    check(b"\x1b[Ma*%", &mouse(MouseKind::WheelDown));
}

#[test]
fn a_bracketed_paste_is_one_text() {
    check(
        "\x1b[200~a\rb\r\n你\x1b[A\x1b[201~\r".as_bytes(),
        &[paste("a\nb\n你\x1b[A"), keys("enter")].concat(),
    );
    assert_eq!(
        timed(&[(0, b"\x1b[200~lost end"), (5000, b"a")]),
        [paste("lost end"), keys("a")].concat()
    );
}

#[test]
fn a_huge_paste_is_cut_off_and_its_rest_is_not_typed() {
    let inputs = timed(&[(0, b"\x1b[200~"), (1, &vec![b'x'; MAX_BYTES + 9]), (2, b"\r\x1b[201~")]);
    assert!(inputs == paste(&"x".repeat(MAX_BYTES)));
}

#[test]
fn several_lines_in_one_read_are_a_paste() {
    assert_eq!(decode(b"a\rb\rc"), paste("a\nb\nc"));
    assert_eq!(decode(b"a\n\tb\n"), paste("a\n\tb\n"));
    assert_eq!(
        timed(&[(0, b"a\rb"), (5, b"c\r"), (500, b"\r")]),
        [paste("a\nbc\n"), keys("enter")].concat()
    );
    assert_eq!(decode(b"a\nb\r"), keys("a ctrl+j b enter"));
}

#[test]
fn a_paste_that_a_slow_link_splits_has_no_enter_in_it() {
    let first: &[u8] = b"aaaaaaaaaaaaaaaa\r";
    let typed = keys(&"a ".repeat(16));
    assert_eq!(
        timed(&[(0, first), (200, b"b\rc\r"), (400, b"last\r"), (500, b"\r")]),
        [typed.clone(), paste("\nb\nc\n"), paste("last\n"), keys("enter")].concat()
    );
    let splits: [&[&[u8]]; 3] = [
        &[b"Traceback:\r  File a", b"\r", b"  second line\r"],
        &[b"first\rsecond\r", b"x", b" more\r", b"last"],
        &[b"first line of the paste, cut in", b"to two\r", b"next line\rlast"],
    ];
    for pieces in splits {
        let reads: Vec<_> = (0..).step_by(100).zip(pieces.iter().copied()).collect();
        assert!(!timed(&reads).contains(&keys("enter")[0]), "{reads:?}");
    }
    assert_eq!(decode(first), [typed.clone(), keys("enter")].concat());
    let in_two = timed(&[(0, &first[..16]), (80, b"bc\r")]);
    assert_eq!(in_two, [typed.clone(), keys("b c enter")].concat());
    assert_eq!(timed(&[(0, first), (5, b"j")]), [typed, keys("enter j")].concat());
}

#[test]
fn fuzz_noise_leaves_the_decoder_working() {
    let alphabet = b"\x1b\x1b\x1b[[O]P_<;:0129~uM$\r\x07\\a\xe4\xbd\xff";
    each_seed(2000, |random| {
        let noise: Vec<u8> = (0..24).map(|_| *random.choice(alphabet).unwrap()).collect();
        let (first, second) = noise.split_at(random.usize(..24));
        assert!(timed(&[(0, first), (1, second), (5000, b"z")]).ends_with(&keys("z")));
    });
}

#[test]
fn fuzz_a_run_of_keys_is_the_same_wherever_the_reads_end() {
    let sent = [
        ("a", "a"),
        ("你", "你"),
        ("\x1b[A", "up"),
        ("\x1bOP", "f1"),
        ("\x1b[1;5C", "ctrl+right"),
        ("\x1b[13;2u", "shift+enter"),
        ("\x1b[27;3;13~", "alt+enter"),
        ("\x1bb", "alt+b"),
        ("\x03", "ctrl+c"),
        // A terminal's answers are no keys.
        ("\x1b[?62;22c", ""),
        ("\x1b]11;rgb:0/0/0\x07", ""),
    ];
    each_seed(500, |random| {
        let run: Vec<_> = (0..8).filter_map(|_| random.choice(sent)).collect();
        let bytes = String::from_iter(run.iter().map(|(bytes, _)| *bytes));
        let reads: Vec<_> = (0..).zip(bytes.as_bytes().chunks(random.usize(1..12))).collect();
        let expected: Vec<_> = run.iter().flat_map(|(_, name)| keys(name)).collect();
        assert_eq!(timed(&reads), expected, "{bytes:?}");
    });
}

#[test]
fn spellings_tolerate_case_and_spaces_and_errors_name_the_fault() {
    let parse = |text: &str| text.parse::<Key>().map(|key| key.to_string());
    assert_eq!(parse(" Ctrl + X ").unwrap(), "ctrl+x");
    assert_eq!(parse("Shift+Control+PgUp").unwrap(), "ctrl+shift+pageup");
    assert_eq!(parse("alt++").unwrap(), "alt++");
    assert_eq!(parse("shift+g").unwrap(), "G");
    assert_eq!(parse("ctl+x"), Err(ParseKeyError::Modifier("ctl".into())));
    assert_eq!(parse("f99"), Err(ParseKeyError::Name("f99".into())));
    assert_eq!(parse("ctrl+"), Err(ParseKeyError::Name(String::new())));
}

#[test]
fn an_answer_that_stalls_half_way_is_still_no_text() {
    for answer in ["\x1b]11;rgb:ffff/ffff/ffff\x1b\\", "\x1b]11;rgb:0/0/0\x07", "\x1b[?62;22c"] {
        for cut in 1..answer.len() {
            let mut decoder = Decoder::default();
            let start = Instant::now();
            let later = start + Duration::from_secs(5);
            decoder.push(&answer.as_bytes()[..cut], start);
            decoder.tick(later);
            let inputs = decoder.push(format!("{}x", &answer[cut..]).as_bytes(), later);
            assert_eq!(inputs, [Input::Key(crossterm::event::KeyCode::Char('x').into())], "{cut}");
        }
    }
}
