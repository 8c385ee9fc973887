//! `dsh completions` and `dsh man`, made from the grammar. Neither reads any configuration.

use clap::{Arg, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

/// The sections after the commands: a title, then terms and what they mean.
const SECTIONS: [(&str, &[(&str, &str)]); 3] = [
    (
        "EXIT STATUS",
        &[
            ("0", "The turn completed, and any goal was reached"),
            ("1", "The turn or the goal failed, or the configuration is bad"),
            ("2", "The command line is bad"),
            ("128+N", "Signal N ended it. 141 is a closed standard output"),
        ],
    ),
    (
        "ENVIRONMENT",
        &[
            ("DEEPSEEK_API_KEY", "The key of the default provider"),
            ("DSH_HOME", "Where settings and sessions are kept, if not in ~/.dsh"),
            ("DSH_LOG", "error, warn, info, debug or trace: write diagnostics to dsh.log there"),
        ],
    ),
    (
        "FILES",
        &[
            ("~/.dsh/settings.yaml", "Settings. F6 in the terminal UI lists them"),
            ("~/.dsh/.credentials.yaml", "The keys and sign-ins that dsh login stores"),
            ("~/.dsh/trajectories", "The log of each session"),
            ("AGENTS.md", "A project's instructions for the model"),
        ],
    ),
];

#[derive(clap::Subcommand)]
pub enum Manual {
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Print the manual page. To read it: dsh man | man -l -
    Man,
}

impl Manual {
    pub fn text(self, mut grammar: Command) -> std::io::Result<String> {
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => {
                clap_complete::generate(shell, &mut grammar, "dsh", &mut text);
            }
            Self::Man => write_page(grammar, &mut text)?,
        }
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}

/// One page, where the library would refer to another for each command.
fn write_page(mut grammar: Command, out: &mut Vec<u8>) -> std::io::Result<()> {
    let page = Man::new(grammar.clone()).title("DSH").manual("User Commands");
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;

    grammar.build();
    let mut rest = Roff::new();
    rest.control("SH", ["COMMANDS"]);
    grammar.get_subcommands().for_each(|command| describe(command, &grammar, &mut rest));
    for (title, terms) in SECTIONS {
        rest.control("SH", [title]);
        for (term, meaning) in terms {
            define(term, meaning, &mut rest);
        }
    }
    rest.to_writer(out)
}

/// A command or its verbs, each with the arguments that the top of the page does not have.
fn describe(command: &Command, top: &Command, page: &mut Roff) {
    if command.has_subcommands() {
        let verbs = command.get_subcommands().filter(|verb| verb.get_name() != "help");
        return verbs.for_each(|verb| describe(verb, top, page));
    }
    let usage = command.clone().render_usage().to_string();
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    define(usage.trim_start_matches("Usage: "), &about, page);
    let is_own = |arg: &&Arg| !arg.is_hide_set() && top.get_arguments().all(|it| it != *arg);
    page.control("RS", []);
    for arg in command.get_arguments().filter(is_own).filter(|arg| arg.get_id() != "help") {
        arg.get_help().inspect(|help| define(&arg.to_string(), &help.to_string(), page));
    }
    page.control("RE", []);
}

fn define(term: &str, meaning: &str, page: &mut Roff) {
    page.control("TP", []).text([bold(term)]).text([roman(meaning)]);
}
