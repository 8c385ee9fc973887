//! The loop: take input, poll flows, paint. It sleeps unless one of those is due.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::oneshot;
use tokio::task::coop::unconstrained;
use tokio_util::sync::CancellationToken;

use super::Tui;
use super::dispatch::Dispatcher;
use super::display::Display;
use super::typeahead::Typeahead;
use crate::apps::tui::input::{Decoder, Input};
use crate::apps::tui::render::paint;
use crate::apps::tui::state::attention::Attention;
use crate::apps::tui::state::command::Keymap;
use crate::apps::tui::state::contents::{Flow, ScreenRequest};
use crate::apps::tui::state::events::{Abandoned, Closing, UiStarted};
use crate::apps::tui::state::mailbox::Mailbox;
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::pane::Side;
use crate::core::agent::Queue;
use crate::core::session::now;
use crate::log::{Message, TurnStart};
use crate::seams::commands;
use crate::seams::host::Host;
use crate::seams::launch::{Exit, Launch, Opening};
use crate::seams::terminal::{ImageRead, ImageSource, Port, TerminalEvent};
use crate::support::on_drop::OnDrop;
use crate::support::task;

/// The least time between frames of streamed text. Keys, and the end of a reply, show at once.
const FRAME: Duration = Duration::from_millis(60);
/// How long typing waits for the action that an earlier key set off. Only a slow disk takes longer.
const ACTION_GRACE: Duration = Duration::from_millis(100);
/// How long quitting waits for work that must not be left half done.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long quitting waits after a signal, which leaves only a few seconds for all of closing.
const HASTE: Duration = Duration::from_secs(2);

/// How things stand with the terminal behind the port.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Up,
    /// It is being handed back, and its client will then be sent away.
    Parting,
    Down,
}

pub struct Loop<'a> {
    tui: &'a Tui,
    screen: Screen,
    mailbox: Arc<Mailbox>,
    port: Port,
    link: Link,
    /// The window's title, kept to give to the next terminal.
    title: Option<String>,
    decoder: Decoder,
    typeahead: Typeahead,
    dispatcher: Dispatcher,
    display: Display,
    flows: FuturesUnordered<Flow>,
    editing: Option<oneshot::Sender<Result<String, String>>>,
    /// Who waits to hear that the terminal is about to go.
    leaving_asker: Option<oneshot::Sender<()>>,
    /// Who waits for each image that the terminal was asked for, by the request's number.
    image_askers: HashMap<u64, oneshot::Sender<ImageRead>>,
    images_asked: u64,
    /// Since when keys have waited for an action on the agent.
    held_since: Option<Instant>,
    /// When the screen next has to be painted.
    due: Option<Instant>,
    painted: Instant,
    exit: Option<Exit>,
}

impl<'a> Loop<'a> {
    pub fn new(tui: &'a Tui, screen: Screen, mailbox: Arc<Mailbox>, port: Port) -> Self {
        let now = Instant::now();
        Self {
            tui,
            screen,
            mailbox,
            display: Display::new(&port),
            port,
            link: Link::Up,
            title: None,
            decoder: Decoder::default(),
            typeahead: Typeahead::default(),
            dispatcher: Dispatcher::default(),
            flows: FuturesUnordered::new(),
            editing: None,
            leaving_asker: None,
            image_askers: HashMap::new(),
            images_asked: 0,
            held_since: None,
            due: Some(now),
            painted: now,
            exit: None,
        }
    }

    pub async fn run(mut self, stop: CancellationToken) -> Exit {
        self.screen.spawn(start(self.screen.clone(), self.tui.launch.clone()));
        loop {
            self.settle();
            let dispatched = Instant::now();
            self.dispatch();
            if let Some(exit) = self.exit {
                self.finish_work(&stop).await;
                self.close().await;
                return exit;
            }
            // While the link is behind, frames are skipped and not queued.
            if self.can_paint() && self.due.is_some_and(|due| due <= Instant::now()) {
                self.paint();
            }
            let frame = self.due.filter(|_| self.can_paint());
            let grace_end = self.held_since.map(|since| since + ACTION_GRACE);
            let grace_end = grace_end.filter(|end| *end > dispatched);
            let alarm = [frame, self.decoder.deadline(), grace_end].into_iter().flatten().min();
            tokio::select! {
                biased;
                () = stop.cancelled() => self.exit = Some(Exit::Failure),
                event = self.port.next(), if self.link != Link::Down => self.on_terminal(event),
                port = self.tui.terminal.reopen(), if self.link == Link::Down => match port {
                    Some(port) => self.move_to(port).await,
                    None => self.exit = Some(Exit::Failure),
                },
                () = sleep_until(alarm) => {
                    let inputs = self.decoder.tick(Instant::now());
                    self.on_inputs(inputs);
                }
                Some(ended) = self.flows.next() => self.on_flow_end(ended),
                () = self.tui.notices.posted() => self.paint_by(Instant::now()),
                () = self.mailbox.prompt.notified() => self.paint_by(Instant::now()),
                () = self.mailbox.gradual.notified(), if self.due.is_none_or(|due| due > self.painted + FRAME) => {
                    self.paint_by(self.painted + FRAME);
                }
            }
        }
    }

    fn can_paint(&self) -> bool {
        self.link == Link::Up && self.port.is_drained()
    }

    /// Starts afresh on another terminal, of its own size and abilities.
    async fn move_to(&mut self, mut port: Port) {
        self.tui.adapt(&self.screen, &mut port).await;
        self.display = self.screen.with(|state| {
            state.size = port.size();
            state.layers.rearm();
            if let Some(title) = self.title.take() {
                state.requests.push(ScreenRequest::Title(title));
            }
            Display::joining(&port, state)
        });
        self.port = port;
        self.link = Link::Up;
        self.decoder = Decoder::default();
        self.dispatcher = Dispatcher::default();
    }

    fn detach(&mut self) {
        if self.link == Link::Up {
            self.display.finish(self.tui, &mut self.screen.lock(), &mut self.port);
            self.port.release();
            self.link = Link::Parting;
        }
    }

    /// The terminal's last keys may be meant for the task that it goes to, so they come first.
    fn see_off(&mut self) {
        let held_back = self.decoder.deadline().map(|deadline| self.decoder.tick(deadline));
        self.on_inputs(held_back.unwrap_or_default());
        self.dispatch();
        if let Some(asker) = self.leaving_asker.take() {
            // The user may have given up on the way.
            let _ = asker.send(());
            self.settle();
        }
        self.detach();
    }

    fn paint_by(&mut self, time: Instant) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    fn on_terminal(&mut self, event: TerminalEvent) {
        match event {
            TerminalEvent::Input(bytes) => {
                let inputs = self.decoder.push(&bytes, Instant::now());
                self.on_inputs(inputs);
                return;
            }
            TerminalEvent::Drained if self.link == Link::Parting => {
                if let Some(host) = self.tui.ctx.get::<dyn Host>() {
                    host.detach();
                }
            }
            TerminalEvent::Drained | TerminalEvent::Budget(_) => return,
            TerminalEvent::Answered(_) => return self.tui.on_answered(self.port.facts()),
            TerminalEvent::Resized(size) => {
                self.screen.lock().size = size;
                self.display.resize(size);
            }
            TerminalEvent::Edited(text) => self.finish_editing(text),
            TerminalEvent::Image(number, read) => {
                if let Some(asker) = self.image_askers.remove(&number) {
                    // The user may have given up.
                    let _ = asker.send(read);
                }
            }
            TerminalEvent::Resumed => self.display.reset(),
            TerminalEvent::Leaving => self.see_off(),
            TerminalEvent::Closed => {
                self.link = Link::Down;
                let lost = "the terminal went away while the editor was open".to_owned();
                self.finish_editing(Err(lost));
                self.image_askers.clear();
                self.leaving_asker = None;
                self.tui.ctx.emit(&Abandoned { screen: self.screen.clone() });
            }
        }
        self.paint_by(Instant::now());
    }

    fn finish_editing(&mut self, result: Result<String, String>) {
        if let Some(asker) = self.editing.take() {
            // The flow that opened the editor may have gone, and then nobody needs the result.
            let _ = asker.send(result);
        }
    }

    fn ask_for_image(&mut self, source: ImageSource, asker: oneshot::Sender<ImageRead>) {
        if !self.port.facts().reads_images {
            let _ = asker.send(Err("the dsh at your terminal is too old for that".to_owned()));
        } else if self.link == Link::Up {
            self.images_asked += 1;
            self.image_askers.insert(self.images_asked, asker);
            self.port.read_image(self.images_asked, source);
        }
    }

    fn on_inputs(&mut self, inputs: Vec<Input>) {
        if !inputs.is_empty() {
            self.tui.ctx.emit(&Attention::Given);
            self.display.favour_echo();
            self.typeahead.extend(inputs, Instant::now());
        }
    }

    /// Each input waits for what the one before set off, so a burst does what slow typing would.
    fn dispatch(&mut self) {
        if !self.screen.has_pending_action() {
            self.held_since = None;
        }
        if self.typeahead.is_empty() {
            return;
        }
        let keymap = self.tui.ui.keymap();
        while self.editing.is_none() && !self.must_hold_input(&keymap) {
            let waiting_since = self.screen.lock().layers.waiting_since();
            let Some(input) = self.typeahead.next(waiting_since, &keymap) else { return };
            let map = self.display.map();
            if let Some(flow) = self.dispatcher.dispatch(input, &self.screen, &keymap, map) {
                self.flows.push(flow);
            }
            self.settle();
            self.paint_by(Instant::now());
        }
    }

    /// A command waits for the action before it. So does text for the draft, but only briefly.
    fn must_hold_input(&mut self, keymap: &Keymap) -> bool {
        if !self.screen.has_pending_action() {
            self.held_since = None;
            return false;
        }
        let is_overdue = self.held_since.get_or_insert_with(Instant::now).elapsed() >= ACTION_GRACE;
        let state = self.screen.lock();
        let draft_has_keys = state.keyboard() == Side::Chat && state.layers.placement().is_none();
        let only_edits = match self.typeahead.peek() {
            Some(Input::Key(key)) => {
                self.dispatcher.pending().is_empty() && keymap.command(&[*key], &state).is_none()
            }
            Some(Input::Paste(_)) => true,
            Some(Input::Mouse(_)) | None => false,
        };
        !(is_overdue && draft_has_keys && only_edits)
    }

    fn on_flow_end(&mut self, ended: anyhow::Result<()>) {
        if let Err(error) = ended {
            self.screen.lock().tell(Tone::Error, format!("{error:#}"));
        }
        self.paint_by(Instant::now());
    }

    /// Runs every flow as far as it can go without waiting, and does what they ask.
    fn settle(&mut self) {
        loop {
            // A flow that merely yielded would let keys overtake the dialog that it is about to open.
            while let Some(Some(ended)) = unconstrained(self.flows.next()).now_or_never() {
                self.on_flow_end(ended);
            }
            let requests = std::mem::take(&mut self.screen.lock().requests);
            if requests.is_empty() {
                return;
            }
            for request in requests {
                self.carry_out(request);
            }
        }
    }

    fn carry_out(&mut self, request: ScreenRequest) {
        let mut out = Vec::new();
        match request {
            ScreenRequest::Run(flow) => self.flows.push(flow),
            ScreenRequest::Copy(text) => {
                paint::copy(&mut out, &text);
                self.port.fill_tmux_buffer(text);
            }
            ScreenRequest::Title(text) => paint::title(&mut out, self.title.insert(text)),
            ScreenRequest::Bell => paint::bell(&mut out),
            // With no terminal the editor would never answer, and keys wait until it does.
            ScreenRequest::Edit(_, asker) if self.link != Link::Up => {
                let lost = "the terminal went away before the editor opened".to_owned();
                let _ = asker.send(Err(lost));
            }
            ScreenRequest::Edit(text, asker) => {
                self.display.leave(&mut self.port);
                self.editing = Some(asker);
                self.port.edit(text);
            }
            ScreenRequest::ReadImage(source, asker) => self.ask_for_image(source, asker),
            ScreenRequest::Suspend => {
                self.display.leave(&mut self.port);
                self.port.suspend();
            }
            ScreenRequest::Redraw => self.display.leave(&mut self.port),
            ScreenRequest::AnnounceLeaving(asker) => self.leaving_asker = Some(asker),
            ScreenRequest::Detach => self.detach(),
            ScreenRequest::Quit => self.exit = Some(Exit::Success),
        }
        if self.link == Link::Up {
            self.port.write(out);
        }
    }

    fn paint(&mut self) {
        // What was announced before now is in this frame.
        let _ = self.mailbox.prompt.notified().now_or_never();
        let _ = self.mailbox.gradual.notified().now_or_never();
        self.painted = Instant::now();
        let mut state = self.screen.lock();
        for notice in self.tui.notices.take() {
            state.tell(Tone::Warning, notice);
        }
        let chord = self.dispatcher.pending();
        self.due = self.display.paint(self.tui, &mut state, chord, &mut self.port, self.painted);
        self.screen.publish_front_pane(state.panes.front());
    }

    /// Keeps the flows going for as long as [`Screen::run_to_completion`] needs them.
    async fn finish_work(&mut self, stop: &CancellationToken) {
        let screen = self.screen.clone();
        if screen.all_completed().now_or_never().is_some() {
            return;
        }
        screen.lock().flash("Finishing before it quits");
        if self.can_paint() {
            self.paint();
        }
        let working = async {
            while let Some(ended) = self.flows.next().await {
                self.on_flow_end(ended);
            }
        };
        tokio::select! {
            () = screen.all_completed() => {}
            () = working => {}
            () = tokio::time::sleep(PATIENCE) => {}
            () = stop.cancelled().then(|()| tokio::time::sleep(HASTE)) => {}
        }
    }

    /// Ends the turn, prints what is left, and hands the terminal back.
    async fn close(mut self) {
        self.flows.clear();
        let agent = self.screen.agent();
        if let Err(error) = self.tui.ctx.parallel(Closing { screen: self.screen.clone() }).await {
            self.screen.lock().tell(Tone::Warning, format!("{error:#}"));
        }
        agent.close().await;
        if self.link != Link::Up {
            return;
        }
        {
            let mut state = self.screen.lock();
            state.transcript.interrupt_cards(now());
            if agent.session().latest::<TurnStart>().is_some() {
                state.tell(
                    Tone::Info,
                    format!("To go on: dsh --resume {}", agent.session().id().short()),
                );
            }
            self.display.finish(self.tui, &mut state, &mut self.port);
        }
        self.port.close().await;
    }
}

async fn start(screen: Screen, launch: Arc<Launch>) -> anyhow::Result<()> {
    let announce = || {
        if let Some(host) = screen.ctx().get::<dyn Host>() {
            host.ready();
        }
    };
    // A script that detached may wait for the turn at once, so it goes on only when there is one.
    if launch.flags.opening != Opening::Detached {
        announce();
    }
    let _announce = OnDrop(announce);
    let prompt = launch.flags.task.clone();
    let held_back = screen.ctx().serial(UiStarted { screen: screen.clone() }).await.is_some();
    match prompt.filter(|prompt| !prompt.trim().is_empty()) {
        Some(prompt) if held_back => screen.with(|state| state.draft.restore(&prompt)),
        // A script may pass on someone else's words, so `!` and the screen's commands mean nothing.
        Some(prompt) if launch.flags.opening == Opening::Detached => {
            let agent = screen.agent();
            let submitting = async move { commands::submit(&agent, Message::user(prompt)).await };
            if let Some(answer) = task::spawn(submitting).await?? {
                screen.tell(Tone::Info, answer);
            }
        }
        Some(prompt) => {
            screen.lock().draft.history.push(&prompt);
            screen.submit(prompt, Queue::NextTurn).await?;
        }
        None => {}
    }
    Ok(())
}

async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}
