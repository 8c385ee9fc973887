//! Another program's rule, in our terms.

use serde_json::{Value, json};

use crate::support::words::shell_word;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleSpec {
    /// A pattern of our tools' names. Without it the rule is for any tool.
    pub tool: Option<String>,
    pub subject: RuleSubject,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleSubject {
    EveryCall,
    /// A command that starts with these words, or that has no others.
    Command {
        words: Vec<String>,
        is_exact: bool,
    },
    /// The text of a command or of a whole script, in which `*` stands for anything.
    CommandText(String),
    /// The pattern is written as the `path` of one of our own rules is.
    Path {
        pattern: String,
        used: FileUse,
    },
    /// A host, in which `*` stands for anything.
    Host(String),
    /// In the value `*` stands for anything. An empty one is an argument that is left out.
    Argument {
        name: String,
        value: String,
    },
}

/// What is done to a file. A word that only might name one does neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileUse {
    pub reads: bool,
    pub writes: bool,
}

impl FileUse {
    pub const READ: Self = Self { reads: true, writes: false };
    pub const WRITE: Self = Self { reads: false, writes: true };
    pub const BOTH: Self = Self { reads: true, writes: true };

    pub fn overlaps(self, other: Self) -> bool {
        (self.reads && other.reads) || (self.writes && other.writes)
    }
}

impl RuleSpec {
    pub fn for_any_tool(subject: RuleSubject) -> Self {
        Self { tool: None, subject }
    }

    /// The rule as an item of a list of `approval-rules`. `None` if our settings have no such kind.
    pub fn to_config(&self) -> Option<Value> {
        let mut config = json!({});
        if let Some(tool) = &self.tool {
            config["tool"] = json!(tool);
        }
        match &self.subject {
            RuleSubject::EveryCall => {}
            RuleSubject::Command { words, is_exact } => {
                let quoted: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
                config["command"] = json!(quoted.join(" "));
                if *is_exact {
                    config["exact"] = json!(true);
                }
            }
            RuleSubject::Path { pattern, .. } => config["path"] = json!(pattern),
            RuleSubject::CommandText(_) | RuleSubject::Host(_) | RuleSubject::Argument { .. } => {
                return None;
            }
        }
        Some(config)
    }
}
