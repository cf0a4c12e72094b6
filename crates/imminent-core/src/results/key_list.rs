//! A list of keys in one buffer. A large model reports tens of millions, and a `String` each would triple their size.

use std::fmt;

#[derive(Clone, Default, PartialEq)]
pub(super) struct KeyList {
    text: String,
    /// The position in `text` at which each key ends.
    ends: Vec<usize>,
}

impl KeyList {
    /// Appends the key that `parts` form together.
    pub fn push(&mut self, parts: &[&str]) {
        parts.iter().for_each(|part| self.text.push_str(part));
        self.ends.push(self.text.len());
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        let get_start = |index: usize| index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        self.ends.iter().enumerate().map(move |(index, &end)| &self.text[get_start(index)..end])
    }
}

impl<'a> Extend<&'a str> for KeyList {
    fn extend<I: IntoIterator<Item = &'a str>>(&mut self, keys: I) {
        keys.into_iter().for_each(|key| self.push(&[key]));
    }
}

impl fmt::Debug for KeyList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
