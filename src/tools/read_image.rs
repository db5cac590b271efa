use std::{
    io::{BufRead, BufReader, Cursor, Seek},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Called, Effect, Output, Tool, ToolContext, ToolError, mistake, read::Read};
use crate::{
    documents::{Source, picture},
    message::Image,
};

pub struct ReadImage;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
}

impl Tool for ReadImage {
    const NAME: &str = "ReadImage";
    const DESCRIPTION: &str = "Look at a picture file.";
    const EFFECT: Effect = Effect::Reads;
    type Arguments = Arguments;

    async fn call(&self, arguments: Arguments, context: &Arc<ToolContext>) -> Called {
        let (name, page) =
            match arguments.path.rsplit_once("#page=").and_then(|(name, page)| Some((name, page.parse().ok()?))) {
                Some((name, page)) => (name, Some(page)),
                None => (arguments.path.as_str(), arguments.path.to_lowercase().ends_with(".pdf").then_some(1)),
            };
        let (path, file) = context.open(name).await?;
        Read::claim(&path)?;
        let Some(page) = page else { return show(path, BufReader::with_capacity(1 << 16, file), context).await };
        let drawn =
            context.worker().pdf_page(Source::File(file), page, context.settings.image_max_edge.min(4096) as u32).await;
        let png = drawn.map_err(|error| ToolError::unreadable(&path, &error, ""))?;
        show(format!("{path}#page={page}"), Cursor::new(png), context).await
    }
}

async fn show(path: String, mut source: impl BufRead + Seek + Send + 'static, context: &Arc<ToolContext>) -> Called {
    let slot = picture::decoding_slot().await;
    let prepared = context.blocking(move |context, _| {
        let _slot = slot;
        Ok(picture::prepare(&mut source, &context.settings))
    });
    let picture =
        prepared.await?.or_else(|error| mistake(format!("`{path}` cannot be shown: {error}. For text, use Read.")))?;
    let mut text = format!("{path}: {}x{} pixels", picture.size.0, picture.size.1);
    if picture.sent_size != picture.size {
        text += &format!(", shown at {}x{}", picture.sent_size.0, picture.sent_size.1);
    }
    if picture.has_more_frames {
        text += ", only the first of its frames or pages";
    }
    if picture.contrast_stretched {
        text += ", 16-bit values scaled up to fill the range";
    }
    Ok(Output { images: vec![Image { path, data_url: picture.data_url }], ..(text + ". The picture follows.").into() })
}
