//! Typed services: one provider to a name, found by type.

use std::any::Any;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

use super::context::Context;
use super::diagnosis::Registered;
use super::fiber::{Fiber, FiberState};
use super::scope::Scope;

/// Gives a type, usually a `dyn Trait`, the name by which rows inject and isolate it.
pub trait Service: Send + Sync + 'static {
    const NAME: &'static str;
}

#[derive(Debug, thiserror::Error)]
#[error("rows `{first}` and `{second}` both provide `{service}`; disable one of them in a patch")]
pub struct DuplicateService {
    service: String,
    first: String,
    second: String,
}

/// A private namespace for one service name. Rows that use one label in one scope share it.
#[derive(Clone, PartialEq)]
pub(super) struct Realm {
    pub scope: Scope,
    pub label: String,
}

#[derive(Default)]
pub(super) struct Services(RwLock<Vec<Arc<Provided>>>);

pub(super) struct Provided {
    name: String,
    realm: Option<Realm>,
    row: String,
    /// This points to no fiber if the root context provides the service.
    pub provider: Weak<Fiber>,
    /// An `Arc<S>`.
    value: Box<dyn Any + Send + Sync>,
}

impl Provided {
    /// A provider that is still loading may yet fail, so nobody may build on it.
    fn is_ready(&self) -> bool {
        self.provider.upgrade().is_none_or(|fiber| fiber.state() == FiberState::Active)
    }
}

impl Context {
    /// Offers `service` for as long as this plugin is active.
    pub fn provide<S: Service + ?Sized>(&self, service: Arc<S>) -> Result<(), DuplicateService> {
        self.provide_as(S::NAME, service)
    }

    /// For a service whose name is known only at run time.
    pub fn provide_as<S: Send + Sync + ?Sized + 'static>(
        &self,
        name: &str,
        service: Arc<S>,
    ) -> Result<(), DuplicateService> {
        self.add_service(name, Box::new(service))
    }

    fn add_service(
        &self,
        name: &str,
        value: Box<dyn Any + Send + Sync>,
    ) -> Result<(), DuplicateService> {
        let entry = Arc::new(Provided {
            name: name.to_owned(),
            realm: self.realms.get(name).cloned(),
            row: self.row_id(),
            provider: self.fiber.clone(),
            value,
        });
        {
            let mut all = self.kernel.services.0.write();
            let duplicate =
                all.iter().find(|other| other.name == name && other.realm == entry.realm);
            if let Some(first) = duplicate {
                return Err(DuplicateService {
                    service: name.to_owned(),
                    first: first.row.clone(),
                    second: entry.row.clone(),
                });
            }
            all.push(entry.clone());
        }
        let kernel = self.kernel.clone();
        self.defer(async move { kernel.services.0.write().retain(|it| !Arc::ptr_eq(it, &entry)) });
        Ok(())
    }

    /// Looks up a service that the plugin can do without. Ask each time: it may come and go.
    pub fn get<S: Service + ?Sized>(&self) -> Option<Arc<S>> {
        self.get_as(S::NAME)
    }

    /// Like [`Self::get`], with the reason why no row provides it.
    pub fn need<S: Service + ?Sized>(&self) -> anyhow::Result<Arc<S>> {
        self.get().ok_or_else(|| anyhow::Error::msg(self.why_missing(S::NAME)))
    }

    pub fn get_as<S: ?Sized + 'static>(&self, name: &str) -> Option<Arc<S>> {
        self.lookup(name)?.value.downcast_ref().cloned()
    }

    pub fn has(&self, service: &str) -> bool {
        self.lookup(service).is_some()
    }

    /// The services that [`Self::get`] would find.
    pub fn services(&self) -> Vec<Registered> {
        let mut all = self.kernel.services.0.read().clone();
        all.retain(|service| {
            let in_our_realm = service.realm.as_ref() == self.realms.get(&service.name);
            in_our_realm && service.is_ready()
        });
        all.iter()
            .map(|service| Registered { name: service.name.clone(), row: service.row.clone() })
            .collect()
    }

    pub(super) fn lookup(&self, name: &str) -> Option<Arc<Provided>> {
        let realm = self.realms.get(name);
        let all = self.kernel.services.0.read();
        let found = all
            .iter()
            .find(|service| service.name == name && service.realm.as_ref() == realm)
            .cloned();
        // `is_ready` takes the provider's lock, so this one is released first.
        drop(all);
        found.filter(|service| service.is_ready())
    }
}

/// What a plugin cannot load without: `()`, an `Arc` of a service, or a tuple of those.
pub trait Inject: Send + Sized {
    fn names() -> Vec<&'static str>;
    fn resolve(ctx: &Context) -> Option<Self>;
}

impl<S: Service + ?Sized> Inject for Arc<S> {
    fn names() -> Vec<&'static str> {
        vec![S::NAME]
    }

    fn resolve(ctx: &Context) -> Option<Self> {
        ctx.get()
    }
}

impl Inject for () {
    fn names() -> Vec<&'static str> {
        Vec::new()
    }

    fn resolve(_: &Context) -> Option<Self> {
        Some(())
    }
}

macro_rules! inject_tuples {
    ($(($($part:ident),+))+) => {$(
        impl<$($part: Inject),+> Inject for ($($part,)+) {
            fn names() -> Vec<&'static str> {
                [$($part::names()),+].concat()
            }

            fn resolve(ctx: &Context) -> Option<Self> {
                Some(($($part::resolve(ctx)?,)+))
            }
        }
    )+};
}

inject_tuples!((A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, F));
