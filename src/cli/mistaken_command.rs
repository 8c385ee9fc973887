//! Words that were meant as a command. As a prompt they would cost a request and start an agent.

use clap::Command;

use crate::support::spelling::closest;

/// What other programs call a command, and the line that does the same here.
const ELSEWHERE: [(&[&str], &str); 8] = [
    (&["help"], "dsh --help"),
    (&["version"], "dsh --version"),
    (&["resume"], "dsh --resume"),
    (&["continue"], "dsh --continue"),
    (&["exec"], "dsh run TASK"),
    (&["ls", "list"], "dsh session list"),
    (&["status"], "dsh ps"),
    (&["auth"], "dsh login"),
];
/// Too many ordinary words are a slip away from a shorter name.
const SHORTEST_GUESS: usize = 4;

/// The line that the user probably meant, if `words` are all that followed `dsh`.
pub fn meant_by(words: &[String], grammar: impl FnOnce() -> Command) -> Option<String> {
    let (first, second) = match words {
        [first] => (first.as_str(), None),
        [first, second] => (first.as_str(), Some(second.as_str())),
        _ => return None,
    };
    if first.contains(' ') || first == "run" {
        return None;
    }
    let grammar = grammar();
    if let ("help", Some(topic)) = (first, second) {
        return grammar.find_subcommand(topic).map(|_| format!("dsh {topic} --help"));
    }
    let fits_a_command = second.is_none() || matches!(first, "resume" | "exec");
    let elsewhere = ELSEWHERE.iter().find(|(names, _)| fits_a_command && names.contains(&first));
    if let Some((_, line)) = elsewhere {
        return Some((*line).to_owned());
    }
    let names = grammar.get_subcommands().map(Command::get_name);
    let name = closest(first, names.filter(|name| name.len() >= SHORTEST_GUESS))?;
    let Some(second) = second else { return Some(format!("dsh {name}")) };
    grammar.find_subcommand(name)?.find_subcommand(second)?;
    Some(format!("dsh {name} {second}"))
}
