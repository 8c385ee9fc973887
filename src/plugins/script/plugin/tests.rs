//! Reloading a plugin that uses every kind of registration must leave nothing behind.

use std::process::Command;
use std::sync::Arc;

use serde_json::json;

use crate::core::llm::Llm;
use crate::kernel::{Context, Definition, FiberState, Row, Tree};
use crate::plugins::script::Engine;
use crate::seams::commands::Commands;
use crate::seams::display::Display;
use crate::seams::launch::{Launch, Notices};
use crate::seams::prompt::SystemPrompt;

const PLUGIN: &str = "
export const inject = ['commands', 'display', 'systemPrompt', 'llm']
export function apply(ctx, config) {
  globalThis.ballast = new Uint8Array(1 << 20).fill(1)
  ctx.commands.register({ name: 'c', handler() {} })
  ctx.display.pane({ name: 'p', onKey() {} })
  ctx.display.status('s', 'shown')
  ctx.systemPrompt.section({ name: 'x', order: 0, text: `version ${config.version}` })
  ctx.systemPrompt.variable('v', () => 'value')
  ctx.llm.registerAdapter(['a'], {})
  ctx.provide('mine', { method() {} })
  for (const event of ['session/event', 'tools/pre-execute', 'tools/guard', 'own/event']) ctx.on(event, () => {})
  setInterval(() => {}, 1)
  ctx.serial('own/event')
}";

/// Marks the process in which no other test runs, so that its threads and memory can be counted.
const ALONE: &str = "DSH_TEST_ALONE";

fn process_status(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux has it");
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok()).expect(field)
}

#[tokio::test]
async fn a_thousand_reloads_leave_no_listener_task_thread_or_memory() {
    if std::env::var_os(ALONE).is_none() {
        let mut alone = Command::new(std::env::current_exe().unwrap());
        let ran =
            alone.args(["a_thousand_reloads", "--nocapture"]).env(ALONE, "1").output().unwrap();
        let report = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        println!("{report}");
        return assert!(report.contains("1 passed"));
    }
    let (ctx, home) = (Context::root(), tempfile::tempdir().unwrap());
    let (notices, prompt) = (Arc::new(Notices::default()), Arc::new(SystemPrompt::default()));
    ctx.provide(Arc::new(Launch { home: home.path().into(), ..Launch::default() })).unwrap();
    ctx.provide(notices.clone()).unwrap();
    ctx.provide(prompt.clone()).unwrap();
    ctx.provide(Arc::new(Commands::default())).unwrap();
    ctx.provide(Arc::new(Display::default())).unwrap();
    ctx.provide(Arc::new(Llm::default())).unwrap();
    let (tree, engine) = (Tree::new(&ctx), Row::new("engine", Definition::of::<Engine>()));
    tree.sync(std::slice::from_ref(&engine)).await;

    // Each listener and each QuickJS runtime holds its plugin's bridge, and that holds the notices.
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let held = || (Arc::strong_count(&notices), tasks(), process_status("Threads:"));
    let (before, mut warm_kilobytes) = (held(), 0);
    for version in 1..=1000 {
        let config = json!({ "code": { "source": PLUGIN }, "config": { "version": version } });
        let script = Row { config, ..Row::new("script", Definition::of::<super::ScriptPlugin>()) };
        tree.sync(&[engine.clone(), script]).await;
        assert!(
            ctx.rows().iter().all(|row| row.state == FiberState::Active),
            "{:?}",
            ctx.problems()
        );
        assert_eq!(prompt.template(&ctx), format!("version {version}"));
        assert!(held().0 > before.0);
        if version == 100 {
            warm_kilobytes = process_status("VmRSS:");
        }
    }
    let kilobytes = process_status("VmRSS:");
    println!("resident after 100 reloads: {warm_kilobytes} kB; after 1000: {kilobytes} kB");
    assert!(kilobytes < warm_kilobytes + 8000);

    tree.sync(&[engine]).await;
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
    while held() != before {
        assert!(std::time::Instant::now() < deadline, "{:?} is not {before:?}", held());
        tokio::task::yield_now().await;
    }
    assert_eq!(notices.take(), [""; 0]);
}
