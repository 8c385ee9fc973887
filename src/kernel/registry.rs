//! Named things that plugins contribute: tools, prompt sections, commands.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use indexmap::IndexMap;
use parking_lot::{Mutex, RwLock};

use super::context::Context;
use super::scope::Scope;

/// An entry is seen from its own scope and those below it, where the nearest of a name wins.
/// It goes when the plugin that added it unloads.
pub struct Registry<T>(Arc<RwLock<Vec<RegistryEntry<T>>>>);

struct RegistryEntry<T> {
    name: String,
    scope: Scope,
    overrides: bool,
    row: String,
    value: T,
}

impl<T> RegistryEntry<T> {
    /// The least wins. `None` if the entry is not seen from there.
    fn distance(&self, from: &Context) -> Option<usize> {
        Some(2 * from.scope.depth_in(&self.scope)? + usize::from(!self.overrides))
    }

    fn has_place(&self, name: &str, scope: &Scope, overrides: bool) -> bool {
        self.name == name && self.scope == *scope && self.overrides == overrides
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{name}` is already registered by row `{row}`; disable one of the two in a patch")]
pub struct DuplicateName {
    name: String,
    row: String,
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + Sync + 'static> Registry<T> {
    pub fn add(&self, ctx: &Context, name: &str, value: T) -> Result<(), DuplicateName> {
        let name = name.to_owned();
        let scope = ctx.scope.clone();
        let overrides = ctx.overrides;
        {
            let mut entries = self.0.write();
            let duplicate = entries.iter().find(|entry| entry.has_place(&name, &scope, overrides));
            if let Some(first) = duplicate {
                return Err(DuplicateName { name, row: first.row.clone() });
            }
            entries.push(RegistryEntry {
                name: name.clone(),
                scope: scope.clone(),
                overrides,
                row: ctx.row_id(),
                value,
            });
        }
        ctx.kernel.edition.fetch_add(1, Ordering::Release);
        let entries = self.0.clone();
        let kernel = ctx.kernel.clone();
        ctx.defer(async move {
            entries.write().retain(|entry| !entry.has_place(&name, &scope, overrides));
            kernel.edition.fetch_add(1, Ordering::Release);
        });
        Ok(())
    }

    pub fn get(&self, from: &Context, name: &str) -> Option<T> {
        let entries = self.0.read();
        let named = entries.iter().filter(|entry| entry.name == name);
        let seen = named.filter_map(|entry| Some((entry.distance(from)?, entry)));
        seen.min_by_key(|(depth, _)| *depth).map(|(_, entry)| entry.value.clone())
    }

    /// Everything seen from `from`, by name, in the order added.
    pub fn all(&self, from: &Context) -> IndexMap<String, T> {
        let entries = self.0.read();
        let mut nearest = IndexMap::<&str, (usize, usize)>::new();
        for (position, entry) in entries.iter().enumerate() {
            let Some(depth) = entry.distance(from) else { continue };
            if nearest.get(entry.name.as_str()).is_none_or(|(other, _)| depth < *other) {
                nearest.insert(&entry.name, (depth, position));
            }
        }
        let mut seen = IndexMap::with_capacity(nearest.len());
        for (name, (_, position)) in nearest {
            seen.insert(name.to_owned(), entries[position].value.clone());
        }
        seen
    }
}

/// Something worked out from registries. It is kept until any of them changes, or the key does.
pub struct Derived<K, T>(Mutex<Option<(u64, K, T)>>);

impl<K, T> Default for Derived<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, T: Clone> Derived<K, T> {
    pub fn get(&self, ctx: &Context, key: K, work_out: impl FnOnce(&K) -> T) -> T {
        let edition = ctx.kernel.edition.load(Ordering::Acquire);
        if let Some((made_in, made_for, value)) = &*self.0.lock()
            && *made_in == edition
            && *made_for == key
        {
            return value.clone();
        }
        let value = work_out(&key);
        *self.0.lock() = Some((edition, key, value.clone()));
        value
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}
