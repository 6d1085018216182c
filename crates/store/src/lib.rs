//! Keys, sealing and storage. Everything is sealed before it reaches a [`Backend`], so a
//! database holds no URL, user name or conversation name.
//!
//! This crate is internal and changes freely. Use the `urlward` crate.

mod backend;
mod error;
mod journal;
mod key;
mod seal;
mod sqlite;
mod vault;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use backend::Backend;
pub use error::StoreError;
pub use journal::Journal;
pub use key::{Key, create_private_dir};

use seal::Sealer;
use sqlite::Sqlite;

/// How often expired rows are swept, by whichever process writes next.
const SWEEP_EVERY: Duration = Duration::from_secs(600);

/// Where the data lives.
pub enum Location {
    /// In this process, and gone with it.
    Memory,
    /// In an SQLite file.
    Sqlite(PathBuf),
}

/// Where the key comes from.
pub enum KeySource {
    /// The caller has it.
    Given(Key),
    /// A file, which is made if the store is new.
    File(PathBuf),
    /// A new one, for a store that is thrown away.
    Random,
}

/// A database and its key. It opens on first use and tries again after a failure, so that a
/// fault costs placeholders and refusals only while it lasts.
pub struct Store {
    location: Location,
    key: KeySource,
    opened: OnceLock<Opened>,
    /// When this process last considered a sweep. Opening holds the lock too.
    swept: Mutex<Option<Instant>>,
}

struct Opened {
    backend: Box<dyn Backend>,
    sealer: Sealer,
}

impl Store {
    /// Does no I/O.
    pub fn new(location: Location, key: KeySource) -> Self {
        Self { location, key, opened: OnceLock::new(), swept: Mutex::new(None) }
    }

    /// Opens the store now, to learn whether it works.
    pub fn check(&self) -> Result<(), StoreError> {
        self.opened().map(drop)
    }

    /// Deletes everything that is stored for `user`.
    pub fn erase(&self, user: &str) -> Result<(), StoreError> {
        let opened = self.opened()?;
        opened.backend.erase(&opened.sealer.name(&["user", user]))
    }

    /// For a process that is about to end without dropping the store.
    pub fn leave(&self) {
        self.opened.get().into_iter().for_each(|opened| opened.backend.leave());
    }

    fn opened(&self) -> Result<&Opened, StoreError> {
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let _one_at_a_time = self.swept.lock();
        match self.opened.get() {
            Some(opened) => Ok(opened),
            None => self.open().map(|opened| self.opened.get_or_init(|| opened)),
        }
    }

    fn open(&self) -> Result<Opened, StoreError> {
        let backend: Box<dyn Backend> = Box::new(match &self.location {
            Location::Memory => Sqlite::in_memory()?,
            Location::Sqlite(path) => Sqlite::open(path)?,
        });
        let recorded = backend.key_fingerprint()?;
        let sealer = match &self.key {
            KeySource::Given(key) => Sealer::new(key),
            KeySource::Random => Sealer::new(&Key::generate()?),
            // A new key would not open the old data, and would hide that the old key is lost.
            KeySource::File(path) => Sealer::new(&Key::from_file(path, recorded.is_none())?),
        };
        let recorded = recorded.map_or_else(|| backend.claim_key(&sealer.fingerprint()), Ok)?;
        if recorded != sealer.fingerprint() {
            return Err(StoreError::WrongKey { store: backend.describe() });
        }
        Ok(Opened { backend, sealer })
    }

    fn sweep_if_due(&self, opened: &Opened) {
        let mut swept = self.swept.lock();
        if swept.is_none_or(|last| last.elapsed() >= SWEEP_EVERY) {
            *swept = Some(Instant::now());
            drop(swept);
            if let Err(error) = opened.backend.sweep(SWEEP_EVERY) {
                log::debug!("the sweep was put off: {error}");
            }
        }
    }
}

#[cfg(test)]
mod tests;
