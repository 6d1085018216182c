//! The guard that every door calls.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use urlward_core::policy::Policy;
use urlward_core::settings::Settings;
use urlward_store::{Journal, Store, StoreError};

use crate::audit::Audit;
use crate::home::{Home, environment};
use crate::records::Records;
use crate::{Builder, Conversation, Error};

/// The settings and the store. Clones share them, and any number of threads and processes may
/// use one store at once.
#[derive(Clone)]
pub struct Guard(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub policy: Arc<Policy>,
    pub store: Store,
    audit: Option<Audit>,
    home: Option<Home>,
    people: Records<urlward_core::ledger::Person>,
    conversations: Records<urlward_core::ledger::Conversation>,
    local_user: OnceLock<String>,
    last_warning: Mutex<Option<(Instant, String)>>,
}

impl Guard {
    /// Opens the guard that the `urlward` command uses: the same settings, key and store.
    pub fn open() -> Result<Self, Error> {
        Self::builder().open()
    }

    /// Starts a guard with other settings or another store.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// One user's conversation. Both names must come from your application, never from the model.
    ///
    /// References and approvals belong to the user; seen URLs and budgets to the conversation.
    pub fn conversation(&self, user: &str, id: &str) -> Conversation {
        Conversation {
            guard: self.clone(),
            user: user.to_owned(),
            id: id.to_owned(),
            person: self.0.people.get(user, "", || Journal::of_person(user)),
            record: self.0.conversations.get(user, id, || Journal::of_conversation(user, id)),
        }
    }

    pub(crate) fn new(settings: Settings, store: Store, home: Option<Home>) -> Self {
        Self(Arc::new(Shared {
            policy: Arc::new(Policy { settings }),
            store,
            audit: home.as_ref().map(|home| Audit::in_folder(&home.data)),
            home,
            people: Records::default(),
            conversations: Records::default(),
            local_user: OnceLock::new(),
            last_warning: Mutex::new(None),
        }))
    }

    /// Logs a fault, but the same one only once a minute.
    pub(crate) fn warn(&self, fault: &StoreError) {
        let (message, mut last) = (fault.to_string(), self.0.last_warning.lock());
        if last.as_ref().is_none_or(|(at, said)| *said != message || at.elapsed() > Duration::from_secs(60)) {
            log::warn!("{message}");
            *last = Some((Instant::now(), message));
        }
    }
}

#[doc(hidden)]
impl Guard {
    pub fn policy(&self) -> &Arc<Policy> {
        &self.0.policy
    }

    pub fn home(&self) -> Option<&Home> {
        self.0.home.as_ref()
    }

    pub fn erase(&self, user: &str) -> Result<(), StoreError> {
        self.0.store.erase(user)
    }

    /// For a process that is about to end. Closing the store would wait for the disk, and freeing
    /// a record takes as long as loading it.
    pub fn leave(self) {
        self.0.store.leave();
        std::mem::forget(self);
    }

    pub fn audit(&self) -> Option<&Audit> {
        self.0.audit.as_ref()
    }

    /// `URLWARD_USER`, or else the OS user. `USER` would not do, since some hosts clear the environment.
    pub fn local_user(&self) -> &str {
        self.0.local_user.get_or_init(|| match environment("URLWARD_USER") {
            Some(name) => name.to_string_lossy().into_owned(),
            None => whoami::username().unwrap_or_else(|_| "user".to_owned()),
        })
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}

/// The time since 1970.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
