//! Every point of a turn that a plugin can attach to, tried with listeners that no shipped row has.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;

use crate::core::agent::{
    Agent, AgentOptions, Agents, ChooseModel, PreStep, Queue, Step, TurnStopping,
};
use crate::core::llm::*;
use crate::core::session::Start;
use crate::kernel::{Context, Next, Row, Tree};
use crate::log::*;
use crate::seams::launch::{Launch, Notices};
use crate::seams::prompt::{Assemble, SystemPrompt};
use crate::seams::tools::{Access, AnyTool, Execution, Outcome, Tools};

/// Answers `ok` to everything, and keeps what it was sent.
#[derive(Default)]
struct Echo(Mutex<Vec<Request>>);

#[async_trait]
impl Adapter for Echo {
    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        let ModelChoice { provider, model, reasoning_effort } = choice.clone();
        let config = CallConfig { provider, model, max_tokens: None, reasoning_effort };
        Ok(Route { config, wire: Value::Null, context_window: 1000 })
    }

    async fn stream(&self, request: &Request) -> Result<Chunks, Failure> {
        self.0.lock().push(request.clone());
        let finish = Chunk::Finish { reason: FinishReason::Stop, replay_state: None };
        Ok(futures::stream::iter([Ok(Chunk::TextDelta { text: "ok".to_owned() }), Ok(finish)])
            .boxed())
    }
}

impl DefaultModel for Echo {
    fn choice(&self) -> ModelChoice {
        ModelChoice {
            provider: "echo".to_owned(),
            model: "usual".to_owned(),
            reasoning_effort: None,
        }
    }

    fn named(&self, _: &str, current: &ModelChoice) -> anyhow::Result<ModelChoice> {
        Ok(current.clone())
    }
}

/// Runs one turn with the listeners that `attach` adds. Gives its end and what the model got.
async fn turn(attach: impl FnOnce(&Context)) -> (EndReason, Vec<Request>) {
    let ctx = Context::root();
    let echo = Arc::new(Echo::default());
    let llm = Arc::new(Llm::default());
    llm.adapters.add(&ctx, "echo", echo.clone()).unwrap();
    ctx.provide(llm).unwrap();
    ctx.provide::<dyn DefaultModel>(echo.clone()).unwrap();
    ctx.provide(Arc::new(SystemPrompt::default())).unwrap();
    ctx.provide(Arc::new(Launch::default())).unwrap();
    ctx.provide(Arc::new(Notices::default())).unwrap();
    ctx.provide::<dyn Tools>(Arc::new(NoTools)).unwrap();
    let rows: Vec<_> = super::PLUGINS[..3].iter().map(|it| Row::new(it.name, *it)).collect();
    Tree::new(&ctx).sync(&rows).await;
    attach(&ctx);

    let agent: Arc<Agent> =
        ctx.get::<dyn Agents>().unwrap().open(Start::New, AgentOptions::default()).await.unwrap();
    agent.send(Queue::NextTurn, Message::user("hello"));
    agent.idle().await;
    (agent.session().latest::<TurnEnd>().unwrap().reason, std::mem::take(&mut *echo.0.lock()))
}

struct NoTools;

#[async_trait]
impl Tools for NoTools {
    fn restrict(&self, _: &Context, _: crate::seams::tools::Filter) -> anyhow::Result<()> {
        Ok(())
    }

    fn add(&self, _: &Context, _: Arc<dyn AnyTool>) -> anyhow::Result<()> {
        unreachable!("nothing here has a tool")
    }

    fn extend(&self, _: &Context, _: Access, _: Value) -> anyhow::Result<()> {
        unreachable!("nothing here has a tool")
    }

    fn set_front(&self, _: &Context, _: crate::seams::tools::Front) -> anyhow::Result<()> {
        unreachable!("nothing here has a tool")
    }

    fn schemas(&self, _: &Context) -> Vec<Arc<ToolSchema>> {
        Vec::new()
    }

    fn has(&self, _: &Context, _: &str) -> bool {
        false
    }

    fn all(&self, _: &Context) -> Vec<Arc<ToolSchema>> {
        Vec::new()
    }

    fn resolve(&self, _: &Step, _: &ToolCall) -> Execution {
        unreachable!("the model makes no call")
    }

    async fn admit(&self, _: Arc<Execution>) -> Result<(), crate::seams::tools::ToolError> {
        unreachable!("the model makes no call")
    }

    async fn execute(&self, _: Arc<Execution>) -> Outcome {
        unreachable!("the model makes no call")
    }
}

fn texts(request: &Request) -> Vec<String> {
    request.messages.iter().map(|message| message.text()).collect()
}

#[tokio::test]
async fn a_request_that_differs_from_the_log_fails_the_turn_unsent() {
    let tamperings: [fn(&mut Request); 3] = [
        |request| request.messages.push(Arc::new(Message::user("unlogged"))),
        |request| Arc::make_mut(&mut request.messages[0]).content = vec![Block::text("edited")],
        |request| Arc::make_mut(&mut request.header).config.model = "other".to_owned(),
    ];
    for tamper in tamperings {
        let (end, sent) = turn(|ctx| {
            ctx.intercept(tamper, |tamper, mut event, next: Next<StreamRequest>| async move {
                tamper(&mut event.request);
                next.run(event).await
            });
        })
        .await;
        assert!(
            matches!(end, EndReason::Error { error } if error.code == FailureCode::RequestNotLogged)
        );
        assert!(sent.is_empty());
    }
}

#[tokio::test]
async fn listeners_shape_the_messages_the_prompt_and_the_model_through_the_log() {
    let (end, sent) = turn(|ctx| {
        ctx.intercept((), |(), mut event, next: Next<PreStep>| async move {
            event.state("weather", "It rains.");
            next.run(event).await
        });
        ctx.intercept((), |(), mut event, next: Next<Assemble>| async move {
            event.assembly.system += "Be brief.";
            next.run(event).await
        });
        ctx.intercept((), |(), event: ChooseModel, _: Next<ChooseModel>| async move {
            ModelChoice { model: "special".to_owned(), ..event.config }
        });
    })
    .await;
    assert_eq!(end, EndReason::Completed);
    assert_eq!(texts(&sent[0]), ["Be brief.", "It rains.", "hello"]);
    assert_eq!(sent[0].header.config.model, "special");
}

#[tokio::test]
async fn a_listener_can_refuse_a_step_or_keep_a_turn_going() {
    let refused = turn(|ctx| ctx.intercept((), |(), _, _: Next<PreStep>| async { None })).await;
    assert_eq!(refused, (EndReason::Blocked, vec![]));

    let (end, sent) = turn(|ctx| {
        ctx.on_serial((), |(), stopping: Arc<TurnStopping>| async move {
            (stopping.0.at.step == 1).then(|| Message::context("nag", "Are you sure?"))
        });
    })
    .await;
    assert_eq!(end, EndReason::Completed);
    assert_eq!(texts(&sent[1]), ["hello", "ok", "Are you sure?"]);
}

#[tokio::test]
async fn a_listener_that_panics_fails_only_the_turn() {
    let (end, _) =
        turn(|ctx| ctx.intercept((), |(), _, _: Next<Assemble>| async { panic!("oops") })).await;
    assert!(matches!(end, EndReason::Error { error } if error.code == FailureCode::Plugin));
}
