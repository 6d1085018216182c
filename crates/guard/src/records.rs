//! The journals that this process has loaded. One that is dropped is read again when it is next needed.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use urlward_core::ledger::Record;
use urlward_store::{Journal, Store, StoreError};

const MOST_JOURNALS: usize = 8192;
const MOST_BYTES: usize = 128 << 20;
/// Sizes are added up once in so many uses.
const WEIGH_EVERY: u64 = 1024;

pub(crate) type Loaded<R> = Arc<Mutex<Journal<R>>>;

#[derive(Default)]
pub(crate) struct Records<R: Record>(Mutex<Cache<R>>);

#[derive(Default)]
struct Cache<R: Record> {
    /// Each with the count of uses at its own last use.
    journals: HashMap<(String, String), (u64, Loaded<R>)>,
    uses: u64,
    tidied: u64,
}

impl<R: Record> Records<R> {
    pub fn get(&self, user: &str, name: &str, new: impl FnOnce() -> Journal<R>) -> Loaded<R> {
        // Declared first, so that they are freed once other users no longer wait for the lock.
        let _evicted;
        let cache = &mut *self.0.lock();
        cache.uses += 1;
        if cache.journals.len() > MOST_JOURNALS
            || (cache.uses.is_multiple_of(WEIGH_EVERY) && cache.bytes() > MOST_BYTES)
        {
            let middle = cache.middle_use();
            _evicted = cache.take_unused_since(middle);
        }
        let entry = cache
            .journals
            .entry((user.to_owned(), name.to_owned()))
            .or_insert_with(|| (0, Arc::new(Mutex::new(new()))));
        entry.0 = cache.uses;
        Arc::clone(&entry.1)
    }

    /// Drops the journals that have not been used since the last time.
    pub fn drop_idle(&self) {
        let mut cache = self.0.lock();
        let since = cache.tidied;
        cache.tidied = cache.uses;
        let idle = cache.take_unused_since(since);
        // Freeing them takes a while.
        drop(cache);
        drop(idle);
    }

    /// Stores the facts that a fault left waiting.
    pub fn save(&self, store: &Store) -> Result<(), StoreError> {
        let all: Vec<_> = self.0.lock().journals.values().map(|(_, journal)| Arc::clone(journal)).collect();
        all.iter()
            .map(|journal| journal.lock())
            .filter(|journal| journal.has_unsaved())
            .try_for_each(|mut it| it.sync(store))
    }

    pub fn forget(&self, user: &str) {
        self.0.lock().journals.retain(|(owner, _), _| owner != user);
    }
}

impl<R: Record> Cache<R> {
    fn bytes(&self) -> usize {
        self.journals.values().filter_map(|(_, journal)| Some(journal.try_lock()?.size())).sum()
    }

    fn middle_use(&self) -> u64 {
        let mut uses: Vec<u64> = self.journals.values().map(|(used, _)| *used).collect();
        *uses.select_nth_unstable(self.journals.len() / 2).1
    }

    /// Spares those that hold facts which the store does not, unless that would lift the bound on their number.
    fn take_unused_since(&mut self, since: u64) -> Vec<Loaded<R>> {
        let holds_more = |journal: &Loaded<R>| journal.try_lock().is_none_or(|journal| journal.has_unsaved());
        let mut spared = 0;
        let goes = |_: &_, (used, journal): &mut (u64, Loaded<R>)| {
            let stays = *used <= since && spared < MOST_JOURNALS / 4 && holds_more(journal);
            spared += usize::from(stays);
            *used <= since && !stays
        };
        self.journals.extract_if(goes).map(|(_, (_, journal))| journal).collect()
    }
}
