//! Tells the lines of git's config that can make it run something from those that cannot.
//!
//! It goes by a list of what is harmless, since git gains new ways to run programs.

/// Every key of these sections is harmless.
const SECTIONS: &str = "advice author branch color column committer extensions feature fetch \
    index log pack pull push rebase rerere safe status tag user";
/// Without their subsections, and in lower case.
const KEYS: &str = "checkout.defaultremote commit.gpgsign commit.template commit.verbose \
    core.abbrev core.autocrlf core.bare core.compression core.eol core.filemode core.ignorecase \
    core.logallrefupdates core.longpaths core.precomposeunicode core.quotepath \
    core.repositoryformatversion core.safecrlf core.sparsecheckout core.sparsecheckoutcone \
    core.symlinks core.untrackedcache core.whitespace core.worktree blame.ignorerevsfile \
    diff.algorithm diff.colormoved diff.context diff.mnemonicprefix diff.noprefix diff.renames \
    filter.required gc.auto grep.linenumber http.postbuffer init.defaultbranch \
    lfs.access lfs.locksverify lfs.repositoryformatversion lfs.url maintenance.auto \
    merge.conflictstyle merge.ff remote.fetch remote.gh-resolved remote.mirror \
    remote.partialclonefilter remote.promisor remote.prune remote.push remote.pushdefault \
    remote.pushurl remote.tagopt remote.url submodule.active submodule.branch submodule.ignore \
    submodule.path submodule.recurse submodule.update submodule.url";
/// What `git lfs install --local` sets.
const LFS_FILTERS: [&str; 3] =
    ["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];

/// Each line that may run something, after the header of its section.
pub fn risky_lines(config: &str) -> Vec<(&str, &str)> {
    let lines = judged(config).into_iter();
    lines.filter(|line| !line.is_harmless).map(|line| (line.header, line.text.trim())).collect()
}

/// `config` without the risky lines that `old` lacks, so that a harmless change beside them stays.
/// `None` if that would not bring back all of those that `old` has.
pub fn with_risky_lines_of(config: &str, old: &str) -> Option<String> {
    let known = risky_lines(old);
    let mut lines = judged(config);
    lines.retain(|line| line.is_harmless || known.contains(&(line.header, line.text.trim())));
    let kept: String = lines.iter().map(|line| line.text).collect();
    (risky_lines(&kept) == known).then_some(kept)
}

struct ConfigLine<'a> {
    header: &'a str,
    text: &'a str,
    is_harmless: bool,
}

fn judged(config: &str) -> Vec<ConfigLine<'_>> {
    let mut header = "";
    let mut lines = Vec::new();
    for text in config.split_inclusive('\n') {
        let line = text.trim();
        let is_harmless = if line.starts_with('[') {
            header = line;
            // A setting may follow on the same line.
            line.find(']') == Some(line.len() - 1)
        } else {
            line.is_empty() || line.starts_with(['#', ';']) || is_harmless_setting(header, line)
        };
        lines.push(ConfigLine { header, text, is_harmless });
    }
    lines
}

fn is_harmless_setting(header: &str, line: &str) -> bool {
    let section = header.trim_start_matches('[').split([' ', '.', ']']).next().unwrap_or_default();
    let section = section.to_ascii_lowercase();
    let (key, value) = line.split_once('=').unwrap_or((line, ""));
    let name = format!("{section}.{}", key.trim().to_ascii_lowercase());
    let value = value.trim().trim_matches('"');
    if section == "filter" && LFS_FILTERS.contains(&value) {
        return true;
    }
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    // A line that is continued would hide the next one's section.
    let is_plain = !value.starts_with('!') && !value.starts_with("ext::") && !line.ends_with('\\');
    is_plain && (is_in(SECTIONS, &section) || is_in(KEYS, &name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_text};

    #[test]
    fn only_what_can_run_a_program_is_risky() {
        let ordinary = "[core]\n\tbare = false\n[remote \"o\"]\n\turl = git@host:a.git\n\
            [branch \"a/b\"]\n\tremote = o\n[submodule \"s\"]\n\tupdate = rebase\n\
            [filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n";
        assert_eq!(risky_lines(ordinary), []);
        for risky in [
            "[core]\n\thooksPath = .husky\n",
            "[core] fsmonitor = ./a\n",
            "[alias]\n\tst = status\n",
            "[include]\n\tpath = ../more\n",
            "[remote \"o\"]\n\tuploadpack = ./a\n",
            "[submodule \"s\"]\n\tupdate = !./a\n",
            "[filter \"lfs\"]\n\tclean = git-lfs clean -- %f; ./a\n",
        ] {
            let config = format!("{ordinary}{risky}");
            assert_eq!(risky_lines(&config).len(), 1, "{risky}");
            assert_eq!(risky_lines(&with_risky_lines_of(&config, "").unwrap()), []);
            assert_eq!(with_risky_lines_of(&config, risky), Some(config));
            assert_eq!(with_risky_lines_of(ordinary, risky), None);
        }
    }

    #[test]
    fn fuzz_what_is_kept_of_a_spoilt_config_has_no_new_risky_line() {
        let good = "[core]\n\tbare = false\n\tfsmonitor = ./a\n[remote \"你\"]\n\turl = a\n[alias] a = !b\n";
        each_seed(500, |rng| {
            let config = spoil_text(rng, good);
            assert_eq!(with_risky_lines_of(&config, &config).as_ref(), Some(&config));
            if let Some(kept) = with_risky_lines_of(&config, "") {
                assert!(
                    !kept.contains("\n\tfsmonitor = ./a\n") && !kept.contains("\n[alias] a"),
                    "{kept}"
                );
            }
        });
    }
}
