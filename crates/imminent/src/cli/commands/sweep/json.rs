//! Writes the report of a sweep as JSON.

use std::io::{self, Write};

use imminent_analysis::experiment::{DesignPoint, Estimate, Report, Selection};
use serde_json::{Value, json};

pub fn write_report(
    report: &Report,
    warnings: &[String],
    was_interrupted: bool,
    checkpoint_time: Option<imminent_core::Time>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let interrupted_field = if was_interrupted { r#""interrupted":true,"# } else { "" };
    let checkpoint_field =
        checkpoint_time.map_or(String::new(), |time| format!(r#""conditional_on_checkpoint_at":{time},"#));
    // Each point is serialized separately, because a JSON tree of all points would be much larger than the report.
    write!(out, r#"{{{interrupted_field}{checkpoint_field}"confidence":{},"#, report.confidence())?;
    if let Some(baseline) = report.baseline() {
        write!(out, r#""baseline":{},"#, Value::from(baseline.to_string()))?;
    }
    let selection = report.select_best();
    if let Some(Selection { best, confidence, is_confirmed, .. }) = &selection {
        let parameters = best.map(|index| serialize_parameters(&report.points()[index]));
        let best = json!({ "point": best, "parameters": parameters, "confidence": confidence, "confirmed": is_confirmed });
        write!(out, r#""best":{best},"#)?;
    }
    write!(out, r#""points":["#)?;
    for (index, point) in report.points().iter().enumerate() {
        let mut fields = serialize_point(report, index, point);
        selection.iter().for_each(|selection| fields["verdict"] = json!(selection.verdicts[index]));
        write!(out, "{}{fields}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, r#"],"warnings":{}}}"#, Value::from(warnings))
}

fn serialize_parameters(point: &DesignPoint) -> Value {
    let to_json_value = |text: &str| text.parse().map_or_else(|_| text.into(), Value::Number);
    let assignments =
        point.get_assignments().iter().map(|(name, value)| (name.as_str(), to_json_value(value)));
    point.scenario().map(|name| ("scenario", name.into())).into_iter().chain(assignments).collect()
}

fn serialize_estimate(estimate: Estimate) -> Value {
    let (low, high) = estimate.interval.map(|interval| (interval.low, interval.high)).unzip();
    let mean = imminent_core::Value::from(estimate.mean);
    let mut result = json!({ "mean": mean, "low": low, "high": high, "runs": estimate.run_count });
    if let Some(censoring) = estimate.censoring {
        result["ended"] = censoring.observed_fraction.into();
        result["lower_bound"] = json!(imminent_core::Value::from(censoring.lower_bound));
    }
    result
}

fn serialize_point(report: &Report, point_index: usize, point: &DesignPoint) -> Value {
    let results = report.keys().iter().map(|key| (key, serialize_estimate(report.estimate(point, key))));
    let warnings = report.warnings().iter().filter_map(|summary| {
        Some(json!({ "example": summary.example.to_string(), "runs": summary.run_counts.get(&point_index)? }))
    });
    let failures = point.rows().iter().filter(|row| row.failure.is_some());
    let mut fields = json!({
        "parameters": serialize_parameters(point),
        "replications": point.rows().len(),
        "results": results.collect::<Value>(),
        "failures": failures.map(|row| json!({ "seed": row.seed, "error": row.failure })).collect::<Value>(),
        "imprecise": report.imprecise(point).collect::<Value>(),
        "warnings": warnings.collect::<Value>(),
    });
    if let Some(baseline) = report.get_baseline_point(point) {
        let differences = report
            .keys()
            .iter()
            .map(|key| (key, serialize_estimate(report.difference(point, baseline, key))));
        fields["differences"] = differences.collect();
    }
    fields
}
