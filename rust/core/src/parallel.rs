//! Runs tasks on a private thread pool, merges their results in order, and lets the caller interrupt.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Result;
use crate::error::within;

/// Costs are counted in multiply-adds. Below this one, waking threads takes longer than it saves.
const INLINE_COST: usize = 12_000_000;
/// The work that each thread gets between two chances to interrupt.
const WAVE_COST: usize = 1_000_000_000;
/// Bounds the results that wait to be merged, per thread.
const WAVE_TASKS: usize = 64;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

static THREADS: AtomicUsize = AtomicUsize::new(0);
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
static POLL: OnceLock<fn() -> Result<()>> = OnceLock::new();

thread_local! {
    /// When this thread last polled, while it is inside [`interruptible`].
    static POLLED: Cell<Option<Instant>> = const { Cell::new(None) };
    static ALONE: Cell<bool> = const { Cell::new(false) };
}

/// The most threads that one call uses: every core, until [`set_threads`] is called.
pub fn threads() -> usize {
    if THREADS.load(Relaxed) == 0 {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        THREADS.store(cores, Relaxed);
    }
    THREADS.load(Relaxed)
}

pub fn set_threads(count: usize) -> Result<()> {
    within("threads", count, 1..=1024)?;
    THREADS.store(count, Relaxed);
    Ok(())
}

/// Keeps this thread's calls on it from now on: it is one of several that already share the cores.
pub fn work_alone() {
    ALONE.set(true);
}

/// Sets, once, the hook that long calls ask whether to go on.
pub fn on_poll(hook: fn() -> Result<()>) {
    POLL.get_or_init(|| hook);
}

/// Runs `work`, during which kernels call the hook of [`on_poll`] on this thread ten times a second.
pub fn interruptible<T>(work: impl FnOnce() -> T) -> T {
    let outer = POLLED.replace(Some(Instant::now()));
    let result = work();
    POLLED.set(outer);
    result
}

pub(crate) fn poll() -> Result<()> {
    match (POLL.get(), POLLED.get()) {
        (Some(hook), Some(last)) if last.elapsed() >= POLL_INTERVAL => {
            POLLED.set(Some(Instant::now()));
            hook()
        }
        _ => Ok(()),
    }
}

/// This process's pool. With none, the caller does the work itself, to the same result.
fn pool(threads: usize) -> Option<Arc<ThreadPool>> {
    // Never wait: in a forked child, the lock's holder may no longer exist.
    let mut slot = POOL.try_lock().ok()?;
    let process = std::process::id();
    if slot.as_ref().is_some_and(|(owner, _)| *owner != process) {
        // Dropping the parent's pool would signal threads that were not forked.
        std::mem::forget(slot.take());
    }
    if slot.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() != threads) {
        let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|i| format!("spkengine-{i}"));
        *slot = Some((process, Arc::new(builder.build().ok()?)));
    }
    slot.as_ref().map(|(_, pool)| pool.clone())
}

/// The rows in one task, for rows of this cost. It depends on nothing else, so neither do rounding errors.
pub(crate) fn task_rows(row_cost: usize) -> usize {
    (16_000_000 / row_cost.max(1)).clamp(256, 4096).next_multiple_of(64)
}

/// Applies `work` to every task, each of about `cost` multiply-adds, and hands the results to `merge` in order.
pub(crate) fn reduce<I: Send, T: Send>(
    mut tasks: impl ExactSizeIterator<Item = I>,
    cost: usize,
    work: impl Fn(I) -> Result<T> + Sync,
    mut merge: impl FnMut(T),
) -> Result<()> {
    let threads = if ALONE.get() { 1 } else { threads() };
    let worthwhile = threads > 1 && tasks.len() > 1 && tasks.len().saturating_mul(cost) >= INLINE_COST;
    let Some(pool) = worthwhile.then(|| pool(threads)).flatten() else {
        return tasks.try_for_each(|task| {
            merge(work(task)?);
            poll()
        });
    };
    let wave_size = threads * (WAVE_COST / cost.max(1)).clamp(1, WAVE_TASKS);
    while tasks.len() > 0 {
        let wave: Vec<I> = tasks.by_ref().take(wave_size).collect();
        let results: Vec<_> = pool.install(|| wave.into_par_iter().with_max_len(1).map(&work).collect());
        results.into_iter().try_for_each(|result| result.map(&mut merge))?;
        poll()?;
    }
    Ok(())
}

/// [`reduce`] for tasks that write their own output.
pub(crate) fn for_each<I: Send>(
    tasks: impl ExactSizeIterator<Item = I>,
    cost: usize,
    work: impl Fn(I) -> Result<()> + Sync,
) -> Result<()> {
    reduce(tasks, cost, work, |()| {})
}
