//! The input of a transition.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use super::{PortId, Ports, Summable};
use crate::index::StorageIndex;
use crate::messaging::{
    AnyMessage, BagHead, ControlFlags, Delivery, Entries, Message, MessageBufferView, NeighborhoodBuffer,
};
use crate::time::Time;

/// The input of one transition. Each input port is a field that holds its [`Bag`].
pub struct Inputs<'step, M: Ports> {
    bags: M::Bags<'step>,
    all: BagFactory<'step>,
    component: StorageIndex,
    now: Time,
}

impl<'step, M: Ports> Inputs<'step, M> {
    #[inline(always)]
    pub(crate) fn new(
        messages: &'step MessageBufferView<'step>,
        bag: BagHead,
        component: StorageIndex,
        now: Time,
    ) -> Self {
        let all = BagFactory { messages, bag };
        Inputs { bags: M::bags(all), all, component, now }
    }

    /// Returns the current time.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// Calls `read` with a copy. If only copies reach functions that are not inlined, the original needs no memory.
    #[doc(hidden)]
    #[inline(always)]
    pub fn with_copy<R>(&self, read: impl FnOnce(&Inputs<'_, M>) -> R) -> R {
        let messages = *self.all.messages;
        read(&Inputs::new(&messages, self.all.bag, self.component, self.now))
    }

    /// Returns whether every port is empty.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.all.bag.is_empty()
    }

    /// Returns the number of messages on all ports, in linear time.
    #[inline(always)]
    pub fn count_messages(&self) -> usize {
        self.all.messages.iter_bag(self.all.bag).count()
    }

    /// Returns every message on every port, without its static type.
    pub fn all(&self) -> impl Iterator<Item = (PortId, &'step dyn AnyMessage)> + use<'step, M> {
        let BagFactory { messages, bag } = self.all;
        messages.iter_bag(bag).map(|delivery| (PortId(delivery.port), messages.arena.get_any(delivery.slot)))
    }

    /// Returns the neighborhood buffer of the array that contains this component, if that is a `B`, and the component's
    /// index in the array.
    #[inline]
    pub fn neighborhood_buffer<B: NeighborhoodBuffer>(&self) -> Option<(&'step B, usize)> {
        let (buffer, element) = self.all.messages.neighborhoods.find(self.component)?;
        Some(((buffer as &dyn Any).downcast_ref()?, element))
    }

    pub(crate) fn flags(&self) -> &ControlFlags {
        self.all.messages.flags
    }
}

impl<'step, M: Ports> Deref for Inputs<'step, M> {
    type Target = M::Bags<'step>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.bags
    }
}

/// A component's bag, from which each port selects its own messages.
#[derive(Clone, Copy)]
pub struct BagFactory<'step> {
    messages: &'step MessageBufferView<'step>,
    bag: BagHead,
}

#[doc(hidden)]
impl<'step> BagFactory<'step> {
    #[inline(always)]
    pub fn bag<T>(self, position: usize) -> Bag<'step, T> {
        self.single(PortId::new(position, 0))
    }

    #[inline(always)]
    pub fn bags<T>(self, position: usize) -> Bags<'step, T> {
        Bags { all: self, position, message: PhantomData }
    }

    #[inline(always)]
    fn single<T>(self, port: PortId) -> Bag<'step, T> {
        Bag { messages: self.messages, bag: self.bag, port, message: PhantomData }
    }
}

/// The messages on one input port: input from outside first, and then by the sender's depth-first position and the
/// order of sending.
pub struct Bag<'step, T> {
    messages: &'step MessageBufferView<'step>,
    bag: BagHead,
    port: PortId,
    message: PhantomData<fn() -> T>,
}

impl<'step, T> Bag<'step, T> {
    #[inline(always)]
    fn deliveries(&self) -> impl Iterator<Item = &'step Delivery> + Clone + use<'step, T> {
        let port = self.port.0;
        self.messages.iter_bag(self.bag).filter(move |delivery| delivery.port == port)
    }

    /// Returns the port at which the messages arrived.
    #[inline]
    pub fn port(&self) -> PortId {
        self.port
    }

    /// Returns the number of messages, in linear time.
    #[inline]
    pub fn len(&self) -> usize {
        self.deliveries().count()
    }

    /// Returns whether no message arrived.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.deliveries().next().is_none()
    }
}

impl<'step, T: Message> Bag<'step, T> {
    /// Returns the messages.
    #[inline]
    pub fn iter(&self) -> Messages<'step, T> {
        Messages {
            deliveries: self.messages.deliveries,
            entries: self.messages.arena,
            next: self.bag,
            port: self.port,
            message: PhantomData,
        }
    }

    /// Returns the sum. It is the same for any order of the bag, also for floats. The run fails if an integer sum
    /// overflows.
    #[inline]
    pub fn sum(&self) -> T
    where
        T: Summable,
    {
        T::total(self.iter().copied())
    }
}

/// The iterator of a [`Bag`].
pub struct Messages<'step, T> {
    deliveries: &'step [Delivery],
    entries: Entries<'step>,
    next: BagHead,
    port: PortId,
    message: PhantomData<fn() -> T>,
}

impl<T> Clone for Messages<'_, T> {
    fn clone(&self) -> Self {
        Messages { ..*self }
    }
}

impl<'step, T: Message> Iterator for Messages<'step, T> {
    type Item = &'step T;

    #[inline(always)]
    fn next(&mut self) -> Option<&'step T> {
        loop {
            let delivery = self.deliveries.get(self.next.0 as usize)?;
            self.next = delivery.next;
            if delivery.port == self.port.0 {
                return Some(self.entries.get(delivery.slot));
            }
        }
    }
}

impl<'step, T: Message> IntoIterator for &Bag<'step, T> {
    type Item = &'step T;
    type IntoIter = Messages<'step, T>;

    #[inline]
    fn into_iter(self) -> Messages<'step, T> {
        self.iter()
    }
}

impl<T: Message> fmt::Debug for Bag<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

/// The messages on an array of input ports.
pub struct Bags<'step, T> {
    all: BagFactory<'step>,
    position: usize,
    message: PhantomData<fn() -> T>,
}

impl<'step, T> Bags<'step, T> {
    #[inline(always)]
    fn deliveries(&self) -> impl Iterator<Item = &'step Delivery> + use<'step, T> {
        let position = self.position;
        self.all
            .messages
            .iter_bag(self.all.bag)
            .filter(move |delivery| PortId(delivery.port).position() == position)
    }

    /// Returns the bag of one element. Reading it skips the messages of the other elements, so for a large array use
    /// [`iter`](Self::iter).
    #[inline]
    pub fn at(&self, index: usize) -> Bag<'step, T> {
        self.all.single(PortId::new(self.position, index))
    }

    /// Returns the index of the element at which each message arrived.
    #[inline]
    pub fn indices(&self) -> impl Iterator<Item = usize> + use<'step, T> {
        self.deliveries().map(|delivery| PortId(delivery.port).element())
    }

    /// Returns the number of messages on all elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.deliveries().count()
    }

    /// Returns whether no message arrived on any element.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.deliveries().next().is_none()
    }
}

impl<'step, T: Message> Bags<'step, T> {
    /// Returns each message with the index of its element, in bag order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, &'step T)> + use<'step, T> {
        let arena = self.all.messages.arena;
        self.deliveries().map(move |delivery| (PortId(delivery.port).element(), arena.get(delivery.slot)))
    }
}
