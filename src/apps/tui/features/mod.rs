//! What the interface can do. Each is a row, and can be disabled or replaced like any other.

mod activity;
mod agents;
mod approvals;
mod board;
mod branches;
mod changes;
mod chat;
mod commands;
mod compact;
mod copy;
mod cost;
mod default_model;
mod detach;
mod editing;
#[cfg(test)]
mod example;
mod files;
mod folder;
mod history;
mod images;
mod import;
mod jobs;
mod keymap;
mod leftovers;
mod memory;
mod models;
mod modes;
mod network;
mod notify;
mod offers;
mod pager;
mod panes;
mod permissions;
mod plan;
mod plugins;
mod providers;
mod questions;
mod recording;
mod sandbox;
mod sessions;
mod settings;
mod shell_command;
mod sign_in;
mod status;
mod tasks;
mod terminals;
mod themes;
mod title;
mod trajectory;
mod trust;
mod worktree;

use crate::kernel::Definition;

pub static PLUGINS: &[Definition] = &[
    Definition::of::<activity::Activity>(),
    Definition::of::<agents::AgentsView>(),
    Definition::of::<approvals::ApprovalDialog>(),
    Definition::of::<shell_command::Bang>(),
    Definition::of::<branches::Branches>(),
    Definition::of::<branches::RaceUi>(),
    Definition::of::<changes::Review>(),
    Definition::of::<chat::Chat>(),
    Definition::of::<commands::Commands>(),
    Definition::of::<compact::CompactCommand>(),
    Definition::of::<copy::Clipboard>(),
    Definition::of::<cost::CostDisplay>(),
    Definition::of::<detach::Detach>(),
    Definition::of::<editing::Editing>(),
    #[cfg(test)]
    Definition::of::<example::Folder>(),
    Definition::of::<files::FileMentions>(),
    Definition::of::<folder::FolderAndBranch>(),
    Definition::of::<history::PromptHistory>(),
    Definition::of::<images::Images>(),
    Definition::of::<import::ImportOffer>(),
    Definition::of::<jobs::JobList>(),
    Definition::of::<keymap::UserKeymap>(),
    Definition::of::<leftovers::Leftovers>(),
    Definition::of::<memory::Memory>(),
    Definition::of::<models::Models>(),
    Definition::of::<modes::ModesPlugin>(),
    Definition::of::<notify::Notify>(),
    Definition::of::<offers::Offers>(),
    Definition::of::<pager::TranscriptPager>(),
    Definition::of::<panes::PaneKeys>(),
    Definition::of::<permissions::Permissions>(),
    Definition::of::<plan::PlanView>(),
    Definition::of::<plugins::PluginList>(),
    Definition::of::<providers::Providers>(),
    Definition::of::<sign_in::SignIns>(),
    Definition::of::<questions::QuestionDialog>(),
    Definition::of::<recording::RecordingPlugin>(),
    Definition::of::<sandbox::SandboxSelector>(),
    Definition::of::<network::NetworkSelector>(),
    Definition::of::<sessions::SessionCommands>(),
    Definition::of::<board::TaskBoard>(),
    Definition::of::<tasks::OwnTask>(),
    Definition::of::<settings::SettingsBrowser>(),
    Definition::of::<status::StatusCommand>(),
    Definition::of::<terminals::TerminalPanes>(),
    Definition::of::<title::Title>(),
    Definition::of::<themes::Themes>(),
    Definition::of::<trust::TrustDialog>(),
    Definition::of::<trajectory::TrajectoryView>(),
    Definition::of::<worktree::FinishTask>(),
];
