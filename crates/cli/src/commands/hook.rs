//! `urlward hook`

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use urlward::internal::{Hook, Owner};
use urlward::{Builder, Guard, Json, Refusal, Verdict};
use urlward_core::MAX_MESSAGE_BYTES;
use urlward_core::policy::Body;

use crate::caller;
use crate::failure::Outcome;
use crate::hosts::{Event, Host, Output, Payload, Reply};

/// The exit code by which every host blocks what it was about to do.
const BLOCK: u8 = 2;

/// Answer one event of a coding agent, from standard input
///
/// `urlward install` has the agent run this. You need not.
#[derive(clap::Args)]
#[command(after_help = "Example, in the agent's hook settings:\n  urlward hook claude-code")]
pub struct Args {
    /// The agent
    host: Host,
}

pub fn run(args: &Args, builder: impl Fn() -> Builder) -> Outcome {
    let mut input = Vec::new();
    let read = io::stdin().take(MAX_MESSAGE_BYTES as u64).read_to_end(&mut input).map_err(|error| error.to_string());
    let text = urlward_mcp::lines::text(&input);
    let answered = read.and_then(|_| Payload::read(args.host, &text)).and_then(|payload| {
        let reply = catch_unwind(AssertUnwindSafe(|| answer(&payload, &builder)));
        Ok(reply
            .unwrap_or_else(|_| Err("urlward has a bug, which should be reported".to_owned()))?
            .spelled_for(&payload))
    });
    match answered {
        Ok(reply) => reply.iter().try_for_each(|reply| writeln!(io::stdout(), "{reply}"))?,
        Err(why) => {
            let host = args.host.title();
            crate::logging::say(format_args!("unavailable: cannot check this event of {host} ({why}); tell the user"));
            return Ok(ExitCode::from(BLOCK));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn answer(payload: &Payload<'_>, builder: impl Fn() -> Builder) -> Result<Reply, String> {
    if payload.event == Event::Other {
        return Ok(Reply::Nothing);
    }
    let (guard, mistake) = match builder().open().map_err(|mistake| mistake.to_string()) {
        Ok(guard) => (guard, None),
        Err(mistake) if payload.event == Event::Call => {
            let why = format!("unavailable: urlward could not check this call, so tell the user: {mistake}.");
            return Ok(Reply::Deny(why));
        }
        // The default settings still hide tokens and note pasted links.
        Err(mistake) => match builder().settings("").open() {
            Ok(guard) => (guard, Some(mistake)),
            Err(_) if payload.event == Event::Result => return Err(mistake),
            Err(_) => return Ok(Reply::Warn(mistake)),
        },
    };
    let reply = translate(payload, &guard, mistake);
    guard.leave();
    reply
}

fn translate(payload: &Payload<'_>, guard: &Guard, mistake: Option<String>) -> Result<Reply, String> {
    let (host, named) = (caller::host(), urlward::internal::named_conversation());
    let hook = Hook {
        shares_parent: payload.host != Host::Cursor || named.is_some(),
        chat: guard.conversation(guard.local_user(), &named.or(payload.conversation()).unwrap_or(host.clone())),
        host: &host,
        is_running: caller::is_running,
    };
    let fault = hook.enter().err().map(|fault| fault.to_string());
    match payload.event {
        Event::Call => call(payload, &hook),
        Event::Result | Event::Failure => result(payload, &hook),
        Event::Prompt | Event::Start | Event::Other => {
            if payload.event == Event::Prompt {
                let (persons, others) = payload.prompt();
                persons.iter().for_each(|text| hook.prompt(text));
                hook.chat.model(&others);
            }
            Ok(mistake.or(fault).map_or(Reply::Nothing, Reply::Warn))
        }
    }
}

fn call(payload: &Payload<'_>, hook: &Hook<'_>) -> Result<Reply, String> {
    let call = payload.call()?;
    Ok(match hook.call(call.hooked(), payload.host.powers(&payload.event_name), &payload.cwd()) {
        Some(Verdict::Allow(allowed)) if allowed.arguments() != call.arguments.trim() => {
            Reply::Rewrite(allowed.arguments().to_owned())
        }
        Some(Verdict::Ask(question)) => Reply::Ask(asked(&question)),
        Some(Verdict::Refuse(refusal)) => Reply::Deny(refusal.to_string()),
        Some(Verdict::Allow(_)) | None => Reply::Nothing,
    })
}

/// The person reads this in the host's prompt, or else the model does, where nobody can be asked.
fn asked(question: &Refusal) -> String {
    let Some(request) = question.request() else { return question.to_string() };
    let (code, id) = (question.code(), request.id.short());
    format!("{code}: {}. The user can approve it here, or with `urlward allow {id}` in a terminal.", request.reason)
}

fn result(payload: &Payload<'_>, hook: &Hook<'_>) -> Result<Reply, String> {
    let (call, Some(output)) = (payload.call()?, Output::of(payload)) else { return Ok(Reply::Nothing) };
    let json = Json::parse(&output.json).map_err(|problem| problem.to_string())?;
    let is_built_in = matches!(call.hooked().owner, Owner::Host(_));
    let replaces = payload.event == Event::Result && !(payload.host == Host::Cursor && is_built_in);
    let cleaned = hook.result(call.hooked(), Body::Json(json), output.is_error, replaces);
    Ok(cleaned.map_or(Reply::Nothing, |cleaned| Reply::Replace(output.replaced_by(cleaned))))
}
