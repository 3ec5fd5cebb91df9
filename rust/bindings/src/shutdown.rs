//! Keeps daemon threads out of Python code once the interpreter begins to exit.
//!
//! Up to 3.13, CPython ends such a thread by unwinding its stack. With Rust frames under the Python
//! ones, that aborts the process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;

/// A callback that takes longer than this does not hold up the exit.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();
static CALLS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Runs Python code from the core, or raises `SystemExit`, which ends a thread quietly.
pub fn call_python<T>(call: impl FnOnce(Python) -> PyResult<T>) -> PyResult<T> {
    CALLS_UNDER_WAY.fetch_add(1, SeqCst);
    let may_call = EXITING_THREAD.get().is_none_or(|&exiting| exiting == thread::current().id());
    let result = may_call.then(|| Python::try_attach(call)).flatten();
    CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
    result.unwrap_or_else(|| Err(PySystemExit::new_err(())))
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
