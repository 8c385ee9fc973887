//! Compares two of git's index files.

/// Whether two of git's index files hold the same entries, whatever times they note for the files.
pub fn stages_the_same(one: &[u8], other: &[u8]) -> bool {
    // An index does not say whether its ids are SHA-1 or SHA-256.
    [20, 32].into_iter().any(|id_length| {
        let entries = staged(one, id_length);
        entries.is_some() && entries == staged(other, id_length)
    })
}

/// The mode, id, flags and name of each entry. The layout is that of gitformat-index(5).
fn staged(mut index: &[u8], id_length: usize) -> Option<Vec<u8>> {
    let header = index.split_off(..12)?;
    let version = *header.strip_prefix(b"DIRC")?.get(3)?;
    let mut entries = Vec::new();
    for _ in 0..u32::from_be_bytes(header[8..].try_into().ok()?) {
        let start = index.len();
        let fixed = index.split_off(..40 + id_length + 2)?;
        let has_more_flags = fixed[40 + id_length] & 0x40 != 0;
        entries.extend(&fixed[24..28]);
        entries.extend(&fixed[40..]);
        if has_more_flags {
            entries.extend(index.split_off(..2)?);
        }
        if version == 4 {
            // A number, of seven bits to a byte, says how much of the last name is dropped.
            entries.extend(index.split_off(..=index.iter().position(|byte| *byte < 0x80)?)?);
        }
        entries.extend(index.split_off(..=index.iter().position(|byte| *byte == 0)?)?);
        if version != 4 {
            let length = start - index.len();
            let padding = index.split_off(..length.next_multiple_of(8) - length)?;
            if padding.iter().any(|byte| *byte != 0) {
                return None;
            }
        }
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_bytes};

    #[test]
    fn fuzz_a_spoilt_index_is_never_taken_for_one_that_stages_another_file() {
        let index = |version: u8, name: &[u8]| {
            let header = [b'D', b'I', b'R', b'C', 0, 0, 0, version, 0, 0, 0, 1];
            let flags: &[u8] = if version == 4 { &[0, 5, 0] } else { &[0, 5] };
            [&header[..], &[7; 60], flags, name, &[0; 5], &[9; 20]].concat()
        };
        each_seed(1000, |rng| {
            let version = rng.u8(2..5);
            let good = index(version, b"a.txt");
            assert!(stages_the_same(&good, &good));
            let other = spoil_bytes(rng, &index(version, b"b.txt"));
            assert!(!stages_the_same(&other, &good) && !stages_the_same(&good, &other));
        });
    }
}
