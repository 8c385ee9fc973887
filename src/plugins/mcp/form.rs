//! The fields of a server's form, read from its schema, and the user's words as their values.

use serde_json::{Map, Value};

use crate::support::schema::violations;
use crate::support::text::{one_line, printable};

const LEAVE_OUT: &str = "(leave it out)";

pub struct Form {
    pub fields: Vec<Field>,
}

pub struct Field {
    pub name: String,
    schema: Value,
    is_required: bool,
}

impl Form {
    pub fn read(schema: &Value) -> Self {
        let required = schema["required"].as_array().map(Vec::as_slice).unwrap_or_default();
        let field = |(name, schema): (&String, &Value)| Field {
            name: name.clone(),
            schema: schema.clone(),
            is_required: required.iter().any(|it| it == name),
        };
        Self { fields: schema["properties"].as_object().into_iter().flatten().map(field).collect() }
    }

    pub fn defaults(&self) -> Map<String, Value> {
        let default = |field: &Field| (field.name.clone(), field.schema["default"].clone());
        self.fields.iter().map(default).filter(|(_, value)| !value.is_null()).collect()
    }

    pub fn is_complete(&self, values: &Map<String, Value>) -> bool {
        self.fields.iter().all(|field| !field.is_required || values.contains_key(&field.name))
    }

    /// A line for each field.
    pub fn show(&self, values: &Map<String, Value>) -> String {
        let line = |field: &Field| {
            let unset = if field.is_required { "(needed)" } else { "(not set)" };
            let value = values.get(&field.name).map_or(unset.to_owned(), |it| field.label_of(it));
            format!("{}: {value}\n", field.title())
        };
        self.fields.iter().map(line).collect()
    }

    pub fn show_if_complete(&self, values: &Map<String, Value>) -> Option<String> {
        self.is_complete(values).then(|| self.show(values))
    }
}

impl Field {
    fn title(&self) -> String {
        one_line(&printable(self.schema["title"].as_str().unwrap_or(&self.name)))
    }

    pub fn prompt(&self) -> String {
        match self.schema["description"].as_str() {
            Some(description) => format!("{}: {}", self.title(), printable(description)),
            None => self.title(),
        }
    }

    pub fn takes_several(&self) -> bool {
        self.schema["type"] == "array"
    }

    /// Each value that there is to choose, with its label. The protocol has four ways to list them.
    fn choices(&self) -> Vec<(String, Value)> {
        if self.schema["type"] == "boolean" {
            return vec![("Yes".to_owned(), true.into()), ("No".to_owned(), false.into())];
        }
        let schema = if self.takes_several() { &self.schema["items"] } else { &self.schema };
        let listed = |key: &str| schema[key].as_array().into_iter().flatten();
        let plain = listed("enum").enumerate().map(|(at, it)| (&schema["enumNames"][at], it));
        let titled = listed("oneOf").chain(listed("anyOf")).map(|it| (&it["title"], &it["const"]));
        let choice = |(title, value): (&Value, &Value)| {
            (in_words(if title.is_string() { title } else { value }), value.clone())
        };
        plain.chain(titled).filter(|(_, value)| !value.is_null()).map(choice).collect()
    }

    fn label_of(&self, value: &Value) -> String {
        if let Some(values) = value.as_array() {
            return Vec::from_iter(values.iter().map(|it| self.label_of(it))).join(", ");
        }
        let choice = self.choices().into_iter().find(|(_, choice)| choice == value);
        choice.map_or_else(|| in_words(value), |(label, _)| label)
    }

    /// What to offer, with the value so far first. With none, the user types.
    pub fn labels(&self, current: Option<&Value>) -> Vec<String> {
        let mut labels = Vec::from_iter(self.choices().into_iter().map(|(label, _)| label));
        if let Some(current) = current.map(|value| self.label_of(value))
            && !self.takes_several()
        {
            labels.retain(|label| *label != current);
            labels.insert(0, current);
        } else if current.is_none() && !self.is_required && !labels.is_empty() {
            labels.push(LEAVE_OUT.to_owned());
        }
        labels
    }

    /// From the labels that were chosen, or the text that was typed. `None` leaves it as it was.
    pub fn value_of(&self, mut words: Vec<String>) -> Result<Option<Value>, String> {
        words.retain(|word| word != LEAVE_OUT);
        let choices = self.choices();
        let is_number = self.schema["type"] == "number" || self.schema["type"] == "integer";
        let mut values = words.into_iter().map(|word| {
            if let Some((_, value)) = choices.iter().find(|(label, _)| *label == word) {
                return value.clone();
            }
            let number = word.trim().parse().ok().filter(|_| is_number);
            number.map_or(Value::String(word), Value::Number)
        });
        let value = match values.next() {
            None if self.is_required => return Err("it needs an answer".to_owned()),
            None => return Ok(None),
            Some(first) if self.takes_several() => [first].into_iter().chain(values).collect(),
            Some(only) => only,
        };
        match violations(&self.schema, &value, &self.name).into_iter().next() {
            Some(violation) => Err(violation),
            None => Ok(Some(value)),
        }
    }
}

fn in_words(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| one_line(&printable(text)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_json};

    #[test]
    fn fuzz_a_spoilt_form_can_be_shown_and_answered() {
        let good = serde_json::json!({"required": ["size"], "properties": {
            "size": {"type": "integer", "title": "你", "minimum": 1, "default": 2},
            "kind": {"type": "string", "enum": ["a", "b"], "enumNames": ["A", "B"]},
            "more": {"type": "array", "items": {"anyOf": [{"const": "a", "title": "A"}]}},
            "sure": {"type": "boolean", "description": "Really?"},
        }});
        each_seed(500, |rng| {
            let mut schema = good.clone();
            spoil_json(rng, &mut schema);
            let form = Form::read(&schema);
            let defaults = form.defaults();
            assert_eq!(form.show_if_complete(&defaults).is_some(), form.is_complete(&defaults));
            for field in &form.fields {
                field.prompt();
                for label in field.labels(None) {
                    if let Ok(Some(value)) = field.value_of(vec![label.clone()]) {
                        assert!(field.labels(Some(&value)).contains(&label), "{schema}");
                    }
                }
            }
        });
    }
}
