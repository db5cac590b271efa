use std::{io::Cursor, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Called, Effect, Tool, ToolContext, ToolError,
    pages::Pages,
    read::{Window, lines},
};

pub struct WebFetch(pub Arc<Pages>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    url: String,
    start_line: Option<i64>,
    end_line: Option<i64>,
    max_chars: Option<usize>,
}

impl Tool for WebFetch {
    const NAME: &str = "WebFetch";
    const DESCRIPTION: &str = "Read a web page or online PDF as text.";
    const EFFECT: Effect = Effect::ReadsTheWeb;
    type Arguments = Arguments;

    async fn call(&self, arguments: Arguments, context: &Arc<ToolContext>) -> Called {
        let settings = &context.settings;
        let most = settings.fetch_max_chars as usize;
        let window = Window::new(
            arguments.start_line,
            arguments.end_line,
            Some(super::result_chars(arguments.max_chars).min(most)),
        )?;

        let (url, copy) = self
            .0
            .read(&arguments.url, !window.starts_at_the_top(), settings.fetch_timeout)
            .await
            .map_err(ToolError::Mistake)?;
        [&url, &copy.url].into_iter().for_each(|url| context.sources.name(url.as_str(), &copy.title));
        context
            .blocking(move |context, _| {
                let title = if copy.title.is_empty() { String::new() } else { format!("Title: {}\n", copy.title) };
                let mut text = format!("{title}URL: {}\nLines: {}\n", copy.url, copy.text.lines().count());
                let minutes = copy.fetched.elapsed().as_secs() / 60;
                text.extend((minutes > 0).then(|| format!("Fetched {minutes} min ago.\n")));
                if let Some((extension, bytes)) = copy.file.as_ref().filter(|_| window.starts_at_the_top()) {
                    let tools = if *extension == "pdf" { "ReadPDF and ReadImage" } else { "ReadImage" };
                    text.extend(
                        context
                            .outputs
                            .save("download", extension, bytes)
                            .map(|path| format!("Saved as {path}, for {tools}.\n")),
                    );
                }
                if !copy.text.is_empty() || copy.file.is_none() {
                    text += &format!("\n{}", lines(Cursor::new(&copy.text), &window).unwrap_or_default());
                }
                Ok(text.into())
            })
            .await
    }
}
