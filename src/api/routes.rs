//! Every route, declared once for the router and the OpenAPI document.

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    extract::{DefaultBodyLimit, MatchedPath, Request, State},
    handler::Handler,
    http::{HeaderValue, Method, StatusCode, Uri},
    middleware::{self, Next},
    response::Response,
    routing::{MethodRouter, on},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{
    ApiError, Server, access, chat, choices, downloads, files, json_response,
    page::Page,
    responses, runs, status, tool_routes,
    wire::{ChatRequest, ResponsesRequest},
};
use crate::tools::{Queries, Visits};

type Describe = fn(&mut SchemaGenerator) -> Schema;

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";
const BYTES: &str = "application/octet-stream";

struct Route {
    method: Method,
    path: &'static str,
    summary: &'static str,
    handler: MethodRouter<Arc<Server>>,
    body: Option<(&'static str, Describe)>,
    queries: Vec<Describe>,
    replies: &'static [&'static str],
    needs_no_key: bool,
}

fn all() -> Vec<Route> {
    use Method as M;
    let form: Describe = |_| {
        schemars::json_schema!({
            "type": "object",
            "properties": {"file": {"type": "string", "format": "binary"}, "purpose": {"type": "string"}},
            "required": ["file"],
        })
    };
    vec![
        route(M::POST, "/v1/chat/completions", "Run the agent", chat::complete)
            .taking::<ChatRequest>()
            .giving(&[JSON, EVENTS]),
        route(M::POST, "/v1/responses", "Run the agent", responses::create)
            .taking::<ResponsesRequest>()
            .giving(&[JSON, EVENTS]),
        route(M::POST, "/v1/responses/compact", "Summarise a conversation", responses::compact)
            .taking::<ResponsesRequest>(),
        route(M::GET, "/v1/responses/{id}", "Fetch or stream a response", responses::retrieve)
            .query::<responses::Retrieval>()
            .giving(&[JSON, EVENTS]),
        route(M::DELETE, "/v1/responses/{id}", "Delete a response and its run", responses::delete),
        route(M::POST, "/v1/responses/{id}/cancel", "Cancel a response", responses::cancel),
        route(M::GET, "/v1/responses/{id}/input_items", "List a response's input", responses::list_inputs)
            .query::<Page>(),
        route(M::GET, "/v1/runs", "List runs", runs::list).query::<Page>().query::<runs::Search>(),
        route(M::GET, "/v1/runs/{id}", "Inspect a run", runs::show),
        route(M::DELETE, "/v1/runs/{id}", "Delete a run", runs::delete),
        route(M::POST, "/v1/runs/{id}/cancel", "Cancel a run", runs::cancel),
        route(M::GET, "/v1/runs/{id}/events", "Follow a run's trace", runs::follow)
            .query::<runs::Following>()
            .giving(&[EVENTS]),
        route(M::GET, "/v1/runs/{id}/calls/{row}", "One request to the model, as it was sent", runs::call),
        route(M::POST, "/v1/traces/calls/{row}", "The same, of the trace in the body", runs::call_of_trace),
        route(M::GET, "/v1/runs/{id}/files", "List a run's workspace", downloads::list)
            .query::<Page>()
            .query::<downloads::FileFilter>(),
        route(M::GET, "/v1/runs/{id}/files/{*path}", "Download a file of a run", downloads::one).giving(&[BYTES]),
        route(M::GET, "/v1/runs/{id}/archive", "Download a run's workspace as ZIP", downloads::archive)
            .giving(&[BYTES]),
        Route {
            body: Some(("multipart/form-data", form)),
            ..route(M::POST, "/v1/files", "Upload a file", files::upload)
        },
        route(M::GET, "/v1/files", "List uploads", files::list).query::<Page>().query::<files::Filter>(),
        route(M::GET, "/v1/files/{id}", "Describe an upload", files::show),
        route(M::DELETE, "/v1/files/{id}", "Delete an upload", files::delete),
        route(M::GET, "/v1/files/{id}/content", "Download an upload", files::content).giving(&[BYTES]),
        route(M::GET, "/v1/models", "List the default model", status::list_models),
        route(M::GET, "/v1/models/{*label}", "Describe a model", status::show_model),
        route(M::GET, "/v1/profiles", "List the profiles that a request may choose", choices::profiles)
            .query::<choices::ForModel>(),
        route(M::GET, "/v1/folders", "List the folders that a request may choose", choices::folders)
            .query::<choices::Within>(),
        route(M::POST, "/search", "Search the web, with --tool-routes", tool_routes::search).taking::<Queries>(),
        route(M::POST, "/browse", "Sum up pages for a goal, with --tool-routes", tool_routes::browse)
            .taking::<Visits>(),
        route(M::GET, "/health", "Whether those two are on", tool_routes::health).open(),
        route(M::GET, "/metrics", "Metrics for Prometheus", status::metrics).giving(&["application/openmetrics-text"]),
        route(M::GET, "/v1/health", "The server's set-up", status::health).open(),
        route(M::GET, "/v1/ready", "Whether the server takes runs", status::ready).open(),
        route(M::GET, "/openapi.json", "This document", serve_document).open(),
    ]
}

/// Serve it with `Connection` as its connect info.
pub fn router(server: Arc<Server>) -> Router {
    let (open, guarded): (Vec<_>, Vec<_>) = all().into_iter().partition(|route| route.needs_no_key);
    let add = |router: Router<_>, route: Route| router.route(route.path, route.handler);
    let guarded = guarded
        .into_iter()
        .fold(Router::new(), add)
        .route_layer(middleware::from_fn_with_state(server.clone(), access::guard));
    open.into_iter()
        .fold(guarded, add)
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
        })
        .fallback(async |uri: Uri| {
            let routes = "/openapi.json lists the routes, such as /v1/chat/completions and /v1/responses";
            ApiError::new(StatusCode::NOT_FOUND, format!("there is no {}; {routes}", uri.path()))
        })
        // `read_body` has the limits.
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(server.clone(), account))
        .with_state(server)
}

/// Gives every reply an id, counts it, and logs it if it is a refusal. A run logs its own end.
async fn account(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let mut response = next.run(request).await;
    let (route, status) = (matched.as_ref().map_or("other", MatchedPath::as_str), response.status());
    server.runs.metrics.count_request(route, status.as_u16());
    if !response.headers().contains_key("x-request-id") {
        let id = format!("req_{:032x}", fastrand::u128(..));
        if !status.is_success() {
            tracing::info!(request = id, route, status = status.as_u16(), "refused");
        }
        response.headers_mut().extend(HeaderValue::try_from(id).map(|id| ("x-request-id".try_into().ok(), id)));
    }
    response
}

fn route<H: Handler<T, Arc<Server>>, T: 'static>(
    method: Method,
    path: &'static str,
    summary: &'static str,
    handler: H,
) -> Route {
    let handler = on(method.clone().try_into().expect("axum knows the usual methods"), handler);
    Route { method, path, summary, handler, body: None, queries: Vec::new(), replies: &[JSON], needs_no_key: false }
}

impl Route {
    fn taking<T: JsonSchema>(self) -> Self {
        Self { body: Some((JSON, SchemaGenerator::subschema_for::<T>)), ..self }
    }

    fn query<T: JsonSchema>(mut self) -> Self {
        self.queries.push(T::json_schema);
        self
    }

    fn giving(self, replies: &'static [&'static str]) -> Self {
        Self { replies, ..self }
    }

    fn open(self) -> Self {
        Self { needs_no_key: true, ..self }
    }

    fn operation(&self, schemas: &mut SchemaGenerator) -> Value {
        let in_path = self.path.split('/').filter_map(|segment| segment.strip_circumfix('{', '}'));
        let in_path = in_path.map(|name| json!({"name": name.trim_start_matches('*'), "in": "path", "required": true, "schema": {"type": "string"}}));
        let queries: Vec<Value> = self.queries.iter().map(|describe| describe(schemas).to_value()).collect();
        let in_query = queries.iter().filter_map(|query| query["properties"].as_object()).flatten();
        let parameters: Value = in_path
            .chain(in_query.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})))
            .collect();
        let content: Value = self.replies.iter().map(|kind| (*kind, json!({}))).collect();
        let error =
            json!({"description": "An error", "content": {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}});
        let mut operation = json!({
            "summary": self.summary,
            "parameters": parameters,
            "responses": {"200": {"description": self.summary, "content": content}, "default": error},
            "security": if self.needs_no_key { json!([]) } else { json!([{"key": []}, {}]) },
        });
        if let Some((kind, describe)) = self.body {
            operation["requestBody"] = json!({"required": true, "content": {kind: {"schema": describe(schemas)}}});
        }
        operation
    }
}

async fn serve_document() -> Response {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
        for route in all() {
            paths[route.path.replace('*', "")][route.method.as_str().to_lowercase()] = route.operation(&mut schemas);
        }
        let mut schemas = schemas.take_definitions(true);
        let text = json!({"type": ["string", "null"]});
        let error = json!({"type": "object", "required": ["message", "type"], "properties": {"message": text, "type": text, "param": text, "code": text}});
        schemas.insert(
            "Error".to_owned(),
            json!({"type": "object", "required": ["error"], "properties": {"error": error}}),
        );
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Rhea", "version": env!("CARGO_PKG_VERSION")},
            "paths": paths,
            "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        })
    });
    json_response(&*DOCUMENT)
}
