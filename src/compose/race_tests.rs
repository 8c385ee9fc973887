//! Whole races through the seam, on the rows of `dsh run`, which have no screen.
//!
//! The agents, the logs, the checkpoints and the worktrees are real. The model and its tool are
//! scripted, and the store runs without a worker, which only the real binary can be.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Composition, Profile, Recipe};
use crate::apps::tui::Ui;
use crate::core::agent::{Agent, AgentOptions, Agents, Queue};
use crate::core::llm::{Adapter, Chunk, Chunks, FinishReason, Llm, Route};
use crate::core::session::Start;
use crate::core::trust::{Trust, TrustOptions, TrustPolicy};
use crate::kernel::Context;
use crate::log::{
    CallConfig, EndReason, Failure, History, Message, ModelChoice, Request, Seq, ToolCall,
};
use crate::plugins::checkpoints::SERVER;
use crate::seams::checkpoints::{Checkpoints, StoreWorker};
use crate::seams::host::Busy;
use crate::seams::launch::{Launch, Notices};
use crate::seams::race::{RaceEntered, Races, Variant};
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool, Tools};
use crate::seams::worktrees::Removal;
use crate::support::task;

#[tokio::test]
async fn a_lane_replaces_a_turn_with_no_screen_mounted() {
    let app = App::mount(&[]).await;
    assert!(app.root.get::<Ui>().is_none());
    let before_the_turn = app.next_seq();
    app.agent.send(Queue::NextTurn, Message::user("sign"));
    app.agent.idle().await;
    assert_eq!(app.files(), ["first"]);

    let variants = app.variants(&["red", "blue"]).await;
    let race = app.races.start(&app.agent, before_the_turn, variants).await.unwrap();
    let mut changes = race.status();
    let compared = changes.wait_for(|status| {
        status.lanes.iter().all(|lane| !lane.is_running() && !lane.changes.files.is_empty())
    });
    let status = compared.await.unwrap().clone();
    for (lane, model) in status.lanes.iter().zip(["red", "blue"]) {
        let paths = Vec::from_iter(lane.changes.files.iter().map(|file| &file.path));
        assert_eq!(paths, [model]);
        assert_eq!(*lane.answer, format!("Signed by {model}."));
    }
    assert_eq!(app.files(), ["first"]);
    assert_eq!(app.worktrees(), 2);
    assert_eq!(Busy::ask(&app.root), ["a race"]);

    let goal = race.goal(1, &app.agent).await.unwrap();
    let checkpoints = app.root.get::<dyn Checkpoints>().unwrap();
    let plan = checkpoints.plan(&app.agent, goal).await.unwrap();
    let adopted = race.adopt(1, &app.agent, Some(plan.careful.change)).await.unwrap();
    race.close(Removal::EvenWithWork).await;
    assert_eq!(app.files(), ["blue"]);
    assert_eq!(adopted.cwd(), app.agent.cwd());
    assert_eq!(adopted.session().latest::<RaceEntered>().unwrap().variant, "blue, standard");
    assert_eq!(app.worktrees(), 0);
    assert!(changes.borrow().is_over);
    assert!(Busy::ask(&app.root).is_empty());
    assert_eq!(refusal(race.adopt(0, &app.agent, None).await), "the race is over");
    app.root.close().await;
}

#[tokio::test]
async fn a_running_lane_must_be_stopped_first_and_unloading_removes_the_worktrees() {
    let app = App::mount(&[]).await;
    let variants = app.variants(&[SILENT, SILENT]).await;
    let race = app.races.start(&app.agent, app.next_seq(), variants).await.unwrap();
    assert_eq!(
        refusal(race.adopt(1, &app.agent, None).await),
        "way 2 is still running; stop it first"
    );
    assert_eq!(refusal(race.stop(2).await), "the race has only 2 ways");

    race.stop(1).await.unwrap();
    let status = race.status().borrow().clone();
    assert!(status.lanes[0].is_running());
    assert!(matches!(status.lanes[1].ended, Some((_, EndReason::Aborted { .. }))));
    race.adopt(1, &app.agent, None).await.unwrap();

    assert_eq!(app.worktrees(), 2);
    app.root.close().await;
    assert_eq!(app.worktrees(), 0);
}

#[tokio::test]
async fn a_race_that_cannot_start_says_why() {
    // The row itself does not complain of this patch: mounting checks that there is no notice.
    let app = App::mount(&[json!({"id": "changes", "disabled": true})]).await;
    let mut unknown_mode = app.variants(&["red", "blue"]).await;
    unknown_mode[1].mode = "turbo".to_owned();
    let cases = [
        (app.variants(&["red"]).await, "it needs 2 to 6 ways, and has 1"),
        (app.variants(&["red"; 7]).await, "it needs 2 to 6 ways, and has 7"),
        (unknown_mode, "turbo"),
        (app.variants(&["red", "blue"]).await, "no enabled row provides `checkpoints`"),
    ];
    for (variants, reason) in cases {
        let error = refusal(app.races.start(&app.agent, app.next_seq(), variants).await);
        assert!(error.starts_with("the race cannot start: ") && error.contains(reason), "{error}");
    }
    app.root.close().await;
}

#[track_caller]
fn refusal<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().expect("it should be refused"))
}

/// The mounted rows, and an agent in an empty workspace whose model is `first`.
struct App {
    root: Context,
    races: Arc<dyn Races>,
    agent: Arc<Agent>,
    /// Holds the worktrees.
    scratch: PathBuf,
    _folder: TempDir,
}

impl App {
    async fn mount(patches: &[Value]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let make_folder = |name: &str| {
            let path = folder.path().canonicalize().unwrap().join(name);
            fs::create_dir(&path).unwrap();
            path
        };
        let home = make_folder("home");
        let workspace = make_folder("workspace");
        let scratch = make_folder("scratch");
        let mut patch = vec![
            json!({"id": "agent-default-model", "config": {"provider": "test", "model": "first"}}),
            json!({"id": "changes", "config": {"folder": scratch}}),
            json!({"id": "preset-standard", "config": []}),
        ];
        for row in NEED_A_WORKER {
            patch.push(json!({"id": row, "disabled": true}));
        }
        patch.extend_from_slice(patches);
        fs::write(home.join("cordis.patch.yml"), Value::from(patch).to_string()).unwrap();
        let trust_options = TrustOptions { trust_policy: TrustPolicy::Closed, notices: None };
        let recipe = Recipe {
            profile: Profile::open(&home, "headless").unwrap(),
            workspace: workspace.clone(),
            patches: Vec::new(),
            trust: Trust::open(&home, trust_options).into(),
            safe: false,
        };

        let root = Context::root();
        root.provide::<dyn StoreWorker>(Arc::new(StoreInProcess)).unwrap();
        let launch = Launch { home, cwd: workspace, ..Launch::default() };
        let notices = Arc::new(Notices::default());
        Composition::mount(&root, launch, notices.clone(), recipe.plan().unwrap()).await.unwrap();
        assert_eq!(notices.take(), Vec::<String>::new());
        root.get::<Llm>().unwrap().adapters.add(&root, "test", Arc::new(SigningModel)).unwrap();
        root.get::<dyn Tools>().unwrap().add(&root, Arc::new(Sign)).unwrap();

        let agents = root.get::<dyn Agents>().unwrap();
        let agent = agents.open(Start::New, AgentOptions::default()).await.unwrap();
        Self { races: root.get().unwrap(), root, agent, scratch, _folder: folder }
    }

    async fn variants(&self, models: &[&str]) -> Vec<Variant> {
        let mut variants = Vec::new();
        for model in models {
            let variant = self.races.variant_like(&self.agent, Some("sign".to_owned())).unwrap();
            variants.push(self.races.with_model(variant, &format!("test/{model}")).await.unwrap());
        }
        variants
    }

    fn next_seq(&self) -> Seq {
        self.agent.session().history(History::next_seq)
    }

    fn files(&self) -> Vec<String> {
        names_in(self.agent.cwd())
    }

    fn worktrees(&self) -> usize {
        names_in(&self.scratch).iter().filter(|name| name.starts_with("dsh-")).count()
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

const NEED_A_WORKER: &[&str] = &[
    "sandbox",
    "subprocess",
    "sandbox-inspection",
    "fs-sandbox",
    "working-directory",
    "bash-sandbox",
    "terminals",
    "attachment-mentions",
    "lsp-stdio",
    "lsp-diagnostics",
];

/// The model that never answers.
const SILENT: &str = "silent";

/// Each other model calls [`Sign`] with its own name, and then says so.
struct SigningModel;

#[async_trait]
impl Adapter for SigningModel {
    fn resolve(&self, choice: &ModelChoice) -> Result<Route, Failure> {
        let config = CallConfig {
            provider: choice.provider.clone(),
            model: choice.model.clone(),
            max_tokens: None,
            reasoning_effort: None,
        };
        Ok(Route { config, wire: Value::Null, context_window: 100_000 })
    }

    async fn stream(&self, request: &Request) -> Result<Chunks, Failure> {
        let model = &request.header.config.model;
        if model == SILENT {
            return Ok(stream::pending().boxed());
        }
        let has_signed = request.messages.iter().any(|message| message.result().is_some());
        let reply = if has_signed {
            Chunk::TextDelta { text: format!("Signed by {model}.") }
        } else {
            let arguments = json!({"name": model}).to_string();
            let call = ToolCall { name: Sign::NAME.to_owned(), arguments, ..ToolCall::default() };
            Chunk::ToolCallDelta { index: 0, call }
        };
        let end = Chunk::Finish { reason: FinishReason::Stop, replay_state: None };
        Ok(stream::iter([Ok(reply), Ok(end)]).boxed())
    }
}

struct Sign;

#[derive(Deserialize, JsonSchema)]
struct SignArgs {
    name: String,
}

#[async_trait]
impl Tool for Sign {
    const NAME: &str = "sign";
    const DESCRIPTION: &str = "Make a file with that name.";
    const ACCESS: Access = Access::Write;
    type Args = SignArgs;

    fn title(args: &SignArgs) -> String {
        args.name.clone()
    }

    async fn run(&self, args: SignArgs, call: &Execution) -> Outcome {
        fs::write(call.agent().cwd().join(&args.name), &args.name).unwrap();
        Ok(Output::new("done", "signed"))
    }
}

struct StoreInProcess;

#[async_trait]
impl StoreWorker for StoreInProcess {
    async fn ask(&self, request: Vec<u8>) -> anyhow::Result<Bytes> {
        Ok(task::spawn_blocking(move || (SERVER.answer)(&request)).await??.into())
    }
}
