//! Tests of measuring, clipping and wrapping.

use ratatui::style::Stylize;

use super::*;
use crate::apps::tui::render::theme::{DrawingSupport, GlyphSet};
use crate::support::text::one_line;

fn strings(lines: Vec<Line>) -> Vec<String> {
    lines.iter().map(Line::to_string).collect()
}

#[test]
fn measuring_by_character_agrees_with_measuring_by_grapheme() {
    for c in ('\0'..='\u{3000}').filter(|c| is_whole_grapheme(*c)) {
        let text = format!("é{c}{c}─");
        assert_eq!(width(&text), text.graphemes(true).map(grapheme_width).sum::<usize>(), "{c:?}");
    }
}

#[test]
fn clipping_keeps_graphemes_whole() {
    let theme = Theme::fallback(DrawingSupport::default());
    assert_eq!(clip("你好✅", 6, &theme).to_string(), "你好✅");
    assert_eq!(clip("你好✅", 4, &theme).to_string(), "你…");
    assert_eq!(clip("👩‍👩‍👧 family", 3, &theme).to_string(), "👩‍👩‍👧…");
    let ascii =
        Theme::fallback(DrawingSupport { glyphs: GlyphSet::Ascii, ..DrawingSupport::default() });
    assert_eq!(clip("abcdefgh", 6, &ascii).to_string(), "abc...");
}

#[test]
fn spreading_clips_the_left_first() {
    let theme = Theme::fallback(DrawingSupport::default());
    assert_eq!(spread("read", "2s", 10, &theme).to_string(), "read    2s");
    assert_eq!(spread("read src/a.rs", "2s", 10, &theme).to_string(), "read …  2s");
    assert_eq!(spread("read src/a.rs", "", 10, &theme).to_string(), "read src/…");
}

#[test]
fn wrapping_breaks_at_spaces_and_between_wide_characters() {
    assert_eq!(strings(wrap("  one two   three", 9)), ["  one two", "three"]);
    assert_eq!(strings(wrap("a abcdefgh i", 5)), ["a", "abcde", "fgh i"]);
    assert_eq!(strings(wrap("你好世界。再见", 8)), ["你好世", "界。再见"]);
    assert_eq!(strings(wrap("", 5)), [""]);
    assert_eq!(strings(hang("one two three", 9, "> ", "  ")), ["> one two", "  three"]);
    assert_eq!(strings(fold("ab 你好", 4)), ["ab ", "你好"]);
}

#[test]
fn wrapping_keeps_styles() {
    let line = Line::from(vec!["one ".into(), "two three".red()]).bold();
    let first = Line::from(vec!["one ".bold(), "two".red().bold()]);
    assert_eq!(wrap(line, 7), [first, "three".red().bold().into()]);
}

#[test]
fn every_width_works_and_loses_nothing() {
    let theme =
        Theme::fallback(DrawingSupport { glyphs: GlyphSet::Ascii, ..DrawingSupport::default() });
    let text = "  你好✅ e\u{301}tude 👩‍👩‍👧 （很长）。 unbreakable";
    for width in 0..50 {
        assert!(line_width(&clip(text, width, &theme)) <= width);
        assert!(line_width(&spread(text, "你好", width, &theme)) <= width);
        for rows in [wrap(text, width), fold(text, width), hang(text, width, "  ", "  ")] {
            assert!(rows.iter().all(|row| line_width(row) <= width.max(4)));
            assert_eq!(strings(rows).concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}

#[test]
fn untrusted_text_is_cleaned() {
    assert_eq!(one_line(" a\x1b[31m\n\t b "), "a b");
    assert_eq!(strings(lines("a\tb\r\n\t你\tc\n", Style::new())), ["a   b", "    你  c"]);
}

#[test]
fn a_link_that_is_cut_is_no_link() {
    let theme = Theme::fallback(DrawingSupport { links: true, ..DrawingSupport::default() });
    let address = Span::styled("https://a.test/b", theme.link(Style::new()));
    let line = || Line::from(vec![address.clone(), " and more".into()]);
    let has_link = |rows: &[Line]| rows.iter().flatten().any(|span| link::is_marked(span.style));
    for (width, is_whole) in [(10, false), (20, true)] {
        assert_eq!(has_link(&fold(line(), width)), is_whole);
        assert_eq!(has_link(&wrap(line(), width)), is_whole);
        assert_eq!(has_link(&[clip(line(), width, &theme)]), is_whole);
    }
}
