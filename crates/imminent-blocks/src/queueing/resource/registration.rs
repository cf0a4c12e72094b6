//! The catalog entry of `resource`.

use imminent_config::arguments::{Argument, Arguments, ParseResult};
use imminent_config::catalog::BlockType;

use super::{Resource, validate_amount};
use crate::queueing::{Discipline, QueuePolicy};

const DISCIPLINES: [(&str, Discipline); 2] = [("fifo", Discipline::Fifo), ("lifo", Discipline::Lifo)];

impl Resource {
    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::new("resource", read)
            .about(
                "Holds units that jobs acquire, such as pumps or fuel. A job on `acquire` waits until it is first in \
                 the queue and its amount is available, takes that amount, and leaves on `output`. A job on `release` \
                 returns its latest outstanding grant; it is an error if there is none. `add` adds new units. `level` \
                 emits the available amount at time 0 and on each change. If amounts vary, a job carries its own in \
                 the attribute `held.PATH`. If jobs wait for each other in a cycle (a deadlock), `check` fails and \
                 `run` warns. The input `capacity` changes the capacity, for shifts.",
            )
            .required("capacity", "The maximum available amount, until the input `capacity` changes it")
            .optional("initial", "The amount available at time 0; `capacity` by default")
            .default("amount", "1", "The amount that a job acquires, sampled for each job")
            .default("shift_overlap", "false", "Whether a number on `capacity` replaces the units in use while they finish")
            .default("preempt", "false", "Whether a more urgent job or a lower capacity revokes grants, whose jobs leave on `preempted`")
            .default("discipline", "fifo", "`fifo` or `lifo`, among jobs of equal priority")
            .one_of(&DISCIPLINES)
            .result("utilization", "The time-weighted mean fraction of the capacity that was in use")
            .result("level", "The time-weighted mean of the available amount")
            .result("overflow", "The total amount that was discarded because it exceeded the capacity")
            .result("preempted", "With `preempt`, the number of grants that were revoked");
        QueuePolicy::declare_parameters(block)
    }
}

fn read(arguments: &Arguments<'_>) -> ParseResult<Resource> {
    let capacity = arguments.get("capacity").number_satisfying("positive", |capacity| capacity > 0.0);
    let (warm_up, lets) = (arguments.optional("warm_up", Argument::time), arguments.read_inputs_and_lets()?);
    let [is_preemptive, overlaps_shifts] =
        ["preempt", "shift_overlap"].map(|name| arguments.get(name).flag());
    let (amount, policy) = (
        arguments.get("amount").draw_with(&lets),
        QueuePolicy::read(arguments, &DISCIPLINES, [&lets, &lets.without_entries()]),
    );
    let (capacity, amount) = (capacity?, amount?);
    let is_valid = |level: f64| level.is_finite() && (0.0..=capacity).contains(&level);
    let initial =
        arguments.optional("initial", |it| it.number_satisfying("between 0 and the capacity", is_valid));
    if let Some(Err(message)) = amount.constant().map(|amount| validate_amount(amount, capacity)) {
        let argument = arguments.optional("amount", Ok)?;
        return Err(argument.map_or_else(|| arguments.reject(&message), |it| it.reject(&message)));
    }
    let initial = initial?.or(Some(capacity).filter(|&full| is_valid(full)));
    let initial = initial.ok_or_else(|| arguments.reject("a capacity of `inf` needs an `initial`"))?;
    let resource = Resource::new(capacity).initial(initial).amount(amount).queue_policy(policy?);
    Ok(Resource {
        warm_up: warm_up?,
        lets,
        is_preemptive: is_preemptive?,
        overlaps_shifts: overlaps_shifts?,
        ..resource
    })
}
