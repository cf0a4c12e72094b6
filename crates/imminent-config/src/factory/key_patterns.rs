//! Patterns that select results by their keys.

use std::collections::HashSet;

use wildmatch::WildMatch;

/// A set of patterns for [`matches_key`]. The time for a key does not grow with the number of those without wildcards.
#[derive(Clone, Debug, Default)]
pub struct KeyPatterns {
    literals: HashSet<String>,
    wildcards: Vec<WildMatch>,
}

impl KeyPatterns {
    /// Compiles `patterns`.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> KeyPatterns {
        let (wildcards, literals): (Vec<_>, Vec<_>) = patterns.into_iter().partition(|it| has_wildcard(it));
        KeyPatterns {
            literals: literals.into_iter().map(String::from).collect(),
            wildcards: wildcards.into_iter().map(WildMatch::new).collect(),
        }
    }

    /// Returns whether one of the patterns matches the result `key`.
    pub fn matches(&self, key: &str) -> bool {
        iter_prefixes(key).any(|prefix| {
            self.literals.contains(prefix) || self.wildcards.iter().any(|it| it.matches(prefix))
        })
    }
}

/// Returns whether `pattern` matches the result `key`, or a component or array that contains it.
///
/// In `pattern`, `*` is any text and `?` any one character.
pub fn matches_key(pattern: &str, key: &str) -> bool {
    match has_wildcard(pattern) {
        true => KeyPatterns::new([pattern]).matches(key),
        false => {
            key.strip_prefix(pattern).is_some_and(|rest| rest.is_empty() || rest.starts_with(SEPARATORS))
        }
    }
}

/// The characters at which the path of a component or an array can end within a key.
const SEPARATORS: [char; 2] = ['.', '['];

fn has_wildcard(pattern: &str) -> bool {
    pattern.bytes().any(|byte| byte == b'*' || byte == b'?')
}

fn iter_prefixes(key: &str) -> impl Iterator<Item = &str> {
    key.match_indices(SEPARATORS).map(|(end, _)| &key[..end]).chain([key])
}

/// Returns those of `patterns` that match none of `keys`.
pub fn list_unmatched_patterns<'a, 'k>(
    patterns: impl IntoIterator<Item = &'a str>,
    keys: impl Iterator<Item = &'k str>,
) -> Vec<&'a str> {
    let patterns = Vec::from_iter(patterns);
    let mut unmatched = KeyPatterns::new(patterns.iter().copied());
    for prefix in keys.flat_map(iter_prefixes) {
        unmatched.literals.remove(prefix);
        unmatched.wildcards.retain(|it| !it.matches(prefix));
        if unmatched.literals.is_empty() && unmatched.wildcards.is_empty() {
            break;
        }
    }
    let is_unmatched = |pattern: &&str| match has_wildcard(pattern) {
        true => unmatched.wildcards.contains(&WildMatch::new(pattern)),
        false => unmatched.literals.contains(*pattern),
    };
    patterns.into_iter().filter(is_unmatched).collect()
}
