//! For the tests named `fuzz_*`: how long they go on, and ways to spoil good input.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

const LOG: &str = include_str!(
    "../../tests/fixtures/releases/0.1.0/.dsh/trajectories/-home-me-shop/3afa9bed-835f-48d2-93b2-ef2d1435dd87.jsonl"
);

/// `usual` seeds, or `$DSH_TEST_LENGTH` times as many.
pub fn seeds(usual: u64) -> Range<u64> {
    let times = std::env::var("DSH_TEST_LENGTH").map(|it| it.parse().expect("a whole number"));
    0..usual * times.unwrap_or(1)
}

/// Runs `check` once for each seed, and names the seed if it panics.
pub fn each_seed(usual: u64, mut check: impl FnMut(&mut Rng)) {
    struct Blame(u64);

    impl Drop for Blame {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the seed was {}", self.0);
            }
        }
    }

    for blame in seeds(usual).map(Blame) {
        check(&mut Rng::with_seed(blame.0));
    }
}

/// A few pieces of `good` are dropped, doubled or overwritten.
pub fn spoil_bytes(rng: &mut Rng, good: &[u8]) -> Vec<u8> {
    const JUNK: &[u8] = b"\0\n\r\t \"'\\{}[]:,-#&*!|>09e\xe4\xff";
    let mut bytes = good.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let piece = start..bytes.len().min(start + rng.usize(..12));
        let with = match rng.u8(..3) {
            0 => Vec::new(),
            1 => bytes[piece.clone()].repeat(2),
            _ => (0..rng.usize(1..4)).filter_map(|_| rng.choice(JUNK).copied()).collect(),
        };
        bytes.splice(piece, with);
    }
    bytes
}

pub fn spoil_text(rng: &mut Rng, good: &str) -> String {
    String::from_utf8_lossy(&spoil_bytes(rng, good.as_bytes())).into_owned()
}

/// Up to `most` of the pieces, in any order and with repeats.
pub fn soup(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).filter_map(|_| rng.choice(pieces).copied()).collect()
}

/// `old` with a few of its lines dropped, and a few of `lines` put in.
pub fn edited(rng: &mut Rng, old: &str, lines: &[&str]) -> String {
    let mut new: Vec<String> = old.split_inclusive('\n').map(str::to_owned).collect();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=new.len());
        let end = new.len().min(start + rng.usize(..4));
        new.splice(start..end, [soup(rng, lines, 4)]);
    }
    new.concat()
}

/// The text of `good`, with either its bytes or a few of its values spoilt.
pub fn spoilt_json(rng: &mut Rng, good: &Value) -> String {
    if rng.u8(..3) == 0 {
        return spoil_text(rng, &good.to_string());
    }
    let mut value = good.clone();
    for _ in 0..rng.usize(1..4) {
        spoil_json(rng, &mut value);
    }
    value.to_string()
}

/// One place in `value` is dropped, doubled, or given a value that nobody expects there.
pub fn spoil_json(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Object(map) if !map.is_empty() && rng.u8(..8) > 0 => {
            let key = rng.choice(map.keys()).expect("it is not empty").clone();
            match rng.u8(..8) {
                0 => drop(map.remove(&key)),
                _ => spoil_json(rng, &mut map[&key]),
            }
        }
        Value::Array(items) if !items.is_empty() && rng.u8(..8) > 0 => {
            let at = rng.usize(..items.len());
            match rng.u8(..10) {
                0 => drop(items.remove(at)),
                1 => items.insert(at, items[at].clone()),
                _ => spoil_json(rng, &mut items[at]),
            }
        }
        Value::Number(_) if rng.bool() => {
            let edges = json!([0, 1, -1, 7, u32::MAX, i64::MIN, i64::MAX, u64::MAX, 1e300]);
            *value = edges[rng.usize(..9)].clone();
        }
        _ => {
            let odd = json!([null, true, 3, 0.5, "", "é\u{1b}[2J\n你", "{", [], [[]], {}]);
            *value = odd[rng.usize(..10)].clone();
        }
    }
}

/// The lines of a real log, header first, a few of which have their JSON spoilt.
pub fn spoilt_log(rng: &mut Rng) -> Vec<Value> {
    let lines = LOG.lines().map(|line| serde_json::from_str(line).expect("the log is sound"));
    let mut lines: Vec<Value> = lines.collect();
    for _ in 0..rng.usize(1..6) {
        let at = rng.usize(..lines.len());
        // A spoilt envelope ends the reading, so most of the damage goes inside one.
        match lines[at].get_mut("data").filter(|_| rng.u8(..5) > 0) {
            Some(data) => spoil_json(rng, data),
            None => spoil_json(rng, &mut lines[at]),
        }
    }
    lines
}
