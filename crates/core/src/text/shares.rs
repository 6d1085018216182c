//! Reads a large text on several cores. A client and its server both wait while it is read.

use std::ops::Range;
use std::sync::LazyLock;
use std::thread::{Builder, available_parallelism, scope};

/// Less than this is read sooner than a thread starts.
const SMALLEST_SHARE: usize = 128 << 10;
const MOST_SHARES: usize = 4;

/// Runs `read` on consecutive ranges of `text`, each of which but the first starts at a space or a quote.
pub(crate) fn in_shares<T: Send>(text: &str, read: impl Fn(Range<usize>) -> T + Sync) -> Vec<(Range<usize>, T)> {
    static CORES: LazyLock<usize> = LazyLock::new(|| available_parallelism().map_or(1, usize::from));
    if text.len() < 2 * SMALLEST_SHARE {
        return vec![(0..text.len(), read(0..text.len()))];
    }
    let count = (text.len() / SMALLEST_SHARE).min(MOST_SHARES).min(*CORES);
    let cut = |index: usize| {
        let from = text.len() * index / count;
        memchr::memchr2(b' ', b'"', &text.as_bytes()[from..]).map_or(text.len(), |at| from + at)
    };
    let share = |range: Range<usize>| (range.clone(), read(range));
    scope(|scope| {
        let start = |index| (index, Builder::new().spawn_scoped(scope, move || share(cut(index)..cut(index + 1))));
        let others: Vec<_> = (1..count).map(start).collect();
        let mut shares = vec![share(0..cut(1))];
        shares.extend(others.into_iter().map(|(index, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => share(cut(index)..cut(index + 1)),
        }));
        shares
    })
}
