//! The doctor's lines.

use std::io::{self, Write};
use std::process::ExitCode;

use urlward_core::text::inert;

use crate::failure::{Failure, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Fine,
    /// A canary went through it and was stopped.
    Protected,
    /// Nothing guards it, which may be the person's choice.
    Open,
    /// It is installed and does not work.
    Broken,
    Untried,
    /// The host gives urlward no way to guard it.
    Gap,
    Note,
}

#[derive(Default)]
pub struct Report {
    has_begun: bool,
    broken: usize,
}

impl Report {
    pub fn heading(&mut self, title: &str) -> Outcome<()> {
        let gap = if std::mem::replace(&mut self.has_begun, true) { "\n" } else { "" };
        Ok(writeln!(io::stdout(), "{gap}{title}")?)
    }

    pub fn line(&mut self, status: Status, text: &str) -> Outcome<()> {
        self.broken += usize::from(status == Status::Broken);
        let label = match status {
            Status::Fine => "ok",
            Status::Protected => "protected",
            Status::Open => "UNGUARDED",
            Status::Broken => "BROKEN",
            Status::Untried => "not tried",
            Status::Gap => "gap",
            Status::Note => "note",
        };
        Ok(writeln!(io::stdout(), "  {label:<10} {}", inert(text))?)
    }

    pub fn finish(self) -> Outcome {
        match self.broken {
            0 => Ok(ExitCode::SUCCESS),
            1 => Err(Failure::new("1 check failed")),
            count => Err(Failure::new(format!("{count} checks failed"))),
        }
    }
}
