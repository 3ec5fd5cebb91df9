//! Private thread pools, shared by all calls that ask for the same size.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// The number of threads that `n_jobs` stands for, by joblib's conventions.
pub fn thread_count(n_jobs: Option<i64>) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as i64);
    let wanted = match n_jobs {
        Some(jobs) if jobs < 0 => cores + 1 + jobs,
        Some(jobs) => jobs,
        None => limit_in("RAYON_NUM_THREADS")
            .or_else(|| limit_in("OMP_NUM_THREADS"))
            .unwrap_or(cores),
    };
    wanted.clamp(1, cores) as usize
}

fn limit_in(variable: &str) -> Option<i64> {
    let text = std::env::var(variable).ok()?;
    // OpenMP allows one number per nesting level.
    let outermost = text.split(',').next()?.trim();
    outermost.parse().ok().filter(|&limit| limit > 0)
}

/// A forked child inherits the pools but not their threads, so the key holds the process id.
pub(super) fn pool_of(threads: usize) -> Result<Arc<ThreadPool>> {
    type Key = (u32, usize);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("fastrobust-{index}"))
        .build()
        .map(Arc::new)
        .map_err(|_| Error::OutOfMemory)?;
    pools.push((key, pool.clone()));
    Ok(pool)
}
