//! Works out a [`SandboxPlan`] from the limits, the well-known places and what is on the disk.

use std::fs;
use std::path::{Path, PathBuf};

use super::git;
use super::places::{self, all};
use super::plan::{PathRights, SandboxPlan, is_barred, real, trace};
use crate::plugins::world::protocol::{Reads, WorkerLimits, expand};
use crate::seams::sandbox::Network;
use crate::support::repository::Repository;

pub struct SandboxPlanBuilder<'a> {
    plan: &'a mut SandboxPlan,
    limits: &'a WorkerLimits,
    /// What Workspace Write opens, as written.
    roots: Vec<PathBuf>,
    /// The roots with links resolved. A command may have been there, whatever the mode is now.
    tainted: Vec<PathBuf>,
    repositories: Vec<Repository>,
}

impl<'a> SandboxPlanBuilder<'a> {
    pub fn new(plan: &'a mut SandboxPlan, project: &[PathBuf], limits: &'a WorkerLimits) -> Self {
        let mut roots: Vec<_> =
            project.iter().chain(&limits.temp_roots).map(|root| expand(root)).collect();
        roots.extend(places::locate("$TMPDIR"));
        if limits.caches {
            roots.extend(caches(limits.writes));
        }
        roots.retain(|root| root.is_absolute());
        let tainted = roots.iter().map(|root| real(root)).collect();
        let mut this = Self { plan, limits, roots, tainted, repositories: Vec::new() };
        this.plan.project =
            project.iter().filter_map(|folder| this.trusted_path(&expand(folder))).collect();
        for folder in &this.plan.project {
            if let Some(repository) = Repository::holding(folder) {
                this.repositories.push(repository);
            }
        }
        for repository in &this.repositories {
            if let Some(storage) = &repository.storage {
                this.roots.push(storage.clone());
                this.tainted.push(storage.clone());
            }
        }
        this
    }

    /// Each step refines what those before it left.
    pub fn complete(mut self) {
        let limits = self.limits;
        if limits.reads == Reads::Workspace {
            self.wall_in();
        }
        let root_rights = if limits.writes { PathRights::Write } else { PathRights::Read };
        for root in std::mem::take(&mut self.roots) {
            self.open(&root, root_rights);
            self.plan.watched.push(root);
        }
        self.guard();
        let readable: Vec<_> = limits.readable.iter().map(|it| self.of_user(it)).collect();
        self.hide(PathRights::Secret, self.secrets(), &readable);
        for path in &readable {
            self.open(path, PathRights::Read);
        }
        self.close_services();
    }

    /// Closes all but the system, the roots and the toolchains to reading.
    fn wall_in(&mut self) {
        let is_system = |entry: &fs::DirEntry| {
            places::SYSTEM.iter().any(|name| entry.file_name() == *name)
                || entry.file_type().is_ok_and(|kind| kind.is_symlink())
        };
        let top =
            fs::read_dir("/").into_iter().flatten().flatten().filter(|entry| !is_system(entry));
        let homes = all(&["~", "/run/media"])
            .map(|home| real(&home))
            .filter(|home| home.parent().is_some());
        for path in top.map(|entry| entry.path()).chain(homes) {
            let opened = self.tainted.iter().any(|root| path.starts_with(root));
            if !opened && !self.plan.access(&path).is_hidden() {
                self.plan.rules.insert(path, PathRights::Outside);
            }
        }
        let skills = self.limits.own_home.join("skills");
        // Git would take what it cannot see of a worktree for deleted.
        let worktrees = self.repositories.iter().map(|it| it.top.clone());
        let more = Vec::from_iter(worktrees.chain(places::search_path()).chain([skills]));
        for path in all(places::TOOLCHAINS).chain(more) {
            self.open(&path, PathRights::Read);
        }
    }

    /// Only ever widens, and never through a link that a command could have made.
    fn open(&mut self, path: &Path, access: PathRights) {
        let Some((path, links)) = self.trusted(path) else { return };
        self.plan.links.extend(links);
        let now = self.plan.access(&path);
        let adds_writing = access == PathRights::Write && now != PathRights::Write;
        let widens = now.is_hidden() || adds_writing;
        if !widens {
            return;
        }
        if access == PathRights::Write {
            self.plan.rules.retain(|below, _| !below.starts_with(&path));
        }
        self.plan.rules.insert(path, access);
    }

    /// Where a path leads and the links on the way, unless a command could have made one of them.
    fn trusted(&self, path: &Path) -> Option<(PathBuf, Vec<PathBuf>)> {
        let (path, links) = trace(path);
        let is_suspect = |link: &PathBuf| self.tainted.iter().any(|root| link.starts_with(root));
        if links.iter().any(is_suspect) {
            return None;
        }
        Some((path, links))
    }

    fn trusted_path(&self, path: &Path) -> Option<PathBuf> {
        let (path, _links) = self.trusted(path)?;
        Some(path)
    }

    /// Makes configuration that lies in a writable folder read-only.
    fn guard(&mut self) {
        if !self.limits.writes {
            return;
        }
        let mut guarded = Vec::from_iter(all(places::USER_CONFIG));
        for folder in &self.plan.project {
            guarded.extend(places::AGENT_CONFIG.iter().map(|name| folder.join(name)));
            // Every commit writes in a `.git` folder, so that stays open. Any other `.git` says
            // where the repository is, and must not be redirected.
            let git = folder.join(".git");
            if !git.is_dir() {
                guarded.push(git);
            }
            guarded.extend([".git/config", ".git/hooks"].map(|name| folder.join(name)));
        }
        for repository in &self.repositories {
            let (controls, forbidden) = git::controls(repository);
            guarded.extend(controls);
            self.plan.forbidden.extend(forbidden);
        }
        guarded.retain(|path| self.plan.access(&real(path)) == PathRights::Write);
        self.plan.controls = guarded.iter().cloned().collect();
        // The next paths are guarded but are not among the controls: they change too often, and for
        // other reasons, for the user to be told.
        let protected = self.limits.protected.iter().map(|path| self.of_user(path));
        let homes = [self.limits.own_home.clone(), expand("~/.dsh".as_ref())];
        for written in Vec::from_iter(homes.into_iter().chain(protected).chain(guarded)) {
            let path = real(&written);
            if self.plan.access(&path) == PathRights::Write {
                self.restrict(path, PathRights::Guarded);
                self.plan.watched.push(written);
            }
        }
    }

    fn secrets(&self) -> Vec<PathBuf> {
        let mut secrets: Vec<_> = all(places::SECRETS).collect();
        for home in [self.limits.own_home.clone(), expand("~/.dsh".as_ref())] {
            secrets.extend(places::OWN_SECRETS.iter().map(|name| home.join(name)));
        }
        secrets.extend(self.limits.hidden.iter().map(|path| self.of_user(path)));
        for (place, words) in places::MIXED {
            let Some(path) = places::locate(place) else { continue };
            if !path.is_file() {
                continue;
            }
            let Ok(bytes) = fs::read(&path) else { continue };
            let text = String::from_utf8_lossy(&bytes);
            let holds_secret = words.iter().any(|word| text.contains(word));
            if holds_secret {
                secrets.push(path);
            }
        }
        secrets
    }

    fn close_services(&mut self) {
        let mut open: Vec<_> = self.limits.sockets.iter().map(|it| self.of_user(it)).collect();
        let named = open.clone();
        let mut closed: Vec<_> = all(places::SERVICES).collect();
        open.extend(all(places::USER_DATABASES));
        if self.limits.network == Network::On {
            open.extend(all(places::RESOLVERS));
        } else {
            closed.extend(all(places::RESOLVERS));
        }
        self.hide(PathRights::Service, closed, &open);
        for path in &named {
            self.open(path, PathRights::Read);
        }
        if self.limits.writes {
            open.extend(self.plan.project.iter().cloned());
        }
        self.plan.sockets = open.iter().filter_map(|path| self.trusted_path(path)).collect();
        self.plan.watched.extend(self.plan.sockets.clone());
        self.plan
            .watched
            .extend(places::MIXED.iter().filter_map(|(place, _)| places::locate(place)));
    }

    fn hide(&mut self, access: PathRights, paths: Vec<PathBuf>, except: &[PathBuf]) {
        let except: Vec<_> = except.iter().filter_map(|path| self.trusted_path(path)).collect();
        for written in paths {
            let path = real(&written);
            let is_excepted = except.contains(&path);
            // People link a file that they do not want kept to /dev/null, which must stay usable.
            let is_null_device = path.starts_with("/dev/null");
            if !is_excepted && !is_null_device {
                self.restrict(path, access);
                self.plan.watched.push(written);
            }
        }
    }

    /// Restricts `path` and all that is below it, except for the project's folders.
    fn restrict(&mut self, path: PathBuf, access: PathRights) {
        let SandboxPlan { rules, project, .. } = &mut *self.plan;
        if project.contains(&path) {
            return;
        }
        // A command could close a folder to have what is in it passed over, and then reopen it.
        let path = path.ancestors().find(|above| !is_barred(above)).unwrap_or(&path).to_owned();
        let inside: Vec<_> =
            project.iter().filter(|folder| folder.starts_with(&path)).cloned().collect();
        rules.retain(|ruled, rights| {
            let is_elsewhere = !ruled.starts_with(&path);
            let is_in_spared_folder = inside.iter().any(|folder| ruled.starts_with(folder));
            is_elsewhere || rights.is_hidden() || is_in_spared_folder
        });
        // Each project folder gets a rule of its own, so that it keeps the rights that it has now.
        for folder in inside {
            self.plan.rules.insert(folder.clone(), self.plan.access(&folder));
        }
        if !self.plan.access(&path).is_hidden() {
            self.plan.rules.insert(path, access);
        }
    }

    /// A path from the settings: absolute, under `~`, or in the workspace.
    fn of_user(&self, path: &Path) -> PathBuf {
        self.plan.project.first().map_or(Path::new("/"), PathBuf::as_path).join(expand(path))
    }
}

/// Only what exists can be opened, so the caches of the programs that are installed are made.
fn caches(create: bool) -> Vec<PathBuf> {
    let search_path = places::search_path();
    let mut found = Vec::new();
    for (program, folders) in places::CACHES {
        let installed = || search_path.iter().any(|folder| folder.join(program).exists());
        for folder in all(folders) {
            if create && !folder.exists() && installed() {
                // The program will say so itself if this failed.
                let _ = fs::create_dir_all(&folder);
            }
            found.push(folder);
        }
    }
    found.extend(all(places::CACHE_LOCKS));
    found
}
