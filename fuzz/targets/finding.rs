//! Finding URLs, and cleaning by what was found.
#![no_main]

use urlward_core::Source;
use urlward_core::json::{Json, quote};
use urlward_core::ledger::Conversation;
use urlward_core::policy::{Body, Context, Reading};
use urlward_core::reference::Reference;
use urlward_core::text::{links, links_within};
use urlward_core::tools::Trust;
use urlward_fuzz::POLICY;

fn clean(body: Body<'_>) -> String {
    let trust = Trust { in_text: Source::Quoted, ..Trust::all(Source::Connector) };
    let context = Context { trust, hides: true, conversation: &Conversation::default(), note: None };
    let mut reading = Reading::new(&POLICY, body, &context, &[]);
    reading.hidden().iter_mut().for_each(|hidden| hidden.reference = Some(Reference::from_bits(0)));
    reading.facts("tool", &context);
    reading.finish(body.text(), None, &[]).joined().into_owned()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let detector = POLICY.detector();
    let found: Vec<_> = links(text, &detector).collect();
    assert!(found.is_sorted_by(|one, next| one.range.end <= next.range.start), "URLs overlap");
    if let Some(cut) = text.rfind([' ', '"']) {
        let shares = [0..cut, cut..text.len()].map(|share| Vec::from_iter(links_within(text, share, &detector)));
        let is_same = shares.iter().flatten().map(|link| &link.range).eq(found.iter().map(|link| &link.range));
        assert!(is_same || shares[0].last().is_some_and(|last| last.range.end > cut), "shares differ from the whole");
    }
    let cleaned = clean(Body::Text(text));
    assert_eq!(cleaned == text, found.iter().all(|link| link.finding.is_none()), "only hidden URLs change");
    assert_eq!(clean(Body::Text(&cleaned)), cleaned, "cleaning twice changes nothing");
    let nested = quote(text);
    let nested = clean(Body::Json(Json::parse(&nested).unwrap()));
    let inner = Json::parse(&nested).expect("JSON stays valid").string().unwrap();
    if let Ok(json) = Json::parse(text) {
        Json::parse(&clean(Body::Json(json))).expect("JSON stays valid");
        Json::parse(&inner).expect("JSON inside a string stays valid");
    }
    POLICY.user_facts(text, &Conversation::default());
});
