//! Three views of the command table: slash commands, the palette and the list of keys.

use std::sync::Arc;

use indexmap::IndexMap;
use ratatui::text::Line;

use crate::apps::tui::composer::fuzzy;
use crate::apps::tui::input::{Chord, Nav, latin};
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::state::command::{Bound, Command, CommandAction, KeyScope, Keymap, Slash};
use crate::apps::tui::state::events::Submitted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, pad};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::apps::tui::widgets::draft::{Complete, Menu, Suggestion};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::commands::in_command_name;
use crate::support::spelling::closest;

/// What other agents call our commands.
const SYNONYMS: &[(&str, &str)] = &[
    ("exit", "quit"),
    ("clear", "new"),
    ("resume", "sessions"),
    ("config", "settings"),
    ("permission", "sandbox"),
    ("login", "provider"),
    ("keys", "help"),
    ("changes", "diff"),
    ("undo", "rewind"),
    ("checkpoint", "rewind"),
    ("rename", "title"),
    ("usage", "cost"),
    ("stats", "cost"),
    ("approvals", "permissions"),
    ("allowed-tools", "permissions"),
    ("models", "model"),
    ("themes", "theme"),
    ("connect", "provider"),
    ("summarize", "compact"),
    ("bashes", "jobs"),
];

/// The first page of help: the commands whose keys stand on a row, and what those are for.
const ESSENTIALS: [(&[&str], &str); 14] = [
    (&["chat.send", "edit.newline"], "Send; start a new line, as \\ and Enter do too"),
    (&["chat.interrupt"], "Interrupt the turn; twice, go back to an earlier one"),
    (&["chat.queue"], "During a turn, queue the draft for after it"),
    (&["choose.next-mode"], "Plan first; pressed in a row, the other modes"),
    (&["pane.changes"], "Review the changes: comment, revert, stage, commit"),
    (&["transcript.pager"], "Read and search the whole conversation"),
    (&["edit.external"], "Write the draft in $EDITOR"),
    (&["choose.mode", "choose.sandbox", "choose.model"], "Choose the mode, the sandbox, the model"),
    (&["tasks.board"], "See every task, and start another"),
    (&["terminal.open"], "Open a terminal"),
    (&["pane.to-pane"], "Move between the chat and a pane"),
    (&["app.palette"], "Search all commands"),
    (&["chat.clear"], "Clear the draft; twice, quit"),
    (&[], "Start a command, name a file, run a shell command"),
];

pub struct Commands;

impl Plugin for Commands {
    const NAME: &str = "tui-commands";
    const ABOUT: &str = "Slash commands, the palette and the list of keys";
    type Inject = Arc<Ui>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, ui: Arc<Ui>, _: NoConfig) -> anyhow::Result<()> {
        ctx.on_serial(ui.clone(), run_slash);
        let table = ui.clone();
        ctx.on_bail(move |typed: &Complete| complete(&table, typed.first_word.as_deref()?));
        ui.add(
            ctx,
            [
                Command::flow("app.palette", "Search all commands", ui.clone(), palette)
                    .keys(&["ctrl+p"])
                    .hint(80, "commands"),
                Command::flow("app.help", "List the keys", ui.clone(), help)
                    .keys(&["f1", "ctrl+x ?"])
                    .slash("help", "")
                    .hint(90, "keys"),
                // A terminal with no scrollback passes this key on.
                Command::flow(
                    "transcript.back",
                    "Page back through the conversation",
                    ui.clone(),
                    page_back,
                )
                .keys(&["pageup"])
                .reach(KeyScope::Draft),
            ],
        )
    }
}

/// The name in `/name`. A path such as `/etc/hosts` is not one. An input method may have given
/// another character for the slash.
fn slash_name(word: &str) -> Option<&str> {
    let name = word.strip_prefix(|first| first == '/' || latin(first) == Some('/'))?;
    let is_name = name.chars().all(in_command_name) && (word.starts_with('/') || !name.is_empty());
    is_name.then_some(name)
}

fn slashed(keymap: &Keymap) -> Vec<(&Slash, &Bound)> {
    let all = keymap.all().iter().filter_map(|bound| Some((bound.command.slash.as_ref()?, bound)));
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|(slash, _)| &*slash.name);
    all
}

/// A command that really has the name comes before a synonym.
fn meant<'a>(name: &'a str, all: &[(&Slash, &Bound)]) -> &'a str {
    if all.iter().any(|(slash, _)| slash.name == name) {
        return name;
    }
    SYNONYMS.iter().find(|(theirs, _)| *theirs == name).map_or(name, |(_, ours)| ours)
}

fn complete(ui: &Ui, word: &str) -> Option<Menu> {
    let (typed, keymap) = (slash_name(word)?, ui.keymap());
    let all = slashed(&keymap);
    let typed = meant(typed, &all);
    let mut found = fuzzy::rank(typed, all.iter().map(|(slash, _)| &*slash.name));
    found.sort_by_key(|it| all[it.index].0.name != typed);
    let suggest = |found: fuzzy::Match| {
        let (slash, bound) = all[found.index];
        Suggestion {
            label: format!("/{} {}", slash.name, slash.arguments),
            positions: found.positions.iter().map(|at| at + 1).collect(),
            detail: bound.command.about.clone(),
            aside: bound.keys.first().map(Chord::to_string).unwrap_or_default(),
            replacement: format!("/{} ", slash.name),
            sends: true,
        }
    };
    Some(Menu {
        suggestions: found.into_iter().map(suggest).collect(),
        otherwise: "no such command".to_owned(),
    })
}

async fn run_slash(ui: Arc<Ui>, submitted: Arc<Submitted>) -> Option<()> {
    let Submitted { screen, text } = &*submitted;
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let (name, keymap) = (slash_name(word)?, ui.keymap());
    let all = slashed(&keymap);
    let name = meant(name, &all);
    match all.iter().find(|(slash, _)| slash.name == name) {
        Some((_, bound)) => screen.spawn(bound.command.start(screen, rest.trim())),
        // It was prose that starts with a mark like a slash.
        None if !word.starts_with('/') => return None,
        None => screen.with(|state| {
            let advice = match suggestion(name, &all) {
                Some(name) => format!("did you mean /{name}?"),
                None => "/ lists them, and a space in front sends this as a prompt".to_owned(),
            };
            state.tell(Tone::Warning, format!("there is no command /{name}; {advice}"));
            state.draft.restore(text);
        }),
    }
    Some(())
}

/// The command that is a slip of the keys away, or else one that starts the same or is about the word.
fn suggestion<'a>(typed: &str, all: &[(&'a Slash, &Bound)]) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let names = || all.iter().map(|&(slash, _)| &*slash.name);
    let theirs = SYNONYMS.iter().map(|(theirs, _)| *theirs);
    let close =
        names().find(|name| *name == typed).or_else(|| closest(&typed, names().chain(theirs)));
    let close =
        close.map(|name| meant(name, all)).filter(|name| names().any(|known| known == *name));
    if close.is_some() || typed.len() < 3 {
        return close;
    }
    let is_about =
        |bound: &Bound| bound.command.about.to_lowercase().split(' ').any(|it| it == typed);
    let about = || all.iter().find(|(_, bound)| is_about(bound)).map(|&(slash, _)| &*slash.name);
    names().find(|name| name.starts_with(&typed) || typed.starts_with(name)).or_else(about)
}

async fn page_back(ui: Arc<Ui>, screen: Screen, _: String) -> anyhow::Result<()> {
    ui.start("transcript.pager", &screen).await
}

async fn palette(ui: Arc<Ui>, screen: Screen, _: String) -> anyhow::Result<()> {
    let keymap = ui.keymap();
    let mut offered: Vec<_> = screen.with(|state| {
        let runs = |it: &&Bound| {
            matches!(it.command.action, CommandAction::Run(_)) && it.command.is_available(state)
        };
        keymap.all().iter().filter(runs).collect()
    });
    // What has a slash name is what people look for.
    offered.sort_by_key(|bound| bound.command.slash.is_none());
    let item = |bound: &Bound| {
        Item::new(bound.command.clone(), &bound.command.about)
            .detail(&slash_of(&bound.command))
            .aside(&keys_of(bound))
    };
    match screen.ask(Picker::new("Commands", offered.into_iter().map(item)).searchable()).await {
        Some(picked) => picked.value.start(&screen, "").await,
        None => Ok(()),
    }
}

async fn help(ui: Arc<Ui>, screen: Screen, _: String) -> anyhow::Result<()> {
    let keymap = ui.keymap();
    // The pager keeps three rows for itself.
    let page = usize::from(screen.lock().size.rows).saturating_sub(3);
    let view = move |canvas: &Canvas| {
        let mut lines = essentials(&keymap, canvas);
        let rows = if canvas.plain { 0 } else { page };
        lines.resize(rows.max(lines.len() + 1), Line::default());
        lines.extend(key_list(keymap.all().iter(), canvas));
        lines
    };
    screen.page(ui.keymap().names(), "Keys", view).await
}

/// Lists the commands of one pane.
pub async fn show_keys_of(pane: &'static str, ui: Arc<Ui>, screen: Screen) -> anyhow::Result<()> {
    let keymap = ui.keymap();
    let is_its_own = move |bound: &&Bound| bound.command.pane == Some(pane);
    let view = move |canvas: &Canvas| key_list(keymap.all().iter().filter(is_its_own), canvas);
    screen.page(ui.keymap().names(), "Keys", view).await
}

fn essentials(keymap: &Keymap, canvas: &Canvas) -> Lines {
    let column = (canvas.width / 3).min(18);
    let mut lines = vec![canvas.styled("ui.title", " The essentials")];
    for (ids, about) in ESSENTIALS {
        let names = keymap.names();
        let keys: Vec<_> =
            ids.iter().filter_map(|id| names.key_of(id)).map(Chord::to_string).collect();
        if ids.is_empty() {
            lines.extend(key_rows("/  @  !".to_owned(), about.into(), column, canvas));
        } else if keys.len() == ids.len() {
            lines.extend(key_rows(keys.join(", "), about.into(), column, canvas));
        }
    }
    let key = |nav| canvas.keys.key_to(nav).map(Chord::to_string).unwrap_or_default();
    let more =
        format!("{} shows every key, and {} searches them.", key(Nav::PageDown), key(Nav::Search));
    lines.push(Line::default());
    lines.extend(canvas.paragraph(" ".into(), "muted", &more));
    lines
}

fn key_rows(keys: String, about: Line<'static>, column: usize, canvas: &Canvas) -> Lines {
    let keys = text::wrap(canvas.styled("ui.key", keys), column);
    let about = text::wrap(about, canvas.narrowed(column + 4).width);
    let cell = |rows: &Lines, at: usize| rows.get(at).cloned().unwrap_or_default();
    let row = |at| concat(["  ".into(), pad(cell(&keys, at), column + 2), cell(&about, at)]);
    (0..keys.len().max(about.len())).map(row).collect()
}

fn key_list<'a>(commands: impl Iterator<Item = &'a Bound>, canvas: &Canvas) -> Lines {
    const GROUPS: &[(&str, &str)] = &[
        ("chat", "Conversation"),
        ("choose", "Choices"),
        ("tasks", "Tasks"),
        ("transcript", "Transcript"),
        ("pane", "Panes"),
        ("changes", "Changes"),
        ("trajectory", "Trajectory"),
        ("terminal", "Terminals"),
        ("jobs", "Jobs"),
        ("app", "dsh"),
        ("edit", "Composer"),
        ("dialog", "Menus and the pager"),
    ];
    let mut groups: IndexMap<_, Lines> = GROUPS.iter().map(|(id, _)| (*id, Vec::new())).collect();
    let column = (canvas.width / 3).min(36);
    for bound in commands {
        let Command { id, about, .. } = &*bound.command;
        let bindings =
            [keys_of(bound), slash_of(&bound.command)].into_iter().filter(|it| !it.is_empty());
        let about = concat([about.clone().into(), canvas.styled("muted", format!("  {id}"))]);
        let rows = key_rows(bindings.collect::<Vec<_>>().join(", "), about, column, canvas);
        groups.entry(id.split('.').next().unwrap_or(id)).or_default().extend(rows);
    }
    let mut lines = Vec::new();
    for (id, rows) in groups.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        let title = GROUPS.iter().find(|(group, _)| *group == id).map_or(id, |(_, title)| title);
        lines.push(canvas.styled("ui.title", format!(" {title}")));
        lines.extend(rows.into_iter().chain([Line::default()]));
    }
    let advice =
        "To change a key, name its command in settings.yaml: keymap: {choose.mode: [f7, ctrl+x m]}";
    lines.extend(canvas.paragraph(" ".into(), "muted", advice));
    lines
}

fn keys_of(bound: &Bound) -> String {
    bound.keys.iter().map(Chord::to_string).collect::<Vec<_>>().join(", ")
}

fn slash_of(command: &Command) -> String {
    command.slash.as_ref().map(|slash| format!("/{}", slash.name)).unwrap_or_default()
}
