//! Lets a model in another language detect the errors that Rust's compiler rules out.

use std::cell::{Cell, RefCell};

use imminent_core::Time;

use super::{Finding, FindingKind};

thread_local! {
    static IS_PROBING: Cell<bool> = const { Cell::new(false) };
    static FINDINGS: RefCell<Vec<Finding>> = const { RefCell::new(Vec::new()) };
}

/// Returns whether this thread is executing the first run of a check, in which models can [`report_finding`].
#[inline]
pub fn is_probing() -> bool {
    IS_PROBING.get()
}

/// Adds a finding to the current check, unless it has one of this kind. Outside [`is_probing`] it has no effect.
pub fn report_finding(kind: FindingKind, component: &str, time: Time, message: String) {
    FINDINGS.with_borrow_mut(|findings| {
        if is_probing() && findings.iter().all(|finding| finding.kind != kind) {
            findings.push(Finding { kind, component: Some(component.into()), time: Some(time), message });
        }
    });
}

/// Calls `run`, and returns its result with the findings that models have reported.
pub(super) fn collect_findings<T>(run: impl FnOnce() -> T) -> (T, Vec<Finding>) {
    let was_probing = IS_PROBING.replace(true);
    let result = run();
    IS_PROBING.set(was_probing);
    (result, FINDINGS.take())
}
