//! Detects that a model does not fit in memory, before an allocation aborts or the system kills the process.
//!
//! It knows the limits only on Linux. Elsewhere every check succeeds. A small model reads no file.

mod guard;
mod system;

use std::fmt;

pub(crate) use guard::{MemoryGuard, Progress};
pub use system::{Headroom, MemoryLimit, MemoryUsage};

/// A request for fewer bytes is not checked, and a check leaves this many for the rest of the program.
const MIN_HEADROOM: u64 = 16 << 20;

/// The process needs more memory than a limit allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory {
    /// The estimated number of additional bytes, if it is known.
    pub required_bytes: Option<u64>,
    /// The limit, and the bytes that remain under it.
    pub headroom: Headroom,
}

impl std::error::Error for OutOfMemory {}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (available, limit) = (format_bytes(self.headroom.bytes), self.headroom.limit);
        f.write_str("the model does not fit in memory: ")?;
        if let Some(bytes) = self.required_bytes {
            write!(f, "it needs about {} more, but ", format_bytes(bytes))?;
        }
        write!(f, "only {available} remain {limit}")
    }
}

fn format_bytes(bytes: u64) -> String {
    match bytes as f64 {
        bytes @ 1e9.. => format!("{:.1} GB", bytes / 1e9),
        bytes => format!("{:.0} MB", bytes / 1e6),
    }
}

/// Checks that the process can allocate `count` items of `item_size` bytes.
///
/// # Errors
/// Fails if that would exceed the physical memory, or a limit of the process or its control group.
#[inline]
pub fn require_memory(count: usize, item_size: usize) -> Result<(), OutOfMemory> {
    let bytes = (count as u64).saturating_mul(item_size as u64);
    if bytes < MIN_HEADROOM { Ok(()) } else { check_request(bytes) }
}

#[cold]
fn check_request(bytes: u64) -> Result<(), OutOfMemory> {
    let headrooms = MemoryUsage::read().into_iter().flat_map(MemoryUsage::list_headrooms);
    match headrooms.min_by_key(|headroom| headroom.bytes) {
        Some(headroom) if headroom.bytes < bytes.saturating_add(MIN_HEADROOM) => {
            Err(OutOfMemory { required_bytes: Some(bytes), headroom })
        }
        _ => Ok(()),
    }
}
