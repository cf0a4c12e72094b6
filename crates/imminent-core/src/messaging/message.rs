//! Messages, with static and with dynamic types.

use std::any::{Any, TypeId, type_name};
use std::fmt::{self, Debug};
use std::hash::{Hash, Hasher};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::arena::{Origin, Outbox};
use super::pool::{MessagePool, TypedMessagePool};

/// A value that models can send. Every type with these traits is one, so that any model can be traced and distributed.
///
/// ```
/// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
/// struct Packet {
///     sequence: u32,
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a message",
    note = "add `#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]` to it"
)]
pub trait Message: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static> Message for T {}

/// The type of a control port, such as `start`, that accepts any message. Its bag can be counted but not read.
#[derive(Debug)]
pub enum Anything {}

/// What a port can be declared to carry: a [`Message`], or [`Anything`].
#[diagnostic::on_unimplemented(
    message = "a port cannot carry `{Self}`",
    note = "add `#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]` to it"
)]
pub trait Payload: 'static {
    /// The message type, or `None` for [`Anything`].
    const TYPE: Option<&'static MessageType>;
}

#[diagnostic::do_not_recommend]
impl<T: Message> Payload for T {
    const TYPE: Option<&'static MessageType> = Some(MessageType::of::<T>());
}

#[diagnostic::do_not_recommend]
impl Payload for Anything {
    const TYPE: Option<&'static MessageType> = None;
}

/// A message whose type is known only at run time. It can be printed, serialized and downcast.
pub trait AnyMessage: Any + Debug + erased_serde::Serialize + Send + Sync {
    /// Returns the type of this message.
    fn message_type(&self) -> &'static MessageType;

    /// Returns a clone of this message.
    fn boxed(&self) -> Box<dyn AnyMessage>;
}

impl<T: Message> AnyMessage for T {
    fn message_type(&self) -> &'static MessageType {
        MessageType::of::<T>()
    }

    fn boxed(&self) -> Box<dyn AnyMessage> {
        Box::new(self.clone())
    }
}

erased_serde::serialize_trait_object!(AnyMessage);

impl dyn AnyMessage {
    /// Returns the message, if it is a `T`.
    #[inline]
    pub fn downcast_ref<T: Message>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    /// Returns the message if it is an infinite or NaN float, which JSON would write as `null`.
    ///
    /// ```
    /// # use imminent_core::dynamic::AnyMessage;
    /// let messages: [&dyn AnyMessage; 3] = [&f32::INFINITY, &f64::NEG_INFINITY, &1.5];
    /// assert_eq!(messages.map(|each| each.non_finite()), [Some(f64::INFINITY), Some(f64::NEG_INFINITY), None]);
    /// ```
    #[inline]
    pub fn non_finite(&self) -> Option<f64> {
        let narrow = || self.downcast_ref::<f32>().map(|&number| number.into());
        self.downcast_ref::<f64>().copied().or_else(narrow).filter(|number| !number.is_finite())
    }
}

type DeserializeResult = Result<Box<dyn AnyMessage>, erased_serde::Error>;

/// A message type as a value.
pub struct MessageType {
    id: TypeId,
    name: fn() -> &'static str,
    deserialize: fn(&mut dyn erased_serde::Deserializer<'_>) -> DeserializeResult,
    pub(crate) new_pool: fn() -> Box<dyn MessagePool>,
    /// Puts a clone of a message of this type into the arena.
    pub(crate) send_clone: fn(&dyn AnyMessage, Origin, Outbox<'_>),
}

impl MessageType {
    /// Returns the type `T`.
    pub const fn of<T: Message>() -> &'static MessageType {
        &const {
            MessageType {
                id: TypeId::of::<T>(),
                name: type_name::<T>,
                deserialize: |source| Ok(Box::new(erased_serde::deserialize::<T>(source)?)),
                new_pool: || Box::new(TypedMessagePool::<T>::new()),
                send_clone: |message, origin, arena| {
                    arena.push(origin, message.downcast_ref::<T>().expect("the type is its own").clone());
                },
            }
        }
    }

    /// Returns the type's name without module paths, such as `Vec<Job>`.
    pub fn name(&self) -> String {
        short_name((self.name)())
    }

    /// Deserializes a message of this type.
    ///
    /// # Errors
    /// Returns the deserializer's error if `source` holds no such message.
    pub fn deserialize<'de>(&self, source: impl serde::Deserializer<'de>) -> DeserializeResult {
        (self.deserialize)(&mut <dyn erased_serde::Deserializer>::erase(source))
    }
}

/// Converts `alloc::vec::Vec<shop::Job>` to `Vec<Job>`.
pub(crate) fn short_name(full: &str) -> String {
    let words = full.split_inclusive(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    words.filter_map(|word| word.rsplit("::").next()).collect()
}

impl PartialEq for MessageType {
    #[inline]
    fn eq(&self, other: &MessageType) -> bool {
        self.id == other.id
    }
}

impl Eq for MessageType {}

impl Hash for MessageType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl Debug for MessageType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}
