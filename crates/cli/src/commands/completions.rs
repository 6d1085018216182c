//! `urlward completions`

use std::io::{self, Write};
use std::process::ExitCode;

use clap_complete::Shell;

use crate::failure::Outcome;

/// Print the script that completes urlward's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  urlward completions bash > ~/.local/share/bash-completion/completions/urlward
  urlward completions fish > ~/.config/fish/completions/urlward.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: &Args, command: &clap::Command) -> Outcome {
    let shown = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).cloned();
    let mut command = clap::Command::new("urlward").args(command.get_arguments().cloned()).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "urlward", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
