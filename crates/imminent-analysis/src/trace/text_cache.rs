//! Reuses the formatted text that consecutive rows have in common.

/// The latest text of one field, with the key of the value that it shows.
pub(crate) struct TextCache<Key> {
    key: Option<Key>,
    text: Vec<u8>,
}

impl<Key: Copy + PartialEq> TextCache<Key> {
    pub fn new() -> Self {
        TextCache { key: None, text: Vec::new() }
    }

    /// Appends the text for `key` to `row`. `format` appends that to an empty buffer, unless `key` is the latest.
    #[inline(always)]
    pub fn push(&mut self, row: &mut Vec<u8>, key: Key, format: impl FnOnce(&mut Vec<u8>)) {
        if self.key != Some(key) {
            self.key = Some(key);
            self.text.clear();
            format(&mut self.text);
        }
        row.extend_from_slice(&self.text);
    }
}
