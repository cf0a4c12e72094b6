//! The catalog entry of `job_generator`.

use imminent::Time;
use imminent_config::arguments::{Argument, Arguments, ParseResult, collect_all};
use imminent_config::catalog::BlockType;
use imminent_config::values::{Attribute, Draw, LetBindings, Period};

use super::JobGenerator;
use crate::queueing::formula_inputs::ABOUT_INPUTS;

impl JobGenerator {
    pub(crate) fn block_type() -> BlockType {
        JobGenerator::declare_parameters(BlockType::new("job_generator", JobGenerator::read))
            .about(
                "Emits a job after each interval. The input `rate`, initially 1, scales its clock and keeps the \
                 elapsed fraction of the interval, for arrival rates that vary over time. `start` starts it and \
                 restarts the interval. The run warns if an interval that reads `t` is infinite, since it is never \
                 sampled again.",
            )
            .default("running", "true", "Whether it runs without waiting for `start`")
            .optional("inputs", ABOUT_INPUTS)
    }

    pub(crate) fn declare_parameters(block: BlockType) -> BlockType {
        block
            .required("interval", "The interarrival time, sampled for each job")
            .optional("first", "The time until the first job, instead of `interval`")
            .default("limit", "inf", "The maximum number of jobs")
            .optional(
                "attributes",
                "A table of attribute values, evaluated in order. Each can read the earlier ones",
            )
            .optional("let", "Named values for its formulas, evaluated in order when an interval starts")
    }

    pub(crate) fn read(arguments: &Arguments<'_>) -> ParseResult<JobGenerator> {
        let (first, limit) =
            (arguments.optional("first", Argument::exact_time), arguments.get("limit").limit());
        let (running, lets) =
            (arguments.optional("running", Argument::flag), arguments.read_inputs_and_lets()?);
        let attributes = arguments.optional("attributes", |table| read_attributes(table, &lets));
        let interval = read_interval(arguments.get("interval"), &lets, matches!(limit, Ok(usize::MAX)))?;

        let generator = JobGenerator { first: first?, lets, ..JobGenerator::every(interval) };
        let generator = generator.limit(limit? as u64).running(running?.unwrap_or(true));
        let attributes = attributes?.into_iter().flatten();
        Ok(attributes.fold(generator, |generator, (name, draw)| generator.attribute(name.name(), draw)))
    }
}

fn read_interval(argument: Argument<'_>, lets: &LetBindings, is_unlimited: bool) -> ParseResult<Draw> {
    let (formula, draw) = argument.bind_job_formula(lets)?;
    if let Some(attribute) = draw.attributes().next() {
        let message = format!("`job.{attribute:?}` is drawn after `interval`; share a value with `let`");
        return Err(argument.reject(message));
    }
    match formula.constant().map(Period::try_from) {
        None => Ok(draw),
        Some(Err(error)) => Err(argument.reject(error)),
        Some(Ok(period)) if is_unlimited && period.rounded() == Time::ZERO => {
            Err(argument.reject("an interval of 0 needs a `limit`, or time would never advance"))
        }
        Some(Ok(_)) => Ok(draw),
    }
}

fn read_attributes(table: Argument<'_>, lets: &LetBindings) -> ParseResult<Vec<(Attribute, Draw)>> {
    let mut earlier = std::collections::HashSet::new();
    collect_all(table.table()?.map(|entry| {
        let attribute = entry.assigned_attribute()?;
        let draw = entry.draw_with(lets);
        let unset = draw.iter().flat_map(Draw::attributes).find(|read| !earlier.contains(read));
        earlier.insert(attribute);
        let reject = |unset| entry.reject(format!("`job.{unset:?}` is not among the attributes before it"));
        unset.map_or_else(|| Ok((attribute, draw?)), |unset| Err(reject(unset)))
    }))
}
