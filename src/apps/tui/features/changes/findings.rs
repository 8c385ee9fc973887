//! Reads the findings out of the answer to `/review`.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::log::{History, Message, Source};

#[derive(Debug, PartialEq, Eq)]
pub struct Finding {
    /// As the model wrote it.
    pub path: String,
    pub line: usize,
    pub text: String,
}

/// The answer to the last `/review`, once it is whole.
pub fn last_answer(history: &History) -> Option<Arc<Message>> {
    let mut answer: Option<&Arc<Message>> = None;
    for message in history.messages().rev() {
        match message.source {
            Source::Model { .. } if answer.is_none() => answer = Some(message),
            Source::User if message.text().split_whitespace().next() == Some("/review") => {
                return answer.filter(|it| it.calls().next().is_none()).cloned();
            }
            Source::User => answer = None,
            _ => {}
        }
    }
    None
}

/// The first line of a file that the text names.
fn place_in(text: &str) -> Option<(String, usize)> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        let path = r"`([^`:\n]+)|([^\s`*\[\](),:|]+)";
        Regex::new(&format!(r"(?:{path})(?::L?|#L|[`*]*,? \(?lines? )([0-9]{{1,9}})"))
            .expect("it is valid")
    });
    PLACE.captures_iter(text).find_map(|place| {
        let path = place.get(1).or(place.get(2))?.as_str();
        // Neither a time of day nor the port of an address.
        let is_file = path.contains(['.', '/']) || path.ends_with("file");
        let is_file = is_file && path.contains(char::is_alphabetic) && !path.starts_with("//");
        is_file.then_some((path.trim_start_matches("./").to_owned(), place[3].parse().ok()?))
    })
}

/// Each item of a list, section or paragraph that names a line of a file.
pub fn in_text(text: &str) -> Vec<Finding> {
    let finding = |item: String| {
        let (path, line) = place_in(&item)?;
        let text =
            item.replace("**", "").trim_start_matches(['#', '-', '*', ' ']).trim().to_owned();
        Some(Finding { path, line, text })
    };
    items(text).into_iter().filter_map(finding).collect()
}

/// A heading takes in what follows it, unless that is a list whose items name lines themselves.
fn items(text: &str) -> Vec<String> {
    static ITEM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:#+ |\||(?:\*\*)?[0-9]+[.)] )").expect("it is valid"));
    static LEADING_PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:[-*] )?(?:[*`\[]*\w+\][*:]* )?\S*:[0-9]").expect("it is valid")
    });
    let mut items: Vec<String> = Vec::new();
    let mut is_code = false;
    let mut follows_blank = false;
    let mut has_listed_one = false;
    for line in text.lines() {
        is_code ^= line.trim_start().starts_with("```");
        let follows_title =
            items.last().is_some_and(|item| item.starts_with('#') && !item.contains(':'));
        // Under a heading or a number, a further bullet or paragraph is more about the same
        // finding, unless the findings are themselves bullets there.
        let is_in_section = items.last().is_some_and(|item| ITEM.is_match(item)) && !has_listed_one;
        let is_bullet = line.starts_with("- ") || line.starts_with("* ");
        let starts_block = is_bullet || (follows_blank && !line.starts_with(char::is_whitespace));
        let starts_item = ITEM.is_match(line)
            || (LEADING_PLACE.is_match(line) && !follows_title)
            || (starts_block && !is_in_section && place_in(line).is_some());
        follows_blank = line.trim().is_empty();
        has_listed_one =
            (has_listed_one && !starts_item) || (is_bullet && place_in(line).is_some());
        match items.last_mut() {
            Some(item) if is_code || !starts_item => item.extend(["\n", line]),
            _ => items.push(line.to_owned()),
        }
    }
    items
}

#[cfg(test)]
mod tests {
    use super::in_text;
    use crate::support::fuzz::{each_seed, spoil_text};

    #[test]
    fn a_place_is_found_however_it_is_written() {
        let answers = [
            "Two.\n\n1. `src/a.rs:12` leaks.\n   See `b.rs:1` too.\n2. **./b c.py** at 10:30, in Makefile:7.",
            "- src/a.rs:12-14: leaks\n- [P2] `Makefile:7` at http://example.com:80",
            "### It leaks\n`src/a.rs:12`\n\n- Fix: close it\n\n### Slow\nIn `Makefile`, line 7.",
            "## Findings\n- **High** `src/a.rs:12` leaks\n- **Low**: `Makefile:7` is slow",
            "In `src/a.rs:12` it leaks.\n\nIt is also slow, in `Makefile:7`.",
            "| Where | What |\n|---|---|\n| [a](src/a.rs#L12) | leaks |\n| Makefile:7 | slow |",
        ];
        for answer in answers {
            let found = in_text(answer);
            let places: Vec<_> = found.iter().map(|it| (it.path.as_str(), it.line)).collect();
            assert_eq!(places, [("src/a.rs", 12), ("Makefile", 7)], "{answer}");
            assert!(found[0].text.contains("leaks"), "{answer}");
        }
        assert_eq!(in_text("I found nothing."), []);
    }

    #[test]
    fn fuzz_a_finding_names_only_a_path_that_the_answer_has() {
        let good =
            "### 你\n`src/a.rs:12`\n\n1. **b.py** line 7\n```\n- c.rs:1\n```\n| [d](d.rs#L2) | e |";
        each_seed(500, |rng| {
            let answer = spoil_text(rng, good);
            assert!(in_text(&answer).iter().all(|found| answer.contains(&found.path)), "{answer}");
        });
    }
}
