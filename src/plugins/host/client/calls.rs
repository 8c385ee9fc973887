//! Keeps the host on the screen told of the other tasks, and does what it asks about them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use indexmap::IndexMap;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::sleep;

use super::uplink::{Destination, Outlet, Uplink};
use super::{Fleet, TIDYING};
use crate::plugins::host::config::MachineConfig;
use crate::plugins::host::connect::{MachineCall, OtherVersion};
use crate::plugins::host::wire::{ClientCall, ClientMessage};
use crate::seams::tasks::{Order, TaskId};
use crate::seams::terminal::TerminalEvent;
use crate::support::task;

/// How soon after a key a far host may send the user to their own machine's board.
const AFTER_A_KEY: Duration = Duration::from_secs(10);

pub enum News {
    /// A host has drawn its first frame, so work in the background no longer delays that.
    Painted,
    Machines(IndexMap<String, MachineConfig>),
    Call(Arc<Outlet>, u64, ClientCall),
}

pub async fn serve(fleet: Arc<Fleet>, uplink: Arc<Uplink>, mut heard: UnboundedReceiver<News>) {
    let listen = async {
        while let Some(news) = heard.recv().await {
            match news {
                News::Painted => fleet.start_watching(),
                News::Machines(machines) => fleet.set_machines(machines),
                News::Call(caller, number, call) => {
                    task::spawn(answer(fleet.clone(), uplink.clone(), caller, number, call));
                }
            }
        }
    };
    tokio::select! {
        () = listen => {}
        () = keep_told(&fleet, &uplink) => {}
    }
}

async fn keep_told(fleet: &Fleet, uplink: &Uplink) {
    let mut changes = fleet.subscribe();
    let mut current = uplink.subscribe();
    let mut told = None;
    loop {
        let outlet = current.borrow_and_update().clone();
        let board = fleet.board_for(&outlet.task());
        if board != told
            && let Some(board) = board
        {
            told = Some(board.clone());
            send(&outlet, ClientMessage::Board(board)).await;
        }
        tokio::select! {
            _ = changes.changed() => {}
            _ = current.changed() => told = None,
        }
    }
}

/// On another thread, since a stopped host would otherwise keep this one from hearing a signal.
async fn send(outlet: &Arc<Outlet>, message: ClientMessage) {
    let outlet = outlet.clone();
    let _ = task::spawn_blocking(move || outlet.send(&message)).await;
}

enum Done {
    Nothing,
    Started(TaskId),
    Leaving(Destination),
}

async fn answer(
    fleet: Arc<Fleet>,
    uplink: Arc<Uplink>,
    caller: Arc<Outlet>,
    number: u64,
    call: ClientCall,
) {
    let (answer, destination) = match carry_out(&fleet, &caller, call).await {
        Ok(Done::Nothing) => (Ok(None), None),
        Ok(Done::Started(task)) => (Ok(Some(task)), None),
        Ok(Done::Leaving(destination)) => (Ok(None), Some(destination)),
        Err(error) => (Err(format!("{error:#}")), None),
    };
    let destination = destination.filter(|_| Arc::ptr_eq(&caller, &uplink.current()));
    let Some(destination) = destination else {
        return send(&caller, ClientMessage::Answer(number, answer)).await;
    };
    uplink.head_for(destination);
    let leave = async {
        send(&caller, ClientMessage::Answer(number, answer)).await;
        send(&caller, ClientMessage::Event(TerminalEvent::Leaving)).await;
    };
    let give_up = async {
        sleep(TIDYING).await;
        caller.close();
    };
    tokio::join!(leave, give_up);
}

async fn carry_out(fleet: &Arc<Fleet>, caller: &Outlet, call: ClientCall) -> anyhow::Result<Done> {
    let own = caller.task();
    let within_reach = |task: &TaskId| {
        let is_allowed = own.machine.is_none() || own.machine == task.machine;
        ensure!(is_allowed, "a task can reach only those of its own machine; use the board");
        Ok(())
    };
    match call {
        ClientCall::Start { mut task, mut inherited } => {
            if own.machine.is_some() {
                task.machine = own.machine.clone();
            } else if task.machine.is_some() {
                // These name files of this machine.
                inherited.retain(|it| !it.starts_with("--profile=") && !it.starts_with("--patch="));
            }
            Ok(Done::Started(fleet.start(*task, inherited).await?))
        }
        ClientCall::Open { task, arrival } => {
            within_reach(&task)?;
            match fleet.connect(&task, arrival).await {
                Ok(connection) => Ok(Done::Leaving(Destination::Task(connection))),
                Err(error) if has_own_program(&error) => {
                    Ok(Done::Leaving(Destination::Outside(task)))
                }
                Err(error) => Err(error),
            }
        }
        ClientCall::Order { task, order } => {
            within_reach(&task)?;
            fleet.call(task.machine, MachineCall::Order { host: task.host, order }).await?;
            Ok(Done::Nothing)
        }
        ClientCall::End(task) => {
            within_reach(&task)?;
            fleet.call(task.machine, MachineCall::End { host: task.host }).await?;
            Ok(Done::Nothing)
        }
        ClientCall::LeaveForBoard(limits) => {
            let was_asked_for = caller.last_key().is_some_and(|key| key.elapsed() < AFTER_A_KEY);
            ensure!(was_asked_for, "the board opens only on a key");
            let board = fleet.start_for_board(limits).await?;
            let connection = fleet.connect(&board, Some(Order::ShowBoard { from: Some(own) }));
            Ok(Done::Leaving(Destination::Task(connection.await?)))
        }
    }
}

fn has_own_program(error: &anyhow::Error) -> bool {
    error.downcast_ref::<OtherVersion>().is_some_and(|other| other.program().is_some())
}
