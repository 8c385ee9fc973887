//! Seeded random frames, each checked against everything that the terminal then holds.

use fastrand::Rng;
use ratatui::style::Style;

use super::*;

fn line(random: &mut Rng, columns: u16) -> Line<'static> {
    let words = ["a", "word ", "  ", "你好", "✅", "e\u{301}", "──────", "a longer run of text"];
    let styles = [Style::new(), Style::new(), Style::new().bold(), Style::new().red().italic()];
    let mut line = Line::default();
    for _ in 0..random.usize(..8) {
        let span = Span::styled(random.choice(words).unwrap(), random.choice(styles).unwrap());
        if line.width() + span.width() <= usize::from(columns) {
            line.push_span(span);
        }
    }
    line
}

/// Inserts, removes and changes a few rows, and keeps between one and `height` of them.
fn mutate(random: &mut Rng, rows: &mut Vec<Line<'static>>, columns: u16, height: u16) {
    for _ in 0..random.usize(..5) {
        let at = random.usize(..=rows.len());
        match (random.u8(..5), rows.get_mut(at)) {
            (0, Some(row)) => drop(row.spans.pop()),
            (1, Some(row)) => *row = line(random, columns),
            (2, Some(_)) => drop(rows.remove(at)),
            _ => rows.insert(at, line(random, columns)),
        }
    }
    rows.retain(|row| row.width() <= usize::from(columns));
    rows.resize(rows.len().clamp(1, height.into()), Line::default());
}

fn frame(random: &mut Rng, rows: &[Line<'static>], columns: u16) -> Frame {
    let y = random.usize(..rows.len());
    let x = (Line::from(rows[y].to_string().trim_end()).width() as u16).min(columns - 1);
    let x = if random.bool() { x } else { 0 };
    Frame {
        rows: rows.to_vec(),
        cursor: (random.u8(..5) > 0).then_some(Position::new(x, y as u16)),
    }
}

#[test]
fn the_flow_always_holds_what_finished_and_then_what_is_live() {
    for seed in 0..120 {
        let random = &mut Rng::with_seed(seed);
        let (columns, rows) = (random.u16(2..50), random.u16(1..14));
        let mut rig = Rig::new(columns, rows, Overflow::Reflow);
        let (mut history, mut live) = (Vec::new(), Vec::new());
        for _ in 0..30 {
            let count = random.usize(..3).min(live.len());
            let mut finished: Vec<_> = live.drain(..count).collect();
            if random.u8(..4) == 0 {
                finished.insert(random.usize(..=count), line(random, 200));
            }
            mutate(random, &mut live, columns, (rows - 1).max(1));
            let frame = frame(random, &live, columns);
            rig.paint(&finished, &frame);
            history.extend(finished);
            assert_eq!(rig.terminal.lines(), texts(history.iter().chain(&live)), "seed {seed}");
            assert_eq!(rig.terminal.cursor().map(|(x, _)| x), frame.cursor.map(|at| at.x.into()));
            assert_eq!(rig.paint(&[], &frame), "");
        }
    }
}

#[test]
fn history_survives_any_resize_that_the_live_area_fits_through() {
    for seed in 0..120 {
        let random = &mut Rng::with_seed(seed);
        let overflow = if seed % 2 == 0 { Overflow::Reflow } else { Overflow::Clip };
        // A terminal that clips loses the ends of wide lines by itself.
        let widest = if overflow == Overflow::Clip { 20 } else { 100 };
        let (mut rig, mut columns) = (Rig::new(50, 20, overflow), 50);
        let (mut history, mut live) = (numbered("old", 40), Vec::new());
        rig.paint(&history, &Frame::default());
        for _ in 0..15 {
            if random.bool() {
                columns = random.u16(20..=50);
                rig.resize(columns, random.u16(14..30));
            }
            let finished = [line(random, widest)];
            mutate(random, &mut live, columns, 4);
            rig.paint(&finished, &frame(random, &live, columns));
            history.extend(finished);
            assert_eq!(rig.terminal.lines(), texts(history.iter().chain(&live)), "seed {seed}");
        }
    }
}

#[test]
fn the_full_screen_always_matches_its_frame_and_never_scrolls() {
    for seed in 0..120 {
        let random = &mut Rng::with_seed(seed);
        let size = Size { columns: random.u16(2..50), rows: random.u16(1..14) };
        let (mut screen, mut terminal) =
            (FullscreenPainter::new(size), Emulator::new(size, Overflow::Clip));
        let mut rows = Vec::new();
        for _ in 0..30 {
            mutate(random, &mut rows, size.columns, size.rows);
            let (frame, mut out) = (frame(random, &rows, size.columns), Vec::new());
            screen.paint(&mut out, &frame);
            terminal.feed(&out);
            assert_eq!((terminal.lines(), terminal.scrollback()), (texts(&rows), 0), "seed {seed}");
            assert_eq!(terminal.cursor(), frame.cursor.map(|at| (at.x.into(), at.y.into())));
        }
    }
}

#[test]
fn a_tint_covers_its_own_cells_and_no_others_however_the_rows_change() {
    for seed in 0..120 {
        let random = &mut Rng::with_seed(seed);
        let size = Size { columns: random.u16(2..50), rows: random.u16(1..8) };
        let columns = usize::from(size.columns);
        let mut screen = FullscreenPainter::new(size);
        let mut terminal = Emulator::new(size, Overflow::Clip);
        for _ in 0..30 {
            let mut rows = Vec::new();
            let mut tints = Vec::new();
            for _ in 0..size.rows {
                let words = Line::from("word ".repeat(random.usize(..=columns / 5)));
                let width = random.usize(words.width()..=columns);
                let index = random.choice([None, Some(22), Some(52)]).unwrap();
                let tint = Style { bg: index.map(ratatui::style::Color::Indexed), ..Style::new() };
                rows.push(crate::apps::tui::render::text::tinted(words, tint, width));
                tints.push((index, width));
            }
            let mut out = Vec::new();
            screen.paint(&mut out, &Frame::from(rows));
            terminal.feed(&out);
            for (y, (index, width)) in tints.into_iter().enumerate() {
                for x in 0..columns {
                    let shown = match terminal.cell(x, y).bg {
                        alacritty_terminal::vte::ansi::Color::Indexed(index) => Some(index),
                        _ => None,
                    };
                    assert_eq!(
                        shown,
                        index.filter(|_| x < width),
                        "seed {seed}, cell {x} of row {y}"
                    );
                }
            }
        }
    }
}
