//! Threads, the SIMD level, cancellation and progress. This is the only module that uses rayon.
//!
//! Every computation takes a [`Context`] and runs its long loops through it. The context cuts a
//! loop into pieces, runs them on its thread pool, and checks for cancellation between them.
//!
//! The size of a piece does not depend on the number of threads, and the results of the pieces come
//! back in order. A floating-point sum is therefore the same for every number of threads.

mod pool;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant};

use fearless_simd::Level;
use rayon::ThreadPool;
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::{Error, Result};
pub use pool::thread_count;

/// The number of rows in one piece of a simple pass over the data.
///
/// Chosen so that a piece takes tens of microseconds, which outweighs the cost of handing it to
/// another thread. Sums are grouped by piece, so another value changes the last bits of results.
pub(crate) const CHUNK: usize = 1 << 14;

/// The time between calls of the observer.
///
/// Chosen to be short enough that Ctrl-C feels immediate, and long enough that the cost of taking
/// Python's global lock for each call does not matter.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The widest SIMD level of this processor, or at most AVX2 if `FASTROBUST_SIMD=avx2` is set.
static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    if std::env::var_os("FASTROBUST_SIMD").is_some_and(|name| name == "avx2") {
        return best.as_avx2().map_or(best, fearless_simd::Simd::level);
    }
    best
});

/// The results of the pieces, in order. A single result is stored inline, so that a short series
/// needs no allocation.
pub(crate) type Pieces<T> = SmallVec<[T; 1]>;

/// A callback that receives the steps done and the steps expected, and returns false to cancel the
/// work. It runs only on the calling thread.
pub type Observer<'a> = &'a (dyn Fn(u64, u64) -> bool + Sync);

/// The threads, SIMD level and progress counters of one call into the core.
pub struct Context<'a> {
    level: Level,
    pool: Option<Arc<ThreadPool>>,
    observer: Option<Observer<'a>>,
    started: Instant,
    /// Without a pool, how many poll intervals had elapsed when the observer was last called.
    intervals_polled: AtomicU64,
    cancelled: AtomicBool,
    /// Whether progress is counted in whole fits. If so, the steps within each fit are ignored.
    counts_fits: AtomicBool,
    steps_done: AtomicU64,
    steps_expected: AtomicU64,
}

impl<'a> Context<'a> {
    /// With one thread, all work stays on the calling thread.
    pub fn new(threads: usize) -> Result<Self> {
        Ok(Self {
            level: *LEVEL,
            pool: (threads > 1).then(|| pool::pool_of(threads)).transpose()?,
            observer: None,
            started: Instant::now(),
            intervals_polled: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
            counts_fits: AtomicBool::new(false),
            steps_done: AtomicU64::new(0),
            steps_expected: AtomicU64::new(0),
        })
    }

    pub fn with_observer(self, observer: Observer<'a>) -> Self {
        let observer = Some(observer);
        Self { observer, ..self }
    }

    /// Uses `level` in place of the best instruction set of this processor.
    pub fn with_level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Runs `work` in the pool, while the calling thread stays free to call the observer.
    pub fn run<T: Send>(&self, work: impl FnOnce(&Self) -> Result<T> + Send) -> Result<T> {
        let Some(pool) = &self.pool else {
            return work(self);
        };
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(self))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result,
                    Err(mpsc::RecvTimeoutError::Timeout) => self.poll(),
                    // The work panicked. The scope raises that panic again when it ends.
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                }
            }
        })
    }

    /// The number of steps done, and the number expected.
    pub fn progress(&self) -> (u64, u64) {
        (
            self.steps_done.load(Relaxed),
            self.steps_expected.load(Relaxed),
        )
    }

    pub(crate) fn expect_steps(&self, total: u64) {
        if !self.counts_fits.load(Relaxed) {
            self.steps_expected.store(total, Relaxed);
        }
    }

    pub(crate) fn add_steps(&self, steps: u64) {
        if !self.counts_fits.load(Relaxed) {
            self.steps_done.fetch_add(steps, Relaxed);
        }
    }

    /// Counts progress in whole fits from now on, out of a total of `fits`. Returns the function to
    /// call after each fit.
    pub(crate) fn take_over_progress(&self, fits: u64) -> impl Fn() + Sync {
        self.steps_expected.store(fits, Relaxed);
        self.counts_fits.store(true, Relaxed);
        || _ = self.steps_done.fetch_add(1, Relaxed)
    }

    pub(crate) fn level(&self) -> Level {
        self.level
    }

    pub(crate) fn threads(&self) -> usize {
        self.pool
            .as_deref()
            .map_or(1, ThreadPool::current_num_threads)
    }

    /// Fails once the observer has asked to stop. Every long loop calls this.
    pub(crate) fn check(&self) -> Result<()> {
        // With a pool, `run` polls. Without one, the calling thread is busy and must poll here.
        if self.pool.is_none() {
            let intervals = (self.started.elapsed().as_millis() / POLL_INTERVAL.as_millis()) as u64;
            if intervals > self.intervals_polled.load(Relaxed) {
                self.intervals_polled.store(intervals, Relaxed);
                self.poll();
            }
        }
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    fn poll(&self) {
        let (done, expected) = self.progress();
        if !self.cancelled.load(Relaxed)
            && let Some(observer) = self.observer
            && !observer(done, expected)
        {
            self.cancelled.store(true, Relaxed);
        }
    }

    /// Runs both tasks, in parallel if together they cover more than [`CHUNK`] `rows`.
    pub(crate) fn join<A: Send, B: Send>(
        &self,
        rows: usize,
        first: impl FnOnce() -> Result<A> + Send,
        second: impl FnOnce() -> Result<B> + Send,
    ) -> Result<(A, B)> {
        if rows > CHUNK {
            self.check()?;
            if let Some(pool) = &self.pool {
                let (first, second) = pool.join(first, second);
                return Ok((first?, second?));
            }
        }
        Ok((first()?, second()?))
    }

    /// Applies `task` to each item, in parallel, and returns the results in order.
    pub(crate) fn map<I: Send, T: Send>(
        &self,
        mut items: impl ExactSizeIterator<Item = I>,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Pieces<T>> {
        if items.len() <= 1 {
            return match items.next() {
                Some(item) => Ok([task(item)?].into()),
                None => Ok(Pieces::new()),
            };
        }
        let checked = |item| self.check().and_then(|()| task(item));
        let Some(pool) = &self.pool else {
            return items.map(checked).collect();
        };
        let mut listed = Vec::new();
        listed.try_reserve_exact(items.len())?;
        listed.extend(items);
        // Items can differ greatly in cost, so rayon must not batch them.
        let results: Result<Vec<T>> = pool.install(|| {
            listed
                .into_par_iter()
                .with_max_len(1)
                .map(checked)
                .collect()
        });
        results.map(Pieces::from_vec)
    }

    /// [`Self::map`] over `0..len`, cut into ranges of `piece_len`.
    pub(crate) fn map_ranges<T: Send>(
        &self,
        len: usize,
        piece_len: usize,
        task: impl Fn(Range<usize>) -> Result<T> + Sync,
    ) -> Result<Pieces<T>> {
        self.map((0..len).step_by(piece_len), |start| {
            task(start..len.min(start + piece_len))
        })
    }

    /// [`Self::map`] over `out`, cut into slices of `piece_len`. The task receives each slice
    /// together with its range of indices in `out`.
    pub(crate) fn fill<V: Send, T: Send>(
        &self,
        out: &mut [V],
        piece_len: usize,
        task: impl Fn(Range<usize>, &mut [V]) -> Result<T> + Sync,
    ) -> Result<Pieces<T>> {
        self.map(out.chunks_mut(piece_len).enumerate(), |(index, piece)| {
            let start = index * piece_len;
            task(start..start + piece.len(), piece)
        })
    }
}

/// Compiles an expression once per SIMD level, so that its loops vectorise and `mul_add` is one
/// instruction. The expression should be one call of a function, since rustfmt skips long macro
/// bodies. That function, and all that it calls, must be `#[inline(always)]`.
macro_rules! vectorized {
    ($context:expr, $body:expr) => {
        fearless_simd::dispatch!($context.level(), _simd => $body)
    };
}
pub(crate) use vectorized;
