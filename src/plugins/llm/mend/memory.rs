//! `$DSH_HOME/mended.json`, in which fixes outlive the process. Deleting it forgets them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::ServerFixes;
use crate::support::file;

pub struct Memory {
    pub path: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Route {
    /// The protocol and address. A route that has moved starts afresh.
    server: String,
    models: BTreeMap<String, ServerFixes>,
}

impl Memory {
    pub fn in_home(home: &Path) -> Self {
        Self { path: home.join("mended.json") }
    }

    pub fn recall(&self, route: &str, server: &str, model: &str) -> Option<ServerFixes> {
        self.routes().remove(route).filter(|it| it.server == server)?.models.remove(model)
    }

    pub fn keep(
        &self,
        route: &str,
        server: &str,
        model: &str,
        lasting: ServerFixes,
    ) -> io::Result<()> {
        let _lock = file::lock(self.path.parent().unwrap_or(&self.path))?;
        let mut routes = self.routes();
        let route = routes.entry(route.to_owned()).or_default();
        if route.server != server {
            *route = Route { server: server.to_owned(), models: BTreeMap::new() };
        }
        route.models.insert(model.to_owned(), lasting);
        file::replace(&self.path, &(serde_json::to_string_pretty(&routes)? + "\n"))
    }

    /// A file that cannot be read costs one refused request for each fix in it.
    fn routes(&self) -> BTreeMap<String, Route> {
        let text = file::read(&self.path).ok().flatten().unwrap_or_default();
        serde_json::from_str(file::without_bom(&text)).unwrap_or_default()
    }
}
