//! Runs a command that has no screen on another machine, with this process's streams and status.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Context as _;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::core::far_shell::prefix::Prefix;
use crate::plugins::host::connect::own_command;
use crate::support::words::shell_word;

pub const FLAG: &str = "--far-command";

/// It travels as one plain word, which no shell on the way can take for anything else.
#[derive(Serialize, Deserialize)]
pub struct FarCommand {
    pub folder: Option<PathBuf>,
    pub arguments: Vec<String>,
}

impl FarCommand {
    /// `program` is the path of dsh on that machine.
    pub fn through(&self, prefix: Prefix, program: &str) -> anyhow::Result<Command> {
        let program = if prefix.is_ssh() { shell_word(program) } else { program.into() };
        let types = io::stdin().is_terminal();
        // With a terminal there, Ctrl+C and hidden input work. But it would mix up redirected streams.
        let lends_terminal =
            prefix.is_ssh() && types && io::stdout().is_terminal() && io::stderr().is_terminal();
        let prefix = if lends_terminal { prefix.with_terminal() } else { prefix };
        let mut command = prefix.asking().command();
        command.args([&*program, FLAG, &URL_SAFE_NO_PAD.encode(serde_json::to_vec(self)?)]);
        if types && !lends_terminal {
            // There it would look like piped input that never ends.
            command.stdin(Stdio::null());
        }
        Ok(command)
    }
}

/// On the far side. Returns only if it fails.
pub fn run(word: &OsStr) -> anyhow::Error {
    let command = || {
        let bytes = URL_SAFE_NO_PAD.decode(word.as_encoded_bytes())?;
        let FarCommand { folder, arguments } = serde_json::from_slice(&bytes)?;
        own_command(folder.as_deref(), &arguments)
    };
    match command().context("cannot run the command") {
        Ok(mut command) => command.exec().into(),
        Err(error) => error,
    }
}
