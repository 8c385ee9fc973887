//! Tests of how Markdown looks, and that streaming it changes nothing.

use std::sync::LazyLock;

use super::*;
use crate::apps::tui::render::sketch;
use crate::apps::tui::render::text::line_width;
use crate::apps::tui::render::theme::{Colors, DrawingSupport, GlyphSet};
use crate::support::fuzz::seeds;

static THEME: LazyLock<Theme> = LazyLock::new(|| Theme::fallback(DrawingSupport::default()));
static HIGHLIGHTER: LazyLock<Highlighter> = LazyLock::new(|| Highlighter::new(|| ()).waiting());

const TABLE: &str = "\
| Name | Size | Notes |
|:-:|--:|---|
| `retry` | 12 | Backs off, with **jitter**, between one try and the next |
| 你好 | 3400 | Short<br>and broken |";

const BLOCKS: &[&str] = &[
    "# A title",
    "## With `code` and C#",
    "Underlined\n---",
    "Plain, *italic*, **bold text that runs on for long enough to cross a row or two**, ~~gone~~, \
     `a code span`, snake_case, 2 * 3, \\*stars\\* &amp; [a link](https://example.com/a), <https://example.com/b>.\nA second line.",
    "退避算法读取了系统时钟，所以测试会与它竞争。**请改用注入的时钟**，然后再运行一次测试。",
    "- one\n- two, which is long enough that it has to wrap under its own marker\n  - nested\n    1. deep\n-\n- [x] done\n- [ ] to do",
    "9. nine\n9. ten\n\n9. eleven\n   ```sh\n   cargo test\n   ```\n   and then",
    "> A quote that is long enough to need a second row of the screen.\n>\n> - listed\n> > nested",
    "***",
    "```rust,ignore\nfn main() {\n\tprintln!(\"hi\"); // greet\n\n}\n```",
    "Output:\n~~~\n1\n\n``\n~~~",
    "Indented:\n\n    make\n\n    make install",
    TABLE,
    "<div align=\"center\">\n  <b>HTML</b>\n</div>",
    "[unused]: https://example.com/c",
];

fn strings(lines: &[Line]) -> Vec<String> {
    lines.iter().map(Line::to_string).collect()
}

fn rendered(text: &str, width: usize) -> Vec<Line<'static>> {
    render(text, width, &THEME, &HIGHLIGHTER)
}

fn long_python(functions: usize) -> String {
    let doc = "    if this is not code\n".repeat(9);
    let function =
        |n| format!("def f{n}(a):\n    \"\"\"Doc.\n{doc}    \"\"\"\n    return [a, {n}]\n\n");
    format!("```python\n{}```", (0..functions).map(function).collect::<String>())
}

/// Streams `text` in random chunks, and returns every line and the most that were ever live.
fn streamed(
    text: &str,
    seed: u64,
    mut width: impl FnMut() -> usize,
) -> (Vec<Line<'static>>, usize) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let largest = [1, 6, 30, 120][seed as usize % 4];
    let (mut stream, mut lines, mut most_live) = (MarkdownStream::default(), Vec::new(), 0);
    let mut rest = text;
    while !rest.is_empty() {
        let (chunk, tail) = rest.split_at(rest.ceil_char_boundary(rng.usize(1..=largest)));
        rest = tail;
        stream.push(chunk);
        let StreamedRows { finished, live } = stream.advance(width(), &THEME, &HIGHLIGHTER);
        lines.extend(finished);
        most_live = most_live.max(live.len());
    }
    lines.extend(stream.finish(width(), &THEME, &HIGHLIGHTER));
    (lines, most_live)
}

fn document(rng: &mut fastrand::Rng, blocks: &[&str]) -> String {
    (0..4).filter_map(|_| rng.choice(blocks).copied()).collect::<Vec<_>>().join("\n\n")
}

#[test]
fn an_address_defined_after_its_use_is_not_lost() {
    for text in ["See [a][1].\n\nMore.", "- See [a][1].\n- More.", "> See [a][1].\n>\n> More."] {
        let (lines, _) = streamed(&format!("{text}\n\n[1]: https://example.com\n"), 0, || 40);
        assert_eq!(lines.last().unwrap().to_string(), "  [1]: https://example.com", "{text}");
    }
}

#[test]
fn every_kind_of_block() {
    insta::assert_snapshot!(sketch(&rendered(&BLOCKS.join("\n\n"), 50)));
}

#[test]
fn a_table_narrows_and_then_becomes_records() {
    let theme = Theme::fallback(DrawingSupport {
        colors: Colors::None,
        glyphs: GlyphSet::Ascii,
        ..DrawingSupport::default()
    });
    let tables = [80, 36, 24].map(|width| {
        let lines = render(TABLE, width, &theme, &HIGHLIGHTER);
        assert!(lines.iter().all(|line| line_width(line) <= width));
        sketch(&lines)
    });
    insta::assert_snapshot!(tables.join("\n\n"));
}

#[test]
fn what_is_meant_to_be_copied_is_never_broken() {
    let command = "echo word ".repeat(30).trim().to_owned();
    let url = format!("https://example.com/{}", "a/".repeat(40));
    let lines =
        rendered(&format!("- Run `{command}` or see {url} now\n  ```\n  {command}\n  ```"), 40);
    let expected = [
        "  • Run",
        &format!("    {command}"),
        "    or see",
        &format!("    {url}"),
        "    now",
        "",
        &command,
    ];
    assert_eq!(strings(&lines), expected);
}

#[test]
fn code_blocks_are_given_as_written() {
    let blocks = code_blocks("> ```sh x\r\n> a\tb\r\n> c\r\n> ```\r\n\r\ntext\n\n    d\n");
    let block = |language: Option<&str>, source: &str| CodeBlock {
        language: language.map(Into::into),
        source: source.into(),
    };
    assert_eq!(blocks, [block(Some("sh"), "a\tb\nc"), block(None, "d")]);
}

#[test]
fn no_control_gets_in_raw_or_as_an_entity() {
    let text = "\u{feff}# a\x1b[2J&#27;[2J&#x202e;\r\n10%\r99% [b](c&#27;&#7;)&#13;\n```&#27;x&#8;\nd\x07\n```";
    let lines = rendered(text, 40);
    assert_eq!(strings(&lines), ["  a[2J", "", "  99% b (c)", "", "d"]);
    assert_eq!(streamed(text, 0, || 40).0, lines);
}

#[test]
fn deep_nesting_still_shows_the_text() {
    for opener in ["> ", "- ", "*a ", "![", "1. > "] {
        let text = format!("{}core{}", opener.repeat(5000), " b*".repeat(5000));
        assert!(strings(&rendered(&text, 60)).concat().contains("core"), "{opener}");
    }
}

#[test]
fn fuzz_streaming_gives_the_same_lines_however_the_text_is_cut() {
    for seed in seeds(240) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (text, width) = (document(&mut rng, BLOCKS), rng.usize(0..90));
        let (got, expected) = (streamed(&text, seed, || width).0, rendered(&text, width));
        let differs = got.iter().zip(&expected).find(|(got, expected)| got != expected);
        assert_eq!(
            (differs, got.len()),
            (None, expected.len()),
            "seed {seed}, width {width}:\n{text}"
        );
    }
}

#[test]
fn fuzz_resizing_in_mid_stream_loses_and_doubles_nothing() {
    // A table's words come in another order at another width.
    let blocks: Vec<&str> = BLOCKS.iter().copied().filter(|block| *block != TABLE).collect();
    let words = |lines: &[Line]| strings(lines).concat().replace([' ', '│', '─'], "");
    for seed in seeds(120) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text = document(&mut rng, &blocks);
        let (got, _) = streamed(&text, seed, || rng.usize(0..90));
        assert_eq!(words(&got), words(&rendered(&text, 80)), "seed {seed}:\n{text}");
    }
}

#[test]
fn fuzz_a_soup_of_marks_streams_without_a_panic_or_a_control() {
    let parts = [
        "\n",
        "\n",
        "\n\n",
        " ",
        "    ",
        "\t",
        "- ",
        "1. ",
        "> ",
        "#",
        "```",
        "`",
        "*",
        "_",
        "[",
        "]",
        "](",
        ")",
        "[ ] ",
        "[a]: b",
        "|",
        "|-|",
        "===",
        "<p>",
        "\\",
        "&#10;",
        "\r",
        "\x1b",
        "word ",
        "more words ",
        "你好",
    ];
    for seed in seeds(400) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text: String = (0..40).filter_map(|_| rng.choice(parts)).collect();
        let (lines, _) = streamed(&text, seed, || rng.usize(0..30));
        assert!(!strings(&lines).concat().contains(char::is_control), "{text:?}");
    }
}

#[test]
fn long_blocks_finish_as_they_go_and_are_forgotten() {
    for text in [
        "Some **bold** words, and `code` too. ".repeat(150),
        "没有空格的很长的段落。".repeat(150),
        "A short line\n".repeat(300),
        "1. An item\n   - and its child\n".repeat(150),
        format!("- Log:\n  ```\n{}  ```", "  a line of output\n".repeat(300)),
        long_python(16),
    ] {
        let (lines, most_live) = streamed(&text, 2, || 60);
        assert_eq!(sketch(&lines), sketch(&rendered(&text, 60)));
        assert!(most_live <= 8, "{most_live} live lines in {text:.20}");

        let mut stream = MarkdownStream::default();
        for chunk in text.split_inclusive(['\n', '.', '。']) {
            stream.push(chunk);
            stream.advance(60, &THEME, &HIGHLIGHTER);
            assert!(stream.kept() < 1500, "{} bytes kept of {text:.20}", stream.kept());
        }
    }
}

#[test]
fn a_docstring_stays_a_string_across_batches() {
    let string = THEME.style("syntax.string");
    let lines = rendered(&long_python(12), 80);
    let quoted = |line: &&Line| {
        line.spans == [ratatui::text::Span::styled("    if this is not code", string)]
    };
    assert_eq!(lines.iter().filter(quoted).count(), 12 * 9);
}

#[test]
fn code_stays_live_until_its_grammar_is_ready() {
    let text = "```json\n[1]\n```\n\nAfter.\n\nThe end.";
    let (sender, woken) = std::sync::mpsc::channel();
    let highlighter = Highlighter::new(move || sender.send(()).unwrap());
    let mut stream = MarkdownStream::default();
    stream.push(text);
    let early = stream.advance(40, &THEME, &highlighter);
    assert!(stream.awaits_grammar());
    assert_eq!(strings(&early.finished), ["json"]);
    assert_eq!(early.live[0], Line::raw("[1]"));

    woken.recv().unwrap();
    let late = stream.advance(40, &THEME, &highlighter);
    assert!(!stream.awaits_grammar());
    assert_eq!([early.finished, late.finished, late.live].concat(), rendered(text, 40));
}

#[test]
fn stars_between_cjk_letters_and_punctuation_are_emphasis() {
    for (source, shown) in [
        (
            "**注意：**请先备份。这是**“重点”**内容。",
            "‹bold|注意：›请先备份。这是‹bold|“重点”›内容。",
        ),
        ("用**`a`**和*「例」*です", "用‹cyan bold|a›和‹italic|「例」›です"),
        ("**(참고)**를 **重点**，", "‹bold|(참고)›를 ‹bold|重点›，"),
        (
            "`中*.rs` [文*,](/中*.a) \u{2e3b}",
            "‹cyan|中*.rs› ‹underlined|文*,› ‹dim|(/中*.a)› \u{2e3b}",
        ),
        ("```\n// 中*.rs\n```", "// 中*.rs"),
    ] {
        assert_eq!(sketch(&rendered(source, 80)).trim(), shown);
        let mut stream = MarkdownStream::default();
        let mut lines = Vec::new();
        for character in source.chars() {
            stream.push(character.encode_utf8(&mut [0; 4]));
            lines.extend(stream.advance(80, &THEME, &HIGHLIGHTER).finished);
        }
        lines.extend(stream.finish(80, &THEME, &HIGHLIGHTER));
        assert_eq!(sketch(&lines).trim(), shown);
    }
}
