//! Names from Python for the interfaces that need a `&'static str`.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::error::lock;

/// Returns `name` in memory that is never freed. Equal names share it.
pub fn intern_name(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    names.get(name).copied().unwrap_or_else(|| {
        let leaked = &*String::from(name).leak();
        names.insert(leaked);
        leaked
    })
}
