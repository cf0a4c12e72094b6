//! Numbers the distinct names of fields, variants and types.

use std::collections::HashMap;

use foldhash::fast::FixedState;

const CACHE_SIZE: usize = 1024;
const MAX_PROBE_COUNT: usize = 4;

type CachedName = Option<(&'static str, u32)>;

#[derive(Default)]
pub(super) struct NameTable {
    pub names: Vec<String>,
    by_text: HashMap<String, u32, FixedState>,
    /// A hash table from the address of a static name to its index. It is allocated on first use.
    by_address: Option<Box<[CachedName; CACHE_SIZE]>>,
}

impl NameTable {
    pub fn intern(&mut self, name: &str) -> u32 {
        self.by_text.get(name).copied().unwrap_or_else(|| {
            self.by_text.insert(name.into(), self.names.len() as u32);
            self.names.push(name.into());
            self.names.len() as u32 - 1
        })
    }

    /// Returns the index of a name that `intern_static` has cached at its first slot.
    #[inline]
    pub fn find_cached(&self, name: &'static str) -> Option<u32> {
        let (cached, index) = self.by_address.as_ref()?[compute_slot(name)]?;
        std::ptr::eq(cached, name).then_some(index)
    }

    pub fn intern_static(&mut self, name: &'static str) -> u32 {
        let cache = self.by_address.get_or_insert_with(|| Box::new([None; CACHE_SIZE]));
        let mut slots = (compute_slot(name)..).take(MAX_PROBE_COUNT).map(|slot| slot % CACHE_SIZE);
        let slot = slots.find(|&slot| cache[slot].is_none_or(|(cached, _)| std::ptr::eq(cached, name)));
        if let Some((_, index)) = slot.and_then(|slot| cache[slot]) {
            return index;
        }
        let index = self.intern(name);
        if let Some((cache, slot)) = self.by_address.as_mut().zip(slot) {
            cache[slot] = Some((name, index));
        }
        index
    }
}

#[inline]
fn compute_slot(name: &str) -> usize {
    ((name.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_SIZE.ilog2())) as usize
}
