//! Selects the best design point, and the points that need more runs to confirm the choice.
//!
//! The *leader* is the point with the best mean among those whose means meet the constraints. It is confirmed once tests
//! show that it meets them, and that each other point violates one or is worse, in runs paired by seed. With k points a
//! wrong choice takes an error in one of k tests: that the true best violates a constraint, or, for each other point,
//! that it meets the constraints or beats the true best. So each test has the level α/k.

use super::plan::MIN_RUNS_WITH_ZERO_VARIANCE;
use super::sequential_test::compute_p_value;
use super::{Constraint, DesignPoint, Goal, Report};

/// The outcome of a sweep with a [`Goal`]. Each point is an index into [`Report::points`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Selection {
    /// The point with the best mean among those whose means meet the constraints, if there is one.
    pub best: Option<usize>,
    /// A lower bound on the probability that the choice is right. It is at most the confidence level of the sweep.
    pub confidence: f64,
    /// Whether `confidence` has reached the level of the sweep.
    pub is_confirmed: bool,
    /// The verdict on each point.
    pub verdicts: Vec<Verdict>,
    /// The points whose further runs could change or confirm the choice.
    pub(crate) unresolved: Vec<usize>,
}

/// What the runs show about one design point, at the confidence level of the sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It is the chosen point.
    Best,
    /// It may still be the best point.
    Undecided,
    /// It is no better than the chosen point, or better only within the indifference margin.
    NotBetter,
    /// It violates a constraint.
    Infeasible,
    /// It is excluded, because a run failed, or the objective or a constrained result has no mean.
    NoData,
}

impl Verdict {
    /// Returns the verdict in words.
    pub fn describe(self) -> &'static str {
        match self {
            Verdict::Best => "best",
            Verdict::Undecided => "undecided",
            Verdict::NotBetter => "not better",
            Verdict::Infeasible => "infeasible",
            Verdict::NoData => "no data",
        }
    }
}

/// The evidence about one point that does not depend on the others.
struct Candidate {
    loss: f64,
    seems_feasible: bool,
    /// The p-value with which it is shown to meet all constraints.
    feasible_p_value: f64,
    /// The p-value with which it is shown to violate one.
    infeasible_p_value: f64,
}

struct Selector<'a> {
    report: &'a Report,
    goal: &'a Goal,
    /// The number of equal values that show a tie.
    tie_run_count: usize,
}

impl Selection {
    pub(crate) fn new(report: &Report, goal: &Goal, max_replications: usize) -> Selection {
        let selector =
            Selector { report, goal, tie_run_count: MIN_RUNS_WITH_ZERO_VARIANCE.min(max_replications) };
        let points = report.points();
        let candidates = Vec::from_iter(points.iter().map(|point| selector.assess(point)));
        let level = (1.0 - report.confidence()) / points.len() as f64;
        let feasible = candidates.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_ref()?)));
        let leader =
            feasible.filter(|(_, it)| it.seems_feasible).min_by(|a, b| a.1.loss.total_cmp(&b.1.loss));

        let mut max_p_value = leader.map_or(0.0, |(_, leader)| leader.feasible_p_value);
        let (mut needs_leader, mut verdicts, mut unresolved) = (max_p_value > level, Vec::new(), Vec::new());
        for (index, candidate) in candidates.iter().enumerate() {
            let Some(candidate) = candidate.as_ref().filter(|_| leader.is_none_or(|it| it.0 != index)) else {
                verdicts.push(if candidate.is_some() { Verdict::Best } else { Verdict::NoData });
                continue;
            };
            let worse_p_value = leader.map_or(1.0, |(best, leader)| {
                selector.test_worse(&points[index], &points[best], leader.loss)
            });
            max_p_value = max_p_value.max(candidate.infeasible_p_value.min(worse_p_value));
            verdicts.push(match (candidate.infeasible_p_value <= level, worse_p_value <= level) {
                (true, _) => Verdict::Infeasible,
                (false, true) => Verdict::NotBetter,
                (false, false) => Verdict::Undecided,
            });
            if verdicts[index] == Verdict::Undecided {
                unresolved.push(index);
                // A point that seems better can be ruled out only by a constraint, which needs no paired runs.
                needs_leader |= leader.is_some_and(|(best, leader)| {
                    candidate.loss >= leader.loss && points[best].rows().len() <= points[index].rows().len()
                });
            }
        }
        let best = leader.map(|(index, _)| index);
        unresolved.extend(best.filter(|_| needs_leader));
        let has_data = candidates.iter().any(Option::is_some);
        let confidence = match max_p_value <= level {
            _ if !has_data => 0.0,
            true => report.confidence(),
            false => (1.0 - points.len() as f64 * max_p_value).max(0.0),
        };
        Selection { best, confidence, is_confirmed: has_data && max_p_value <= level, verdicts, unresolved }
    }

    /// Returns one or two sentences that state the choice and its confidence. `report` must be its source.
    pub fn describe(&self, report: &Report) -> String {
        let Some(goal) = report.goal() else { return String::new() };
        let percent = |fraction: f64| (1000.0 * fraction + 1e-6).floor() / 10.0;
        let count_verdicts = |verdict| self.verdicts.iter().filter(|&&other| other == verdict).count();
        let mut text = match self.best.map(|index| report.points()[index].format_label()) {
            Some(label) if self.is_confirmed => {
                format!("{label} has {goal}, with at least {}% confidence.", percent(self.confidence))
            }
            Some(label) => {
                format!(
                    "{label} seems to have {goal}, but with only {}% confidence.",
                    percent(self.confidence)
                )
            }
            None if count_verdicts(Verdict::NoData) == self.verdicts.len() => {
                return format!("No point has data for {goal}.");
            }
            None if self.is_confirmed => {
                format!(
                    "No point meets the constraints, with at least {}% confidence.",
                    percent(self.confidence)
                )
            }
            None => "No point seems to meet the constraints.".into(),
        };
        for (verdict, predicate) in
            [(Verdict::Undecided, "Not ruled out"), (Verdict::NoData, "Excluded for lack of data")]
        {
            let points = report.points().iter().zip(&self.verdicts).filter(|(_, other)| **other == verdict);
            let labels = Vec::from_iter(points.take(5).map(|(point, _)| point.format_label()));
            match count_verdicts(verdict) - labels.len() {
                _ if labels.is_empty() => {}
                0 => text += &format!(" {predicate}: {}.", labels.join("; ")),
                more => text += &format!(" {predicate}: {}; and {more} more.", labels.join("; ")),
            }
        }
        text
    }
}

impl Selector<'_> {
    fn assess(&self, point: &DesignPoint) -> Option<Candidate> {
        if point.rows().iter().any(|row| row.failure.is_some()) {
            return None;
        }
        let loss = self.goal.to_loss(self.report.compute_mean(point, self.goal.objective())?);
        let mut candidate =
            Candidate { loss, seems_feasible: true, feasible_p_value: 0.0, infeasible_p_value: 1.0 };
        for constraint in self.goal.constraints() {
            let slack = constraint.compute_slack(self.report.compute_mean(point, constraint.result())?);
            let [met, violated] = self.test_constraint(point, constraint);
            candidate.seems_feasible &= slack > 0.0 || slack == 0.0 && !constraint.is_strict;
            candidate.feasible_p_value = candidate.feasible_p_value.max(met);
            candidate.infeasible_p_value =
                candidate.infeasible_p_value.min(violated * self.goal.constraints().len() as f64);
        }
        Some(candidate)
    }

    /// Returns the p-values with which `constraint` is shown to be met, and to be violated.
    fn test_constraint(&self, point: &DesignPoint, constraint: &Constraint) -> [f64; 2] {
        let values = point.rows().iter().filter_map(|row| self.report.value(row, constraint.result()));
        let slacks = Vec::from_iter(values.map(|value| constraint.compute_slack(value)));
        if self.is_tie(&slacks) {
            return if constraint.is_strict { [1.0, 0.0] } else { [0.0, 1.0] };
        }
        [compute_p_value(&slacks), compute_p_value(&Vec::from_iter(slacks.iter().map(|slack| -slack)))]
    }

    /// Returns the p-value with which `point` is shown not to beat `leader` by more than the indifference margin.
    fn test_worse(&self, point: &DesignPoint, leader: &DesignPoint, leader_loss: f64) -> f64 {
        let margin = self.goal.indifference.as_ref().map_or(0.0, |margin| margin.get_limit(leader_loss));
        let differences = self.report.iter_differences(point, leader, self.goal.objective());
        // Equal infinite values are a tie.
        let to_excess =
            |difference: f64| if difference.is_nan() { 0.0 } else { self.goal.to_loss(difference) + margin };
        let excesses = Vec::from_iter(differences.map(to_excess));
        if self.is_tie(&excesses) { 0.0 } else { compute_p_value(&excesses) }
    }

    fn is_tie(&self, differences: &[f64]) -> bool {
        differences.len() >= self.tie_run_count && differences.iter().all(|&difference| difference == 0.0)
    }
}
