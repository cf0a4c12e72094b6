//! Equivalence classes of ports that must have the same message type.

use imminent_core::dynamic::MessageType;

type Type = &'static MessageType;

#[derive(Clone, Copy)]
pub struct Class {
    parent: usize,
    pub fixed: Option<Type>,
    /// The default type if `fixed` is `None`.
    pub default_type: Option<Type>,
}

/// A union-find structure of type variables.
#[derive(Default)]
pub struct TypeUnifier(Vec<Class>);

impl TypeUnifier {
    pub fn add(&mut self, fixed: Option<Type>, default_type: Option<Type>) -> usize {
        self.0.push(Class { parent: self.0.len(), fixed, default_type });
        self.0.len() - 1
    }

    pub fn find(&mut self, mut member: usize) -> (usize, Class) {
        while self.0[member].parent != member {
            self.0[member].parent = self.0[self.0[member].parent].parent;
            member = self.0[member].parent;
        }
        (member, self.0[member])
    }

    /// Merges two classes, or returns their conflicting types.
    pub fn unify(&mut self, a: usize, b: usize) -> Result<(), [Type; 2]> {
        let ((root, a), (joined, b)) = (self.find(a), self.find(b));
        if let (Some(a), Some(b)) = (a.fixed, b.fixed) {
            return if a == b { Ok(()) } else { Err([a, b]) };
        }
        self.0[joined].parent = root;
        let (fixed, default_type) = (a.fixed.or(b.fixed), a.default_type.or(b.default_type));
        self.0[root] = Class { parent: root, fixed, default_type };
        Ok(())
    }
}
