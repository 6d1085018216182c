//! Reads a large text in shares that fit a core's cache, on several cores. A client and its server
//! both wait while it is read.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::available_parallelism;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

const SHARE: usize = 32 << 10;
/// Less than this is read sooner than a helper wakes.
const LEAST_TO_SHARE: usize = 4 * SHARE;
const MOST_THREADS: usize = 4;

/// Reads consecutive ranges of `text`, each of which but the first starts at a space or a quote.
/// Each thread makes a `reader`, and gives it ranges in order.
pub(crate) fn in_shares<T: Send, R: FnMut(Range<usize>) -> T>(
    text: &str,
    reader: impl Fn() -> R + Sync,
) -> Vec<(Range<usize>, T)> {
    if text.len() < LEAST_TO_SHARE {
        return vec![(0..text.len(), reader()(0..text.len()))];
    }
    let (ranges, taken) = (ranges(text), AtomicUsize::new(0));
    let work = || {
        let (mut read, next) = (reader(), || ranges.get(taken.fetch_add(1, Ordering::Relaxed)));
        std::iter::from_fn(next).map(|range| (range.clone(), read(range.clone()))).collect::<Vec<_>>()
    };
    let Some(helpers) = helpers() else { return work() };
    let mut theirs: Vec<_> = (0..helpers.current_num_threads()).map(|_| Vec::new()).collect();
    let mut shares = helpers.in_place_scope(|scope| {
        theirs.iter_mut().for_each(|shares| scope.spawn(|_| *shares = work()));
        work()
    });
    shares.extend(theirs.into_iter().flatten());
    shares.sort_unstable_by_key(|(range, _)| range.start);
    shares
}

/// They are kept, since a new thread tends to start on its parent's core, and only once that is free.
fn helpers() -> Option<&'static ThreadPool> {
    static HELPERS: LazyLock<Option<(u32, ThreadPool)>> = LazyLock::new(|| {
        let count = available_parallelism().ok()?.get().min(MOST_THREADS) - 1;
        let pool = (count > 0).then(|| ThreadPoolBuilder::new().num_threads(count).build().ok())??;
        Some((std::process::id(), pool))
    });
    // A forked process has the pool, but not its threads.
    HELPERS.as_ref().filter(|(owner, _)| *owner == std::process::id()).map(|(_, pool)| pool)
}

fn ranges(text: &str) -> Vec<Range<usize>> {
    let from = |start: usize| {
        let beyond = text.as_bytes().get(start + SHARE..).unwrap_or_default();
        start..memchr::memchr2(b' ', b'"', beyond).map_or(text.len(), |at| start + SHARE + at)
    };
    std::iter::successors(Some(from(0)), |last| (last.end < text.len()).then(|| from(last.end))).collect()
}
