//! How a tool call is shown, as data. The tool fills it in, so no app needs to know any tool.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    /// A few words on how it ended: `84 lines`, `+1 -1`, `exit 101`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// It went wrong for the user, even if the model got an ordinary result.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Body>,
    /// Something that the user should notice, such as a denial by the sandbox. A second line says
    /// what to do about it in the interface.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
}

/// What a call did with the files, where its body does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    /// It only read a file or a folder.
    Read,
    /// It only searched the files.
    Search,
    /// It may have changed files, and the checkpoint after its step will tell which.
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Body {
    /// What a program printed. The last few lines are shown; the rest is in the pager.
    Output {
        text: String,
    },
    Code {
        language: String,
        text: String,
    },
    /// The hunks of a unified diff, without a file header.
    Diff {
        path: String,
        unified: String,
    },
    Checklist {
        items: Vec<CheckItem>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CheckItem {
    pub content: String,
    pub status: CheckState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Pending,
    InProgress,
    Completed,
}
