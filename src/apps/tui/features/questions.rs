//! Puts the model's questions to the user, one after another.

use std::sync::Arc;

use ratatui::text::Line;

use super::tasks::{Answered, Summary, ask_here_or_on_board};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::dialog::{Dialog, Field, FormDialog, Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::questions::{Answer, AskUser, Question, Reply};

pub struct QuestionDialog;

impl Plugin for QuestionDialog {
    const NAME: &str = "tui-questions";
    const ABOUT: &str = "Asks the model's questions on the screen";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        ctx.on_serial(ui, |ui: Arc<Ui>, asked: Arc<AskUser>| async move {
            let screen = ui.screen()?;
            let answers = screen.run_dialogs(|screen| interview(screen, asked)).await?;
            Some(answers.map_or(Reply::Dismissed, Reply::Answered))
        });
        Ok(())
    }
}

async fn interview(screen: Screen, asked: Arc<AskUser>) -> Option<Vec<Answer>> {
    let mut interview = QuestionFlow { screen, begun: false };
    let mut answers = Vec::new();
    for (index, question) in asked.questions.iter().enumerate() {
        let place = match asked.questions.len() {
            1 => String::new(),
            all => format!(" ({} of {all})", index + 1),
        };
        let title = format!("{}{place}", question.header.as_deref().unwrap_or("Question"));
        answers.push(interview.put(&title, question).await?);
    }
    Some(answers)
}

struct QuestionFlow {
    screen: Screen,
    /// Once the user has turned to it here, the keys are meant for it.
    begun: bool,
}

impl QuestionFlow {
    async fn show<D: Dialog>(&mut self, dialog: D, summary: Summary) -> Answered<D::Answer> {
        if self.begun {
            return Answered::Here(self.screen.ask(dialog).await);
        }
        let answered = ask_here_or_on_board(&self.screen, dialog, summary).await;
        self.begun = matches!(answered, Answered::Here(_));
        answered
    }

    async fn put(&mut self, title: &str, question: &Question) -> Option<Answer> {
        let mut chosen = vec![None];
        if !question.options.is_empty() {
            chosen = match self.show(choices(title, question), summary(title, question)).await {
                Answered::Here(picked) => {
                    let picked = picked?;
                    [picked.value].into_iter().chain(picked.rest).collect()
                }
                Answered::OnBoard(place) => vec![Some(question.options.get(place)?.label.clone())],
            };
        }
        let mut custom = None;
        if chosen.contains(&None) {
            let field = Field::new("", "").placeholder("your answer");
            let form = FormDialog::new(title, [field]).intro(&question.question);
            let Answered::Here(typed) = self.show(form, summary(title, question)).await else {
                return None;
            };
            let [text] = typed?;
            custom = Some(text).filter(|text| !text.is_empty());
        }
        Some(Answer {
            id: question.id.clone(),
            selected: chosen.into_iter().flatten().collect(),
            custom,
        })
    }
}

/// `None` stands for an answer in the user's own words.
fn choices(title: &str, question: &Question) -> Picker<Option<String>> {
    let offered = question.options.iter().map(|choice| {
        Item::new(Some(choice.label.clone()), &choice.label)
            .detail(choice.description.as_deref().unwrap_or_default())
    });
    let text = question.question.clone();
    let picker = Picker::new(title, offered.chain([Item::new(None, "Something else")]))
        .intro(move |canvas| canvas.readable().paragraph(Line::default(), "ui.item", &text))
        .closing("skip");
    if question.multi_select { picker.several() } else { picker }
}

/// Several choices, or the user's own words, can be given only in the task itself.
fn summary(title: &str, question: &Question) -> Summary {
    let mut text = question.question.clone() + "\n";
    for choice in &question.options {
        if let Some(description) = &choice.description {
            text += &format!("\n{}: {description}", choice.label);
        }
    }
    let offered = question.options.iter().filter(|_| !question.multi_select);
    Summary { title: title.to_owned(), text, choices: offered.map(|it| it.label.clone()).collect() }
}
