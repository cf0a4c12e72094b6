//! Deserializes a message from whitespace-separated words, as C++ streams do: each field consumes the next word.

use serde::de::value::Error;
use serde::de::{self, DeserializeSeed, Error as _, IntoDeserializer, Visitor};

use super::error::quote_cell;

type Result<T, E = Error> = std::result::Result<T, E>;

/// Without this limit, a recursive type could nest without consuming a word.
const MAX_DEPTH: usize = 64;

pub(crate) struct WordDeserializer<'a> {
    words: &'a [&'a str],
    depth: usize,
}

impl<'a> WordDeserializer<'a> {
    pub fn new(words: &'a [&'a str]) -> Self {
        WordDeserializer { words, depth: 0 }
    }

    pub fn check_end(&self) -> Result<(), String> {
        self.words.first().map_or(Ok(()), |word| Err(format!("{} is left over", quote_cell(word))))
    }

    fn next_word(&mut self) -> Result<&'a str> {
        self.words.split_off_first().copied().ok_or_else(|| Error::custom("a field is missing"))
    }

    fn deserialize_nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Error::custom(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}

macro_rules! numbers {
    ($what:literal: $($method:ident $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let word = self.next_word()?;
            let digits = word.trim_end_matches('0').strip_suffix('.').unwrap_or(word);
            let create_error = |_| Error::custom(format_args!("{} is not {}", quote_cell(word), $what));
            visitor.$visit(digits.parse().map_err(create_error)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut WordDeserializer<'_> {
    type Error = Error;

    numbers!("a number": deserialize_f32 visit_f32, deserialize_f64 visit_f64);
    numbers!("an integer in range":
        deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32, deserialize_i64 visit_i64,
        deserialize_u8 visit_u8, deserialize_u16 visit_u16, deserialize_u32 visit_u32, deserialize_u64 visit_u64,
        deserialize_i128 visit_i128, deserialize_u128 visit_u128);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.next_word()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &*self.next_word()?.to_ascii_lowercase() {
            "1" | "true" => visitor.visit_bool(true),
            "0" | "false" => visitor.visit_bool(false),
            word => Err(Error::custom(format_args!("{} is neither true nor false", quote_cell(word)))),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.words.is_empty() {
            visitor.visit_none()
        } else {
            self.deserialize_nested(|inner| visitor.visit_some(inner))
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_nested(|inner| visitor.visit_newtype_struct(inner))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(self.words.len(), visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, max_length: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_nested(|fields| visitor.visit_seq(Elements { fields, max_length }))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(names.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(self.next_word()?.into_deserializer())
    }

    serde::forward_to_deserialize_any!(char str string bytes byte_buf map identifier ignored_any);
}

struct Elements<'f, 'a> {
    fields: &'f mut WordDeserializer<'a>,
    max_length: usize,
}

impl<'de> de::SeqAccess<'de> for Elements<'_, '_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.max_length == 0 || self.fields.words.is_empty() {
            return Ok(None);
        }
        self.max_length -= 1;
        seed.deserialize(&mut *self.fields).map(Some)
    }
}
