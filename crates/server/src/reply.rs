//! Responses, and the errors that become them.

use std::convert::Infallible;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderName, HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use urlward::internal::StoreError;
use urlward_core::json::quote;

pub const JSON: &str = "application/json";

pub type Request = http::Request<hyper::body::Incoming>;
pub type Response = http::Response<UnsyncBoxBody<Bytes, Infallible>>;
pub type Outcome<T = Response> = Result<T, Problem>;

/// Why a request fails. Its message names the cause and the next step, and quotes nothing of the request.
pub struct Problem {
    status: StatusCode,
    message: String,
    header: Option<Box<(HeaderName, HeaderValue)>>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), header: None }
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn too_many(message: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, message).with(RETRY_AFTER, "1")
    }

    pub fn with(self, name: HeaderName, value: &str) -> Self {
        Self { header: HeaderValue::try_from(value).ok().map(|value| (name, value).into()), ..self }
    }

    pub fn into_response(self) -> Response {
        let mut response = whole(self.status, JSON, format!(r#"{{"error":{}}}"#, quote(&self.message)));
        response.headers_mut().extend(self.header.map(|header| *header));
        response
    }
}

impl From<StoreError> for Problem {
    fn from(fault: StoreError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, fault.to_string())
    }
}

pub fn json(body: impl Into<Bytes>) -> Outcome {
    Ok(whole(StatusCode::OK, JSON, body))
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub fn whole(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    with_body(status, kind, Full::new(body.into()).boxed_unsync())
}

pub fn with_body(status: StatusCode, kind: &'static str, body: UnsyncBoxBody<Bytes, Infallible>) -> Response {
    let mut response = empty(status).map(|_| body);
    // A reply may hold a restored URL.
    let headers = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-store")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
