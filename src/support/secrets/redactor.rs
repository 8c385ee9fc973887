//! Remembers the secrets that are known, masks them and whatever looks like one, and turns a mark
//! back into its value.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use indexmap::IndexMap;
use memchr::memmem;
use parking_lot::Mutex;
use serde_json::Value;

use super::names::{has_letters_and_digits, is_common, is_unmistakable, repeats_its_name};
use super::settings_text::loaded_forms;
use super::shapes::{self, PRIVATE_KEY, Passwords};
use super::{MARK_START, NamedSecret, Span, mark};
use crate::support::words::hex;

/// A value that was found by its shape is looked for in later text too, up to this many. Output
/// with a million tokens in it must not make every later search slow.
const MOST_SOUGHT_SHAPES: usize = 1000;
/// Manuals write a mark so. It stands for nothing.
const EXAMPLE_MARK: &str = "[secret:NAME]";
/// Tools put this where they cut a long line, which may be in the middle of a secret.
const CUT: &str = "…";
/// A shorter piece of a secret gives little away, and could be any text.
const SHORTEST_PIECE: usize = 8;

#[derive(Default)]
pub struct Redactor {
    state: Mutex<RedactorState>,
    passwords: Passwords,
}

#[derive(Default)]
struct RedactorState {
    /// By value.
    entries: IndexMap<String, SecretEntry>,
    /// The position in `entries` of each mark.
    marks: HashMap<String, usize>,
    /// The positions in `entries` of the values that are looked for.
    sought: Vec<usize>,
    sought_shapes: usize,
    /// Whether a value has been learnt since [`Redactor::take_has_learnt`] was last called.
    has_learnt: bool,
    /// Finds those. It is made again when they change.
    search: Option<Arc<AhoCorasick>>,
}

struct SecretEntry {
    mark: String,
    standing: Standing,
    /// If there are any, the value is a common word, and is a secret only beside one of these names.
    beside: Vec<String>,
    /// The user put it in a prompt, so it comes from no file and may be written to any.
    is_given: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Secret,
    /// It is masked until it is known whether the repository has it too.
    Doubtful {
        has_been_masked: bool,
    },
    /// The repository tracks it, or the model wrote it.
    Public,
}

const DOUBTFUL: Standing = Standing::Doubtful { has_been_masked: false };

/// A mark in a place where its value never was.
#[derive(Debug, PartialEq, Eq)]
pub struct StrayMark(pub String);

impl Redactor {
    /// For text that is going to other people. It masks common passwords too.
    pub fn strict() -> Self {
        Self { passwords: Passwords::All, ..Self::default() }
    }

    pub fn learn(&self, secrets: impl IntoIterator<Item = NamedSecret>) {
        let mut state = self.state.lock();
        for NamedSecret { name, value } in secrets {
            // A result may be JSON, in which the value is spelled otherwise.
            let quoted = Value::from(value.as_str()).to_string();
            state.learn(&name, &value);
            state.learn(&name, &quoted[1..quoted.len() - 1]);
            for form in loaded_forms(&value) {
                state.learn(&name, &form);
            }
        }
    }

    /// Whether text that was masked before the last call may have a secret that is known only now.
    pub fn take_has_learnt(&self) -> bool {
        std::mem::take(&mut self.state.lock().has_learnt)
    }

    /// Where the secrets are, for text whose length must not change.
    pub fn places_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = self.find(text);
        let state = self.state.lock();
        found.retain(|(_, position)| state.entries[*position].standing != Standing::Public);
        found.into_iter().map(|(range, _)| range).collect()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    /// Says whether anything changed.
    pub fn mask_in_place(&self, text: &mut String) -> bool {
        let Cow::Owned(masked) = self.mask(text) else { return false };
        *text = masked;
        true
    }

    pub fn mask_bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let found = self.find(text);
        let mut masked = Vec::new();
        let mut copied = 0;
        let mut state = self.state.lock();
        for (range, position) in found {
            let entry = &mut state.entries[position];
            if range.start < copied || entry.standing == Standing::Public {
                continue;
            }
            if let Standing::Doubtful { has_been_masked } = &mut entry.standing {
                *has_been_masked = true;
            }
            masked.extend_from_slice(&text[copied..range.start]);
            masked.extend_from_slice(entry.mark.as_bytes());
            copied = range.end;
        }
        if copied == 0 {
            return text.into();
        }
        masked.extend_from_slice(&text[copied..]);
        masked.into()
    }

    /// Each place in order, the longest first, with its position among the entries.
    fn find(&self, text: &[u8]) -> Vec<(Range<usize>, usize)> {
        let search = self.state.lock().search();
        let known: Vec<_> = search.iter().flat_map(|search| search.find_iter(text)).collect();
        let shaped = shapes::find(text, self.passwords);
        let mut state = self.state.lock();
        let mut found = Vec::new();
        for hit in known {
            let position = state.sought[hit.pattern().as_usize()];
            let names = &state.entries[position].beside;
            if names.is_empty() || names.iter().any(|name| is_beside(text, hit.range(), name)) {
                found.push((hit.range(), position));
            }
        }
        for cut in memmem::find_iter(text, CUT) {
            found.extend(state.pieces_round(text, cut..cut + CUT.len()));
        }
        for span in shaped {
            found.push((span.range.clone(), state.note_shape(text, &span, DOUBTFUL)));
        }
        // Text is masked more than once on its way, and a mark's name may hold a known value.
        let marks = if found.is_empty() { Vec::new() } else { marks_in(text) };
        found.retain(|(range, _)| {
            let next = marks.partition_point(|mark| mark.end <= range.start);
            marks.get(next).is_none_or(|mark| range.start < mark.start)
        });
        found.sort_by_key(|(range, _)| (range.start, usize::MAX - range.end));
        found
    }

    /// The model cannot leak to itself what it made up, so such keys are left alone from now on.
    pub fn note_written_by_model(&self, text: &str) {
        for span in shapes::find(text.as_bytes(), self.passwords) {
            self.state.lock().note_shape(text.as_bytes(), &span, Standing::Public);
        }
    }

    pub fn note_given_by_user(&self, text: &str) {
        for (_, position) in self.find(text.as_bytes()) {
            self.state.lock().entries[position].is_given = true;
        }
    }

    /// The values that have been masked, and would not be if the repository tracks them.
    pub fn doubts(&self) -> Vec<String> {
        let state = self.state.lock();
        let is_open = |standing| standing == Standing::Doubtful { has_been_masked: true };
        let open = state.entries.iter().filter(|(_, entry)| is_open(entry.standing));
        open.map(|(value, _)| value.clone()).collect()
    }

    /// Of the `asked` doubts, those that are `tracked` are no secrets.
    pub fn settle(&self, asked: &[String], tracked: &[String]) {
        let mut state = self.state.lock();
        for (values, standing) in [(tracked, Standing::Public), (asked, Standing::Secret)] {
            for value in values {
                if let Some(entry) = state.entries.get_mut(value)
                    && matches!(entry.standing, Standing::Doubtful { .. })
                {
                    entry.standing = standing;
                }
            }
        }
    }

    /// Takes back the marks of the values that have turned out to be no secrets.
    pub fn unmask_public(&self, text: &mut String) {
        let state = self.state.lock();
        for range in marks_in(text.as_bytes()).into_iter().rev() {
            if let Some((value, entry)) = state.entry_of(&text[range.clone()])
                && entry.standing == Standing::Public
            {
                text.replace_range(range, value);
            }
        }
    }

    /// Gives each mark in `text` its value again, provided that this came from `file`.
    pub fn restore(&self, text: &mut String, file: &[u8]) -> Result<(), StrayMark> {
        let marks = marks_in(text.as_bytes());
        if !marks.is_empty() {
            // The model may have seen the file in an earlier process.
            self.find(file);
        }
        let is_in_file = |part: &str| memmem::find(file, part.as_bytes()).is_some();
        let state = self.state.lock();
        for range in marks.into_iter().rev() {
            let mark = &text[range.clone()];
            match state.entry_of(mark) {
                _ if is_in_file(mark) => {}
                Some((value, entry)) if entry.is_given || is_in_file(value) => {
                    text.replace_range(range, value);
                }
                None if mark == EXAMPLE_MARK => {}
                _ => return Err(StrayMark(mark.to_owned())),
            }
        }
        Ok(())
    }
}

impl RedactorState {
    fn learn(&mut self, name: &str, value: &str) {
        if value.is_empty() || repeats_its_name(name, value) {
            return;
        }
        let is_new = !self.entries.contains_key(value);
        let position = self.entry(value, name, DOUBTFUL, false);
        let entry = &mut self.entries[position];
        if is_common(value) {
            entry.standing = Standing::Secret;
            if !entry.beside.iter().any(|known| known == name) {
                entry.beside.push(name.to_owned());
            }
        } else if is_unmistakable(value) && name != PRIVATE_KEY {
            // Private keys stay in doubt, since many repositories track some for their tests.
            entry.standing = Standing::Secret;
        }
        if is_new || !self.sought.contains(&position) {
            self.sought.push(position);
            self.search = None;
            self.has_learnt = true;
        }
    }

    /// What is left of known values on either side of a cut.
    fn pieces_round(&self, text: &[u8], cut: Range<usize>) -> Vec<(Range<usize>, usize)> {
        let before = &text[..cut.start];
        let after = &text[cut.end..];
        let is_one_word = |piece: &&[u8; SHORTEST_PIECE]| piece.iter().all(u8::is_ascii_graphic);
        let last = before.last_chunk().filter(is_one_word);
        let first = after.first_chunk().filter(is_one_word);
        let mut pieces = Vec::new();
        if last.is_none() && first.is_none() {
            return pieces;
        }
        for &position in &self.sought {
            let Some((value, _)) = self.entries.get_index(position) else { continue };
            if !is_unmistakable(value) {
                continue;
            }
            let value = value.as_bytes();
            let ends = last.into_iter().flat_map(|last| memmem::find_iter(value, last));
            for head in ends.map(|at| &value[..at + SHORTEST_PIECE]) {
                if before.ends_with(head) {
                    pieces.push((cut.start - head.len()..cut.start, position));
                }
            }
            let starts = first.into_iter().flat_map(|first| memmem::find_iter(value, first));
            for tail in starts.map(|at| &value[at..]) {
                if after.starts_with(tail) {
                    pieces.push((cut.end..cut.end + tail.len(), position));
                }
            }
        }
        pieces
    }

    fn note_shape(&mut self, text: &[u8], span: &Span, standing: Standing) -> usize {
        let value = String::from_utf8_lossy(&text[span.range.clone()]);
        let is_new = !self.entries.contains_key(&*value);
        let position = self.entry(&value, &span.name, standing, true);
        if is_new && !is_common(&value) && self.sought_shapes < MOST_SOUGHT_SHAPES {
            self.sought_shapes += 1;
            self.sought.push(position);
            self.search = None;
        }
        position
    }

    /// A mark has a few digits of the value's hash if its name alone would not always mean that
    /// value, in this process or the next.
    fn entry(&mut self, value: &str, name: &str, standing: Standing, is_hashed: bool) -> usize {
        if let Some(position) = self.entries.get_index_of(value) {
            return position;
        }
        let name = super::label(name);
        let hash = hex(blake3::hash(value.as_bytes()).as_bytes());
        let hashed = (4..hash.len()).map(|digits| mark(&format!("{name:.32}_{}", &hash[..digits])));
        let mut choices = (!is_hashed).then(|| mark(name)).into_iter().chain(hashed);
        let mark = choices.find(|mark| !self.marks.contains_key(mark)).unwrap_or_default();
        self.marks.insert(mark.clone(), self.entries.len());
        let entry = SecretEntry { mark, standing, beside: Vec::new(), is_given: false };
        self.entries.insert_full(value.to_owned(), entry).0
    }

    fn entry_of(&self, mark: &str) -> Option<(&String, &SecretEntry)> {
        self.entries.get_index(*self.marks.get(mark)?)
    }

    fn search(&mut self) -> Option<Arc<AhoCorasick>> {
        if self.search.is_none() && !self.sought.is_empty() {
            let values = self.sought.iter().filter_map(|at| Some(self.entries.get_index(*at)?.0));
            let search = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(values);
            self.search = Some(Arc::new(search.expect("it takes gigabytes to fill the search")));
        }
        self.search.clone()
    }
}

/// Whether the value at `place` is assigned to `name`, or is the password of a URL that is.
fn is_beside(text: &[u8], place: Range<usize>, name: &str) -> bool {
    let next = text.get(place.end).copied().unwrap_or(b'\n');
    let is_scheme = text[place.end..].starts_with(b"://");
    if next.is_ascii_alphanumeric() || b"_-.(".contains(&next) || is_scheme {
        return false;
    }
    let mut lead = &text[place.start.saturating_sub(300)..place.start];
    if next == b'@' && lead.ends_with(b":") {
        let Some(scheme_end) = memmem::rfind(lead, b"://") else { return false };
        let is_scheme_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'+';
        let scheme = lead[..scheme_end].iter().rev().take_while(is_scheme_byte).count();
        lead = &lead[..scheme_end - scheme];
    }
    let gap = lead.iter().rev().take_while(|byte| b" \t\"'`\\=:>".contains(byte)).count();
    let (lead, gap) = lead.split_at(lead.len() - gap);
    let has_sign = gap.iter().any(|byte| b"=:>".contains(byte));
    let is_whole_name = |before: &[u8]| match before {
        [.., b'\\', b'n'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric() && *last != b'_',
    };
    let Some(name_start) = lead.len().checked_sub(name.len()) else { return false };
    let (before, written) = lead.split_at(name_start);
    // A program prints its settings under names in lower case. Code has those names too, but
    // beside a variable, or a plain word such as "test".
    let is_quoted = b"\"'".contains(&next) && gap.last() == Some(&next);
    let is_printed = is_quoted && has_letters_and_digits(&text[place]);
    let is_named =
        written == name.as_bytes() || (is_printed && written.eq_ignore_ascii_case(name.as_bytes()));
    has_sign && is_named && is_whole_name(before)
}

/// Any mark counts, known or not, since it may be from before the session was resumed.
pub fn first_mark(text: &str) -> Option<&str> {
    marks_in(text.as_bytes())
        .into_iter()
        .map(|range| &text[range])
        .find(|mark| *mark != EXAMPLE_MARK)
}

fn marks_in(text: &[u8]) -> Vec<Range<usize>> {
    let whole = |start: usize| {
        let name = start + MARK_START.len();
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let end = name + text[name..].iter().take_while(is_in_name).count();
        (text.get(end) == Some(&b']')).then_some(start..end + 1)
    };
    memmem::find_iter(text, MARK_START).filter_map(whole).collect()
}
