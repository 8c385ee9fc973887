//! Says why an edit found no single place, with what the model needs to get it right next time.

use std::collections::{BTreeMap, HashMap};

use crate::seams::tools::ToolError;
use crate::support::marks;

const SHOWN_LINES: usize = 40;
const SHOWN_CHARS: usize = 300;
/// Comparing lines that are only alike is slow.
const COMPARED_LINES: usize = 50_000;

pub fn ambiguous(text: &str, starts: &[usize], otherwise: &str) -> ToolError {
    let line_at = |start: &usize| text[..*start].matches('\n').count() + 1;
    let mut lines: Vec<_> = starts.iter().take(20).map(|it| line_at(it).to_string()).collect();
    lines.extend(starts.get(20).map(|_| "and more".to_owned()));
    let lines = lines.join(", ");
    let message = format!(
        "nothing was changed: the text to replace is in more than one place (lines {lines}). \
        Include the lines around the one that you mean{otherwise}"
    );
    ToolError::new("FS_AMBIGUOUS_EDIT", message)
}

pub fn empty(text: &str) -> ToolError {
    let help = match text.lines().find(|line| !line.trim().is_empty()).map(shown_of) {
        Some(first) => format!(
            "To add text, replace a line beside it with that line and yours. \
            The first line is:\n{first}"
        ),
        None => "To fill an empty file, write it whole".to_owned(),
    };
    ToolError::invalid_args(format!("the text to replace is empty. {help}"))
}

pub fn absent(text: &str, old: &str) -> ToolError {
    let (lines, wanted): (Vec<_>, Vec<_>) = (text.lines().collect(), old.lines().collect());
    let help = match by_same_lines(&lines, &wanted).or_else(|| by_a_like_line(&lines, &wanted)) {
        Some(first) => {
            let rows = numbered(&lines, first, wanted.len());
            let near = lines.iter().skip(first).map(|line| line.trim());
            let is_alike = near.take(wanted.len()).eq(wanted.iter().map(|line| line.trim()));
            let advice = if is_alike {
                "Only your indentation differs. Copy it exactly, without the line numbers"
            } else {
                "Copy it exactly, without the line numbers"
            };
            format!("The nearest match is:\n{rows}{advice}")
        }
        None if lines.len() <= SHOWN_LINES => {
            let rows = numbered(&lines, 0, lines.len());
            format!("Its lines are:\n{rows}Copy the text from them")
        }
        None => "Nothing in it is close. Read the file again, and copy the text exactly".to_owned(),
    };
    let message = format!("nothing was changed: the text to replace is not in the file. {help}");
    ToolError::new("FS_EDIT_NOT_FOUND", message)
}

/// Each line that is in both votes, by its length, for where the wanted ones would begin.
fn by_same_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let telling = wanted.iter().map(|line| line.trim()).zip(0..).filter(|(line, _)| line.len() > 3);
    let offsets: HashMap<_, usize> = telling.collect();
    let mut votes = BTreeMap::<usize, usize>::new();
    for (at, line) in lines.iter().map(|line| line.trim()).enumerate() {
        if let Some(offset) = offsets.get(line) {
            *votes.entry(at.saturating_sub(*offset)).or_default() += line.len();
        }
    }
    votes.into_iter().rev().max_by_key(|(_, votes)| *votes).map(|(first, _)| first)
}

fn by_a_like_line(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let likeness = |line: &&str| strsim::sorensen_dice(start_of(line), start_of(longest));
    let scored = lines.iter().take(COMPARED_LINES).map(likeness).enumerate().rev();
    let (at, score) = scored.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    (score > 0.3).then(|| at.saturating_sub(offset))
}

fn numbered(lines: &[&str], first: usize, count: usize) -> String {
    let shown = lines.iter().zip(1..).skip(first).take(count.min(SHOWN_LINES));
    shown.map(|(line, number)| format!("{number}: {}\n", shown_of(line))).collect()
}

fn shown_of(line: &str) -> String {
    let start = start_of(line);
    let mark = if start.len() < line.len() { marks::line_cut(line.len()) } else { String::new() };
    format!("{start}{mark}")
}

fn start_of(line: &str) -> &str {
    &line[..line.floor_char_boundary(SHOWN_CHARS)]
}
