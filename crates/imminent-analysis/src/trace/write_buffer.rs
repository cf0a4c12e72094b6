//! Buffers rows in memory and writes them in large blocks.

use std::io::{self, Write};

const FLUSH_THRESHOLD: usize = 1 << 16;

pub(crate) struct WriteBuffer<W> {
    /// The rows that are not yet written.
    pub rows: Vec<u8>,
    out: W,
}

impl<W: Write> WriteBuffer<W> {
    pub fn new(out: W, header: &str) -> Self {
        WriteBuffer { rows: header.into(), out }
    }

    #[inline]
    pub fn end_row(&mut self) -> io::Result<()> {
        self.rows.push(b'\n');
        if self.rows.len() < FLUSH_THRESHOLD { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let result = self.out.write_all(&self.rows);
        self.rows.clear();
        result.and_then(|()| self.out.flush())
    }
}
