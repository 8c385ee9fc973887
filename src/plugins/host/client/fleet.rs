//! Every task that a client can reach: those of its own machine, and those behind its links.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use anyhow::{Context as _, bail};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Connection;
use super::launch::{self, FOR_BOARD, Launched, OFFLINE, PLAN, READ_ONLY};
use crate::plugins::host::config::MachineConfig;
use crate::plugins::host::connect::{self, MachineCall};
use crate::plugins::host::far::{FarMachine, stay};
use crate::plugins::host::folder::HostsFolder;
use crate::plugins::host::watch as hosts;
use crate::seams::tasks::{Board, Limits, NewTask, Order, Task, TaskId, TaskState};
use crate::support::task;

pub struct Fleet {
    folder: HostsFolder,
    is_watching: AtomicBool,
    /// `None` until this machine's hosts have been heard from.
    own_tasks: Mutex<Option<Vec<Task>>>,
    machines: Mutex<IndexMap<String, Known>>,
    changes: watch::Sender<()>,
    /// Those of the user's command line that the board's own host must pass on to new tasks.
    flags: OnceLock<Vec<String>>,
}

struct Known {
    machine: Arc<FarMachine>,
    /// The command line named it, so it stays whatever the settings say.
    is_pinned: bool,
}

impl Fleet {
    pub fn new(folder: HostsFolder) -> Arc<Self> {
        Arc::new(Self {
            folder,
            is_watching: AtomicBool::new(false),
            own_tasks: Mutex::default(),
            machines: Mutex::default(),
            changes: watch::Sender::default(),
            flags: OnceLock::new(),
        })
    }

    /// Only the first count, since those are the ones that the user typed.
    pub fn note_flags(&self, flags: Vec<String>) {
        self.flags.get_or_init(|| flags);
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub(super) fn start_watching(self: &Arc<Self>) {
        if self.is_watching.swap(true, Relaxed) {
            return;
        }
        let folder = self.folder.clone();
        let fleet = Arc::downgrade(self);
        task::spawn(async move {
            let tell = |tasks| {
                if let Some(fleet) = Weak::upgrade(&fleet) {
                    *fleet.own_tasks.lock() = Some(tasks);
                    fleet.changes.send_replace(());
                }
            };
            hosts::all(folder, &tell).await;
        });
        for known in self.machines.lock().values() {
            known.machine.keep_connected();
        }
    }

    /// A machine that nothing has connected to yet.
    pub fn pin(&self, name: &str, config: MachineConfig) -> Arc<FarMachine> {
        let machine = FarMachine::new(name.to_owned(), config, self.changes.clone());
        let known = Known { machine: machine.clone(), is_pinned: true };
        self.machines.lock().insert(name.to_owned(), known);
        machine
    }

    pub(super) fn set_machines(&self, wanted: IndexMap<String, MachineConfig>) {
        let mut machines = self.machines.lock();
        machines.retain(|name, known| {
            known.is_pinned || wanted.get(name) == Some(&known.machine.config)
        });
        for (name, config) in wanted {
            let known = machines.entry(name.clone()).or_insert_with(|| Known {
                machine: FarMachine::new(name, config, self.changes.clone()),
                is_pinned: false,
            });
            if self.is_watching.load(Relaxed) {
                known.machine.keep_connected();
            }
        }
        self.changes.send_replace(());
    }

    /// As much as the host of that task may know.
    pub(super) fn board_for(&self, own: &TaskId) -> Option<Board> {
        let mut tasks = self.own_tasks.lock().clone()?;
        let mut machines = Vec::new();
        for known in self.machines.lock().values() {
            machines.push(known.machine.summary());
            tasks.extend(known.machine.tasks());
        }
        let is_waiting = |task: &&Task| {
            task.id != *own
                && task.status.as_ref().is_ok_and(|it| it.state == Some(TaskState::Waiting))
        };
        let others_waiting = tasks.iter().filter(is_waiting).count();
        let is_far = own.machine.is_some();
        if is_far {
            tasks.retain(|task| task.id.machine == own.machine);
            machines.clear();
        }
        Some(Board { own: Some(own.clone()), tasks, machines, others_waiting, is_far })
    }

    fn machine(&self, name: &str) -> anyhow::Result<Arc<FarMachine>> {
        let machine = self.machines.lock().get(name).map(|known| known.machine.clone());
        machine.with_context(|| format!("there is no machine {name} in `host.machines`"))
    }

    pub(super) async fn call(
        &self,
        machine: Option<String>,
        call: MachineCall,
    ) -> anyhow::Result<String> {
        match machine {
            Some(name) => self.machine(&name)?.call(call).await,
            None => {
                let folder = self.folder.clone();
                task::spawn_blocking(move || connect::carry_out(&folder, call)).await?
            }
        }
    }

    pub(super) async fn start(
        &self,
        mut task: NewTask,
        inherited: Vec<String>,
    ) -> anyhow::Result<TaskId> {
        let machine = task.machine.take();
        let folder = task.cwd.take();
        let arguments = launch::arguments(task, inherited);
        self.launch(machine, MachineCall::Launch { folder, arguments }).await
    }

    /// A host on this machine, which goes again once the user has chosen a task.
    pub async fn start_for_board(&self, limits: Limits) -> anyhow::Result<TaskId> {
        let mut arguments = vec![FOR_BOARD.to_owned()];
        arguments.extend(self.flags.get().into_iter().flatten().cloned());
        if limits.read_only {
            arguments.push(READ_ONLY.to_owned());
        }
        if limits.plan {
            arguments.push(PLAN.to_owned());
        }
        if limits.offline {
            arguments.push(OFFLINE.to_owned());
        }
        self.launch(None, MachineCall::Launch { folder: None, arguments }).await
    }

    async fn launch(&self, machine: Option<String>, call: MachineCall) -> anyhow::Result<TaskId> {
        match Launched::read(self.call(machine.clone(), call).await?) {
            Launched::Host(host) => Ok(TaskId { machine, host }),
            Launched::Board | Launched::NoScreen => bail!("that profile has no screen"),
        }
    }

    pub async fn connect(
        &self,
        task: &TaskId,
        arrival: Option<Order>,
    ) -> anyhow::Result<Connection> {
        let connection = match &task.machine {
            Some(name) => stay::open(self.machine(name)?, task.host.clone()).await?,
            None => {
                let address = self.folder.address(&task.host)?;
                task::spawn_blocking(move || connect::attach(&address)).await??
            }
        };
        Ok(Connection { arrival, ..connection })
    }
}
