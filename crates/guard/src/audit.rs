//! The audit trail: a line of JSON for each decision and hiding. It names hosts and never URLs,
//! so it needs no key and can be read or shipped as it is.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use urlward_core::policy::{Hidden, Ruling, shown_host_of, shown_name};

use crate::guard::now;
use crate::{Conversation, Tool, Verdict};

/// At this size the file replaces the older of the two.
const FILE_BYTES: u64 = 8 << 20;

/// One line.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "docs/approvals.md describes the fields")]
pub struct Entry {
    pub format: u32,
    pub unix_ms: u64,
    pub event: String,
    pub decision: String,
    pub user: String,
    pub conversation: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub connector: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// What enforcing would have decided, in observe mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would: Option<String>,
}

impl Entry {
    /// The format that this release writes.
    pub const FORMAT: u32 = 1;
}

/// The trail's two files.
pub struct Audit {
    current: PathBuf,
    older: PathBuf,
    file: Mutex<Option<File>>,
}

impl Audit {
    pub(crate) fn in_folder(folder: &Path) -> Self {
        Self { current: folder.join("audit.jsonl"), older: folder.join("audit.1.jsonl"), file: Mutex::new(None) }
    }

    /// The older file and the current one. Either may be missing.
    pub fn files(&self) -> [&Path; 2] {
        [&self.older, &self.current]
    }

    /// Takes a user's lines out, in place, since other processes hold the current file open.
    pub(crate) fn erase(&self, user: &str) -> io::Result<()> {
        let (_one_writer, name) = (self.file.lock(), shown_name(user));
        let is_others = |line: &&[u8]| serde_json::from_slice::<Entry>(line).is_ok_and(|entry| entry.user != name);
        for path in self.files().into_iter().filter(|path| path.exists()) {
            let all = fs::read(path)?;
            let kept = all.split_inclusive(|&byte| byte == b'\n').filter(is_others).collect::<Vec<_>>().concat();
            if kept.len() < all.len() {
                fs::write(path, kept)?;
            }
        }
        Ok(())
    }

    fn write(&self, entries: impl Iterator<Item = Entry>) {
        static WARNED: Once = Once::new();
        let mut lines = Vec::new();
        for entry in entries {
            if serde_json::to_writer(&mut lines, &entry).is_ok() {
                lines.push(b'\n');
            }
        }
        if !lines.is_empty()
            && let Err(error) = self.append(&lines)
        {
            WARNED.call_once(|| log::warn!("cannot write the audit trail {}: {error}", self.current.display()));
        }
    }

    /// One write in append mode, so that the lines of several processes do not mix.
    fn append(&self, lines: &[u8]) -> io::Result<()> {
        let mut slot = self.file.lock();
        let mut file = slot.take().map_or_else(|| self.open(), Ok)?;
        if file.metadata()?.len() >= FILE_BYTES {
            // Whoever holds the full file's lock moves it aside, unless another already has.
            file.lock()?;
            if fs::metadata(&self.current).is_ok_and(|current| current.len() >= FILE_BYTES) {
                fs::rename(&self.current, &self.older)?;
            }
            file = self.open()?;
        }
        slot.insert(file).write_all(lines)
    }

    fn open(&self) -> io::Result<File> {
        urlward_store::create_private_dir(self.current.parent().unwrap_or(Path::new(".")))?;
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        // Windows locks a file only if it is open for reading or writing, not just appending.
        options.create(true).read(true).append(true).open(&self.current)
    }
}

impl Conversation {
    fn entry(&self, event: &str, decision: &str, tool: Tool<'_>) -> Entry {
        Entry {
            format: Entry::FORMAT,
            unix_ms: now().as_millis() as u64,
            event: event.to_owned(),
            decision: decision.to_owned(),
            user: shown_name(&self.user),
            conversation: shown_name(&self.id),
            connector: shown_name(tool.connector),
            tool: shown_name(tool.name),
            ..Entry::default()
        }
    }

    pub(crate) fn audit_call(&self, tool: Tool<'_>, verdict: &Verdict<'_>, rulings: &[Ruling]) {
        self.guard.count(verdict.decision());
        let Some(audit) = self.guard.audit() else { return };
        let mut entry = self.entry("call", verdict.decision(), tool);
        if let Some(refusal) = verdict.refusal() {
            (entry.rule, entry.code) = (Some(refusal.rule().to_owned()), Some(refusal.code().to_string()));
            entry.request = refusal.request().map(|request| request.id.short());
        }
        // For a stopped call, only the URLs that stopped it.
        let mut decisive =
            rulings.iter().filter(|ruling| ruling.stop.is_some() == verdict.refusal().is_some()).peekable();
        let plain = decisive.peek().is_none().then(|| entry.clone());
        audit.write(decisive.take(100).map(|ruling| about(ruling, entry.clone())).chain(plain));
    }

    pub(crate) fn audit_images(&self, rulings: &[Ruling]) {
        let Some(audit) = self.guard.audit() else { return };
        let entry = |ruling: &Ruling| {
            self.entry("image", if ruling.stop.is_some() { "refuse" } else { "allow" }, Tool::new(""))
        };
        audit.write(rulings.iter().take(1000).map(|ruling| about(ruling, entry(ruling))));
    }

    /// `otherwise` is the decision for a URL that has no reference.
    pub(crate) fn audit_hidden(&self, tool: Tool<'_>, hidden: &[Hidden], otherwise: &str) {
        let decision = |hidden: &Hidden| if hidden.reference.is_some() { "hide" } else { otherwise };
        hidden.iter().for_each(|hidden| self.guard.count(decision(hidden)));
        let Some(audit) = self.guard.audit() else { return };
        audit.write(hidden.iter().map(|hidden| Entry {
            host: shown_host_of(hidden.url.reveal()),
            source: Some(hidden.source.name().to_owned()),
            rule: Some(hidden.rule.to_owned()),
            reference: hidden.reference.map(|reference| reference.to_string()),
            ..self.entry("result", decision(hidden), tool)
        }));
    }

    /// Notes something that the person did, or that a built-in tool refused after the call was allowed.
    #[doc(hidden)]
    pub fn audit(&self, event: &str, decision: &str, tool: Tool<'_>, details: impl FnOnce(Entry) -> Entry) {
        if let Some(audit) = self.guard.audit() {
            audit.write(std::iter::once(details(self.entry(event, decision, tool))));
        }
    }
}

fn about(ruling: &Ruling, entry: Entry) -> Entry {
    let rule = ruling.stop.or(ruling.observed);
    Entry {
        host: ruling.host.clone(),
        source: ruling.origin.as_ref().map(|(source, _)| source.name().to_owned()),
        rule: Some(rule.map_or(ruling.passed_as, |rule| rule.name()).to_owned()),
        code: rule.map(|rule| rule.code().to_string()),
        reference: ruling.reference.map(|reference| reference.to_string()),
        would: ruling.observed.map(|rule| if rule.asks() { "ask" } else { "refuse" }.to_owned()),
        ..entry
    }
}
