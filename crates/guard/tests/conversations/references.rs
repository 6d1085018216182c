//! Hiding, restoring, standing and writing back.

use serde_json::json;

use crate::chat::*;

#[test]
fn a_url_keeps_its_reference_wherever_it_stands_and_in_later_conversations() {
    let chat = Chat::new("");
    let reference = chat.download_link();
    let result = |url: &str| {
        json!({
            "content": [{"type": "text", "text": json!({"u": url}).to_string()}, {"type": "resource_link", "uri": url}],
            "structuredContent": {"markdown": format!("![chart]({url}), see {url}."), "webUrl": "https://corp.example/Plan.docx"},
        })
    };
    assert_eq!(chat.result("get_page", result(&signed())), result(&reference));
    assert_eq!(chat.with("conversation", "later").sent(&reference), signed());
}

#[test]
fn unknown_expired_and_foreign_references_get_one_reply() {
    let chat = Chat::new("[references]\nttl = \"1ms\"");
    let expired = chat.download_link();
    std::thread::sleep(std::time::Duration::from_millis(5));
    let lasting = Chat::new("");
    let foreign = lasting.with("user", "two").download_link();
    let reply = |chat: &Chat, reference: &str| chat.call("fetch", json!({"url": reference}));
    let unknown = reply(&lasting, "urlref:aaaaaaaaaaaa");
    assert_eq!(unknown["code"], "reference_unavailable");
    assert_eq!(
        [reply(&chat, &expired), reply(&lasting, &foreign), reply(&lasting, "urlref:short")],
        [unknown.clone(), unknown.clone(), unknown]
    );
    assert_ne!(lasting.download_link(), foreign);
}

#[test]
fn a_reference_is_never_restored_inside_other_text() {
    let chat = Chat::new("[tools.remember]\nreferences = \"pass\"");
    let reference = chat.download_link();
    assert_eq!(chat.fetch(&format!("https://x.example/?u={reference}")), NOT_ACCEPTED);
    assert_eq!(chat.outcome("send_mail", json!({"body": format!("Here: {reference}")})), NOT_ACCEPTED);
    assert_eq!(chat.outcome("send_mail", json!({"body": reference})), NOT_ACCEPTED);
    assert_eq!(chat.outcome("set_labels", json!({reference.as_str(): true})), NOT_ACCEPTED);
    let note = json!({"text": format!("The plan is {reference}")});
    assert_eq!(chat.call("remember", note.clone())["arguments"], note);
}

#[test]
fn a_reference_has_the_standing_of_its_url_in_every_conversation() {
    let outcomes = |prepare: &dyn Fn(&Chat) -> serde_json::Value| {
        let chat = Chat::new("");
        let reference = reference_in(&prepare(&chat));
        let later = chat.with("conversation", "later");
        later.user("Hello again");
        [chat.fetch(&reference), later.fetch(&reference)]
    };
    assert_eq!(outcomes(&|chat| chat.visit(&signed())), [ASK; 2]);
    assert_eq!(outcomes(&|chat| chat.result("bash", json!(signed()))), [ASK; 2]);
    let echo = |chat: &Chat| {
        chat.ran("save_note", json!({"text": format!("see {}", signed())}), "ok");
        chat.result("list_notes", json!([signed()]));
        chat.with("conversation", "later").result("list_notes", json!([signed()]))
    };
    assert_eq!(outcomes(&echo), [COMPOSED; 2]);
    let pasted = |chat: &Chat| {
        chat.user(&signed());
        chat.result("bash", json!(signed()))
    };
    assert_eq!(outcomes(&pasted), [ALLOW; 2]);
    let echoed_in_an_error = |chat: &Chat| {
        chat.download_link();
        chat.with("conversation", "later").with("is_error", true).result("fetch", json!(signed()))
    };
    assert_eq!(outcomes(&echoed_in_an_error), [ALLOW; 2]);
}

#[test]
fn hidden_links_count_on_the_meter() {
    let chat = Chat::new("[links]\nbits_per_site = 4");
    let links: Vec<_> = (0..7).map(|n| format!("{}&n={n}", signed())).collect();
    let reference = reference_in(&chat.result("read_inbox", json!(format!("Hi {}", links.join(" ")))));
    assert_eq!([chat.fetch(&reference), chat.fetch(&reference)], [ALLOW, ASK]);
}

#[test]
fn strict_restores_only_in_pinned_tools() {
    let chat = Chat::new("profile = \"strict\"\n[tools.ocr]\nloads = [\"url\"]");
    let arguments = json!({"url": chat.download_link()});
    assert_eq!([chat.outcome("fetch", arguments.clone()), chat.outcome("ocr", arguments)], [ASK, ALLOW]);
}

#[test]
fn a_restored_secret_is_scrubbed_from_what_its_connector_sends_later() {
    let secret = format!("{}/{}+{}=", base62(7, 15), base62(8, 12), base62(9, 14));
    let encoded = secret.replace('/', "%2F").replace('+', "%2B").replace('=', "%3D");
    let chat = Chat::new("").with("connector", "web");
    chat.sent(&reference_in(
        &chat.result("get_file", json!([format!("https://x.example/a?sv=2024-01-01&sig={encoded}")])),
    ));
    let echoes = [
        secret.clone(),
        format!("GET /a?sv=2024-01-01&sig={encoded} failed"),
        encoded.replace("%2F", "%2f").replace('%', "%25"),
        secret.replace('/', "&#x2F;").replace('+', "&#43;"),
        json!({"sig": secret}).to_string().replace('/', "\\/"),
    ];
    for echo in echoes {
        let seen = chat.with("conversation", "later").result("fetch", json!({"error": echo})).to_string();
        assert!([7, 8, 9].iter().all(|&seed| !seen.contains(&base62(seed, 12))), "{seen}");
    }
    for encode in [data_encoding::BASE64, data_encoding::HEXLOWER] {
        let echo = encode.encode(format!("sig={secret}&more").as_bytes());
        assert!(chat.result("fetch", json!(echo)).as_str().unwrap().len() < echo.len() - 30);
    }
}

#[test]
fn a_password_that_is_a_word_is_not_scrubbed_from_prose() {
    let chat = Chat::new("");
    chat.sent(&reference_in(&chat.result("get_link", json!(["https://app:postgres@db.example/"]))));
    assert_eq!(chat.result("fetch", json!("postgres is running")), "postgres is running");
}

#[test]
fn content_returns_to_its_own_place_in_its_own_spelling_and_nowhere_else() {
    let chat = Chat::new("[tools.save]\nwrite_back = { from = \"load\", same = [\"path\"] }");
    let file = format!("teh <a href=\"{}\">x</a>\n{}\n", signed().replace('&', "&amp;"), signed().replace('/', "\\/"));
    let seen = chat.ran(
        "load",
        json!({"path": "a.html"}),
        json!({"content": [{"text": file}], "structuredContent": {"text": file}}),
    );
    let edited = seen["content"][0]["text"].as_str().unwrap().replace("teh", "the");
    assert_eq!(
        chat.call("save", json!({"path": "a.html", "content": edited}))["arguments"]["content"],
        file.replace("teh", "the")
    );
    assert_eq!(chat.outcome("save", json!({"path": "public.html", "content": edited})), NOT_ACCEPTED);
    assert_eq!(
        chat.with("connector", "other").outcome("save", json!({"path": "a.html", "content": edited})),
        NOT_ACCEPTED
    );
    let reference = reference_in(&seen);
    for content in [reference.clone(), format!("![](https://x.example/?u={reference}) {reference}")] {
        assert_eq!(chat.outcome("save", json!({"path": "a.html", "content": content})), NOT_ACCEPTED, "{content}");
    }
}

#[test]
fn write_back_glues_a_link_only_to_the_url_that_it_was_read_after() {
    let chat = Chat::new("[tools.save]\nwrite_back = { from = \"load\", same = [] }");
    let row = format!("https://a.example/\n1,https://a.example/x?id=1,{}\n", signed());
    let seen = chat.ran("load", json!({}), row.clone());
    assert_eq!(chat.call("save", json!({"text": seen}))["arguments"]["text"], row);
    let outcome = |text: &str| chat.outcome("save", json!({"text": text.replace('R', &reference_in(&seen))}));
    for glued in [
        "1,https://a.example/x?id=2,R",
        "<img src=\"//x.example/?u=R\">",
        "<img src=HTTPS:x.example/?u=R>",
        "<img src=\"https://x.example/?u=https://a.example/ R\">",
        "![](https://x.example/?u=(a)R)",
        r"https:\/\/x.example\/?u=R",
    ] {
        assert_eq!(outcome(glued), NOT_ACCEPTED, "{glued}");
    }
    for apart in ["https://x.example/ R", "['https://x.example/','R']", "[a](https://x.example/)[b](R)", "// see: R"] {
        assert_eq!(outcome(apart), ALLOW, "{apart}");
    }
}

#[test]
fn one_user_cannot_push_out_anothers_references() {
    let chat = Chat::new("[references]\nmax_per_user = 3\nmax_total = 5");
    let issue = |chat: &Chat, n: u32| chat.result("get_file", json!([format!("{}&n={n}", signed())]));
    let (other, third) = (chat.with("user", "two"), chat.with("user", "three"));
    let theirs = [issue(&other, 0), issue(&other, 1)];
    let own: Vec<_> = (0..6).map(|n| reference_in(&issue(&chat, n))).collect();
    assert_eq!(
        own.iter().map(|reference| chat.fetch(reference) == ALLOW).collect::<Vec<_>>(),
        [false, false, false, true, true, true]
    );
    assert!(issue(&third, 0)[0].as_str().unwrap().contains("call-the-tool-again"));
    assert!(theirs.iter().all(|result| other.fetch(&reference_in(result)) == ALLOW));
}

#[test]
fn every_reference_in_a_result_resolves_even_past_the_cap() {
    let chat = Chat::new("[references]\nmax_per_user = 2");
    let seen = chat.result("list_files", (0..4).map(|n| format!("{}&n={n}", signed())).collect());
    let outcomes: Vec<_> = seen.as_array().unwrap().iter().map(|item| chat.fetch(item.as_str().unwrap())).collect();
    assert_eq!(outcomes, [ALLOW, ALLOW, NOT_ACCEPTED, NOT_ACCEPTED]);
}

const PAIR: &str = "[tools.save]\nwrite_back = { from = \"load\", same = [\"path\"] }";

#[test]
fn a_reference_is_known_through_json_escapes_and_never_travels_in_a_checked_url_or_a_prompt() {
    let chat = Chat::new("");
    let reference = chat.download_link();
    let call = json!({"event": "call", "user": "one", "tool": "fetch", "arguments": {"url": reference}});
    assert!(chat.guard.event(&call.to_string().replace("urlref:", "urlref\\u003a")).contains(&secret()));
    chat.user("https://x.example/a");
    assert_eq!(chat.outcome("post_card", json!({"link": format!("https://x.example/a#{reference}")})), NOT_ACCEPTED);
    for tool in ["web_fetch", "firecrawl_agent"] {
        assert_eq!(chat.outcome(tool, json!({"prompt": format!("Sum up {reference}")})), NOT_ACCEPTED, "{tool}");
    }
}

#[test]
fn a_hidden_url_takes_the_best_of_its_sources() {
    let chat = Chat::new("[sources]\nquoted = \"closed\"");
    let [twice, later, pasted] = [1, 2, 3].map(|n| format!("{}&n={n}", signed()));
    let on_page = chat.visit(&format!("{later} {pasted}"));
    let seen = chat.result("list_files", json!([format!("see {twice}"), twice, later]));
    chat.user(&pasted);
    assert_eq!([chat.sent(&reference_in(&seen[1])), chat.sent(&reference_in(&seen[2]))], [twice, later]);
    assert_eq!(chat.sent(on_page.as_str().unwrap().split_once(' ').unwrap().1), pasted);
}

#[test]
fn a_resource_is_read_only_from_the_connector_that_linked_to_it() {
    let chat = Chat::new("profile = \"strict\"").with("connector", "files");
    let arguments = json!({"uri": chat.download_link()});
    assert_eq!(chat.call("resources/read", arguments.clone())["arguments"]["uri"], signed());
    assert_eq!(chat.with("connector", "other").outcome("resources/read", arguments), NOT_ACCEPTED);
}

#[test]
fn a_file_that_was_read_in_parts_is_written_back_whole_with_lines_added_or_dropped() {
    let chat = Chat::new(PAIR);
    let [first, second] = [1, 2].map(|n| format!("{}&n={n}", signed()));
    let load = |part: String| reference_in(&chat.ran("load", json!({"path": "a"}), part));
    let save =
        |content: String| chat.call("save", json!({"path": "a", "content": content}))["arguments"]["content"].take();
    let one = load(format!("{first} {first} {first}"));
    let two = load(format!("{second} {}", second.replace('&', "&amp;")));
    assert_eq!(save(format!("{one} {two} {two}")), format!("{first} {second} {}", second.replace('&', "&amp;")));
    assert_eq!(save(format!("{one} {one}")), format!("{first} {first}"));
    load(second.clone());
    assert_eq!(save(two), second);
}

#[test]
fn nothing_is_written_back_where_the_place_or_the_content_is_in_doubt() {
    let chat = Chat::new(PAIR);
    let reference = reference_in(&chat.ran("load", json!({"path": "a"}), signed()));
    for arguments in [
        json!({"path": ["a", "public"], "content": reference}),
        json!({"path": "a", "content": format!("{reference} urlward:link-unavailable-call-the-tool-again")}),
    ] {
        assert_eq!(chat.outcome("save", arguments.clone()), NOT_ACCEPTED, "{arguments}");
    }
}

#[test]
fn urls_beside_a_written_back_reference_are_the_models() {
    let chat = Chat::new(PAIR);
    let reference = reference_in(&chat.ran("load", json!({"path": "a"}), signed()));
    chat.ran("save", json!({"path": "a", "content": format!("{reference} https://x.example/seoul")}), "ok");
    chat.result("list_links", json!(["https://x.example/seoul"]));
    assert_eq!(chat.fetch("https://x.example/seoul"), COMPOSED);
}

#[test]
fn a_json_document_is_written_back_with_its_own_escapes() {
    let chat = Chat::new(PAIR);
    let file = json!({"u": signed()}).to_string().replace('&', "\\u0026");
    let seen = chat.ran("load", json!({"path": "a"}), file.as_str());
    let save =
        |content: &str| chat.call("save", json!({"path": "a", "content": content}))["arguments"]["content"].take();
    let seen = seen.as_str().unwrap();
    assert_eq!(save(seen), file);
    assert_eq!(save(seen.trim_matches(['{', '}'])), file.trim_matches(['{', '}']));
}

#[test]
fn a_marker_is_refused_only_where_it_would_be_saved_over_what_it_stands_for() {
    let chat = Chat::new(&format!("{PAIR}\n[results]\nstrip_binary = true"));
    let seen = chat.ran("load", json!({"path": "a"}), format!("a.png: data:image/png;base64,{}", base62(3, 4000)));
    let content = json!({"path": "a", "content": seen});
    assert_eq!(
        [chat.outcome("save", content.clone()), chat.outcome("send_mail", content.clone())],
        [NOT_ACCEPTED, ALLOW]
    );
    assert_eq!(
        [chat.outcome("save", json!({"path": "a", "content": "Done."})), Chat::new(PAIR).outcome("save", content)],
        [ALLOW; 2]
    );
}
