//! Converts a space to a coupled model.

use std::marker::PhantomData;
use std::sync::Arc;

use imminent::dynamic::{ChildId, Coupling, Interface, PortId, UntypedCoupled};
use imminent::{Message, Model, Ports, Time};
use indexmap::IndexSet;

use super::{CellSpace, Connections};
use crate::cell::{
    CellPorts, CellStateBuffer, Export, InteriorCell, PortedCell, Rule, Totals, TransitionFunctions,
};

/// The ports of a [`CellSpace`]. Each is an array whose elements have names: `input` and `output` in the order of
/// [`CellSpace::input_names`] and [`CellSpace::output_names`], and `total` in that of [`CellSpace::total`].
#[derive(Ports)]
#[input(input[self.inputs]: I)]
#[output(output[self.outputs]: O, total[self.totals]: f64)]
pub struct SpacePorts<I, O> {
    inputs: Arc<[String]>,
    outputs: Arc<[String]>,
    totals: Arc<[String]>,
    messages: PhantomData<fn(I) -> O>,
}

/// The ports of the cells of one kind, or `None` if they are not coupled to ordinary models.
type KindPorts<S, O> = Option<Arc<CellPorts<S, O>>>;

// The indices of the port declarations.
const INPUT: usize = 0;
const SPACE_OUTPUT: usize = 0;
const SPACE_TOTAL: usize = 1;
const CELL_OUTPUT: usize = 1;
const CELL_TOTALS: usize = 2;
const TOTALS_OUTPUT: usize = 0;

impl<R: Rule<I>, I: Message> CellSpace<R, I> {
    pub(crate) fn assemble<O: Message>(
        &self,
        export: Export<R::State, O>,
        functions: TransitionFunctions<R, I, O>,
    ) -> UntypedCoupled {
        let ports = SpacePorts::<I, O> {
            inputs: self.input_names().into(),
            outputs: self.output_names().into(),
            totals: self.totals.iter().map(|(name, _)| name.clone()).collect(),
            messages: PhantomData,
        };
        let [inputs, outputs] =
            [&ports.inputs, &ports.outputs].map(|names| IndexSet::from_iter(names.iter()));
        let kind_ports: Vec<_> =
            self.connections.iter().map(|kind| ports.create_cell_ports(kind, &outputs, &export)).collect();
        let mut space = UntypedCoupled::new(Interface::of(&ports));
        let first = self.add_cells(&mut space, kind_ports.clone(), functions);
        for (kind, cell_ports) in kind_ports.iter().enumerate() {
            let Some(cell_ports) = cell_ports else { continue };
            let (connections, own) = (&self.connections[kind], space.self_id());
            let cell_inputs = IndexSet::from_iter(cell_ports.inputs.iter());
            for cell in self.definition.layout.iter_cells(kind).map(|cell| first.nth(cell)) {
                for (from, to) in &connections.inputs {
                    let (from, to) = (find_index(&inputs, from), find_index(&cell_inputs, to));
                    space.connect(create_coupling((own, INPUT, from), (cell, INPUT, to)));
                }
                for (from, &to) in cell_ports.space_output_indices.iter().enumerate() {
                    space.connect(create_coupling((cell, CELL_OUTPUT, from), (own, SPACE_OUTPUT, to)));
                }
            }
        }
        if !self.totals.is_empty() {
            self.add_totals(&mut space, first, ports.totals.clone());
        }
        space
    }

    fn add_cells<O: Message>(
        &self,
        space: &mut UntypedCoupled,
        kind_ports: Vec<KindPorts<R::State, O>>,
        functions: TransitionFunctions<R, I, O>,
    ) -> ChildId {
        let (definition, layout) = (self.definition.clone(), self.definition.layout.clone());
        let buffer = CellStateBuffer::new(
            definition.clone(),
            Arc::new(self.metadata.clone()),
            functions,
            self.totals.len(),
        );
        let create_cell = move |index| {
            let cell = InteriorCell::<R, I, O>::new(index, definition.clone());
            match &kind_ports[definition.layout.get_kind(index)] {
                Some(cell_ports) => PortedCell { cell, index, cell_ports: cell_ports.clone() }.into_any(),
                None => cell.into_any(),
            }
        };
        space.add_neighborhood_array("cells", layout.count, create_cell, layout, Box::new(buffer))
    }

    fn add_totals(&self, space: &mut UntypedCoupled, first: ChildId, names: Arc<[String]>) {
        let measures: Vec<_> = self.totals.iter().map(|(_, measure)| measure.clone()).collect();
        let count = self.definition.layout.count;
        let totals = space.add("totals", Totals::new(names, &measures, count));
        space.connect_each(0..count, move |cell, couplings| {
            couplings.push(create_coupling((first.nth(cell), CELL_TOTALS, 0), (totals, INPUT, 0)));
        });
        for total in 0..measures.len() {
            let to = (space.self_id(), SPACE_TOTAL, total);
            space.connect(create_coupling((totals, TOTALS_OUTPUT, total), to));
        }
    }
}

impl<I, O> SpacePorts<I, O> {
    fn create_cell_ports<S>(
        &self,
        kind: &Connections,
        space_outputs: &IndexSet<&String>,
        export: &Export<S, O>,
    ) -> KindPorts<S, O> {
        let outputs = deduplicate(&kind.outputs);
        (kind.inputs.len() + outputs.len() + self.totals.len() > 0).then(|| {
            Arc::new(CellPorts {
                inputs: deduplicate(kind.inputs.iter().map(|(_, to)| to)).into(),
                space_output_indices: outputs.iter().map(|name| find_index(space_outputs, name)).collect(),
                outputs: outputs.into(),
                export: export.clone(),
                totals: self.totals.len().min(1),
            })
        })
    }
}

/// Creates a coupling. Each endpoint is a component, the index of a port declaration and an element index.
fn create_coupling(from: (ChildId, usize, usize), to: (ChildId, usize, usize)) -> Coupling {
    let [from, to] = [from, to].map(|(child, index, element)| child.port(PortId::new(index, element)));
    Coupling::new(from, to, Time::ZERO)
}

pub(super) fn deduplicate<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    IndexSet::<_>::from_iter(names).into_iter().cloned().collect()
}

fn find_index(names: &IndexSet<&String>, name: &String) -> usize {
    names.get_index_of(&name).expect("the names are collected from the connections")
}
