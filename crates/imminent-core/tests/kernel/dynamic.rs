//! Atomic models whose ports are defined at run time.

use std::sync::Arc;

use imminent::dynamic::{Coupling, DynamicAtomic, DynamicModel, Interface, PortId, UntypedCoupled};
use imminent::prelude::*;

use crate::models::*;

/// Sends twice the sum of its latest input bag, one time unit later.
#[derive(Debug)]
struct Doubler(Option<u32>);

impl DynamicAtomic for Doubler {
    fn interface(&self) -> Arc<Interface> {
        Arc::new(Interface::declared::<Pipe>())
    }

    fn time_advance(&self) -> Time {
        self.0.map_or(Time::INFINITY, |_| Time::whole(1))
    }

    fn output(&self, y: &mut Outputs<DynamicModel<Self>>) {
        y.send_any(PortId::new(0, 0), &(2 * self.0.unwrap()));
    }

    fn internal(&mut self) {
        self.0 = None;
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<DynamicModel<Self>>) {
        self.0 = Some(x.all().map(|(_, message)| message.downcast_ref::<u32>().unwrap()).sum());
    }
}

#[test]
fn dynamic_models_exchange_messages_with_each_other_and_with_typed_models() {
    let mut model = UntypedCoupled::from(Coupled::new());
    let chain = [
        model.add("source", send_once(1.0, [2_u32, 3])),
        model.add("first", DynamicModel(Doubler(None))),
        model.add("second", DynamicModel(Doubler(None))),
        model.add("sink", create_log::<u32>()),
    ];
    let port = PortId::new(0, 0);
    for [sender, receiver] in chain.array_windows() {
        model.connect(Coupling::new(sender.port(port), receiver.port(port), Time::ZERO));
    }
    let mut simulation = Simulation::new(model).unwrap();
    assert_eq!(simulation.run(), Ok(StopReason::NoPendingEvents));
    let sink = simulation.find("sink").unwrap();
    assert_eq!(sink.state::<BagLog<u32>>().unwrap().0, [(Time::whole(3), vec![20])]);
}
