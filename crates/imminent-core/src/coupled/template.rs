//! Functions that create the components of a dynamic model, so that restoring a checkpoint can create them again.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::{AnyModel, Coupled, Model, UntypedCoupled};
use crate::messaging::{AnyMessage, Message, MessageType};
use crate::model::{ChildId, Ports};

pub(crate) struct TemplateEntry {
    pub name: Cow<'static, str>,
    pub argument_type: &'static MessageType,
    pub create: Box<CreateModel>,
}

/// It returns `None` if the argument has another type.
type CreateModel = dyn Fn(&dyn AnyMessage) -> Option<AnyModel> + Send + Sync;

/// Creates an `M` from an `A` in [`Structure::add_from`](crate::Structure::add_from). It comes from
/// [`Coupled::template`].
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Template<A, M> {
    /// Its position is the index among the templates of the model.
    pub(crate) id: ChildId,
    #[serde(skip)]
    signature: PhantomData<fn(A) -> M>,
}

impl<P: Ports> Coupled<P> {
    /// Declares a kind of component that this [dynamic](Self::dynamic) model can add under `name`.
    ///
    /// A checkpoint holds the argument of each such component, and restoring calls `create` with it again. So `create`
    /// must be a pure function. A component from [`Structure::add`](crate::Structure::add) cannot be saved.
    pub fn template<A: Message, M: Model>(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        create: impl Fn(&A) -> M + Send + Sync + 'static,
    ) -> Template<A, M> {
        self.untyped.template(name, create)
    }
}

impl UntypedCoupled {
    /// Declares a template, as [`Coupled::template`] does.
    pub fn template<A: Message, M: Model>(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        create: impl Fn(&A) -> M + Send + Sync + 'static,
    ) -> Template<A, M> {
        let id = ChildId::new(self.id, self.templates.len() as u64);
        let create =
            Box::new(move |argument: &dyn AnyMessage| Some(create(argument.downcast_ref()?).into_any()));
        self.templates.push(TemplateEntry {
            name: name.into(),
            argument_type: MessageType::of::<A>(),
            create,
        });
        Template { id, signature: PhantomData }
    }
}

impl<A, M> Copy for Template<A, M> {}

impl<A, M> Clone for Template<A, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, M> fmt::Debug for Template<A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.id.index).finish()
    }
}
