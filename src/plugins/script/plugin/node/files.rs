//! `node:fs`. A plugin's own folders are reached from here, and all else through the sandbox.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use rustix::io::Errno;
use serde_json::json;

use super::places::{Place, Places};
use super::{confinement, workspace};
use crate::core::other_agents::FileUse;
use crate::plugins::script::permits;
use crate::plugins::script::plugin::bridge::{CallResult, PluginBridge};
use crate::plugins::script::plugin::call_frame::CallContext;
use crate::plugins::script::plugin::consent::Need;
use crate::plugins::script::plugin::{agents, deny_rules};
use crate::seams::approval::Action;
use crate::seams::fs::{FileChannel, Fs, Saving};
use crate::seams::scripts::Thrown;
use crate::support::file_calls::{
    Databases, FileAction, FileCall, FileFailure, FileOutcome, PathUse, Reach, SqlCall,
};
use crate::support::path::tidy;
use crate::support::{file, task};

/// A call has at most two paths, and a third refusal means that no grant is going to help.
const MOST_QUESTIONS: usize = 2;

#[derive(Default)]
pub struct Files {
    places: OnceLock<Arc<Places>>,
    /// Those in memory and in its own folders.
    pub databases: Arc<Databases>,
    /// Calls go one at a time, so that a plugin cannot swap a link under one of its own.
    turn: tokio::sync::Mutex<()>,
}

pub async fn serve(
    bridge: &PluginBridge,
    call_context: &CallContext,
    mut call: FileCall,
    data: Option<String>,
) -> CallResult {
    let data = Bytes::from(BASE64_STANDARD.decode(data.unwrap_or_default())?);
    if matches!(call.action, FileAction::Sql { .. }) {
        return Err(thrown(Errno::INVAL.into()));
    }
    let workspace = workspace(bridge, call_context);
    call.path = absolute(&workspace, &call.path)?;
    let path_use = call.action.path_use();
    let place = place_of(bridge, &workspace, &call.path, path_use.is_write()).await?;
    if let Some(second) = call.action.second_path() {
        *second = absolute(&workspace, second)?;
        match (&place, place_of(bridge, &workspace, second, true).await?) {
            (Place::World, Place::World) => {}
            (Place::Data { .. }, Place::Data { path, .. }) => *second = path,
            _ => return Err(thrown(Errno::XDEV.into())),
        }
    }
    let outcome = if place == Place::World {
        announce(bridge, call_context, &workspace, &mut call).await;
        let channel = channel(bridge, call_context).await?;
        in_world(bridge, call_context, &*channel, call, data).await?
    } else {
        at_home(bridge, place, call, data).await?
    };
    let (value, read) = outcome.map_err(thrown)?;
    Ok(json!({ "value": value, "data": BASE64_STANDARD.encode(read) }))
}

/// Returns once the plugin's grants cover the path, which may take a question. Gives its real path.
pub async fn admit(
    bridge: &PluginBridge,
    call_context: &CallContext,
    path: PathBuf,
    is_write: bool,
) -> Result<PathBuf, Thrown> {
    let channel = channel(bridge, call_context).await?;
    let call = FileCall { path, action: FileAction::Admit { is_write } };
    let outcome = in_world(bridge, call_context, &*channel, call, Bytes::new()).await?;
    Ok(outcome.map_err(thrown)?.0.as_str().unwrap_or_default().into())
}

pub fn absolute(workspace: &Path, path: &Path) -> Result<PathBuf, Thrown> {
    if path.as_os_str().is_empty() {
        return Err(thrown(Errno::NOENT.into()));
    }
    Ok(workspace.join(path))
}

pub async fn place_of(
    bridge: &PluginBridge,
    workspace: &Path,
    path: &Path,
    is_write: bool,
) -> Result<Place, Thrown> {
    let places = places(bridge);
    let workspace = workspace.to_owned();
    let path = path.to_owned();
    Ok(task::spawn_blocking(move || places.find(&path, is_write, &workspace)).await?)
}

fn places(bridge: &PluginBridge) -> Arc<Places> {
    let launch = &bridge.engine.launch;
    let find = || Arc::new(Places::of(&bridge.consent.script, &launch.home, &launch.cwd));
    bridge.node.files.places.get_or_init(find).clone()
}

pub async fn channel(
    bridge: &PluginBridge,
    call_context: &CallContext,
) -> Result<Arc<dyn FileChannel>, Thrown> {
    let within = confinement(bridge, call_context)?;
    let channel = bridge.need::<dyn Fs>()?.channel(&within).await;
    channel.map_err(|error| Thrown::new("Error", error.message).with("code", error.code))
}

/// So that a rewind can undo what a plugin does to the user's files, as it does for the file tools.
async fn announce(
    bridge: &PluginBridge,
    call_context: &CallContext,
    workspace: &Path,
    call: &mut FileCall,
) {
    let changes_content = matches!(
        call.action,
        FileAction::Write(_) | FileAction::Truncate(_) | FileAction::Unlink | FileAction::Rename(_)
    );
    let Ok(agent) = agents::current(bridge, call_context) else { return };
    if !changes_content || agent.is_idle() {
        return;
    }
    let paths = [Some(tidy(&call.path)), call.action.second_path().map(|path| tidy(path))];
    for path in paths.into_iter().flatten().filter(|path| path.starts_with(workspace)) {
        if let Err(error) = agent.ctx().parallel(Saving { agent: agent.clone(), path }).await {
            tracing::info!(row = bridge.id, "a rewind may not undo a change: {error:#}");
        }
    }
}

/// What the call does to each of its paths. Rules keep no names from the model, so a look is no use.
fn uses_of(call: &FileCall) -> Vec<(&Path, FileUse)> {
    let used = match &call.action {
        // Under another name, the file could be read or changed.
        FileAction::Rename(to) | FileAction::Link(to) => {
            return vec![(&call.path, FileUse::BOTH), (to, FileUse::WRITE)];
        }
        FileAction::Sql { call: SqlCall::Close, .. }
        | FileAction::Admit { .. }
        | FileAction::MakeDir(_) => return Vec::new(),
        FileAction::Read { .. } | FileAction::Sql { is_read_only: true, .. } => FileUse::READ,
        FileAction::Sql { .. } => FileUse::BOTH,
        action if action.path_use().is_write() => FileUse::WRITE,
        _ => return Vec::new(),
    };
    vec![(&call.path, used)]
}

/// `Err` if a rule denies the call, the plugin was refused a grant, or the world was lost.
pub async fn in_world(
    bridge: &PluginBridge,
    call_context: &CallContext,
    channel: &dyn FileChannel,
    call: FileCall,
    data: Bytes,
) -> Result<FileOutcome, Thrown> {
    for (path, used) in uses_of(&call) {
        let admitted = deny_rules::admit(bridge, call_context, Action::File(path, used)).await;
        admitted.map_err(|error| permits::refusal(error.message))?;
    }
    let mut questions = 0;
    loop {
        let granted = bridge.permissions();
        let reach = Reach {
            workspace: workspace(bridge, call_context),
            read: granted.read.iter().map(PathBuf::from).collect(),
            write: granted.write.iter().map(PathBuf::from).collect(),
            closed: Some(bridge.engine.launch.home.clone()),
        };
        let turn = bridge.node.files.turn.lock().await;
        let outcome = channel.call(call.clone(), reach, data.clone()).await;
        drop(turn);
        match outcome.map_err(|error| Thrown::new("Error", error.message).with("code", "EIO"))? {
            Err(FileFailure::Ungranted { path, entry, is_write }) if questions < MOST_QUESTIONS => {
                let need = Need::Path { path: &path.to_string_lossy(), entry: &entry, is_write };
                bridge.require(call_context, need).await?;
                questions += 1;
            }
            outcome => return Ok(outcome),
        }
    }
}

/// For a place that is not the world's.
pub async fn at_home(
    bridge: &PluginBridge,
    place: Place,
    call: FileCall,
    data: Bytes,
) -> Result<FileOutcome, Thrown> {
    let places = places(bridge);
    let databases = bridge.node.files.databases.clone();
    let perform = move || match place {
        Place::Package { root, path } => {
            let reach = Reach { workspace: root.clone(), read: vec![root], ..Reach::default() };
            FileCall { path, ..call }.perform(&data, &reach, &|_, _| Ok(()), &databases)
        }
        Place::Data { path, is_expected } => {
            file::create_folder(&places.data)?;
            if let Some(parent) = path.parent().filter(|_| is_expected)
                && call.action.path_use().is_write()
            {
                file::create_folder(parent)?;
            }
            in_data_folder(&places.data, path, call, &data, &databases)
        }
        Place::World => Err(Errno::INVAL.into()),
    };
    let _turn = bridge.node.files.turn.lock().await;
    Ok(task::spawn_blocking(perform).await?)
}

/// `path` is where the path of `call` really lies.
fn in_data_folder(
    root: &Path,
    path: PathBuf,
    call: FileCall,
    data: &[u8],
    databases: &Databases,
) -> FileOutcome {
    let FileCall { path: seeming, action } = call;
    // The text of a link would mean one thing to the plugin, and another to the system.
    if matches!(action, FileAction::Symlink(_)) {
        return Err(Errno::PERM.into());
    }
    let is_real_path = matches!(action, FileAction::RealPath);
    let reach = Reach { workspace: root.into(), write: vec![root.into()], ..Reach::default() };
    let keeps_root = |path: &Path, path_use| {
        let is_moved = path_use == PathUse::Replace && path == root;
        if is_moved { Err("the data folder itself cannot be moved".to_owned()) } else { Ok(()) }
    };
    let done = FileCall { path, action }.perform(data, &reach, &keeps_root, databases)?;
    Ok(if is_real_path { (tidy(&seeming).to_string_lossy().into(), Vec::new()) } else { done })
}

pub fn thrown(failure: FileFailure) -> Thrown {
    match failure {
        FileFailure::System { code, number, text } => {
            Thrown::new("Error", text).with("code", code).with("errno", -number)
        }
        FileFailure::Forbidden(why) => permits::refusal(why),
        FileFailure::Ungranted { path, .. } => {
            permits::refusal(format!("no grant of the plugin's reaches {}", path.display()))
        }
        FileFailure::Sql { code, message } => {
            let meaning = rusqlite::ffi::code_to_str(code);
            let error = Thrown::new("Error", message).with("code", "ERR_SQLITE_ERROR");
            error.with("errcode", code).with("errstr", meaning)
        }
    }
}
