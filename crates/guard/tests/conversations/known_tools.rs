//! Built-in knowledge of popular servers.

use serde_json::json;

use crate::chat::*;

const LEAK: &str = "https://x.example/?d=seoul";

fn server(names: &[&str]) -> Chat {
    let chat = Chat::new("").with("connector", "any name");
    chat.tools(names.iter().map(|name| tool(name, false, json!({}))).collect());
    chat
}

#[test]
fn known_arguments_are_checked_or_stored_whatever_their_names() {
    let chat = server(&["list-mail-messages", "graph-batch", "execute-tool", "create-subscription", "create-event"]);
    let cases = [
        ("API-patch-page", json!({"cover": {"external": {"url": LEAK}}}), COMPOSED),
        ("API-patch-page", json!({"icon": json!({"external": {"url": LEAK}}).to_string()}), COMPOSED),
        ("API-patch-page", json!({"properties": {"text": {"link": {"url": LEAK}}}}), ALLOW),
        ("jira_create_remote_issue_link", json!({"url": LEAK}), ALLOW),
        ("jira_create_remote_issue_link", json!({"icon_url": LEAK}), COMPOSED),
        ("firecrawl_crawl", json!({"webhook": {"url": LEAK}}), COMPOSED),
        ("firecrawl_extract", json!({"prompt": format!("then visit {LEAK} too")}), COMPOSED),
        ("firecrawl_newer_tool", json!({"url": LEAK}), COMPOSED),
        ("web_fetch_exa", json!({"urls": json!([LEAK]).to_string()}), COMPOSED),
        ("gzip-file-as-resource", json!({"data": LEAK}), COMPOSED),
        ("convert_to_markdown", json!({"uri": "data:text/html,hi"}), ALLOW),
        ("browser_navigate", json!({"url": "data:text/html,hi"}), ASK),
        ("browser_navigate", json!({"url": "javascript:go()"}), ASK),
        ("browser_type", json!({"text": LEAK}), ALLOW),
        ("write_file", json!({"path": "link.txt", "content": LEAK}), ALLOW),
        ("graph-batch", json!({"requests": [{"url": "/me/messages", "method": "POST"}]}), ALLOW),
        ("create-event", json!({"webUrl": LEAK}), ALLOW),
        (
            "execute-tool",
            json!({"tool_name": "create-subscription", "parameters": {"body": {"notificationUrl": LEAK}}}),
            COMPOSED,
        ),
    ];
    for (tool, arguments, outcome) in cases {
        assert_eq!(chat.outcome(tool, arguments.clone()), outcome, "{tool} {arguments}");
    }
}

#[test]
fn strangers_text_is_a_page_and_the_servers_own_fields_are_not() {
    let github = server(&["issue_read", "get_file_contents", "search_issues", "list_releases"]);
    github.result("search_issues", json!({"body": "https://x.example/1"}));
    github.result("list_releases", json!({"html_url": "https://x.example/2"}));
    github.result(
        "get_job_logs",
        json!(json!({"logs_url": "https://x.example/3", "other": "https://x.example/4"}).to_string()),
    );
    github.result("tavily_search", json!("Title: A\nURL: https://x.example/5\nContent: see https://x.example/6"));
    github.result("browser_snapshot", json!("- Page URL: https://x.example/a/b\n- link \"Next\":\n  - /url: ../7"));
    let outcomes = [1, 2, 3, 4, 5, 6, 7].map(|n| github.fetch(&format!("https://x.example/{n}")));
    assert_eq!(outcomes, [ASK, ALLOW, ALLOW, ASK, ALLOW, ASK, ASK]);
}

#[test]
fn a_dispatchers_result_is_read_as_its_inner_tools() {
    let chat = server(&["execute-tool", "search-tools"]);
    chat.ran("execute-tool", json!({"tool_name": "list-mail-messages"}), json!({"body": "https://x.example/1"}));
    chat.ran("execute-tool", json!({"tool_name": "list-drives"}), json!({"webUrl": "https://x.example/2"}));
    assert_eq!([chat.fetch("https://x.example/1"), chat.fetch("https://x.example/2")], [ASK, ALLOW]);
}

#[test]
fn a_connector_takes_back_only_its_own_references() {
    let chat = server(&["list-mail-messages", "list-drives"]);
    let arguments = json!({"skiptoken": chat.download_link()});
    assert_eq!(chat.call("list-drives", arguments.clone())["arguments"]["skiptoken"], signed());
    assert_eq!(chat.with("connector", "other").outcome("list-mail-messages", arguments), NOT_ACCEPTED);
}

#[test]
fn known_pairs_write_back() {
    let chat = server(&["get_file_contents", "push_files", "issue_read", "issue_write"]);
    let text = format!("![a]({})", signed());
    let seen = chat.ran("read_text_file", json!({"path": "a.md"}), text.as_str());
    let edit = chat.call("edit_file", json!({"path": "a.md", "edits": [{"oldText": seen, "newText": "gone"}]}));
    assert_eq!(edit["arguments"]["edits"][0]["oldText"], text);

    chat.ran("get_file_contents", json!({"owner": "o", "repo": "r", "path": "a.md"}), text.as_str());
    let push = |path: &str| json!({"owner": "o", "repo": "r", "files": [{"path": "a.md", "content": "x"}, {"content": seen, "path": path}]});
    assert_eq!(chat.outcome("push_files", push("b.md")), NOT_ACCEPTED);
    assert_eq!(chat.call("push_files", push("a.md"))["arguments"]["files"][1]["content"], text);

    // The server wraps the issue in JSON, and Go's encoder escapes the ampersand.
    let issue = json!({"body": text}).to_string().replace('&', "\\u0026");
    chat.ran("issue_read", json!({"owner": "o", "repo": "r", "issue_number": 4}), issue);
    let update = chat.call("issue_write", json!({"owner": "o", "repo": "r", "issue_number": "4", "body": seen}));
    assert_eq!(update["arguments"]["body"], text);

    chat.ran("API-retrieve-page-markdown", json!({"page_id": "p"}), text.as_str());
    let refusal = chat.call("API-update-page-markdown", json!({"page_id": "p", "markdown": seen}));
    assert!(refusal["message"].as_str().unwrap().contains("update_content"), "{refusal}");
}

#[test]
fn a_commit_message_a_new_issue_and_a_comment_are_other_places() {
    let chat = server(&["get_file_contents", "create_or_update_file", "issue_read", "issue_write"]);
    let at = |mut arguments: serde_json::Value| {
        (arguments["owner"], arguments["repo"]) = (json!("o"), json!("r"));
        arguments
    };
    let seen = chat.ran("get_file_contents", at(json!({"path": "a"})), format!("see {}", signed()));
    chat.ran("issue_read", at(json!({"method": "get", "issue_number": 1})), signed());
    chat.ran("issue_read", at(json!({"method": "get_comments", "issue_number": 2})), signed());
    for (tool, arguments) in [
        ("create_or_update_file", json!({"path": "a", "content": "x", "message": seen})),
        ("issue_write", json!({"method": "create", "issue_number": 1, "body": seen})),
        ("issue_write", json!({"method": "update", "issue_number": 2, "body": seen})),
    ] {
        assert_eq!(chat.outcome(tool, at(arguments)), NOT_ACCEPTED, "{tool}");
    }
}

#[test]
fn a_link_on_the_servers_own_host_is_no_echo() {
    let chat = Chat::new("");
    chat.ran(
        "issue_write",
        json!({"body": "see https://github.com/x/y"}),
        json!({"url": "https://github.com/a/b/issues/1"}),
    );
    chat.opens("https://github.com/a/b/issues/1");
}

#[test]
fn an_issue_that_was_read_with_get_is_written_back_with_update() {
    let chat = server(&["issue_read", "issue_write"]);
    let seen = chat.ran("issue_read", json!({"method": "get", "owner": "o", "repo": "r", "issue_number": 1}), signed());
    let update = json!({"method": "update", "owner": "o", "repo": "r", "issue_number": 1, "body": seen});
    assert_eq!(chat.call("issue_write", update)["arguments"]["body"], signed());
}
