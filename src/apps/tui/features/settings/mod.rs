//! Browses and changes the settings. Every form comes from the schema of a plugin's own config.

mod schema;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ratatui::text::Line;
use serde_json::Value;

use self::schema::{Setting, SettingKind, settings_of, spell};
use crate::apps::tui::state::attention::Attention;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Field, FormDialog, Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::settings::{SettingChange, Settings};
use crate::support::task;

/// Edits made by hand are looked for when the user comes back, so that nothing polls.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct SettingsBrowser(Arc<dyn Settings>);

impl Plugin for SettingsBrowser {
    const NAME: &str = "tui-settings";
    const ABOUT: &str = "Browses and changes the settings";
    type Inject = (Arc<Ui>, Arc<dyn Settings>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (ui, settings): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        let (looked, watched) = (Mutex::new(Instant::now()), settings.clone());
        ctx.on(move |_: &Attention| {
            let mut looked = looked.lock();
            if looked.elapsed() >= LOOK_AGAIN {
                *looked = Instant::now();
                let settings = watched.clone();
                task::spawn(async move { settings.refresh().await });
            }
        });
        let browse =
            Command::flow("choose.settings", "Change the settings", Self(settings), Self::browse);
        ui.add(ctx, [browse.keys(&["f6", "ctrl+x ,"]).slash("settings", "[search]")])
    }
}

impl SettingsBrowser {
    async fn browse(self, screen: Screen, mut query: String) -> anyhow::Result<()> {
        let mut last = Vec::new();
        loop {
            let mut sections = self.0.sections();
            // The screen's own come first: they are what most people came for.
            sections.sort_by_key(|section| !section.id.starts_with("tui"));
            let item = |setting: Setting| {
                let (name, about, value) = (setting.name(), setting.about.clone(), setting.shown());
                let aside = if setting.value.is_some() { "set" } else { "" };
                Item::new(setting, &name).detail(&value).aside(aside).keywords(&about)
            };
            let picker = Picker::new("Settings", sections.iter().flat_map(settings_of).map(item))
                .resumed(&query, |setting| setting.path == last)
                .preview(explain);
            let Some(picked) = screen.ask(picker).await else { return Ok(()) };
            (query, last) = (picked.query, picked.value.path.clone());
            self.edit(&screen, &picked.value).await?;
        }
    }

    async fn edit(&self, screen: &Screen, setting: &Setting) -> anyhow::Result<()> {
        let save = async |value| {
            let saving = self.0.save(vec![SettingChange { path: setting.path.clone(), value }]);
            screen.run_to_completion("Saving", saving).await
        };
        match &setting.kind {
            SettingKind::Switch => {
                save(Some((setting.effective() != Some(&Value::Bool(true))).into())).await
            }
            SettingKind::OneOf(values) => {
                let offered = values.iter().map(|it| {
                    Item::new(Some(it.clone()), &spell(it))
                        .current(setting.value.as_ref() == Some(it))
                });
                let unset = Item::new(None, "default")
                    .detail(&setting.default.as_ref().map(spell).unwrap_or_default());
                let picker = Picker::new(
                    &setting.name(),
                    offered.chain([unset.current(setting.value.is_none())]),
                );
                match screen.ask(picker).await {
                    Some(picked) => save(picked.value).await,
                    None => Ok(()),
                }
            }
            SettingKind::Text | SettingKind::Yaml => {
                let (mut text, mut error) = (setting.editable(), String::new());
                loop {
                    let field = Field::new("", &text).placeholder("empty for the default");
                    let form = FormDialog::new(&setting.name(), [field])
                        .intro(&setting.about)
                        .error(&error);
                    let Some([typed]) = screen.ask(form).await else { return Ok(()) };
                    let saved = match setting.parse(&typed) {
                        Ok(value) => save(value).await,
                        Err(error) => Err(error),
                    };
                    let Err(refused) = saved else { return Ok(()) };
                    (text, error) = (typed, format!("{refused:#}"));
                }
            }
        }
    }
}

fn explain(setting: &Setting, canvas: &Canvas) -> Lines {
    let default = setting.default.as_ref().filter(|_| setting.value.is_some());
    let default = default.map(|value| format!(" The default is {}.", spell(value)));
    canvas.paragraph(
        Line::default(),
        "muted",
        &format!("{}{}", setting.about, default.unwrap_or_default()),
    )
}
