//! The first byte of each encoded value. These numbers are stored data; `docs/checkpoint-format.md` specifies them.
//!
//! The encoding describes itself, so that fields can be added and so that tagged enums can be read. The common formats
//! that do so read `Some(None)` and `Some(())` back as `None`, and repeat every field name.

pub const UNIT: u8 = 0;
pub const FALSE: u8 = 1;
pub const TRUE: u8 = 2;
pub const UNSIGNED: u8 = 3;
pub const NEGATIVE: u8 = 4;
pub const U128: u8 = 5;
pub const I128: u8 = 6;
pub const F32: u8 = 7;
pub const F64: u8 = 8;
pub const STRING: u8 = 9;
pub const BYTES: u8 = 10;
pub const NONE: u8 = 11;
pub const SOME: u8 = 12;
pub const SEQUENCE: u8 = 13;
pub const MAP: u8 = 14;
pub const STRUCT: u8 = 15;
pub const END: u8 = 16;
pub const UNIT_VARIANT: u8 = 17;
pub const VARIANT: u8 = 18;
pub const TIME: u8 = 19;
pub const STREAM: u8 = 20;
/// This and every larger byte is the integer that it exceeds this one by.
pub const SMALL: u8 = 128;

/// The struct name under which a `Prng` serializes itself.
pub const STREAM_STRUCT: &str = "Xoshiro256PlusPlus";

/// How deeply values can be nested. Encoding and decoding recurse.
pub const MAX_DEPTH: u32 = 256;
