//! urlward's entries among a host's hooks.

use serde_json::{Value, json};

use super::{Document, own_subcommand};
use crate::failure::Outcome;
use crate::hosts::Host;

/// A hook waits at most 3 seconds at a time for a locked store.
const TIMEOUT_SECONDS: u32 = 30;
/// Cursor's shell and MCP calls go through events of their own, where it can ask.
const CURSOR_TOOLS: &str = "^(Read|Write|Edit|StrReplace|Delete|Grep|Glob|Task|WebFetch|WebSearch)$";

/// Each event, and whether a failure of its hook must block. A prompt must go through, so that the person can be told.
pub fn wanted_events(host: Host) -> Vec<(&'static str, bool)> {
    let [prompt, call, result] = host.events();
    let others: &[_] = match host {
        Host::ClaudeCode => &[("PostToolUseFailure", false), ("SessionStart", false)],
        Host::Codex | Host::Gemini => &[("SessionStart", false)],
        Host::Cursor => &[("beforeShellExecution", true), ("beforeMCPExecution", true)],
    };
    [&[(prompt, false), (call, true), (result, true)], others].concat()
}

fn entry(host: Host, event: &str, blocks: bool, command: &str) -> Value {
    let mut handler = match host {
        Host::Gemini => {
            json!({"name": "urlward", "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000})
        }
        Host::Cursor => json!({"command": command, "timeout": TIMEOUT_SECONDS}),
        Host::ClaudeCode | Host::Codex => json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}),
    };
    match host {
        Host::ClaudeCode | Host::Codex if blocks => handler["onFailure"] = "block".into(),
        Host::Cursor if blocks => handler["failClosed"] = true.into(),
        _ => {}
    }
    if event == "preToolUse" {
        handler["matcher"] = CURSOR_TOOLS.into();
    }
    if host == Host::Cursor { handler } else { json!({"hooks": [handler]}) }
}

pub(super) fn add(host: Host, command: &[String], document: &mut Document) -> Outcome<()> {
    let words = command.iter().map(String::as_str).chain(["hook", host.name()]);
    let mut command = words.map(for_shell).collect::<Vec<_>>().join(" ");
    // Gemini's shell on Windows is PowerShell, where a quoted word is only a string.
    if cfg!(windows) && host == Host::Gemini && command.starts_with('"') {
        command.insert_str(0, "& ");
    }
    if host == Host::Cursor && document.get(&["version"]).is_null() {
        document.set(&["version"], 1)?;
    }
    for (event, blocks) in wanted_events(host) {
        match own_handlers(document, event).first() {
            Some(path) => document.set(&[&as_path(path)[..], &["command"]].concat(), &*command)?,
            None => document.append(&["hooks", event], entry(host, event, blocks, &command))?,
        }
    }
    Ok(())
}

pub(super) fn remove(document: &mut Document, original: &Document) -> Outcome<()> {
    for event in document.keys(&["hooks"]) {
        for path in own_handlers(document, &event).iter().rev() {
            let path = as_path(path);
            let is_alone = path.len() == 3 || document.get(&path[..4]).as_array().is_some_and(|all| all.len() == 1);
            document.remove(if is_alone { &path[..3] } else { &path })?;
        }
        document.prune(&["hooks", &event], original)?;
    }
    Ok(())
}

/// The command of urlward's hook for `event`, and the matcher that narrows it, if any.
pub fn installed_hook(document: &Document, event: &str) -> Option<(Vec<String>, Option<String>)> {
    let path = own_handlers(document, event).into_iter().next()?;
    let matcher = document.get(&as_path(&path)[..3])["matcher"].as_str();
    let narrows = |matcher: &&str| !["", "*", ".*", CURSOR_TOOLS].contains(matcher);
    Some((command_of(document.get(&as_path(&path)))?, matcher.filter(narrows).map(str::to_owned)))
}

/// The path of each of urlward's handlers. Cursor's stand by themselves, and the others' in groups.
fn own_handlers(document: &Document, event: &str) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    for (index, entry) in document.get(&["hooks", event]).as_array().into_iter().flatten().enumerate() {
        let path = vec!["hooks".to_owned(), event.to_owned(), index.to_string()];
        for (inner, handler) in entry["hooks"].as_array().into_iter().flatten().enumerate() {
            found.extend(command_of(handler).map(|_| [&path[..], &["hooks".to_owned(), inner.to_string()]].concat()));
        }
        found.extend(command_of(entry).map(|_| path));
    }
    found
}

/// The words of a handler's command, if it is urlward's hook and nothing more.
pub(super) fn command_of(handler: &Value) -> Option<Vec<String>> {
    let words = shlex::split(handler["command"].as_str()?.trim_start_matches("& "))?;
    own_subcommand(&words).is_some_and(|at| words[at] == "hook" && words.len() == at + 2).then_some(words)
}

fn as_path(steps: &[String]) -> Vec<&str> {
    steps.iter().map(String::as_str).collect()
}

/// Windows hosts run hooks in bash, PowerShell or cmd. All take forward slashes and double quotes.
fn for_shell(word: &str) -> String {
    match word.replace('\\', "/") {
        _ if !cfg!(windows) => shlex::try_quote(word).unwrap_or_default().into_owned(),
        word if word.contains(|c: char| !c.is_alphanumeric() && !"/:._-".contains(c)) => format!("\"{word}\""),
        word => word,
    }
}
