//! Puts a server's form to the user: whole if the app shows forms, and otherwise field by field.

use serde_json::{Map, Value, json};

use super::form::{Field, Form};
use super::requests::Asker;
use crate::seams::launch::Notices;
use crate::seams::mcp::{Elicit, Elicited};
use crate::seams::questions::{Answer, AskUser, Choice, Question, Reply};
use crate::support::text::{one_line, printable, shortened};

pub const METHOD: &str = "elicitation/create";
const MESSAGE_BYTES: usize = 4000;
const ACCEPT: &str = "Accept";
const FILL_IN: &str = "Fill it in";
const DECLINE: &str = "Decline";

pub fn cancelled() -> Value {
    json!({"action": "cancel"})
}

/// The protocol's result. With nobody to ask it is a cancel: even a form with no fields may be
/// asking for consent, so its defaults are never sent unseen.
pub async fn answer(
    server: &str,
    params: &Value,
    asker: Option<&Asker>,
    notices: &Notices,
) -> Value {
    let message = shortened(&printable(params["message"].as_str().unwrap_or("")), MESSAGE_BYTES);
    let form = Form::read(&params["requestedSchema"]);
    let is_form = params["mode"].is_null() || params["mode"] == "form";
    let mut elicited = None;
    if let Some(asker) = asker.filter(|_| is_form) {
        let interview = Interview { server, message: &message, form: &form, asker };
        elicited = interview.run(&params["requestedSchema"]).await;
    }
    match elicited {
        Some(Elicited::Accepted(given)) => {
            let mut content = form.defaults();
            content.extend(given);
            json!({"action": "accept", "content": content})
        }
        Some(Elicited::Declined) => json!({"action": "decline"}),
        Some(Elicited::Cancelled) => cancelled(),
        None => {
            let question = shortened(&one_line(&message), 300);
            let told = format!(
                "MCP server `{server}` has a question that could not be put to the user, \
                so it got no answer: {question}"
            );
            if let Some(asker) = asker {
                *asker.remark.lock() = format!("[{told}]");
            }
            notices.post(told);
            cancelled()
        }
    }
}

struct Interview<'a> {
    server: &'a str,
    message: &'a str,
    form: &'a Form,
    asker: &'a Asker,
}

impl Interview<'_> {
    /// `None` if nobody can be asked.
    async fn run(&self, schema: &Value) -> Option<Elicited> {
        let whole = Elicit {
            step: self.asker.step.clone(),
            call_id: self.asker.call_id.clone(),
            server: self.server.to_owned(),
            message: self.message.to_owned(),
            schema: schema.clone(),
            ready_answer: self.form.show_if_complete(&self.form.defaults()),
        };
        if let Some(elicited) = self.asker.step.agent.ctx().serial(whole).await {
            return Some(elicited);
        }
        // The user comes back to this question after the fields, and so sees what is to be sent.
        let mut values = self.form.defaults();
        loop {
            let Reply::Answered(answers) = self.ask(self.overview(&values)).await? else {
                return Some(Elicited::Cancelled);
            };
            match answers.first().and_then(|it| it.selected.first()).map(String::as_str) {
                Some(ACCEPT) => return Some(Elicited::Accepted(values)),
                Some(FILL_IN) => {}
                _ => return Some(Elicited::Declined),
            }
            for field in &self.form.fields {
                if self.fill_in(field, &mut values).await.is_none() {
                    return Some(Elicited::Cancelled);
                }
            }
        }
    }

    fn overview(&self, values: &Map<String, Value>) -> Question {
        let offered = [
            (ACCEPT, self.form.is_complete(values)),
            (FILL_IN, !self.form.fields.is_empty()),
            (DECLINE, true),
        ];
        let labels = offered.into_iter().filter(|(_, applies)| *applies).map(|(label, _)| label);
        let text = format!("{}\n\n{}", self.message, self.form.show(values));
        self.question(text.trim_end().to_owned(), labels.map(str::to_owned).collect())
    }

    /// Asks until the answer fits. `None` if the user gives up.
    async fn fill_in(&self, field: &Field, values: &mut Map<String, Value>) -> Option<()> {
        let mut problem = String::new();
        loop {
            let text = format!("{}{problem}", field.prompt());
            let mut question = self.question(text, field.labels(values.get(&field.name)));
            question.multi_select = field.takes_several();
            let Reply::Answered(answers) = self.ask(question).await? else { return None };
            let Answer { selected, custom, .. } = answers.into_iter().next()?;
            match field.value_of(selected.into_iter().chain(custom).collect()) {
                Ok(Some(value)) => {
                    values.insert(field.name.clone(), value);
                    return Some(());
                }
                Ok(None) => return Some(()),
                Err(why) => problem = format!("\n\nThat does not fit: {why}"),
            }
        }
    }

    fn question(&self, text: String, labels: Vec<String>) -> Question {
        Question {
            id: "form".to_owned(),
            question: text,
            header: Some(format!("MCP server {} asks", self.server)),
            options: labels.into_iter().map(|label| Choice { label, description: None }).collect(),
            multi_select: false,
        }
    }

    async fn ask(&self, question: Question) -> Option<Reply> {
        let step = &self.asker.step;
        step.agent.ctx().serial(AskUser { step: step.clone(), questions: vec![question] }).await
    }
}
