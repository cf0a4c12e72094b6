//! The prose of a study's report.

/// The texts that the analyst writes for the report of a study. A model file has them under `[study]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StudyNotes {
    /// The heading of the report.
    pub title: Option<String>,
    /// The problem, and the questions that the study answers.
    pub objectives: Option<String>,
    /// The system under study, and the assumptions of the model.
    pub system: Option<String>,
    /// What the results mean.
    pub conclusions: Option<String>,
    /// What remains to be studied.
    pub future_work: Option<String>,
    /// The sources of the data and the methods.
    pub references: Option<String>,
}
