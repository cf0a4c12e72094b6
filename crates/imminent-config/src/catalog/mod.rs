//! The block types and message types that model files can refer to.

mod block_type;
mod manual;
#[cfg_attr(not(feature = "model-file"), allow(dead_code))]
mod prototype;

use imminent::Message;
use imminent::dynamic::MessageType;

pub use block_type::{BlockType, Parameter};
pub use manual::PortDescriptions;
#[cfg(feature = "model-file")]
pub(crate) use prototype::Prototype;

/// A registry of block types, which the loader, `imminent blocks` and the manual use.
///
/// ```
/// # extern crate imminent_core as imminent;
/// use imminent::prelude::*;
/// use imminent_blocks::StandardCatalog;
/// use imminent_config::catalog::{BlockType, Catalog};
///
/// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
/// struct Packet {
///     bytes: u32,
/// }
///
/// #[derive(Clone, Debug, Ports)]
/// #[output(output: Packet)]
/// struct Beacon {
///     gap: Time,
/// }
/// # impl Atomic for Beacon {
/// #     fn time_advance(&self) -> Time { self.gap }
/// # }
///
/// let beacon = BlockType::new("beacon", |arguments| Ok(Beacon { gap: arguments.get("gap").time()? }))
///     .about("Sends packets periodically.")
///     .default("gap", "10", "The time between packets");
/// let catalog = Catalog::standard().with_message::<Packet>("packet").with_block(beacon);
/// assert!(catalog.block("beacon").is_some());
/// ```
#[derive(Clone, Default)]
pub struct Catalog {
    blocks: Vec<BlockType>,
    messages: Vec<(&'static str, &'static MessageType)>,
    #[cfg_attr(not(feature = "model-file"), expect(dead_code, reason = "only model files read it"))]
    pub(crate) python_loader: Option<PythonLoader>,
}

/// Returns the block type for a class in a Python file, from the file's path and the class's name, or an error message.
pub type PythonLoader = fn(&std::path::Path, &str) -> Result<BlockType, String>;

impl Catalog {
    /// Adds a block type, replacing any of the same name.
    #[must_use]
    pub fn with_block(mut self, block: BlockType) -> Catalog {
        self.blocks.retain(|other| other.name() != block.name());
        self.blocks.push(block);
        self
    }

    /// Registers `T` as `name`, and adds the variant for `T` of each block in `generic_blocks`.
    #[must_use]
    pub fn with_message_type<T: Message>(
        mut self,
        name: &'static str,
        generic_blocks: impl IntoIterator<Item = BlockType>,
    ) -> Catalog {
        self.messages.push((name, MessageType::of::<T>()));
        for generic in generic_blocks.into_iter().map(BlockType::for_message_type::<T>) {
            match self.blocks.iter_mut().find(|block| block.name() == generic.name()) {
                Some(block) => block.merge(generic),
                None => self.blocks.push(generic),
            }
        }
        self
    }

    /// Makes model files accept a `type` such as `models.py:Processor`.
    #[must_use]
    pub fn with_python_loader(self, loader: PythonLoader) -> Catalog {
        Catalog { python_loader: Some(loader), ..self }
    }

    /// Returns the block type called `name`, if there is one.
    pub fn block(&self, name: &str) -> Option<&BlockType> {
        self.blocks.iter().find(|block| block.name() == name)
    }

    /// Returns every block type, sorted by name.
    pub fn blocks(&self) -> Vec<&BlockType> {
        let mut blocks: Vec<_> = self.blocks.iter().collect();
        blocks.sort_by_key(|block| block.name());
        blocks
    }

    /// Returns the registered name of `message`, or else its Rust type name.
    pub fn get_message_name(&self, message: &MessageType) -> String {
        let named = self.messages.iter().find(|(_, other)| *other == message);
        named.map_or_else(|| message.name(), |(name, _)| (*name).into())
    }
}
