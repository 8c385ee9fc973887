//! Looks over a worker's files between calls, for two things that no kernel rule can give: the
//! secrets that can be read and so must be masked, and changes to what runs outside the sandbox.

mod checkouts;
mod controls;
mod git_config;
mod history;
mod layout;
mod secret_files;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use rustix::process::{Pid, test_kill_process_group};

use self::controls::Controls;
use self::layout::Layout;
use self::secret_files::SecretFiles;
use super::files::done;
use crate::plugins::world::protocol::{
    FaultCode, InspectOp, InspectionReport, Look, WorkerFault, WorkerReply,
};
use crate::plugins::world::sandbox::SandboxPlan;
use crate::support::secrets::WITHHELD_VARIABLE;

pub struct Inspector {
    plan: Arc<SandboxPlan>,
    /// Whether commands are confined and can write. Otherwise there is nothing to put back.
    guards_controls: bool,
    findings: Mutex<Option<Findings>>,
    has_looked: AtomicBool,
    commands: Mutex<CommandRecord>,
}

struct Findings {
    layout: Layout,
    secret_files: SecretFiles,
    controls: Controls,
    last_look: (Instant, SystemTime),
}

/// Whether a command could have changed anything.
#[derive(Default)]
struct CommandRecord {
    /// The process groups of commands, until they are seen to have ended.
    groups: HashSet<Pid>,
}

impl CommandRecord {
    /// Whether any has run since this was last asked.
    fn take_activity(&mut self) -> bool {
        let has_run = !self.groups.is_empty();
        self.groups.retain(|group| test_kill_process_group(*group).is_ok());
        has_run
    }
}

impl Inspector {
    pub fn new(plan: Arc<SandboxPlan>) -> Arc<Self> {
        let can_write = plan.project.iter().any(|folder| plan.lies_in_writable(folder));
        Arc::new(Self {
            guards_controls: plan.is_confined && can_write,
            plan,
            findings: Mutex::default(),
            has_looked: AtomicBool::new(false),
            commands: Mutex::default(),
        })
    }

    /// Blocks, the first time. It must come before any command, or there would be no old bytes.
    pub fn take_first_look(&self) {
        // A later look may hold the lock for long, and the worker's own thread comes here.
        if !self.has_looked.load(Ordering::Acquire) {
            self.with_findings(|_| self.has_looked.store(true, Ordering::Release));
        }
    }

    pub fn note_command(&self, group: Pid) {
        self.commands.lock().groups.insert(group);
    }

    /// Blocks.
    pub fn perform(&self, op: InspectOp) -> Result<WorkerReply, WorkerFault> {
        self.with_findings(|findings| match op {
            InspectOp::Look(look) => done(&self.look(findings, &look)),
            InspectOp::Reapply { paths } => {
                let reapplied = findings.controls.reapply(&paths);
                done(&reapplied.map_err(|error| FaultCode::Io.fault(error.to_string()))?)
            }
            InspectOp::Tracked { values } => {
                let Layout { repositories, env_files, .. } = &findings.layout;
                let left_out = [&self.plan.hidden[..], env_files].concat();
                done(&history::tracked(repositories, &left_out, values))
            }
            InspectOp::Checkouts { script, folder } => {
                done(&checkouts::first_out_of_reach(&self.plan, &script, &folder))
            }
        })
    }

    /// Whether a new worker, which takes the files as it finds them, would judge a later look
    /// differently. Blocks.
    pub fn knows_more_than_the_disk(&self) -> bool {
        let groups = self.commands.lock().groups.clone();
        // Where orphans are not the worker's children, only their group tells of them.
        if groups.iter().any(|group| test_kill_process_group(*group).is_ok()) {
            return true;
        }
        if !self.guards_controls {
            return false;
        }
        self.with_findings(|Findings { controls, .. }| {
            let has_run_since_last_look = !groups.is_empty();
            controls.has_history()
                || (has_run_since_last_look && !controls.is_current(&Layout::scan(&self.plan)))
        })
    }

    fn with_findings<T>(&self, work: impl FnOnce(&mut Findings) -> T) -> T {
        let mut findings = self.findings.lock();
        work(findings.get_or_insert_with(|| {
            let last_look = (Instant::now(), SystemTime::now());
            let layout = Layout::scan(&self.plan);
            let mut controls = Controls::default();
            if self.guards_controls {
                controls.check(&self.plan, &layout, None);
            }
            Findings { secret_files: SecretFiles::new(&self.plan), layout, controls, last_look }
        }))
    }

    fn look(&self, findings: &mut Findings, look: &Look) -> InspectionReport {
        let now = (Instant::now(), SystemTime::now());
        let (last_instant, last_time) = std::mem::replace(&mut findings.last_look, now);
        let has_run = self.commands.lock().take_activity() || look.others_run;
        let busy_for = has_run.then(|| last_instant.elapsed());
        if look.is_thorough || findings.layout.is_due(busy_for) {
            findings.layout = Layout::scan(&self.plan);
        }
        let mut put_back = Vec::new();
        if self.guards_controls {
            let blamed_since = (has_run && !look.accepts_changes).then_some(last_time);
            put_back = findings.controls.check(&self.plan, &findings.layout, blamed_since);
        }
        let Layout { env_files, key_files, .. } = &findings.layout;
        let files: Vec<PathBuf> = [&env_files[..], key_files, &look.named_files].concat();
        let withheld = std::env::var(WITHHELD_VARIABLE).unwrap_or_default();
        InspectionReport {
            secrets: findings.secret_files.take_new(files),
            withheld: withheld.split_terminator(',').map(str::to_owned).collect(),
            put_back,
        }
    }
}
