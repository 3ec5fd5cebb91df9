//! The library's own thread pools, one for each size that has been asked for.
//!
//! A pool lives as long as the process, and all calls that ask for its size share it.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// The number of threads that `n_jobs` stands for, by joblib's conventions: -1 is all cores,
/// -2 all but one, and so on. Without `n_jobs`, the environment decides, or else all cores are used.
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

/// The positive thread count in an environment variable, if there is one.
fn limit_in(variable: &str) -> Option<i64> {
    let text = std::env::var(variable).ok()?;
    // OpenMP allows one number per nesting level.
    let outermost = text.split(',').next()?.trim();
    outermost.parse().ok().filter(|&limit| limit > 0)
}

struct CachedPool {
    /// A forked child inherits the cache but not the threads, so it must build pools of its own.
    process_id: u32,
    threads: usize,
    pool: Arc<ThreadPool>,
}

/// The pool with this many threads, which is built on first use.
pub(super) fn pool_of(threads: usize) -> Result<Arc<ThreadPool>> {
    static POOLS: Mutex<Vec<CachedPool>> = Mutex::new(Vec::new());

    let process_id = std::process::id();
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let matches =
        |cached: &&CachedPool| cached.process_id == process_id && cached.threads == threads;
    if let Some(cached) = pools.iter().find(matches) {
        return Ok(cached.pool.clone());
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("fastrobust-{index}"))
        .build()
        .map(Arc::new)
        .map_err(|_| Error::OutOfMemory)?;
    pools.push(CachedPool {
        process_id,
        threads,
        pool: pool.clone(),
    });
    Ok(pool)
}
