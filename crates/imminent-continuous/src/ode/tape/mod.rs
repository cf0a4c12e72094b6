//! Formulas as flat lists of operations on Taylor series.
//!
//! One pass over a tape computes a formula's value, its time derivatives, and the zero-crossing functions of its
//! switches.

mod enclosure;
mod flat;
mod interpreter;
mod interval;
mod jet;
mod lower;
mod switches;

use std::collections::HashMap;
use std::ops::Range;

use imminent_core::hints::prefetch;
use imminent_formula::{Binary, Expr, Unary};

pub(crate) use enclosure::Corners;
pub(crate) use flat::{FlatCode, SlotLayout};
pub(crate) use interpreter::Interpreter;
pub(crate) use jet::{Jet, MAX_SERIES_TERMS};
pub(crate) use lower::{Role, Slot};
pub(crate) use switches::{RootOverride, Side, TIME_EPSILON};

/// The index of an earlier operation, which identifies its result.
type Register = u32;

/// An operation takes the variables and constants that it needs from the [`Program`], in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Op {
    Load,
    Time,
    Constant,
    /// `k a + c`
    Affine(Register),
    /// `k a + l b + c`
    AffinePair(Register, Register),
    /// `a + k b`
    AddScaled(Register, Register),
    Square(Register),
    Multiply(Register, Register),
    Divide(Register, Register),
    /// A power whose exponent is constant between switches.
    Power(Register, Register),
    Angle(Register, Register),
    Smooth(Unary, Register),
    /// An operation on operands that are constant between switches.
    DiscreteUnary(Unary, Register),
    DiscreteBinary(Binary, Register, Register),
    Select(Register, Register, Register),
    Compare(Binary, Register, Register),
    /// `min` or `max`
    Extreme(Binary, Register, Register),
    /// `max(a, 0)`
    Ramp(Register),
    Abs(Register),
    Sign(Register),
    Floor(Register),
}

impl Op {
    /// Returns the registers that the operation reads, padded with repetitions.
    fn get_operands(self) -> Option<[Register; 3]> {
        use Op::*;
        match self {
            Load | Time | Constant => None,
            Affine(a)
            | Square(a)
            | Smooth(_, a)
            | DiscreteUnary(_, a)
            | Ramp(a)
            | Abs(a)
            | Sign(a)
            | Floor(a) => Some([a; 3]),
            AffinePair(a, b)
            | AddScaled(a, b)
            | Multiply(a, b)
            | Divide(a, b)
            | Power(a, b)
            | Angle(a, b) => Some([a, b, b]),
            DiscreteBinary(_, a, b) | Compare(_, a, b) | Extreme(_, a, b) => Some([a, b, b]),
            Select(condition, a, b) => Some([condition, a, b]),
        }
    }
}

/// The operations of a formula, which the elements of an array share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Tape {
    ops: Vec<Op>,
    result: Register,
    /// The degree of the result as a polynomial in time between switches, or `u8::MAX` if it is not a polynomial.
    pub degree: u8,
    /// The highest degree among the zero-crossing functions of its switches.
    pub switch_degree: u8,
    pub reads_time: bool,
    /// The indices, among the variables that it reads, of those that can make the result jump.
    switch_inputs: Vec<u32>,
}

impl Tape {
    fn find_switch_inputs(&self) -> Vec<u32> {
        let mut feeds_switch = vec![false; self.ops.len()];
        for (index, op) in self.ops.iter().enumerate().rev() {
            // `x / abs(x)` is `sign(x)`.
            let is_switch = match *op {
                Op::Divide(_, divisor) => {
                    matches!(self.ops[divisor as usize], Op::Abs(_) | Op::Smooth(Unary::Sqrt, _))
                }
                op => matches!(op, Op::Compare(..) | Op::Sign(_) | Op::Floor(_)),
            };
            if is_switch || feeds_switch[index] {
                op.get_operands()
                    .into_iter()
                    .flatten()
                    .for_each(|operand| feeds_switch[operand as usize] = true);
            }
        }
        let loads = self.ops.iter().zip(feeds_switch).filter(|(op, _)| **op == Op::Load);
        loads.zip(0..).filter_map(|((_, feeds_switch), index)| feeds_switch.then_some(index)).collect()
    }

    /// Returns whether some zero-crossing function is not a polynomial of degree 3 or less.
    #[inline(always)]
    pub fn has_nonpolynomial_switch(&self) -> bool {
        self.switch_degree > 3
    }
}

/// One formula: a tape, with the variables and constants to run it on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    tape: u32,
    reads: Range<u32>,
    constants: u32,
}

/// The formulas of a system.
#[derive(Clone, Debug, Default)]
pub(crate) struct Programs {
    tapes: Vec<Tape>,
    tape_indices: HashMap<Tape, u32>,
    reads: Vec<u32>,
    constants: Vec<f64>,
}

impl Programs {
    /// Compiles a deterministic formula.
    pub fn add(&mut self, formula: &Expr, role: Role, slots: &dyn Fn(usize) -> Slot) -> Program {
        let (first_read, constants) = (self.reads.len() as u32, self.constants.len() as u32);
        let tape = lower::lower_expression(formula, role, slots, &mut self.reads, &mut self.constants);
        let tape = *self.tape_indices.entry(tape).or_insert_with_key(|tape| {
            self.tapes.push(Tape { switch_inputs: tape.find_switch_inputs(), ..tape.clone() });
            self.tapes.len() as u32 - 1
        });
        Program { tape, reads: first_read..self.reads.len() as u32, constants }
    }

    #[inline(always)]
    pub fn get_tape(&self, program: &Program) -> &Tape {
        &self.tapes[program.tape as usize]
    }

    pub fn get_max_op_count(&self) -> usize {
        self.tapes.iter().map(|tape| tape.ops.len()).max().unwrap_or(0)
    }

    /// Returns the threshold, if the formula only compares one variable with a constant.
    pub fn get_threshold(&self, program: &Program) -> Option<f64> {
        let is_threshold_test =
            matches!(self.get_tape(program).ops[..], [Op::Load, Op::Constant, Op::Compare(..)]);
        is_threshold_test.then(|| self.constants[program.constants as usize])
    }

    /// Prefetches the program's variable indices and constants.
    #[inline(always)]
    pub fn prefetch_program(&self, program: &Program) {
        prefetch(self.get_reads(program).as_ptr());
        prefetch(self.constants[program.constants as usize..].as_ptr());
    }

    /// Returns the variables that a comparison, `sign` or rounding in the formula depends on.
    pub fn get_switch_inputs(&self, program: &Program) -> impl Iterator<Item = usize> {
        let reads = self.get_reads(program);
        self.get_tape(program).switch_inputs.iter().map(|&index| reads[index as usize] as usize)
    }

    /// Returns the indices of the variables that `program` reads, without duplicates.
    #[inline(always)]
    pub fn get_reads(&self, program: &Program) -> &[u32] {
        &self.reads[program.reads.start as usize..program.reads.end as usize]
    }
}
