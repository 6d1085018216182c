//! `urlward log`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Seek, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use urlward::Guard;
use urlward::internal::Entry;
use urlward_core::present::tool_name;
use urlward_core::text::inert;

use crate::failure::{Failure, Outcome};
use crate::terminal::local_time;

const POLL: Duration = Duration::from_millis(200);

/// Show what was hidden, allowed and stopped
///
/// The trail names hosts, never URLs. It ends with a summary of what observe mode let through.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  urlward log --follow\n  urlward log --summary")]
pub struct Args {
    /// Keep showing entries as they are written
    #[arg(short, long)]
    follow: bool,

    /// Write each entry as a JSON object
    #[arg(long)]
    json: bool,

    /// Show only the summary of what observe mode would have stopped
    #[arg(long, conflicts_with_all = ["follow", "json"])]
    summary: bool,

    /// Show only the last N entries [default: 50, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,

    /// Show the entries of calls that held no URL, too [always so with --json]
    #[arg(long)]
    all: bool,
}

pub fn run(args: &Args, guard: &Guard) -> Outcome {
    let [older, current] = guard.audit().ok_or_else(|| Failure::new("this guard keeps no audit trail"))?.files();
    let mut tail = Tail::open(current)?;
    let mut entries = Tail::open(older)?.read()?;
    entries.extend(tail.read()?);
    let mut out = BufWriter::new(io::stdout().lock());
    let wanted = |entry: &&Entry| args.all || args.json || entry.rule.is_some() || entry.event != "call";
    let shown: Vec<_> = entries.iter().filter(wanted).collect();
    let last = if args.summary { 0 } else { args.last.unwrap_or(if args.json { usize::MAX } else { 50 }) };
    shown[shown.len().saturating_sub(last)..].iter().try_for_each(|entry| show(entry, args.json, &mut out))?;
    if !args.json && !args.follow {
        summarise(&entries, args.summary, shown.is_empty(), &mut out)?;
    }
    loop {
        out.flush()?;
        if !args.follow {
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(POLL);
        tail.follow()?.iter().filter(wanted).try_for_each(|entry| show(entry, args.json, &mut out))?;
    }
}

/// The conversation of the latest entry.
pub fn latest_conversation(guard: &Guard) -> Outcome<Option<String>> {
    let Some(audit) = guard.audit() else { return Ok(None) };
    let entries = Tail::open(audit.files()[1])?.read()?.into_iter().rev();
    let mut activity = entries
        .filter(|entry| matches!(&*entry.event, "call" | "result" | "image") && entry.user == guard.local_user());
    Ok(activity.next().map(|entry| entry.conversation))
}

fn show(entry: &Entry, json: bool, out: &mut impl Write) -> io::Result<()> {
    if json {
        return writeln!(out, "{}", serde_json::to_string(entry)?);
    }
    let decision = entry.would.as_ref().map_or(entry.decision.clone(), |would| format!("would {would}"));
    let actor = if entry.tool.is_empty() { inert(&entry.event) } else { tool_name(&entry.connector, &entry.tool) };
    let source = entry.source.as_ref().map(|source| format!("from {source}"));
    let request = entry.request.as_ref().map(|request| format!("[{request}]"));
    let details = [&entry.host, &entry.rule, &source, &entry.reference, &request].into_iter().flatten();
    let details = details.map(|detail| inert(detail)).collect::<Vec<_>>().join("  ");
    writeln!(out, "{}  {:<12} {actor}  {details}", local_time(entry.unix_ms / 1000), inert(&decision))
}

fn summarise(entries: &[Entry], asked: bool, is_empty: bool, out: &mut impl Write) -> io::Result<()> {
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for entry in entries {
        if let Some(would) = &entry.would {
            *counts
                .entry((would, entry.rule.as_deref().unwrap_or_default(), entry.host.as_deref().unwrap_or_default()))
                .or_default() += 1;
        }
    }
    match counts.values().sum::<usize>() {
        0 if asked => writeln!(out, "Observe mode has let nothing through that would have been stopped.")?,
        0 if is_empty => writeln!(out, "No URL has been hidden or checked yet.")?,
        0 => {}
        total => writeln!(
            out,
            "{}URLs that observe mode let through and would have stopped: {total}",
            if asked { "" } else { "\n" }
        )?,
    }
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    rows.iter().try_for_each(|((would, rule, host), count)| {
        writeln!(out, "{count:>6}  {:<7}{:<22}{}", inert(would), inert(rule), inert(host))
    })
}

/// A file of entries, read from where the last read stopped.
struct Tail<'a> {
    path: &'a Path,
    reader: Option<BufReader<File>>,
    /// A line that its writer has not finished.
    partial: Vec<u8>,
}

impl<'a> Tail<'a> {
    fn open(path: &'a Path) -> Outcome<Self> {
        let reader = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            opened => Some(opened.map_err(|error| Failure::new(format!("cannot read {}: {error}", path.display())))?),
        };
        Ok(Self { path, reader: reader.map(BufReader::new), partial: Vec::new() })
    }

    fn read(&mut self) -> Outcome<Vec<Entry>> {
        let mut entries = Vec::new();
        while let Some(reader) = &mut self.reader
            && reader.read_until(b'\n', &mut self.partial)? > 0
            && self.partial.ends_with(b"\n")
        {
            // A line that a full disk cut short is skipped.
            entries.extend(serde_json::from_slice::<Entry>(&std::mem::take(&mut self.partial)).ok());
        }
        entries.retain(|entry| !entry.user.starts_with(super::doctor::USER_PREFIX));
        if entries.iter().any(|entry| entry.format > Entry::FORMAT) {
            return Err(Failure::new(format!(
                "{} was written by a newer urlward; upgrade this one",
                self.path.display()
            )));
        }
        Ok(entries)
    }

    /// Reads on, and moves to the new file once the old one has been put aside.
    fn follow(&mut self) -> Outcome<Vec<Entry>> {
        let position = self.reader.as_mut().map(Seek::stream_position).transpose()?;
        let replaced = position.is_none_or(|position| self.path.metadata().is_ok_and(|now| now.len() < position));
        let mut entries = self.read()?;
        if replaced {
            *self = Self::open(self.path)?;
            entries.extend(self.read()?);
        }
        Ok(entries)
    }
}
