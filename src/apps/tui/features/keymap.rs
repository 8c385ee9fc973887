//! The `keymap` section of the settings: a command's id, and the keys that replace its own.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::apps::tui::input::Chord;
use crate::apps::tui::state::events::UiStarted;
use crate::apps::tui::state::ui::Ui;
use crate::kernel::{Context, Plugin};
use crate::seams::launch::Notices;
use crate::support::spelling::guess_or;

#[derive(Deserialize, JsonSchema)]
#[schemars(with = "std::collections::BTreeMap<String, Vec<String>>")]
pub struct Config(IndexMap<String, Keys>);

/// One key or a list of them. Null leaves the command without any.
struct Keys(Vec<Chord>);

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let listed = match Value::deserialize(deserializer)? {
            Value::Null => Vec::new(),
            Value::Array(keys) => keys,
            key => vec![key],
        };
        // YAML reads a bare digit as a number.
        let parse = |key: &Value| key.as_str().map_or_else(|| key.to_string().parse(), str::parse);
        listed.iter().map(parse).collect::<Result<_, _>>().map(Self).map_err(D::Error::custom)
    }
}

#[derive(Clone)]
pub struct UserKeymap {
    ui: Arc<Ui>,
    notices: Arc<Notices>,
    ids: Arc<[String]>,
}

impl Plugin for UserKeymap {
    const NAME: &str = "keymap";
    const ABOUT: &str = "Gives commands the keys that the user chose";
    type Inject = (Arc<Ui>, Arc<Notices>);
    type Config = Config;

    async fn apply(
        ctx: &Context,
        (ui, notices): Self::Inject,
        Config(keys): Config,
    ) -> anyhow::Result<()> {
        let this = Self { ui, notices, ids: keys.keys().cloned().collect() };
        this.ui.rebind(ctx, keys.into_iter().map(|(id, keys)| (id, keys.0)).collect())?;
        // Before the screen is up, other rows may still be adding their commands.
        if this.ui.screen().is_some() {
            this.report_unknown();
        }
        ctx.on_serial(this, |this: Self, _: Arc<UiStarted>| async move {
            this.report_unknown();
            None
        });
        Ok(())
    }
}

impl UserKeymap {
    fn report_unknown(&self) {
        let keymap = self.ui.keymap();
        let known: Vec<_> = keymap.all().iter().map(|bound| bound.command.id.as_str()).collect();
        for id in self.ids.iter().filter(|id| !known.contains(&id.as_str())) {
            let advice = guess_or(id, known.iter().copied(), "/help lists the ids");
            self.notices.post(format!("keymap: there is no command `{id}`; {advice}"));
        }
    }
}
