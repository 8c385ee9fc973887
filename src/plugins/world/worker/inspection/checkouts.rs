//! Foresees the git commands that cannot be whole, because the workspace is only a part of their
//! repository and the rest of its files are read-only.

use std::path::{Path, PathBuf};

use super::history::git;
use crate::plugins::world::sandbox::{SandboxPlan, real};
use crate::support::path::expand;
use crate::support::repository::Repository;
use crate::support::script_names::commands_in;

/// The first such command of a script that starts in `folder`, as its first two words.
pub fn first_out_of_reach(plan: &SandboxPlan, script: &str, folder: &Path) -> Option<String> {
    let top = Repository::holding(plan.project.first()?)?.top;
    if plan.lies_in_writable(&top) {
        return None;
    }
    let mut rest = RestOfWorktree { plan, top: &top, has_fetched: false, has_committed: false };
    let mut folder = folder.to_owned();
    for words in commands_in(script) {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let start = words.iter().take_while(|word| is_lead(word)).count();
        match &words[start..] {
            ["cd", target] => folder.push(expand(target.as_ref())),
            ["git", words @ ..] => {
                let Some(command) = GitCommand::read(words, &folder) else { continue };
                if command.top.as_ref() == Some(&top) && rest.is_changed_by(&command) {
                    return Some(format!("git {}", command.name));
                }
            }
            _ => {}
        }
    }
    None
}

fn is_lead(word: &str) -> bool {
    word.contains('=') || ["if", "then", "else", "do", "!", "{", "env"].contains(&word)
}

struct GitCommand<'a> {
    /// That of the worktree in which it runs.
    top: Option<PathBuf>,
    name: &'a str,
    arguments: &'a [&'a str],
}

impl<'a> GitCommand<'a> {
    /// `words` are those after `git`.
    fn read(mut words: &'a [&'a str], folder: &Path) -> Option<Self> {
        let mut folder = folder.to_owned();
        loop {
            words = match words {
                ["-C", target, rest @ ..] => {
                    folder.push(expand(target.as_ref()));
                    rest
                }
                ["-c", _, rest @ ..] => rest,
                [option, rest @ ..] if option.starts_with('-') => rest,
                [name, arguments @ ..] => {
                    // A folder that is not there yet is a clone that the script is about to make.
                    let holding = folder.exists().then(|| Repository::holding(&real(&folder)));
                    let top = holding.flatten().map(|repository| repository.top);
                    return Some(Self { top, name, arguments });
                }
                [] => return None,
            };
        }
    }

    fn has(&self, options: &[&str]) -> bool {
        self.arguments.iter().any(|word| options.contains(word))
    }

    /// The words that may name a commit.
    fn operands(&self) -> Vec<&'a str> {
        let words = self.arguments.iter().map(|word| if *word == "-" { "@{-1}" } else { word });
        words.filter(|word| !word.starts_with('-')).collect()
    }
}

struct RestOfWorktree<'a> {
    plan: &'a SandboxPlan,
    top: &'a Path,
    /// What a remote branch will hold after a fetch cannot be known beforehand.
    has_fetched: bool,
    has_committed: bool,
}

impl RestOfWorktree<'_> {
    fn is_changed_by(&mut self, command: &GitCommand) -> bool {
        let operands = command.operands();
        let is_forced = command.has(&["--hard", "-f", "--force", "--discard-changes"]);
        if command.has(&["--abort", "--quit", "--help"]) {
            return false;
        }
        match command.name {
            "fetch" => {
                self.has_fetched = true;
                false
            }
            "commit" => {
                self.has_committed = true;
                false
            }
            "pull" | "am" | "bisect" => true,
            "stash" => match operands[..] {
                ["pop" | "apply"] => self.differs(&["stash^", "stash"]),
                ["pop" | "apply", stash] => self.differs(&[&format!("{stash}^"), stash]),
                ["list" | "show" | "drop" | "clear" | "create", ..] => false,
                _ => !command.has(&["--"]) && self.is_dirty(),
            },
            "cherry-pick" | "revert" => operands.iter().any(|commit| {
                let parent = format!("{commit}^");
                let is_range = commit.contains("..");
                self.has_fetched
                    || self.differs(&[&parent, commit])
                    || (is_range && self.differs(&[commit]))
            }),
            "merge" | "rebase" if operands.is_empty() => {
                !command.has(&["--continue"]) && self.differs_from_head("@{upstream}")
            }
            // These take single files, and say so if they cannot.
            "checkout" if command.has(&["--"]) => false,
            "reset" if !command.has(&["--hard", "--merge", "--keep"]) => false,
            "switch" | "checkout" | "reset" | "merge" | "rebase" => {
                (is_forced && self.is_dirty())
                    || operands.iter().any(|commit| self.differs_from_head(commit))
            }
            _ => false,
        }
    }

    /// What is staged now will be in a commit that the script makes first.
    fn is_dirty(&self) -> bool {
        self.differs(if self.has_committed { &[] } else { &["HEAD"] })
    }

    /// A branch that only the remote has goes by its short name too.
    fn differs_from_head(&self, commit: &str) -> bool {
        let is_unknown = commit.contains('$') || self.has_fetched;
        is_unknown
            || self.differs(&["HEAD", commit])
            || (!self.is_commit(commit) && self.differs(&["HEAD", &format!("origin/{commit}")]))
    }

    fn is_commit(&self, name: &str) -> bool {
        !git(self.top, ["rev-parse", "--verify", "--quiet", name], b"").is_empty()
    }

    /// Whether `git diff` of these names a file that cannot be written.
    fn differs(&self, commits: &[&str]) -> bool {
        let arguments = [&["diff", "--name-only", "--no-renames", "-z"], commits, &["--"]].concat();
        let names = git(self.top, arguments, b"");
        names.split_terminator('\0').any(|name| !self.plan.lies_in_writable(&self.top.join(name)))
    }
}
