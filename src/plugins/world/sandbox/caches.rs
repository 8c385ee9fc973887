//! The caches that Workspace Write opens.
//!
//! Downloads are shared with the user. A cache that holds programs is not, since the user would run
//! them outside the sandbox later: its tool is pointed at a private folder instead.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::places::{self, PLACES, all};
use super::plan::SandboxPlan;
use crate::support::file::create_folder;

/// Only what exists can be opened, so with `create` the caches of installed programs are made.
pub fn shared(create: bool) -> Vec<PathBuf> {
    let search_path = places::search_path();
    let mut found = Vec::new();
    for (program, folders) in &PLACES.shared_caches {
        let installed = || search_path.iter().any(|folder| folder.join(program).exists());
        for folder in all(folders) {
            if create && !folder.exists() && installed() {
                // The program will say so itself if this failed.
                let _ = fs::create_dir_all(&folder);
            }
            found.push(folder);
        }
    }
    found.extend(all(&PLACES.shared_if_present));
    found
}

/// `None` if it cannot be made. Tools then find their usual folders, and cannot write there.
pub fn private_root() -> Option<PathBuf> {
    let root = places::own_folder()?.join("caches");
    create_folder(&root).ok().map(|()| root)
}

/// Adds the variables that lead tools to their folders in `root`, and the links that those need.
pub fn plan_private(plan: &mut SandboxPlan, root: &Path, shared: &[PathBuf]) {
    for (variable, installed) in &PLACES.private_caches {
        let Some(usual) = places::locate(&format!("${variable}")) else { continue };
        if plan.is_writable(&usual) {
            continue;
        }
        let private = root.join(variable.to_ascii_lowercase());
        let installed = installed.iter().flat_map(|pattern| places::matches(&usual.join(pattern)));
        for target in shared.iter().cloned().chain(installed) {
            if let Ok(inside) = target.strip_prefix(&usual)
                && target.exists()
            {
                let shown = plan.masked_copy_of(&target).unwrap_or(&target).to_owned();
                plan.cache_links.push((private.join(inside), shown));
            }
        }
        plan.variables.insert(variable.clone(), Some(private.display().to_string()));
    }
    for variable in &PLACES.overruled_variables {
        if places::locate(&format!("${variable}")).is_some_and(|it| !plan.is_writable(&it)) {
            plan.variables.insert(variable.clone(), None);
        }
    }
}

/// Only a confined worker may call this, since a command may have left links to anywhere there.
pub fn link_private(plan: &SandboxPlan) {
    for (link, target) in &plan.cache_links {
        // Without the link, a tool only downloads again what the user has.
        let _ = make_link(link, target);
    }
}

/// A file or a folder that is in the way stays.
pub fn make_link(link: &Path, target: &Path) -> io::Result<()> {
    match link.read_link() {
        Ok(current) if current == target => return Ok(()),
        Ok(_) => fs::remove_file(link)?,
        Err(_) => fs::create_dir_all(link.parent().unwrap_or(link))?,
    }
    symlink(target, link)
}
