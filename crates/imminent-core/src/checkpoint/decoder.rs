//! Reads what the encoder wrote. No input makes it panic, or allocate more than a multiple of the input's size.

use serde::Deserialize;
use serde::de::value::{BorrowedStrDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::{StateError, tag, varint};
use crate::random::derive_stream_state;
use crate::time::Time;

type DecodeResult<T> = Result<T, StateError>;

pub(crate) struct Decoder<'de> {
    rest: &'de [u8],
    names: &'de [&'de str],
    depth: u32,
    /// In the decoder of a random stream, the words that `read_u64` returns.
    stream_words: std::array::IntoIter<u64, 4>,
    /// The seed from which each random stream is derived anew, if any.
    pub seed: Option<u64>,
}

/// The data of one value, after its tag. Reading this is not generic, so that little code is compiled for each type.
enum Token<'de> {
    Unit,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    U128(u128),
    I128(i128),
    F32(f32),
    F64(f64),
    Text(&'de str),
    Bytes(&'de [u8]),
    None,
    Time(Time),
    Stream([u64; 4]),
    /// A value that contains others follows, with this tag.
    Nested(u8),
}

impl<'de> Decoder<'de> {
    pub fn new(bytes: &'de [u8], names: &'de [&'de str]) -> Decoder<'de> {
        Decoder { rest: bytes, names, depth: 0, stream_words: Default::default(), seed: None }
    }

    /// Splits the content of a section into its names and the rest.
    pub fn split_section(content: &'de [u8]) -> DecodeResult<(Vec<&'de str>, &'de [u8])> {
        let mut decoder = Decoder::new(content, &[]);
        let names = (0..decoder.read_varint()?).map(|_| decoder.read_text()).collect::<Result<_, _>>()?;
        Ok((names, decoder.rest))
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    fn take(&mut self, length: u64) -> DecodeResult<&'de [u8]> {
        let taken = usize::try_from(length).ok().and_then(|length| self.rest.split_off(..length));
        taken.ok_or_else(|| "a value ends early".into())
    }

    #[inline]
    fn read_array<const N: usize>(&mut self) -> DecodeResult<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or("a value ends early")?;
        self.rest = rest;
        Ok(*array)
    }

    /// Skips the next byte if it is `expected`, and returns whether it was.
    #[inline]
    fn accept(&mut self, expected: u8) -> bool {
        self.rest.strip_prefix(&[expected]).map(|rest| self.rest = rest).is_some()
    }

    pub fn read_varint(&mut self) -> DecodeResult<u64> {
        self.take_varint()
    }

    #[inline(always)]
    fn take_varint(&mut self) -> DecodeResult<u64> {
        let (value, length) = varint::read(self.rest).ok_or("an integer ends early or is too long")?;
        self.rest = &self.rest[length..];
        Ok(value)
    }

    #[inline]
    pub fn read_index(&mut self) -> DecodeResult<u32> {
        self.read_varint()?.try_into().map_err(|_| "an index is too large".into())
    }

    pub fn read_time(&mut self) -> DecodeResult<Time> {
        self.read_varint().map(to_time)
    }

    pub fn read_u32(&mut self) -> DecodeResult<u32> {
        self.read_array().map(u32::from_le_bytes)
    }

    pub fn read_bytes(&mut self) -> DecodeResult<&'de [u8]> {
        self.read_varint().and_then(|length| self.take(length))
    }

    pub fn read_text(&mut self) -> DecodeResult<&'de str> {
        str::from_utf8(self.read_bytes()?).map_err(|_| "a text is not UTF-8".into())
    }

    #[inline]
    pub fn read_name(&mut self) -> DecodeResult<&'de str> {
        if let [number @ 1..0x80, ref rest @ ..] = *self.rest
            && let Some(name) = self.names.get(usize::from(number) - 1)
        {
            self.rest = rest;
            return Ok(name);
        }
        self.read_any_name()
    }

    #[cold]
    fn read_any_name(&mut self) -> DecodeResult<&'de str> {
        let name =
            usize::try_from(self.read_varint()?.wrapping_sub(1)).ok().and_then(|index| self.names.get(index));
        Ok(name.ok_or("a name is missing from its section")?)
    }

    /// Returns a decoder for what `Encoder::write_block` wrote, and skips that.
    pub fn read_block(&mut self) -> DecodeResult<Decoder<'de>> {
        let length = self.read_u32()?;
        Ok(Decoder { rest: self.take(length.into())?, stream_words: Default::default(), ..*self })
    }

    fn read_token(&mut self) -> DecodeResult<Token<'de>> {
        let [tag] = self.read_array()?;
        Ok(match tag {
            tag::SMALL.. => Token::Unsigned((tag - tag::SMALL).into()),
            tag::UNIT => Token::Unit,
            tag::FALSE | tag::TRUE => Token::Bool(tag == tag::TRUE),
            tag::UNSIGNED => Token::Unsigned(self.read_varint()?),
            tag::NEGATIVE => Token::Signed(!self.read_varint()? as i64),
            tag::U128 => Token::U128(u128::from_le_bytes(self.read_array()?)),
            tag::I128 => Token::I128(i128::from_le_bytes(self.read_array()?)),
            tag::F32 => Token::F32(f32::from_le_bytes(self.read_array()?)),
            tag::F64 => Token::F64(f64::from_le_bytes(self.read_array()?)),
            tag::STRING => Token::Text(self.read_text()?),
            tag::UNIT_VARIANT => Token::Text(self.read_name()?),
            tag::BYTES => Token::Bytes(self.read_bytes()?),
            tag::NONE => Token::None,
            tag::TIME => Token::Time(to_time(self.read_unsigned()?)),
            tag::STREAM => Token::Stream(self.read_stream()?),
            tag::SOME | tag::SEQUENCE | tag::MAP | tag::STRUCT | tag::VARIANT => {
                self.enter()?;
                Token::Nested(tag)
            }
            _ => return Err(format!("a value has the unknown tag {tag}").into()),
        })
    }

    #[inline(always)]
    fn read_unsigned(&mut self) -> DecodeResult<u64> {
        match self.read_array()? {
            [tag @ tag::SMALL..=u8::MAX] => Ok((tag - tag::SMALL).into()),
            [tag::UNSIGNED] => self.take_varint(),
            _ => Err("an unsigned integer is missing".into()),
        }
    }

    fn read_u64(&mut self) -> DecodeResult<u64> {
        self.accept(tag::TIME);
        self.read_unsigned().map(|stored| self.stream_words.next().unwrap_or(stored))
    }

    /// Begins a value that contains others, if `tag` is next, and returns whether it was.
    #[inline]
    fn try_enter(&mut self, tag: u8) -> bool {
        let is_entered = self.depth < tag::MAX_DEPTH && self.accept(tag);
        self.depth += u32::from(is_entered);
        is_entered
    }

    /// Reads a random stream, and returns a decoder of the fields that a `Prng` expects. `name` is the expected struct.
    fn enter_stream(&mut self, name: &str) -> DecodeResult<Decoder<'de>> {
        use tag::{END, SEQUENCE, SMALL};
        const STREAM_FIELDS: &[u8] = &[1, SEQUENCE, SMALL, SMALL, SMALL, SMALL, END, 0];
        match self.read_token()? {
            Token::Stream(words) => Ok(Decoder {
                depth: 1,
                stream_words: words.into_iter(),
                ..Decoder::new(STREAM_FIELDS, &["s"])
            }),
            _ => Err(format!("expected the struct `{name}`").into()),
        }
    }

    fn enter(&mut self) -> DecodeResult<()> {
        self.depth += 1;
        if self.depth > tag::MAX_DEPTH { Err("values are nested too deeply".into()) } else { Ok(()) }
    }

    fn read_stream(&mut self) -> DecodeResult<[u64; 4]> {
        let bytes: [u8; 32] = self.read_array()?;
        let state = std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        // A generator whose state is zero returns only zeros, on which rejection sampling would never end.
        if state == [0; 4] {
            return Err("a random stream is invalid".into());
        }
        Ok(self.seed.map_or(state, |seed| derive_stream_state(state, seed)))
    }

    /// Ends the value that `Token::Nested(tag)` began.
    #[inline]
    fn leave(&mut self, tag: u8) -> DecodeResult<()> {
        self.depth -= 1;
        match tag {
            tag::SEQUENCE | tag::MAP if !self.accept(tag::END) => Err("a list has too many elements".into()),
            tag::STRUCT if !self.accept(0) => Err("a struct has too many fields".into()),
            _ => Ok(()),
        }
    }

    fn visit_nested<V: Visitor<'de>>(&mut self, tag: u8, visitor: V) -> DecodeResult<V::Value> {
        let value = match tag {
            tag::SOME => visitor.visit_some(&mut *self),
            tag::SEQUENCE => visitor.visit_seq(Entries { decoder: self, tag }),
            _ => visitor.visit_map(Entries { decoder: self, tag }),
        }?;
        self.leave(tag).map(|()| value)
    }
}

fn to_time(ticks: u64) -> Time {
    if ticks == Time::INFINITY.ticks() { Time::INFINITY } else { Time::from_ticks(ticks) }
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = StateError;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u128 f32 f64 char str string bytes byte_buf unit unit_struct tuple_struct map
        identifier ignored_any
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
        match self.read_token()? {
            Token::Unit => visitor.visit_unit(),
            Token::Bool(value) => visitor.visit_bool(value),
            Token::Unsigned(value) => visitor.visit_u64(value),
            Token::Signed(value) => visitor.visit_i64(value),
            Token::U128(value) => visitor.visit_u128(value),
            Token::I128(value) => visitor.visit_i128(value),
            Token::F32(value) => visitor.visit_f32(value),
            Token::F64(value) => visitor.visit_f64(value),
            Token::Text(text) => visitor.visit_borrowed_str(text),
            Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Token::None => visitor.visit_none(),
            // Serde buffers the fields of a tagged enum or a flattened struct, and replays them as a text format.
            Token::Time(time) => visitor.visit_string(time.to_string()),
            Token::Stream(state) => visitor.visit_map(describe_stream(state)),
            Token::Nested(tag) => self.visit_nested(tag, visitor),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
        visitor.visit_u64(self.read_u64()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
        if self.accept(tag::NONE) { visitor.visit_none() } else { self.deserialize_any(visitor) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> DecodeResult<V::Value> {
        match self.try_enter(tag::SEQUENCE) {
            true => self.visit_nested(tag::SEQUENCE, visitor),
            false => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> DecodeResult<V::Value> {
        self.deserialize_seq(visitor)
    }

    /// A struct's visitor is instantiated for `Fields` alone, which keeps the compiled code small.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> DecodeResult<V::Value> {
        let mut stream = if self.try_enter(tag::STRUCT) { None } else { Some(self.enter_stream(name)?) };
        let decoder = stream.as_mut().unwrap_or(self);
        let value = visitor.visit_map(Fields(decoder))?;
        decoder.leave(tag::STRUCT).map(|()| value)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> DecodeResult<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> DecodeResult<V::Value> {
        match self.read_token()? {
            Token::Text(variant) => visitor.visit_enum(BorrowedStrDeserializer::new(variant)),
            Token::Nested(tag::VARIANT) => {
                let value = visitor.visit_enum(&mut *self)?;
                self.leave(tag::VARIANT).map(|()| value)
            }
            _ => Err(format!("expected a variant of `{name}`").into()),
        }
    }
}

/// Returns the fields that a `Prng` with this state serializes.
fn describe_stream<'de>(state: [u64; 4]) -> impl de::MapAccess<'de, Error = StateError> {
    MapDeserializer::new(std::iter::once(("s", SeqDeserializer::new(state.into_iter()))))
}

/// The elements of a sequence, or the entries of a map or a struct. A variant is a map with one entry.
struct Entries<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    /// It becomes `END` after the entry of a variant.
    tag: u8,
}

impl<'de> de::SeqAccess<'de> for Entries<'_, 'de> {
    type Error = StateError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> DecodeResult<Option<T::Value>> {
        if self.decoder.rest.first() == Some(&tag::END) {
            return Ok(None);
        }
        seed.deserialize(&mut *self.decoder).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_, 'de> {
    type Error = StateError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> DecodeResult<Option<K::Value>> {
        match self.tag {
            tag::MAP => return de::SeqAccess::next_element_seed(self, seed),
            tag::VARIANT => self.tag = tag::END,
            tag::STRUCT if self.decoder.rest.first() != Some(&0) => {}
            _ => return Ok(None),
        }
        seed.deserialize(BorrowedStrDeserializer::new(self.decoder.read_name()?)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> DecodeResult<V::Value> {
        seed.deserialize(&mut *self.decoder)
    }
}

/// The fields of a struct that is read as one.
struct Fields<'a, 'de>(&'a mut Decoder<'de>);

impl<'de> de::MapAccess<'de> for Fields<'_, 'de> {
    type Error = StateError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> DecodeResult<Option<K::Value>> {
        if self.0.rest.first() == Some(&0) {
            return Ok(None);
        }
        seed.deserialize(BorrowedStrDeserializer::new(self.0.read_name()?)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> DecodeResult<V::Value> {
        seed.deserialize(&mut *self.0)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Decoder<'de> {
    type Error = StateError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> DecodeResult<(V::Value, Self)> {
        Ok((seed.deserialize(BorrowedStrDeserializer::<StateError>::new(self.read_name()?))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Decoder<'de> {
    type Error = StateError;

    fn unit_variant(self) -> DecodeResult<()> {
        <()>::deserialize(self)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> DecodeResult<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> DecodeResult<V::Value> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> DecodeResult<V::Value> {
        self.deserialize_struct("variant", fields, visitor)
    }
}
