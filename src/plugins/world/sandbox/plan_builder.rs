//! Works out a [`SandboxPlan`] from the limits, the well-known places and what is on the disk.

use std::fs;
use std::path::{Path, PathBuf};

use super::places::{self, PLACES, all};
use super::plan::{PathRights, SandboxPlan, is_barred, real, trace};
use super::{caches, git, masked_files};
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
    shared_caches: Vec<PathBuf>,
    private_caches: Option<PathBuf>,
}

impl<'a> SandboxPlanBuilder<'a> {
    pub fn new(plan: &'a mut SandboxPlan, project: &[PathBuf], limits: &'a WorkerLimits) -> Self {
        let mut roots: Vec<_> =
            project.iter().chain(&limits.temp_roots).map(|root| expand(root)).collect();
        roots.extend(places::locate("$TMPDIR"));
        let shared_caches = if limits.caches { caches::shared(limits.writes) } else { Vec::new() };
        let private_caches =
            if limits.caches && limits.writes { caches::private_root() } else { None };
        roots.extend(shared_caches.iter().chain(&private_caches).cloned());
        roots.retain(|root| root.is_absolute());
        let tainted = roots.iter().map(|root| real(root)).collect();
        let repositories = Vec::new();
        let mut this =
            Self { plan, limits, roots, tainted, repositories, shared_caches, private_caches };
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
        if limits.writes {
            self.guard();
            self.guard_repositories();
            self.plan.devices = all(&PLACES.devices).filter(|device| device.exists()).collect();
        }
        let readable: Vec<_> = limits.readable.iter().map(|it| self.of_user(it)).collect();
        self.close_own_homes(&readable);
        self.plan.hidden = limits.hidden.iter().map(|path| self.of_user(path)).collect();
        let stores = all(&PLACES.credentials).chain(all(&PLACES.private));
        self.hide(PathRights::Secret, stores.chain(self.plan.hidden.clone()).collect(), &readable);
        self.mask_mixed_files(&readable);
        for path in &readable {
            self.open(path, PathRights::Read);
        }
        self.close_services();
        if let Some(root) = self.private_caches.as_deref().and_then(|root| self.trusted_path(root))
        {
            caches::plan_private(self.plan, &root, &self.shared_caches);
        }
    }

    /// Closes all but the system, the roots and the toolchains to reading.
    fn wall_in(&mut self) {
        let is_system = |entry: &fs::DirEntry| {
            PLACES.system.iter().any(|name| entry.file_name() == **name)
                || entry.file_type().is_ok_and(|kind| kind.is_symlink())
        };
        let top =
            fs::read_dir("/").into_iter().flatten().flatten().filter(|entry| !is_system(entry));
        let homes = [expand("~".as_ref()), "/run/media".into()]
            .into_iter()
            .map(|home| real(&home))
            .filter(|home| home.parent().is_some());
        for path in top.map(|entry| entry.path()).chain(homes) {
            let opened = self.tainted.iter().any(|root| path.starts_with(root));
            if !opened && !self.plan.access(&path).is_hidden() {
                self.plan.rules.insert(path, PathRights::Outside);
            }
        }
        // Git would take what it cannot see of a worktree for deleted.
        let worktrees = self.repositories.iter().map(|it| it.top.clone());
        let more = Vec::from_iter(worktrees.chain(places::search_path()));
        for path in all(&PLACES.toolchains).chain(more) {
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
            self.plan.remove_rules_within(&path, |_, _| true);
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

    fn own_homes(&self) -> [PathBuf; 2] {
        [self.limits.own_home.clone(), expand("~/.dsh".as_ref())]
    }

    /// Keeps commands from changing what runs outside the sandbox, where it lies in a writable folder.
    fn guard(&mut self) {
        let mut controls = Vec::from_iter(all(&PLACES.user_controls));
        for folder in &self.plan.project {
            controls.extend(PLACES.project_controls.iter().map(|name| folder.join(name)));
        }
        for home in self.own_homes() {
            controls.extend(PLACES.own_controls.iter().map(|name| home.join(name)));
        }
        controls.extend(self.limits.outside_code.iter().cloned());
        let protected: Vec<_> = self.limits.protected.iter().map(|it| self.of_user(it)).collect();
        let writable = controls.iter().chain(&protected).filter(|it| self.plan.is_writable(it));
        self.plan.controls = writable.cloned().collect();

        // A mount in a worktree would make a checkout stop half-way, and say that it had succeeded.
        controls.extend(self.repositories.iter().filter_map(git::hooks_path));
        controls.extend(self.repositories.iter().flat_map(git::linked_hooks));
        for path in controls {
            self.guard_path(path, git::is_in_worktree);
        }
        for path in protected {
            self.guard_path(path, git::is_tracked);
        }
        for path in all(&PLACES.programs) {
            self.guard_path(path, |_| false);
        }
    }

    fn guard_repositories(&mut self) {
        // Every commit writes in a `.git` folder, so that stays open. Any other `.git` says where
        // the repository is, and must not be redirected.
        for entry in Vec::from_iter(self.plan.project.iter().map(|folder| folder.join(".git"))) {
            if !entry.is_dir() {
                self.guard_path(entry, |_| false);
            }
        }
        let mut guarded = Vec::new();
        for repository in &self.repositories {
            if repository.storage.is_some() {
                // Only what exists can be mounted. If this fails, so would a command.
                let _ = fs::create_dir(repository.common.join("hooks"));
            }
            for folder in git::folders(repository) {
                // A new `commondir` file would send git elsewhere for its config and hooks.
                let redirect = folder.join("commondir");
                if redirect.exists() {
                    guarded.push(redirect);
                } else {
                    self.plan.forbidden.push(redirect);
                }
                guarded.push(folder.join("hooks"));
            }
        }
        for path in guarded {
            self.guard_path(path, git::is_in_worktree);
        }
    }

    fn guard_path(&mut self, written: PathBuf, git_may_change: fn(&Path) -> bool) {
        let path = real(&written);
        if self.plan.access(&path) != PathRights::Write {
            return;
        }
        if git_may_change(&path) {
            self.restrict(path, PathRights::Restored);
        } else {
            self.restrict(path, PathRights::Guarded);
            self.plan.watched.push(written);
        }
    }

    /// Closes `$DSH_HOME` whole, and then opens the few parts that a command has a use for.
    fn close_own_homes(&mut self, readable: &[PathBuf]) {
        self.hide(PathRights::Secret, self.own_homes().into(), readable);
        // They are closed even if the home is itself the workspace.
        let keys = self
            .own_homes()
            .map(|home| [".credentials.yaml", ".env", "hosts"].map(|it| home.join(it)));
        self.hide(PathRights::Secret, keys.concat(), readable);
        // In a worktree of ours the workspace may be a subfolder, and git needs to see the rest.
        let ours = real(&self.limits.own_home).join("worktrees");
        let tops = self.repositories.iter().map(|repository| repository.top.clone());
        for top in Vec::from_iter(tops.filter(|top| top.starts_with(&ours) && *top != ours)) {
            self.open(&top, PathRights::Read);
        }
        let parts = PLACES.own_readable.iter().map(|name| self.limits.own_home.join(name));
        for path in Vec::from_iter(parts.chain(self.limits.saved_output.iter().cloned())) {
            // No command could have made a link in a folder that is closed to it.
            let (path, links) = trace(&path);
            if self.plan.access(&path).is_hidden() {
                self.plan.rules.insert(path.clone(), PathRights::Read);
            }
            self.plan.links.extend(links);
            self.plan.watched.push(path);
        }
    }

    fn mask_mixed_files(&mut self, readable: &[PathBuf]) {
        let folder = places::own_folder().and_then(|own| self.trusted_path(&own.join("masked")));
        for mixed in &PLACES.mixed {
            self.plan.mixed_files.extend(places::locate(&mixed.file));
            let Some(masked) = masked_files::mask(mixed, folder.as_deref()) else { continue };
            if readable.iter().any(|path| masked.original.starts_with(real(path))) {
                continue;
            }
            let is_replaced_everywhere = !masked.variables.is_empty();
            if is_replaced_everywhere || masked.copy.is_none() {
                self.restrict(masked.original.clone(), PathRights::Secret);
            }
            self.plan.masked.push(masked);
        }
        if let Some(folder) = folder.filter(|_| !self.plan.masked.is_empty()) {
            self.open(&folder, PathRights::Read);
            self.guard_path(folder, |_| false);
        }
    }

    fn close_services(&mut self) {
        let mut open: Vec<_> = self.limits.sockets.iter().map(|it| self.of_user(it)).collect();
        let named = open.clone();
        let mut closed: Vec<_> = all(&PLACES.services).collect();
        open.extend(all(&PLACES.user_databases));
        if self.limits.network == Network::On {
            open.extend(all(&PLACES.resolvers));
        } else {
            closed.extend(all(&PLACES.resolvers));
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
        let project = &self.plan.project;
        if project.contains(&path) {
            return;
        }
        // A command could close a folder to have what is in it passed over, and then reopen it.
        let path = path.ancestors().find(|above| !is_barred(above)).unwrap_or(&path).to_owned();
        let inside: Vec<_> =
            project.iter().filter(|folder| folder.starts_with(&path)).cloned().collect();
        self.plan.remove_rules_within(&path, |ruled, rights| {
            let is_in_spared_folder = inside.iter().any(|folder| ruled.starts_with(folder));
            !rights.is_hidden() && !is_in_spared_folder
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
