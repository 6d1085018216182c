//! Settings as people write them.

use urlward::Guard;

use crate::chat::*;

#[test]
fn a_mistake_names_its_line_and_its_cause() {
    let cases = [
        ("mode = \"enforce\"\n\n[links]\nhost = []", "line 4: unknown field `host`"),
        ("profile = \"loose\"", "line 1: unknown variant `loose`"),
        (
            "[links]\nhosts = [\n  \"a.example\",\n  \"b.example/docs\",\n]",
            "line 4: `b.example/docs` has a port or a path",
        ),
        ("[domains]\nblock = \"a.example\"", "line 2: invalid type"),
        ("[domains]\nblock = [\"a.example, b.example\"]", "is not a host name"),
        ("[compose]\nprefixes = [\"https://*.example/\"]", "is not a prefix"),
        ("[network]\nallow_private = [\"10.0.0.0/33\"]", "is not a range"),
        ("[references]\nttl = \"soon\"", "line 2: `soon` is not a time"),
        ("[references]\nnever_hide = [\"a.example#lenght\"]", "is not a detection rule"),
        ("[tools.fetch]\nsource = \"user\"", "line 2: unknown variant `user`"),
        ("profile = “coding”", "straight quotes"),
    ];
    for (settings, expected) in cases {
        let error = Guard::builder().settings(settings).in_memory().open().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_bom_crlf_and_hosts_in_any_spelling_work() {
    let chat = Chat::new(
        "\u{feff}[domains]\r\n\r\nblock = [\"A.EXAMPLE\", \"bücher.example\", \"https://c.example/\", \"*.d.example\", \" .e.example \"]\r\n",
    );
    for host in ["a.example", "xn--bcher-kva.example", "c.example", "x.d.example", "x.e.example"] {
        chat.user(&format!("https://{host}/"));
        assert_eq!(chat.fetch(&format!("https://{host}/")), NOT_ALLOWED, "{host}");
    }
}

#[test]
fn a_list_replaces_the_profiles_unless_it_names_it() {
    for (list, outcome) in [("\"https://a.example/\"", ASK), ("\"@profile\", \"https://a.example/\"", ALLOW)] {
        let chat = Chat::new(&format!("profile = \"coding\"\n[compose]\nprefixes = [{list}]"));
        assert_eq!([chat.fetch("https://a.example/x"), chat.fetch("https://docs.rs/serde")], [ALLOW, outcome]);
    }
}

#[test]
fn every_example_in_the_docs_is_valid() {
    let docs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let pages = std::fs::read_dir(&docs).unwrap().map(|page| page.unwrap().path()).chain([docs.join("../README.md")]);
    let text: String = pages.map(|page| std::fs::read_to_string(page).unwrap()).collect();
    let examples: Vec<_> = text.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(examples.len() > 2);
    for example in examples {
        Guard::builder().settings(example).in_memory().open().unwrap_or_else(|error| panic!("{error} in {example}"));
    }
}

#[test]
fn an_error_does_not_quote_a_misplaced_secret() {
    let error = urlward::Guard::builder().in_memory().settings("store = 'postgres://u:swordfish@db/x'").open();
    let error = error.unwrap_err().to_string();
    assert!(error.contains("expected a table") && !error.contains("swordfish"), "{error}");
}
