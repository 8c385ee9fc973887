//! The theme selector. The screen takes on each theme as the user moves over it.

use std::sync::Arc;

use anyhow::anyhow;

use crate::apps::tui::render::diff;
use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::state::command::Command;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::launch::Launch;
use crate::seams::settings::{SettingChange, Settings};
use crate::support::task;

const SAMPLE: &str = r#"@@ -40,4 +40,4 @@
 fn backoff(clock: &Clock, tries: u32) -> Duration {
     // Doubles each time.
-    log("retry", Instant::now(), 2 << tries)
+    log("retry", clock.now(), 2 << tries)
 }
"#;

#[derive(Clone)]
pub struct Themes {
    launch: Arc<Launch>,
    settings: Arc<dyn Settings>,
}

type Loaded = (String, Result<Theme, String>);

impl Plugin for Themes {
    const NAME: &str = "tui-themes";
    const ABOUT: &str = "Previews and switches themes";
    type Inject = (Arc<Ui>, Arc<Launch>, Arc<dyn Settings>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (ui, launch, settings): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let select = Command::flow(
            "choose.theme",
            "Choose the theme",
            Self { launch, settings },
            Self::select,
        );
        ui.add(ctx, [select.slash("theme", "[name]")])
    }
}

impl Themes {
    async fn select(self, screen: Screen, typed: String) -> anyhow::Result<()> {
        let (folder, look) = (self.launch.home.join(Theme::FOLDER), screen.lock().look);
        let names = (!typed.is_empty()).then(|| vec![typed]);
        let named = names.is_some();
        let loading = task::spawn_blocking(move || {
            let load = |name: String| {
                let theme = Theme::load(&name, &folder, look).map_err(|error| error.to_string());
                (name, theme)
            };
            Vec::from_iter(names.unwrap_or_else(|| Theme::names(&folder)).into_iter().map(load))
        });
        let Some(mut themes) = screen.wait("Reading themes", loading).await.transpose()? else {
            return Ok(());
        };
        let chosen = if named { themes.pop() } else { self.ask(&screen, themes).await };
        let Some((name, theme)) = chosen else { return Ok(()) };
        let theme = theme.map_err(|error| anyhow!(error))?;
        screen.with(|state| state.theme = theme);
        let saving = self.settings.save(vec![SettingChange::set(&["tui", "theme"], name.as_str())]);
        screen.run_to_completion("Saving", saving).await?;
        screen.tell(Tone::Info, format!("Theme: {name}"));
        Ok(())
    }

    async fn ask(&self, screen: &Screen, themes: Vec<Loaded>) -> Option<Loaded> {
        let section = self.settings.sections().into_iter().find(|section| section.id == "tui")?;
        let current = section.value["theme"].as_str().unwrap_or(Theme::DEFAULT);
        let item = |(name, theme): Loaded| {
            let aside = if theme.is_ok() { "" } else { "broken" };
            Item::new((name.clone(), theme), &name).current(name == current).aside(aside)
        };
        let picker =
            Picker::new("Theme", themes.into_iter().map(item)).searchable().preview(sample);
        let picker = picker.on_move(|(_, theme), around| {
            if let Ok(theme) = theme {
                *around.theme = theme.clone();
            }
        });
        let before = screen.lock().theme.clone();
        let picked = screen.ask(picker).await;
        screen.with(|state| state.theme = before);
        Some(picked?.value)
    }
}

fn sample((_, theme): &Loaded, canvas: &Canvas) -> Lines {
    match theme {
        Ok(theme) => diff::render("sample.rs", SAMPLE, canvas.width, theme, canvas.highlighter),
        Err(error) => canvas.paragraph("".into(), "error", error),
    }
}
