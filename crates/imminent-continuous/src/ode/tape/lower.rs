//! Lowers a bound formula to a tape. It collects linear terms and eliminates common subexpressions.

use std::collections::HashMap;

use imminent_formula::{Binary, Expr, Unary};

use super::{Op, Register, Tape};

/// The kind of variable that a slot of a bound formula refers to.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Time,
    /// A variable that changes only at events and inputs.
    Discrete,
    /// A state that follows polynomials of this degree.
    Continuous(u8),
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Value,
    /// The result is 1 or 0.
    Condition,
}

/// The polynomial degree in time between switches, or `None` for a value that depends on no continuous variable.
type Degree = Option<u8>;

/// A linear combination of registers plus a constant, which is not yet written to the tape.
#[derive(Clone, Default)]
struct LinearSum {
    constant: f64,
    terms: Vec<(Register, f64)>,
}

impl LinearSum {
    fn constant(constant: f64) -> LinearSum {
        LinearSum { constant, terms: Vec::new() }
    }

    fn as_constant(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.constant)
    }

    fn scaled(mut self, factor: f64) -> LinearSum {
        self.constant *= factor;
        self.terms.iter_mut().for_each(|(_, weight)| *weight *= factor);
        self
    }

    fn add_sum(mut self, other: LinearSum) -> LinearSum {
        self.constant += other.constant;
        self.terms.extend(other.terms);
        self
    }
}

impl From<Register> for LinearSum {
    fn from(register: Register) -> LinearSum {
        LinearSum { constant: 0.0, terms: vec![(register, 1.0)] }
    }
}

/// Appends the tape's variables to `reads`, and its constants to `constants`.
pub(super) fn lower_expression(
    formula: &Expr,
    role: Role,
    slots: &dyn Fn(usize) -> Slot,
    reads: &mut Vec<u32>,
    constants: &mut Vec<f64>,
) -> Tape {
    let (tape, degrees, registers_by_op) = Default::default();
    let mut builder = TapeBuilder { slots, reads, constants, tape, degrees, registers_by_op };
    let sum = builder.lower_expression(formula);
    let result = match role {
        Role::Value => builder.emit_sum(sum),
        Role::Condition => builder.emit_condition(sum),
    };
    Tape { result, degree: builder.get_degree(result).unwrap_or(0), ..builder.tape }
}

struct TapeBuilder<'a> {
    slots: &'a dyn Fn(usize) -> Slot,
    reads: &'a mut Vec<u32>,
    constants: &'a mut Vec<f64>,
    tape: Tape,
    degrees: Vec<Degree>,
    /// The register of each emitted operation, keyed by the operation and the bits of its constants or its slot.
    registers_by_op: HashMap<(Op, [u64; 3]), Register>,
}

impl TapeBuilder<'_> {
    fn lower_expression(&mut self, expr: &Expr) -> LinearSum {
        match expr {
            Expr::Constant(value) => LinearSum::constant(*value),
            Expr::Variable(slot) => self.lower_variable(*slot).into(),
            Expr::Unary(op, operand) => {
                let operand = self.lower_expression(operand);
                self.lower_unary(*op, operand)
            }
            Expr::Chain(first, steps) => {
                steps.iter().fold(self.lower_expression(first), |left, (op, right)| {
                    let right = self.lower_expression(right);
                    self.lower_binary(*op, left, right)
                })
            }
            Expr::If(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| self.lower_expression(part));
                let (condition, a, b) =
                    (self.emit_condition(condition), self.emit_sum(then), self.emit_sum(otherwise));
                self.emit_op(Op::Select(condition, a, b), &[], self.get_max_degree(a, b)).into()
            }
            _ => unreachable!("samples and host functions are rejected before lowering"),
        }
    }

    fn lower_variable(&mut self, slot: usize) -> Register {
        let degree = match (self.slots)(slot) {
            Slot::Time => {
                self.tape.reads_time = true;
                return self.emit_op(Op::Time, &[], Some(1));
            }
            Slot::Discrete => None,
            Slot::Continuous(degree) => Some(degree),
        };
        let (register, is_new) = self.find_or_push(Op::Load, [slot as u64, 0, 0], degree);
        self.reads.extend(is_new.then_some(slot as u32));
        register
    }

    fn lower_unary(&mut self, op: Unary, operand: LinearSum) -> LinearSum {
        if op == Unary::Negate {
            return operand.scaled(-1.0);
        }
        let a = if op == Unary::Not { self.emit_condition(operand) } else { self.emit_sum(operand) };
        let degree = self.get_degree(a);
        match op {
            _ if degree.is_none() => self.emit_op(Op::DiscreteUnary(op, a), &[], None).into(),
            Unary::Abs => self.emit_switch(Op::Abs(a), degree, degree).into(),
            Unary::Sign => self.emit_switch(Op::Sign(a), degree, None).into(),
            Unary::Floor => self.emit_switch(Op::Floor(a), degree, None).into(),
            Unary::Ceil => self.lower_unary(Unary::Floor, LinearSum::from(a).scaled(-1.0)).scaled(-1.0),
            Unary::Round | Unary::Trunc => {
                let half = LinearSum::constant(if op == Unary::Round { 0.5 } else { 0.0 });
                let size = self.lower_unary(Unary::Abs, a.into()).add_sum(half);
                let (sign, size) =
                    (self.lower_unary(Unary::Sign, a.into()), self.lower_unary(Unary::Floor, size));
                self.lower_binary(Binary::Multiply, sign, size)
            }
            _ => self.emit_op(Op::Smooth(op, a), &[], get_nonpolynomial_degree(degree)).into(),
        }
    }

    fn lower_binary(&mut self, op: Binary, left: LinearSum, right: LinearSum) -> LinearSum {
        if matches!(op, Binary::And | Binary::Or) {
            let (a, b) = (self.emit_condition(left), self.emit_condition(right));
            return self.emit_op(Op::DiscreteBinary(op, a, b), &[], None).into();
        }
        match (op, left.as_constant(), right.as_constant()) {
            // Counters and flags keep the order of their operations, so that `n / 49 == 1` is exact.
            _ if !self.is_continuous(&right) && !self.is_continuous(&left) => {
                let (a, b) = (self.emit_sum(left), self.emit_sum(right));
                self.emit_op(Op::DiscreteBinary(op, a, b), &[], None).into()
            }
            (Binary::Add, ..) => left.add_sum(right),
            (Binary::Subtract, ..) => left.add_sum(right.scaled(-1.0)),
            (Binary::Multiply, Some(factor), _) => right.scaled(factor),
            (Binary::Multiply, _, Some(factor)) => left.scaled(factor),
            (Binary::Divide, _, Some(divisor)) => left.scaled(divisor.recip()),
            (Binary::Max, Some(0.0), _) => self.emit_ramp(right),
            (Binary::Max, _, Some(0.0)) => self.emit_ramp(left),
            (Binary::Power, _, Some(exponent @ 1.0..=8.0)) if exponent.fract() == 0.0 => {
                let base = self.emit_sum(left);
                (1..exponent as u32).fold(base, |power, _| self.emit_product(power, base)).into()
            }
            _ => {
                let (a, b) = (self.emit_sum(left), self.emit_sum(right));
                self.lower_nonlinear(op, a, b)
            }
        }
    }

    fn lower_nonlinear(&mut self, op: Binary, a: Register, b: Register) -> LinearSum {
        let degree = self.get_max_degree(a, b);
        let is_constant_exponent = self.get_degree(b).is_none();
        match op {
            Binary::Multiply => self.emit_product(a, b).into(),
            Binary::Divide => self
                .emit_op(
                    Op::Divide(a, b),
                    &[],
                    self.get_degree(a).max(get_nonpolynomial_degree(self.get_degree(b))),
                )
                .into(),
            Binary::Power if is_constant_exponent => {
                self.emit_op(Op::Power(a, b), &[], get_nonpolynomial_degree(degree)).into()
            }
            Binary::Power => {
                let logarithm = self.lower_unary(Unary::Ln, a.into());
                let exponent = self.lower_binary(Binary::Multiply, logarithm, b.into());
                self.lower_unary(Unary::Exp, exponent)
            }
            Binary::Remainder => {
                let quotient = self.lower_binary(Binary::Divide, a.into(), b.into());
                let integer_part = self.lower_unary(Unary::Floor, quotient);
                LinearSum::from(a)
                    .add_sum(self.lower_binary(Binary::Multiply, integer_part, b.into()).scaled(-1.0))
            }
            Binary::Hypot => {
                let squares =
                    LinearSum::from(self.emit_product(a, a)).add_sum(self.emit_product(b, b).into());
                self.lower_unary(Unary::Sqrt, squares)
            }
            Binary::Atan2 => {
                // The angle jumps where `a` changes sign.
                self.lower_unary(Unary::Sign, a.into());
                self.emit_op(Op::Angle(a, b), &[], get_nonpolynomial_degree(degree)).into()
            }
            Binary::Min | Binary::Max => self.emit_switch(Op::Extreme(op, a, b), degree, degree).into(),
            _ => self.emit_switch(Op::Compare(op, a, b), degree, None).into(),
        }
    }

    fn emit_product(&mut self, a: Register, b: Register) -> Register {
        let both = self.get_degree(a).zip(self.get_degree(b)).map(|(a, b)| a.saturating_add(b));
        self.emit_op(
            if a == b { Op::Square(a) } else { Op::Multiply(a, b) },
            &[],
            both.or(self.get_max_degree(a, b)),
        )
    }

    fn emit_ramp(&mut self, operand: LinearSum) -> LinearSum {
        let a = self.emit_sum(operand);
        self.emit_switch(Op::Ramp(a), self.get_degree(a), self.get_degree(a)).into()
    }

    /// Returns a piecewise-constant register that is 0 exactly where `value` is.
    fn emit_condition(&mut self, value: LinearSum) -> Register {
        let value = if self.is_continuous(&value) {
            self.lower_binary(Binary::NotEqual, value, LinearSum::default())
        } else {
            value
        };
        self.emit_sum(value)
    }

    fn emit_sum(&mut self, LinearSum { constant, mut terms }: LinearSum) -> Register {
        terms.sort_by_key(|&(register, _)| register);
        let duplicates = terms.chunk_by(|a, b| a.0 == b.0);
        let terms: Vec<_> = duplicates.map(|run| (run[0].0, run.iter().map(|term| term.1).sum())).collect();
        match terms[..] {
            [] => self.emit_op(Op::Constant, &[constant], None),
            [(a, 1.0)] if constant == 0.0 => a,
            [(a, k)] => self.emit_op(Op::Affine(a), &[k, constant], self.get_degree(a)),
            [(a, k), (b, l), ref rest @ ..] => {
                let pair = self.emit_op(Op::AffinePair(a, b), &[k, l, constant], self.get_max_degree(a, b));
                rest.iter().fold(pair, |sum, &(c, m)| {
                    self.emit_op(Op::AddScaled(sum, c), &[m], self.get_max_degree(sum, c))
                })
            }
        }
    }

    fn emit_switch(&mut self, op: Op, curve: Degree, result: Degree) -> Register {
        self.tape.switch_degree = self.tape.switch_degree.max(curve.unwrap_or(0));
        self.emit_op(op, &[], result)
    }

    fn emit_op(&mut self, op: Op, constants: &[f64], degree: Degree) -> Register {
        let bits = std::array::from_fn(|k| constants.get(k).map_or(0, |constant| constant.to_bits()));
        let (register, is_new) = self.find_or_push(op, bits, degree);
        if is_new {
            self.constants.extend(constants);
        }
        register
    }

    fn find_or_push(&mut self, op: Op, arguments: [u64; 3], degree: Degree) -> (Register, bool) {
        let next = self.tape.ops.len() as Register;
        let register = *self.registers_by_op.entry((op, arguments)).or_insert(next);
        if register == next {
            self.tape.ops.push(op);
            self.degrees.push(degree);
        }
        (register, register == next)
    }

    fn get_degree(&self, register: Register) -> Degree {
        self.degrees[register as usize]
    }

    fn get_max_degree(&self, a: Register, b: Register) -> Degree {
        self.get_degree(a).max(self.get_degree(b))
    }

    fn is_continuous(&self, sum: &LinearSum) -> bool {
        sum.terms.iter().any(|&(register, _)| self.get_degree(register).is_some())
    }
}

/// Returns the degree of a non-polynomial function, given the degree of its argument.
fn get_nonpolynomial_degree(argument: Degree) -> Degree {
    argument.map(|degree| if degree == 0 { 0 } else { u8::MAX })
}
