//! A sequence of keys, spelled as in a keymap: `ctrl+x m`.

use std::fmt;
use std::str::FromStr;

use crate::support::key::Key;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chord(pub Vec<Key>);

impl Chord {
    /// Whether one is the other or its start, so that both cannot be bound.
    pub fn clashes(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0) || other.0.starts_with(&self.0)
    }
}

impl FromStr for Chord {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let keys = text.split_whitespace().map(str::parse).collect::<Result<Vec<Key>, _>>()?;
        anyhow::ensure!(
            !keys.is_empty(),
            "a key is blank; write [] to leave a command without one"
        );
        Ok(Self(keys))
    }
}

impl fmt::Display for Chord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(Key::to_string).collect::<Vec<_>>().join(" "))
    }
}
