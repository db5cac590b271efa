//! ResearchKit's three collections, with a `version` in each document that Rhea writes.

use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt, TryStreamExt};
use mongodb::{
    Client, Collection, Database,
    bson::{DateTime, Document, doc, serialize_to_bson, serialize_to_document},
    error::{Error, ErrorKind, WriteFailure},
    options::ClientOptions,
};
use serde_json::Value;

use super::{
    CONVERSATIONS_LISTED, Kind, Listed, MESSAGES_READ, Store, StoreError, Stored, Thread, VERSION, last_words,
};
use crate::runs::digest;

const DUPLICATE_KEY: i32 = 11000;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Mongo(Database);

fn stored<'a, T: 'a>(work: impl Future<Output = Result<T, Error>> + Send + 'a) -> Stored<'a, T> {
    work.map_err(|error| StoreError(crate::text::excerpt(&error.kind.to_string(), 300))).boxed()
}

/// One of ResearchKit's has no version.
fn unless_newer(found: Option<Value>) -> Result<Option<Value>, StoreError> {
    match found {
        Some(document) if document["version"].as_u64() > Some(VERSION) => {
            Err(StoreError("a newer Rhea wrote it".to_owned()))
        }
        found => Ok(found),
    }
}

/// A document without a `conversation_id` is the default one.
fn filter(Thread { project, conversation }: &Thread) -> Document {
    match &**conversation {
        "default" => doc! {"project_id": project, "conversation_id": {"$in": [conversation, null]}},
        _ => doc! {"project_id": project, "conversation_id": conversation},
    }
}

/// The collections have no unique index, so two first writes would make two documents, but for their common `_id`.
async fn upsert(collection: Collection<Value>, filter: Document, mut update: Document) -> Result<(), Error> {
    update.insert("$setOnInsert", doc! {"_id": digest(&[filter.to_string().as_bytes()])});
    update.insert("$max", doc! {"version": VERSION as i64});
    let write = async || collection.update_one(filter.clone(), update.clone()).upsert(true).await.map(drop);
    match write().await {
        Err(error) if matches!(&*error.kind, ErrorKind::Write(WriteFailure::WriteError(it)) if it.code == DUPLICATE_KEY) => {
            write().await
        }
        written => written,
    }
}

impl Mongo {
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        let connected = stored(async {
            let mut options = ClientOptions::parse(url).await?;
            options.server_selection_timeout.get_or_insert(PATIENCE);
            let client = Client::with_options(options)?;
            let database = client.default_database().unwrap_or_else(|| client.database("sharelatex"));
            database.run_command(doc! {"ping": 1}).await.map(|_| Self(database))
        });
        connected.await.map_err(|StoreError(why)| StoreError(format!("MONGODB_URL: {why}")))
    }

    fn documents(&self, kind: Kind) -> Collection<Value> {
        self.0.collection(if matches!(kind, Kind::Config) { "researchkitConfig" } else { "researchkitMemory" })
    }

    fn conversations(&self) -> Collection<Value> {
        self.0.collection("researchkitConversations")
    }
}

impl Store for Mongo {
    fn load<'a>(&'a self, kind: Kind, project: &'a str) -> Stored<'a, Option<Value>> {
        let found = async move {
            self.documents(kind).find_one(doc! {"project_id": project}).projection(doc! {"_id": 0}).await
        };
        stored(found).map(|found| unless_newer(found?)).boxed()
    }

    fn save<'a>(&'a self, kind: Kind, project: &'a str, document: Value) -> Stored<'a, ()> {
        stored(async move {
            let mut fields = serialize_to_document(&document)?;
            fields.remove("version");
            let update = doc! {"$set": fields, "$unset": {"api_key": "", "asta_api_key": ""}};
            upsert(self.documents(kind), doc! {"project_id": project}, update).await
        })
    }

    fn messages<'a>(&'a self, thread: &'a Thread) -> Stored<'a, Vec<Value>> {
        let latest = doc! {"_id": 0, "version": 1, "messages": {"$slice": -(MESSAGES_READ as i32)}};
        let found = stored(async move { self.conversations().find_one(filter(thread)).projection(latest).await });
        let messages = |mut document: Value| serde_json::from_value(document["messages"].take()).ok();
        found.map(move |found| Ok(unless_newer(found?)?.and_then(messages).unwrap_or_default())).boxed()
    }

    fn append<'a>(&'a self, thread: &'a Thread, message: Value) -> Stored<'a, ()> {
        stored(async move {
            let update = doc! {
                "$push": {"messages": serialize_to_bson(&message)?},
                "$set": {"conversation_id": &thread.conversation, "updated_at": DateTime::now()},
            };
            upsert(self.conversations(), filter(thread), update).await
        })
    }

    fn clear<'a>(&'a self, thread: &'a Thread) -> Stored<'a, ()> {
        stored(async move { self.conversations().delete_many(filter(thread)).await.map(drop) })
    }

    fn list<'a>(&'a self, project: &'a str) -> Stored<'a, Vec<Listed>> {
        let stages = [
            doc! {"$match": {"project_id": project}},
            doc! {"$project": {
                "_id": 0,
                "conversation_id": 1,
                "updated_at": {"$convert": {"input": "$updated_at", "to": "string", "onError": null}},
                "count": {"$size": {"$ifNull": ["$messages", []]}},
                "contents": {"$slice": ["$messages.content", -(MESSAGES_READ as i32)]},
            }},
            doc! {"$sort": {"updated_at": -1}},
            doc! {"$limit": CONVERSATIONS_LISTED as i32},
        ];
        let listed = |row: Value| Listed {
            conversation: row["conversation_id"].as_str().unwrap_or("default").to_owned(),
            updated_at: row["updated_at"].as_str().map(str::to_owned),
            count: row["count"].as_u64().unwrap_or_default(),
            last_words: row["contents"].as_array().and_then(|contents| last_words(contents.iter())),
        };
        stored(async move {
            self.conversations().aggregate(stages).with_type::<Value>().await?.map_ok(listed).try_collect().await
        })
    }
}
