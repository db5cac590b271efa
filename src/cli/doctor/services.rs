//! One real request to each configured service.

use futures_util::future::join_all;

use super::{Finding, Status};
use crate::web::{ServiceError, Trouble, Web};

const QUERY: &str = "attention is all you need";
const PAGE: &str = "https://example.com/";

pub async fn check(web: &Web) -> Vec<Finding> {
    let count = |found: usize| format!("{found} result(s)");
    let engines =
        web.engines.iter().map(async |it| judge(it.name(), it.search(QUERY).await.map(|found| count(found.len()))));
    let libraries =
        web.libraries.iter().map(async |it| judge(it.name(), it.search(QUERY).await.map(|found| count(found.len()))));
    let page = PAGE.parse().expect("a valid URL");
    let readers =
        web.readers.iter().map(async |it| judge(it.name(), it.ask(&page).await.map(|_| format!("read {PAGE}"))));
    let mineru =
        web.mineru.iter().map(async |it| judge("MinerU", it.check_token().await.map(|()| "took the token".to_owned())));
    let (mut findings, libraries, readers, mineru) =
        tokio::join!(join_all(engines), join_all(libraries), join_all(readers), join_all(mineru));
    if findings.is_empty() {
        let remedy = "Set SERPER_KEY, SEARXNG_BASE_URL, BRAVE_KEY or TAVILY_KEY.";
        findings.push(Finding::new("WebSearch", Status::Warn, "not offered: no search service is set", remedy));
    }
    findings.extend(libraries.into_iter().chain(readers).chain(mineru));
    findings
}

fn judge(name: &str, result: Result<String, ServiceError>) -> Finding {
    let error = match result {
        Ok(detail) => return Finding::ok(name, detail),
        Err(error) => error,
    };
    let (status, remedy) = match error.trouble {
        Trouble::BadKey => (Status::Fail, "Correct its key in the environment or .env, or remove it."),
        Trouble::Quota => (Status::Fail, "Add credit or a key, or wait for the allowance to renew."),
        Trouble::RateLimit => (Status::Warn, "Try again shortly. A key gives a higher rate."),
        Trouble::Unavailable => (Status::Fail, "Check the network, any proxy, and its *_BASE_URL setting."),
        Trouble::Refused => (Status::Fail, "Check its *_BASE_URL setting and the service's own set-up."),
    };
    Finding::new(name, status, error, remedy)
}
