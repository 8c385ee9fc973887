//! What environment variables say about the terminal.

use super::{Answers, Facts, Overflow};

/// How `$TERM` starts in terminals that reflow.
const REFLOWING_TERMS: &[&str] = &[
    "tmux",
    "screen",
    "alacritty",
    "foot",
    "wezterm",
    "xterm-kitty",
    "xterm-ghostty",
    "rxvt-unicode",
];
/// Variables set by terminals that reflow but call themselves xterm.
const REFLOWING_MARKS: &[&str] = &[
    "TMUX",
    "ZELLIJ",
    "TERM_PROGRAM",
    "LC_TERMINAL",
    "VTE_VERSION",
    "KONSOLE_VERSION",
    "WT_SESSION",
    "ALACRITTY_WINDOW_ID",
    "TERMUX_VERSION",
];
/// How `$TERM` starts in terminals that have links.
const LINKING_TERMS: &[&str] = &["alacritty", "foot", "wezterm", "xterm-kitty", "xterm-ghostty"];
/// What such terminals put in `$TERM_PROGRAM` or `$LC_TERMINAL`.
const LINKING_PROGRAMS: &[&str] = &["iTerm.app", "iTerm2", "vscode", "WezTerm", "ghostty"];
/// Variables that only such terminals set.
const LINKING_MARKS: &[&str] = &["WT_SESSION", "ALACRITTY_WINDOW_ID", "KONSOLE_VERSION"];

impl Facts {
    pub fn gather(variable: impl Fn(&str) -> Option<String>) -> Self {
        let get = |name: &str| variable(name).filter(|value| !value.is_empty());
        let term = get("TERM").unwrap_or_default();
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(get);
        let has_reflowing_name = REFLOWING_TERMS.iter().any(|name| term.starts_with(name));
        // A real xterm inherits the marks of the terminal that it was started from.
        let is_real_xterm = || get("XTERM_VERSION").is_some();
        let has_reflowing_mark = || REFLOWING_MARKS.iter().any(|name| get(name).is_some());
        let reflows = has_reflowing_name || (!is_real_xterm() && has_reflowing_mark());
        // A multiplexer answers queries itself, and drops stale frames itself.
        let relayed = ["TMUX", "STY", "ZELLIJ"].into_iter().any(|name| get(name).is_some());
        // The last field is the background's number, and 7 and 15 are the two whites.
        let light = get("COLORFGBG").is_some_and(|it| it.ends_with(";7") || it.ends_with(";15"));
        Self {
            light,
            links: !is_real_xterm() && has_links(&term, &get),
            remote: get("SSH_CONNECTION").is_some() && !relayed && term != "dumb",
            term,
            color_term: get("COLORTERM").unwrap_or_default(),
            no_color: get("NO_COLOR").is_some(),
            // Containers and SSH logins often have no locale at all, on terminals that do speak UTF-8.
            utf8: locale.is_none_or(|name| name.to_lowercase().replace('-', "").contains("utf8")),
            tmux: get("TMUX").is_some(),
            overflow: if reflows { Overflow::Reflow } else { Overflow::Clip },
            far_host: false,
            reads_images: true,
            answers: Answers::default(),
        }
    }
}

fn has_links(term: &str, get: &dyn Fn(&str) -> Option<String>) -> bool {
    if get("TMUX").is_some() {
        // From 3.4 on, tmux passes links to a terminal that has them and keeps them from any other.
        let version = get("TERM_PROGRAM_VERSION").unwrap_or_default();
        let numbers =
            version.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse::<u32>().ok());
        return get("TERM_PROGRAM").as_deref() == Some("tmux") && numbers.ge([3, 4]);
    }
    if get("STY").is_some() || term.starts_with("screen") {
        return false;
    }
    let mut programs = ["TERM_PROGRAM", "LC_TERMINAL"].into_iter().filter_map(get);
    LINKING_TERMS.iter().any(|name| term.starts_with(name))
        || programs.any(|name| LINKING_PROGRAMS.contains(&name.as_str()))
        || LINKING_MARKS.iter().any(|name| get(name).is_some())
        || get("VTE_VERSION").and_then(|it| it.parse::<u32>().ok()) >= Some(5002)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts(variables: &[(&str, &str)]) -> Facts {
        Facts::gather(|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn the_most_specific_locale_that_is_set_decides() {
        assert!(facts(&[]).utf8);
        assert!(facts(&[("LC_ALL", ""), ("LANG", "de_DE.utf8")]).utf8);
        assert!(!facts(&[("LC_ALL", "C"), ("LANG", "en_US.UTF-8")]).utf8);
    }

    #[test]
    fn only_a_known_terminal_is_sent_links() {
        let tmux = |version| {
            facts(&[("TMUX", "x"), ("TERM_PROGRAM", "tmux"), ("TERM_PROGRAM_VERSION", version)])
        };
        assert!(tmux("3.5a").links && !tmux("3.3a").links);
        assert!(facts(&[("TERM", "xterm-kitty")]).links);
        assert!(facts(&[("VTE_VERSION", "7600")]).links);
        assert!(!facts(&[("VTE_VERSION", "7600"), ("STY", "1.pts")]).links);
        assert!(!facts(&[("TERM", "xterm-256color")]).links);
    }

    #[test]
    fn only_a_known_terminal_is_trusted_to_reflow() {
        assert_eq!(facts(&[("TERM", "tmux-256color")]).overflow, Overflow::Reflow);
        assert_eq!(
            facts(&[("TERM", "xterm-256color"), ("VTE_VERSION", "7600")]).overflow,
            Overflow::Reflow
        );
        assert_eq!(facts(&[("TERM", "xterm-256color")]).overflow, Overflow::Clip);
        assert_eq!(
            facts(&[("XTERM_VERSION", "XTerm(390)"), ("VTE_VERSION", "7600")]).overflow,
            Overflow::Clip
        );
    }
}
