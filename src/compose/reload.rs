//! Reads the user's files again. What is broken or untrusted stays as it was, and the rest changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::composition::{Composition, Revision};
use super::editable_files::admits_edits;
use super::outline::Outline;
use super::project::Project;
use super::resolve::ResolvedRows;
use super::settings::{self, Files};
use super::sources::{Sources, Stamps};
use crate::support::file::Fault;

impl Composition {
    /// Applies edits, if there are any. Bad ones give a notice.
    pub(super) async fn refresh(self: &Arc<Self>) {
        if self.has_a_bundle_recovered() {
            self.reconsider().await;
        } else if !self.seen.lock().await.hold() {
            self.reread(|this, stamps| (!stamps.hold()).then(|| this.revise(stamps))).await;
        }
    }

    /// For when the files are the same, and what may be done with them is not.
    pub(super) async fn reconsider(self: &Arc<Self>) {
        self.reread(|this, stamps| Some(this.revise(stamps))).await;
    }

    async fn reread(self: &Arc<Self>, revise: fn(&Self, &mut Stamps) -> Option<Revision>) {
        if let Err(error) = self.update(move |this, stamps| Ok(revise(this, stamps))).await {
            self.notices.post(format!("cannot apply an edit: {error:#}"));
        }
    }

    /// The settings and the outline each stand or fall alone.
    fn revise(&self, stamps: &mut Stamps) -> Revision {
        let (in_use, mut faults) = (self.in_use(), Vec::new());
        *stamps = Stamps::default();
        let (settings, resolved) = self.fresh_settings(&in_use, stamps).unwrap_or_else(|fault| {
            faults.push(format!("{fault} (the earlier settings stay in use)"));
            (in_use.settings.clone(), in_use.resolved.clone())
        });
        let mut kept = Vec::new();
        let (outline, resolved) = match self.fresh_outline(&in_use, &settings, stamps, &mut kept) {
            Ok((outline, resolved)) => (Arc::new(outline), resolved),
            Err(fault) => {
                kept = vec![fault];
                (in_use.outline.clone(), resolved)
            }
        };
        faults.extend(kept.iter().map(|it| format!("{it} (the earlier version stays in use)")));
        self.notices.post_current("edits", faults);
        Revision { outline, settings, resolved }
    }

    fn fresh_settings(
        &self,
        in_use: &Revision,
        stamps: &mut Stamps,
    ) -> Result<(Files, ResolvedRows), Fault> {
        let settings = settings::trusted(self, Files::read_noting(&self.launch.home, stamps)?);
        let resolved = in_use.outline.resolve(&settings, &self.launch)?;
        Ok((settings, resolved))
    }

    /// `kept` gets what is wrong with the parts that stay as they were.
    fn fresh_outline(
        &self,
        in_use: &Revision,
        settings: &Files,
        stamps: &mut Stamps,
        kept: &mut Vec<Fault>,
    ) -> Result<(Outline, ResolvedRows), Fault> {
        let (recipe, old) = (&self.recipe, &*in_use.outline);
        let pipes = old.own.only(|path| path.exists() && !path.is_file() && !path.is_dir());
        let mut new = recipe.outline(&pipes, Project::IfTrusted(old.project.as_ref()), stamps)?;

        let in_reach = |sources: &Sources| sources.only(|path| self.reach.covers(path));
        let exposed = in_reach(&old.own);
        if !admits_edits(recipe, &exposed, &in_reach(&new.own)) {
            let own = new.own.clone().under(exposed);
            new = recipe.outline(&own, Project::Exactly(new.project.as_ref()), stamps)?;
        }

        let resolved = new.resolve(settings, &self.launch)?;
        let had = |paths: &[PathBuf]| {
            let part = |it: &Sources| it.only(|path| is_among(path, paths)).texts();
            !in_use.resolved.remarks.left_out.iter().any(|it| it.paths.first() == paths.first())
                && [&old.own].into_iter().chain(&old.project).any(|it| !part(it).is_empty())
        };
        let broken: Vec<_> = resolved.remarks.left_out.iter().filter(|it| had(&it.paths)).collect();
        if broken.is_empty() {
            return Ok((new, resolved));
        }
        kept.extend(broken.iter().map(|it| it.fault.clone()));
        let mend = |new: Sources, old: &Sources| {
            new.under(old.only(|path| broken.iter().any(|it| is_among(path, &it.paths))))
        };
        let project = new.project.map(|it| mend(it, &old.project.clone().unwrap_or_default()));
        let own = mend(new.own, &old.own);
        let mended = recipe.outline(&own, Project::Exactly(project.as_ref()), stamps)?;
        let resolved = mended.resolve(settings, &self.launch)?;
        Ok((mended, resolved))
    }
}

fn is_among(path: &Path, paths: &[PathBuf]) -> bool {
    paths.iter().any(|it| path.starts_with(it))
}
