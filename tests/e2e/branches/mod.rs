//! Trying again: checkpoints, rewinds, forks, races and replays.

mod cut_off;
pub mod disk_state;
mod going_along;
mod headless;
mod race;
mod random_wrecks;
mod replay;
mod rewind;
mod tree;

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::harness::{Reply, Rig, Tui};
use crate::panes::changes::{commit, contents};

const REWIND: &str = "<esc><esc>";

fn numbers() -> String {
    (1..=12).map(|number| format!("{number}\n")).collect()
}

/// Each turn runs its commands, a step to each, and ends with `Done N.`
fn script<const N: usize>(turns: [&[&str]; N]) -> Vec<Reply> {
    let turn = |(commands, number): (&[&str], usize)| {
        let calls = commands.iter().map(|command| Reply::bash(command));
        calls.chain([Reply::text(&format!("Done {number}."))]).collect::<Vec<_>>()
    };
    turns.into_iter().zip(1..).flat_map(turn).collect()
}

/// A repository with `a.txt` and `b.txt` in it.
fn project<const N: usize>(turns: [&[&str]; N]) -> Rig {
    let rig = Rig::new(script(turns));
    commit(rig.file("a.txt", numbers()).file("b.txt", numbers()));
    rig
}

/// The interface after that many turns, whose prompts are `task 1` and so on.
#[track_caller]
fn after(rig: &Rig, turns: usize) -> Tui {
    let mut tui = rig.open_at(90, 40);
    for turn in 1..=turns {
        tui.turn(&format!("task {turn}"), &format!("Done {turn}."));
    }
    tui
}

/// Every file and its bytes, git's own among them.
fn everything(rig: &Rig) -> BTreeMap<PathBuf, Vec<u8>> {
    contents(&rig.workspace)
}

fn exists(rig: &Rig, path: &str) -> bool {
    rig.workspace.join(path).symlink_metadata().is_ok()
}

impl Tui {
    /// Waits for a numbered item, and presses its number.
    #[track_caller]
    pub fn picks(&mut self, label: &str) -> &mut Self {
        let number = |screen: String| {
            let rows = screen.lines().map(|row| row.trim_start_matches([' ', '▸']).to_owned());
            rows.filter_map(|row| {
                let (number, rest) = row.split_once(' ')?;
                let name = rest.split("  ").next()?.trim_end_matches('│').trim_end();
                (name == label && number.parse::<u8>().is_ok()).then(|| number.to_owned())
            })
            .next_back()
        };
        self.wait_until(&format!("the item {label:?}"), |tui| number(tui.screen()).is_some());
        let number = number(self.screen()).unwrap();
        self.keys(&number)
    }
}
