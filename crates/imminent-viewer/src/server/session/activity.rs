//! Summarizes the components that one node of a diagram represents.

use imminent_core::Time;
use imminent_core::observe::Component;

#[derive(Clone, Default)]
pub(super) struct Activity {
    pub count: usize,
    /// The number of components that have a next event.
    pub active_count: usize,
    /// The earliest next event, and the path of its component.
    pub earliest: Option<(Time, String)>,
    /// The phase of the first component.
    pub phase: String,
}

impl Activity {
    pub fn measure<'a>(components: impl Iterator<Item = Component<'a>>) -> Activity {
        let (mut first, mut earliest, mut earliest_time) = (None, None, Time::INFINITY);
        let (count, active_count) = components.fold((0, 0), |(count, active_count), component| {
            let time = component.next_time();
            if count == 0 {
                first = Some(component);
            }
            if time < earliest_time {
                (earliest, earliest_time) = (Some(component), time);
            }
            (count + 1, active_count + usize::from(time.is_finite()))
        });
        let earliest = earliest.map(|component| (earliest_time, component.path()));
        Activity { count, active_count, earliest, phase: first.map(Component::phase).unwrap_or_default() }
    }

    /// Returns the activity of the components of both.
    pub fn merge(self, other: Activity) -> Activity {
        Activity {
            phase: if self.count == 0 { other.phase } else { self.phase },
            count: self.count + other.count,
            active_count: self.active_count + other.active_count,
            earliest: self.earliest.into_iter().chain(other.earliest).min(),
        }
    }
}
