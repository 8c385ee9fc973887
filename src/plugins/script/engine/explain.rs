//! Turns what a script threw into an error that points at its author's line.

use rquickjs::{Coerced, Ctx, Value};

use super::state::EngineShared;
use crate::seams::scripts::{ScriptError, ScriptFault};

const MOST_MESSAGE_BYTES: usize = 16_000;

impl EngineShared {
    pub fn caught(&self, ctx: &Ctx<'_>, error: rquickjs::Error) -> ScriptError {
        match error {
            rquickjs::Error::Exception => self.explain(&ctx.catch()),
            rquickjs::Error::Allocation => self.out_of_memory(),
            other => ScriptError::new(ScriptFault::Exception, other.to_string()),
        }
    }

    pub fn explain(&self, thrown: &Value<'_>) -> ScriptError {
        let field = |name: &str| {
            let value = thrown.as_object()?.get::<_, Option<String>>(name);
            value.inspect_err(|_| drop(thrown.ctx().catch())).ok()?
        };
        let (name, message) = (field("name"), field("message"));
        let stopped = self.state.lock().stopped.clone();
        let mut error = stopped.unwrap_or_else(|| match (name.as_deref(), message.as_deref()) {
            // With no room even for an error, QuickJS throws `null`.
            _ if thrown.is_null() => self.out_of_memory(),
            (Some("InternalError"), Some(message)) if message.starts_with("out of memory") => {
                self.out_of_memory()
            }
            (Some("RangeError"), Some("Maximum call stack size exceeded")) => ScriptError::new(
                ScriptFault::Recursion,
                "its calls nest too deeply; is a recursion endless?",
            ),
            (None | Some("Error"), Some(message)) => {
                ScriptError::new(ScriptFault::Exception, message)
            }
            (Some(name), Some(message)) => {
                ScriptError::new(ScriptFault::Exception, format!("{name}: {message}"))
            }
            (_, None) => {
                ScriptError::new(ScriptFault::Exception, format!("it threw {}", shown(thrown)))
            }
        });
        error.message.truncate(error.message.floor_char_boundary(MOST_MESSAGE_BYTES));
        error.code = field("code");
        error.place =
            field("stack").and_then(|stack| self.setup.modules.place(&stack)).map(Box::new);
        let at_import = error.place.as_ref().is_some_and(|it| it.text.starts_with("import "));
        if at_import
            && self.setup.modules.is_function()
            && name.is_some_and(|it| it == "SyntaxError")
        {
            error.message =
                "a program cannot import; use the functions that it is given".to_owned();
        }
        error
    }

    fn out_of_memory(&self) -> ScriptError {
        let most = self.setup.limits.memory_bytes >> 20;
        ScriptError::new(ScriptFault::Memory, format!("it ran out of memory; it may use {most} MB"))
    }
}

fn shown(thrown: &Value<'_>) -> String {
    let json = thrown.ctx().json_stringify(thrown.clone());
    let text = json.and_then(|json| match json {
        Some(json) => json.to_string(),
        None => thrown.get::<Coerced<String>>().map(|text| text.0),
    });
    text.unwrap_or_else(|_| {
        drop(thrown.ctx().catch());
        format!("a value of type {}", thrown.type_name())
    })
}
