//! Gets daemon threads out of native calls once the interpreter begins to exit.
//!
//! Up to 3.13, CPython ends such a thread by unwinding its stack when it next asks for the GIL. With
//! Rust frames on that stack, the process crashes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;

/// A call that takes longer than this does not hold up the exit.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();
static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Makes a call that the exit waits for. Once that has begun, raises `SystemExit`, which ends a thread
/// quietly.
pub fn unless_exiting<T>(call: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    CALLS_UNDER_WAY.fetch_add(1, SeqCst);
    let may_call = EXITING_THREAD
        .get()
        .is_none_or(|&exiting| exiting == thread::current().id());
    let result = if may_call {
        call()
    } else {
        Err(PySystemExit::new_err(()))
    };
    CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
    result
}

/// Runs Python code from the core.
pub fn call_python<T>(call: impl FnOnce(Python) -> PyResult<T>) -> PyResult<T> {
    unless_exiting(|| Python::try_attach(call).unwrap_or_else(|| Err(PySystemExit::new_err(()))))
}

/// For `atexit`: allows no new calls on other threads, and waits for those under way.
#[pyfunction]
pub fn finish_calls(py: Python) {
    EXITING_THREAD.get_or_init(|| thread::current().id());
    let start = Instant::now();
    py.detach(|| {
        while CALLS_UNDER_WAY.load(SeqCst) > 0 && start.elapsed() < LONGEST_WAIT {
            thread::sleep(Duration::from_millis(1));
        }
    });
}
