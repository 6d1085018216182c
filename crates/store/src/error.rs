//! What can go wrong with the store. No variant holds a driver's message, which may quote a bound value.

use std::io::ErrorKind;
use std::path::PathBuf;

/// A fault in the store, with its fix.
#[derive(Debug, Clone, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum StoreError {
    #[error("the key must be 64 hex digits; make one with `openssl rand -hex 32`")]
    MalformedKey,
    #[error("{} does not hold a key that this release reads (64 hex digits); restore it, or upgrade urlward", .0.display())]
    MalformedKeyFile(PathBuf),
    #[error("the key file {} is missing, and the store was written with it; restore it, or delete the store to start afresh", .0.display())]
    LostKey(PathBuf),
    #[error("the key is not the one that {store} was written with; use that key, or delete the store to start afresh")]
    WrongKey { store: String },
    #[error("cannot use {} ({kind}); check its permissions, or set URLWARD_HOME to a writable folder", .path.display())]
    File { path: PathBuf, kind: ErrorKind },
    #[error(
        "there is no key, and none is made for a PostgreSQL store; set URLWARD_KEY to the same `openssl rand -hex 32` on every machine"
    )]
    NoKey,
    #[error(
        "the store's URL is not valid; write it like postgres://user:password@host:5432/database, with the password percent-encoded"
    )]
    MalformedUrl,
    #[error("{store} does not answer, or takes no writes; check that it is running and can be reached")]
    Unreachable { store: String },
    #[error(
        "{store} refused access; check the user, the password, that the database exists, and that the user may create tables"
    )]
    Denied { store: String },
    #[error("TLS to {store} failed; check its certificate, and sslmode and sslrootcert in the store's URL")]
    Tls { store: String },
    #[error("the system gave no random bytes; check that the sandbox allows getrandom")]
    NoRandomness,
    #[error("{store} was written by a newer urlward; upgrade this one")]
    Newer { store: String },
    #[error("{store} is damaged or was altered; delete it to start afresh")]
    Damaged { store: String },
    #[error("{store} cannot be written; check its permissions, or set URLWARD_HOME to a writable folder")]
    ReadOnly { store: String },
    #[error("{store} cannot be read or written; check that its disk is working and not full")]
    Disk { store: String },
    #[error("{store} stayed locked; close any other program that has it open")]
    Busy { store: String },
}
