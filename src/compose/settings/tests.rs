//! Saving and refreshing, through the headless profile in a throwaway home.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::TempDir;

use super::*;
use crate::compose::{Profile, Recipe};
use crate::core::trust::{Trust, TrustOptions, TrustPolicy};
use crate::seams::launch::{Launch, Notices};

const CALLS: &[&str] = &["agent-loop", "maxParallelToolCalls"];

struct Home(TempDir);

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            home.write(name, text);
        }
        home
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    async fn boot(&self) -> (Arc<dyn Settings>, Arc<Notices>) {
        let (root, notices) = self.mount().await;
        (root.get().unwrap(), notices)
    }

    async fn mount(&self) -> (Context, Arc<Notices>) {
        let (root, notices, home) = (Context::root(), Arc::<Notices>::default(), self.0.path());
        let recipe = Recipe {
            profile: Profile::open(home, "headless").unwrap(),
            workspace: home.into(),
            patches: Vec::new(),
            trust: Trust::open(
                home,
                TrustOptions { trust_policy: TrustPolicy::Ask, notices: None },
            )
            .into(),
            safe: false,
        };
        let launch = Launch { home: home.into(), cwd: home.into(), ..Launch::default() };
        Composition::mount(&root, launch, notices.clone(), recipe.plan().unwrap()).await.unwrap();
        notices.take();
        (root, notices)
    }
}

fn value(settings: &dyn Settings, path: &[&str]) -> serde_json::Value {
    settings.sections().into_iter().find(|it| it.id == path[0]).unwrap().value[path[1]].clone()
}

fn unset(path: &[&str]) -> SettingChange {
    SettingChange { value: None, ..SettingChange::set(path, ()) }
}

#[tokio::test]
async fn upstreams_sections_and_ours_are_saved_to_separate_files() {
    let home = Home::with(&[("settings.yaml", "# mine\r\nui-theme: { dark: true }\r\n")]);
    let (settings, _) = home.boot().await;
    let budget = &["agent-instructions", "maxBytes"];
    let changes = vec![
        SettingChange::set(CALLS, 3),
        SettingChange::set(budget, 9),
        SettingChange::set(&["bash-sandbox", "timeoutMs"], 5),
    ];
    settings.save(changes).await.unwrap();
    assert_eq!(
        home.read("settings.yaml"),
        "# mine\r\nui-theme: { dark: true }\r\nagent-loop:\r\n  maxParallelToolCalls: 3\r\n\
         shell:\r\n  timeoutMs: 5\r\n"
    );
    assert_eq!(home.read("preferences.yaml"), "agent-instructions:\n  maxBytes: 9\n");
    assert_eq!((value(&*settings, CALLS), value(&*settings, budget)), (3.into(), 9.into()));
}

#[tokio::test]
async fn a_value_goes_where_it_wins_and_is_removed_everywhere() {
    let text = "# note\nagent-loop:\n  maxParallelToolCalls: 2\n";
    let home = Home::with(&[("settings.yaml", text), ("preferences.yaml", text)]);
    let (settings, _) = home.boot().await;
    settings.save(vec![SettingChange::set(CALLS, 3)]).await.unwrap();
    assert_eq!(home.read("settings.yaml"), text);
    assert_eq!(value(&*settings, CALLS), 3);

    settings.save(vec![unset(CALLS)]).await.unwrap();
    assert_eq!([home.read("settings.yaml"), home.read("preferences.yaml")], ["# note\n"; 2]);
    assert!(value(&*settings, CALLS).is_null());
}

#[tokio::test]
async fn one_bad_change_saves_none() {
    let home = Home::with(&[("settings.yaml", "# note\n")]);
    let (settings, _) = home.boot().await;
    let good = || SettingChange::set(&["agent-presets", "default"], "minimal");
    let refused = settings.save(vec![good(), SettingChange::set(CALLS, "many")]).await.unwrap_err();
    assert!(refused.to_string().starts_with("`agent-loop.maxParallelToolCalls`: "), "{refused}");
    let refused =
        settings.save(vec![good(), SettingChange::set(&["nothing", "a"], 1)]).await.unwrap_err();
    assert_eq!(refused.to_string(), "there is no row `nothing`");
    assert_eq!(home.read("settings.yaml"), "# note\n");
}

#[tokio::test]
async fn saving_writes_through_a_link_and_only_for_the_owner() {
    let home = Home::with(&[("dotfiles.yaml", "")]);
    let link = home.0.path().join("settings.yaml");
    symlink("dotfiles.yaml", &link).unwrap();
    home.boot().await.0.save(vec![SettingChange::set(CALLS, 3)]).await.unwrap();
    assert!(link.is_symlink());
    assert_eq!(home.read("dotfiles.yaml"), "agent-loop:\n  maxParallelToolCalls: 3\n");
    assert_eq!(link.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn writers_that_save_at_once_lose_nothing() {
    let home = Home::with(&[]);
    let (first, second) = (home.boot().await.0, home.boot().await.0);
    let save_many = async |settings: Arc<dyn Settings>, prefix: &str| {
        for index in 0..10 {
            let change = SettingChange::set(&["agent-loop", &format!("{prefix}{index}")], index);
            settings.save(vec![change]).await.unwrap();
        }
    };
    tokio::join!(save_many(first, "a"), save_many(second, "b"));
    assert_eq!(home.read("settings.yaml").lines().count(), 21);
}

#[tokio::test]
async fn a_save_does_not_apply_an_edit_that_the_model_could_have_made() {
    let home = Home::with(&[]);
    let (root, notices) = home.mount().await;
    root.get::<Composition>().unwrap().reach.note_step(home.0.path());
    let settings = root.get::<dyn Settings>().unwrap();
    settings.save(vec![SettingChange::set(CALLS, 2)]).await.unwrap();
    settings.refresh().await;
    assert!(notices.take().is_empty());

    home.write("preferences.yaml", "sandbox-policy: { workspaceRoot: / }\n");
    settings.save(vec![SettingChange::set(CALLS, 3)]).await.unwrap();
    settings.refresh().await;
    assert_eq!(value(&*settings, CALLS), 3);
    assert!(value(&*settings, &["sandbox-policy", "workspaceRoot"]).is_null());
    assert_eq!(notices.take().len(), 1);
}

#[tokio::test]
async fn a_bad_edit_by_hand_is_told_once_and_never_overwritten() {
    let home = Home::with(&[("settings.yaml", "agent-loop: { maxParallelToolCalls: 2 }\n")]);
    let (settings, notices) = home.boot().await;
    home.write("settings.yaml", "agent-loop:\n\tmaxParallelToolCalls: 4\n");
    settings.refresh().await;
    settings.refresh().await;
    let [notice] = notices.take().try_into().unwrap();
    assert!(notice.contains("settings.yaml:2: this line is indented with a tab"), "{notice}");
    assert_eq!(value(&*settings, CALLS), 2);
    assert!(settings.save(vec![SettingChange::set(CALLS, 3)]).await.is_err());
    assert!(home.read("settings.yaml").contains('\t'));

    home.write("settings.yaml", "agent-loop:\n  maxParallelToolCalls: 4\n");
    settings.refresh().await;
    assert_eq!(value(&*settings, CALLS), 4);
}
