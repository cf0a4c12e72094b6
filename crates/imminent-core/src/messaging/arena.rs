//! The messages of one step, of all types, in one list.
//!
//! A `Vec` for each type behind `dyn Any` would be safe code, but costs a virtual call for each send, each bag
//! and each type in each step. `docs/performance.md` has the measurement.
//!
//! Invariant: each entry owns one live value of the type that its `type_info` was made for. The value is in the
//! entry's `payload` if `type_info.is_inline`, and otherwise in `overflow`, at the address that `payload` holds.
//! The entries from `len` on are spare: their values are inline and need no drop, so they stay valid until they are
//! overwritten. Only this module makes entries, and every read checks the type, so no caller can break this.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, needs_drop};

use bumpalo::Bump;

use super::message::{AnyMessage, Message};
use crate::index::ComponentId;
use crate::memory;

/// The overflow storage is reset once it has this many bytes of dropped messages. Until then it stays in the cache.
const MAX_DROPPED_BYTES: usize = 2048;

/// The sender of a message, and the route on which it was sent.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct Origin {
    pub sender: ComponentId,
    pub route: u32,
}

impl Origin {
    /// The route of a message that only one of a model's kernels has received.
    pub const PRIVATE: u32 = u32::MAX;

    /// Returns whether this is input from outside that each of the model's kernels routes for itself.
    pub fn is_common_input(self) -> bool {
        self.sender == ComponentId::OUTSIDE && self.route != Origin::PRIVATE
    }
}

type Payload = MaybeUninit<u64>;

struct Entry {
    type_info: &'static TypeInfo,
    origin: Origin,
    /// A cell, because a message may have interior mutability.
    payload: UnsafeCell<Payload>,
    /// The entry owns a message, so it is `Send` only because every `AnyMessage` is.
    owned: PhantomData<Box<dyn AnyMessage>>,
}

struct TypeInfo {
    id: TypeId,
    is_inline: bool,
    /// It is `None` if the type needs no drop.
    drop: Option<unsafe fn(*mut u8)>,
    erase: fn(*mut u8) -> *mut dyn AnyMessage,
}

impl TypeInfo {
    const fn of<T: Message>() -> &'static TypeInfo {
        &const {
            TypeInfo {
                id: TypeId::of::<T>(),
                is_inline: size_of::<T>() <= size_of::<Payload>() && align_of::<T>() <= align_of::<Payload>(),
                drop: if needs_drop::<T>() {
                    // SAFETY: the caller passes the address of a live `T`, and does not use that value again.
                    Some(|address| unsafe { address.cast::<T>().drop_in_place() })
                } else {
                    None
                },
                erase: |address| address.cast::<T>(),
            }
        }
    }
}

impl Entry {
    /// Returns an entry that holds `()`.
    #[inline(always)]
    fn vacant() -> Entry {
        let (origin, payload) =
            (Origin { sender: ComponentId::OUTSIDE, route: 0 }, UnsafeCell::new(Payload::uninit()));
        Entry { type_info: TypeInfo::of::<()>(), origin, payload, owned: PhantomData }
    }

    /// Returns the address of the value. `type_info` must be the entry's own. It is an argument, so that the test is a
    /// constant for a typed caller.
    #[inline(always)]
    fn address(&self, type_info: &TypeInfo) -> *mut u8 {
        if type_info.is_inline {
            self.payload.get().cast()
        } else {
            // SAFETY: the payload of such an entry holds an address.
            unsafe { self.payload.get().cast::<*mut u8>().read() }
        }
    }
}

#[derive(Default)]
pub(crate) struct Arena {
    entries: Vec<Entry>,
    len: usize,
    overflow: Bump,
    /// The sizes of the live values in `overflow`, and of the dropped ones.
    overflow_bytes: usize,
    dropped_bytes: usize,
    /// Whether any entry needs dropping or lies in `overflow`.
    needs_sweep: bool,
}

impl Arena {
    /// Stores a message and returns its slot.
    #[inline(always)]
    pub fn push<T: Message>(&mut self, origin: Origin, message: T) -> u32 {
        let type_info = TypeInfo::of::<T>();
        let mut payload = Payload::uninit();
        if type_info.is_inline {
            // SAFETY: an inline type fits the payload in size and alignment.
            unsafe { payload.as_mut_ptr().cast::<T>().write(message) };
        } else {
            let address: *mut T = self.overflow.alloc(message);
            self.overflow_bytes += size_of::<T>();
            // SAFETY: a thin pointer fits the payload in size and alignment.
            unsafe { payload.as_mut_ptr().cast::<*mut T>().write(address) };
        }
        if needs_drop::<T>() || !type_info.is_inline {
            self.needs_sweep = true;
        }
        let slot = self.len;
        let spare = match self.entries.get_mut(slot) {
            Some(spare) => spare,
            None => {
                self.entries = extend_entries_past(std::mem::take(&mut self.entries), slot);
                &mut self.entries[slot]
            }
        };
        *spare = Entry { type_info, origin, payload: UnsafeCell::new(payload), owned: PhantomData };
        self.len = slot + 1;
        slot as u32
    }

    /// Ensures that the slots below `count` exist.
    pub fn reserve_slots(&mut self, count: usize) {
        self.entries = extend_entries(std::mem::take(&mut self.entries), count);
    }

    /// Makes `slot` that of the next message. It must exist and be spare. The skipped slots hold arbitrary messages.
    ///
    /// After this, the compiler knows that the next `push` has capacity, and where it writes.
    #[inline(always)]
    pub fn skip_to(&mut self, slot: usize) {
        assert!(self.len <= slot && slot < self.entries.len());
        self.len = slot;
    }

    /// Lets each of `senders` push into its own slot, from `first_slot` on. Those slots must exist and be spare. `send`
    /// receives the slot, and `on_sent` the origin of a sender's only message.
    ///
    /// # Errors
    /// Stops after a sender that has pushed several messages, and returns its slot.
    #[inline(always)]
    pub fn fill_slots<S>(
        &mut self,
        first_slot: usize,
        senders: impl ExactSizeIterator<Item = S>,
        mut send: impl FnMut(&S, usize, Outbox<'_>),
        mut on_sent: impl FnMut(S, Origin),
    ) -> Result<(), usize> {
        let end = first_slot.saturating_add(senders.len());
        assert!(self.len <= first_slot && end <= self.entries.len());
        for (slot, sender) in (first_slot..end).zip(senders) {
            // SAFETY: the slot is below `end`, and an outbox never shortens `entries`.
            unsafe { std::hint::assert_unchecked(slot < self.entries.len()) };
            self.len = slot;
            send(&sender, slot, Outbox::new(self));
            match self.len - slot {
                0 => {}
                1 => on_sent(sender, self.entries[slot].origin),
                _ => return Err(slot),
            }
        }
        Ok(())
    }

    /// Moves the messages in the ascending `slots` to the front, and drops all others.
    pub fn retain_slots(&mut self, slots: impl Iterator<Item = usize>) {
        let live = &mut self.entries[..self.len];
        let kept_count = slots.enumerate().map(|(index, slot)| live.swap(index, slot)).count();
        self.truncate(kept_count);
    }

    #[inline(always)]
    pub fn entries(&self) -> Entries<'_> {
        Entries { all: &self.entries, offset: 0 }
    }

    #[inline]
    pub fn get_any(&self, slot: u32) -> &dyn AnyMessage {
        self.entries().get_any(slot)
    }

    #[inline(always)]
    pub fn origin(&self, slot: u32) -> Origin {
        self.entries().origin(slot)
    }

    /// Returns the origin of the latest message, which must exist.
    #[inline(always)]
    pub fn get_last_origin(&self) -> Origin {
        self.entries[self.len - 1].origin
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter_origins_mut(&mut self) -> impl Iterator<Item = &mut Origin> {
        self.entries[..self.len].iter_mut().map(|entry| &mut entry.origin)
    }

    pub fn map_senders(&mut self, convert: impl Fn(ComponentId) -> ComponentId) {
        self.iter_origins_mut().for_each(|origin| origin.sender = convert(origin.sender));
    }

    pub fn overflow_bytes(&self) -> usize {
        self.overflow_bytes
    }

    /// Drops the messages and keeps the memory.
    #[inline(always)]
    pub fn clear(&mut self) {
        if self.needs_sweep {
            self.sweep();
        }
        self.len = 0;
    }

    #[inline(never)]
    fn sweep(&mut self) {
        self.dropped_bytes += std::mem::take(&mut self.overflow_bytes);
        // Most steps have one message. With only tail calls, this function saves no registers.
        if self.len == 1 && self.dropped_bytes < MAX_DROPPED_BYTES {
            self.needs_sweep = false;
            self.drop_last();
        } else {
            self.sweep_in_general();
        }
    }

    #[inline(never)]
    fn sweep_in_general(&mut self) {
        self.truncate(0);
        if self.dropped_bytes >= MAX_DROPPED_BYTES {
            self.overflow.reset();
            self.dropped_bytes = 0;
        }
        self.needs_sweep = false;
    }

    /// Drops the messages from the slot `len` on.
    #[inline(always)]
    fn truncate(&mut self, len: usize) {
        while self.len > len {
            self.drop_last();
        }
    }

    #[inline(always)]
    fn drop_last(&mut self) {
        self.len -= 1;
        let entry = &mut self.entries[self.len];
        let type_info = std::mem::replace(&mut entry.type_info, TypeInfo::of::<()>());
        if let Some(drop) = type_info.drop {
            // SAFETY: the entry owned the value and now holds `()`, so this is the only drop, even if it panics.
            unsafe { drop(entry.address(type_info)) };
        }
    }
}

/// Appends vacant entries until there are `count`. It takes the list by value, because the address of an arena that never
/// escapes lets the compiler keep the arena's fields in registers.
#[cold]
#[inline(never)]
fn extend_entries(mut entries: Vec<Entry>, count: usize) -> Vec<Entry> {
    let additional = count.saturating_sub(entries.len());
    memory::reserve(&mut entries, additional);
    entries.extend(std::iter::repeat_with(Entry::vacant).take(additional));
    entries
}

#[cold]
#[inline(never)]
fn extend_entries_past(entries: Vec<Entry>, slot: usize) -> Vec<Entry> {
    extend_entries(entries, slot + (slot + 4).min(1024))
}

/// Read access to the arena, small enough for a loop to keep in registers.
#[derive(Clone, Copy)]
pub(crate) struct Entries<'a> {
    all: &'a [Entry],
    /// It is added to each slot, wrapping.
    offset: u32,
}

impl<'a> Entries<'a> {
    /// Returns a view whose slots are relative to `offset`, so that components can share one list of deliveries.
    #[inline(always)]
    pub fn relative_to(self, offset: u32) -> Entries<'a> {
        Entries { offset, ..self }
    }

    /// Starts to load the entry in `slot`, which need not exist.
    #[inline(always)]
    pub fn prefetch_slot(self, slot: usize) {
        memory::prefetch(self.all.as_ptr().wrapping_add(slot));
    }

    /// Returns a view of each slot from `first_slot` on, in which that one is slot 0.
    #[inline(always)]
    pub fn split_from(self, first_slot: u32) -> impl Iterator<Item = Entries<'a>> {
        self.all[first_slot as usize..]
            .iter()
            .map(|entry| Entries { all: std::slice::from_ref(entry), offset: 0 })
    }

    #[inline(always)]
    fn get_entry(self, slot: u32) -> &'a Entry {
        self.all.get(slot.wrapping_add(self.offset) as usize).unwrap_or_else(|| panic_on_invalid_slot())
    }

    #[inline(always)]
    pub fn get<T: Message>(self, slot: u32) -> &'a T {
        let (entry, type_info) = (self.get_entry(slot), TypeInfo::of::<T>());
        if !std::ptr::eq(entry.type_info, type_info) && entry.type_info.id != type_info.id {
            panic_on_invalid_slot();
        }
        // SAFETY: the value is a `T`, and it can move or be dropped only through `&mut Arena`.
        unsafe { &*entry.address(type_info).cast::<T>() }
    }

    #[inline]
    pub fn get_any(self, slot: u32) -> &'a dyn AnyMessage {
        let entry = self.get_entry(slot);
        // SAFETY: the value is of the type that `type_info` describes, and it can move or be dropped only through
        // `&mut Arena`.
        unsafe { &*(entry.type_info.erase)(entry.address(entry.type_info)) }
    }

    #[inline(always)]
    pub fn origin(self, slot: u32) -> Origin {
        self.get_entry(slot).origin
    }
}

/// It takes no arguments, so that a model's loop over a bag stays small enough to be inlined.
#[cold]
#[inline(never)]
fn panic_on_invalid_slot() -> ! {
    unreachable!("a delivery refers to a slot that holds no message of its port's type")
}

/// Write access to the arena that all the ports of one component can hold at once.
#[derive(Clone, Copy)]
pub(crate) struct Outbox<'a>(&'a UnsafeCell<Arena>);

impl<'a> Outbox<'a> {
    #[inline(always)]
    pub fn new(arena: &'a mut Arena) -> Self {
        Outbox(UnsafeCell::from_mut(arena))
    }

    #[inline(always)]
    pub fn push<T: Message>(self, origin: Origin, message: T) -> u32 {
        // SAFETY: only outboxes on this thread can reach the arena, they lend out no reference into it, and
        // `Arena::push` calls no code that could use one.
        unsafe { &mut *self.0.get() }.push(origin, message)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.clear();
    }
}
