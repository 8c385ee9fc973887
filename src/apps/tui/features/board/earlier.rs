//! Stored sessions as the board knows them: all by their headers, and some by what they say.

use std::collections::HashMap;

use super::live::clean;
use super::place::Place;
use crate::apps::tui::state::session_preview::SessionPreview;
use crate::core::session::{SessionStore, Stored};
use crate::log::Header;

pub struct Earlier {
    pub stored: Stored,
    /// It belongs to this repository, or to this folder where there is none.
    pub is_near: bool,
}

/// Blocks. The most recently used come first.
pub fn list(store: &dyn SessionStore, place: &Place) -> anyhow::Result<Vec<Earlier>> {
    let mut folders = HashMap::new();
    let mut sessions = Vec::new();
    for stored in store.list(None)? {
        if !stored.header.is_subagent() {
            let folder = &stored.header.cwd;
            let is_near = *folders.entry(folder.clone()).or_insert_with(|| place.takes_in(folder));
            sessions.push(Earlier { stored, is_near });
        }
    }
    Ok(sessions)
}

#[derive(Default)]
pub struct Summary {
    pub title: String,
    pub preview: SessionPreview,
}

impl Summary {
    /// Blocks.
    pub fn read(store: &dyn SessionStore, header: &Header) -> Self {
        let preview = SessionPreview::read(store, header);
        // A branch starts with its parent's title, which would not tell the two apart.
        let inherited = header.parent_session.as_ref().and_then(|parent| store.title(parent));
        let own = store.title(&header.id).filter(|title| Some(title) != inherited.as_ref());
        Self { title: clean(&own.unwrap_or_else(|| preview.name())), preview }
    }
}
