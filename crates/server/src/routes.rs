//! From a request to its handler: its origin, its route, and who may use that.

use std::sync::Arc;
use std::time::Instant;

use http::StatusCode;
use http::header::{ALLOW, ORIGIN};
use urlward_core::address::Parts;

use crate::api::OPERATIONS;
use crate::identity::Identity;
use crate::reply::{Outcome, Problem, Request, Response};
use crate::{Server, mcp};

pub async fn respond(server: &Arc<Server>, request: Request) -> Response {
    let (began, mut route) = (Instant::now(), "unknown");
    let response = handle(server, request, &mut route).await.unwrap_or_else(Problem::into_response);
    let (status, seconds) = (response.status().as_u16(), began.elapsed().as_secs_f64());
    server.metrics.answered(route, status, seconds);
    // The path is not logged, since a caller could put anything there.
    let level = if status >= 400 { log::Level::Info } else { log::Level::Debug };
    log::log!(level, route, status, seconds; "request");
    response
}

async fn handle(server: &Arc<Server>, request: Request, route: &mut &'static str) -> Outcome {
    check_origin(server, &request)?;
    let path = request.uri().path().to_owned();
    if let Some(name) = path.strip_prefix("/mcp/") {
        *route = "/mcp/{name}";
        let identity = server.credentials.identify(request.headers()).await?;
        return mcp::handle(server, &identity, name.trim_end_matches('/'), request).await;
    }
    let here: Vec<_> =
        OPERATIONS.iter().filter_map(|operation| Some((operation, operation.parameter_in(&path)?))).collect();
    *route = here.first().map_or(route, |(operation, _)| operation.path);
    if path.starts_with("/v1/") && !matches!(server.credentials.identify(request.headers()).await?, Identity::Service) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "a user's token reaches only /mcp; this needs the service token",
        ));
    }
    match here.iter().find(|(operation, _)| operation.method == request.method().as_str()) {
        Some((operation, parameter)) => (operation.handle)(Arc::clone(server), parameter.clone(), request).await,
        None if here.is_empty() => Err(Problem::new(StatusCode::NOT_FOUND, "no such route; /openapi.json lists them")),
        None => {
            let methods = here.iter().map(|(operation, _)| operation.method).collect::<Vec<_>>().join(", ");
            Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes {methods}"))
                .with(ALLOW, &methods))
        }
    }
}

/// Keeps a web page from reaching a server on its visitor's network.
fn check_origin(server: &Server, request: &Request) -> Outcome<()> {
    let is_allowed = |origin: &str| {
        let host = Parts::of(origin).and_then(|parts| parts.parsed_host());
        let is_local =
            host.is_some_and(|host| host.name() == "localhost" || host.address().is_some_and(|it| it.is_loopback()));
        let mut listed = server.settings().allowed_origins.iter();
        (is_local && server.is_on_loopback)
            || listed.any(|listed| listed.trim_end_matches('/').eq_ignore_ascii_case(origin))
    };
    if request.headers().get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_allowed)) {
        return Ok(());
    }
    Err(Problem::new(StatusCode::FORBIDDEN, "this Origin is not in server.allowed_origins"))
}
