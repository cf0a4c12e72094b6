//! Encodes the text columns of Parquet files.
//!
//! The column writer of the `parquet` crate needs a reference-counted buffer for each string, which costs more than
//! all else in a row. So these columns are encoded as they are filled, and appended to their row group as pages.

use std::collections::HashMap;
use std::mem::take;

use bytes::Bytes;
use foldhash::fast::FixedState;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::parquet::RowGroup;

/// The strings of one column in one row group.
pub(in crate::trace) struct TextColumn {
    descriptor: ColumnDescPtr,
    /// The strings in plain encoding: each follows its length. With a dictionary, these are its entries.
    plain: Vec<u8>,
    dictionary: Option<Dictionary>,
    /// For each row, 1 if it has a string, and 0 if it is null.
    levels: Vec<u8>,
    /// The buffer of the data page.
    page: Vec<u8>,
}

#[derive(Default)]
struct Dictionary {
    entries: HashMap<Box<[u8]>, u32, FixedState>,
    /// The entry of each row that has a string.
    indices: Vec<u32>,
}

impl TextColumn {
    pub fn new(descriptor: ColumnDescPtr, has_dictionary: bool) -> TextColumn {
        let (plain, levels, page) = Default::default();
        TextColumn { descriptor, plain, dictionary: has_dictionary.then(Dictionary::default), levels, page }
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.levels.push(0);
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.levels.push(1);
        if let Some(Dictionary { entries, indices }) = &mut self.dictionary {
            if let Some(&index) = entries.get(text) {
                return indices.push(index);
            }
            indices.push(entries.len() as u32);
            entries.insert(text.into(), entries.len() as u32);
        }
        self.plain.extend_from_slice(&(text.len() as u32).to_le_bytes());
        self.plain.extend_from_slice(text);
    }

    /// Adds a row with the same string as the previous one that has any. The column must have a dictionary.
    #[inline]
    pub fn repeat_last(&mut self) {
        let indices = &mut self.dictionary.as_mut().expect("the column has a dictionary").indices;
        indices.push(indices[indices.len() - 1]);
        self.levels.push(1);
    }

    /// Returns the size of the buffered strings.
    #[inline]
    pub fn count_bytes(&self) -> usize {
        self.plain.len()
    }

    /// Writes the next column of `group`, and removes the rows.
    pub fn write(&mut self, group: &mut RowGroup) -> Result<()> {
        let (mut chunk, mut uncompressed_size) = (TrackedWrite::new(Vec::new()), 0);
        let mut write_page = |bytes: &[u8], create_page: &dyn Fn(Bytes) -> Page| -> Result<i64> {
            let compressed = snap::raw::Encoder::new()
                .compress_vec(bytes)
                .map_err(|error| ParquetError::External(error.into()))?;
            let page = CompressedPage::new(create_page(compressed.into()), bytes.len());
            let written = SerializedPageWriter::new(&mut chunk).write_page(page)?;
            uncompressed_size += written.uncompressed_size as i64;
            Ok(written.offset as i64)
        };
        let (row_count, page) = (self.levels.len(), &mut self.page);
        page.clear();
        if self.descriptor.max_def_level() > 0 {
            page.extend([0; 4]);
            encode_run(page, 1, &self.levels);
            let length = page.len() as u32 - 4;
            page[..4].copy_from_slice(&length.to_le_bytes());
        }
        let (dictionary_offset, encoding) = match self.dictionary.as_mut().map(take) {
            Some(Dictionary { entries, indices }) => {
                let width = entries.len().max(2).next_power_of_two().ilog2();
                page.push(width as u8);
                encode_run(page, width, &indices);
                let (num_values, encoding) = (entries.len() as u32, Encoding::PLAIN);
                let create_page = |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false };
                (Some(write_page(&self.plain, &create_page)?), Encoding::RLE_DICTIONARY)
            }
            None => {
                page.extend_from_slice(&self.plain);
                (None, Encoding::PLAIN)
            }
        };
        let data_offset = write_page(page, &|buf| Page::DataPage {
            buf,
            num_values: row_count as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.plain.clear();
        self.levels.clear();
        let chunk = Bytes::from(chunk.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.descriptor.clone())
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
            .set_num_values(row_count as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(uncompressed_size)
            .set_dictionary_page_offset(dictionary_offset)
            .set_data_page_offset(data_offset)
            .build()?;
        let (bytes_written, rows_written) = (chunk.len() as u64, row_count as u64);
        let (bloom_filter, column_index, offset_index) = (None, None, None);
        let result = ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter,
            column_index,
            offset_index,
        };
        group.append_column(&chunk, result)
    }
}

/// Appends `values` of `width` bits as one bit-packed run of Parquet's hybrid encoding.
fn encode_run<T: Copy + Into<u64>>(out: &mut Vec<u8>, width: u32, values: &[T]) {
    let group_count = values.len().div_ceil(8);
    let mut header = group_count << 1 | 1;
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    let end = out.len() + group_count * width as usize;
    let (mut bits, mut bit_count) = (0_u64, 0);
    for &value in values {
        (bits, bit_count) = (bits | value.into() << bit_count, bit_count + width);
        if bit_count >= u32::BITS {
            out.extend_from_slice(&(bits as u32).to_le_bytes());
            (bits, bit_count) = (bits >> u32::BITS, bit_count - u32::BITS);
        }
    }
    out.extend_from_slice(&bits.to_le_bytes());
    out.resize(end, 0);
}
