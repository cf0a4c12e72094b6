//! Flattens any state into a list of fields, through its `Serialize` implementation.

use std::fmt::{self, Write};

use serde::ser::{self, Serializer};
use serde::{Deserialize, Serialize};

/// A state that is formatted as Cadmium's tools expect: `<field,field>`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct CadmiumFormat<S>(pub S);

impl<S: Serialize> fmt::Debug for CadmiumFormat<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut result, mut separator) = (f.write_char('<'), "");
        visit_fields(&self.0, false, |_, field| {
            result = result.and_then(|()| match field {
                Field::Number(number) => write!(f, "{separator}{number}"),
                Field::Text(text) => write!(f, "{separator}{text}"),
            });
            separator = ",";
        });
        result.and_then(|()| f.write_char('>'))
    }
}

/// Returns names such as `heat`, `wind.x` and `ages[2]`. A state that is one number has the field `state`.
pub(crate) fn collect_field_names(state: &impl Serialize) -> Vec<String> {
    let mut names = Vec::new();
    visit_fields(state, true, |path, _| {
        names.push(path.strip_prefix('.').map_or_else(|| format!("state{path}"), String::from));
    });
    names
}

/// Appends the value of each field, or NaN for text.
pub(super) fn push_numbers(state: &impl Serialize, numbers: &mut Vec<f64>) {
    visit_fields(state, false, |_, field| {
        numbers.push(if let Field::Number(number) = field { number } else { f64::NAN })
    });
}

/// The value of a field. A Boolean is 0 or 1, an enum is the index of its variant, and `None` is NaN.
enum Field<'a> {
    Number(f64),
    Text(&'a str),
}

fn visit_fields(state: &impl Serialize, tracks_path: bool, mut visit: impl FnMut(&str, Field<'_>)) {
    // Only the state's own `Serialize` can fail. The fields visited before the error are still valid.
    let _ = state.serialize(&mut FieldSerializer { visit: &mut visit, path: String::new(), tracks_path });
}

struct FieldSerializer<'a> {
    visit: &'a mut dyn FnMut(&str, Field<'_>),
    path: String,
    tracks_path: bool,
}

/// Serializes a compound value. The contents of an enum variant are skipped, so that the field count is constant.
struct Compound<'a, 'b> {
    serializer: Option<&'a mut FieldSerializer<'b>>,
    count: usize,
}

type Result<T = ()> = std::result::Result<T, fmt::Error>;

impl<'b> FieldSerializer<'b> {
    fn visit_field(&mut self, field: Field<'_>) -> Result {
        (self.visit)(&self.path, field);
        Ok(())
    }

    fn begin_compound(&mut self) -> Result<Compound<'_, 'b>> {
        Ok(Compound { serializer: Some(self), count: 0 })
    }

    fn variant(&mut self, index: u32) -> Result<Compound<'_, 'b>> {
        self.serialize_u32(index).map(|()| Compound { serializer: None, count: 0 })
    }
}

impl Compound<'_, '_> {
    fn serialize_member(&mut self, name: Option<&str>, value: &(impl Serialize + ?Sized)) -> Result {
        let Some(serializer) = &mut self.serializer else { return Ok(()) };
        let length = serializer.path.len();
        match name {
            _ if !serializer.tracks_path => {}
            Some(name) => write!(serializer.path, ".{name}")?,
            None => write!(serializer.path, "[{}]", self.count)?,
        }
        self.count += 1;
        value.serialize(&mut **serializer)?;
        serializer.path.truncate(length);
        Ok(())
    }
}

/// Defines methods of `Serializer` from `name(arguments) -> result = body;`. The first name is bound to `self`.
macro_rules! methods {
    ($serializer:ident; $($name:ident($($argument:tt: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        fn $name(self, $($argument: $type),*) -> Result<$result> {
            let $serializer = self;
            $body
        }
    )*};
}

type Name = &'static str;

impl<'a, 'b> Serializer for &'a mut FieldSerializer<'b> {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Compound<'a, 'b>;
    type SerializeTuple = Compound<'a, 'b>;
    type SerializeTupleStruct = Compound<'a, 'b>;
    type SerializeTupleVariant = Compound<'a, 'b>;
    type SerializeMap = Compound<'a, 'b>;
    type SerializeStruct = Compound<'a, 'b>;
    type SerializeStructVariant = Compound<'a, 'b>;

    methods! { serializer;
        serialize_f64(value: f64) -> () = serializer.visit_field(Field::Number(value));
        serialize_f32(value: f32) -> () = serializer.serialize_f64(value.into());
        serialize_bool(value: bool) -> () = serializer.serialize_f64(value.into());
        serialize_i8(value: i8) -> () = serializer.serialize_f64(value.into());
        serialize_i16(value: i16) -> () = serializer.serialize_f64(value.into());
        serialize_i32(value: i32) -> () = serializer.serialize_f64(value.into());
        serialize_i64(value: i64) -> () = serializer.serialize_f64(value as f64);
        serialize_i128(value: i128) -> () = serializer.serialize_f64(value as f64);
        serialize_u8(value: u8) -> () = serializer.serialize_f64(value.into());
        serialize_u16(value: u16) -> () = serializer.serialize_f64(value.into());
        serialize_u32(value: u32) -> () = serializer.serialize_f64(value.into());
        serialize_u64(value: u64) -> () = serializer.serialize_f64(value as f64);
        serialize_u128(value: u128) -> () = serializer.serialize_f64(value as f64);
        serialize_str(text: &str) -> () = serializer.visit_field(Field::Text(text));
        serialize_char(character: char) -> () = serializer.serialize_str(character.encode_utf8(&mut [0; 4]));
        serialize_bytes(bytes: &[u8]) -> () = serializer.collect_seq(bytes);
        serialize_none() -> () = serializer.serialize_f64(f64::NAN);
        serialize_unit() -> () = serializer.begin_compound().map(drop);
        serialize_unit_struct(_: Name) -> () = serializer.serialize_unit();
        serialize_unit_variant(_: Name, index: u32, _: Name) -> () = serializer.serialize_u32(index);
        serialize_seq(_: Option<usize>) -> Compound<'a, 'b> = serializer.begin_compound();
        serialize_map(_: Option<usize>) -> Compound<'a, 'b> = serializer.begin_compound();
        serialize_tuple(_: usize) -> Compound<'a, 'b> = serializer.begin_compound();
        serialize_tuple_struct(_: Name, _: usize) -> Compound<'a, 'b> = serializer.begin_compound();
        serialize_struct(_: Name, _: usize) -> Compound<'a, 'b> = serializer.begin_compound();
        serialize_tuple_variant(_: Name, index: u32, _: Name, _: usize) -> Compound<'a, 'b> =
            serializer.variant(index);
        serialize_struct_variant(_: Name, index: u32, _: Name, _: usize) -> Compound<'a, 'b> =
            serializer.variant(index);
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: Name, index: u32, _: Name, _: &T) -> Result {
        self.serialize_u32(index)
    }
}

macro_rules! compounds {
    ($($compound:ident::$method:ident($($name:ident)?) $({ $($rest:tt)* })?;)*) => {$(
        impl ser::$compound for Compound<'_, '_> {
            type Ok = ();
            type Error = fmt::Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Result {
                self.serialize_member(None $(.or(Some($name)))?, value)
            }

            fn end(self) -> Result {
                Ok(())
            }

            $($($rest)*)?
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(name);
    SerializeStructVariant::serialize_field(name);
    SerializeMap::serialize_value() {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, _: &T) -> Result {
            Ok(())
        }
    };
}
