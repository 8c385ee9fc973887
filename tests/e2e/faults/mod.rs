//! Kills, floods, and a machine that fails.

mod floods;
#[allow(dead_code, reason = "the unit tests use the rest")]
#[path = "../../../src/support/fuzz.rs"]
mod fuzz;
mod kills;
mod machine;
mod spoilt_files;
mod store_kills;

pub use self::machine::with_own_mounts;
use crate::harness::{Rig, wait_for};
use crate::sessions::SQLITE;

/// A patch for each store.
const STORES: [&str; 2] = ["", SQLITE];

/// How many times longer than usual the tests are to go on.
pub fn length() -> u64 {
    std::env::var("DSH_TEST_LENGTH").map_or(1, |times| times.parse().unwrap())
}

#[track_caller]
fn wait_for_no_process(rig: &Rig) {
    wait_for("every process to end", || rig.processes().is_empty());
}
