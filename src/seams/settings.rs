//! The user's settings: one section to a row, merged over that row's config.

use async_trait::async_trait;
use schemars::Schema;
use serde_json::Value;

use crate::kernel::Service;

#[async_trait]
pub trait Settings: Send + Sync {
    /// Every enabled row that has something to configure, in the order composed.
    fn sections(&self) -> Vec<SettingsSection>;

    /// The config of every enabled row. It is far cheaper than [`Self::sections`].
    fn configs(&self) -> Vec<Value>;

    /// What holds at a path as [`SettingChange`] has it, but for a project's settings. A list that
    /// is saved must grow from this, or a project's items would become the user's. It may be `null`.
    fn own(&self, path: &[String]) -> Value;

    /// Checks the changes, saves them around the user's comments and applies them.
    /// On `Err` nothing has changed.
    async fn save(&self, changes: Vec<SettingChange>) -> anyhow::Result<()>;

    /// Applies edits made by hand, if there are any. Bad ones give a notice and change nothing.
    async fn refresh(&self);
}

impl Service for dyn Settings {
    const NAME: &str = "settings";
}

#[derive(Clone)]
pub struct SettingsSection {
    /// The row's id.
    pub id: String,
    pub about: &'static str,
    pub schema: Schema,
    /// The row's config with the settings merged in. Defaults are in the schema.
    pub value: Value,
}

pub struct SettingChange {
    /// The section's id, then keys.
    pub path: Vec<String>,
    /// `None` goes back to the default.
    pub value: Option<Value>,
}

impl SettingChange {
    pub fn set(path: &[&str], value: impl Into<Value>) -> Self {
        Self { path: path.iter().map(|&key| key.to_owned()).collect(), value: Some(value.into()) }
    }
}
