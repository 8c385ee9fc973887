//! How a well-known server is recognised.

pub struct Host {
    /// The names of its routes in the catalogue.
    routes: &'static [&'static str],
    domains: &'static [&'static str],
}

impl Host {
    pub const fn new(routes: &'static [&'static str], domains: &'static [&'static str]) -> Self {
        Self { routes, domains }
    }

    /// What `table` has for a server that is known by its host, or else by the name of its route.
    pub fn find<'a, T>(table: &'a [(Self, T)], route: &str, host: &str) -> Option<&'a T> {
        let is_within = |domain: &&str| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let by_host = table.iter().find(|(known, _)| known.domains.iter().any(is_within));
        let by_name = || table.iter().find(|(known, _)| known.routes.contains(&route));
        by_host.or_else(by_name).map(|(_, value)| value)
    }
}
