//! The pure part of urlward: no clock, randomness, files or sockets. Facts come in as values,
//! and decisions go out as values.
//!
//! This crate is internal and changes freely. Use the `urlward` crate.

pub mod address;
pub mod answer;
mod credentials;
pub mod detect;
pub mod json;
pub mod ledger;
pub mod policy;
pub mod present;
pub mod reference;
pub mod scrub;
pub mod settings;
pub mod shell;
mod standing;
pub mod text;
pub mod tools;
pub mod trim;
pub mod words;

pub use standing::{Level, Source};

/// The largest message or event that urlward reads: 64 MiB of payload, and room for its envelope.
pub const MAX_MESSAGE_BYTES: usize = 65 << 20;

/// No child process inherits these: with the key it could read every reference.
pub const SECRET_VARIABLES: [&str; 4] =
    ["URLWARD_KEY", "URLWARD_OLD_KEY", "URLWARD_SERVICE_TOKEN", "URLWARD_STORE_URL"];
