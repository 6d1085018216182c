//! The HTTP API. One table gives both the router and the OpenAPI document.

mod events;
mod openapi;
mod people;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::StatusCode;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use urlward_core::address::percent_decoded;

pub use openapi::openapi;

use crate::Server;
use crate::limits::blocking;
use crate::reply::{self, Outcome, Problem, Request, json};

const METRICS_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Takes the path's parameter, if it has one.
type Handler = fn(Arc<Server>, String, Request) -> Pin<Box<dyn Future<Output = Outcome> + Send>>;
type Describe = fn(&mut SchemaGenerator) -> Schema;

/// Those under `/v1` need the service token.
pub struct Operation {
    pub method: &'static str,
    pub path: &'static str,
    name: &'static str,
    summary: &'static str,
    body: Option<Describe>,
    /// `None` for the metrics, which are not JSON.
    reply: Option<Describe>,
    /// Its own errors, besides those of every route.
    errors: &'static [u16],
    pub handle: Handler,
}

/// Nothing more to say.
#[derive(JsonSchema)]
struct Done {}

pub static OPERATIONS: [Operation; 9] = [
    Operation {
        method: "POST",
        path: "/v1/events",
        name: "sendEvent",
        summary: "Takes one event of a conversation, and gives its reply",
        body: Some(SchemaGenerator::subschema_for::<events::Event>),
        reply: Some(SchemaGenerator::subschema_for::<events::Reply>),
        errors: &[],
        handle: |server, _, request| Box::pin(events::handle(server, request)),
    },
    Operation {
        method: "GET",
        path: "/v1/users/{user}/approvals",
        name: "listApprovals",
        summary: "Lists the calls that wait for a user's approval, the latest first",
        body: None,
        reply: Some(SchemaGenerator::subschema_for::<people::Waiting>),
        errors: &[503],
        handle: |server, user, _| Box::pin(people::waiting(server, user)),
    },
    Operation {
        method: "POST",
        path: "/v1/users/{user}/approvals",
        name: "settleApproval",
        summary: "Gives the user's answer to a call that waits",
        body: Some(SchemaGenerator::subschema_for::<people::Answer>),
        reply: Some(SchemaGenerator::subschema_for::<Done>),
        errors: &[409, 503],
        handle: |server, user, request| Box::pin(people::settle(server, user, request)),
    },
    Operation {
        method: "POST",
        path: "/v1/users/{user}/reveal",
        name: "reveal",
        summary: "Gives the link behind a reference, for the user's eyes",
        body: Some(SchemaGenerator::subschema_for::<people::Hidden>),
        reply: Some(SchemaGenerator::subschema_for::<people::Revealed>),
        errors: &[503],
        handle: |server, user, request| Box::pin(people::reveal(server, user, request)),
    },
    Operation {
        method: "DELETE",
        path: "/v1/users/{user}",
        name: "eraseUser",
        summary: "Erases all that is stored for a user",
        body: None,
        reply: Some(SchemaGenerator::subschema_for::<Done>),
        errors: &[503],
        handle: |server, user, _| Box::pin(people::erase(server, user)),
    },
    Operation {
        method: "GET",
        path: "/healthz",
        name: "health",
        summary: "Succeeds while the process runs",
        body: None,
        reply: Some(SchemaGenerator::subschema_for::<Done>),
        errors: &[],
        handle: |_, _, _| Box::pin(async { json("{}") }),
    },
    Operation {
        method: "GET",
        path: "/readyz",
        name: "readiness",
        summary: "Succeeds if the store answers and the key is its own",
        body: None,
        reply: Some(SchemaGenerator::subschema_for::<Done>),
        errors: &[503],
        handle: |server, _, _| Box::pin(readiness(server)),
    },
    Operation {
        method: "GET",
        path: "/metrics",
        name: "metrics",
        summary: "Gives metrics for Prometheus",
        body: None,
        reply: None,
        errors: &[],
        handle: |server, _, _| {
            Box::pin(async move { Ok(reply::whole(StatusCode::OK, METRICS_TYPE, server.encoded_metrics())) })
        },
    },
    Operation {
        method: "GET",
        path: "/openapi.json",
        name: "openApi",
        summary: "Gives this document",
        body: None,
        reply: Some(SchemaGenerator::subschema_for::<serde_json::Map<String, serde_json::Value>>),
        errors: &[],
        handle: |_, _, _| Box::pin(async { json(openapi()) }),
    },
];

impl Operation {
    /// If `path` is this operation's, its user; empty for a route that has none.
    pub fn parameter_in(&self, path: &str) -> Option<String> {
        let Some((before, after)) = self.path.split_once("{user}") else {
            return (self.path == path).then(String::new);
        };
        let spelled = path.strip_prefix(before)?.strip_suffix(after)?;
        (!spelled.is_empty() && !spelled.contains('/')).then(|| percent_decoded(spelled).into_owned())
    }
}

async fn readiness(server: Arc<Server>) -> Outcome {
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    if server.is_stopping.load(Ordering::Relaxed) {
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"));
    }
    // Anyone may ask, so that must not take up the guard's threads.
    let turn = ONE_AT_A_TIME.lock().await;
    blocking(move || {
        let checked = (server.guard.store().check(), turn).0;
        server.metrics.store_up.set(checked.is_ok().into());
        checked?;
        json("{}")
    })
    .await
}
