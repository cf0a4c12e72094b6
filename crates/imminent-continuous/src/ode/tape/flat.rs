//! Many formulas as one list of instructions on plain numbers, for the methods that evaluate all derivatives at once.
//!
//! An instruction reads and writes *slots* of one array, so loading a variable costs nothing.

use imminent_formula::{Binary, Unary};

use super::interpreter::take_array;
use super::{Jet, Op, Program, Programs, Register};

/// An operation whose registers are slots.
#[derive(Clone, Copy, Debug)]
struct Instruction {
    op: Op,
    target: Register,
    constants: [f64; 3],
}

/// The slots that a formula reads, and the first of those that it may overwrite with intermediate values.
#[derive(Clone, Debug, Default)]
pub(crate) struct SlotLayout {
    pub variables: Vec<u32>,
    pub time: u32,
    pub first_temporary: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FlatCode {
    instructions: Vec<Instruction>,
    /// The index of each formula's first instruction.
    starts: Vec<u32>,
}

impl FlatCode {
    /// Appends a formula whose value goes to the slot `target`.
    pub fn append(&mut self, programs: &Programs, program: &Program, layout: &SlotLayout, target: u32) {
        let tape = programs.get_tape(program);
        let (mut reads, mut pool) =
            (programs.get_reads(program), &programs.constants[program.constants as usize..]);
        self.starts.push(self.instructions.len() as u32);
        let mut slots: Vec<Register> = Vec::with_capacity(tape.ops.len());
        for (&op, register) in tape.ops.iter().zip(0..) {
            slots.push(match op {
                Op::Load => layout.variables[take_array::<_, 1>(&mut reads)[0] as usize],
                Op::Time => layout.time,
                _ => {
                    let mut constants = [0.0; 3];
                    let taken =
                        pool.split_off(..op.get_constant_count()).expect("a program has all its constants");
                    constants[..taken.len()].copy_from_slice(taken);
                    let slot =
                        if register == tape.result { target } else { layout.first_temporary + register };
                    let op = op.map_operands(|operand| slots[operand as usize]);
                    self.instructions.push(Instruction { op, target: slot, constants });
                    slot
                }
            });
        }
        let result = slots[tape.result as usize];
        if result != target {
            self.instructions.push(Instruction {
                op: Op::Affine(result),
                target,
                constants: [1.0, 0.0, 0.0],
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Evaluates every formula.
    #[inline]
    pub fn run(&self, slots: &mut [f64]) {
        run_instructions(&self.instructions, slots);
    }

    /// Evaluates one formula, and adds its partial derivative with respect to each slot that it reads to `partials`,
    /// which must be zero elsewhere. Returns the sum of what a relative change of 1 in each intermediate value would
    /// change in the result, which scales its rounding error.
    pub fn differentiate(&self, formula: usize, target: u32, slots: &mut [f64], partials: &mut [f64]) -> f64 {
        let end = self.starts.get(formula + 1).map_or(self.instructions.len(), |&end| end as usize);
        let instructions = &self.instructions[self.starts[formula] as usize..end];
        run_instructions(instructions, slots);
        partials[target as usize] = 1.0;
        let mut sensitivity = 0.0;
        for instruction in instructions.iter().rev() {
            let partial = std::mem::take(&mut partials[instruction.target as usize]);
            // A branch that is not taken may be NaN.
            if partial != 0.0 {
                sensitivity += (partial * slots[instruction.target as usize]).abs();
                let operands = instruction.op.get_operands().into_iter().flatten();
                for (operand, factor) in operands.zip(instruction.get_operand_partials(slots)) {
                    partials[operand as usize] += if factor == 0.0 { 0.0 } else { partial * factor };
                }
            }
        }
        sensitivity
    }
}

#[inline(always)]
fn run_instructions(instructions: &[Instruction], slots: &mut [f64]) {
    for instruction in instructions {
        let get = |slot: Register| slots[slot as usize];
        let [k, l, c] = &instruction.constants;
        slots[instruction.target as usize] = match instruction.op {
            Op::Constant => *k,
            Op::Affine(a) => k * get(a) + l,
            Op::AffinePair(a, b) => k * get(a) + l * get(b) + c,
            Op::AddScaled(a, b) => get(a) + k * get(b),
            Op::Square(a) => get(a) * get(a),
            Op::Multiply(a, b) => get(a) * get(b),
            Op::Divide(a, b) => get(a) / get(b),
            Op::Select(condition, a, b) => get(if get(condition) != 0.0 { a } else { b }),
            Op::Ramp(a) if get(a) < 0.0 => 0.0,
            Op::Ramp(a) => get(a),
            Op::Abs(a) => get(a).abs(),
            op => apply_function(op, slots),
        };
    }
}

/// Kept out of line, so that the loop over arithmetic stays small.
#[inline(never)]
fn apply_function(op: Op, slots: &[f64]) -> f64 {
    let get = |slot: Register| slots[slot as usize];
    match op {
        Op::Smooth(function, a) | Op::DiscreteUnary(function, a) => function.apply(get(a)),
        Op::DiscreteBinary(op, a, b) | Op::Compare(op, a, b) | Op::Extreme(op, a, b) => {
            op.apply(get(a), get(b))
        }
        Op::Power(a, b) => libm::pow(get(a), get(b)),
        Op::Angle(a, b) => libm::atan2(get(a), get(b)),
        Op::Sign(a) => Unary::Sign.apply(get(a)),
        Op::Floor(a) => get(a).floor(),
        _ => unreachable!("{op:?} is not a function"),
    }
}

impl Instruction {
    /// Returns the partial derivatives with respect to the operands, in the order of `Op::get_operands`.
    fn get_operand_partials(&self, slots: &[f64]) -> [f64; 3] {
        let get = |slot: Register| slots[slot as usize];
        let get_variable = |slot| Jet { partial: 1.0, ..Jet::constant(get(slot)) };
        let choose = |is_first: bool| [f64::from(is_first), f64::from(!is_first)];
        let [k, l, _] = self.constants;
        let [first, second] = match self.op {
            Op::Affine(_) => [k, 0.0],
            Op::AffinePair(..) => [k, l],
            Op::AddScaled(..) => [1.0, k],
            Op::Square(a) => [2.0 * get(a), 0.0],
            Op::Multiply(a, b) => [get(b), get(a)],
            Op::Divide(_, b) => [get(b).recip(), -get(self.target) / get(b)],
            Op::Power(a, b) => [get(b) * libm::pow(get(a), get(b) - 1.0), 0.0],
            Op::Angle(a, b) => [get(b), -get(a)].map(|side| side / (get(a) * get(a) + get(b) * get(b))),
            Op::Smooth(function, a) => [get_variable(a).apply_function::<1>(function).partial, 0.0],
            Op::Extreme(op, a, b) => choose((get(a) > get(b)) == (op == Binary::Max)),
            Op::Ramp(a) => [f64::from(get(a) > 0.0), 0.0],
            Op::Abs(a) => [get(a).signum(), 0.0],
            Op::Select(condition, ..) => {
                let [then, otherwise] = choose(get(condition) != 0.0);
                return [0.0, then, otherwise];
            }
            _ => [0.0; 2],
        };
        [first, second, 0.0]
    }
}

impl Op {
    fn get_constant_count(self) -> usize {
        match self {
            Op::Constant | Op::AddScaled(..) => 1,
            Op::Affine(_) => 2,
            Op::AffinePair(..) => 3,
            _ => 0,
        }
    }

    fn map_operands(mut self, get_slot: impl Fn(Register) -> Register) -> Op {
        use Op::*;
        match &mut self {
            Load | Time | Constant => {}
            Affine(a)
            | Square(a)
            | Smooth(_, a)
            | DiscreteUnary(_, a)
            | Ramp(a)
            | Abs(a)
            | Sign(a)
            | Floor(a) => {
                *a = get_slot(*a);
            }
            AffinePair(a, b)
            | AddScaled(a, b)
            | Multiply(a, b)
            | Divide(a, b)
            | Power(a, b)
            | Angle(a, b)
            | DiscreteBinary(_, a, b)
            | Compare(_, a, b)
            | Extreme(_, a, b) => (*a, *b) = (get_slot(*a), get_slot(*b)),
            Select(condition, a, b) => {
                (*condition, *a, *b) = (get_slot(*condition), get_slot(*a), get_slot(*b))
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use imminent_formula::{Binding, Syntax};

    use super::*;
    use crate::ode::tape::{Role, Slot};

    /// The expected values come from the formula crate's own evaluator, and its central differences.
    #[test]
    fn values_and_partial_derivatives_match_the_formula() {
        let formulas = [
            "x",
            "3",
            "2 * x - 5 * y + 1 + x * y",
            "x^2 / y",
            "y^1.7 + x^y",
            "atan2(x, y) * hypot(x, y)",
            "sin(x) * exp(y) + ln(x) * sqrt(y)",
            "max(x, y) - 2 * min(x, y)",
            "max(x - y, 0) + max(y - x, 0) * 3",
            "abs(x - y) + sign(x) * floor(y)",
            "if(x > y, sqrt(x - y), y * x)",
            "y % x",
        ];
        let layout = SlotLayout { variables: vec![1, 0], time: 2, first_temporary: 4 };
        for text in formulas {
            let scope = &mut [("x", Binding::Variable(0)), ("y", Binding::Variable(1))];
            let formula = Syntax::parse(text).unwrap().bind(scope).unwrap().tree();
            let (mut programs, mut code) = (Programs::default(), FlatCode::default());
            let program = programs.add(&formula, Role::Value, &|_| Slot::Continuous(2));
            code.append(&programs, &program, &layout, 3);
            let evaluate = |x: f64, y: f64| {
                formula
                    .evaluate(
                        &[x, y][..],
                        &mut rand::SeedableRng::seed_from_u64(0) as &mut imminent_core::Prng,
                    )
                    .unwrap()
            };
            for (x, y) in [(0.7, 1.9), (2.3, 0.4)] {
                let (mut slots, mut partials) = ([0.0; 40], [0.0; 40]);
                slots[..2].copy_from_slice(&[y, x]);
                code.differentiate(0, 3, &mut slots, &mut partials);
                assert!((slots[3] - evaluate(x, y)).abs() < 1e-14, "{text}");
                assert!(
                    (partials[1] - (evaluate(x + 1e-6, y) - evaluate(x - 1e-6, y)) / 2e-6).abs() < 1e-7,
                    "{text}"
                );
                assert!(
                    (partials[0] - (evaluate(x, y + 1e-6) - evaluate(x, y - 1e-6)) / 2e-6).abs() < 1e-7,
                    "{text}"
                );
                assert_eq!(partials[2..], [0.0; 38]);
            }
        }
    }
}
