//! `ask_user_question`: choices and free answers, put to the user by whichever app can ask.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Body;
use crate::seams::questions::{Answer, AskUser, Question, Reply};
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};

pub struct AskUserQuestion;

impl Plugin for AskUserQuestion {
    const NAME: &str = "tool-ask-user";
    const ABOUT: &str = "The ask_user_question tool";
    type Inject = Arc<dyn Tools>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, tools: Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    questions: Vec<Question>,
}

#[async_trait]
impl Tool for AskUserQuestion {
    const NAME: &str = "ask_user_question";
    const DESCRIPTION: &str = "Ask the user to choose or to answer, and wait. \
        Use it only for what you cannot find out or sensibly decide yourself.";
    const ACCESS: Access = Access::Session;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.questions.iter().map(|it| it.question.as_str()).collect::<Vec<_>>().join(" ")
    }

    async fn run(&self, Args { questions }: Args, call: &Execution) -> Outcome {
        if questions.is_empty() {
            return Err(ToolError::invalid_args("give at least one question"));
        }
        let asking = call.agent().ctx().serial(AskUser { step: call.step.clone(), questions });
        match call.step.unless_cancelled(asking).await? {
            Some(Reply::Answered(answers)) => {
                let mut output = Output::new(json!({"answers": answers}).to_string(), "answered");
                let lines: Vec<_> = answers.iter().map(in_words).collect();
                output.card.body = Some(Body::Output { text: lines.join("\n") });
                Ok(output)
            }
            Some(Reply::Dismissed) => Ok(Output::new(
                "The user chose not to answer. Use your own judgement.",
                "dismissed",
            )),
            None => Err(ToolError::new(
                "NO_USER",
                "nobody is there to answer; decide for yourself, and say what you assumed",
            )),
        }
    }
}

fn in_words(answer: &Answer) -> String {
    answer.selected.iter().chain(&answer.custom).cloned().collect::<Vec<_>>().join(", ")
}
