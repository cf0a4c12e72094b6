//! The statistics that a real-time run adds to the summary.

use std::collections::BTreeMap;

use imminent_runtime::mqtt::{NodeReport, TopicsReport};
use imminent_runtime::realtime::{InputCounts, Report};
use serde::Serialize;

#[derive(Serialize)]
pub struct RunnerReport {
    #[serde(flatten)]
    pub clock: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topics: Option<TopicsReport>,
    #[serde(flatten)]
    pub node: Option<NodeReport>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum RealTimeReport {
    Single { real_time: Box<RunnerReport> },
    Nodes { exact: bool, nodes: BTreeMap<String, RunnerReport> },
}

type Row = (&'static str, String);

impl RealTimeReport {
    pub fn from_nodes(nodes: BTreeMap<String, RunnerReport>) -> RealTimeReport {
        let exact = nodes.values().all(|report| report.node.as_ref().is_some_and(|node| node.exact));
        RealTimeReport::Nodes { exact, nodes }
    }

    /// Returns the label and text of each line in the summary.
    pub fn format_rows(&self) -> Vec<Row> {
        let (exact, nodes) = match self {
            RealTimeReport::Single { real_time } => return real_time.format_rows(),
            RealTimeReport::Nodes { exact, nodes } => (*exact, nodes),
        };
        let exactness = match nodes.values().find_map(|report| report.node.as_ref()) {
            _ if exact => "yes: no message was late, so the run equals that of one process".into(),
            Some(&NodeReport { late: late @ 1.., .. }) => {
                format!(
                    "no: {late} of the messages came late; give couplings between nodes a delay above the worst latency"
                )
            }
            Some(NodeReport { overran: true, .. }) => {
                "no: a node ran past the time at which another stopped the run".into()
            }
            _ => "unknown: the run did not end".into(),
        };
        let node_rows = nodes
            .iter()
            .flat_map(|(name, report)| [("node", name.clone())].into_iter().chain(report.format_rows()));
        [("exact", exactness)].into_iter().chain(node_rows).collect()
    }
}

impl RunnerReport {
    fn format_rows(&self) -> Vec<Row> {
        let mut rows = vec![("lateness", self.clock.lateness.to_string())];
        if self.clock.inputs != InputCounts::default() {
            rows.push(("live input", self.clock.inputs.to_string()));
        }
        if let Some(TopicsReport { published, reconnections }) = self.topics {
            let error_counts = format_nonzero(&[(reconnections, "reconnections")]);
            rows.push(("topics", format!("{published} published{error_counts}")));
        }
        if let Some(node) = &self.node {
            let error_counts = format_nonzero(&[
                (node.resent, "resent"),
                (node.reconnections, "reconnections"),
                (node.stray, "stray packets"),
            ]);
            rows.push(("messages", format!("{} sent, {} received{error_counts}", node.sent, node.received)));
            rows.push(("latency", node.latency.to_string()));
        }
        rows
    }
}

fn format_nonzero(counts: &[(u64, &str)]) -> String {
    let nonzero = counts.iter().filter(|(count, _)| *count > 0);
    nonzero.map(|(count, label)| format!("; {label}: {count}")).collect()
}
