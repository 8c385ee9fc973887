//! Pairs the files that went with those that came, so that a moved file is shown as its edits alone.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use super::compare::Change;
use super::job::Job;
use super::listing::is_file;
use super::merge::lines;
use super::tree::{Digest, Kind, Node};

/// Each file that went is compared with each that came, so beyond this only equal ones are paired.
const MOST_COMPARED: usize = 100;
/// As in git.
const LEAST_PERCENT_SHARED: usize = 50;

type Side<'a> = (&'a PathBuf, Node);

impl Job<'_> {
    /// From each new name to the old one.
    pub fn renames<'a>(
        &self,
        changes: &[(&'a PathBuf, &Change)],
    ) -> anyhow::Result<HashMap<&'a PathBuf, &'a PathBuf>> {
        let mut gone = HashMap::<Digest, Vec<Side>>::new();
        for (path, Change { old, new }) in changes {
            if old.has_content() && old.size > 0 && !is_file(*new) {
                gone.entry(old.digest).or_default().push((path, *old));
            }
        }
        let mut renames = HashMap::new();
        let mut come: Vec<Side> = Vec::new();
        for (path, change) in changes.iter().filter(|(_, it)| !is_file(it.old) && is_file(it.new)) {
            match gone.get_mut(&change.new.digest).and_then(Vec::pop) {
                Some((from, _)) => drop(renames.insert(*path, from)),
                None => come.push((path, change.new)),
            }
        }
        let gone = Vec::from_iter(gone.into_values().flatten());
        if [&gone, &come].iter().all(|side| (1..=MOST_COMPARED).contains(&side.len())) {
            renames.extend(self.alike(&gone, &come)?);
        }
        Ok(renames)
    }

    /// The best matches are made first, and no file is in two.
    fn alike<'a>(
        &self,
        gone: &[Side<'a>],
        come: &[Side<'a>],
    ) -> anyhow::Result<Vec<(&'a PathBuf, &'a PathBuf)>> {
        let mut old_lines = Vec::new();
        for (from, node) in gone {
            old_lines.push((*from, self.distinct_lines(*node)?));
        }
        let mut candidates = Vec::new();
        for (to, node) in come {
            let new = self.distinct_lines(*node)?;
            for (from, old) in &old_lines {
                let percent =
                    100 * old.intersection(&new).count() / old.len().max(new.len()).max(1);
                if percent >= LEAST_PERCENT_SHARED {
                    candidates.push((Reverse(percent), *to, *from));
                }
            }
        }
        candidates.sort();
        let mut taken = HashSet::new();
        let mut pairs = Vec::new();
        for (_, to, from) in candidates {
            if !taken.contains(to) && !taken.contains(from) {
                taken.extend([to, from]);
                pairs.push((to, from));
            }
        }
        Ok(pairs)
    }

    /// Their hashes. What is not a text file has none.
    fn distinct_lines(&self, node: Node) -> anyhow::Result<HashSet<u64>> {
        let text = if node.kind == Kind::File { self.store.text(node)? } else { None };
        let text = text.unwrap_or_default();
        let filled = lines(&text).into_iter().map(<[u8]>::trim_ascii).filter(|it| !it.is_empty());
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Ok(filled.map(|line| hasher.hash_one(line)).collect())
    }
}
