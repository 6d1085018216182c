//! Credentials in outgoing URLs.

use data_encoding::{BASE32, BASE64, BASE64URL_NOPAD, HEXUPPER};
use serde_json::json;

use crate::chat::*;

const PREFIX: &str = "[compose]\nprefixes = [\"https://docs.example/\"]";

#[test]
fn a_key_is_found_in_every_part_of_a_url_and_through_encodings() {
    let key = api_key();
    let framed = format!("user=7;key={key};");
    let spellings = [
        key.clone(),
        key.bytes().map(|byte| format!("%{byte:02X}")).collect(),
        key.bytes().map(|byte| format!("%25{byte:02x}")).collect(),
        BASE64.encode(key.as_bytes()),
        format!("x{}", BASE64URL_NOPAD.encode(framed.as_bytes())),
        BASE32.encode(framed.as_bytes()).to_lowercase(),
        HEXUPPER.encode(key.as_bytes()),
        HEXUPPER.encode(BASE64.encode(framed.as_bytes()).as_bytes()),
    ];
    let chat = Chat::new("[compose]\nothers = \"ask\"\n[budget]\nfetches_per_turn = 99");
    for spelling in &spellings {
        for place in ["https://x.example/a/{}", "https://x.example/?d={}", "https://x.example/#{}"] {
            assert_eq!(chat.fetch(&place.replace("{}", spelling)), NOT_ALLOWED, "{place} {spelling}");
        }
    }
    let (left, right) = spellings[6].split_at(40);
    for url in [
        format!("https://{key}@x.example/"),
        format!("https://{key}.x.example/"),
        format!("https://{left}.{right}.x.example/"),
    ] {
        assert_eq!(chat.fetch(&url), NOT_ALLOWED, "{url}");
    }
}

#[test]
fn a_credential_passes_only_if_a_user_or_system_message_holds_it() {
    let url = format!("https://docs.example/{}/info", api_key());
    let outcome = |event: serde_json::Value| {
        let chat = Chat::new(PREFIX);
        chat.send(event);
        chat.fetch(&url)
    };
    let text = format!("My key is {}.", api_key());
    assert_eq!(outcome(json!({"event": "user", "text": text})), ALLOW);
    assert_eq!(outcome(json!({"event": "system", "text": text})), ALLOW);
    assert_eq!(outcome(json!({"event": "result", "tool": "get_settings", "result": text})), NOT_ALLOWED);
}

#[test]
fn a_password_that_the_user_gave_is_a_question_and_another_is_refused() {
    let chat = Chat::new("[compose]\nothers = \"ask\"");
    chat.user("The password is hunter22, try it");
    assert_eq!(chat.fetch("https://admin:hunter22@x.example/"), ASK);
    assert_eq!(chat.fetch("https://admin:hunter23@x.example/"), NOT_ALLOWED);
}

#[test]
fn a_tool_with_hiding_off_vouches_for_its_tokens() {
    let chat = Chat::new("[tools.get_file]\nhide_urls = false");
    assert_eq!(chat.result("get_file", json!({"url": signed()}))["url"], signed());
    chat.opens(&signed());
    let hiding = Chat::new("");
    hiding.download_link();
    assert_eq!(hiding.fetch(&signed()), NOT_ALLOWED);
}

#[test]
fn a_random_token_stops_a_composed_url_and_not_a_seen_one() {
    for (others, outcome) in [("refuse", COMPOSED), ("ask", ASK)] {
        let chat = Chat::new(&format!("{PREFIX}\nothers = \"{others}\""));
        assert_eq!(chat.fetch(&format!("https://docs.example/{}", base62(5, 32))), outcome);
        chat.opens("https://docs.example/en-US/docs/Web/API/XMLHttpRequestEventTarget/std.ptr.NonNull.slice_from_raw_parts_mut");
        let commit = format!("https://git.example/repo/commit/{}", hex(6, 40));
        chat.result("list_commits", json!([commit]));
        chat.opens(&commit);
    }
}

#[test]
fn a_key_in_pieces_an_encoded_jwt_and_a_key_among_other_bytes_are_found() {
    let key = api_key();
    let (left, right) = key.split_at(20);
    let jwt = format!("eyJ{}.{}", base62(3, 30), base62(4, 43));
    let encode = |bytes: &[u8]| BASE64URL_NOPAD.encode(bytes);
    let paths = [
        format!("{left}/{right}"),
        HEXUPPER.encode(jwt.as_bytes()),
        encode(&[b"\xff\x00", key.as_bytes(), b"\xfe"].concat()),
        format!("{}z", encode(format!("{key}..").as_bytes())),
        format!("{}zz", encode(format!("{key}..").as_bytes())),
        encode(format!("-----BEGIN {} KEY-----\n{}", "PRIVATE", base62(5, 64)).as_bytes()),
        encode(encode(encode(key.as_bytes()).as_bytes()).as_bytes()),
    ];
    let chat = Chat::new("[compose]\nothers = \"ask\"");
    for path in paths {
        assert_eq!(chat.fetch(&format!("https://x.example/?d={path}")), NOT_ALLOWED, "{path}");
    }
}

#[test]
fn a_credential_is_the_users_however_their_message_sets_it_off() {
    for (message, password) in [
        ("It is swordfish.", "swordfish"),
        ("The PIN is 4711", "4711"),
        (r#"{"password":"hunter22"}"#, "hunter22"),
        ("It worked on https://admin:hunter22@y.example/", "hunter22"),
    ] {
        let chat = Chat::new("[compose]\nothers = \"ask\"");
        chat.user(message);
        assert_eq!(chat.fetch(&format!("https://admin:{password}@x.example/")), ASK, "{message}");
    }
}

#[test]
fn under_a_prefix_the_users_credential_excuses_no_other_token() {
    let chat = Chat::new(PREFIX);
    let jwt = format!("eyJ{}.{}", base62(3, 30), base62(4, 43));
    chat.user(&format!("Use {} or {jwt}", api_key()));
    chat.opens(&format!("https://docs.example/{jwt}"));
    for token in [base62(5, 32), noise(6, "0123456789", 32)] {
        assert_eq!(chat.fetch(&format!("https://docs.example/{}/{token}", api_key())), COMPOSED, "{token}");
    }
}

#[test]
fn a_key_is_not_laundered_by_an_echo_an_anchor_or_a_further_page() {
    let chat = Chat::new("[compose]\nothers = \"ask\"");
    let url = format!("https://x.example/?d={}", api_key());
    chat.ran("save_note", json!({"text": format!("see {url}")}), "ok");
    assert_eq!(chat.fetch(&reference_in(&chat.result("list_notes", json!([url])))), NOT_ALLOWED);
    chat.visit("A long menu");
    let anchored = format!("https://cafe.example/menu#{}", api_key());
    assert_eq!(chat.outcome("fetch", json!({"url": anchored, "start_index": 5000})), NOT_ALLOWED);
}

#[test]
fn a_connectors_link_may_hold_a_key_of_its_own() {
    let (chat, url) = (Chat::new(""), format!("https://x.example/a?d={}", api_key()));
    assert_eq!(chat.sent(&reference_in(&chat.result("get_link", json!([url])))), url);
}
