//! The kernel's promises, tried with small plugins that write down what happens to them.

use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::*;

#[derive(Default)]
struct Journal(Mutex<Vec<String>>);

impl Service for Journal {
    const NAME: &str = "journal";
}

impl Journal {
    fn note(&self, line: impl Into<String>) {
        self.0.lock().push(line.into());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

struct Water(String);
struct Tea;

impl Service for Water {
    const NAME: &str = "water";
}

impl Service for Tea {
    const NAME: &str = "tea";
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    label: String,
    fails: bool,
    panics: bool,
    live: bool,
}

#[derive(Serialize)]
struct Ping(u32);

impl Event for Ping {
    const NAME: &str = "ping";
}

impl Emit for Ping {}

impl Parallel for Ping {}

impl Serial for Ping {
    type Answer = u32;
}

impl Bail for Ping {
    type Answer = u32;
}

impl Waterfall for Ping {
    type Output = String;
}

struct Tap;

impl Plugin for Tap {
    const NAME: &str = "tap";
    const ABOUT: &str = "";
    const PROVIDES: &[&str] = &[Water::NAME];
    type Inject = Arc<Journal>;
    type Config = Config;

    async fn apply(ctx: &Context, journal: Arc<Journal>, config: Config) -> anyhow::Result<()> {
        ctx.provide(Arc::new(Water(config.label.clone())))?;
        let heard = journal.clone();
        ctx.on(move |_: &Ping| heard.note("tap heard"));
        for effect in ["first", "second"] {
            let journal = journal.clone();
            ctx.defer(async move {
                tokio::task::yield_now().await;
                journal.note(format!("tap undid {effect}"));
            });
        }
        assert!(!config.panics, "burst pipe");
        anyhow::ensure!(!config.fails, "no pressure");
        if config.live {
            let mut config = ctx.live(config);
            ctx.spawn(async move { journal.note(format!("now {}", config.changed().await.label)) });
        }
        Ok(())
    }
}

struct Kettle;

impl Plugin for Kettle {
    const NAME: &str = "kettle";
    const ABOUT: &str = "";
    const PROVIDES: &[&str] = &[Tea::NAME];
    type Inject = (Arc<Journal>, Arc<Water>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (journal, water): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        journal.note(format!("kettle got {}", water.0));
        ctx.defer(async move { journal.note("kettle off") });
        Ok(ctx.provide(Arc::new(Tea))?)
    }
}

fn tap(id: &str, config: serde_json::Value) -> Row {
    Row { config, ..Row::new(id, Definition::of::<Tap>()) }
}

fn kettle() -> Row {
    Row::new("kettle", Definition::of::<Kettle>())
}

fn kernel() -> (Context, Tree, Arc<Journal>) {
    let ctx = Context::root();
    let journal = Arc::new(Journal::default());
    ctx.provide(journal.clone()).unwrap();
    (ctx.clone(), Tree::new(&ctx), journal)
}

fn states(ctx: &Context) -> Vec<FiberState> {
    ctx.rows().iter().map(|row| row.state).collect()
}

#[tokio::test]
async fn a_plugin_waits_for_its_service_goes_with_it_and_returns_with_it() {
    let (ctx, tree, journal) = kernel();
    tree.sync(&[kettle()]).await;
    assert_eq!(states(&ctx), [FiberState::Pending]);

    tree.sync(&[kettle(), tap("tap", json!({"label": "hard"}))]).await;
    assert_eq!(states(&ctx), [FiberState::Active, FiberState::Active]);
    assert_eq!(journal.take(), ["kettle got hard"]);

    tree.sync(&[kettle()]).await;
    assert_eq!(journal.take(), ["kettle off", "tap undid second", "tap undid first"]);
    assert_eq!(states(&ctx), [FiberState::Pending]);
    assert!(ctx.get::<Tea>().is_none());

    tree.sync(&[kettle(), tap("other", json!({"label": "soft"}))]).await;
    assert_eq!(journal.take(), ["kettle got soft"]);
}

#[tokio::test]
async fn a_plugin_sees_itself_loading_and_unloading_and_is_gone_once_disposed() {
    struct Mirror;

    impl Plugin for Mirror {
        const NAME: &str = "mirror";
        const ABOUT: &str = "";
        type Inject = Arc<Journal>;
        type Config = NoConfig;

        async fn apply(ctx: &Context, journal: Arc<Journal>, _: NoConfig) -> anyhow::Result<()> {
            journal.note(format!("{:?}", states(ctx)));
            let later = ctx.clone();
            ctx.defer(async move { journal.note(format!("{:?}", states(&later))) });
            Ok(())
        }
    }

    let (ctx, tree, journal) = kernel();
    tree.sync(&[Row::new("mirror", Definition::of::<Mirror>())]).await;
    let fiber = ctx.kernel.fibers.lock()[0].clone();
    tree.sync(&[]).await;
    assert_eq!(journal.take(), ["[Loading]", "[Unloading]"]);
    assert_eq!((fiber.state(), states(&ctx)), (FiberState::Disposed, vec![]));
}

#[tokio::test]
async fn a_plugin_that_fails_or_panics_leaves_nothing_registered() {
    for (config, cause) in [
        (json!({"fails": true}), "no pressure"),
        (json!({"panics": true}), "it panicked: burst pipe"),
    ] {
        let (ctx, tree, journal) = kernel();
        tree.sync(&[kettle(), tap("tap", config)]).await;
        ctx.emit(&Ping(0));
        assert_eq!(journal.take(), ["tap undid second", "tap undid first"]);
        assert!(ctx.get::<Water>().is_none());
        assert_eq!(states(&ctx), [FiberState::Pending, FiberState::Failed]);
        assert_eq!(ctx.problems(), [format!("row `tap` failed: {cause} (left pending: kettle)")]);
    }
}

#[tokio::test]
async fn a_duplicate_a_cycle_and_a_missing_service_name_their_rows() {
    let (ctx, tree, _) = kernel();
    tree.sync(&[tap("one", json!({})), tap("two", json!({}))]).await;
    let duplicate = "rows `one` and `two` both provide `water`; disable one of them in a patch";
    assert_eq!(ctx.problems(), [format!("row `two` failed: {duplicate}")]);

    tree.sync(&[Row { inject: vec!["tea".to_owned()], ..tap("tap", json!({})) }, kettle()]).await;
    assert_eq!(ctx.problems(), ["these rows form a cycle: kettle -> tap -> kettle"]);

    tree.sync(&[kettle()]).await;
    assert_eq!(
        ctx.why_missing("tea"),
        "row `kettle` waits for `water`, which no enabled row provides"
    );
}

#[tokio::test]
async fn changed_config_reloads_a_plugin_unless_it_follows_it() {
    let (_ctx, tree, journal) = kernel();
    tree.sync(&[tap("tap", json!({"label": "a"})), kettle()]).await;
    tree.sync(&[tap("tap", json!({"label": "b", "live": true})), kettle()]).await;
    assert_eq!(journal.take().last().unwrap(), "kettle got b");

    tree.sync(&[tap("tap", json!({"label": "c", "live": true})), kettle()]).await;
    tokio::task::yield_now().await;
    assert_eq!(journal.take(), ["now c"]);
}

#[tokio::test]
async fn an_isolated_service_is_seen_only_by_rows_with_its_label() {
    let (ctx, tree, journal) = kernel();
    let private =
        |row: Row| Row { isolate: [("water".to_owned(), "well".to_owned())].into(), ..row };
    let mains = tap("mains", json!({"label": "mains"}));
    let well = tap("well", json!({"label": "well"}));
    tree.sync(&[mains, private(well), private(kettle())]).await;
    assert_eq!(journal.take(), ["kettle got well"]);
    assert_eq!(ctx.get::<Water>().unwrap().0, "mains");
}

#[tokio::test]
async fn scopes_hear_what_is_below_them_and_the_nearest_name_wins() {
    let (root, _, journal) = kernel();
    let child = root.child();
    let sibling = root.child();
    let names = Registry::default();
    for (ctx, name) in [(&root, "root"), (&child, "child")] {
        let journal = journal.clone();
        ctx.on(move |Ping(n): &Ping| journal.note(format!("{name} {n}")));
        names.add(ctx, "tool", name).unwrap();
    }
    assert!(names.add(&child, "tool", "again").is_err());
    for (n, ctx) in [(0, &root), (1, &child), (2, &sibling)] {
        ctx.emit(&Ping(n));
    }
    assert_eq!(journal.take(), ["root 0", "root 1", "child 1", "root 2"]);
    assert_eq!([&child, &sibling].map(|ctx| names.get(ctx, "tool").unwrap()), ["child", "root"]);
    assert_eq!(Vec::from_iter(names.all(&child).into_values()), ["child"]);

    child.close().await;
    assert_eq!(names.get(&child, "tool"), Some("root"));
}

#[tokio::test]
async fn closing_a_scope_unloads_its_rows_and_stops_its_tasks() {
    let (root, _, journal) = kernel();
    let child = root.child();
    let held = Arc::new(());
    Tree::new(&child).sync(&[tap("tap", json!({}))]).await;
    let in_task = held.clone();
    child.spawn(async move {
        let _held = in_task;
        std::future::pending::<()>().await;
    });
    root.close().await;
    assert_eq!(journal.take(), ["tap undid second", "tap undid first"]);
    assert_eq!((Arc::strong_count(&held), states(&child)), (1, vec![]));
}

#[tokio::test]
async fn parallel_listeners_overlap_and_their_errors_are_gathered() {
    let ctx = Context::root();
    let both = Arc::new(tokio::sync::Barrier::new(2));
    for name in ["a", "b"] {
        ctx.on_parallel((both.clone(), name), |(both, name), _: Arc<Ping>| async move {
            both.wait().await;
            anyhow::bail!("{name} broke")
        });
    }
    assert_eq!(ctx.parallel(Ping(0)).await.unwrap_err().to_string(), "a broke; b broke");
}

#[tokio::test]
async fn serial_and_bail_stop_at_the_first_answer() {
    let (ctx, _, journal) = kernel();
    for n in 1..=3 {
        let noted = journal.clone();
        let answer = Arc::new(move |ping: &Ping| {
            noted.note(n.to_string());
            (n >= ping.0).then_some(n * 10)
        });
        ctx.on_serial(answer.clone(), |answer, ping: Arc<Ping>| async move { answer(&ping) });
        ctx.on_bail(move |ping: &Ping| answer(ping));
    }
    assert_eq!(
        (ctx.serial(Ping(2)).await, ctx.bail(&Ping(2)), ctx.bail(&Ping(9))),
        (Some(20), Some(20), None)
    );
    assert_eq!(journal.take().concat(), "1212123");
}

#[tokio::test]
async fn a_waterfall_nests_first_outermost_and_can_be_cut_short() {
    let ctx = Context::root();
    for name in ["outer", "inner"] {
        ctx.intercept(name, |name, Ping(n), next: Next<Ping>| async move {
            if n == 100 {
                format!("{name} alone")
            } else {
                format!("{name}({})", next.run(Ping(n + 1)).await)
            }
        });
    }
    let core = async |Ping(n)| n.to_string();
    assert_eq!(ctx.waterfall(Ping(0), core).await, "outer(inner(2))");
    assert_eq!(ctx.waterfall(Ping(99), core).await, "outer(inner alone)");
}

#[tokio::test]
async fn a_row_whose_new_version_fails_comes_back_as_it_was() {
    let (ctx, tree, journal) = kernel();
    let good = [tap("tap", json!({"label": "soft"})), kettle()];
    tree.sync(&good).await;
    tree.sync(&[tap("tap", json!({"fails": true})), kettle()]).await;
    assert_eq!(journal.take().last().unwrap(), "kettle got soft");
    assert_eq!(
        ctx.problems(),
        ["row `tap` failed: no pressure (the earlier version stays in use)"]
    );
    tree.sync(&good).await;
    assert_eq!((ctx.problems(), journal.take()), (vec![], vec![]));
}

#[tokio::test]
async fn what_a_vital_service_stands_on_is_not_unloaded() {
    let (ctx, tree, journal) = kernel();
    let tree = tree.with_vital_services(&[Tea::NAME]);
    tree.sync(&[tap("tap", json!({"label": "soft"})), kettle()]).await;
    tree.sync(&[tap("tap", json!({"label": "hard"}))]).await;
    assert_eq!(journal.take(), ["kettle got soft"]);
    assert_eq!(ctx.problems().len(), 2);
}

#[tokio::test]
async fn a_restart_takes_dependents_with_it() {
    let (ctx, tree, journal) = kernel();
    tree.sync(&[tap("tap", json!({"label": "soft"})), kettle()]).await;
    journal.take();
    ctx.restart("tap").await;
    let expected = ["kettle off", "tap undid second", "tap undid first", "kettle got soft"];
    assert_eq!(journal.take(), expected);
}

#[tokio::test]
async fn a_task_that_has_ended_leaves_no_disposer() {
    let ctx = Context::root();
    let (end, ended) = tokio::sync::oneshot::channel();
    ctx.spawn(std::future::pending());
    ctx.spawn(async move { end.send(()).unwrap() });
    assert_eq!(ctx.effects.count(), 2);
    ended.await.unwrap();
    assert_eq!(ctx.effects.count(), 1);
}
