//! Which layers make an outline, and in what order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::outline::{Outline, PATCH};
use super::profile::Profile;
use super::project::{self, Project};
use super::sources::{Disk, Reader, Sources, Stamps};
use crate::core::trust::Trust;
use crate::support::file::Fault;

pub struct Recipe {
    pub profile: Profile,
    pub workspace: PathBuf,
    pub patches: Vec<PathBuf>,
    pub trust: Arc<Trust>,
    /// `--safe-mode`: of all that is not built in, only the settings and `patches`.
    pub safe: bool,
}

/// An outline, and what it takes to make it again.
pub struct ComposedOutline {
    pub outline: Outline,
    pub(super) recipe: Recipe,
    pub(super) stamps: Stamps,
}

impl Recipe {
    pub fn plan(self) -> Result<ComposedOutline, Fault> {
        let mut stamps = Stamps::default();
        let outline = self.outline(&Sources::default(), Project::IfTrusted(None), &mut stamps)?;
        Ok(ComposedOutline { outline, recipe: self, stamps })
    }

    pub(super) fn home(&self) -> &Path {
        &self.profile.home
    }

    /// The user's own files are taken from `kept` where it has them.
    pub(super) fn outline(
        &self,
        kept: &Sources,
        project: Project,
        stamps: &mut Stamps,
    ) -> Result<Outline, Fault> {
        self.outline_without(Vec::new(), kept, project, stamps)
    }

    /// Of the bundles' patches that are `withdrawn`, only the scripts are taken.
    pub(super) fn outline_without(
        &self,
        withdrawn: Vec<PathBuf>,
        kept: &Sources,
        project: Project,
        stamps: &mut Stamps,
    ) -> Result<Outline, Fault> {
        let (home, reader) = (self.home(), &mut Reader::new(Disk::Own, kept, stamps));
        let empty = Outline { safe: self.safe, withdrawn, ..Outline::default() };
        let mut outline = empty.with_bundles(&self.profile, reader)?;
        if !self.safe {
            outline.add_presets(home, reader);
            outline.add_plugins(&self.profile.dir, reader);
            outline.add_plugins(home, reader);
        }
        if self.profile.name == "tui" || home.join("settings.yaml.imported").exists() {
            outline.apply_moved_settings(&home.join("profiles/web").join(PATCH), reader)?;
        }
        if !self.safe {
            for folder in [&self.profile.dir, home] {
                outline.apply_patch_in(folder, reader)?;
            }
            outline.read_scripts(&self.profile, reader);
            outline = project::lay_over(outline, self, project, reader.stamps())?;
        }
        for path in &self.patches {
            let missing = || Fault::new(path, None, "no such file; check the path after `--patch`");
            outline.apply(&reader.yaml(path)?.ok_or_else(missing)?)?;
        }
        outline.read_scripts(&self.profile, reader);
        outline.drop_needless_rows();
        outline.own = reader.take();
        Ok(outline)
    }
}
