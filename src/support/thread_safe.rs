//! Spares the compiler from working out again and again that a large type is `Send` and `Sync`.

/// Declares a struct `Send` and `Sync`, and fails to compile unless every field is both.
///
/// Left to itself, the compiler walks all that the struct can reach for each async method that
/// holds one. For the few structs that nearly all of them hold, that is much of a build's memory.
macro_rules! thread_safe {
    ($name:ident { $($field:ident),+ $(,)? }) => {
        // The pattern has no `..`, so no field can be left out.
        const _: fn(&$name) = |$name { $($field),+ }| {
            fn is_thread_safe(_: &(impl Send + Sync)) {}
            $(is_thread_safe($field);)+
        };
        // SAFETY: every field is `Send`, as is checked above.
        unsafe impl Send for $name {}
        // SAFETY: every field is `Sync`, as is checked above.
        unsafe impl Sync for $name {}
    };
}

pub(crate) use thread_safe;
