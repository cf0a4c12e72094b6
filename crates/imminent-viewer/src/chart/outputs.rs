//! Default plots of the output ports, for a model that has no `plot` block.

use imminent_core::dynamic::{AnyMessage, MessageType, PortId};
use imminent_core::observe::Step;
use imminent_core::{Simulation, Time};

use crate::chart::data::{Chart, Shape};
use crate::chart::record::Series;
use crate::svg::format_number;

macro_rules! numeric_types {
    ($($type:ty => $convert:expr),* $(,)?) => {
        /// Converts `message` to a float if it is a number, a Boolean or a time.
        #[inline]
        pub fn to_number(message: &dyn AnyMessage) -> Option<f64> {
            None$(.or_else(|| message.downcast_ref::<$type>().copied().map($convert)))*
        }

        /// Returns whether [`to_number`] converts messages of `message_type`.
        pub fn is_numeric(message_type: Option<&MessageType>) -> bool {
            message_type.is_some_and(|message_type| [$(MessageType::of::<$type>()),*].contains(&message_type))
        }
    };
}

numeric_types! {
    f64 => f64::from, f32 => f64::from, bool => f64::from, Time => Time::as_f64,
    u8 => f64::from, u16 => f64::from, u32 => f64::from, u64 => |it| it as f64, usize => |it| it as f64,
    i8 => f64::from, i16 => f64::from, i32 => f64::from, i64 => |it| it as f64, isize => |it| it as f64,
}

/// The recorded values of the root model's numeric output ports.
#[derive(Clone, Default)]
pub(crate) struct OutputPlots {
    ports: Vec<(PortId, Series)>,
    /// The time at which recording stopped, if it has.
    pub end: Option<Time>,
}

const MAX_PORTS: usize = 24;

impl OutputPlots {
    pub fn new(simulation: &Simulation) -> OutputPlots {
        let outputs = &simulation.interface().outputs;
        let numeric = outputs.ids().filter(|&port| is_numeric(outputs.message_type(port))).take(MAX_PORTS);
        OutputPlots { ports: numeric.map(|port| (port, Series::default())).collect(), end: None }
    }

    pub fn estimate_size(&self) -> usize {
        self.ports.iter().map(|(_, series)| series.estimate_size()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.ports.is_empty()
    }

    /// Adds the values that another node recorded for the same ports.
    pub fn merge(&mut self, other: OutputPlots) {
        self.ports.iter_mut().zip(other.ports).for_each(|((_, ours), (_, theirs))| ours.merge(theirs));
    }

    /// Builds one chart per port, since their units may differ.
    pub fn build_charts(&self, simulation: &Simulation) -> Vec<Chart> {
        let outputs = &simulation.interface().outputs;
        let chart = |(port, series): &(PortId, Series)| match self.end {
            Some(end) => series.to_chart(
                &format!("{}, up to time {}", outputs.label(*port), format_number(end.as_f64())),
                end,
            ),
            None => series.to_chart(&outputs.label(*port), simulation.now()),
        };
        self.ports.iter().map(chart).collect()
    }

    pub fn observe(&mut self, step: &Step<'_>) {
        if self.end.is_some() {
            return;
        }
        for output in step.outputs() {
            let series = self.ports.iter_mut().find(|(port, _)| *port == output.port);
            if let (Some((_, series)), Some(value)) = (series, to_number(output.message)) {
                series.push(step.time().as_f64(), value);
            }
        }
    }
}

impl Series {
    /// Builds a chart of the series up to `now`. One value that repeats over time is drawn as pulses, and any other
    /// series as steps.
    pub fn to_chart(&self, title: &str, now: Time) -> Chart {
        let mut layer = self.to_layer(title, Shape::Steps(now.as_f64()));
        if let [[start, first], .., [end, _]] = layer.points[..]
            && start < end
            && layer.points.iter().all(|[_, value]| *value == first)
        {
            layer.shape = Shape::Pulses;
        }
        Chart::with_time_axis(title, now.as_f64(), vec![layer])
    }
}
