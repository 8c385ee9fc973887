//! Where a plugin's path really leads: to its own package, to its data folder, or out to the world.
//!
//! Upstream's plugins keep their data in `$DSH_HOME` or in a new hidden folder of the user's home.
//! Each gets a folder of its own in place of those, so it works and sees nothing of anyone else's.

use std::path::{Path, PathBuf};

use crate::plugins::script::engine::JsonImports;
use crate::plugins::script::imports;
use crate::seams::scripts::Script;
use crate::support::path::{expand, real, tidy};

const DATA: &str = "plugin-data";
/// In a data folder, what stands for the user's home.
const USER_HOME: &str = "user-home";
/// In the user's home, the folders that hold a folder for each program.
const SHARED: [&str; 4] = [".config", ".cache", ".local/share", ".local/state"];

pub struct Places {
    /// The package's folder, or the file of a plugin that has none.
    package: Option<PathBuf>,
    /// It stands for `$DSH_HOME`.
    pub data: PathBuf,
    home: PathBuf,
    user_home: PathBuf,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Place {
    Package {
        root: PathBuf,
        path: PathBuf,
    },
    /// `is_expected` says that the folder which it seems to lie in is there.
    Data {
        path: PathBuf,
        is_expected: bool,
    },
    World,
}

impl Places {
    /// Blocks.
    pub fn of(script: &Script, home: &Path, workspace: &Path) -> Self {
        let real_home = real(home);
        let package = match script {
            Script::Path(main) => Some(own_package(main, &real_home, workspace)),
            Script::Source(_) => None,
        };
        // Two plugins can have one name, but not one path. The home may be moved with all in it.
        let identity = match (script, &package) {
            (Script::Source(text), _) => text.as_bytes(),
            (_, package) => {
                let path = package.as_deref().unwrap_or(home);
                path.strip_prefix(&real_home).unwrap_or(path).as_os_str().as_encoded_bytes()
            }
        };
        let digest = blake3::hash(identity).to_hex();
        let name = package.as_deref().and_then(Path::file_stem).unwrap_or("draft".as_ref());
        let data = real_home.join(DATA).join(format!("{}-{}", name.display(), &digest[..16]));
        Self { package, data, home: home.to_owned(), user_home: expand("~".as_ref()) }
    }

    /// Blocks. `path` is absolute.
    pub fn find(&self, path: &Path, is_write: bool, workspace: &Path) -> Place {
        let path = tidy(path);
        let is_in_workspace = path.starts_with(workspace);
        let own = match self.below_home(&path) {
            // A worktree lies in the home.
            Some((home, _)) if is_in_workspace && !home.starts_with(workspace) => None,
            Some((_, inside)) => Some(self.data.join(inside)),
            None if is_in_workspace => None,
            None => self.for_user_home(&path, is_write),
        };
        if !is_write
            && !own.as_ref().is_some_and(|own| own.is_file())
            && let Some(root) = self.package_with(&path)
            && (own.is_none() || path.symlink_metadata().is_ok())
        {
            return Place::Package { root, path };
        }
        let Some(own) = own else { return Place::World };
        let is_expected = path.parent().is_some_and(|parent| {
            let is_in_package = self.package_with(parent).is_some() && parent.is_dir();
            is_in_package || self.shared_folders().any(|folder| folder == parent)
        });
        Place::Data { path: own, is_expected }
    }

    /// The home that holds `path`, by any of its names, and the rest of the path.
    fn below_home<'a>(&self, path: &'a Path) -> Option<(PathBuf, &'a Path)> {
        let homes = [self.home.clone(), real(&self.home), self.user_home.join(".dsh")];
        homes.into_iter().find_map(|home| path.strip_prefix(&home).ok().map(|rest| (home, rest)))
    }

    fn shared_folders(&self) -> impl Iterator<Item = PathBuf> {
        SHARED.iter().map(|folder| self.user_home.join(folder)).chain([self.user_home.clone()])
    }

    /// A program's folder that the user does not have, such as `~/.notes`, is the plugin's own. If
    /// the user makes it later, what the plugin has written there still comes first.
    fn for_user_home(&self, path: &Path, is_write: bool) -> Option<PathBuf> {
        let inside = path.strip_prefix(&self.user_home).ok()?;
        if !inside.as_os_str().as_encoded_bytes().starts_with(b".") {
            return None;
        }
        let shared =
            SHARED.iter().map(Path::new).find(|it| inside.starts_with(it) && inside != *it);
        let depth = shared.map_or(0, |shared| shared.iter().count()) + 1;
        let top: PathBuf = inside.iter().take(depth).collect();
        let mirror = self.data.join(USER_HOME);
        let is_the_users = self.user_home.join(&top).symlink_metadata().is_ok();
        let is_own = mirror.join(if is_write { &top } else { inside }).exists();
        (!is_the_users || is_own).then(|| mirror.join(inside))
    }

    /// The hidden files of a folder that the user linked, such as `.env`, are theirs.
    fn package_with(&self, path: &Path) -> Option<PathBuf> {
        let root = self.package.as_ref()?;
        let path = real(path);
        let inside = path.strip_prefix(root).ok()?;
        (root.starts_with(real(&self.home)) || !imports::is_hidden(inside)).then(|| root.clone())
    }
}

/// Blocks.
pub fn json_imports(main: &Path, home: &Path, workspace: &Path) -> JsonImports {
    let folder = imports::package_of(main);
    let home = real(home);
    if home.starts_with(folder) || real(&expand("~".as_ref())).starts_with(folder) {
        JsonImports::None
    } else if own_package(main, &home, workspace) == main {
        JsonImports::WrittenOut
    } else {
        JsonImports::Any
    }
}

/// A script that merely lies among other things, as in `plugins/` or in a project, owns only itself.
fn own_package(main: &Path, home: &Path, workspace: &Path) -> PathBuf {
    let folder = imports::package_of(main);
    let is_its_main = imports::main_of(folder, "").is_some_and(|it| it == main);
    let is_package = is_its_main || folder.join("package.json").is_file();
    let holds_others = home.starts_with(folder)
        || folder.ends_with("plugins")
        || folder.parent() == Some(&home.join("profiles"));
    let is_project = workspace.starts_with(folder) && !is_its_main;
    if is_package && !holds_others && !is_project { folder.to_owned() } else { main.to_owned() }
}
