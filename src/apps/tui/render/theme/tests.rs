//! Tests of loading themes and fitting them to a terminal.

use ratatui::style::Color;

use super::*;
use crate::seams::terminal::Facts;

fn look(colors: Colors) -> DrawingSupport {
    DrawingSupport { colors, ..DrawingSupport::default() }
}

/// Loads the first of these user themes.
fn load(files: &[(&str, &str)]) -> Result<Theme, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(dir.path().join(format!("{name}.yaml")), text).unwrap();
    }
    Theme::load(files[0].0, dir.path(), look(Colors::True))
        .map_err(|error| error.to_string().replace(&format!("{}/", dir.path().display()), ""))
}

#[test]
fn every_shipped_theme_fits_every_terminal() {
    let dir = tempfile::tempdir().unwrap();
    let names = Theme::names(dir.path());
    assert_eq!((names.len(), names[0].as_str()), (12, "default"));
    for name in names {
        let theme = |colors| Theme::load(&name, dir.path(), look(colors)).unwrap();
        let used = |colors| -> Vec<Color> {
            theme(colors).styles.values().flat_map(|style| [style.fg, style.bg]).flatten().collect()
        };
        assert_eq!(used(Colors::None), []);
        assert!(!used(Colors::Ansi256).iter().any(|color| matches!(color, Color::Rgb(..))));
        let unfit = |color| matches!(color, Color::Rgb(..) | Color::Indexed(_) | Color::DarkGray);
        assert!(!used(Colors::Ansi16).into_iter().any(unfit), "{name}");
        for scope in ["muted", "ui.selected", "ui.match", "diff.added.word", "markup.heading"] {
            assert_ne!(theme(Colors::None).style(scope), Style::new(), "{name}: {scope}");
        }
        let basic = theme(Colors::Ansi16);
        assert_ne!(basic.style("diff.added").fg, basic.style("diff.removed").fg, "{name}");
    }
}

#[test]
fn scopes_fall_back_and_a_palette_recolours_inherited_styles() {
    let text = "inherits: nord\npalette: {accent: red}\nstyles: {a.b: 'bold accent on #010203'}";
    let theme = load(&[("nord", text)]).unwrap();
    let red = Style::new().fg(Color::Rgb(0xbf, 0x61, 0x6a));
    assert_eq!(theme.style("accent"), red);
    assert_eq!(theme.style("a.b.c.d"), red.bold().bg(Color::Rgb(1, 2, 3)));
    assert_eq!(theme.style("a"), Style::new());
}

#[test]
fn files_load_as_people_save_them() {
    let saved = "\u{feff}inherits: dark \r\nstyles:\r\n  user: red  bold \r\n";
    let clean = "inherits: dark\nstyles:\n  user: red bold\n";
    assert_eq!(load(&[("a", saved)]).unwrap().styles, load(&[("a", clean)]).unwrap().styles);
    for empty in ["", "# to do\n", "palette:\nstyles:\n"] {
        let default = Theme::fallback(look(Colors::True));
        assert_eq!(load(&[("default", empty)]).unwrap().styles, default.styles);
    }
}

#[test]
fn errors_name_the_file_the_line_and_the_fix() {
    for (text, start) in [
        (
            "styles:\n  user: red\n  accent: blod",
            "a.yaml:3: `blod` is not a colour or an attribute;",
        ),
        ("palette:\n  red: #ff0000", "a.yaml:2: `red` has no value; put a colour in quotes"),
        ("palette:\n  x: y\n  y: x", "a.yaml:2: `y` is not a colour;"),
        ("\ninherits: nrod", "a.yaml:2: there is no theme `nrod`; choose one of default, a, b,"),
        ("palette:\n\tx: red", "a.yaml:2: this line is indented with a tab"),
        ("```yaml\ninherits: dark\n```", "a.yaml:1: this is a Markdown fence"),
        ("inherits:\u{a0}dark", "a.yaml:1: a colon here is followed by a no-break space"),
        ("inherits: b", "b.yaml:1: inheriting `a` leads back to this theme;"),
        ("inherits: a", "a.yaml:1: inheriting `a` leads back to this theme;"),
        ("inherits: dark\nstyle: {}", "a.yaml:2: unknown field `style`, expected one of"),
    ] {
        let error = load(&[("a", text), ("b", "inherits: a")]).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn colours_degrade_to_their_nearest() {
    let fit = |colors: Colors, rgb| colors.fit(Style::new().fg(Color::from_u32(rgb)));
    assert_eq!(fit(Colors::Ansi256, 0xff8800).fg, Some(Color::Indexed(208)));
    assert_eq!(fit(Colors::Ansi256, 0x7f8081).fg, Some(Color::Indexed(244)));
    assert_eq!(fit(Colors::Ansi16, 0xf38ba8).fg, Some(Color::Red));
    assert_eq!(fit(Colors::Ansi16, 0x928374), Style::new().dim());
}

#[test]
fn the_environment_says_how_many_colours_there_are() {
    for (term, color_term, no_color, colors) in [
        ("xterm-256color", "truecolor", true, Colors::None),
        ("xterm-256color", "truecolor", false, Colors::True),
        ("xterm-256color", "", false, Colors::Ansi256),
        ("linux", "", false, Colors::Ansi16),
        ("dumb", "", false, Colors::None),
    ] {
        let (term, color_term) = (term.to_owned(), color_term.to_owned());
        assert_eq!(
            Colors::detect(&Facts { term, color_term, no_color, ..Facts::default() }),
            colors
        );
    }
}

/// As WCAG defines it.
fn luminance(color: Color) -> f64 {
    let rgb = match color {
        Color::Rgb(r, g, b) => [r, g, b],
        Color::Indexed(index) => color::rgb_of(index),
        other => panic!("{other} is whatever the terminal makes it"),
    };
    let [r, g, b] = rgb.map(|channel| match f64::from(channel) / 255.0 {
        low @ ..0.04045 => low / 12.92,
        high => ((high + 0.055) / 1.055).powf(2.4),
    });
    0.2126 * r + 0.7152 * g + 0.0722 * b
}

#[test]
fn all_text_on_a_tint_is_legible() {
    for background in [Background::Dark, Background::Light] {
        for colors in [Colors::True, Colors::Ansi256] {
            let theme = Theme::fallback(DrawingSupport { background, ..look(colors) });
            let on_lines =
                || theme.syntax_on_tint.values().copied().chain([theme.style("tint.gutter")]);
            let mut styles =
                vec![theme.style("tint.prompt").patch(theme.style("tint.prompt.mark"))];
            for scope in ["tint.added", "tint.removed"] {
                styles.extend(on_lines().map(|style| theme.style(scope).patch(style)));
            }
            styles.extend(theme.styles.keys().filter_map(|scope| theme.tint(scope)));
            for style in styles {
                let [text, tint] = [style.fg, style.bg].map(|it| luminance(it.unwrap()) + 0.05);
                assert!((text / tint).max(tint / text) >= 4.5, "{style:?}");
            }
        }
    }
}

#[test]
fn a_theme_that_styles_prompts_or_changed_lines_itself_has_no_tint_over_them() {
    let theme =
        load(&[("a", "inherits: light\nstyles: {user: red, diff.added: 'on #003300'}")]).unwrap();
    assert_eq!([theme.tint("tint.prompt"), theme.tint("tint.added")], [None, None]);
    assert_eq!(theme.tint("tint.removed").unwrap().bg, Some(Color::Rgb(0xff, 0xe2, 0xe0)));
    let both = load(&[("a", "styles: {user: red, tint.prompt: white on blue}")]).unwrap();
    assert_eq!(both.tint("tint.prompt").unwrap().bg, Some(Color::Blue));
}
