//! What a plugin shows the user, whatever the app: status items, simple panes and news.
//!
//! All are seen by scope, so those of a mode come and go with it. The model sees none of them.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::core::agent::Agent;
use crate::kernel::{Context, Emit, Event, Registry, Service};

#[derive(Default)]
pub struct Display {
    /// The first row of each goes in the status line.
    pub status: Registry<Arc<View>>,
    pub panes: Registry<Arc<View>>,
}

impl Service for Display {
    const NAME: &str = "display";
}

/// Text that its plugin replaces when it likes, so that drawing never waits for a plugin.
pub struct View {
    pub title: String,
    rows: Mutex<Arc<[Vec<Span>]>>,
    /// Hears the characters that are typed in a pane. It must not block.
    pub on_key: Option<KeyListener>,
    ctx: Context,
}

type KeyListener = Box<dyn Fn(Arc<Agent>, char) + Send + Sync>;

#[derive(Deserialize)]
pub struct Span {
    pub text: String,
    /// One of the theme's scopes: `accent`, `muted`, `error`.
    #[serde(default)]
    pub style: String,
}

impl View {
    pub fn new(ctx: &Context, title: String) -> Self {
        let ending = ctx.clone();
        ctx.defer(async move { ending.emit(&Shown::Changed) });
        Self { title, rows: Mutex::default(), on_key: None, ctx: ctx.clone() }
    }

    pub fn rows(&self) -> Arc<[Vec<Span>]> {
        self.rows.lock().clone()
    }

    pub fn set(&self, rows: Vec<Vec<Span>>) {
        *self.rows.lock() = rows.into();
        self.ctx.emit(&Shown::Changed);
    }
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shown {
    Changed,
    /// The pane of that name asks to be opened.
    Open(String),
    /// A line for the transcript.
    Say(String),
}

impl Event for Shown {
    const NAME: &str = "display/shown";
}

impl Emit for Shown {}
