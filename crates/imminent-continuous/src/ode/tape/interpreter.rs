//! The interpreter for tapes.

use imminent_formula::Binary;

use super::enclosure::{Corners, Enclosure, enclose_registers};
use super::switches::Switches;
use super::{Jet, Op, Program, Programs, Register};

/// The interpreter's working memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interpreter {
    registers: Vec<Jet>,
    enclosures: Vec<Enclosure>,
    /// The zero-crossing functions from the latest run.
    pub switches: Switches,
}

impl Interpreter {
    pub fn new(programs: &Programs) -> Interpreter {
        Interpreter { registers: vec![Jet::default(); programs.get_max_op_count()], ..Interpreter::default() }
    }

    /// Bounds a formula over the next `duration`. The latest run must have been of `program`, with `N` terms. Also
    /// returns whether `switches` predicts every root in that time.
    #[inline(never)]
    pub fn compute_enclosure<const N: usize>(
        &mut self,
        programs: &Programs,
        program: &Program,
        duration: f64,
        corners: Corners,
    ) -> (Enclosure, bool) {
        let (tape, constants) =
            (programs.get_tape(program), &programs.constants[program.constants as usize..]);
        let are_roots_predicted =
            enclose_registers::<N>(tape, constants, &self.registers, duration, corners, &mut self.enclosures);
        (self.enclosures[tape.result as usize], are_roots_predicted)
    }

    /// Returns the first `N` terms of a formula's series at `time`. `load` returns the series of a variable.
    #[inline]
    pub fn run_program<const N: usize>(
        &mut self,
        programs: &Programs,
        program: &Program,
        time: f64,
        load: impl Fn(u32) -> Jet,
    ) -> Jet {
        let (tape, switches) = (programs.get_tape(program), &mut self.switches);
        let registers = &mut self.registers[..tape.ops.len()];
        let (mut reads, mut constants) =
            (programs.get_reads(program), &programs.constants[program.constants as usize..]);
        switches.clear();
        for (at, op) in tape.ops.iter().enumerate() {
            let (earlier, rest) = registers.split_at_mut(at);
            let (get, out) = (|register: Register| &earlier[register as usize], &mut rest[0]);
            let mut sign = |curve: &Jet, size: f64| switches.track_sign::<N>(at as Register, curve, size);
            // Each arm stores its own result. A shared result would pass through the stack and cause a store-forwarding
            // stall.
            match *op {
                Op::Load => *out = load(take_array::<_, 1>(&mut reads)[0]),
                Op::Time => *out = Jet::from_cubic([time, 1.0, 0.0, 0.0], 0.0),
                Op::Constant => *out = Jet::constant(take_array::<_, 1>(&mut constants)[0]),
                Op::Affine(a) => {
                    let [k, c] = take_array(&mut constants);
                    *out = get(a).scaled::<N>(k).add_offset(c);
                }
                Op::AffinePair(a, b) => {
                    let [k, l, c] = take_array(&mut constants);
                    *out = get(a).scaled::<N>(k).add_scaled::<N>(get(b), l).add_offset(c);
                }
                Op::AddScaled(a, b) => {
                    *out = get(a).add_scaled::<N>(get(b), take_array::<_, 1>(&mut constants)[0])
                }
                Op::Square(a) => *out = get(a).squared::<N>(),
                Op::Multiply(a, b) => *out = get(a).multiply::<N>(get(b)),
                Op::Divide(a, b) => *out = get(a).divide::<N>(get(b)),
                Op::Power(a, b) => *out = get(a).power::<N>(get(b).value()),
                Op::Angle(a, b) => *out = get(a).compute_atan2::<N>(get(b)),
                Op::Smooth(function, a) => *out = get(a).apply_function::<N>(function),
                Op::DiscreteUnary(op, a) => *out = Jet::constant(op.apply(get(a).value())),
                Op::DiscreteBinary(op, a, b) => {
                    *out = Jet::constant(op.apply(get(a).value(), get(b).value()))
                }
                Op::Select(condition, a, b) => *out = *get(if get(condition).value() != 0.0 { a } else { b }),
                Op::Compare(op, a, b) => {
                    let sign = sign(&get(a).add_scaled::<N>(get(b), -1.0), get(a).value());
                    *out = Jet::constant(op.apply(sign, 0.0));
                }
                Op::Extreme(op, a, b) => {
                    let is_above = sign(&get(a).add_scaled::<N>(get(b), -1.0), get(a).value()) > 0.0;
                    let taken = get(if is_above == (op == Binary::Max) { a } else { b });
                    *out = taken.with_value(op.apply(get(a).value(), get(b).value()));
                }
                Op::Ramp(a) if sign(get(a), 0.0) <= 0.0 => *out = Jet::default(),
                Op::Ramp(a) if get(a).value() < 0.0 => *out = get(a).with_value(0.0),
                Op::Ramp(a) => *out = *get(a),
                Op::Abs(a) => *out = get(a).scaled::<N>(sign(get(a), 0.0)).with_value(get(a).value().abs()),
                Op::Sign(a) => *out = Jet::constant(sign(get(a), 0.0)),
                Op::Floor(a) => *out = Jet::constant(switches.track_floor::<N>(at as Register, get(a))),
            }
        }
        registers[tape.result as usize]
    }
}

#[inline(always)]
pub(super) fn take_array<T: Copy, const COUNT: usize>(items: &mut &[T]) -> [T; COUNT] {
    let (taken, rest) =
        items.split_first_chunk().expect("a program has every operand that its tape consumes");
    *items = rest;
    *taken
}
