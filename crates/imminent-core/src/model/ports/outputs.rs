//! The output of a step.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::{Declaration, PortId, PortList, Ports};
use crate::fail;
use crate::messaging::{AnyMessage, ControlFlags, Message, Origin, Outbox, Payload};
use crate::time::Time;

/// Where [`Atomic::output`](crate::Atomic::output) sends. Each output port is a field that holds its [`Sender`].
pub struct Outputs<'step, M: Ports> {
    senders: M::Senders<'step>,
    all: SenderFactory<'step>,
    flags: &'step ControlFlags,
    now: Time,
}

impl<'step, M: Ports> Outputs<'step, M> {
    /// `first` is the origin of a message on the component's first port.
    #[inline(always)]
    pub(crate) fn new(
        arena: Outbox<'step>,
        first: Origin,
        ports: &'step PortList,
        flags: &'step ControlFlags,
        now: Time,
    ) -> Self {
        let all = SenderFactory { arena, first, ports, declared: M::OUTPUTS };
        Outputs { senders: M::senders(all), all, flags, now }
    }

    /// Returns the current time.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// Returns a copy. If only copies reach functions that are not inlined, the original needs no memory.
    #[doc(hidden)]
    #[inline(always)]
    pub fn reborrow(&mut self) -> Outputs<'step, M> {
        Outputs { senders: M::senders(self.all), ..*self }
    }

    /// Sends a clone of a message whose type is known only at run time. The run fails unless `port` exists and has that
    /// type.
    pub fn send_any(&mut self, port: PortId, message: &dyn AnyMessage) {
        let (ports, sent) = (self.all.ports, message.message_type());
        match ports.offset(port) {
            Some(offset) if ports.message_type(port).is_none_or(|carried| carried == sent) => {
                (sent.send_clone)(message, self.all.origin(offset), self.all.arena);
            }
            _ => fail!("it has no output `{}` that carries {sent:?}", ports.label(port)),
        }
    }

    /// Sends `message` as [`send_any`](Self::send_any) does, without cloning it.
    #[inline(always)]
    pub fn send_owned<T: Message>(&mut self, port: PortId, message: T) {
        match self.all.ports.offset(port) {
            Some(offset) if self.all.ports.message_type(port) == T::TYPE => {
                self.all.arena.push(self.all.origin(offset), message);
            }
            _ => self.send_any(port, &message),
        }
    }

    pub(crate) fn flags(&self) -> &ControlFlags {
        self.flags
    }
}

impl<'step, M: Ports> Deref for Outputs<'step, M> {
    type Target = M::Senders<'step>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.senders
    }
}

impl<M: Ports> DerefMut for Outputs<'_, M> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.senders
    }
}

/// The data that all senders of a component share.
#[derive(Clone, Copy)]
pub struct SenderFactory<'step> {
    arena: Outbox<'step>,
    first: Origin,
    ports: &'step PortList,
    declared: &'static [Declaration],
}

#[doc(hidden)]
impl<'step> SenderFactory<'step> {
    #[inline(always)]
    pub fn sender<T>(self, position: usize) -> Sender<'step, T> {
        Sender { arena: self.arena, origin: self.origin(self.offset(position)), message: PhantomData }
    }

    #[inline(always)]
    pub fn senders<T>(self, position: usize) -> Senders<'step, T> {
        let len = self.ports.offsets[position + 1] - self.offset(position);
        Senders { first: self.sender(position), len: len as usize, name: self.declared[position].name }
    }

    /// The result is a constant unless an array precedes the port.
    #[inline(always)]
    fn offset(self, position: usize) -> u32 {
        let follows_array = self.declared[..position].iter().any(|port| port.is_array);
        if follows_array { self.ports.offsets[position] } else { position as u32 }
    }

    #[inline(always)]
    fn origin(self, offset: u32) -> Origin {
        Origin { route: self.first.route + offset, ..self.first }
    }
}

/// One output port.
pub struct Sender<'step, T> {
    arena: Outbox<'step>,
    origin: Origin,
    message: PhantomData<fn(T)>,
}

impl<T: Message> Sender<'_, T> {
    /// Sends a message. It is stored once, however many receive it.
    #[inline(always)]
    pub fn send(&self, message: T) {
        self.arena.push(self.origin, message);
    }

    /// Sends each message in turn.
    #[inline]
    pub fn send_all(&self, messages: impl IntoIterator<Item = T>) {
        messages.into_iter().for_each(|message| self.send(message));
    }
}

/// An array of output ports.
pub struct Senders<'step, T> {
    first: Sender<'step, T>,
    len: usize,
    name: &'static str,
}

impl<T: Message> Senders<'_, T> {
    /// Sends a message on one element. The run fails if `index` is out of range.
    #[inline(always)]
    pub fn send_to(&self, index: usize, message: T) {
        if index >= self.len {
            fail_out_of_range(self.name, index, self.len);
        }
        let origin = Origin { route: self.first.origin.route + index as u32, ..self.first.origin };
        Sender { origin, ..self.first }.send(message);
    }

    /// Returns the number of elements.
    #[inline]
    pub fn size(&self) -> usize {
        self.len
    }
}

#[cold]
fn fail_out_of_range(name: &str, index: usize, len: usize) -> ! {
    fail!("it sent to `{name}[{index}]`, but that array has {len} ports")
}
