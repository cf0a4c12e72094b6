//! The system as one vector of continuous states, for the classic methods.
//!
//! A *row* is the position of a continuous state in that vector. The slots of the flat code are the rows, the other
//! variables, the time, the value of each row's formula, and the temporaries.

use std::ops::Range;

use super::System;
use crate::integrator::Pattern;
use crate::ode::tape::{FlatCode, Program, SlotLayout};

#[derive(Clone, Debug, Default)]
pub(crate) struct ClassicSystem {
    /// The state of each row.
    pub states: Vec<usize>,
    pub layout: SlotLayout,
    pub slot_count: usize,
    /// The formula of each row: its derivative, or the residual of its algebraic equation.
    pub code: FlatCode,
    /// The formula of each mode, which overwrites the mode's slot.
    pub mode_code: FlatCode,
    /// Its entries are in the order of the rows, and then of the variables that each reads.
    pub pattern: Pattern,
    pub algebraic_rows: Vec<usize>,
    /// The rows that a condition reads.
    pub watched_rows: Vec<usize>,
    /// The rows whose formula can hide a pulse between two evaluations.
    pub guarded_rows: Vec<usize>,
    /// The rows of each array.
    pub arrays: Vec<Range<usize>>,
}

impl ClassicSystem {
    pub fn new(system: &System) -> ClassicSystem {
        let (programs, variable_count) = (&system.programs, system.initial.len());
        let (states, discrete): (Vec<_>, Vec<_>) =
            (0..variable_count).partition(|&variable| system.get_derivative(variable).is_some());
        let (time, row_count) = (variable_count as u32, states.len());
        let mut layout = SlotLayout {
            variables: vec![0; variable_count],
            time,
            first_temporary: time + 1 + row_count as u32,
        };
        states
            .iter()
            .chain(&discrete)
            .zip(0..)
            .for_each(|(&variable, slot)| layout.variables[variable] = slot);

        let row_programs = || states.iter().filter_map(|&state| system.get_derivative(state));
        let (mut code, mut mode_code) = (FlatCode::default(), FlatCode::default());
        for (program, target) in row_programs().zip(time + 1..) {
            code.append(programs, program, &layout, target);
        }
        for (mode, &target) in system.modes.iter().zip(&layout.variables[system.variables.len..]) {
            mode_code.append(programs, &mode.formula, &layout, target);
        }
        let get_row =
            |variable: usize| Some(layout.variables[variable] as usize).filter(|&row| row < row_count);
        let entries = row_programs().enumerate().flat_map(|(row, program)| {
            programs.get_reads(program).iter().filter_map(move |&read| Some((row, get_row(read as usize)?)))
        });
        let filter_rows = |is_selected: &dyn Fn(usize, &Program) -> bool| -> Vec<usize> {
            let rows = states.iter().zip(row_programs()).enumerate();
            rows.filter_map(|(row, (&state, program))| is_selected(state, program).then_some(row)).collect()
        };
        let arrays = system.variables.symbols.iter().filter_map(|symbol| {
            let count = symbol.count.filter(|&count| count > 1)?;
            get_row(symbol.first).map(|first_row| first_row..first_row + count)
        });
        ClassicSystem {
            slot_count: layout.first_temporary as usize + programs.get_max_op_count(),
            code,
            mode_code,
            pattern: Pattern::new(states.iter().map(|&state| system.is_algebraic[state]).collect(), entries),
            algebraic_rows: filter_rows(&|state, _| system.is_algebraic[state]),
            watched_rows: filter_rows(&|state, _| system.is_watched(state)),
            guarded_rows: filter_rows(&|_, program| {
                let tape = programs.get_tape(program);
                tape.degree == u8::MAX || tape.switch_degree > 0
            }),
            arrays: arrays.collect(),
            layout,
            states,
        }
    }

    /// Returns the slots that receive the value of each row's formula.
    #[inline(always)]
    pub fn get_result_slots(&self) -> Range<usize> {
        self.layout.time as usize + 1..self.layout.first_temporary as usize
    }

    /// Returns the row of a variable, or `None` if it is discrete.
    #[inline(always)]
    pub fn get_row(&self, variable: usize) -> Option<usize> {
        Some(self.layout.variables[variable] as usize).filter(|&row| row < self.states.len())
    }
}
