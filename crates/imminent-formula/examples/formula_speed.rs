//! Prints the cost of binding and evaluating typical formulas. Run it with `--release`.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use imminent_formula::{Batch, BatchEnvironment, Binding, EvalError, Expr, Lanes, Prng, Register, Syntax};
use rand::{RngExt, SeedableRng};

/// Reports the minimum over many short rounds, to exclude interference from other processes.
fn report<T>(label: &str, mut work: impl FnMut(u32) -> T) {
    const CALLS: u32 = 3000;
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|i| drop(black_box(work(i))));
        start.elapsed().as_secs_f64()
    };
    let best = (0..100).map(round).fold(f64::INFINITY, f64::min);
    println!("{:6.1} ns  {label}", best * 1e9 / f64::from(CALLS));
}

/// Has the variable `x` in the first register.
struct OneVariable(Prng);

impl BatchEnvironment for OneVariable {
    fn load_variable(&mut self, _slot: usize, _batch: &mut Batch, _lanes: Lanes) -> Register {
        Register(0)
    }

    fn call_host_function(
        &mut self,
        _id: usize,
        _batch: &mut Batch,
        _lanes: Lanes,
    ) -> Result<Register, EvalError> {
        Err(EvalError::new("there are no host functions"))
    }

    fn get_random(&mut self, _lane: usize) -> &mut Prng {
        &mut self.0
    }

    fn evaluate_lane(&mut self, expr: &Expr, batch: &Batch, lane: usize) -> Result<f64, EvalError> {
        expr.evaluate(&[batch.get(Register(0))[lane]], &mut self.0)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    for text in ["i + 1", "0.5 + i / 10", "exponential(0.5 + i / 10)"] {
        let syntax = Syntax::parse(text)?;
        report(&format!("bind {text}"), |i| syntax.bind(&mut [("i", Binding::Constant(i.into()))]));
    }
    let mut random = Prng::seed_from_u64(1);
    let direct = rand_distr::Exp::new(0.5).map_err(|error| error.to_string())?;
    report("rand_distr::Exp", |_| random.sample(black_box(&direct)));
    for text in ["exponential(2)", "exponential(x)", "5 - x - 100 * max(x - 1, 0)^2"] {
        let formula = Syntax::parse(text)?.bind(&mut [("x", Binding::Variable(0))])?;
        report(&format!("evaluate {text}"), |_| {
            black_box(&formula).evaluate(&[2.0], &mut random).unwrap_or(0.0)
        });
        let (mut batch, mut environment) = (Batch::default(), OneVariable(random.clone()));
        report(&format!("evaluate {text} in {} lanes", Lanes::MAX_COUNT), |_| {
            batch.reset(Lanes::MAX_COUNT);
            batch.push_constant(2.0);
            formula.evaluate_batch(&mut batch, &mut environment, Lanes::first(Lanes::MAX_COUNT))
        });
    }
    Ok(())
}
