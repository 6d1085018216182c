//! `urlward tools`

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use serde_json::{Value, json};
use urlward::{Conversation, Guard, Json};
use urlward_core::present::tool_name;
use urlward_core::text::inert;
use urlward_core::tools::{Basis, Listed, OWN_CONNECTOR, Pins};

use crate::failure::{Failure, Outcome};
use crate::peer::{Peer, own_path};

/// List the tools that take URLs, with each argument's role and each tool's source
///
/// With a command it starts that server and lists its tools. Without one it lists the built-in
/// tools, and those that your wrapped servers have listed before.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  urlward tools
  urlward tools --pin --file pins.toml --name files -- npx -y some-server
  urlward tools --check --file pins.toml --name files -- npx -y some-server")]
pub struct Args {
    /// Write the list to the pins file, for review
    #[arg(long)]
    pin: bool,

    /// Fail with a diff if a tool that takes a URL has appeared, changed or gone since --pin
    #[arg(long, conflicts_with = "pin")]
    check: bool,

    /// The pins file [default: pins.toml beside the settings, the only one that assigns roles]
    #[arg(long)]
    file: Option<PathBuf>,

    /// The connector's name [default: from the command]
    #[arg(long)]
    name: Option<String>,

    /// A server's command
    #[arg(value_name = "CMD", last = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args, guard: &Guard, scratch: &Guard, config: Option<&Path>) -> Outcome {
    let listed = if args.command.is_empty() {
        recorded(args, guard)?
    } else {
        live(args, &scratch.conversation("", ""), config)?
    };
    let default = guard.home().map(|home| urlward::internal::pins_beside(&home.config));
    let file = args.file.clone().or(default).unwrap_or_default();
    let mut out = io::stdout();
    if args.pin {
        let text = read(&file)?.unwrap_or_default().with(&listed);
        file.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(&file, text)
            .map_err(|error| Failure::new(format!("cannot write {}: {error}", file.display())))?;
        writeln!(out, "Pinned in {}. Review it.", file.display())?;
    } else if args.check {
        let pins = read(&file)?
            .ok_or_else(|| Failure::new(format!("{} does not exist; write it with --pin", file.display())))?;
        let differences = pins.differences(&listed);
        differences.iter().try_for_each(|line| writeln!(out, "{}", inert(line)))?;
        if !differences.is_empty() {
            return Err(Failure::new("the tools that take URLs have changed; review them, and run --pin again"));
        }
        writeln!(out, "The tools that take URLs are as pinned.")?;
    } else {
        listed.iter().try_for_each(|tool| show(tool, &mut out))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn recorded(args: &Args, guard: &Guard) -> Outcome<Vec<Listed>> {
    let person = guard.conversation(guard.local_user(), "");
    person.define(OWN_CONNECTOR, Json::parse(&urlward_mcp::tool_definitions()).map_err(io::Error::other)?);
    Ok(person
        .listed_tools()?
        .into_iter()
        .filter(|tool| args.name.as_ref().is_none_or(|name| *name == tool.connector))
        .collect())
}

/// Asks a server for its tools, through the gateway so that it is started and ended the same way.
fn live(args: &Args, scratch: &Conversation, config: Option<&Path>) -> Outcome<Vec<Listed>> {
    let name = args.name.clone().unwrap_or_else(|| urlward_mcp::connector_name(&args.command));
    let mut gateway = Command::new(own_path()?);
    gateway.args(config.into_iter().flat_map(|file| [Path::new("--config"), file]));
    let mut server = Peer::start(gateway.args(["wrap", "--name", &name, "--"]).args(&args.command))?;
    let (mut tools, mut page) = (Vec::new(), json!({}));
    for _ in 0..1000 {
        let mut result = server.request("tools/list", page)?["result"].take();
        tools.append(result["tools"].as_array_mut().ok_or_else(|| Failure::new("the server gave no list of tools"))?);
        let Some(cursor) = result["nextCursor"].as_str() else { break };
        page = json!({"cursor": cursor});
    }
    scratch.define(&name, Json::parse(&Value::from(tools).to_string()).map_err(io::Error::other)?);
    Ok(scratch.listed_tools()?)
}

fn read(file: &Path) -> Outcome<Option<Pins>> {
    let problem = |problem: String| Failure::new(format!("{}: {problem}", file.display()));
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => Pins::parse(&text.map_err(|error| problem(error.to_string()))?)
            .map(Some)
            .map_err(|error| problem(error.to_string())),
    }
}

fn show(tool: &Listed, out: &mut impl Write) -> io::Result<()> {
    let why = |basis: Basis, inferred: &'static str| match basis {
        Basis::Settings => "from the settings",
        Basis::Pin => "pinned",
        Basis::Known => "a known tool",
        Basis::Inferred | Basis::Nothing => inferred,
    };
    let (whole, in_text, basis) = tool.source;
    let source = if whole == in_text {
        whole.name().to_owned()
    } else {
        format!("{}, or {} inside text", whole.name(), in_text.name())
    };
    writeln!(
        out,
        "{}\n  source   {source} ({})",
        tool_name(&tool.connector, &tool.tool),
        why(basis, "from its name and arguments")
    )?;
    tool.arguments.iter().try_for_each(|(path, role, basis)| {
        writeln!(
            out,
            "  {:<8} {} ({})",
            role.name(),
            inert(&path.0.join(".")),
            why(*basis, "from its name or format, and the tool's")
        )
    })
}
