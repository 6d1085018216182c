//! Reads a large text in shares that fit a core's cache, on several cores. A client and its server
//! both wait while it is read.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{Builder, available_parallelism, scope};

const SHARE: usize = 32 << 10;
/// Less than this is read sooner than a thread starts.
const LEAST_FOR_A_THREAD: usize = 128 << 10;
const MOST_THREADS: usize = 4;

/// Reads consecutive ranges of `text`, each of which but the first starts at a space or a quote.
/// Each thread makes a `reader`, and gives it ranges in order.
pub(crate) fn in_shares<T: Send, R: FnMut(Range<usize>) -> T>(
    text: &str,
    reader: impl Fn() -> R + Sync,
) -> Vec<(Range<usize>, T)> {
    static CORES: LazyLock<usize> = LazyLock::new(|| available_parallelism().map_or(1, usize::from));
    if text.len() < 2 * LEAST_FOR_A_THREAD {
        return vec![(0..text.len(), reader()(0..text.len()))];
    }
    let (ranges, taken) = (ranges(text), AtomicUsize::new(0));
    let work = || {
        let (mut read, next) = (reader(), || ranges.get(taken.fetch_add(1, Ordering::Relaxed)));
        std::iter::from_fn(next).map(|range| (range.clone(), read(range.clone()))).collect::<Vec<_>>()
    };
    let count = (text.len() / LEAST_FOR_A_THREAD).min(MOST_THREADS).min(*CORES);
    let mut shares = scope(|scope| {
        // The others take the shares of a thread that starts late, or cannot start.
        let others: Vec<_> = (1..count).filter_map(|_| Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut shares = work();
        for thread in others {
            shares.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        shares
    });
    shares.sort_unstable_by_key(|(range, _)| range.start);
    shares
}

fn ranges(text: &str) -> Vec<Range<usize>> {
    let from = |start: usize| {
        let beyond = text.as_bytes().get(start + SHARE..).unwrap_or_default();
        start..memchr::memchr2(b' ', b'"', beyond).map_or(text.len(), |at| start + SHARE + at)
    };
    std::iter::successors(Some(from(0)), |last| (last.end < text.len()).then(|| from(last.end))).collect()
}
