//! The catalogue's providers that the settings do not name. Each becomes a route when asked for.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::adapter::RouteAdapter;
use super::config::RouteConfig;
use super::{RouteServices, catalog};
use crate::core::llm::{Adapter, Standby};
use crate::kernel::Context;

pub struct Catalogued {
    ctx: Context,
    services: RouteServices,
    made: Mutex<HashMap<&'static str, Arc<RouteAdapter>>>,
}

impl Catalogued {
    pub fn new(ctx: &Context, services: RouteServices) -> Self {
        Self { ctx: ctx.clone(), services, made: Mutex::default() }
    }
}

impl Standby for Catalogued {
    fn names(&self) -> Vec<&'static str> {
        // DeepSeek has a route of its own, and is not listed twice.
        catalog::names().filter(|name| *name != "deepseek").collect()
    }

    fn route(&self, id: &str) -> Option<Arc<dyn Adapter>> {
        let id = catalog::names().find(|name| *name == id)?;
        let make = || {
            let config =
                RouteConfig::default().with_environment(id, &self.services).with_catalogue(id);
            RouteAdapter::new(id, config, self.services.clone()).start(&self.ctx)
        };
        Some(self.made.lock().entry(id).or_insert_with(make).clone())
    }
}
