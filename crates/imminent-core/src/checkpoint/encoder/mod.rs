//! Writes the primitives of a section.

mod serializer;

use std::collections::VecDeque;

use super::names::NameTable;
use super::{StateError, varint};

type EncodeResult<T = ()> = Result<T, StateError>;

const MIN_SECTION_LENGTH: usize = 1 << 18;
const CACHED_BLOCK_COUNT: usize = 16;

/// Recent blocks of one encoder, with their keys.
#[derive(Default)]
pub(crate) struct BlockCache(VecDeque<(usize, Box<[u8]>)>);

#[derive(Default)]
pub(crate) struct Encoder {
    pub(super) bytes: Vec<u8>,
    pub(super) names: NameTable,
    depth: u32,
    /// While a random stream is serialized, where its words go and how many it has had.
    stream: Option<(usize, usize)>,
    /// Whether equal values must give equal bytes, for a digest. Names are then inline, and maps and sets are sorted.
    is_canonical: bool,
    /// In canonical form, where each entry of the unfinished maps and sets starts.
    entry_starts: Vec<usize>,
    /// In canonical form, each field of the outermost struct with the range of its value.
    pub(super) outer_fields: Vec<(&'static str, std::ops::Range<usize>)>,
}

impl Encoder {
    pub(super) fn canonical() -> Encoder {
        Encoder { is_canonical: true, ..Encoder::default() }
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.entry_starts.clear();
        self.outer_fields.clear();
        self.depth = 0;
        self.stream = None;
    }

    #[inline]
    pub fn write_varint(&mut self, value: u64) {
        varint::write(value, &mut self.bytes);
    }

    pub fn write_u32(&mut self, value: u32) {
        self.bytes.extend(value.to_le_bytes());
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) {
        self.write_varint(bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }

    pub fn write_name(&mut self, name: &str) {
        let index = self.names.intern(name);
        self.write_varint(u64::from(index) + 1);
    }

    pub fn write_static_name(&mut self, name: &'static str) {
        // The cache of a canonical encoder stays empty.
        match self.names.find_cached(name) {
            Some(index @ ..0x7f) if self.bytes.len() < self.bytes.capacity() => {
                self.bytes.push(index as u8 + 1)
            }
            _ => self.write_uncached_name(name),
        }
    }

    #[inline(never)]
    fn write_uncached_name(&mut self, name: &'static str) {
        if self.is_canonical {
            return self.write_bytes(name.as_bytes());
        }
        let index = self.names.intern_static(name);
        self.write_varint(u64::from(index) + 1);
    }

    /// Writes the length of what `write` writes before it, so that a reader can skip that.
    pub fn write_block(&mut self, write: impl FnOnce(&mut Encoder) -> EncodeResult) -> EncodeResult {
        self.write_u32(0);
        let start = self.bytes.len();
        write(self)?;
        let length = u32::try_from(self.bytes.len() - start).map_err(|_| "its state exceeds 4 GiB")?;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    /// Moves all that has been written to a section at the end of `file`. The names keep their numbers.
    pub fn append_section(&mut self, name: &str, file: &mut Vec<u8>) {
        let mut table = Encoder::default();
        table.write_varint(self.names.names.len() as u64);
        self.names.names.iter().for_each(|name| table.write_bytes(name.as_bytes()));
        let mut header = Encoder::default();
        header.write_bytes(name.as_bytes());
        header.write_varint((table.bytes.len() + self.bytes.len()) as u64);
        crate::memory::reserve(file, header.bytes.len() + table.bytes.len() + self.bytes.len());
        [&header, &table, self].iter().for_each(|piece| file.extend_from_slice(&piece.bytes));
        self.bytes.clear();
    }

    /// Ends the section if it is large, so that the buffer stays in the cache. A record must have ended.
    pub fn append_full_section(&mut self, name: &str, file: &mut Vec<u8>) {
        if self.bytes.len() >= MIN_SECTION_LENGTH.max(1024 * self.names.names.len()) {
            self.append_section(name, file);
        }
    }

    /// Writes the block that `write` does, or copies it from `cache` if that has `key`.
    pub fn write_cached_block(
        &mut self,
        key: usize,
        cache: &mut BlockCache,
        write: impl FnOnce(&mut Encoder),
    ) -> EncodeResult {
        if let Some((_, block)) = cache.0.iter().find(|(cached, _)| *cached == key) {
            self.bytes.extend_from_slice(block);
            return Ok(());
        }
        let start = self.bytes.len();
        self.write_block(|encoder| {
            write(encoder);
            Ok(())
        })?;
        cache.0.truncate(CACHED_BLOCK_COUNT - 1);
        cache.0.push_front((key, self.bytes[start..].into()));
        Ok(())
    }
}
