use std::{fmt::Write, fs::File, io::Read, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Called, Effect, Tool, ToolContext, ToolError, capture::Capture, mistake, read, result_chars};
use crate::{
    config::MinerUMode,
    documents::{DocumentError, PageRange, PdfPage, PdfText, Source},
    pool,
    text::head,
    web::Web,
};

pub struct ReadPdf(pub Arc<Web>);

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    /// Such as `3-7`
    pages: Option<String>,
    max_chars: Option<usize>,
    max_image_paths: Option<usize>,
}

struct Reading {
    path: String,
    pages: PageRange,
    max_chars: usize,
    max_figures: usize,
}

impl Tool for ReadPdf {
    const NAME: &str = "ReadPDF";
    const DESCRIPTION: &str = "Read a PDF file.";
    const EFFECT: Effect = Effect::Reads;
    type Arguments = Arguments;

    async fn call(&self, arguments: Arguments, context: &Arc<ToolContext>) -> Called {
        let pages = arguments.pages.filter(|pages| !pages.trim().is_empty() && pages != "all");
        let pages = pages.map_or(Ok(PageRange::all()), |pages| pages.parse()).or_else(mistake)?;
        let (path, file) = context.open(&arguments.path).await?;
        read::Read::claim(&path)?;
        let reading = Reading {
            path,
            pages,
            max_chars: result_chars(arguments.max_chars),
            max_figures: arguments.max_image_paths.unwrap_or(20).min(200),
        };
        let for_mineru = file.try_clone().map_err(|error| ToolError::Broken(error.to_string()))?;

        let local = context
            .worker()
            .pdf_text(Source::File(file), reading.pages.clone(), reading.max_chars, reading.max_figures)
            .await;
        let wants_mineru = match &local {
            Ok(pdf) => {
                pdf.is_damaged
                    || context.settings.mineru_mode == MinerUMode::Always
                    || 2 * pdf.pages.iter().filter(|page| page.may_be_scanned).count() > pdf.pages.len()
            }
            Err(error) => matches!(error, DocumentError::Damaged(why) if !why.contains("not a PDF")),
        };
        let mut note = String::new();
        if wants_mineru && self.0.mineru.is_some() {
            match self.ask_mineru(for_mineru, &reading, local.as_ref().ok().map(|pdf| pdf.page_count), context).await {
                Ok(text) => return Ok(text.into()),
                Err(why) => note = format!("\n[{why}.]"),
            }
        }
        match local {
            Ok(pdf) => context.blocking(move |context, _| Ok((reading.lay_out(&pdf, context) + &note).into())).await,
            Err(error) => Err(ToolError::unreadable(&reading.path, &error, &note)),
        }
    }
}

impl ReadPdf {
    async fn ask_mineru(
        &self,
        mut file: File,
        reading: &Reading,
        page_count: Option<u32>,
        context: &Arc<ToolContext>,
    ) -> Result<String, String> {
        let Some(mineru) = &self.0.mineru else { return Err(String::new()) };
        let load = move || {
            let mut bytes = Vec::new();
            std::io::Seek::rewind(&mut file).and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
        };
        let bytes = pool::run(load).await.flatten().map_err(|error| error.to_string())?;
        let pages =
            page_count.and_then(|count| reading.pages.within(1, count)).filter(|_| reading.pages != PageRange::all());
        let limit = context.at_most(context.settings.document_timeout);
        let parsed = tokio::time::timeout(
            limit,
            mineru.parse(bytes.into(), pages.map(|pages| pages.to_string()), reading.max_figures),
        )
        .await;
        let parsed = parsed
            .map_err(|_| format!("MinerU took over {:.0} s", limit.as_secs_f64()))?
            .map_err(|error| error.to_string())?;

        let mut markdown = parsed.markdown;
        for (link, bytes) in &parsed.pictures {
            markdown = context
                .outputs
                .save("figure", "jpg", bytes)
                .map_or(markdown.clone(), |path| markdown.replace(link, &path));
        }
        Ok(format!(
            "{}, read by MinerU:\n\n{}",
            reading.path,
            Capture::whole("document", &markdown, reading.max_chars, &context.outputs)
        ))
    }
}

impl Reading {
    fn lay_out(&self, pdf: &PdfText, context: &ToolContext) -> String {
        let (path, mut last) = (&self.path, 0);
        let mut text =
            format!("{path}: {} page(s). To see one as it looks, give ReadImage `{path}#page=N`.\n", pdf.page_count);
        text += pdf.warning();
        for page in &pdf.pages {
            last = page.number;
            let shown = head(&page.markdown, self.max_chars);
            let _ = writeln!(text, "\n--- Page {last} ---\n{shown}");
            if page.may_be_scanned {
                let _ = writeln!(
                    text,
                    "[Little or no text: the page may be scanned. Use ReadImage on `{path}#page={last}`.]"
                );
            } else if shown.len() < page.markdown.len() {
                text += "[The page is cut here. Raise max_chars.]\n";
            }
            if page.may_have_wrong_signs {
                let _ = writeln!(text, "[{} Use ReadImage on `{path}#page={last}`.]", PdfPage::WRONG_SIGNS);
            }
            for saved in page.figures.iter().filter_map(|png| context.outputs.save("figure", "png", &png.bytes())) {
                let _ = writeln!(text, "[Figure: {saved}]");
            }
        }
        text.extend(self.pages.within(last + 1, pdf.page_count).map(|rest| format!("[Go on with pages=\"{rest}\".]")));
        text
    }
}
