//! The OpenAPI document, from the table of operations and their types.

use http::StatusCode;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::{METRICS_TYPE, OPERATIONS, Operation};
use crate::reply::JSON;

/// Why a request failed, and what to do.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes")]
struct Problem {
    error: String,
}

/// The document, as JSON.
pub fn openapi() -> String {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    for operation in &OPERATIONS {
        paths[operation.path][operation.method.to_lowercase()] = described(operation, &mut schemas);
    }
    let about = "The gateways at /mcp/NAME speak MCP's Streamable HTTP transport, and are not described here.";
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "urlward", "version": env!("CARGO_PKG_VERSION"), "description": about},
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": {"serviceToken": {"type": "http", "scheme": "bearer"}},
        },
    });
    format!("{document:#}")
}

fn described(operation: &Operation, schemas: &mut SchemaGenerator) -> Value {
    let content = match operation.reply {
        Some(reply) => json!({JSON: {"schema": reply(schemas)}}),
        None => json!({METRICS_TYPE: {"schema": {"type": "string"}}}),
    };
    let responses = json!({"200": {"description": "OK", "content": content}});
    let mut described = json!({"operationId": operation.name, "summary": operation.summary, "responses": responses});
    let mut errors = [&[403], operation.errors].concat();
    if operation.path.starts_with("/v1/") {
        described["security"] = json!([{"serviceToken": []}]);
        errors.extend([401, 429]);
    }
    if operation.path.contains("{user}") {
        let schema = json!({"type": "string", "minLength": 1});
        described["parameters"] = json!([{"name": "user", "in": "path", "required": true, "schema": schema}]);
        errors.push(404);
    }
    if let Some(body) = operation.body {
        described["requestBody"] = json!({"required": true, "content": {JSON: {"schema": body(schemas)}}});
        errors.extend([400, 408, 413]);
    }
    errors.sort_unstable();
    for status in errors {
        let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        let content = json!({JSON: {"schema": schemas.subschema_for::<Problem>()}});
        described["responses"][status.to_string()] = json!({"description": reason, "content": content});
    }
    described
}
