//! The interned names of attributes.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::sync::{Mutex, OnceLock, PoisonError};

use imminent::fail;

const PAGE_SIZE: usize = 256;
const PAGE_COUNT: usize = Attribute::MAX_COUNT / PAGE_SIZE + 1;

/// The name of each attribute by its number, in pages that are allocated on demand. Reading takes no lock.
static NAMES: [OnceLock<Box<[OnceLock<&'static str>]>>; PAGE_COUNT] = [const { OnceLock::new() }; PAGE_COUNT];

/// The interned name of a job attribute. Create it before the run; it is then a number that selects a slot of a job.
///
/// The number depends on the order of interning, so it must not affect any result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Attribute(NonZeroU32);

impl Attribute {
    /// Interned names are never freed, so their number and length are limited.
    const MAX_COUNT: usize = 100_000;
    const MAX_NAME_LENGTH: usize = 256;

    /// Returns the attribute called `name`.
    ///
    /// # Panics
    /// Panics as by [`fail!`] if [`Attribute::try_new`] rejects the name.
    pub fn new(name: &str) -> Attribute {
        Attribute::try_new(name).unwrap_or_else(|cause| fail!("{cause}"))
    }

    /// Returns the attribute called `name`.
    ///
    /// # Errors
    /// Fails if `name` is `id` or `created`, is longer than 256 bytes, or would be the 100,001st distinct name.
    pub fn try_new(name: &str) -> Result<Attribute, String> {
        static ATTRIBUTES: Mutex<BTreeMap<&'static str, Attribute>> = Mutex::new(BTreeMap::new());
        if matches!(name, "id" | "created") {
            return Err(format!("every job has `{name}`, so an attribute needs another name"));
        }
        let mut attributes = ATTRIBUTES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = attributes.get(name) {
            return Ok(known);
        }
        if attributes.len() >= Self::MAX_COUNT || name.len() > Self::MAX_NAME_LENGTH {
            return Err(format!(
                "attributes are limited to {} names of {} bytes",
                Self::MAX_COUNT,
                Self::MAX_NAME_LENGTH
            ));
        }
        let attribute = Attribute(NonZeroU32::MIN.saturating_add(attributes.len() as u32));
        attributes.insert(attribute.get_name_cell().get_or_init(|| String::from(name).leak()), attribute);
        Ok(attribute)
    }

    /// Returns the name.
    pub fn name(self) -> &'static str {
        self.get_name_cell().get().expect("an attribute is created with its name")
    }

    fn get_name_cell(self) -> &'static OnceLock<&'static str> {
        let page =
            NAMES[self.get_number() / PAGE_SIZE].get_or_init(|| vec![OnceLock::new(); PAGE_SIZE].into());
        &page[self.get_number() % PAGE_SIZE]
    }

    #[inline(always)]
    pub(super) fn get_number(self) -> usize {
        self.0.get() as usize
    }
}

impl fmt::Debug for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
