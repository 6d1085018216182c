//! MCP doors: the gateway in front of another server, and the server of urlward's own tools.
//!
//! Messages are relayed as raw JSON-RPC. A typed SDK would drop unknown fields, round big
//! integers and reorder keys.
//!
//! This crate is internal and changes freely. Use the `urlward` command.

mod asker;
mod caller;
mod child;
pub mod lines;
mod message;
mod outlet;
mod relay;
mod remote;
mod server;
pub mod tools;
mod wrap;

pub use caller::Caller;
pub use remote::wrap_url;
pub use server::{serve, tool_definitions};
pub use urlward_fetch::pdf;
pub use wrap::{connector_name, wrap};
