//! Masks output as it comes, although a secret may be split between two reads.

use std::sync::Arc;

use memchr::{memmem, memrchr};

use super::Redactor;
use super::shapes::{PEM_END, PEM_START};

/// No secret is longer, with its name, and no private key with all its lines.
const MOST_HELD: usize = 16 << 10;

#[derive(Default)]
pub struct MaskedStream {
    /// Without one, all passes as it is.
    redactor: Option<Arc<Redactor>>,
    held: Vec<u8>,
}

impl MaskedStream {
    pub fn new(redactor: Option<Arc<Redactor>>) -> Self {
        Self { redactor, held: Vec::new() }
    }

    /// Returns what can be let out by now. The last line waits for its end.
    pub fn push(&mut self, data: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(data);
        if self.redactor.is_none() {
            return self.flush();
        }
        let rest = self.held.split_off(self.safe_end());
        let ready = self.flush();
        self.held = rest;
        ready
    }

    /// Lets out all that is held.
    pub fn flush(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        match &self.redactor {
            Some(redactor) => redactor.mask_bytes(&held).into_owned(),
            None => held,
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.held.len()
    }

    fn safe_end(&self) -> usize {
        let start = self.held.len().saturating_sub(MOST_HELD);
        let tail = &self.held[start..];
        let open_key = memmem::rfind(tail, PEM_START.as_bytes())
            .filter(|begin| memmem::find(&tail[*begin..], PEM_END.as_bytes()).is_none());
        let line_start = memrchr(b'\n', &tail[..open_key.unwrap_or(tail.len())]).map(|at| at + 1);
        let word_start = || tail.iter().position(|byte| b" ,;".contains(byte)).map(|at| at + 1);
        match line_start {
            Some(at) => start + at,
            None if start == 0 => 0,
            None => start + word_start().unwrap_or(0),
        }
    }
}
