//! `rhea doctor`: tries everything that a run depends on.

mod backend;
mod services;

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;

use super::flags::ServeFlags;
use crate::{
    config::{Folders, Reach, Settings},
    message::{Object, ToolCall},
    runs::equipment,
    sandbox::{Level, Sandboxes},
    text::excerpt,
    tools::{Additions, Catalogue, Preference, Selection, ToolContext, ToolError, mcp},
    web::Web,
    workspace::Workspace,
};

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Ok,
    /// Runs work, with less.
    Warn,
    Fail,
}

struct Host {
    directory: PathBuf,
    reach: Arc<Reach>,
    sandboxes: Arc<Sandboxes>,
}

struct Finding {
    check: String,
    status: Status,
    detail: String,
    remedy: String,
}

impl Finding {
    fn ok(check: &str, detail: impl ToString) -> Self {
        Self::new(check, Status::Ok, detail, "")
    }

    fn new(check: &str, status: Status, detail: impl ToString, remedy: &str) -> Self {
        Self { check: check.to_owned(), status, detail: detail.to_string(), remedy: remedy.to_owned() }
    }
}

pub fn run(flags: &ServeFlags) -> Result<ExitCode> {
    let settings = super::settings()?;
    let findings = tokio::runtime::Runtime::new()?.block_on(async {
        let (directory, flags) =
            (equipment::writable_folder("--api-runs-dir", &flags.service.api_runs_dir)?, &flags.agent);
        equipment::role_prompts(flags)?;
        let (reach, sandboxes) = equipment::confinement(flags, vec![directory.clone()], Vec::new())?;
        let (host, web) =
            (Host { directory, reach, sandboxes }, Arc::new(Web::new(&settings, flags.allow_private_fetch)));
        let mcp = mcp::connect(&flags.mcp_config).await?;
        let tools = mcp.iter().flat_map(|server| server.tools.iter().flatten()).cloned().collect();
        let absent = mcp.iter().filter(|it| it.tools.is_err()).map(|it| mcp::tool_name(&it.name, "")).collect();
        let profiles = equipment::profiles(
            flags,
            &settings,
            &host.sandboxes,
            &web,
            Additions { tools, absent, ..Additions::default() },
        )?;
        let profile = profiles.for_model(settings.model_name.as_deref().unwrap_or_default())?;
        let (model, sandbox, services) = tokio::join!(
            backend::check(&profile.settings),
            check_sandbox(host, &settings, &web),
            services::check(&web),
        );
        let model = model.into_iter().chain([Finding::ok("Profile", &profile.name)]);
        let mcp = mcp.into_iter().map(|server| match (format!("MCP {}", server.name), server.tools) {
            (check, Ok(tools)) => Finding::ok(&check, format!("{} tool(s)", tools.len())),
            (check, Err(why)) => Finding::new(
                &check,
                Status::Fail,
                why,
                "Check its entry in --mcp-config, and try its command or URL by hand.",
            ),
        });
        anyhow::Ok(model.chain([sandbox?]).chain(services).chain(mcp).collect::<Vec<_>>())
    })?;

    let width = findings.iter().map(|finding| finding.check.len()).max().unwrap_or_default();
    for Finding { check, status, detail, remedy } in &findings {
        let status = match status {
            Status::Ok => "ok",
            Status::Warn => "warn",
            Status::Fail => "FAIL",
        };
        println!("{check:width$}  {status:4}  {}", excerpt(detail, 500).replace(char::is_control, ""));
        if !remedy.is_empty() {
            println!("{:width$}        → {remedy}", "");
        }
    }
    Ok(if findings.iter().any(|finding| finding.status == Status::Fail) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// Runs a real command, in a folder that is then removed.
async fn check_sandbox(host: Host, settings: &Arc<Settings>, web: &Arc<Web>) -> Result<Finding> {
    let finding = |status, detail: &str, remedy| Ok(Finding::new("Sandbox", status, detail, remedy));
    let (level, gaps) = (host.sandboxes.abilities.level, host.sandboxes.abilities.gaps.join("; "));
    if level == Level::Unavailable {
        return finding(
            Status::Fail,
            &gaps,
            "Use a kernel with Landlock, or give --sandbox off to run commands unconfined.",
        );
    }
    let name = format!("doctor_{:016x}", fastrand::u64(..));
    let root = host.directory.join(&name);
    std::fs::create_dir(&root)?;
    let toolbox = Catalogue::new(Selection::Only(vec!["Bash".to_owned()]), &host.sandboxes, web, Additions::default())?
        .toolbox(&Preference::default())?;
    let workspace =
        Workspace::new(Folders::new(root.clone(), root.join("outputs"), host.sandboxes.scratch.join(name)), host.reach);
    let context = Arc::new(ToolContext::new(workspace, host.sandboxes, settings.clone()));
    let command =
        "touch a $TMPDIR/a && echo works; ls .. >/dev/null 2>&1 || echo confined; python3 -c 'print(\"python\")'";
    let arguments = Object::from_iter([("command".to_owned(), command.into())]);
    let called = toolbox.call(&ToolCall::new("", "Bash", arguments), &context).await;
    context.sandbox.close().await;
    std::fs::remove_dir_all(root)?;

    let said = called.map_or_else(ToolError::into_text, |output| output.text);
    let printed = |word| said.lines().any(|line| line == word);
    match level {
        _ if !printed("works") => finding(
            Status::Fail,
            &said,
            "Check that bash is installed, and that TMPDIR and --api-runs-dir are writable.",
        ),
        Level::Off => finding(Status::Warn, "off: commands can do all that this user can", "Leave out --sandbox off."),
        _ if !printed("confined") => finding(
            Status::Fail,
            "a command could list the runs directory",
            "Move --api-runs-dir out of the allowed folders.",
        ),
        _ if !printed("python") => finding(
            Status::Warn,
            "commands run, but python3 does not",
            "Install python3, or open its folder with --allow-read.",
        ),
        Level::Partial => finding(
            Status::Warn,
            &format!("commands can still {gaps}"),
            "A newer kernel that allows user namespaces closes these gaps.",
        ),
        _ => finding(Status::Ok, "commands run, fully confined", ""),
    }
}
