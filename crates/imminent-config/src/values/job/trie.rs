//! A persistent map from attributes to values. A clone shares all nodes, and a change copies only those on one path.

use std::sync::Arc;

use super::Attribute;
use crate::values::Scalar;

const DIGIT_BITS: u32 = 4;
const FAN_OUT: usize = 1 << DIGIT_BITS;

/// A radix trie on the numbers of attributes, least significant digit first. It is at most five levels deep.
#[derive(Clone, Default)]
pub(super) enum Trie {
    #[default]
    Empty,
    Leaf(Attribute, Scalar),
    Branch(Arc<[Trie; FAN_OUT]>),
}

fn get_digit(attribute: Attribute, level: u32) -> usize {
    (attribute.get_number() >> (level * DIGIT_BITS)) % FAN_OUT
}

impl Trie {
    pub fn get(&self, attribute: Attribute) -> Option<Scalar> {
        let (mut node, mut level) = (self, 0);
        loop {
            match node {
                Trie::Empty => return None,
                Trie::Leaf(own, value) => return (*own == attribute).then_some(*value),
                Trie::Branch(children) => (node, level) = (&children[get_digit(attribute, level)], level + 1),
            }
        }
    }

    pub fn insert(&mut self, attribute: Attribute, value: Scalar) {
        self.insert_at(0, attribute, value);
    }

    fn insert_at(&mut self, level: u32, attribute: Attribute, value: Scalar) {
        if let Trie::Leaf(other, _) = *self
            && other != attribute
        {
            let mut children = <[Trie; FAN_OUT]>::default();
            children[get_digit(other, level)] = std::mem::take(self);
            *self = Trie::Branch(Arc::new(children));
        }
        match self {
            Trie::Branch(children) => {
                Arc::make_mut(children)[get_digit(attribute, level)].insert_at(level + 1, attribute, value);
            }
            _ => *self = Trie::Leaf(attribute, value),
        }
    }

    pub fn visit_entries(&self, visit: &mut dyn FnMut(Attribute, Scalar)) {
        match self {
            Trie::Empty => {}
            Trie::Leaf(attribute, value) => visit(*attribute, *value),
            Trie::Branch(children) => children.iter().for_each(|child| child.visit_entries(visit)),
        }
    }
}
