//! Three views of the command table: slash commands, the palette and the list of keys.

use std::sync::Arc;

use indexmap::IndexMap;
use ratatui::text::Line;

use crate::apps::tui::composer::fuzzy;
use crate::apps::tui::input::Chord;
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::state::command::{Bound, Command, CommandAction, Keymap, Slash};
use crate::apps::tui::state::events::Submitted;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::state::ui::Ui;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::canvas::{Canvas, Lines, pad};
use crate::apps::tui::widgets::dialog::{Item, Picker};
use crate::apps::tui::widgets::draft::{Complete, Menu, Suggestion};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::commands::in_command_name;
use crate::support::spelling::guess_or;

/// What other agents call our commands.
const SYNONYMS: [(&str, &str); 7] = [
    ("exit", "quit"),
    ("clear", "new"),
    ("resume", "sessions"),
    ("config", "settings"),
    ("permission", "sandbox"),
    ("login", "provider"),
    ("keys", "help"),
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
            ],
        )
    }
}

/// The name in `/name`. A path such as `/etc/hosts` is not one.
fn slash_name(word: &str) -> Option<&str> {
    word.strip_prefix('/').filter(|name| name.chars().all(in_command_name))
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
        None => screen.with(|state| {
            let names = all.iter().map(|(slash, _)| &*slash.name);
            let advice = guess_or(name, names, "start with a space to send it as a prompt");
            state.tell(Tone::Warning, format!("there is no command /{name}; {advice}"));
            state.draft.restore(text);
        }),
    }
    Some(())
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
    screen.page(keymap.names(), "Keys", move |canvas| key_list(&keymap, canvas)).await
}

fn key_list(keymap: &Keymap, canvas: &Canvas) -> Lines {
    const GROUPS: [(&str, &str); 11] = [
        ("chat", "Conversation"),
        ("choose", "Choices"),
        ("tasks", "Tasks"),
        ("transcript", "Transcript"),
        ("pane", "Panes"),
        ("trajectory", "Trajectory"),
        ("terminal", "Terminals"),
        ("jobs", "Jobs"),
        ("app", "dsh"),
        ("edit", "Composer"),
        ("dialog", "Menus and the pager"),
    ];
    let mut groups: IndexMap<_, Lines> = GROUPS.iter().map(|(id, _)| (*id, Vec::new())).collect();
    let column = (canvas.width / 3).min(36);
    for bound in keymap.all() {
        let Command { id, about, .. } = &*bound.command;
        let bindings =
            [keys_of(bound), slash_of(&bound.command)].into_iter().filter(|it| !it.is_empty());
        let bindings =
            text::wrap(canvas.styled("ui.key", bindings.collect::<Vec<_>>().join(", ")), column);
        let about = concat([about.clone().into(), canvas.styled("muted", format!("  {id}"))]);
        let about = text::wrap(about, canvas.narrowed(column + 4).width);
        let cell = |rows: &Lines, at: usize| rows.get(at).cloned().unwrap_or_default();
        let rows = (0..bindings.len().max(about.len())).map(|at| {
            concat(["  ".into(), pad(cell(&bindings, at), column + 2), cell(&about, at)])
        });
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
