//! Lists what a span changed and what its turn has changed so far, for the cards and the turn's end.

use std::collections::HashSet;

use parking_lot::Mutex;

use super::client::WorkspaceClient;
use super::protocol::{Listed, ListedFile, Operation};
use crate::seams::changes::ChangeKind;
use crate::seams::checkpoints::{ChangedFile, FilesChanged, Move};

/// How many files one event names.
const MOST_NAMED: usize = 100;

#[derive(Default)]
pub struct TurnChanges(Mutex<Noted>);

#[derive(Default)]
struct Noted {
    turn: u32,
    /// The turn's moves. Those that follow each other without a gap are joined, so they stay few.
    moves: Vec<Move>,
    /// The files of the open span whose diffs are on cards.
    shown: HashSet<String>,
}

impl TurnChanges {
    pub fn note_shown(&self, path: String) {
        self.0.lock().shown.insert(path);
    }

    /// Takes in the move of a span that has ended. An empty one has nothing to list.
    pub async fn list(
        &self,
        store: &WorkspaceClient,
        turn: u32,
        change: Move,
    ) -> anyhow::Result<Option<FilesChanged>> {
        let shown = std::mem::take(&mut self.0.lock().shown);
        if change.is_empty() {
            return Ok(None);
        }
        let moves = self.0.lock().add(turn, &change);
        let is_first_of_turn = moves == [change.clone()];
        let of_span: Listed = store.ask(Operation::Summarise(vec![change])).await?;
        let of_turn = if is_first_of_turn {
            of_span.files.clone()
        } else {
            store.ask::<Listed>(Operation::Summarise(moves)).await?.files
        };
        let mut unshown = of_span.files;
        unshown.retain(|file| !shown.contains(&file.path));
        Ok(Some(FilesChanged {
            turn,
            count: unshown.len(),
            files: unshown.into_iter().take(MOST_NAMED).map(for_the_log).collect(),
            turn_files: of_turn.len(),
            turn_lines: of_turn.iter().filter_map(|file| file.lines).sum(),
        }))
    }
}

impl Noted {
    /// Returns all of the turn's moves.
    fn add(&mut self, turn: u32, change: &Move) -> Vec<Move> {
        if std::mem::replace(&mut self.turn, turn) != turn {
            self.moves.clear();
        }
        match self.moves.last_mut() {
            Some(last) if last.to == change.from => last.to = change.to.clone(),
            _ => self.moves.push(change.clone()),
        }
        self.moves.clone()
    }
}

fn for_the_log(ListedFile { path, kind, lines, .. }: ListedFile) -> ChangedFile {
    ChangedFile { path, lines, deleted: kind == ChangeKind::Deleted }
}
