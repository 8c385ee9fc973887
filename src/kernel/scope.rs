//! The tree of scopes that decides who sees a registration and who hears an event.

use std::iter;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Scope(Arc<ScopeNode>);

#[derive(Default)]
struct ScopeNode {
    parent: Option<Scope>,
}

impl Scope {
    pub fn child(&self) -> Self {
        Self(Arc::new(ScopeNode { parent: Some(self.clone()) }))
    }

    /// How many levels `self` lies below `ancestor`, if it lies within it at all.
    pub fn depth_in(&self, ancestor: &Self) -> Option<usize> {
        iter::successors(Some(self), |scope| scope.0.parent.as_ref())
            .position(|scope| scope == ancestor)
    }
}

impl PartialEq for Scope {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
