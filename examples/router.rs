//! Rhea's API inside another axum app, at `http://127.0.0.1:3000/agent/v1`.

use axum::{Router, routing::get};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rhea::init();
    tokio::runtime::Runtime::new()?.block_on(async {
        let agent = rhea::Agent::builder().instructions("Be brief.").router("./api_runs").await?;
        let app = Router::new().route("/", get(async || "The rest of the app")).nest("/agent", agent);

        let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
        axum::serve(listener, app.into_make_service_with_connect_info::<rhea::Connection>()).await?;
        Ok(())
    })
}
