//! A key's share of the workers. Its jobs are held in a consumer of their own, which lets out only so many at a time.
//! Any front passes those on to the queue, and acknowledges each when its run has ended.

use std::{collections::HashMap, io, time::Duration};

use async_nats::jetstream::{Message, consumer::PullConsumer};
use futures_util::StreamExt;
use tokio::time::sleep;

use super::{
    Broker,
    log::{Log, Step},
    order::{Order, Stage},
};
use crate::runs::{Owner, RunId};

const CONSUMER: &str = "share-";
const PAUSE: Duration = Duration::from_secs(1);

/// Returns the consumer of each owner that has a share. What is held for any other is let out at once.
pub async fn enforce(broker: &Broker, shares: &HashMap<Owner, usize>) -> io::Result<HashMap<String, PullConsumer>> {
    let earlier = broker
        .consumer_names()
        .await?
        .into_iter()
        .filter_map(|name| Some((name.strip_prefix(CONSUMER)?.to_owned(), -1)));
    let limits: HashMap<String, i64> =
        earlier.chain(shares.iter().map(|(owner, slots)| (owner.as_str().to_owned(), *slots as i64))).collect();
    let mut consumers = HashMap::new();
    for (owner, limit) in limits {
        let consumer =
            broker.consumer(&format!("{CONSUMER}{owner}"), &(Stage::Held.topics_of(&owner) + ".*"), limit).await?;
        tokio::spawn(pass_on_all(broker.without_giving_up(), consumer.clone()));
        consumers.extend((limit > 0).then_some((owner, consumer)));
    }
    Ok(consumers)
}

async fn pass_on_all(broker: Broker, consumer: PullConsumer) {
    loop {
        let Ok(mut batch) = consumer.batch().max_messages(1000).expires(2 * PAUSE).messages().await else {
            sleep(PAUSE).await;
            continue;
        };
        while let Some(message) = batch.next().await {
            let (Ok(message), broker) = (message, broker.clone()) else {
                sleep(PAUSE).await;
                break;
            };
            tokio::spawn(async move {
                match broker.holding(&message, pass_on(&broker, &message)).await {
                    Ok(()) => drop(message.ack().await),
                    Err(why) => tracing::warn!("{}: {why}", message.subject),
                }
            });
        }
    }
}

/// Doing it twice does no harm.
async fn pass_on(broker: &Broker, message: &Message) -> io::Result<()> {
    let payload = broker.payload_of(message).await?;
    let order = Order::read(&payload)?;
    let id = RunId::parse(&order.id).ok_or_else(|| io::Error::other("this is no run's id"))?;
    let mut log = Log::new(broker, &id);
    match log.last().await? {
        Some(Step::Ended(_)) => return Ok(()),
        Some(_) => {}
        None => drop(broker.append(&Stage::Queued.topic(&order.note.owner, &id), 0, "job", payload).await?),
    }
    let mut reader = log.read(true).await?;
    while reader.next().await?.is_some() {}
    Ok(())
}
