//! What a plugin keeps for each agent.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Agent;
use crate::kernel::Context;
use crate::log::SessionId;

/// An entry goes when its agent closes or its plugin unloads, whichever comes first.
pub struct PerAgent<T>(Arc<Mutex<HashMap<SessionId, PerAgentEntry<T>>>>);

struct PerAgentEntry<T> {
    part: Context,
    value: Arc<T>,
}

impl<T: Send + Sync + 'static> PerAgent<T> {
    pub fn new(plugin: &Context) -> Self {
        let kept = Arc::new(Mutex::new(HashMap::<SessionId, PerAgentEntry<T>>::new()));
        let all = kept.clone();
        plugin.defer(async move {
            let parts: Vec<_> = all.lock().values().map(|entry| entry.part.clone()).collect();
            futures::future::join_all(parts.iter().map(Context::close)).await;
        });
        Self(kept)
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
            PerAgentEntry { value: Arc::new(make(&part)), part }
        });
        entry.value.clone()
    }

    pub fn get(&self, id: &SessionId) -> Option<Arc<T>> {
        self.0.lock().get(id).map(|entry| entry.value.clone())
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.lock().values().map(|entry| entry.value.clone()).collect()
    }
}
