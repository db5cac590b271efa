use std::{io::BufReader, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Called, Effect, Output, Tool, ToolContext, mistake};
use crate::{documents::picture, message::Image, workspace::Intent};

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
        let slot = picture::decoding_slot().await;
        context
            .blocking(move |context, _| {
                let _slot = slot;
                let place = context.workspace.locate(&arguments.path, Intent::Read)?;
                let path = place.shown();
                let picture = picture::prepare(BufReader::with_capacity(1 << 16, place.open()?), &context.settings)
                    .or_else(|error| mistake(format!("`{path}` cannot be shown: {error}. For text, use Read.")))?;
                let mut text = format!("{path}: {}x{} pixels", picture.size.0, picture.size.1);
                if picture.sent_size != picture.size {
                    text += &format!(", shown at {}x{}", picture.sent_size.0, picture.sent_size.1);
                }
                if picture.contrast_stretched {
                    text += ", 16-bit values scaled up to fill the range";
                }
                Ok(Output {
                    image: Some(Image { path, data_url: picture.data_url }),
                    ..(text + ". The picture follows.").into()
                })
            })
            .await
    }
}
