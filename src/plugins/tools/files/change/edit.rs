//! The three kinds of change, on a file's bytes after any BOM.

use std::ops::Range;

use super::atoms::{Reading, atoms, seen};
use super::splice::{Indent, Splice, Style};
use super::{Changed, Occurrences, miss};
use crate::seams::tools::ToolError;

/// No model types out a larger file, so a rewrite of one is not searched for lines that stayed.
const MAX_RETYPED: usize = 1 << 20;

pub fn rewrite(file: &[u8], new: &str) -> Result<Changed, ToolError> {
    // CRLF in the new text is meant, since the model is never shown any.
    let content = if new.contains("\r\n") && str::from_utf8(file).is_ok() {
        new.into()
    } else {
        let kept = if file.len() <= MAX_RETYPED { file } else { b"" };
        let (old, new) = (seen(kept, Reading::Exact), unix(new));
        Splice::new(&old, &new, Reading::Exact).apply(kept, Style::of(file))?
    };
    Ok(Changed { content, remark: String::new() })
}

pub fn insert(file: &[u8], after: usize, text: &str) -> Result<Changed, ToolError> {
    let lines: Vec<_> = file.split_inclusive(|byte| *byte == b'\n').collect();
    let Some(head) = lines.get(..after).map(<[_]>::concat) else {
        let count = lines.len();
        return Err(ToolError::invalid_args(format!("the line must be from 0 to {count}")));
    };
    let text = unix(text);
    let text = text.strip_suffix('\n').unwrap_or(&text);
    let unended = head.last().is_some_and(|last| *last != b'\n');
    let new = if unended { format!("\n{text}") } else { format!("{text}\n") };
    let added = Splice::new("", &new, Reading::Exact).apply(b"", Style::of(file))?;
    Ok(Changed { content: [&head, &added, &file[head.len()..]].concat(), remark: String::new() })
}

pub fn replace(
    file: &[u8],
    old: &str,
    new: &str,
    which: Occurrences,
) -> Result<Changed, ToolError> {
    let (typed_old, typed_new) = (old, new);
    let (old, new) = (unix(old), unix(new));
    let text = seen(file, Reading::Exact);
    if old.is_empty() {
        return Err(miss::empty(&text));
    }
    let only_endings = old == new;
    if typed_old == typed_new {
        return Err(ToolError::invalid_args("the old and the new text are the same"));
    }
    let starts: Vec<_> = match which {
        Occurrences::All => text.match_indices(&old).map(|(start, _)| start).collect(),
        Occurrences::Only { otherwise } => match overlapping(&text, &old)
            .take(100)
            .collect::<Vec<_>>()
        {
            starts if starts.len() > 1 => return Err(miss::ambiguous(&text, &starts, otherwise)),
            starts => starts,
        },
    };
    if starts.is_empty() {
        let loose = replace_loosely(file, &old, &new).filter(|_| !only_endings);
        return loose.unwrap_or_else(|| Err(miss::absent(&text, &old)));
    }
    let (splice, style) = (Splice::new(&old, &new, Reading::Exact), Style::of(file));
    let (mut content, mut copied) = (Vec::with_capacity(file.len()), 0);
    for span in spans(file, Reading::Exact, &starts, old.len()) {
        content.extend(&file[copied..span.start]);
        copied = span.end;
        let matched = &file[span];
        content.extend(if only_endings {
            with_endings_of(typed_new, matched)
        } else {
            splice.apply(matched, style)?
        });
    }
    content.extend(&file[copied..]);
    if only_endings {
        return Ok(Changed::converted(content));
    }
    let remark = match starts.len() {
        1 => String::new(),
        count => format!(" Replaced {count} occurrences."),
    };
    Ok(Changed { content, remark })
}

/// `None` unless exactly one place matches, and at the same depth of indentation.
fn replace_loosely(file: &[u8], old: &str, new: &str) -> Option<Result<Changed, ToolError>> {
    let (text, wanted) = (seen(file, Reading::Loose), seen(old.as_bytes(), Reading::Loose));
    let [start] = overlapping(&text, &wanted).take(2).collect::<Vec<_>>().try_into().ok()?;
    let span = spans(file, Reading::Loose, &[start], wanted.len()).pop()?;
    let (head, matched, tail) = (&file[..span.start], &file[span.clone()], &file[span.end..]);
    let at_line_start = head.last().is_none_or(|last| *last == b'\n');
    let indent = Indent::explaining(old.as_bytes(), matched, at_line_start)?;
    let spliced =
        Splice::new(old, new, Reading::Loose).apply(matched, Style { indent, ..Style::of(file) });
    let line = text[..start].matches('\n').count() + 1;
    let remark =
        format!(" It matched at line {line} apart from spacing or quotes; the file's were kept.");
    Some(spliced.map(|spliced| Changed { content: [head, &spliced, tail].concat(), remark }))
}

/// `matched`, with each line ended as the same line of `text` is.
fn with_endings_of(text: &str, matched: &[u8]) -> Vec<u8> {
    let pairs = atoms(matched, Reading::Exact).zip(atoms(text.as_bytes(), Reading::Exact));
    let chosen = pairs.map(|(kept, typed)| if typed.seen == '\n' { typed } else { kept });
    chosen.flat_map(|atom| atom.bytes).copied().collect()
}

fn unix(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// `aa` is in `aaa` twice, and nobody can say which was meant.
fn overlapping<'a>(text: &'a str, wanted: &'a str) -> impl Iterator<Item = usize> + 'a {
    std::iter::successors(text.find(wanted), move |start| {
        let from = text.ceil_char_boundary(start + 1);
        Some(from + text[from..].find(wanted)?)
    })
}

/// Where in the file lies each stretch of `length` that starts at one of `starts` in what is seen.
fn spans(file: &[u8], reading: Reading, starts: &[usize], length: usize) -> Vec<Range<usize>> {
    let (mut atoms, mut in_seen, mut in_file) = (atoms(file, reading), 0, 0);
    let mut reach = |target| {
        while in_seen < target
            && let Some(atom) = atoms.next()
        {
            in_seen += atom.seen.len_utf8();
            in_file += atom.bytes.len();
        }
        in_file
    };
    starts.iter().map(|start| reach(*start)..reach(start + length)).collect()
}
