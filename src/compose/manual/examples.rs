//! The manual's YAML, and the three plugins of docs/architecture.md.

use std::fs;

use super::{DOCS, mount, plan};
use crate::apps::tui::Ui;
use crate::compose::settings::Files;
use crate::core::agent::{AgentOptions, Agents, Step};
use crate::core::session::Start;
use crate::log::{Message, Role, ToolCall};
use crate::seams::tools::Tools;

#[test]
fn each_yaml_block_is_taken_without_a_remark() {
    let pages =
        fs::read_dir(DOCS).unwrap().filter_map(|it| fs::read_to_string(it.ok()?.path()).ok());
    let pages: String = pages.collect();
    let blocks: Vec<_> =
        pages.split("```yaml\n").skip(1).flat_map(|it| it.split("```").next()).collect();
    assert!(blocks.len() > 30);
    for block in blocks {
        let first = block.lines().find(|line| !line.starts_with('#')).unwrap();
        let (file, text) = match first.split(':').next().unwrap() {
            // Keys and a theme, which are no rows' business.
            "version" | "inherits" => continue,
            "models" | "retryPolicy" => {
                let route = block.replace('\n', "\n      ");
                ("settings.yaml", format!("llm-pi-ai:\n  providers:\n    openai:\n      {route}"))
            }
            _ if first.starts_with('-') => ("cordis.patch.yml", block.to_owned()),
            _ => ("settings.yaml", block.to_owned()),
        };
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join(file), text).unwrap();
        let (plan, launch) = plan(home.path());
        let resolved = plan.outline.resolve(&Files::read(home.path()).unwrap(), &launch);
        let remarks = resolved.map(|it| Vec::from_iter(it.remarks.lines()));
        assert!(remarks.as_ref().is_ok_and(Vec::is_empty), "{block}{remarks:?}");
    }
}

#[tokio::test]
async fn the_tool_the_provider_and_the_pane_are_shown_as_they_are_and_work() {
    let page = fs::read_to_string(format!("{DOCS}/architecture.md")).unwrap();
    for source in [
        include_str!("../../plugins/tools/example.rs"),
        include_str!("../../plugins/llm/example.rs"),
        include_str!("../../apps/tui/features/example.rs"),
    ] {
        let shown = &source[source.find("pub struct").unwrap()..];
        assert!(page.contains(shown), "docs/architecture.md lacks:\n{shown}");
    }

    let home = tempfile::tempdir().unwrap();
    let patch = "
- insert: [{name: example-tool}, {name: example-provider}, {name: example-pane}]
- {id: agent-default-model, config: {provider: echo, model: any}}
# These would start a worker, which only the real binary can be.
- {id: changes, disabled: true}
- {id: preset-standard, config: []}";
    fs::write(home.path().join("cordis.patch.yml"), patch).unwrap();
    let root = mount(home.path()).await;
    assert_eq!(
        root.get::<Ui>().unwrap().keymap().names().key_of("pane.folder").unwrap().to_string(),
        "f7"
    );

    let agent =
        root.get::<dyn Agents>().unwrap().open(Start::New, AgentOptions::default()).await.unwrap();
    agent.prompt(Message::user("hello"));
    agent.idle().await;
    let last = agent.session().history(|it| it.messages().next_back().cloned()).unwrap();
    assert_eq!((last.role, &*last.text()), (Role::Assistant, "hello"));

    let step = Step { agent, at: Default::default(), cancel: Default::default() };
    let tools = root.get::<dyn Tools>().unwrap();
    let (name, arguments) = ("count".to_owned(), r#"{"text": "a b"}"#.to_owned());
    let call = tools.resolve(&step, &ToolCall { name, arguments, ..ToolCall::default() });
    assert_eq!(tools.execute(call.into()).await.unwrap().text, "2");
}
