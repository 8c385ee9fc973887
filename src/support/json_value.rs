//! Reads a JSON value as a type, and says where it does not fit and which keys went unread.
//!
//! Stacking `serde_path_to_error` on `serde_ignored` does the same, but both are compiled anew for
//! every field of every config and tool. That came to a tenth of the program's code.

use std::fmt;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Error as _, Expected, Unexpected, Visitor,
};
use serde_json::{Error, Value};

/// The paths of keys that a type does not read.
pub type UnknownKeys = Vec<Vec<String>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Key(String),
    Index(usize),
}

/// A value that the type cannot take. It shows as `edits[0].path: REASON`.
#[derive(Debug, thiserror::Error)]
pub struct Misfit {
    pub path: Vec<Segment>,
    pub reason: String,
}

impl Misfit {
    /// Keys and list positions, from the top of the value.
    pub fn keys(&self) -> Vec<String> {
        keys_of(&self.path)
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (depth, segment) in self.path.iter().enumerate() {
            match segment {
                Segment::Key(key) if depth == 0 => write!(f, "{key}")?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        let separator = if self.path.is_empty() { "" } else { ": " };
        write!(f, "{separator}{}", self.reason)
    }
}

pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Misfit> {
    Ok(read_with_unknown_keys(value)?.0)
}

pub fn read_with_unknown_keys<T: DeserializeOwned>(
    value: &Value,
) -> Result<(T, UnknownKeys), Misfit> {
    let mut progress = Progress::default();
    match T::deserialize(Reader { value, progress: &mut progress }) {
        Ok(parsed) => Ok((parsed, progress.unknown)),
        Err(error) => Err(Misfit { path: progress.path, reason: error.to_string() }),
    }
}

fn keys_of(path: &[Segment]) -> Vec<String> {
    let key_of = |segment: &Segment| match segment {
        Segment::Key(key) => key.clone(),
        Segment::Index(index) => index.to_string(),
    };
    path.iter().map(key_of).collect()
}

#[derive(Default)]
struct Progress {
    /// Where the reader is. An error leaves it at the value that was refused.
    path: Vec<Segment>,
    unknown: UnknownKeys,
}

struct Reader<'a> {
    value: &'a Value,
    progress: &'a mut Progress,
}

impl<'a> Reader<'a> {
    fn refuse(&self, expected: &dyn Expected) -> Error {
        let found = match self.value {
            Value::Null => Unexpected::Unit,
            Value::Bool(flag) => Unexpected::Bool(*flag),
            Value::Number(number) => match number.as_i64() {
                Some(whole) => Unexpected::Signed(whole),
                None => Unexpected::Float(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => Unexpected::Str(text),
            Value::Array(_) => Unexpected::Seq,
            Value::Object(_) => Unexpected::Map,
        };
        Error::invalid_type(found, expected)
    }

    fn elements(self, expected: &dyn Expected) -> Result<Elements<'a>, Error> {
        let Value::Array(all) = self.value else { return Err(self.refuse(expected)) };
        Ok(Elements { all, taken: 0, depth: self.progress.path.len(), progress: self.progress })
    }

    fn entries(self, expected: &dyn Expected) -> Result<Entries<'a>, Error> {
        let Value::Object(all) = self.value else { return Err(self.refuse(expected)) };
        let depth = self.progress.path.len();
        Ok(Entries { rest: all.iter(), value: &Value::Null, depth, progress: self.progress })
    }

    /// A variant is written as its name, or as a map from its name to its content.
    fn variant(self) -> Result<Variant<'a>, Error> {
        if self.value.is_string() {
            let name = self.value.clone();
            return Ok(Variant { name, content: Reader { value: &Value::Null, ..self } });
        }
        let only = self.value.as_object().filter(|map| map.len() == 1);
        let Some((name, content)) = only.and_then(|map| map.iter().next()) else {
            return Err(self.refuse(&"string or map with a single key"));
        };
        self.progress.path.push(Segment::Key(name.clone()));
        Ok(Variant { name: name.as_str().into(), content: Reader { value: content, ..self } })
    }
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => number.deserialize_any(visitor),
            Value::String(text) => visitor.visit_str(text),
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut elements = self.elements(&visitor)?;
        let parsed = visitor.visit_seq(&mut elements)?;
        elements.finish()?;
        Ok(parsed)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = self.entries(&visitor)?;
        visitor.visit_map(entries)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.variant()?)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::String(name) => visitor.visit_str(name),
            _ => Err(self.refuse(&visitor)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.progress.unknown.push(keys_of(&self.progress.path));
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct tuple tuple_struct
    }
}

struct Elements<'a> {
    all: &'a [Value],
    taken: usize,
    /// The length of the list's own path.
    depth: usize,
    progress: &'a mut Progress,
}

impl Elements<'_> {
    fn advance(&mut self) -> Option<Reader<'_>> {
        self.progress.path.truncate(self.depth);
        let value = self.all.get(self.taken)?;
        self.progress.path.push(Segment::Index(self.taken));
        self.taken += 1;
        Some(Reader { value, progress: self.progress })
    }

    /// A tuple stops asking once it is full.
    fn finish(mut self) -> Result<(), Error> {
        match self.advance() {
            None => Ok(()),
            Some(_) => Err(Error::invalid_length(self.all.len(), &"fewer elements in array")),
        }
    }
}

impl<'de> de::SeqAccess<'de> for &mut Elements<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(element) = self.advance() else { return Ok(None) };
        seed.deserialize(element).map(Some)
    }
}

struct Entries<'a> {
    rest: serde_json::map::Iter<'a>,
    /// Belongs to the key that was read last.
    value: &'a Value,
    /// The length of the map's own path.
    depth: usize,
    progress: &'a mut Progress,
}

impl Entries<'_> {
    fn advance(&mut self) -> Option<Value> {
        self.progress.path.truncate(self.depth);
        let (key, value) = self.rest.next()?;
        self.progress.path.push(Segment::Key(key.clone()));
        self.value = value;
        Some(key.as_str().into())
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(key) = self.advance() else { return Ok(None) };
        seed.deserialize(Reader { value: &key, progress: self.progress }).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(Reader { value: self.value, progress: self.progress })
    }
}

struct Variant<'a> {
    name: Value,
    content: Reader<'a>,
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Error;
    type Variant = Reader<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Reader<'a>), Error> {
        let name = Reader { value: &self.name, progress: self.content.progress };
        Ok((seed.deserialize(name)?, self.content))
    }
}

impl<'de> de::VariantAccess<'de> for Reader<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_seq(self, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_map(self, visitor)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, Deserialize, PartialEq)]
    #[serde(default)]
    struct Settings {
        name: Option<String>,
        ratio: f64,
        pair: (u8, bool),
        shapes: Vec<Shape>,
        by_name: BTreeMap<Name, Value>,
    }

    #[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    struct Name(String);

    #[derive(Debug, Deserialize, PartialEq)]
    enum Shape {
        Dot,
        Circle(u32),
        Line(i8, i8),
        Box { width: u32 },
    }

    #[test]
    fn it_reads_what_serde_json_reads() {
        let value = json!({
            "name": null,
            "ratio": 2,
            "pair": [1, true],
            "shapes": ["Dot", {"Dot": null}, {"Circle": 1}, {"Line": [-1, 2]}, {"Box": {"width": 3}}],
            "by_name": {"a": [1.5, u64::MAX, {"b": null}]},
        });
        assert_eq!(read::<Settings>(&value).unwrap(), Settings::deserialize(&value).unwrap());
    }

    #[test]
    fn a_misfit_names_its_place() {
        for (value, expected) in [
            (json!([]), "invalid type: sequence, expected struct Settings"),
            (json!({"name": 1}), "name: invalid type: integer `1`, expected a string"),
            (json!({"pair": [1, true, 2]}), "pair[2]: invalid length 3"),
            (json!({"pair": [1]}), "pair: invalid length 1"),
            (json!({"shapes": ["Dot", "Dit"]}), "shapes[1]: unknown variant `Dit`"),
            (json!({"shapes": [{"Circle": -1}]}), "shapes[0].Circle: invalid value"),
            (json!({"shapes": [{"Box": {"x": 1}}]}), "shapes[0].Box: missing field `width`"),
        ] {
            let said = read::<Settings>(&value).unwrap_err().to_string();
            assert!(said.starts_with(expected), "{said}");
        }
    }

    #[test]
    fn unread_keys_are_listed_at_any_depth() {
        let value = json!({"nmae": {"a": 1}, "shapes": [{"Box": {"width": 1, "tall": 2}}]});
        let (_, unknown) = read_with_unknown_keys::<Settings>(&value).unwrap();
        assert_eq!(unknown, [vec!["nmae"], vec!["shapes", "0", "Box", "tall"]]);
    }
}
