//! The shell tools are named and described after the shell that serves them.

use crate::log::Body;
use crate::seams::tools::{Dialect, Script};

pub trait Flavor: Send + Sync + 'static {
    const NAME: &str;
    const FRESH: &str;
    const LASTING: &str;
    const DIALECT: Dialect;

    fn script(text: String, folder: Option<String>) -> Option<Script> {
        Some(Script { text, folder, dialect: Self::DIALECT })
    }

    fn preview(text: String) -> Option<Body> {
        Some(Body::Code { language: Self::NAME.to_owned(), text })
    }
}

pub struct Posix;

impl Flavor for Posix {
    const NAME: &str = "bash";
    const FRESH: &str = "Run a command in a fresh bash: no stdin, cd and variables do not \
        last. Long output is saved to a file.";
    const LASTING: &str = "Run a command in a bash shell whose folder, variables and functions \
        persist. No stdin. Long output is cut. Put anything long-running in the background with &.";
    const DIALECT: Dialect = Dialect::Bash;
}

pub struct Pwsh;

impl Flavor for Pwsh {
    const NAME: &str = "pwsh";
    const FRESH: &str = "Run a command in a fresh PowerShell 7: no stdin, location and \
        variables do not last. Long output is saved to a file.";
    const LASTING: &str = "Run a command in a PowerShell 7 session whose location, variables and \
        functions persist. No stdin. Long output is cut.";
    const DIALECT: Dialect = Dialect::Other;
}
