//! What each painter leaves on an emulated terminal.

mod emulator;
mod random;

use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::vte::ansi::{Color, NamedColor};
use ratatui::style::Stylize;
use ratatui::text::Span;

use self::emulator::Emulator;
use super::*;
use crate::seams::terminal::Overflow;

struct Rig {
    flow: Scrolling,
    terminal: Emulator,
}

impl Rig {
    fn new(columns: u16, rows: u16, overflow: Overflow) -> Self {
        let size = Size { columns, rows };
        Self { flow: Scrolling::new(size, overflow), terminal: Emulator::new(size, overflow) }
    }

    fn paint(&mut self, finished: &[Line], live: &Frame) -> String {
        let mut out = Vec::new();
        self.flow.paint(&mut out, finished, live);
        self.terminal.feed(&out);
        String::from_utf8(out).unwrap()
    }

    fn resize(&mut self, columns: u16, rows: u16) {
        self.terminal.resize(Size { columns, rows });
        self.flow.resize(Size { columns, rows });
    }

    #[track_caller]
    fn assert_shows(&self, finished: &[Line], live: &Frame) {
        assert_eq!(self.terminal.lines(), texts(finished.iter().chain(&live.rows)));
    }
}

fn texts<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>) -> Vec<String> {
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    text.trim_end().lines().map(|line| line.trim_end().to_owned()).collect()
}

fn numbered(name: &str, count: usize) -> Vec<Line<'static>> {
    (0..count).map(|number| format!("{name} {number}").into()).collect()
}

/// `above`, and under it the usual footer with `draft` in its composer.
fn framed(above: &[Line<'static>], draft: &str, columns: u16) -> Frame {
    let rule = Line::from("─".repeat(columns.into())).dim();
    let composer = Line::from(vec!["› ".cyan(), draft.to_owned().into()]);
    let cursor = Position::new(composer.width() as u16, above.len() as u16 + 1);
    let footer = [rule.clone(), composer, rule, " Standard · 12%".into(), " f1 keys".dim().into()];
    Frame { rows: [above, &footer].concat(), cursor: Some(cursor) }
}

#[test]
fn a_typed_key_costs_one_byte_and_no_change_costs_none() {
    let mut rig = Rig::new(80, 24, Overflow::Reflow);
    rig.paint(&[], &framed(&[], "", 80));
    rig.paint(&[], &framed(&[], "h", 80));
    assert_eq!(rig.paint(&[], &framed(&[], "hi", 80)), "i");
    assert_eq!(rig.paint(&[], &framed(&[], "hi", 80)), "");
    rig.paint(&[], &framed(&[], "你好✅", 80));
    assert_eq!(rig.terminal.cursor(), Some((8, 1)));
}

#[test]
fn a_live_row_that_finishes_unchanged_costs_nothing() {
    let (mut rig, rows) = (Rig::new(80, 24, Overflow::Reflow), numbered("row", 3));
    rig.paint(&[], &framed(&rows, "", 80));
    assert_eq!(rig.paint(&rows[..2], &framed(&rows[2..], "", 80)), "");
    rig.assert_shows(&rows, &framed(&[], "", 80));
}

#[test]
fn a_long_line_copies_as_one_and_spares_the_footer() {
    let (mut rig, live) = (Rig::new(80, 24, Overflow::Reflow), framed(&[], "", 80));
    rig.paint(&[], &live);
    let command = [Line::from("echo ".repeat(60))];
    let bytes = rig.paint(&command, &live);
    rig.assert_shows(&command, &live);
    assert!(bytes.contains("echo\x1b") && !bytes.contains('─'), "{bytes:?}");
}

#[test]
fn a_tall_live_area_keeps_its_end_or_its_cursor() {
    let (mut rig, rows) = (Rig::new(20, 5, Overflow::Reflow), numbered("row", 30));
    rig.paint(&[], &Frame { rows: rows.clone(), cursor: None });
    assert_eq!((rig.terminal.lines(), rig.terminal.cursor()), (texts(&rows[26..]), None));
    rig.paint(&[], &Frame { rows: rows.clone(), cursor: Some(Position::new(2, 7)) });
    assert_eq!((rig.terminal.lines(), rig.terminal.cursor()), (texts(&rows[7..11]), Some((2, 0))));
}

#[test]
fn resizing_neither_doubles_nor_loses_history() {
    for overflow in [Overflow::Reflow, Overflow::Clip] {
        let (mut rig, history, live) =
            (Rig::new(80, 40, overflow), numbered("old", 60), numbered("live", 3));
        rig.paint(&history, &framed(&live, "draft", 80));
        for (columns, rows) in [(80, 22), (80, 40), (33, 40), (120, 40), (20, 12), (100, 50)] {
            rig.resize(columns, rows);
            rig.paint(&[], &framed(&live, "draft", columns));
            rig.assert_shows(&history, &framed(&live, "draft", columns));
        }
    }
}

#[test]
fn live_rows_pushed_into_scrollback_are_not_printed_again() {
    let (mut rig, rows) = (Rig::new(80, 40, Overflow::Reflow), numbered("row", 30));
    let (live, idle) = (framed(&rows, "", 80), framed(&[], "", 80));
    rig.paint(&[], &live);
    for height in [22, 40] {
        rig.resize(80, height);
        rig.paint(&[], &live);
    }
    rig.assert_shows(&[], &live);
    rig.paint(&rows, &idle);
    rig.assert_shows(&rows, &idle);
}

#[test]
fn leaving_keeps_only_what_is_finished() {
    let (mut rig, history) = (Rig::new(80, 24, Overflow::Reflow), numbered("old", 2));
    rig.paint(&history, &Frame { cursor: None, ..framed(&[], "", 80) });
    let mut out = Vec::new();
    rig.flow.leave(&mut out);
    rig.terminal.feed(&out);
    assert_eq!((rig.terminal.lines(), rig.terminal.cursor()), (texts(&history), Some((0, 2))));

    rig.terminal.feed(b"$ fg\r\n");
    rig.flow.reset();
    rig.paint(&[], &framed(&[], "", 80));
    rig.assert_shows(&[history, vec!["$ fg".into()]].concat(), &framed(&[], "", 80));
}

#[test]
fn one_cell_is_enough() {
    let mut rig = Rig::new(1, 1, Overflow::Clip);
    rig.paint(&["ab".into()], &framed(&[], "你好", 1));
    rig.paint(&["c".into()], &framed(&[], "", 1));
    assert_eq!(rig.terminal.lines(), ["ab", "c", "›"]);
}

#[test]
fn control_characters_stay_out_of_the_output() {
    let line = Line::from("a\x1b[2J\r\n\u{9b}\x07\tb\u{202e}");
    let mut rig = Rig::new(80, 24, Overflow::Reflow);
    rig.paint(std::slice::from_ref(&line), &Frame { rows: vec![line.clone()], cursor: None });
    assert_eq!(rig.terminal.lines(), ["a[2J b", "a[2J b"]);

    let mut out = Vec::new();
    title(&mut out, "a\x07\x1b\\\u{9c}b");
    copy(&mut out, "\x1b\n");
    bell(&mut out);
    assert_eq!(out, b"\x1b]2;a  \\ b\x07\x1b]52;c;Gwo=\x07\x07");
}

#[test]
fn emoji_that_a_terminal_draws_wider_do_not_upset_other_rows() {
    let (mut rig, family) = (Rig::new(10, 6, Overflow::Reflow), Line::from("👨‍👩‍👧 family"));
    rig.paint(&["old".into()], &Frame { rows: vec![family.clone(), "one".into()], cursor: None });
    let live = Frame { rows: vec!["two".into()], cursor: None };
    rig.paint(std::slice::from_ref(&family), &live);
    rig.assert_shows(&["old".into(), family], &live);
}

#[test]
fn styles_reach_their_own_cells_only() {
    let mut rig = Rig::new(20, 3, Overflow::Reflow);
    let line = Line::from(vec!["a".bold().dim().red(), "b".dim().red(), "c".on_blue()]);
    rig.paint(&numbered("old", 5), &Frame::default());
    rig.paint(&[line], &Frame { rows: vec!["d".into()], cursor: None });
    let style = |x, y| {
        let cell = rig.terminal.cell(x, y);
        (cell.flags, cell.fg, cell.bg)
    };
    let [red, blue, ink, paper] =
        [NamedColor::Red, NamedColor::Blue, NamedColor::Foreground, NamedColor::Background]
            .map(Color::Named);
    assert_eq!(style(0, 1), (Flags::DIM_BOLD, red, paper));
    assert_eq!(style(1, 1), (Flags::DIM, red, paper));
    assert_eq!(style(2, 1), (Flags::empty(), ink, blue));
    assert_eq!([style(3, 1), style(0, 2), style(5, 2)], [(Flags::empty(), ink, paper); 3]);
}

#[test]
fn a_streamed_answer_costs_a_few_bytes_for_each_of_its_own() {
    let prose = "keeps recent entries in memory and writes older ones to disk, so a lookup rarely waits for it.";
    let section: Vec<Line> = [
        vec!["Part one: the cache".bold().cyan()],
        vec![],
        vec!["The ".into(), "cache ".bold(), prose.into()],
        vec!["The ".into(), "Cache::get ".cyan(), prose.into()],
        vec!["the rare case costs a single read.".into()],
        vec![],
    ]
    .into_iter()
    .chain(vec![vec!["• ".dim(), "Entries expire after a few minutes, or sooner.".into()]; 4])
    .chain(vec![vec!["  let ".magenta(), "entry = ".into(), "get".blue(), "(key);".into()]; 7])
    .chain(vec![vec!["hot ".into(), "│".dim(), " 1 us ".into(), "│".dim(), " 64 MB".into()]; 7])
    .chain(vec![vec![]; 6])
    .map(Line::from)
    .collect();
    let answer: Vec<_> = section.iter().cycle().take(330).cloned().collect();
    let length: usize = answer.iter().map(|line| line.width() + 1).sum();
    assert!(length >= 8_500, "{length}");

    // Two chunks of four characters arrive for each frame.
    let mut rig = Rig::new(120, 40, Overflow::Reflow);
    let (mut bytes, mut printed) = (0, 0);
    for received in (0..length).step_by(8).chain([length]) {
        let (mut left, mut complete) = (received, 0);
        while let Some(rest) =
            answer.get(complete).and_then(|line| left.checked_sub(line.width() + 1))
        {
            (left, complete) = (rest, complete + 1);
        }
        let partial = answer.get(complete).into_iter().flatten().map(|span| {
            let text: String = span.content.chars().take(left).collect();
            left -= text.chars().count();
            Span::styled(text, span.style)
        });
        bytes +=
            rig.paint(&answer[printed..complete], &framed(&[partial.collect()], "", 120)).len();
        printed = complete;
    }
    rig.assert_shows(&answer, &framed(&[Line::default()], "", 120));
    assert!(bytes < 31_000, "{bytes} bytes for {length} characters");
}

#[test]
fn scrolling_the_full_screen_moves_rows_and_does_not_repaint_them() {
    let (size, rows) = (Size { columns: 40, rows: 20 }, numbered("a line of the pager", 30));
    let (mut screen, mut terminal) =
        (FullscreenPainter::new(size), Emulator::new(size, Overflow::Clip));
    for (top, budget) in [(0, 600), (1, 80), (3, 100), (2, 80), (2, 0)] {
        let mut out = Vec::new();
        screen.paint(&mut out, &Frame { rows: rows[top..].to_vec(), cursor: None });
        terminal.feed(&out);
        assert_eq!(terminal.lines(), texts(&rows[top..top + 20]));
        assert!(out.len() <= budget, "{}", out.escape_ascii());
    }
}

#[test]
fn the_full_screen_survives_a_terminal_that_measures_a_glyph_otherwise() {
    let size = Size { columns: 6, rows: 3 };
    let (mut screen, mut terminal) =
        (FullscreenPainter::new(size), Emulator::new(size, Overflow::Clip));
    for rows in [["ab߷cd߷", "߷x", "bottom"], ["top", " x", "bottle"]] {
        let mut out = Vec::new();
        screen.paint(&mut out, &Vec::from(rows.map(Line::from)).into());
        terminal.feed(String::from_utf8(out).unwrap().replace('߷', "你").as_bytes());
        assert_eq!(terminal.lines()[1..], [" x", rows[2]]);
    }
    assert_eq!(terminal.lines()[0], "top");
}

#[test]
fn plain_output_only_goes_forward_and_has_no_style() {
    let size = Size { columns: 20, rows: 5 };
    let (mut plain, mut terminal) = (Plain::new(size), Emulator::new(size, Overflow::Reflow));
    let finished =
        [Line::from("an answer that is wider than the screen").red(), "done".bold().into()];
    let mut out = Vec::new();
    plain.paint(&mut out, &[], &framed(&["busy".into()], "typo", 20));
    plain.paint(&mut out, &finished, &framed(&[], "hi", 20));
    terminal.feed(&out);
    assert_eq!(terminal.lines(), texts(finished.iter().chain([&"› hi".into()])));
    let text = String::from_utf8(out).unwrap();
    assert!(
        text.split("\x1b[").skip(1).all(|rest| rest.starts_with(['m', 'K', 'C', 'J'])),
        "{text:?}"
    );
}
