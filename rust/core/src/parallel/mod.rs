//! Where work runs: threads, SIMD level, cancellation and progress. The only user of rayon.
//!
//! Work is cut into pieces whose size does not depend on the thread count, and their results come
//! back in order. That is what makes float sums repeatable.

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

/// Rows in one piece of a simple pass: tens of microseconds, which repays handing it over.
pub(crate) const CHUNK: usize = 1 << 14;

/// Often enough that Ctrl-C feels immediate, and seldom enough that taking the GIL is free.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The widest SIMD level of this processor, or AVX2 if the environment asks for no more.
static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    if std::env::var_os("FASTROBUST_SIMD").is_some_and(|name| name == "avx2") {
        return best.as_avx2().map_or(best, fearless_simd::Simd::level);
    }
    best
});

/// The results of the pieces. A short series is one piece, and should not pay for an allocation.
pub(crate) type Pieces<T> = SmallVec<[T; 1]>;

/// Hears `(done, total)` on the calling thread, and returns whether to go on.
pub type Observer<'a> = &'a (dyn Fn(u64, u64) -> bool + Sync);

/// The resources of one call.
pub struct Context<'a> {
    level: Level,
    pool: Option<Arc<ThreadPool>>,
    observer: Option<Observer<'a>>,
    started: Instant,
    polls: AtomicU64,
    cancelled: AtomicBool,
    /// Whether steps count whole fits, so that those within a fit do not.
    counts_fits: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
}

impl<'a> Context<'a> {
    /// With one thread, all work stays on the calling thread.
    pub fn new(threads: usize) -> Result<Self> {
        Ok(Self {
            level: *LEVEL,
            pool: (threads > 1).then(|| pool::pool_of(threads)).transpose()?,
            observer: None,
            started: Instant::now(),
            polls: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
            counts_fits: AtomicBool::new(false),
            done: AtomicU64::new(0),
            total: AtomicU64::new(0),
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

    /// Runs `work` in the pool, while the calling thread stays free to tell the observer.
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
                    // The work panicked, and the scope passes that on.
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                }
            }
        })
    }

    /// Steps done, and steps expected.
    pub fn progress(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }

    pub(crate) fn expect_steps(&self, total: u64) {
        if !self.counts_fits.load(Relaxed) {
            self.total.store(total, Relaxed);
        }
    }

    pub(crate) fn add_steps(&self, steps: u64) {
        if !self.counts_fits.load(Relaxed) {
            self.done.fetch_add(steps, Relaxed);
        }
    }

    /// Counts so many whole fits from now on. Returns the function that counts one.
    pub(crate) fn take_over_progress(&self, fits: u64) -> impl Fn() + Sync {
        self.expect_steps(fits);
        self.counts_fits.store(true, Relaxed);
        || _ = self.done.fetch_add(1, Relaxed)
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
        if self.pool.is_none() {
            let due = (self.started.elapsed().as_millis() / POLL_INTERVAL.as_millis()) as u64;
            if due > self.polls.load(Relaxed) {
                self.polls.store(due, Relaxed);
                self.poll();
            }
        }
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    fn poll(&self) {
        let (done, total) = self.progress();
        if !self.cancelled.load(Relaxed) && self.observer.is_some_and(|hear| !hear(done, total)) {
            self.cancelled.store(true, Relaxed);
        }
    }

    /// Runs both tasks, side by side if the `rows` that they share are worth it.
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
            return items.next().map_or(Ok(Pieces::new()), |item| {
                task(item).map(|result| [result].into())
            });
        }
        let checked = |item| self.check().and_then(|()| task(item));
        let Some(pool) = &self.pool else {
            return items.map(checked).collect();
        };
        let mut listed = Vec::new();
        listed.try_reserve_exact(items.len())?;
        listed.extend(items);
        // Items can differ a thousandfold in cost, so each may be stolen on its own.
        let results: Result<Vec<T>> = pool.install(|| {
            listed
                .into_par_iter()
                .with_max_len(1)
                .map(checked)
                .collect()
        });
        results.map(Pieces::from_vec)
    }

    /// [`Self::map`] over the pieces of `0..len`.
    pub(crate) fn map_ranges<T: Send>(
        &self,
        len: usize,
        piece: usize,
        task: impl Fn(Range<usize>) -> Result<T> + Sync,
    ) -> Result<Pieces<T>> {
        self.map((0..len).step_by(piece), |start| {
            task(start..len.min(start + piece))
        })
    }

    /// [`Self::map`] over the pieces of `out`, each with its place in the whole.
    pub(crate) fn fill<V: Send, T: Send>(
        &self,
        out: &mut [V],
        piece: usize,
        task: impl Fn(Range<usize>, &mut [V]) -> Result<T> + Sync,
    ) -> Result<Pieces<T>> {
        self.map(out.chunks_mut(piece).enumerate(), |(index, part)| {
            task(index * piece..index * piece + part.len(), part)
        })
    }
}

/// Compiles an expression once per SIMD level, so that its loops vectorise and `mul_add` is one
/// instruction. What it calls must be `#[inline(always)]`.
macro_rules! vectorized {
    ($context:expr, $body:expr) => {
        fearless_simd::dispatch!($context.level(), _simd => $body)
    };
}
pub(crate) use vectorized;
