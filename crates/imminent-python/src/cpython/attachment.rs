//! Remembers that a thread is attached to the interpreter, since `Python::attach` costs a tenth of a call of a model.

use std::cell::Cell;

use pyo3::intern;
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// Why a thread is attached.
#[derive(Clone, Copy, PartialEq)]
pub enum Attachment {
    /// It is outside any [`keep_attached`].
    Temporary,
    /// It is inside [`keep_attached`], and a debugger, a profiler or a coverage tool was active when that began.
    Instrumented,
    /// It is inside [`keep_attached`], without such a tool.
    Uninstrumented,
}

thread_local! {
    /// Unless it is `Temporary`, the thread is attached whenever code of this crate runs. Only [`detach`] may detach a
    /// thread.
    static ATTACHMENT: Cell<Attachment> = const { Cell::new(Attachment::Temporary) };
}

fn with_attachment<T>(attachment: Attachment, work: impl FnOnce() -> T) -> T {
    struct Restore(Attachment);
    impl Drop for Restore {
        fn drop(&mut self) {
            ATTACHMENT.set(self.0);
        }
    }
    let _restore = Restore(ATTACHMENT.replace(attachment));
    work()
}

/// Returns whether a debugger, a profiler or a coverage tool may observe the calls of this thread.
///
/// It calls only built-in functions, so no signal handler can raise an exception in it.
fn is_instrumented(py: Python<'_>) -> PyResult<bool> {
    const MONITORING_TOOL_COUNT: u8 = 6;
    static SYS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let sys = SYS.get_or_try_init(py, || py.import("sys").map(Bound::unbind))?.bind(py);
    let mut has_tool = !sys.call_method0(intern!(py, "gettrace"))?.is_none()
        || !sys.call_method0(intern!(py, "getprofile"))?.is_none();
    // It exists from CPython 3.12 on.
    if let Some(monitoring) = sys.dict().get_item(intern!(py, "monitoring"))? {
        for tool in 0..MONITORING_TOOL_COUNT {
            has_tool |= !monitoring.call_method1(intern!(py, "get_tool"), (tool,))?.is_none();
        }
    }
    Ok(has_tool)
}

/// Calls `work`, during which [`attach`] only reads a variable.
pub fn keep_attached<T>(py: Python<'_>, work: impl FnOnce() -> T) -> T {
    with_attachment(
        if is_instrumented(py).unwrap_or(true) {
            Attachment::Instrumented
        } else {
            Attachment::Uninstrumented
        },
        work,
    )
}

/// Calls `work` as if it were outside any [`keep_attached`].
pub fn forget_attachment<T>(work: impl FnOnce() -> T) -> T {
    with_attachment(Attachment::Temporary, work)
}

/// Has the effect of `Python::attach`.
#[inline(always)]
pub fn attach<T>(work: impl FnOnce(Python<'_>, Attachment) -> T) -> T {
    #[cold]
    #[inline(never)]
    fn attach_with_pyo3<T>(attachment: Attachment, work: impl FnOnce(Python<'_>, Attachment) -> T) -> T {
        Python::attach(|py| work(py, attachment))
    }
    match ATTACHMENT.get() {
        // SAFETY: The variable proves that the thread is attached.
        Attachment::Uninstrumented => work(unsafe { Python::assume_attached() }, Attachment::Uninstrumented),
        other => attach_with_pyo3(other, work),
    }
}

/// Has the effect of `Python::detach`.
#[expect(clippy::disallowed_methods, reason = "this is its replacement")]
pub fn detach<T: Ungil>(py: Python<'_>, work: impl Ungil + FnOnce() -> T) -> T {
    forget_attachment(|| py.detach(work))
}
