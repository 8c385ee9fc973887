//! Typed events in five dispatch modes. An event's type fixes its mode.
//!
//! A listener hears what is dispatched in its own scope and below it, in the order registered.
//! Async listeners take a `state` that is cloned for each call, so that a method can be one.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use serde::Serialize;

use super::context::Context;
use super::diagnosis::Registered;
use super::scope::Scope;
use crate::support::task;

/// Payloads serialise, so that a listener need not be written in Rust.
pub trait Event: Serialize + Send + Sync + 'static {
    const NAME: &'static str;
}

/// Every listener is told, synchronously. Listeners must be quick.
pub trait Emit: Event {}

/// All listeners run at once and are awaited. Their errors are gathered.
pub trait Parallel: Event {}

/// Listeners are awaited in turn until one answers.
pub trait Serial: Event {
    type Answer: Send;
}

/// Listeners are called in turn, synchronously, until one answers.
pub trait Bail: Event {
    type Answer;
}

/// Each listener wraps the rest, the first outermost. One that drops `next` ends the chain.
pub trait Waterfall: Event + Sized {
    type Output: Send;
}

/// The rest of a waterfall.
pub struct Next<E: Waterfall>(Box<dyn FnOnce(E) -> BoxFuture<'static, E::Output> + Send>);

impl<E: Waterfall> Next<E> {
    pub async fn run(self, event: E) -> E::Output {
        (self.0)(event).await
    }
}

type Plain<E, R> = Arc<dyn Fn(&E) -> R + Send + Sync>;
type Async<E, R> = Arc<dyn Fn(Arc<E>) -> BoxFuture<'static, R> + Send + Sync>;
type Around<E> =
    Arc<dyn Fn(E, Next<E>) -> BoxFuture<'static, <E as Waterfall>::Output> + Send + Sync>;

/// One of those three.
type AnyCall = Arc<dyn Any + Send + Sync>;

/// Keyed by the listener's type, which names both the event and its mode.
#[derive(Default)]
pub(super) struct Listeners(RwLock<HashMap<TypeId, Vec<Listener>>>);

struct Listener {
    id: u64,
    event: &'static str,
    row: String,
    scope: Scope,
    call: AnyCall,
}

impl Context {
    pub fn on<E: Emit>(&self, listener: impl Fn(&E) + Send + Sync + 'static) {
        self.listen::<E, Plain<E, ()>>(Arc::new(listener));
    }

    pub fn emit<E: Emit>(&self, event: &E) {
        for listener in self.listeners::<E, Plain<E, ()>>() {
            listener(event);
        }
    }

    pub fn on_bail<E: Bail>(
        &self,
        listener: impl Fn(&E) -> Option<E::Answer> + Send + Sync + 'static,
    ) {
        self.listen::<E, Plain<E, Option<E::Answer>>>(Arc::new(listener));
    }

    pub fn bail<E: Bail>(&self, event: &E) -> Option<E::Answer> {
        self.listeners::<E, Plain<E, Option<E::Answer>>>().find_map(|ask| ask(event))
    }

    pub fn on_parallel<E: Parallel, S, F>(&self, state: S, listener: fn(S, Arc<E>) -> F)
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let call = move |event| listener(state.clone(), event).boxed();
        self.listen::<E, Async<E, anyhow::Result<()>>>(Arc::new(call));
    }

    pub async fn parallel<E: Parallel>(&self, event: E) -> anyhow::Result<()> {
        let event = Arc::new(event);
        let mut calls = Vec::new();
        for listener in self.listeners::<E, Async<E, anyhow::Result<()>>>() {
            calls.push(listener(event.clone()));
        }
        gather_errors(calls).await
    }

    pub fn on_serial<E: Serial, S, F>(&self, state: S, listener: fn(S, Arc<E>) -> F)
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Option<E::Answer>> + Send + 'static,
    {
        let call = move |event| listener(state.clone(), event).boxed();
        self.listen::<E, Async<E, Option<E::Answer>>>(Arc::new(call));
    }

    pub async fn serial<E: Serial>(&self, event: E) -> Option<E::Answer> {
        let event = Arc::new(event);
        for listener in self.listeners::<E, Async<E, Option<E::Answer>>>() {
            if let Some(answer) = listener(event.clone()).await {
                return Some(answer);
            }
        }
        None
    }

    pub fn intercept<E: Waterfall, S, F>(&self, state: S, listener: fn(S, E, Next<E>) -> F)
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = E::Output> + Send + 'static,
    {
        let call = move |event, next| listener(state.clone(), event, next).boxed();
        self.listen::<E, Around<E>>(Arc::new(call));
    }

    /// Runs `core` inside every listener.
    pub async fn waterfall<E: Waterfall, F>(
        &self,
        event: E,
        core: impl FnOnce(E) -> F + Send + 'static,
    ) -> E::Output
    where
        F: Future<Output = E::Output> + Send + 'static,
    {
        let mut next = Next(Box::new(|event| core(event).boxed()));
        for listener in self.listeners::<E, Around<E>>().rev() {
            next = Next(Box::new(move |event| listener(event, next)));
        }
        next.run(event).await
    }

    /// Lists each listener that would hear an event dispatched here, sorted by the event's name.
    pub fn listeners_in_scope(&self) -> Vec<Registered> {
        let all = self.kernel.listeners.0.read();
        let mut heard = Vec::new();
        for listener in all.values().flatten() {
            if self.scope.depth_in(&listener.scope).is_some() {
                heard.push(Registered {
                    name: listener.event.to_owned(),
                    row: listener.row.clone(),
                });
            }
        }
        heard.sort_by(|a, b| a.name.cmp(&b.name));
        heard
    }

    fn listen<E: Event, L: Send + Sync + 'static>(&self, call: L) {
        self.add_listener(TypeId::of::<L>(), E::NAME, Arc::new(call));
    }

    fn add_listener(&self, key: TypeId, event: &'static str, call: AnyCall) {
        let kernel = self.kernel.clone();
        let id = kernel.next_id();
        let listener = Listener { id, event, row: self.row_id(), scope: self.scope.clone(), call };
        kernel.listeners.0.write().entry(key).or_default().push(listener);
        self.defer(async move {
            kernel.listeners.0.write().entry(key).or_default().retain(|it| it.id != id);
        });
    }

    fn listeners<E: Event, L: Clone + 'static>(
        &self,
    ) -> impl DoubleEndedIterator<Item = L> + use<E, L> {
        let calls = self.calls_in_scope(TypeId::of::<L>(), E::NAME);
        calls.into_iter().filter_map(|call| call.downcast_ref().cloned())
    }

    /// A snapshot, so that a listener may register or dispatch in its turn.
    fn calls_in_scope(&self, key: TypeId, event: &str) -> Vec<AnyCall> {
        tracing::trace!(event, "dispatch");
        let all = self.kernel.listeners.0.read();
        let Some(listeners) = all.get(&key) else { return Vec::new() };
        listeners
            .iter()
            .filter(|listener| self.scope.depth_in(&listener.scope).is_some())
            .map(|listener| listener.call.clone())
            .collect()
    }
}

async fn gather_errors(calls: Vec<BoxFuture<'static, anyhow::Result<()>>>) -> anyhow::Result<()> {
    let results = task::join_all(calls).await;
    let errors: Vec<_> =
        results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    anyhow::ensure!(errors.is_empty(), errors.join("; "));
    Ok(())
}
