//! The model's task list. It is state in the log: the newest record is the list.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::log::{CheckItem, CheckState, Record};

// These are also the arguments of `todo_write`, so a doc comment here would be sent to the model.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Todos {
    pub todos: Vec<CheckItem>,
}

impl Record for Todos {
    const TYPE: &str = "todo/write";
}

impl Todos {
    pub fn count(&self, status: CheckState) -> usize {
        self.todos.iter().filter(|todo| todo.status == status).count()
    }
}
