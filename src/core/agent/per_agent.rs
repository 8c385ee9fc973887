//! What a plugin keeps for each agent.

use std::any::Any;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Agent;
use crate::kernel::Context;
use crate::log::SessionId;
use crate::support::task;

/// An entry goes when its agent closes or its plugin unloads, whichever comes first.
pub struct PerAgent<T> {
    entries: PerAgentEntries,
    value: PhantomData<T>,
}

/// It does not know the type of its values, so that it is compiled once for all plugins.
#[derive(Clone, Default)]
struct PerAgentEntries(Arc<Mutex<HashMap<SessionId, PerAgentEntry>>>);

struct PerAgentEntry {
    part: Context,
    value: AnyValue,
}

type AnyValue = Arc<dyn Any + Send + Sync>;

impl<T: Send + Sync + 'static> PerAgent<T> {
    pub fn new(plugin: &Context) -> Self {
        Self { entries: PerAgentEntries::new(plugin), value: PhantomData }
    }

    pub fn of(&self, agent: &Agent) -> Arc<T>
    where
        T: Default,
    {
        self.get_or_insert_with(agent, |_| T::default())
    }

    /// `make` gets a context in the agent's scope that ends with the entry. It runs under this
    /// map's lock, so it must not use the map.
    pub fn get_or_insert_with(&self, agent: &Agent, make: impl FnOnce(&Context) -> T) -> Arc<T> {
        Self::typed(self.entries.get_or_insert_with(agent, Box::new(|part| Arc::new(make(part)))))
    }

    pub fn get(&self, id: &SessionId) -> Option<Arc<T>> {
        Some(Self::typed(self.entries.get(id)?))
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.entries.0.lock().values().map(|entry| Self::typed(entry.value.clone())).collect()
    }

    fn typed(value: AnyValue) -> Arc<T> {
        value.downcast().expect("only this type is inserted")
    }
}

impl PerAgentEntries {
    fn new(plugin: &Context) -> Self {
        let entries = Self::default();
        let all = entries.0.clone();
        plugin.defer(async move {
            let parts: Vec<_> = all.lock().values().map(|entry| entry.part.clone()).collect();
            task::join_all(parts.iter().map(Context::close)).await;
        });
        entries
    }

    fn get_or_insert_with(
        &self,
        agent: &Agent,
        make: Box<dyn FnOnce(&Context) -> AnyValue + '_>,
    ) -> AnyValue {
        let id = agent.session().id().clone();
        let mut kept = self.0.lock();
        let entry = kept.entry(id.clone()).or_insert_with(|| {
            let part = agent.ctx().part();
            let all = self.0.clone();
            part.defer(async move {
                let gone = all.lock().remove(&id);
                // The entry may own anything, so it is dropped only after the lock is released.
                drop(gone);
            });
            PerAgentEntry { value: make(&part), part }
        });
        entry.value.clone()
    }

    fn get(&self, id: &SessionId) -> Option<AnyValue> {
        self.0.lock().get(id).map(|entry| entry.value.clone())
    }
}
