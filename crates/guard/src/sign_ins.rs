//! A user's OAuth credentials for remote servers, sealed in their record.

use urlward_core::ledger::PersonFact;
use urlward_store::StoreError;

use crate::Conversation;

#[doc(hidden)]
impl Conversation {
    /// The stored OAuth credentials for a remote server.
    pub fn credentials(&self, server: &str) -> Result<Option<String>, StoreError> {
        let mut person = self.person.lock();
        person.sync(&self.guard.0.store)?;
        Ok(person.state().credentials(server).map(str::to_owned))
    }

    pub fn keep_credentials(&self, server: &str, credentials: String) -> Result<(), StoreError> {
        self.change(vec![PersonFact::SignedIn { server: server.to_owned(), credentials }])
    }
}
