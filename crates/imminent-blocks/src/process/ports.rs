//! Sending and receiving on the ports of a process model.

use std::any::Any;
use std::collections::BTreeMap;

use imminent::dynamic::{AnyMessage, Interface, PortId};
use imminent::{Anything, Message, Results, Source, Target, fail};

use super::engine::{Engine, Object, ObjectKey, SemaphoreKind};
use super::{Context, Get, Store};

/// The index of [`PortBuffers`] among the objects of an engine.
const PORT_BUFFERS_INDEX: u32 = 0;

/// The messages that have arrived or are about to be sent.
pub(super) struct PortBuffers {
    interface: Interface,
    /// The key is the position and the element of the port.
    inboxes: BTreeMap<(usize, usize), Inbox>,
    /// The unsent messages of each declared output.
    outboxes: Vec<Option<Box<dyn MessageList>>>,
    /// The port of each unsent message and its index in that port's outbox, in order of sending.
    unsent: Vec<(PortId, usize)>,
}

/// Appends a message to the store that is the object with the given index.
type Deliver = fn(u32, &mut Engine, &dyn AnyMessage);

enum Inbox {
    /// No process has received from the port yet, so the static type of its messages is unknown.
    Unread(Vec<Box<dyn AnyMessage>>),
    Read(u32, Deliver),
}

trait MessageList: Any + Send {
    fn get(&self, index: usize) -> &dyn AnyMessage;
    fn clear(&mut self);
}

impl<T: Message> MessageList for Vec<T> {
    fn get(&self, index: usize) -> &dyn AnyMessage {
        &self[index]
    }

    fn clear(&mut self) {
        Vec::clear(self);
    }
}

impl Object for PortBuffers {}

impl PortBuffers {
    pub fn new(interface: Interface) -> PortBuffers {
        let outboxes = interface.outputs.ports().iter().map(|_| None).collect();
        PortBuffers { interface, inboxes: BTreeMap::new(), outboxes, unsent: Vec::new() }
    }

    fn get_key(engine: &Engine) -> ObjectKey<PortBuffers> {
        engine.objects.find_key(PORT_BUFFERS_INDEX).expect("the buffers are the first object")
    }

    pub fn of(engine: &Engine) -> &PortBuffers {
        engine.objects.get(PortBuffers::get_key(engine))
    }

    pub fn of_mut(engine: &mut Engine) -> &mut PortBuffers {
        engine.objects.get_mut(PortBuffers::get_key(engine))
    }

    pub fn iter_unsent(&self) -> impl Iterator<Item = (PortId, &dyn AnyMessage)> {
        self.unsent
            .iter()
            .filter_map(|&(port, index)| Some((port, self.outboxes[port.position()].as_ref()?.get(index))))
    }

    pub fn clear_unsent(&mut self) {
        for (port, _) in self.unsent.drain(..) {
            self.outboxes[port.position()].iter_mut().for_each(|outbox| outbox.clear());
        }
    }

    /// Warns of each input that got messages although no process has ever received from it.
    pub fn report_unread(&self, out: &mut Results) {
        for (&(position, element), inbox) in &self.inboxes {
            if let Inbox::Unread(messages) = inbox {
                let label = self.interface.inputs.label(PortId::new(position, element));
                out.warn(format!(
                    "no process has received from `{label}`, on which {} arrived",
                    messages.len()
                ));
            }
        }
    }
}

/// Appends a message to the queue of its port.
pub(super) fn deliver_message(engine: &mut Engine, port: PortId, message: &dyn AnyMessage) {
    let inboxes = &mut PortBuffers::of_mut(engine).inboxes;
    match inboxes.entry((port.position(), port.element())).or_insert(Inbox::Unread(Vec::new())) {
        Inbox::Unread(messages) => messages.push(message.boxed()),
        &mut Inbox::Read(store, deliver) => deliver(store, engine, message),
    }
}

/// Returns the queue of an input port, which is created when a process first receives from it.
fn open_inbox<T: Send + 'static>(engine: &mut Engine, port: PortId, deliver: Deliver) -> Store<T> {
    let buffers = PortBuffers::of_mut(engine);
    let key = (port.position(), port.element());
    if let Some(&Inbox::Read(store, _)) = buffers.inboxes.get(&key) {
        return find_store(engine, store);
    }
    let (inputs, early) = (&buffers.interface.inputs, buffers.inboxes.remove(&key));
    let label = inputs.label(port).into_owned();
    if inputs.ports().get(port.position()).is_none_or(|declared| port.element() >= declared.size()) {
        fail!("it has no input `{label}`");
    }
    let content = engine.add_semaphore("receive from", &label, SemaphoreKind::Input, 0.0);
    let store = Store::insert(engine, None, content, None);
    let index = store.get_index(engine);
    if let Some(Inbox::Unread(messages)) = early {
        messages.iter().for_each(|message| deliver(index, engine, &**message));
    }
    PortBuffers::of_mut(engine).inboxes.insert(key, Inbox::Read(index, deliver));
    store
}

fn find_store<T: Send + 'static>(engine: &Engine, index: u32) -> Store<T> {
    Store::find(engine, index).unwrap_or_else(|| fail!("it received from a port of another model"))
}

impl Context {
    /// Sends `message` on an output of the model, in the next step of the current instant.
    pub fn send<T: Message>(self, output: Target<T>, message: T) {
        self.0.with(|engine| {
            let (port, buffers) = (output.id(), PortBuffers::of_mut(engine));
            let outbox = buffers.outboxes.get_mut(port.position()).and_then(|outbox| {
                (&mut **outbox.get_or_insert_with(|| Box::new(Vec::<T>::new())) as &mut dyn Any)
                    .downcast_mut()
            });
            let outbox: &mut Vec<T> = outbox.unwrap_or_else(|| fail!("it sent on a port of another model"));
            buffers.unsent.push((port, outbox.len()));
            outbox.push(message);
            engine.has_unsent_messages = true;
            engine.scheduler.forbid_silent_steps();
            engine.scheduler.count_work(1);
        });
    }

    /// Waits for a message on an input of the model. Messages are queued in order of arrival until a process receives
    /// them, and each goes to one process.
    pub fn receive<T: Message>(self, input: Source<T>) -> Get<T> {
        let deliver: Deliver = |store, engine, message| match message.downcast_ref::<T>() {
            Some(message) => find_store(engine, store).push(engine, message.clone()),
            None => fail!("it received from a port of another model"),
        };
        self.0.with(|engine| open_inbox::<T>(engine, input.id(), deliver)).get()
    }

    /// Waits for a message on an input that accepts any type, like [`receive`](Self::receive).
    pub fn receive_anything(self, input: Source<Anything>) -> Get<()> {
        self.0
            .with(|engine| {
                open_inbox::<()>(engine, input.id(), |store, engine, _| {
                    find_store(engine, store).push(engine, ())
                })
            })
            .get()
    }
}
