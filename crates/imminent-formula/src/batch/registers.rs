//! The vector registers of a batch, and the operations on them.

use std::array::from_fn;

use super::Lanes;
use crate::{Binary, Unary};

/// The number of lanes that an operation computes at once. The compiler turns a block into vector instructions.
const BLOCK_SIZE: usize = 8;

#[derive(Clone)]
#[repr(align(64))]
struct Blocks([[f64; BLOCK_SIZE]; Lanes::MAX_COUNT / BLOCK_SIZE]);

/// Identifies a vector with one number for each lane of a [`Batch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub usize);

/// A stack of registers, for evaluating a formula in up to 64 environments at once. Each environment is a *lane*.
///
/// An operation may write to one of its operands. Where it takes `lanes`, the result in the other lanes is unspecified.
#[derive(Default)]
pub struct Batch {
    registers: Vec<Blocks>,
    used_count: usize,
    block_count: usize,
}

impl Batch {
    /// Frees all registers, and sets the number of lanes.
    #[inline]
    pub fn reset(&mut self, lane_count: usize) {
        (self.used_count, self.block_count) = (0, lane_count.div_ceil(BLOCK_SIZE));
    }

    /// Returns the register that [`allocate`](Self::allocate) returns next.
    #[inline]
    pub fn get_top(&self) -> Register {
        Register(self.used_count)
    }

    /// Returns an unused register, whose contents are unspecified.
    #[inline]
    pub fn allocate(&mut self) -> Register {
        self.retain(self.get_top())
    }

    /// Makes `register` the last one in use, and returns it. The contents of the freed ones stay until they are reused.
    #[inline]
    pub fn retain(&mut self, register: Register) -> Register {
        self.used_count = register.0 + 1;
        if self.registers.len() < self.used_count {
            self.grow();
        }
        register
    }

    #[cold]
    fn grow(&mut self) {
        self.registers.resize(self.used_count, Blocks([[0.0; _]; _]));
    }

    /// Returns the value in each lane.
    #[inline]
    pub fn get(&self, register: Register) -> &[f64; Lanes::MAX_COUNT] {
        self.registers[register.0].0.as_flattened().as_array().expect("a register has every lane")
    }

    /// Returns the value in each lane, for writing.
    #[inline]
    pub fn get_mut(&mut self, register: Register) -> &mut [f64; Lanes::MAX_COUNT] {
        self.registers[register.0].0.as_flattened_mut().as_mut_array().expect("a register has every lane")
    }

    /// Sets each lane of `result` to a function of that lane of `operands`.
    #[inline(always)]
    pub fn compute<const N: usize>(
        &mut self,
        result: Register,
        operands: [Register; N],
        function: impl Fn([f64; N]) -> f64,
    ) {
        let registers = self.registers.as_mut_slice();
        assert!(result.0 < registers.len() && operands.iter().all(|operand| operand.0 < registers.len()));
        for block in 0..self.block_count.min(Lanes::MAX_COUNT / BLOCK_SIZE) {
            let blocks: [_; N] = from_fn(|operand| registers[operands[operand].0].0[block]);
            registers[result.0].0[block] = from_fn(|lane| function(from_fn(|operand| blocks[operand][lane])));
        }
    }

    /// Allocates a register with `value` in each lane.
    pub fn push_constant(&mut self, value: f64) -> Register {
        let result = self.allocate();
        self.compute(result, [], |[]| value);
        result
    }

    /// Copies `lanes` of `source` to `result`, and leaves its other lanes unchanged.
    pub fn copy(&mut self, result: Register, source: Register, lanes: Lanes) {
        for lane in lanes.iter() {
            self.get_mut(result)[lane] = self.get(source)[lane];
        }
    }

    /// Returns those of `lanes` in which `register` is not 0.
    pub fn find_true(&self, register: Register, lanes: Lanes) -> Lanes {
        let pack = |bits: u64, &value: &f64| bits << 1 | u64::from(value != 0.0);
        let blocks = self.registers[register.0].0.iter().take(self.block_count).rev();
        Lanes(blocks.fold(0, |bits, block| block.iter().rev().fold(bits, pack))) & lanes
    }

    pub(super) fn apply_unary(&mut self, op: Unary, result: Register, operand: Register, lanes: Lanes) {
        macro_rules! vectorize {
            ($($name:ident)*) => {
                match op {
                    $(Unary::$name => self.compute(result, [operand], |[x]| Unary::$name.apply(x)),)*
                    _ => lanes.iter().for_each(|lane| self.get_mut(result)[lane] = op.apply(self.get(operand)[lane])),
                }
            };
        }
        vectorize!(Negate Not Abs Floor Ceil Round Trunc Sqrt);
    }

    /// Sets `lanes` of `result` to `op` applied to `operands`.
    pub fn apply_binary(&mut self, op: Binary, result: Register, operands: [Register; 2], lanes: Lanes) {
        macro_rules! vectorize {
            ($($name:ident)*) => {
                match op {
                    $(Binary::$name => self.compute(result, operands, |[a, b]| Binary::$name.apply(a, b)),)*
                    _ => {
                        for lane in lanes.iter() {
                            let [a, b] = operands.map(|operand| self.get(operand)[lane]);
                            self.get_mut(result)[lane] = op.apply(a, b);
                        }
                    }
                }
            };
        }
        vectorize!(Add Subtract Multiply Divide Less LessOrEqual Greater GreaterOrEqual Equal NotEqual And Or Min Max);
    }
}
