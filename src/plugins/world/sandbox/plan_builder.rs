//! Works out a [`SandboxPlan`] from the limits, the well-known places and what is on the disk.

use std::fs;
use std::path::{Path, PathBuf};

use super::git::Repository;
use super::places::{self, all};
use super::plan::{PathRights, SandboxPlan, is_barred, real, trace};
use crate::plugins::world::protocol::{Reads, WorkerLimits, expand};
use crate::seams::sandbox::Network;

pub struct SandboxPlanBuilder<'a> {
    plan: &'a mut SandboxPlan,
    limits: &'a WorkerLimits,
    /// What Workspace Write opens, as written.
    roots: Vec<PathBuf>,
    /// The same, without links. A command may have been there, whatever the mode is now.
    tainted: Vec<PathBuf>,
    repositories: Vec<Repository>,
}

impl<'a> SandboxPlanBuilder<'a> {
    pub fn new(plan: &'a mut SandboxPlan, project: &[PathBuf], limits: &'a WorkerLimits) -> Self {
        let mut roots =
            Vec::from_iter(project.iter().chain(&limits.temp_roots).map(|it| expand(it)));
        roots.extend(places::locate("$TMPDIR"));
        roots.extend(if limits.caches { caches(limits.writes) } else { Vec::new() });
        roots.retain(|root| root.is_absolute());
        let tainted = roots.iter().map(|root| real(root)).collect();
        let mut this = Self { plan, limits, roots, tainted, repositories: Vec::new() };
        this.plan.project =
            project.iter().filter_map(|folder| Some(this.trusted(&expand(folder))?.0)).collect();
        this.repositories.extend(this.plan.project.iter().filter_map(|it| Repository::holding(it)));
        for storage in this.repositories.iter().filter_map(|it| it.storage.as_ref()) {
            this.roots.push(storage.clone());
            this.tainted.push(storage.clone());
        }
        this
    }

    /// Each step refines what those before it left.
    pub fn complete(mut self) {
        let limits = self.limits;
        if limits.reads == Reads::Workspace {
            self.wall_in();
        }
        for root in std::mem::take(&mut self.roots) {
            self.open(&root, if limits.writes { PathRights::Write } else { PathRights::Read });
            self.plan.watched.push(root);
        }
        self.guard();
        let readable: Vec<_> = limits.readable.iter().map(|it| self.of_user(it)).collect();
        self.hide(PathRights::Secret, self.secrets(), &readable);
        readable.iter().for_each(|path| self.open(path, PathRights::Read));
        self.close_services();
    }

    fn wall_in(&mut self) {
        let is_system = |entry: &fs::DirEntry| {
            places::SYSTEM.iter().any(|name| entry.file_name() == *name)
                || entry.file_type().is_ok_and(|kind| kind.is_symlink())
        };
        let top = fs::read_dir("/").into_iter().flatten().flatten().filter(|it| !is_system(it));
        let homes =
            all(&["~", "/run/media"]).map(|it| real(&it)).filter(|it| it.parent().is_some());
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
        if now.is_hidden() || access == PathRights::Write && now != PathRights::Write {
            self.plan
                .rules
                .retain(|below, _| !(access == PathRights::Write && below.starts_with(&path)));
            self.plan.rules.insert(path, access);
        }
    }

    fn trusted(&self, path: &Path) -> Option<(PathBuf, Vec<PathBuf>)> {
        let (path, links) = trace(path);
        let suspect = |link: &PathBuf| self.tainted.iter().any(|root| link.starts_with(root));
        (!links.iter().any(suspect)).then_some((path, links))
    }

    fn guard(&mut self) {
        if !self.limits.writes {
            return;
        }
        let mut guarded = Vec::from_iter(all(places::USER_CONFIG));
        for folder in &self.plan.project {
            guarded.extend(places::AGENT_CONFIG.iter().map(|name| folder.join(name)));
            // A folder is written by every commit. Anything else there says where the folder is.
            guarded.extend(Some(folder.join(".git")).filter(|git| !git.is_dir()));
            guarded.extend([".git/config", ".git/hooks"].map(|name| folder.join(name)));
        }
        for repository in &self.repositories {
            let (controls, forbidden) = repository.controls();
            guarded.extend(controls);
            self.plan.forbidden.extend(forbidden);
        }
        guarded.retain(|path| self.plan.access(&real(path)) == PathRights::Write);
        self.plan.controls = guarded.iter().cloned().collect();
        // These change too often, and for other reasons, for the user to be told.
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
        secrets.extend(places::MIXED.iter().filter_map(|(place, words)| {
            let path = places::locate(place).filter(|path| path.is_file())?;
            let text = String::from_utf8_lossy(&fs::read(&path).ok()?).into_owned();
            words.iter().any(|word| text.contains(word)).then_some(path)
        }));
        secrets
    }

    fn close_services(&mut self) {
        let mut open: Vec<_> = self.limits.sockets.iter().map(|it| self.of_user(it)).collect();
        let named = open.clone();
        let mut closed: Vec<_> = all(places::SERVICES).collect();
        open.extend(all(places::USER_DATABASES));
        if self.limits.network == Network::On { &mut open } else { &mut closed }
            .extend(all(places::RESOLVERS));
        self.hide(PathRights::Service, closed, &open);
        named.iter().for_each(|path| self.open(path, PathRights::Read));
        let open = open.iter().chain(self.plan.project.iter().filter(|_| self.limits.writes));
        self.plan.sockets = open.filter_map(|path| Some(self.trusted(path)?.0)).collect();
        self.plan.watched.extend(self.plan.sockets.clone());
        self.plan.watched.extend(places::MIXED.iter().filter_map(|it| places::locate(it.0)));
    }

    fn hide(&mut self, access: PathRights, paths: Vec<PathBuf>, except: &[PathBuf]) {
        let except: Vec<_> = except.iter().filter_map(|it| Some(self.trusted(it)?.0)).collect();
        for written in paths {
            let path = real(&written);
            // People link a file that they do not want kept to /dev/null.
            if !except.contains(&path) && !path.starts_with("/dev/null") {
                self.restrict(path, access);
                self.plan.watched.push(written);
            }
        }
    }

    /// Takes in all that is below `path`, but for the project's folders.
    fn restrict(&mut self, path: PathBuf, access: PathRights) {
        let SandboxPlan { rules, project, .. } = &mut *self.plan;
        if project.contains(&path) {
            return;
        }
        // A command could close a folder to have what is in it passed over, and then reopen it.
        let path = path.ancestors().find(|it| !is_barred(it)).unwrap_or(&path).to_owned();
        let kept =
            |below: &Path| project.iter().any(|it| below.starts_with(it) && it.starts_with(&path));
        rules.retain(|below, rule| !below.starts_with(&path) || rule.is_hidden() || kept(below));
        let inside: Vec<_> = project.iter().filter(|it| it.starts_with(&path)).cloned().collect();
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
    let (search_path, mut found) = (places::search_path(), Vec::new());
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
