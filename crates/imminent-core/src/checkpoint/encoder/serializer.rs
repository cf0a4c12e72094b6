//! Writes any value that implements `Serialize`.

use serde::ser::{self, Serialize, Serializer};

use super::{EncodeResult, Encoder};
use crate::checkpoint::{StateError, tag, varint};

impl Encoder {
    #[inline]
    fn write_tagged(&mut self, tag: u8, bytes: &[u8]) -> EncodeResult {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn enter(&mut self, tag: u8) -> EncodeResult {
        self.bytes.push(tag);
        self.depth += 1;
        if self.depth > tag::MAX_DEPTH {
            return Err(describe_excess_depth());
        }
        Ok(())
    }

    fn enter_variant(&mut self, name: &'static str) -> EncodeResult<u32> {
        let depth = self.depth;
        self.enter(tag::VARIANT).map(|()| self.write_static_name(name))?;
        Ok(depth)
    }

    fn begin_stream(&mut self) {
        self.bytes.push(tag::STREAM);
        self.stream = Some((self.bytes.len(), 0));
        self.bytes.extend_from_slice(&[0; 32]);
    }

    #[cold]
    fn sort_entries(&mut self, first_entry: usize) {
        let (bytes, mut starts) = (&mut self.bytes, self.entry_starts.split_off(first_entry));
        starts.push(bytes.len());
        let mut entries = Vec::from_iter(starts.array_windows().map(|&[start, end]| &bytes[start..end]));
        entries.sort_unstable();
        let sorted = entries.concat();
        bytes[starts[0]..].copy_from_slice(&sorted);
    }

    #[cold]
    fn record_field(&mut self, name: &'static str, start: usize) {
        if self.depth == 1 && self.stream.is_none() {
            self.outer_fields.push((name, start..self.bytes.len()));
        }
    }

    /// `outer_depth` is restored at the end of the compound value.
    #[inline]
    fn begin(&mut self, tag: u8, outer_depth: u32) -> EncodeResult<Compound<'_>> {
        self.enter(tag)?;
        let first_entry = (self.is_canonical && tag == tag::MAP).then_some(self.entry_starts.len());
        let terminator = if tag == tag::STRUCT { 0 } else { tag::END };
        Ok(Compound { encoder: self, outer_depth, terminator, first_entry })
    }
}

#[cold]
fn describe_excess_depth() -> StateError {
    format!("values are nested more than {} deep", tag::MAX_DEPTH).into()
}

/// A sequence, map or struct that is being written.
pub(crate) struct Compound<'a> {
    encoder: &'a mut Encoder,
    outer_depth: u32,
    terminator: u8,
    /// If the entries must be sorted, the position of the first in the encoder's `entry_starts`.
    first_entry: Option<usize>,
}

impl Compound<'_> {
    #[inline]
    fn begin_entry(&mut self) -> &mut Encoder {
        if self.first_entry.is_some() {
            self.encoder.entry_starts.push(self.encoder.bytes.len());
        }
        self.encoder
    }

    #[inline]
    fn finish(self) -> EncodeResult {
        if let Some(first_entry) = self.first_entry {
            self.encoder.sort_entries(first_entry);
        }
        let bytes = &mut self.encoder.bytes;
        bytes.push(self.terminator);
        if let Some((start, _)) = self.encoder.stream.take_if(|_| self.terminator == 0) {
            bytes.truncate(start + 32);
        }
        self.encoder.depth = self.outer_depth;
        Ok(())
    }
}

macro_rules! widen {
    ($($method:ident($type:ty) => $wider:ident;)*) => {$(
        fn $method(self, value: $type) -> EncodeResult {
            self.$wider(value.into())
        }
    )*};
}

impl<'a> Serializer for &'a mut Encoder {
    type Ok = ();
    type Error = StateError;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    widen! {
        serialize_u8(u8) => serialize_u64;
        serialize_u16(u16) => serialize_u64;
        serialize_u32(u32) => serialize_u64;
        serialize_i8(i8) => serialize_i64;
        serialize_i16(i16) => serialize_i64;
        serialize_i32(i32) => serialize_i64;
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_bool(self, value: bool) -> EncodeResult {
        self.write_tagged(if value { tag::TRUE } else { tag::FALSE }, &[])
    }

    fn serialize_u64(self, value: u64) -> EncodeResult {
        if let Some((start, count @ ..4)) = &mut self.stream {
            self.bytes[*start + 8 * *count..][..8].copy_from_slice(&value.to_le_bytes());
            *count += 1;
            return Ok(());
        }
        if value < u64::from(tag::SMALL) {
            return self.write_tagged(tag::SMALL + value as u8, &[]);
        }
        varint::write_prefixed(tag::UNSIGNED, value, &mut self.bytes);
        Ok(())
    }

    fn serialize_i64(self, value: i64) -> EncodeResult {
        match u64::try_from(value) {
            Ok(unsigned) => self.serialize_u64(unsigned),
            Err(_) => self.write_tagged(tag::NEGATIVE, &[]).map(|()| self.write_varint(!value as u64)),
        }
    }

    fn serialize_u128(self, value: u128) -> EncodeResult {
        match value.try_into() {
            Ok(narrow) => self.serialize_u64(narrow),
            Err(_) => self.write_tagged(tag::U128, &value.to_le_bytes()),
        }
    }

    fn serialize_i128(self, value: i128) -> EncodeResult {
        match value.try_into() {
            Ok(narrow) => self.serialize_i64(narrow),
            Err(_) => self.write_tagged(tag::I128, &value.to_le_bytes()),
        }
    }

    fn serialize_f32(self, value: f32) -> EncodeResult {
        self.write_tagged(tag::F32, &value.to_le_bytes())
    }

    fn serialize_f64(self, value: f64) -> EncodeResult {
        self.write_tagged(tag::F64, &value.to_le_bytes())
    }

    fn serialize_char(self, value: char) -> EncodeResult {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, value: &str) -> EncodeResult {
        self.write_tagged(tag::STRING, &[]).map(|()| self.write_bytes(value.as_bytes()))
    }

    fn serialize_bytes(self, value: &[u8]) -> EncodeResult {
        self.write_tagged(tag::BYTES, &[]).map(|()| self.write_bytes(value))
    }

    fn serialize_none(self) -> EncodeResult {
        self.write_tagged(tag::NONE, &[])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> EncodeResult {
        self.enter(tag::SOME)?;
        value.serialize(&mut *self).map(|()| self.depth -= 1)
    }

    fn serialize_unit(self) -> EncodeResult {
        self.write_tagged(tag::UNIT, &[])
    }

    fn serialize_unit_struct(self, _: &'static str) -> EncodeResult {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> EncodeResult {
        self.write_tagged(tag::UNIT_VARIANT, &[]).map(|()| self.write_static_name(variant))
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> EncodeResult {
        if name == crate::time::Time::NEWTYPE_NAME {
            self.bytes.push(tag::TIME);
        }
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> EncodeResult {
        let depth = self.enter_variant(variant)?;
        value.serialize(&mut *self).map(|()| self.depth = depth)
    }

    fn serialize_seq(self, _: Option<usize>) -> EncodeResult<Compound<'a>> {
        self.begin(tag::SEQUENCE, self.depth)
    }

    /// Only the type of the collection shows that its order differs between processes.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> EncodeResult {
        let is_hash_set = |name: &str| name.split('<').next().is_some_and(|name| name.ends_with("HashSet"));
        let first_entry =
            (self.is_canonical && is_hash_set(std::any::type_name::<I>())).then_some(self.entry_starts.len());
        let mut sequence = Compound { first_entry, ..self.serialize_seq(None)? };
        for item in items {
            item.serialize(sequence.begin_entry())?;
        }
        sequence.finish()
    }

    fn serialize_tuple(self, _: usize) -> EncodeResult<Compound<'a>> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> EncodeResult<Compound<'a>> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> EncodeResult<Compound<'a>> {
        let depth = self.enter_variant(variant)?;
        self.begin(tag::SEQUENCE, depth)
    }

    fn serialize_map(self, _: Option<usize>) -> EncodeResult<Compound<'a>> {
        self.begin(tag::MAP, self.depth)
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> EncodeResult<Compound<'a>> {
        if name == tag::STREAM_STRUCT {
            self.begin_stream();
        }
        self.begin(tag::STRUCT, self.depth)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> EncodeResult<Compound<'a>> {
        let depth = self.enter_variant(variant)?;
        self.begin(tag::STRUCT, depth)
    }
}

macro_rules! implement_compound {
    ($($trait:ident { $($method:item)* })*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = StateError;

            $($method)*

            fn end(self) -> EncodeResult {
                self.finish()
            }
        }
    )*};
}

macro_rules! write_element {
    ($method:ident) => {
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> EncodeResult {
            value.serialize(&mut *self.encoder)
        }
    };
}

macro_rules! write_field {
    () => {
        fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> EncodeResult {
            self.encoder.write_static_name(name);
            let start = self.encoder.bytes.len();
            value.serialize(&mut *self.encoder)?;
            if self.encoder.is_canonical {
                self.encoder.record_field(name, start);
            }
            Ok(())
        }
    };
}

implement_compound! {
    SerializeSeq { write_element!(serialize_element); }
    SerializeTuple { write_element!(serialize_element); }
    SerializeTupleStruct { write_element!(serialize_field); }
    SerializeTupleVariant { write_element!(serialize_field); }
    SerializeStruct { write_field!(); }
    SerializeStructVariant { write_field!(); }
    SerializeMap {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> EncodeResult {
            key.serialize(self.begin_entry())
        }
        write_element!(serialize_value);
    }
}
