//! Where projects' settings, memories and conversations are kept.

mod files;
#[cfg(feature = "mongodb")]
mod mongo;

use std::path::Path;

use futures_util::future::BoxFuture;
use serde_json::Value;

const VERSION: u64 = 1;
/// Of a conversation, so many of the latest are read.
const MESSAGES_READ: usize = 60;
const CONVERSATIONS_LISTED: usize = 100;

pub type Stored<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

#[derive(Debug, thiserror::Error)]
#[error("the store failed: {0}")]
pub struct StoreError(pub String);

/// A project has one document of each.
#[derive(Clone, Copy)]
pub enum Kind {
    Config,
    Memory,
}

#[derive(Clone)]
pub struct Thread {
    pub project: String,
    pub conversation: String,
}

pub struct Listed {
    pub conversation: String,
    /// RFC 3339, in UTC.
    pub updated_at: Option<String>,
    pub count: u64,
    /// The latest message that has any.
    pub last_words: Option<String>,
}

pub trait Store: Send + Sync {
    fn load<'a>(&'a self, kind: Kind, project: &'a str) -> Stored<'a, Option<Value>>;

    /// In place of the one before.
    fn save<'a>(&'a self, kind: Kind, project: &'a str, document: Value) -> Stored<'a, ()>;

    fn messages<'a>(&'a self, thread: &'a Thread) -> Stored<'a, Vec<Value>>;

    /// Without reading first, so that no other writer's message is lost.
    fn append<'a>(&'a self, thread: &'a Thread, message: Value) -> Stored<'a, ()>;

    fn clear<'a>(&'a self, thread: &'a Thread) -> Stored<'a, ()>;

    /// The newest first.
    fn list<'a>(&'a self, project: &'a str) -> Stored<'a, Vec<Listed>>;
}

impl dyn Store {
    pub async fn open(mongodb_url: Option<&str>, folder: &Path) -> Result<Box<Self>, StoreError> {
        match mongodb_url {
            None => Ok(Box::new(files::Files::open(folder)?)),
            #[cfg(feature = "mongodb")]
            Some(url) => Ok(Box::new(mongo::Mongo::open(url).await?)),
            #[cfg(not(feature = "mongodb"))]
            Some(_) => Err(StoreError("MONGODB_URL is set, and this build lacks the feature `mongodb`".to_owned())),
        }
    }
}

fn last_words<'a>(contents: impl DoubleEndedIterator<Item = &'a Value>) -> Option<String> {
    contents.filter_map(Value::as_str).rfind(|content| !content.trim().is_empty()).map(str::to_owned)
}
