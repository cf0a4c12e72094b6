//! Splits text into records and cells.
//!
//! The `csv` crate cannot parse this dialect, which allows spaces before a quoted cell, and comments that start with `#`
//! and a space.

use std::borrow::Cow;

/// The delimiter that stands for any run of spaces and tabs.
pub(crate) const WHITESPACE: u8 = b' ';

/// One row of a table. Its cells are unquoted and trimmed.
#[derive(Clone, Default)]
pub(crate) struct Record<'a> {
    /// The byte offset of the row in the file.
    pub offset: usize,
    pub cells: Vec<Cow<'a, str>>,
    pub has_open_quote: bool,
}

impl<'a> Record<'a> {
    /// Splits the single line `line`, which starts at `offset`.
    pub fn from_line(offset: usize, line: &'a str, delimiter: u8) -> Self {
        let mut record = Record { offset, ..Record::default() };
        record.split(line, delimiter);
        record
    }

    /// Returns the cell at `index`, which is empty if the row is shorter.
    #[inline]
    pub fn get_cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", |cell| cell)
    }

    pub fn iter_nonempty_cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| &**cell).filter(|cell| !cell.is_empty())
    }

    /// Returns the number of cells, without the empty ones at the end.
    pub fn get_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Replaces the cells by those of the first record of `text`, and returns the byte length of that record.
    fn split(&mut self, text: &'a str, delimiter: u8) -> usize {
        self.cells.clear();
        self.has_open_quote = false;
        let (bytes, mut position) = (text.as_bytes(), 0);
        let is_padding = |byte: u8| byte == b' ' || byte == b'\t' && delimiter != b'\t';
        let find_end = |from: usize| {
            let length = match delimiter {
                WHITESPACE => bytes[from..].iter().position(u8::is_ascii_whitespace),
                _ => memchr::memchr3(delimiter, b'\r', b'\n', &bytes[from..]),
            };
            length.map_or(bytes.len(), |length| from + length)
        };
        loop {
            position += bytes[position..].iter().take_while(|&&byte| is_padding(byte)).count();
            let end;
            if bytes.get(position) == Some(&b'"') {
                let Some(close) = find_closing_quote(text, position + 1) else {
                    self.has_open_quote = true;
                    return text.len();
                };
                end = find_end(close + 1);
                let (quoted, tail) = (&text[position + 1..close], text[close + 1..end].trim_end());
                // Such a quotation mark opens a cell of a later row.
                self.has_open_quote |= !tail.is_empty() && quoted.contains(['\r', '\n']);
                self.cells.push(match tail.is_empty() && !quoted.contains('"') {
                    true => quoted.trim().into(),
                    false => (quoted.replace("\"\"", "\"") + tail).trim().to_owned().into(),
                });
            } else {
                end = find_end(position);
                let cell = &text[position..end];
                let is_trimmed = matches!(cell.as_bytes(), [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~']);
                self.cells.push(if is_trimmed { cell } else { cell.trim() }.into());
            }
            if bytes.get(end).is_none_or(|&byte| is_line_break(byte)) {
                return end;
            }
            position = end + 1;
        }
    }
}

/// A cursor over the records of a table. It skips comments and empty rows.
#[derive(Clone)]
pub(crate) struct Records<'a> {
    pub text: &'a str,
    /// The byte offset of the next record.
    pub offset: usize,
    pub delimiter: u8,
    /// The index of a numeric column, which distinguishes a row that starts with a cell such as `# 3` from a comment.
    pub numeric_column: usize,
}

impl<'a> Records<'a> {
    /// Reads the next record into `record`, and returns whether there was one.
    #[inline]
    pub fn read(&mut self, record: &mut Record<'a>) -> bool {
        loop {
            self.offset +=
                self.text.as_bytes()[self.offset..].iter().take_while(|&&it| is_line_break(it)).count();
            let rest = &self.text[self.offset..];
            if rest.is_empty() {
                return false;
            }
            record.offset = self.offset;
            if is_comment(rest) {
                let line = rest.split(['\r', '\n']).next().unwrap_or_default();
                record.split(line, self.delimiter);
                if !record.get_cell(self.numeric_column).starts_with(char::is_numeric) {
                    self.offset += line.len();
                    continue;
                }
            }
            self.offset += record.split(rest, self.delimiter);
            if record.has_open_quote || record.iter_nonempty_cells().next().is_some() {
                return true;
            }
        }
    }
}

/// Allocates each record, so it serves look-ahead only.
impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    fn next(&mut self) -> Option<Record<'a>> {
        let mut record = Record::default();
        self.read(&mut record).then_some(record)
    }
}

/// Returns the byte offset and the text of each line that is neither empty nor a comment.
pub(crate) fn iter_content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let offset = |line: &str| text.substr_range(line).map_or(0, |range| range.start);
    let has_content = |line: &&str| !line.trim().is_empty() && !is_comment(line);
    text.split(['\r', '\n']).filter(has_content).map(move |line| (offset(line), line))
}

/// The required whitespace distinguishes a comment from a spreadsheet's `#N/A` and `####`.
#[inline]
fn is_comment(line: &str) -> bool {
    line.strip_prefix('#').is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
}

#[inline]
fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Returns the offset of the first quotation mark at or after `from` that is not doubled.
fn find_closing_quote(text: &str, mut from: usize) -> Option<usize> {
    loop {
        from += text[from..].find('"')?;
        if text.as_bytes().get(from + 1) != Some(&b'"') {
            return Some(from);
        }
        from += 2;
    }
}
