//! Applies the transitions of cells whose rules are formulas, a batch at a time.
//!
//! Evaluating a batch changes no cell. A cell that it leaves out, or whose evaluation fails, applies its rule alone.

use std::cell::RefCell;
use std::hint::select_unpredictable;
use std::sync::Arc;

use imminent::Time;
use imminent::sweep::TransitionSweep;
use imminent_formula::{Batch, EvalError, Lanes, Register};
use smallvec::SmallVec;

use super::batch::{CellBatchEnvironment, CellLanes};
use super::fields::Fields;
use super::program::{Delay, FormulaRule, Program};
use crate::cell::{CellModel, TransitionFunctions, TypedCellStateBuffer};

type Buffer = TypedCellStateBuffer<FormulaRule, f64, f64>;

/// With fewer cells of one program, the scalar interpreter is faster.
const MIN_LANE_COUNT: usize = 3;
/// A program is evaluated over all lanes, so at least one in this many must be its own.
const MAX_SPARSITY: usize = 10;

thread_local!(static BATCH: RefCell<Batch> = RefCell::default());

pub(super) const TRANSITION_FUNCTIONS: TransitionFunctions<FormulaRule, f64, f64> =
    TransitionFunctions { interior: apply_transitions, ported: apply_transitions };

/// The registers that hold the results of a batch.
#[derive(Clone, Copy)]
struct Outcome {
    /// The number of fields that change, or NaN if the cell must apply its rule alone.
    change_count: Register,
    /// The next value of the field of the first rule. Those of the other rules follow.
    first_value: Register,
}

fn apply_transitions<M>(sweep: &mut TransitionSweep<'_, M>, buffer: &Buffer)
where
    M: CellModel<Rule = FormulaRule, Input = f64, Output = f64>,
{
    let (kinds, classes) = (&buffer.definition.kinds[..], buffer.classes.view());
    // All programs of a space have rules for the same fields.
    let rules = &kinds[0].rule.program.rules[..];
    BATCH.with_borrow_mut(|batch| {
        loop {
            let cells = sweep
                .iter_remaining()
                .map(|(index, model)| (index, model.get_cell().cell_state.get_state_and_key()));
            let (count, outcome) = evaluate_cells(cells, buffer, sweep.now(), batch);
            if count == 0 {
                return;
            }
            let (batch, mut next_lane) = (&*batch, 0);
            let change_counts = outcome.map_or(&[f64::NAN; _], |outcome| batch.get(outcome.change_count));
            let registers = outcome.into_iter().flat_map(|outcome| outcome.first_value.0..).map(Register);
            let results: SmallVec<_, 8> = rules
                .iter()
                .zip(registers)
                .map(|((field, _), register)| (*field, batch.get(register)))
                .collect();
            let results = results.as_slice();
            sweep.apply(
                count,
                #[inline(always)]
                |model, transition, x| {
                    let (lane, index) = (next_lane % Lanes::MAX_COUNT, transition.element);
                    next_lane += 1;
                    model.get_cell_mut().cell_state.advance_clock(transition);
                    let change_count = change_counts[lane];
                    let (Some(class), false) =
                        (classes.get(index), x.is_empty() | change_count.is_nan() | M::has_messages(x))
                    else {
                        return apply_rule_alone(model, index, buffer, x);
                    };
                    let (cell, behavior) = (model.get_cell_mut(), &kinds[class.kind]);
                    let (program, (_, key)) =
                        (&*behavior.rule.program, cell.cell_state.get_state_and_key_mut());
                    *key = key.wrapping_add(program.is_random.into());
                    if change_count == 0.0 {
                        return;
                    }
                    let write_fields = |fields: &mut Fields| {
                        let fields = &mut **fields;
                        results.iter().for_each(|&(field, values)| fields[field] = values[lane]);
                    };
                    if let Delay::Fixed(delay) = program.delay
                        && let Some(state) = cell.cell_state.replace_output(delay, behavior.delay_type)
                    {
                        return write_fields(state);
                    }
                    let mut next = cell.state().clone();
                    write_fields(&mut next);
                    cell.change_state(next, index, buffer, x.now());
                },
            );
        }
    });
}

#[inline(never)]
fn apply_rule_alone<M>(model: &mut M, index: usize, buffer: &Buffer, x: &imminent::Inputs<M>)
where
    M: CellModel<Rule = FormulaRule, Input = f64, Output = f64>,
{
    if !x.is_empty() {
        model.apply_rule(index, buffer, x);
    }
}

/// Evaluates the rules of the first of `remaining`, each an index with a state and a key. Returns their number.
#[inline(never)]
fn evaluate_cells<'a>(
    remaining: impl Iterator<Item = (usize, (&'a Fields, u32))>,
    buffer: &'a Buffer,
    now: Time,
    batch: &mut Batch,
) -> (usize, Option<Outcome>) {
    let mut remaining = remaining.peekable();
    let Some(&(_, (filler, _))) = remaining.peek() else { return (0, None) };
    let mut cells = CellLanes {
        count: 0,
        indices: [0; _],
        keys: [0; _],
        states: [filler; _],
        links: [&[]; _],
        common_links: &[],
        irregular: Lanes(0),
    };
    let mut count = 0;
    for (lane, (index, (state, key))) in (0..Lanes::MAX_COUNT).zip(remaining) {
        (cells.indices[lane], cells.keys[lane], cells.states[lane], count) =
            (index as u32, key, state, lane + 1);
    }
    cells.count = count;
    (count, (count >= MIN_LANE_COUNT).then(|| evaluate_programs(&mut cells, buffer, now, batch)))
}

fn evaluate_programs<'a>(
    cells: &mut CellLanes<'a>,
    buffer: &'a Buffer,
    now: Time,
    batch: &mut Batch,
) -> Outcome {
    let (kinds, classes, count) = (&buffer.definition.kinds[..], buffer.classes.view(), cells.count);
    let get_class = |lane: usize| classes.get(cells.indices[lane] as usize);
    let get_program = |lane| get_class(lane).map(|class| &kinds[class.kind].rule.program);

    // The majority among three samples is nearly always the class of the interior cells.
    let [first, middle, last] = [count / 4, count / 2, count * 3 / 4].map(get_class);
    let common =
        if first.zip(last).is_some_and(|(a, b)| a.pattern.id == b.pattern.id) { first } else { middle };
    let common_program = common.map(|class| &kinds[class.kind].rule.program);
    let (mut irregular, mut other_programs) = (0, 0);
    let (common_id, common_kind) = common.map_or((u32::MAX, 0), |class| (class.pattern.id, class.kind));
    let has_other_programs = kinds[0].rule.has_other_programs;
    cells.common_links = common.map_or(&[], |class| &class.pattern.links);
    cells.links = [cells.common_links; _];
    for (lane, (&index, links)) in cells.indices[..count].iter().zip(&mut cells.links).enumerate() {
        let Some(class) = classes.get(index as usize) else {
            other_programs |= 1 << lane;
            continue;
        };
        if class.pattern.id != common_id {
            std::hint::cold_path();
            (*links, irregular) = (&class.pattern.links, irregular | 1 << lane);
        }
        if has_other_programs {
            let [program, common] = [class.kind, common_kind].map(|kind| &kinds[kind].rule.program);
            other_programs |= u64::from(!Arc::ptr_eq(program, common)) << lane;
        }
    }
    cells.irregular = Lanes(irregular);
    let mut other_programs = if common.is_some() { Lanes(other_programs) } else { Lanes::first(count) };

    batch.reset(count);
    for field in 0..cells.states[0].len() {
        let register = batch.allocate();
        let lanes = batch.get_mut(register).iter_mut().zip(&cells.states[..count]);
        lanes.for_each(|(value, state)| *value = state.get(field));
    }
    let outcome = Outcome { change_count: batch.push_constant(f64::NAN), first_value: batch.get_top() };
    let last_result = batch.retain(Register(outcome.change_count.0 + kinds[0].rule.program.rules.len()));

    let mut group = common_program.map(|program| (program, Lanes::first(count) - other_programs));
    while group.is_some() || !other_programs.is_empty() {
        if let Some((program, lanes)) = group
            && lanes.0.count_ones() as usize >= MIN_LANE_COUNT.max(count / MAX_SPARSITY)
        {
            batch.retain(last_result);
            let shared = (&*buffer.definition.layout, buffer.sent.view(), now);
            let environment = CellBatchEnvironment::new(program, cells, shared);
            // After an error the lanes stay NaN, and the scalar interpreter reports the first cell's error.
            _ = evaluate_program(program, environment, batch, (lanes, lanes == Lanes::first(count)), outcome);
        }
        group = other_programs.iter().find_map(get_program).map(|program| {
            (
                program,
                other_programs.filter(|lane| get_program(lane).is_some_and(|it| Arc::ptr_eq(it, program))),
            )
        });
        other_programs = group.map_or(Lanes(0), |(_, lanes)| other_programs - lanes);
    }
    outcome
}

/// Evaluates `program` in `lanes`, and writes the registers of `outcome`. `is_whole` says that those are all lanes.
fn evaluate_program(
    program: &Program,
    mut environment: CellBatchEnvironment<'_>,
    batch: &mut Batch,
    (lanes, is_whole): (Lanes, bool),
    outcome: Outcome,
) -> Result<(), EvalError> {
    for formula in &program.lets {
        let register = formula.evaluate_batch(batch, &mut environment, lanes)?;
        environment.lets.push(register);
    }
    let (change_count, scratch) = (batch.push_constant(0.0), batch.allocate());
    let store = |batch: &mut Batch, result: Register, values: Register| {
        // Adding zero turns -0 into 0.
        batch.compute(if is_whole { result } else { scratch }, [values], |[value]| value + 0.0);
        batch.copy(result, scratch, if is_whole { Lanes(0) } else { lanes });
    };
    for (result, (field, formula)) in (outcome.first_value.0..).map(Register).zip(&program.rules) {
        let values = formula.evaluate_batch(batch, &mut environment, lanes)?;
        batch.compute(change_count, [change_count, values, Register(*field)], |[count, next, old]| {
            count + select_unpredictable(next.is_nan(), next, f64::from(next != old))
        });
        store(batch, result, values);
        batch.retain(scratch);
    }
    store(batch, outcome.change_count, change_count);
    Ok(())
}
