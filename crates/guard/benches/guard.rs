//! The guard in a running process, on its real store. Run it with `cargo bench -p urlward`.
#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

use std::sync::atomic::{AtomicUsize, Ordering};

use divan::Bencher;
use urlward::{Conversation, Guard, Json, Tool, Verdict};

fn main() {
    divan::main();
}

fn open() -> (tempfile::TempDir, Conversation) {
    let home = tempfile::tempdir().unwrap();
    let guard = Guard::builder().settings("[budget]\nfetches_per_turn = 1000000000").home(home.path()).open().unwrap();
    let chat = guard.conversation("user", "chat");
    chat.user("Hello");
    (home, chat)
}

fn url(n: usize) -> String {
    format!("https://docs{}.example.com/guide/section-{n}/page?lang=en", n % 50)
}

fn decide(bencher: Bencher<'_, '_>, path: &str, allowed: bool) {
    let (_home, chat) = open();
    for batch in 0..100 {
        let urls: Vec<_> = (batch * 1000..(batch + 1) * 1000).map(url).collect();
        chat.result(Tool::new("list_docs"), Json::parse(&serde_json::to_string(&urls).unwrap()).unwrap());
    }
    let next = AtomicUsize::new(0);
    let arguments = || format!(r#"{{"url":"{}{path}"}}"#, url(next.fetch_add(7919, Ordering::Relaxed) % 100_000));
    bencher.with_inputs(arguments).bench_refs(|arguments| {
        assert_eq!(
            matches!(chat.call(Tool::new("fetch"), Json::parse(arguments).unwrap()), Verdict::Allow(_)),
            allowed
        );
    });
}

#[divan::bench(sample_count = 5000)]
fn allow_with_100_000_urls_seen(bencher: Bencher<'_, '_>) {
    decide(bencher, "", true);
}

#[divan::bench(sample_count = 5000)]
fn refuse_with_100_000_urls_seen(bencher: Bencher<'_, '_>) {
    decide(bencher, "&d=seoul", false);
}
