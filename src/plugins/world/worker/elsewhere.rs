//! Systems with no sandbox: the confined modes refuse to run.

use std::io;
use std::path::PathBuf;

use crate::seams::sandbox::Enforcement;

pub fn prepare() -> io::Result<()> {
    Ok(())
}

pub fn confine(_writable: &[PathBuf], _terminal: Option<PathBuf>) -> Enforcement {
    Enforcement::Unavailable { reason: format!("dsh has none for {}", std::env::consts::OS) }
}
