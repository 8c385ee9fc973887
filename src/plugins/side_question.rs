//! `/btw`: a question about the session that does not become part of it.

use std::sync::Arc;

use anyhow::ensure;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::core::llm::{DefaultModel, Llm, Purpose, SideRequest};
use crate::kernel::{Context, Definition, NoConfig, Plugin};
use crate::log::{History, Message, Record};
use crate::seams::commands::{Commands, Handler, Invocation, PluginCommand};

pub static PLUGINS: &[Definition] = &[Definition::of::<SideQuestion>()];

const PREFACE: &str =
    "The user has a question on the side. Answer it briefly from what you know. Call no tool.";

/// It is logged, and no later request has it.
#[derive(Serialize, Deserialize)]
struct Answered {
    question: String,
    answer: String,
}

impl Record for Answered {
    const TYPE: &str = "aside/answered";
}

pub struct SideQuestion {
    llm: Arc<Llm>,
    models: Arc<dyn DefaultModel>,
}

impl Plugin for SideQuestion {
    const NAME: &str = "command-btw";
    const ABOUT: &str = "The /btw command";
    type Inject = (Arc<Llm>, Arc<dyn DefaultModel>, Arc<Commands>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (llm, models, commands): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let about = "Ask something without adding it to the history";
        commands
            .add(ctx, PluginCommand::new("btw", about, "question", Arc::new(Self { llm, models })))
    }
}

#[async_trait]
impl Handler for SideQuestion {
    async fn run(
        &self,
        Invocation { agent, input, .. }: Invocation,
    ) -> anyhow::Result<Option<String>> {
        ensure!(!input.is_empty(), "ask something: /btw what does that flag do?");
        let (mut messages, tools) = (agent.session().history(History::request))
            .map_or_else(Default::default, |request| {
                (request.messages, request.header.tools.clone())
            });
        // In the middle of a step, some calls have no result yet, which no provider takes.
        if let Some(last) = messages.iter().rposition(|message| message.calls().next().is_some())
            && messages[last..].iter().filter(|it| it.result().is_some()).count()
                < messages[last].calls().count()
        {
            messages.truncate(last);
        }
        messages.push(Arc::new(Message::user(format!("{PREFACE}\n\n{input}"))));
        let aside = SideRequest {
            choice: self.models.choice_of(&agent),
            messages,
            tools,
            max_tokens: None,
        };
        let answer = self.llm.ask(&agent, Purpose::Question, aside).await?.text.trim().to_owned();
        ensure!(!answer.is_empty(), "the model would need its tools for that; ask it as a message");
        let told = format!("btw: {input}\n{answer}");
        agent.session().append(&Answered { question: input, answer });
        Ok(Some(told))
    }
}
