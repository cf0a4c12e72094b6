//! Detects texts that differ only in how they were typed.

use std::collections::BTreeMap;

/// Returns `text` in lower case, with one space between its words. White space, `-` and `_` separate words.
pub(crate) fn fold_spelling(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c == '-' || c == '_').filter(|word| !word.is_empty());
    // In a text such as `A-` or `-1`, the hyphen is a sign.
    let [start, end] =
        [text.trim().starts_with('-'), text.trim().ends_with('-')].map(|it| if it { "-" } else { "" });
    format!("{start}{}{end}", Vec::from_iter(words).join(" ").to_lowercase())
}

/// Returns the first two of `texts`, in sorted order, that are spellings of one text.
pub(crate) fn find_variants<'a>(texts: impl Iterator<Item = &'a str>) -> Option<[&'a str; 2]> {
    let (mut texts, mut first_spellings) = (Vec::from_iter(texts), BTreeMap::new());
    texts.sort_unstable();
    texts.into_iter().find_map(|text| Some([first_spellings.insert(fold_spelling(text), text)?, text]))
}
