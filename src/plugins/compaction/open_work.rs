//! Carries the task list, running jobs and open terminals past a summary, each read from its seam.

use crate::log::CheckState;
use crate::seams::compaction::CarryOver;
use crate::seams::jobs::Jobs;
use crate::seams::terminals::{Owner, Terminals};
use crate::seams::todos::Todos;
use crate::support::text::{one_line, shortened};

const TITLE_BYTES: usize = 200;

pub fn carry_over(event: &CarryOver) {
    add_list(event, "todos", "Your task list:", todos(event));
    add_list(event, "jobs", "Your jobs that were still running (see job_output):", jobs(event));
    add_list(event, "terminals", "Your open terminals (see terminal_read):", terminals(event));
}

fn add_list(event: &CarryOver, name: &str, heading: &str, items: Vec<String>) {
    if !items.is_empty() {
        event.add(name, format!("{heading}\n- {}", items.join("\n- ")));
    }
}

fn todos(event: &CarryOver) -> Vec<String> {
    let Some(Todos { todos }) = event.agent.session().latest() else { return Vec::new() };
    let mut lines = Vec::new();
    for todo in todos {
        let status = match todo.status {
            CheckState::Pending => "pending",
            CheckState::InProgress => "in_progress",
            CheckState::Completed => "completed",
        };
        lines.push(format!("[{status}] {}", todo.content));
    }
    lines
}

fn jobs(event: &CarryOver) -> Vec<String> {
    let Some(jobs) = event.agent.ctx().get::<dyn Jobs>() else { return Vec::new() };
    let running = jobs.list(&event.agent).into_iter().filter(|job| job.is_running());
    running
        .map(|job| format!("{}: {}", job.id, shortened(&one_line(&job.title), TITLE_BYTES)))
        .collect()
}

fn terminals(event: &CarryOver) -> Vec<String> {
    let Some(terminals) = event.agent.ctx().get::<dyn Terminals>() else { return Vec::new() };
    let owner = Owner::Agent(event.agent.session().id().clone());
    let mut lines = Vec::new();
    for terminal in terminals.all() {
        let info = terminal.info();
        if terminal.owner() != owner || !terminal.is_running() {
            continue;
        }
        if info.name == info.id {
            lines.push(info.id.clone());
        } else {
            lines.push(format!("{}: {}", info.id, info.name));
        }
    }
    lines
}
