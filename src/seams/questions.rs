//! Questions that the model puts to the user.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::core::agent::Step;
use crate::kernel::{Event, Serial};

/// An app that can ask listens for this. With no answer, nobody could be asked.
#[derive(Serialize)]
pub struct AskUser {
    #[serde(flatten)]
    pub step: Step,
    pub questions: Vec<Question>,
}

impl Event for AskUser {
    const NAME: &str = "user-questions/ask";
}

impl Serial for AskUser {
    type Answer = Reply;
}

impl Step {
    /// Puts a question that is no unless the user picks `yes`. `None` if nobody can be asked.
    pub async fn confirm(&self, header: &str, text: String, [no, yes]: [&str; 2]) -> Option<bool> {
        let choice = |label: &str| Choice { label: label.to_owned(), description: None };
        let question = Question {
            id: "confirm".to_owned(),
            question: text,
            header: Some(header.to_owned()),
            options: vec![choice(no), choice(yes)],
            multi_select: false,
        };
        let asked = AskUser { step: self.clone(), questions: vec![question] };
        let reply = self.cancel.run_until_cancelled(self.agent.ctx().serial(asked)).await;
        Some(match reply.unwrap_or(Some(Reply::Dismissed))? {
            Reply::Answered(answers) => answers.iter().any(|answer| answer.selected == [yes]),
            Reply::Dismissed => false,
        })
    }
}

pub enum Reply {
    /// One for each question, in order.
    Answered(Vec<Answer>),
    Dismissed,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub id: String,
    pub question: String,
    /// A short title.
    pub header: Option<String>,
    /// Leave out for a free answer. The user can always write their own.
    #[serde(default)]
    pub options: Vec<Choice>,
    #[serde(default)]
    pub multi_select: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    pub label: String,
    pub description: Option<String>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Answer {
    pub id: String,
    pub selected: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom: Option<String>,
}
