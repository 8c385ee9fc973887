//! Finds where a patch's hunks belong, and makes of each an edit whose old text is unique.

use std::ops::Range;

use super::parse::{Hint, Hunk, HunkLine};
use crate::support::file::without_bom;

pub struct TextEdit {
    pub old: String,
    pub new: String,
}

/// The edit that a hunk spells by itself.
pub fn as_written(hunk: &Hunk) -> TextEdit {
    let hunk = hunk.without_last_blank_lines();
    let old = old_lines(&hunk);
    TextEdit { old: old.join("\n"), new: new_lines(&hunk, &old).join("\n") }
}

/// Each hunk goes in the first place that fits after the one before, as in Codex. The edits are to
/// be made in order.
pub fn edits(content: &str, hunks: &[Hunk]) -> Result<Vec<TextEdit>, String> {
    let mut lines: Vec<&str> = without_bom(content).lines().collect();
    let is_ended = content.is_empty() || content.ends_with('\n');
    let mut edits = Vec::new();
    let mut from = 0;
    // How many lines the hunks so far have put in above `from`. A hint counts in the old file.
    let mut growth = 0;
    let trimmed: Vec<Hunk> = hunks.iter().map(Hunk::without_last_blank_lines).collect();
    for ((whole, trimmed), number) in hunks.iter().zip(&trimmed).zip(1..) {
        let locate = |hunk| place_of(hunk, &lines, from, growth);
        let hunk = if locate(whole).is_ok() { whole } else { trimmed };
        let place = locate(hunk).map_err(|problem| format!("hunk {number} {problem}"))?;
        let new = new_lines(hunk, &lines[place.clone()]);
        edits.push(unique_edit(&lines, place.clone(), &new, is_ended));
        // Lines that are added at the end say nothing of where the next hunk is.
        if !place.is_empty() || !hunk.anchors.is_empty() {
            from = place.start + new.len();
            growth += new.len() as isize - place.len() as isize;
        }
        lines.splice(place, new);
    }
    Ok(edits)
}

fn old_lines(hunk: &Hunk) -> Vec<&str> {
    let old = hunk.lines.iter().filter_map(|line| match line {
        HunkLine::Kept(text) | HunkLine::Removed(text) => Some(text.as_str()),
        HunkLine::Added(_) => None,
    });
    old.collect()
}

/// The lines that stay are the file's own, which may differ from the hunk's in their spacing.
fn new_lines<'a>(hunk: &'a Hunk, matched: &[&'a str]) -> Vec<&'a str> {
    let mut matched = matched.iter();
    let mut new = Vec::new();
    for line in &hunk.lines {
        match line {
            HunkLine::Kept(_) => new.extend(matched.next()),
            HunkLine::Removed(_) => drop(matched.next()),
            HunkLine::Added(text) => new.push(text.as_str()),
        }
    }
    new
}

fn place_of(
    hunk: &Hunk,
    lines: &[&str],
    mut from: usize,
    growth: isize,
) -> Result<Range<usize>, String> {
    let old = old_lines(hunk);
    for anchor in &hunk.anchors {
        let rest = &lines[from..];
        let whole = rest.iter().position(|line| line.trim() == anchor);
        let found = whole.or_else(|| rest.iter().position(|line| line.trim().starts_with(anchor)));
        from +=
            found.ok_or_else(|| format!("is to follow `{anchor}`, and no such line is left"))? + 1;
    }
    if old.is_empty() {
        let at = if hunk.anchors.is_empty() || hunk.is_at_end { lines.len() } else { from };
        return Ok(at..at);
    }
    // A hunk may repeat its anchor as its first line.
    if hunk.anchors.last().is_some_and(|anchor| old[0].trim() == anchor) {
        from -= 1;
    }
    let last_start = lines.len().checked_sub(old.len());
    let first_start = if hunk.is_at_end { last_start.unwrap_or(0).max(from) } else { from };
    // Indentation must match, since in some languages another depth is another program.
    let comparisons: [fn(&str) -> &str; 2] = [|line| line, str::trim_end];
    for tidy in comparisons {
        let fits = |start: &usize| {
            old.iter().zip(&lines[*start..]).all(|(ours, theirs)| tidy(ours) == tidy(theirs))
        };
        let starts = last_start.into_iter().flat_map(|last| first_start..=last).filter(fits);
        if let Some(start) = best_of(starts, hunk.hint.as_ref(), growth, lines) {
            return Ok(start..start + old.len());
        }
    }
    Err(match old.iter().find(|line| !lines.contains(line)) {
        Some(line) => format!("has a line that the file does not:\n{line}\nCopy the lines exactly"),
        None => "does not fit: the file has its lines, but not together after the hunk before"
            .to_owned(),
    })
}

/// The first, or with a hint the one in the function that it names, or else the nearest to its line.
fn best_of(
    mut starts: impl Iterator<Item = usize>,
    hint: Option<&Hint>,
    growth: isize,
    lines: &[&str],
) -> Option<usize> {
    let Some(hint) = hint else { return starts.next() };
    let starts: Vec<usize> = starts.collect();
    let opens_it =
        |line: &&str| !hint.function.is_empty() && line.trim().starts_with(&hint.function);
    let function = lines.iter().position(opens_it).unwrap_or(0);
    let line = hint.line.saturating_add_signed(growth);
    let distance = |start: &usize| (*start < function, (start + 1).abs_diff(line));
    starts.into_iter().min_by_key(distance)
}

/// Takes in more and more of the lines around, until the old text is nowhere else.
fn unique_edit(lines: &[&str], place: Range<usize>, new: &[&str], is_ended: bool) -> TextEdit {
    let text_of = |lines: &[&str], is_last: bool| {
        let mut text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        if is_last && !is_ended {
            text.pop();
        }
        text
    };
    let whole = text_of(lines, true);
    let mut margin = 0;
    loop {
        let start = place.start.saturating_sub(margin);
        let end = (place.end + margin).min(lines.len());
        let is_last = end == lines.len();
        let old = text_of(&lines[start..end], is_last);
        let is_unique = !old.is_empty() && whole.find(&old) == whole.rfind(&old);
        if is_unique || (start == 0 && is_last) {
            let new = [&lines[start..place.start], new, &lines[place.end..end]].concat();
            return TextEdit { old, new: text_of(&new, is_last) };
        }
        margin = (margin * 2).max(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugins::tools::files::patch::parse::{FileChange, parse};
    use crate::support::diff::LineDiff;
    use crate::support::fuzz::{each_seed, edited, soup, spoil_text};

    const LINES: &[&str] = &["}\n", "}\n", "}\n", "}\n", "}\n", "\n", "  你\n"];

    /// `None` if the patch is refused. Each edit must have just one place.
    fn patched(old: &str, hunks: &str) -> Option<String> {
        let files =
            parse(&format!("*** Begin Patch\n*** Update File: a\n{hunks}*** End Patch")).ok()?;
        let FileChange::Update { hunks, .. } = &files[0].change else { return None };
        let mut text = old.to_owned();
        for TextEdit { old, new } in edits(old, hunks).ok()? {
            let is_unique = text.find(&old) == text.rfind(&old);
            assert!(text.contains(&old) && is_unique, "{old:?} in {text:?}");
            text = text.replacen(&old, &new, 1);
        }
        Some(text)
    }

    #[test]
    fn fuzz_a_true_diff_gives_the_new_text_however_alike_the_lines_are() {
        each_seed(1000, |rng| {
            let old = soup(rng, LINES, 60);
            let new = edited(rng, &old, &["new\n", "\n"]);
            let hunks = LineDiff::between(&old, &new, None).unified();
            if old != new {
                assert_eq!(patched(&old, &hunks), Some(new), "{old:?}\n{hunks}");
            }
        });
    }

    #[test]
    fn fuzz_a_spoilt_patch_is_refused_or_makes_edits_that_have_one_place() {
        let old = "fn a() {\n  1\n}\n\nfn b() {\n  1\n}\n";
        let good =
            "@@ fn a() {\n-  1\n+  你\n }\n@@ -6,2 +6,3 @@ fn b\n   1\n+  2\n }\n*** End of File\n";
        let mut taken = 0;
        each_seed(1000, |rng| taken += usize::from(patched(old, &spoil_text(rng, good)).is_some()));
        assert!(taken > 30, "{taken}");
    }
}
